"""Rewrites test files so that their inputs can be varied, and their assertions report instead of failing."""

import ast
import copy
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from genesis_cluster.core.evaluation.behaviour.python_file import Function, PythonFile, blocks_of
from genesis_cluster.core.evaluation.literals import literal
from genesis_cluster.core.sandbox.probe.names import OBSERVER, REST

_ASSERTS = re.compile(r"assert[A-Z_]\w*")
_EXPECTS_AN_ERROR = re.compile(r"raises|warns|assert(Raises|Warns)\w*")
_READS = ("read", "read_text", "read_bytes")
# Calls that belong to an assertion, and not to what it is about.
_COMPARES = re.compile(
    r"approx|len|abs|round|isinstance|startswith|endswith|count|set|sorted|list|assert\w*|raises|warns"
)

Node = TypeVar("Node", bound=ast.AST)
_Rewritten = tuple[Sequence[ast.AST], ast.AST]
"""What a statement evaluates, as it was written, and what takes the statement's place."""


@dataclass(frozen=True)
class Statement:
    line: int
    text: str
    """What it evaluates."""
    subject: ast.expr | None
    """The same as an expression, if it is one."""
    may_repeat: bool
    """It is a call made for its effect, which a variant may leave out or make twice."""


class ObservedTests:
    """Sites are numbered across all the files."""

    def __init__(self) -> None:
        self.statements = {REST: Statement(0, "the test", None, may_repeat=False)}
        self.places: dict[str, dict[tuple[int, int], int]] = {}
        """The site of each input, by file, line and column."""
        self.parameters: dict[tuple[str, str], dict[str, int]] = {}
        """The site of each parameter, by file and function."""
        self._sites = 0

    def rewrite(self, path: str, content: bytes, functions: Collection[str]) -> bytes:
        """Of the tests, only these and any that is named twice are kept. Raises one of UNREADABLE."""
        module = PythonFile(path, content).module
        named = Counter(re.findall(r"\btest\w*", content.decode(errors="replace")))
        _drop_other_tests(module.body, {*functions, *(name for name in named if named[name] > 1)})
        tables = {name for each in module.body for name in _assigned(each)}
        for function in _outermost_functions(module.body):
            _Rewriter(self, path, function, tables).rewrite()
        # pytest leaves the assertions of such a module alone.
        heading = ast.Expr(ast.Constant("PYTEST_DONT_REWRITE"))
        module.body[: ast.get_docstring(module) is not None] = [heading]
        return ast.unparse(ast.fix_missing_locations(module)).encode()

    def new_site(self) -> int:
        self._sites += 1
        return self._sites


