"""Finds a Python test's code from its id, with all that it uses from its own file."""

import ast
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from genesis_cluster.core.languages.assertions import Assertion
from genesis_cluster.core.languages.helper_use import reached
from genesis_cluster.core.languages.python.assertions import assertions_in

Function = ast.FunctionDef | ast.AsyncFunctionDef
Scope = Mapping[str, Sequence[ast.AST]]

# What takes part in a test without being named by it.
_IMPLICIT = re.compile(r"(?i)(async)?(set_?up|tear_?down)\w*|pytestmark|pytest_generate_tests|__test__")


@dataclass(frozen=True)
class PythonTest:
    path: str
    function: Function
    used: Sequence[ast.AST]
    """The helpers, fixtures, tables and imports of its file that it leads to."""

    @property
    def name(self) -> str:
        return self.function.name

    @property
    def line(self) -> int:
        return self.function.lineno

    @cached_property
    def body(self) -> tuple[str, ...]:
        statements = self.function.body[1:] if ast.get_docstring(self.function) else self.function.body
        return tuple(map(ast.dump, statements))

    @cached_property
    def own_code(self) -> tuple[str, ...]:
        """Without its table of cases, which may grow and leave each old case as it was."""
        marks = [text for text in map(ast.dump, self.function.decorator_list) if "'parametrize'" not in text]
        return *self.body, ast.dump(self.function.args), *marks

    @cached_property
    def all_code(self) -> tuple[str, ...]:
        return *self.own_code, *sorted(map(ast.dump, (*self.function.decorator_list, *self.used)))

    @cached_property
    def assertions(self) -> list[Assertion]:
        functions = (node for node in (self.function, *self.used) if isinstance(node, Function))
        return [assertion for function in functions for assertion in assertions_in(function)]

    @cached_property
    def rows(self) -> list[str]:
        tables = self._tables
        rows: list[ast.expr] = []
        for loop in (node for node in self._nodes if isinstance(node, ast.For | ast.comprehension)):
            for source in (loop.iter, *(tables[name] for name in _mentioned(loop.iter) if name in tables)):
                rows += getattr(source, "elts", []) or list(filter(None, getattr(source, "keys", [])))
        return list(map(ast.unparse, rows))

    @cached_property
    def cases(self) -> list[tuple[list[str], bool]]:
        cases: list[list[ast.expr]] = []
        for decorator in self.function.decorator_list:
            match decorator:
                case ast.Call(ast.Attribute(attr="parametrize") | ast.Name("parametrize"), [_, table, *_]):
                    table = self._tables.get(table.id, table) if isinstance(table, ast.Name) else table
                    cases += map(_values_in, getattr(table, "elts", []))
        return [(list(map(ast.unparse, case)), all(map(_is_literal, case))) for case in cases]

    @cached_property
    def names(self) -> set[str]:
        read = (node for node in self._nodes if isinstance(node, ast.Name | ast.Attribute))
        return {node.id if isinstance(node, ast.Name) else node.attr for node in read}

    @cached_property
    def _tables(self) -> dict[str, ast.expr]:
        assignments = (node for node in self._nodes if isinstance(node, ast.Assign))
        return {name: node.value for node in assignments for name in _bound(node)}

    @cached_property
    def _nodes(self) -> list[ast.AST]:
        return [node for root in (self.function, *self.used) for node in ast.walk(root)]


