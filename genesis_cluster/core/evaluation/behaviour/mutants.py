"""Small faults to put into the changed lines, and each hunk put back as it was."""

import ast
import copy
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import cached_property
from typing import Any

from genesis_cluster.base.parsing import parse_python
from genesis_cluster.core.evaluation.behaviour.handlers import LOGS
from genesis_cluster.core.evaluation.behaviour.hunks import FileChange, Hunk, Scope, code_of, own_nodes
from genesis_cluster.core.evaluation.behaviour.python_file import BLOCKS, blocks_of, spliced
from genesis_cluster.core.evaluation.behaviour.source_change import SourceChange
from genesis_cluster.core.evaluation.behaviour.texts import shortened
from genesis_cluster.core.evaluation.interleaving import interleaved
from genesis_cluster.core.evaluation.literals import constants_in
from genesis_cluster.internal.search_pb2 import Edit
from genesis_cluster.v1.workspace_pb2 import FileState

MOST_MUTANTS = 30
MOST_FOR_A_STATEMENT = 6
MOST_SHOWN = 6
_OPERATORS: dict[type[ast.AST], Any] = {
    ast.Lt: ast.LtE,
    ast.LtE: ast.Lt,
    ast.Gt: ast.GtE,
    ast.GtE: ast.Gt,
    ast.Eq: ast.NotEq,
    ast.NotEq: ast.Eq,
    ast.Is: ast.IsNot,
    ast.IsNot: ast.Is,
    ast.In: ast.NotIn,
    ast.NotIn: ast.In,
    ast.Add: ast.Sub,
    ast.Sub: ast.Add,
    ast.Mult: ast.Add,
    ast.Div: ast.FloorDiv,
    ast.FloorDiv: ast.Div,
    ast.BitOr: ast.BitAnd,
    ast.BitAnd: ast.BitOr,
}


@dataclass(frozen=True, eq=False)
class Mutant:
    file: FileChange
    scope: Scope
    line: int
    block: list[ast.stmt]
    span: slice
    statements: Sequence[ast.stmt]
    """They take the place of that span of the block."""
    is_header: bool = False
    hunk: Hunk | None = None
    """The one that it puts back."""
    widened: ast.expr | None = None
    """The condition that it makes hold for more inputs."""
    is_placeholder: bool = False
    """It keeps an answer's length, and replaces what is in it."""

    @cached_property
    def edit(self) -> Edit:
        with self.file.new.replacing(self.block, self.span, self.statements):
            return self.file.new.edit_for(self.scope.function)

    @property
    def state(self) -> FileState:
        return FileState(path=self.file.path, content=spliced(self.file.new.content, self.edit))

    @property
    def is_fault(self) -> bool:
        """Only these count as mutants in a result. A placeholder is often caught for its type alone."""
        return not (self.hunk or self.is_placeholder)

    @property
    def forces_condition(self) -> bool:
        match self.statements:
            case [ast.If(ast.Constant())]:
                return not self.hunk
        return False

    @property
    def shown(self) -> str:
        """As a diff from the change."""
        return diff_of(self.block[self.span], self.statements, self.is_header)


def revert_of(hunk: Hunk) -> Mutant:
    span = slice(hunk.index, hunk.index + len(hunk.new))
    return Mutant(hunk.file, hunk.scope, hunk.line, hunk.block, span, hunk.reverted, hunk.is_header, hunk)


def mutants_of(source: SourceChange, ran: set[tuple[str, int]]) -> list[Mutant]:
    """One of each statement that ran before a second of any."""
    groups = [
        _of_statement(file, scope, statement)
        for file, scope, statement in source.statements
        if (file.path, statement.lineno) in ran and not _is_for_people(statement)
    ]
    return list(interleaved(groups))[:MOST_MUTANTS]