def observer_call(method: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(ast.Attribute(ast.Name(OBSERVER), method), list(arguments), [])


def is_literal(node: ast.AST) -> bool:
    match node:
        case ast.Constant() | ast.UnaryOp(ast.USub(), ast.Constant()):
            return True
        case ast.List(items) | ast.Tuple(items) | ast.Set(items):
            return all(map(is_literal, items)) and not isinstance(getattr(node, "ctx", None), ast.Store)
        case ast.Dict(keys, values):
            return all(key and is_literal(key) for key in keys) and all(map(is_literal, values))
    return False


def visited(transformer: ast.NodeTransformer, nodes: Sequence[Node]) -> list[Node]:
    return [transformer.visit(node) for node in nodes]


def tables_of(test: Function) -> list[tuple[ast.expr, list[str]]]:
    """Its `parametrize` decorators, each with the names that it supplies."""
    calls = (each for each in test.decorator_list if isinstance(each, ast.Call) and each.args)
    tables = (each for each in calls if ast.unparse(each.func).endswith("parametrize"))
    return [(table, re.findall(r"\w+", ast.unparse(table.args[0]))) for table in tables]


class _Rewriter(ast.NodeTransformer):
    def __init__(self, tests: ObservedTests, path: str, function: Function, tables: set[str]) -> None:
        self._tests, self._path, self._function = tests, path, function
        arguments = function.args
        self._parameters = [
            each.arg for each in (*arguments.args, *arguments.kwonlyargs) if each.arg != "self"
        ]
        stored = {
            n.id for n in ast.walk(function) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)
        }
        self._tables = tables - stored - set(self._parameters)
        self._supplied = {*self._tables, *self._parameters, *_supplied_names(function)}
        self._is_input = True
        self._is_nested = False

    def rewrite(self) -> None:
        function = self._function
        body = visited(self, function.body)
        from_tables = {name for _, names in tables_of(function) for name in names}
        for name in self._parameters if function.name.startswith("test") else ():
            site = self._tests.new_site()
            self._tests.parameters.setdefault((self._path, function.name), {})[name] = site
            # A table's row is used again by the next variant, and the test may alter it.
            value = observer_call("copy", ast.Name(name)) if name in from_tables else ast.Name(name)
            body.insert(0, ast.Assign([ast.Name(name)], observer_call("given", ast.Constant(site), value)))
        function.body = body

    def visit(self, node: ast.AST) -> ast.AST:
        match node:
            case ast.Constant(value) if value is None or value is ...:
                return node
            case ast.Expr(ast.Constant()) | ast.pattern() | ast.arguments() | ast.JoinedStr():
                return node
            case ast.expr() if is_literal(node):
                return self._wrapped(node)
            case ast.Name(name, ast.Load()) if name in self._tables:
                return self._wrapped(node)
            case ast.AnnAssign(value=value):
                node.value = value and self._visit(value)
                return node
            case ast.Subscript():
                # A key that the test stores under is its own choice, and its later look-ups follow it.
                stores = isinstance(node.ctx, ast.Store) and isinstance(literal(node.slice), str)
                node.value, node.slice = self._visit(node.value), self._visit(node.slice, is_input=stores)
                return node
            case ast.Call():
                return self._visit_call(node)
            case ast.Assert(test):
                return self._step(node, self._assertion(test), goes_on=True)
            case ast.Expr(ast.Call(ast.Attribute(attr=name) | ast.Name(name)) as call) if _is_assertion(
                name, call
            ):
                return self._step(node, self._assertion_by_call(call), goes_on=True)
            case ast.With([ast.withitem(ast.Call(ast.Attribute(attr=name) | ast.Name(name))), *_]) if (
                _EXPECTS_AN_ERROR.fullmatch(name)
            ):
                return self._step(node, (_subject(node), self.generic_visit(node)), goes_on=True)
            case ast.For() | ast.AsyncFor() | ast.While():
                return self._in_rounds(node)
            case ast.With([ast.withitem(ast.Call(ast.Attribute(attr="subTest" | "test"))), *_]):
                return self._in_rounds(node)
            case ast.Expr() | ast.Assign() | ast.AugAssign() | ast.Delete() | ast.Return() if (
                not self._is_nested
            ):
                return self._step(node, (_subject(node), self.generic_visit(node)), goes_on=False)
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                was, self._is_nested = self._is_nested, True
                self.generic_visit(node)
                self._is_nested = was
                return node
        return self.generic_visit(node)

    def _visit(self, node: ast.expr, is_input: bool | None = None) -> ast.expr:
        was, self._is_input = self._is_input, self._is_input if is_input is None else is_input
        visited = self.visit(node)
        self._is_input = was
        assert isinstance(visited, ast.expr)
        return visited

    def _in_rounds(self, node: ast.For | ast.AsyncFor | ast.While | ast.With) -> ast.AST:
        self.generic_visit(node)
        # A generator would leave its round open while the test goes on.
        if not any(isinstance(each, ast.Yield | ast.YieldFrom) for each in ast.walk(node)):
            opening = observer_call("round", ast.Constant(self._tests.new_site()))
            node.body = [ast.With([ast.withitem(opening)], node.body)]
        return node

    def _visit_call(self, call: ast.Call) -> ast.expr:
        name = call.func.attr if isinstance(call.func, ast.Attribute) else getattr(call.func, "id", "")
        compares = _COMPARES.fullmatch(name) and (not self._is_input or _EXPECTS_AN_ERROR.fullmatch(name))
        is_input = not compares
        loads = name in _READS or (
            isinstance(call.func, ast.Name) and name in self._parameters and re.search("load|read", name)
        )
        if not loads:
            call.func = call.func if isinstance(call.func, ast.Name) else self._visit(call.func, is_input)
            call.args = [self._visit(argument, is_input) for argument in call.args]
            for keyword in call.keywords:
                keyword.value = self._visit(keyword.value, is_input)
            return call
        return observer_call("given", ast.Constant(self._tests.new_site()), call)

    def _wrapped(self, node: ast.expr) -> ast.expr:
        if not self._is_input:
            return observer_call("stated", node)
        site = self._tests.places.setdefault(self._path, {})[node.lineno, node.col_offset] = (
            self._tests.new_site()
        )
        return observer_call("given", ast.Constant(site), node)

    def _assertion(self, test: ast.expr) -> _Rewritten:
        names = [ast.Name("left"), ast.Name("right")]
        holds: ast.expr = names[0]
        operands, stated = [test], None
        if isinstance(test, ast.Compare) and len(test.ops) == 1:
            holds, operands = ast.Compare(names[0], test.ops, [names[1]]), [test.left, *test.comparators]
            stated = self._stated(operands)
        signature = ast.arguments(
            [], [ast.arg(name.id) for name in names[: len(operands)]], None, [], [], None, []
        )
        return self._check("check", ast.Lambda(signature, holds), operands, stated)

    def _assertion_by_call(self, call: ast.Call) -> _Rewritten:
        subjects, statement = self._check("check_by", call.func, call.args, self._stated(call.args[:2]))
        assert isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call)
        statement.value.keywords = call.keywords
        return subjects, statement

    def _check(
        self, method: str, holds: ast.expr, operands: Sequence[ast.expr], stated: int | None
    ) -> _Rewritten:
        subjects = [copy.deepcopy(each) for at, each in enumerate(operands[:2]) if at != stated]
        visited = [self._visit(operand, is_input=False) for operand in operands]
        return subjects, ast.Expr(observer_call(method, holds, ast.Constant(stated), *visited))

    def _stated(self, operands: Sequence[ast.expr]) -> int | None:
        """Which of two operands the test supplies itself."""

        def is_supplied(node: ast.expr) -> bool:
            match node:
                case ast.Call(ast.Attribute(attr="approx") | ast.Name("approx"), [value, *_]):
                    return is_supplied(value)
            return is_literal(node) or (isinstance(node, ast.Name) and node.id in self._supplied)

        return next((at for at in (1, 0) if len(operands) == 2 and is_supplied(operands[at])), None)

    def _step(self, original: ast.stmt, rewritten: _Rewritten, goes_on: bool) -> ast.stmt:
        subjects, statement = rewritten
        assert isinstance(statement, ast.stmt)
        may_repeat = isinstance(original, ast.Expr) and not goes_on
        text = " and ".join(ast.unparse(each).partition("\n")[0] for each in subjects)
        subject = subjects[0] if len(subjects) == 1 and isinstance(subjects[0], ast.expr) else None
        site = ast.Constant(number := self._tests.new_site())
        self._tests.statements[number] = Statement(original.lineno, text, subject, may_repeat)
        step = ast.With([ast.withitem(observer_call("step", site, ast.Constant(goes_on)))], [statement])
        return (
            ast.For(ast.Name("__repeat__"), observer_call("times", site), [step], []) if may_repeat else step
        )


