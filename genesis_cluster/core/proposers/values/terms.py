"""The expressions that are worth watching. Evaluating one must not change what a test does."""

import ast
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property

from genesis_cluster.core.proposers.source import Function, Source, own_nodes
from genesis_cluster.core.proposers.values.watching import own_statements, parameters_of, variables_of

_HARMLESS = re.compile(
    r"_*(is|has|can)_\w+|is(instance|subclass|digit|alpha|alnum|space|upper|lower|nan|inf|finite|dir|file|abs)"
    r"|len|abs|int|float|str|bool|type|round|callable|(has|get)attr|floor|ceil|count|find|(full)?match"
    r"|(starts|ends)with|lower|upper|casefold|[lr]?strip|r?split|exists"
)
_EFFECTS = (
    ast.NamedExpr | ast.Yield | ast.YieldFrom | ast.Await | ast.Lambda | ast.comprehension | ast.Starred
)
_LONGEST = 80
_MOST_OF_A_KIND = 16


def is_harmless(expression: ast.expr) -> bool:
    for node in ast.walk(expression):
        match node:
            case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)) if _HARMLESS.fullmatch(name):
                pass
            case _ if isinstance(node, ast.Call | _EFFECTS):
                return False
    return True


def lookup_in(node: ast.AST) -> tuple[ast.expr, ast.expr] | None:
    """The key and the collection."""
    match node:
        case ast.Compare(left=key, ops=[ast.In() | ast.NotIn()], comparators=[collection]):
            return key, collection
        case ast.Call(func=ast.Attribute(value=collection, attr="get"), args=[key, *_]):
            return key, collection
        case ast.Subscript(value=collection, slice=key, ctx=ast.Load()) if not isinstance(key, ast.Slice):
            return key, collection
    return None


def membership(source: Source, key: ast.expr, collection: ast.expr) -> str:
    """A term for whether the lookup finds its key. Asking an iterator would use it up."""
    whole = f"({source.segment(collection)})"
    return f"hasattr({whole}, '__len__') and ({source.segment(key)}) in {whole}"


def terms_in(source: Source, statement: ast.stmt) -> list[str]:
    """The statement's own expressions."""
    if isinstance(statement, Function | ast.ClassDef):
        return []
    nodes = [node for node in own_nodes(statement) if isinstance(node, ast.expr)]
    called = {node.func for node in nodes if isinstance(node, ast.Call)}
    terms = [source.segment(node) for node in nodes if node not in called and _is_computed(node)]
    terms = [term for term in terms if len(term) <= _LONGEST]
    for lookup in filter(None, map(lookup_in, nodes)):
        if all(map(is_harmless, lookup)):
            terms.append(membership(source, *lookup))
    return list(dict.fromkeys(terms))


class Vocabulary:
    """What one file says about its variables, by their names."""

    def __init__(self, source: Source) -> None:
        self._source = source

    def for_conditions(self, function: Function) -> tuple[dict[str, float], dict[str, float]]:
        """Values that a new condition could test, and whole conditions, each with how natural it is there."""
        variables = variables_of(function)
        parameters = parameters_of(function)
        values = {name: 1 if name in parameters else 0.8 for name in variables if name not in ("self", "cls")}
        own = [node for statement in own_statements(function) for node in own_nodes(statement)]
        nearby = [text for text, root in self._attributes_in(own) if root in variables]
        elsewhere = sum((self._attributes[name] for name in variables), Counter[str]())
        for texts, weight in ((nearby, 0.7), ([text for text, _ in elsewhere.most_common()], 0.45)):
            fresh = [text for text in dict.fromkeys(texts) if text not in values]
            values |= dict.fromkeys(fresh[:_MOST_OF_A_KIND], weight)
        usable = [
            (abs(line - function.lineno), text)
            for text, (line, names) in self._conditions.items()
            if names & set(variables) and text not in values and not (names & self._locals) - set(variables)
        ]
        return values, {text: 0.7 for _, text in sorted(usable)[: 2 * _MOST_OF_A_KIND]}

    @cached_property
    def _nodes(self) -> list[ast.AST]:
        return list(ast.walk(self._source.tree))

    @cached_property
    def _locals(self) -> set[str]:
        return {name for node in self._nodes if isinstance(node, Function) for name in variables_of(node)}

    @cached_property
    def _attributes(self) -> dict[str, Counter[str]]:
        found: dict[str, Counter[str]] = defaultdict(Counter)
        for text, root in self._attributes_in(self._nodes):
            found[root][text] += 1
        return found

    @cached_property
    def _conditions(self) -> dict[str, tuple[int, set[str]]]:
        tests = (node.test for node in self._nodes if isinstance(node, ast.If | ast.While | ast.IfExp))
        return {
            text: (clause.lineno, {node.id for node in ast.walk(clause) if isinstance(node, ast.Name)})
            for test in tests
            for clause in _clauses(test)
            if len(text := self._source.segment(clause)) <= _LONGEST
            and "\n" not in text
            and is_harmless(clause)
        }

    def _attributes_in(self, nodes: list[ast.AST]) -> Iterator[tuple[str, str]]:
        called = {node.func for node in nodes if isinstance(node, ast.Call)}
        for node in nodes:
            match node:
                case ast.Attribute(value=ast.Name(id=root) | ast.Attribute(value=ast.Name(id=root))):
                    if node not in called:
                        yield ast.unparse(node), root


def _clauses(test: ast.expr) -> Iterator[ast.expr]:
    if isinstance(test, ast.BoolOp):
        yield from (clause for value in test.values for clause in _clauses(value))
    elif isinstance(test, ast.UnaryOp):
        yield from _clauses(test.operand)
    elif isinstance(test, ast.Compare | ast.Call):
        yield test


def _is_computed(node: ast.expr) -> bool:
    kinds = ast.Name | ast.Attribute | ast.Call | ast.Subscript | ast.BinOp | ast.BoolOp | ast.Compare
    is_read = isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
    return isinstance(node, kinds | ast.UnaryOp | ast.IfExp) and is_read and is_harmless(node)
