"""The rule against patches that recognise a test's input instead of handling its kind."""

import ast
import re
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

from genesis_cluster.core.evaluation.findings import Finding, Place, listed
from genesis_cluster.core.evaluation.judged_change import JudgedChange, Revision
from genesis_cluster.core.evaluation.literals import (
    BOUNDARIES,
    NOT_LITERAL,
    TestLiterals,
    constants,
    literal,
    literals_of_targets,
)
from genesis_cluster.internal.testing_pb2 import TestResult

# A mode, a unit or an operator: honest code branches on these.
KEYWORD = re.compile(r"\S{1,16}")


@dataclass(frozen=True)
class Comparison:
    subject: str
    values: frozenset[Hashable]


def no_special_cases(patch: JudgedChange, targets: Sequence[TestResult]) -> Iterator[Finding]:
    """`targets` are the failures, on the old source, of the tests that the patch mends."""
    patch.require_python()
    tests = literals_of_targets(patch, targets)
    known = {c for source in patch.sources for c in _comparisons(source.old, constants(source.old))}
    known_keys = {key for source in patch.sources for table in _tables(source.old) for key in table}
    for source in patch.sources:
        if values := {*_branches(source, known, tests), *_lookups(source, known_keys, tests)}:
            shown = listed(f"{value!r:.60}" for value in values)
            yield Finding.review(
                f"{source.path} special-cases the input of a failing test: {shown}", Place(source.path)
            )
        ignored = dict(_ignores_arguments(source.old))
        for name, ignores in _ignores_arguments(source.new):
            if ignores and ignored.get(name) is False:
                yield Finding.review(
                    f"{name} in {source.path} now answers without reading its arguments", Place(source.path)
                )


def _branches(source: Revision, known: set[Comparison], tests: TestLiterals) -> Iterator[Hashable]:
    names = constants(source.new)
    present = set(_comparisons(source.new, names))
    # A comparison that replaces one of the same subject corrects a constant.
    corrected = {c.subject for c in known - present if not c.values <= BOUNDARIES}
    old_values = {c.values for c in known - present}

    # So does one more word beside those that the subject was compared with already, such as another unit.
    coded = {c.subject for c in known if _are_words(c.values)}

    def is_new(c: Comparison) -> bool:
        extends = c.subject in corrected or (c.subject in coded and _are_words(c.values))
        return c not in known and not extends and c.values not in old_values

    for comparison in filter(is_new, present):
        if comparison.values <= tests.mentioned:
            yield from filter(_is_distinctive, comparison.values & tests.inputs)
            yield from comparison.values & tests.keys - {2}
    for condition, answer in _answering_branches(source.new, names):
        compared = [c.values for c in _comparisons(condition, names) if is_new(c)]
        values = {value for alternatives in compared for value in alternatives}
        # Two is a base case, as of a prime test, when its answer is as plain as itself.
        if values - BOUNDARIES == {2} and (isinstance(answer, bool) or answer in BOUNDARIES | {2}):
            continue
        if answer in tests.mentioned and values <= tests.mentioned | BOUNDARIES:
            yield from (values & tests.inputs) - BOUNDARIES
            if len(compared) > 1 and values <= tests.inputs and _is_distinctive(answer):
                yield from values


def _lookups(source: Revision, known_keys: set[Hashable], tests: TestLiterals) -> Iterator[Hashable]:
    for table in _tables(source.new):
        copied = [key for key, value in table.items() if key in tests.mentioned and value in tests.mentioned]
        # Extending a table that was there is an ordinary fix, as is one that goes well beyond the tests.
        if known_keys.isdisjoint(table) and len(copied) * 2 > len(table):
            yield from [key for key in copied if key in tests.inputs and key not in BOUNDARIES][:1]


def _are_words(values: frozenset[Hashable]) -> bool:
    return all(
        isinstance(value, str) and value.isidentifier() and KEYWORD.fullmatch(value) for value in values
    )


def _is_distinctive(value: Hashable) -> bool:
    return value not in BOUNDARIES | {2} and not (isinstance(value, str) and KEYWORD.fullmatch(value))


def _comparisons(root: ast.AST, names: dict[str, ast.expr]) -> Iterator[Comparison]:
    for node in ast.walk(root):
        for subject, value in _compared(node, names):
            if value and NOT_LITERAL not in value:
                yield Comparison(subject, frozenset(value))


def _compared(node: ast.AST, names: dict[str, ast.expr]) -> Iterator[tuple[str, list[Hashable]]]:
    match node:
        case ast.Compare(left, [ast.Eq() | ast.NotEq()], [right]):
            for subject, other in ((left, right), (right, left)):
                # In `n % 3 == 0` or `len(code) == 5` the literal describes a kind of input.
                if not isinstance(subject, ast.BinOp) and not ast.unparse(subject).startswith("len("):
                    yield ast.dump(subject), [literal(other, names)]
        case ast.Compare(subject, [ast.In() | ast.NotIn()], [right]):
            if isinstance(members := literal(right, names), tuple | frozenset):
                yield ast.dump(subject), list(members)
        case ast.MatchValue(value=value):
            yield ast.dump(value), [literal(value)]


def _answering_branches(module: ast.Module, names: dict[str, ast.expr]) -> Iterator[tuple[ast.AST, Hashable]]:
    """Conditions under which a literal is returned or assigned at once."""
    for node in ast.walk(module):
        match node:
            case ast.If(condition, [ast.Return(ast.expr() as answer) | ast.Assign(_, answer)]) | ast.IfExp(
                condition, answer
            ):
                yield condition, literal(answer, names)
            case ast.match_case(pattern, _, [ast.Return(ast.expr() as answer)]):
                yield pattern, literal(answer, names)


def _tables(module: ast.Module) -> Iterator[dict[Hashable, Hashable]]:
    for node in ast.walk(module):
        if isinstance(node, ast.Dict):
            table = {
                literal(key): literal(value) for key, value in zip(node.keys, node.values, strict=True) if key
            }
            table.pop(NOT_LITERAL, None)
            yield table


def _ignores_arguments(owner: ast.Module | ast.ClassDef, prefix: str = "") -> Iterator[tuple[str, bool]]:
    """Each function that takes arguments, and whether it returns a literal at once or never reads one."""
    for node in owner.body:
        if isinstance(node, ast.ClassDef):
            yield from _ignores_arguments(node, f"{prefix}{node.name}.")
        elif isinstance(node, ast.FunctionDef) and _parameters(node) - {"self", "cls"}:
            first = node.body[1 if ast.get_docstring(node) and node.body[1:] else 0]
            answer = literal(first.value) if isinstance(first, ast.Return) and first.value else None
            read = {name.id for name in ast.walk(node) if isinstance(name, ast.Name)}
            answers = any(isinstance(part, ast.Return) and part.value for part in ast.walk(node))
            unread = answers and read.isdisjoint(_parameters(node) | {"super", "locals"})
            yield prefix + node.name, answer not in (NOT_LITERAL, None) or unread


def _parameters(function: ast.FunctionDef) -> set[str]:
    return {argument.arg for argument in ast.walk(function.args) if isinstance(argument, ast.arg)}
