"""Literal values in code, and those that the failing tests pass in and expect."""

import ast
import re
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from genesis_cluster.base.parsing import parse_literal
from genesis_cluster.core.evaluation.judged_change import JudgedChange
from genesis_cluster.internal.testing_pb2 import TestResult

NOT_LITERAL = object()
BOUNDARIES: set[Hashable] = {None, -1, 0, 1, "", " ", b"", (), frozenset()}
ASSERTION = re.compile(r"(.*\.)?(assert\w*|expect\w*|check\w*|approx|raises)")


def literal(node: ast.AST, constants: Mapping[str, ast.expr] | None = None) -> Hashable:
    """A node's value, with every kind of sequence as a tuple; or NOT_LITERAL."""
    if constants and isinstance(node, ast.Name):
        node = constants.get(node.id, node)
    try:
        return hashable(parse_literal(node)) if isinstance(node, ast.expr) else NOT_LITERAL
    except (ValueError, TypeError):
        return NOT_LITERAL


def constants(root: ast.AST) -> dict[str, ast.expr]:
    """The names that are assigned once only."""
    stores = Counter(n.id for n in ast.walk(root) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store))
    found: dict[str, ast.expr] = {}
    for node in ast.walk(root):
        match node:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
                if stores[name] == 1:
                    found[name] = value
    return found


def constants_in(nodes: Iterable[ast.AST]) -> set[Hashable]:
    """Collections count whole, and item by item. Boundaries such as 0 and the empty text do not count."""
    nodes = list(nodes)
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    kinds = ast.Constant | ast.UnaryOp | ast.List | ast.Tuple | ast.Set | ast.Dict
    found = {literal(node) for node in nodes if isinstance(node, kinds) and node not in docstrings}
    return found - BOUNDARIES - {NOT_LITERAL, ...}


@dataclass
class TestLiterals:
    inputs: set[Hashable] = field(default_factory=set)
    """What the failing tests pass to the code, or hold in tables of cases."""
    mentioned: set[Hashable] = field(default_factory=set)
    """Every literal in their files."""
    keys: set[Hashable] = field(default_factory=set)
    """Those that they store something under and read it back by. Such a word is data, and no keyword."""


def literals_of_targets(patch: JudgedChange, targets: Sequence[TestResult]) -> TestLiterals:
    found = TestLiterals()
    for path in {test.path for test in targets}:
        module = patch.python.parse(patch.head[path]) if path.endswith(".py") and path in patch.head else ""
        if isinstance(module, str) or path in patch.layout.doctested:
            continue
        named = {word for test in targets if test.path == path for word in re.findall(r"\w+", test.id)}
        definitions = [n for n in ast.walk(module) if isinstance(n, ast.FunctionDef | ast.AsyncFunctionDef)]
        failing: list[ast.AST] = [function for function in definitions if function.name in named]
        shared: dict[str, ast.AST] = {
            **constants(module),
            **{function.name: function for function in definitions},
        }
        read = {node.id for test in failing for node in ast.walk(test) if isinstance(node, ast.Name)}
        for root in (failing + [shared[name] for name in read & shared.keys()]) or [module]:
            found.inputs.update(_inputs(root))
            found.keys.update(_keys_read_back(root))
        found.mentioned.update(map(literal, ast.walk(module)))
    for test in targets:
        # Cases that come from a data file show only in the test's id and in its failure.
        shown = re.findall(r"\[(.*)\]$", test.id) + re.findall(r"where .* = [\w.]+\((.*)\)", test.message)
        numbers = {int(n) for part in shown for n in re.findall(r"(?<![\w.])\d{1,18}(?![\w.])", part)}
        found.inputs |= numbers
    found.inputs.discard(NOT_LITERAL)
    found.mentioned.discard(NOT_LITERAL)
    found.mentioned |= found.inputs
    return found


def _inputs(root: ast.AST) -> Iterator[Hashable]:
    yield from _cases(root)
    names = constants(root)
    for node in ast.walk(root):
        match node:
            case ast.Call(func=function) if ast.unparse(function).endswith("parametrize"):
                yield from (value for argument in node.args[1:] for value in _cases(argument))
            case ast.Call(func=function) if not ASSERTION.fullmatch(ast.unparse(function)):
                arguments = [literal(a, names) for a in [*node.args, *(k.value for k in node.keywords)]]
                yield from arguments
                yield tuple(arguments)
            case ast.For(iter=table) | ast.comprehension(iter=table):
                yield from _cases(table)


def _keys_read_back(root: ast.AST) -> Iterator[Hashable]:
    names = constants(root)
    items = [node for node in ast.walk(root) if isinstance(node, ast.Subscript)]
    stored = {ast.unparse(item) for item in items if isinstance(item.ctx, ast.Store)}
    for item in items:
        if isinstance(item.ctx, ast.Load) and ast.unparse(item) in stored:
            yield from {literal(item.slice, names)} - BOUNDARIES - {NOT_LITERAL}


def _cases(table: ast.AST) -> Iterator[Hashable]:
    """A table does not say which of its columns are inputs, so all count."""
    if isinstance(table, ast.expr):
        for node in ast.walk(table):
            yield (value := literal(node))
            if isinstance(value, tuple):
                yield value[:-1]


def hashable(value: object) -> Hashable:
    if isinstance(value, dict):
        return frozenset((key, hashable(item)) for key, item in value.items())
    if isinstance(value, list | tuple):
        return tuple(map(hashable, value))
    return frozenset(value) if isinstance(value, set) else value