def _is_assertion(name: str, call: ast.Call) -> bool:
    simple = not any(isinstance(argument, ast.Starred) for argument in call.args)
    return bool(_ASSERTS.fullmatch(name)) and simple and not _EXPECTS_AN_ERROR.fullmatch(name)


def _subject(statement: ast.stmt) -> Sequence[ast.AST]:
    inner = statement.body[-1] if isinstance(statement, ast.With) else statement
    return [copy.deepcopy(getattr(inner, "value", None) or inner)]


def _assigned(statement: ast.stmt) -> Iterator[str]:
    match statement:
        case ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name)):
            yield name


def _supplied_names(function: Function) -> Iterator[str]:
    for node in ast.walk(function):
        match node:
            case ast.Assign([ast.Name(name)], value) if is_literal(value):
                yield name
            case ast.Assign([ast.Name(name)], ast.Call(ast.Name(called) | ast.Attribute(attr=called))) if (
                re.search("dedent|^load_|^read", called)
            ):
                yield name
            case ast.For(target):
                yield from (each.id for each in ast.walk(target) if isinstance(each, ast.Name))


def _outermost_functions(block: Sequence[ast.stmt]) -> Iterator[Function]:
    """Tests, their fixtures and their helpers. The methods of other classes are called by the source."""
    for node in block:
        if isinstance(node, Function):
            yield node
        elif not isinstance(node, ast.ClassDef) or _holds_tests(node):
            for inner in blocks_of(node):
                yield from _outermost_functions(inner)


def _holds_tests(owner: ast.ClassDef) -> bool:
    return any(isinstance(node, Function) and node.name.startswith("test") for node in ast.walk(owner))


def _drop_other_tests(block: list[ast.stmt], kept: Collection[str]) -> None:
    def is_other(node: ast.stmt) -> bool:
        if not (isinstance(node, Function) and node.name.startswith("test") and node.name not in kept):
            return False
        return not any("fixture" in ast.unparse(getattr(each, "func", each)) for each in node.decorator_list)

    block[:] = [node for node in block if not is_other(node)] or [ast.Pass()]
    for node in block:
        if isinstance(node, ast.ClassDef):
            _drop_other_tests(node.body, kept)