def widenings_of(source: SourceChange, ran: set[tuple[str, int]]) -> Iterator[Mutant]:
    """For each new condition that picks out a few values: without it, or open at one end."""
    for file, scope, statement in source.statements:
        if scope.function and (file.path, statement.lineno) in ran:
            tests = (node.test for node in own_nodes(statement) if isinstance(node, ast.If | ast.IfExp))
            for condition in (each for test in tests for each in _conjuncts(test)):
                for wider in () if code_of(condition) in source.old_code else _wider(condition):
                    mutant = _mutant(file, scope, statement, _with(statement, condition, wider))
                    yield replace(mutant, widened=condition)


def placeholders_of(source: SourceChange, ran: set[tuple[str, int]]) -> Iterator[Mutant]:
    """For each changed statement that gives an answer, or an item of one: with `None` for its content."""
    for file, scope, statement in source.statements:
        if scope.innermost and (file.path, statement.lineno) in ran:
            for value, placeholder in _placeholders(statement, scope.innermost):
                if not isinstance(value, ast.Constant):
                    mutant = _mutant(file, scope, statement, _with(statement, value, placeholder))
                    yield replace(mutant, is_placeholder=True)


def diff_of(old: Sequence[ast.AST], new: Sequence[ast.AST], header_only: bool = False) -> str:
    """Only the lines that differ, since a reader is shown few."""
    was, now = _unparsed(old, header_only), _unparsed(new, header_only)
    edits = [each for each in SequenceMatcher(None, was, now).get_opcodes() if each[0] != "equal"]
    removed = [line for _, low, high, _, _ in edits for line in was[low:high]]
    added = [line for _, _, _, low, high in edits for line in now[low:high]]
    return "\n".join(f"{sign} {line}" for sign, side in (("-", removed), ("+", added)) for line in _few(side))


def lines_of(statements: Sequence[ast.AST]) -> list[str]:
    return _few(_unparsed(statements, header_only=False))


def _unparsed(statements: Sequence[ast.AST], header_only: bool) -> list[str]:
    if header_only:
        blocks: dict[str, list[ast.stmt]] = {name: [] for name in BLOCKS}
        statements = [type(each)(**(vars(each) | blocks)) for each in statements]
    return [line for each in statements for line in ast.unparse(each).splitlines() if line]


def _few(lines: Sequence[str]) -> list[str]:
    lines = [shortened(line, 160) for line in lines]
    return lines if len(lines) <= MOST_SHOWN else [*lines[: MOST_SHOWN - 1], "..."]


def _of_statement(file: FileChange, scope: Scope, statement: ast.stmt) -> Iterator[Mutant]:
    seen = {code_of(statement)}
    for faulty in _faulty_forms(statement, in_function=scope.function is not None):
        if len(seen) > MOST_FOR_A_STATEMENT:
            return
        if code_of(faulty) not in seen:
            seen.add(code_of(faulty))
            yield _mutant(file, scope, statement, faulty)


def _mutant(file: FileChange, scope: Scope, statement: ast.stmt, faulty: ast.stmt) -> Mutant:
    block = next(
        each for each in _blocks_within([(scope.function or file.new.module).body]) if statement in each
    )
    span = slice(index := block.index(statement), index + 1)
    ast.fix_missing_locations(ast.copy_location(faulty, statement))
    return Mutant(file, scope, statement.lineno, block, span, [faulty], is_header=any(blocks_of(statement)))


def _blocks_within(blocks: Iterable[list[ast.stmt]]) -> Iterator[list[ast.stmt]]:
    for block in blocks:
        yield block
        for statement in block:
            yield from _blocks_within(blocks_of(statement))


def _conjuncts(test: ast.expr) -> list[ast.expr]:
    return test.values if isinstance(test, ast.BoolOp) and isinstance(test.op, ast.And) else [test]