class PythonTests:
    def __init__(self, path: str, module: ast.Module | str) -> None:
        """`module` is a string if the file does not parse."""
        self._path = path
        self._body = [] if isinstance(module, str) else module.body
        self._top = _scope(self._body)
        self._scopes: dict[ast.ClassDef, Scope] = {}

    def find(self, name: str) -> PythonTest | None:
        *owners, name = name.split("::")
        top = scope = self._top
        decorators: list[ast.AST] = []
        for part in (part for qualified in owners for part in qualified.split(".")):
            owner = next(
                (node for node in reversed(scope.get(part, ())) if isinstance(node, ast.ClassDef)), None
            )
            if owner is None:
                return None
            scope = self._members(owner, top)
            decorators += owner.decorator_list
        # Of two definitions with one name, the later one runs.
        function = next((node for node in reversed(scope.get(name, ())) if isinstance(node, Function)), None)
        if function is None:
            return None
        return PythonTest(
            self._path, function, _used_by(function, decorators, [top] if scope is top else [scope, top])
        )

    def definitions(self) -> list[PythonTest]:
        functions = (node for each in self._body for node in ast.walk(each) if isinstance(node, Function))
        return [PythonTest(self._path, each, ()) for each in functions if each.name.startswith("test")]

    def helper_asserts(self, names: Collection[str]) -> bool:
        functions = [node for each in self._body for node in ast.walk(each) if isinstance(node, Function)]
        named = (each for each in functions if each.name in names)
        return any(PythonTest(self._path, each, _used_by(each, (), [self._top])).assertions for each in named)

    def _members(self, owner: ast.ClassDef, top: Scope) -> Scope:
        if owner not in self._scopes:
            members = self._scopes[owner] = dict[str, Sequence[ast.AST]]()
            for base in reversed(owner.bases):
                for parent in top.get(ast.unparse(base), ()):
                    if isinstance(parent, ast.ClassDef):
                        members.update(self._members(parent, top))
            members.update(_scope(owner.body))
        return self._scopes[owner]


def _values_in(row: ast.expr) -> list[ast.expr]:
    match row:
        case ast.Call(ast.Attribute(attr="param") | ast.Name("param"), values) | ast.Tuple(values):
            return values
    return row.elts if isinstance(row, ast.List) and row.elts else [row]


def _is_literal(value: ast.expr) -> bool:
    return not any(isinstance(node, ast.Name) for node in ast.walk(value))


def _scope(body: Sequence[ast.stmt]) -> Scope:
    """The statements that give each name its value. Those that apply to every test are under ""."""
    scope: defaultdict[str, list[ast.AST]] = defaultdict(list)
    for statement in body:
        match statement:
            case ast.Import(aliases):
                for alias in aliases:
                    scope[(alias.asname or alias.name).partition(".")[0]].append(alias)
            case ast.ImportFrom(module, aliases, level):
                for alias in aliases:
                    scope[alias.asname or alias.name].append(ast.ImportFrom(module, [alias], level))
            case ast.If(body=first, orelse=second) | ast.Try(body=first, orelse=second):
                for name, nodes in _scope([*first, *second]).items():
                    scope[name] += nodes
            case _:
                for name in _bound(statement):
                    scope[name].append(statement)
                    if _IMPLICIT.fullmatch(name) or is_autouse(statement):
                        scope[""].append(statement)
    return dict(scope)


def is_autouse(statement: ast.AST) -> bool:
    return isinstance(statement, Function) and any("autouse" in ast.dump(d) for d in statement.decorator_list)


def _bound(statement: ast.stmt) -> list[str]:
    """The names that a statement defines or alters."""
    match statement:
        case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
            return [name]
        case ast.Expr(ast.Call(ast.Attribute(ast.Name(name)))):
            return [name]
    targets = (node for node in ast.walk(statement) if isinstance(getattr(node, "ctx", None), ast.Store))
    return [node.id for target in targets for node in ast.walk(target) if isinstance(node, ast.Name)]


def _used_by(function: Function, decorators: Sequence[ast.AST], scopes: Sequence[Scope]) -> list[ast.AST]:
    own = [function, *decorators]
    return reached(["", *(name for node in own for name in _mentioned(node))], scopes, _mentioned, own)[1:]


def _mentioned(root: ast.AST) -> Iterator[str]:
    for node in ast.walk(root):
        match node:
            case ast.Name(name) | ast.arg(name) | ast.Attribute(ast.Name("self" | "cls"), name):
                yield name