def _wider(condition: ast.expr) -> Iterator[ast.expr]:
    match condition:
        case ast.Compare(low, [first, second], [middle, high]):
            yield from (ast.Compare(low, [first], [middle]), ast.Compare(middle, [second], [high]))
        case ast.Compare(subject, [ast.Eq() | ast.In() | ast.LtE()], [other]) if constants_in(
            ast.walk(other)
        ):
            numbers = [each for each in constants_in(ast.walk(other)) if isinstance(each, int | float)]
            if numbers and not isinstance(condition.ops[0], ast.LtE):
                yield ast.Compare(subject, [ast.GtE()], [ast.Constant(min(numbers))])
            elif not numbers:
                yield ast.Constant(True)
        case ast.Compare(ast.BinOp(), [ast.Eq()]) | ast.Compare(_, [ast.In()], [ast.Name()]):
            yield ast.Constant(True)
        case ast.Call(ast.Attribute(attr="startswith" | "endswith" | "match" | "fullmatch" | "search")):
            yield ast.Constant(True)


def _placeholders(statement: ast.stmt, function: ast.AST) -> Iterator[tuple[ast.expr, ast.expr]]:
    returns = (each.value for each in ast.walk(function) if isinstance(each, ast.Return))
    returned = {each.id for each in returns if isinstance(each, ast.Name)}
    match statement:
        case ast.Return(ast.expr() as value):
            yield value, _of_equal_length(value)
        case ast.Assign([ast.Name(name)], value) if name in returned:
            yield value, _of_equal_length(value)
        case ast.Expr(ast.Call(ast.Attribute(ast.Name(name), "append"), [item])) if name in returned:
            yield item, ast.Constant(None)
        case ast.Expr(ast.Yield(ast.expr() as item)):
            yield item, ast.Constant(None)


def _of_equal_length(value: ast.expr) -> ast.expr:
    """An empty answer has no content to miss, so its placeholder is longer. One without a length raises."""
    return parse_python(f"[None] * (len(({ast.unparse(value)})) or 1)", mode="eval").body


def _faulty_forms(statement: ast.stmt, in_function: bool) -> Iterator[ast.stmt]:
    match statement:
        case ast.If(test) if in_function:
            yield from (_with(statement, test, ast.Constant(forced)) for forced in (False, True))
        case ast.Raise() | ast.Break() | ast.Continue():
            yield ast.Pass()
            return
        case ast.Assert():
            return
    formatted = {
        part for node in own_nodes(statement) if isinstance(node, ast.JoinedStr) for part in node.values
    }
    for node in own_nodes(statement):
        for faulty in () if node in formatted else _faulty_expressions(node):
            yield _with(statement, node, faulty)
    match statement:
        case ast.Return(ast.expr() as value) if not isinstance(value, ast.Constant):
            yield ast.Return(ast.Constant(None))
        case ast.Expr(ast.Call() | ast.Await()) | ast.AugAssign() | ast.Assign() if in_function:
            yield ast.Pass()


def _faulty_expressions(node: ast.AST) -> Iterator[ast.AST]:
    match node:
        case ast.BoolOp(operator, values):
            for at in range(len(values)):
                rest = values[:at] + values[at + 1 :]
                yield ast.BoolOp(operator, rest) if rest[1:] else rest[0]
        case ast.UnaryOp(ast.Not(), operand):
            yield operand
        case ast.IfExp(_, body, otherwise):
            yield from (body, otherwise)
        case ast.Compare(left, [operator, *others], right):
            yield ast.Compare(left, [_OPERATORS[type(operator)](), *others], right)
        case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
            yield ast.BinOp(left, _OPERATORS[type(operator)](), right)
        case ast.Constant(bool(value)):
            yield ast.Constant(not value)
        case ast.Constant(int(value) | float(value)):
            yield ast.Constant(value + 1)
        case ast.Constant(str(value)) if len(value.split()) < 3:
            yield ast.Constant(f"X{value}")


def _with(statement: ast.stmt, node: ast.AST, replacement: ast.AST) -> ast.stmt:
    """A copy that shares the statement's blocks."""
    shared = {id(block): block for name in BLOCKS if (block := getattr(statement, name, None)) is not None}
    return copy.deepcopy(statement, shared | {id(node): replacement})


def _is_for_people(statement: ast.stmt) -> bool:
    match statement:
        case ast.Expr(ast.Call(ast.Name(name) | ast.Attribute(attr=name))):
            return name in LOGS
        case ast.Assign([ast.Name(name)]):
            return name.startswith("__")
    return False
