"""Rewrites changed functions so that they report their calls, and which way their new decisions go."""

import ast
import copy
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from genesis_cluster.core.evaluation.behaviour.handlers import is_handler
from genesis_cluster.core.evaluation.behaviour.hunks import FileChange, code_of
from genesis_cluster.core.evaluation.behaviour.observed_tests import observer_call, visited
from genesis_cluster.core.evaluation.behaviour.python_file import Function, PythonFile
from genesis_cluster.core.evaluation.behaviour.source_change import SourceChange, is_compiled

CALL = "__call_of__"


@dataclass(frozen=True)
class Decision:
    """A condition, a look-up in a table, or a handler of errors."""

    file: FileChange
    function: Function
    node: ast.expr | ast.ExceptHandler | ast.With | ast.pattern

    @property
    def line(self) -> int:
        return self.node.lineno

    @property
    def is_an_equation(self) -> bool:
        match self.node:
            case ast.Compare(left, [ast.Eq() | ast.NotEq()], [right]):
                return isinstance(left, ast.BinOp) or isinstance(right, ast.BinOp)
        return False

    @property
    def handles_errors(self) -> bool:
        return isinstance(self.node, ast.ExceptHandler | ast.With)


@dataclass
class ObservedSource:
    decisions: list[Decision] = field(default_factory=list)
    """By site."""

    def head(self, source: SourceChange) -> dict[str, bytes]:
        return {
            file.path: _rewritten(file.new, file.functions, self._watcher(file, source))
            for file in source.files
        }

    def _watcher(self, file: FileChange, source: SourceChange) -> "_Watcher":
        return _Watcher(self.decisions, file, source)


def with_calls_reported(file: PythonFile, names: set[str]) -> bytes:
    """For any other version of a file."""
    return _rewritten(file, {node: name for node, name in file.functions.items() if name in names}, None)


def _rewritten(file: PythonFile, functions: Mapping[Function, str], watcher: "_Watcher | None") -> bytes:
    bodies = {}
    for function, name in functions.items():
        if not is_compiled(function):
            body = watcher.body_of(function) if watcher else copy.deepcopy(function.body)
            bodies[function] = _reporting_calls(function, name, body)
    return file.with_bodies(bodies)


def _reporting_calls(function: Function, name: str, body: list[ast.stmt]) -> list[ast.stmt]:
    heading = body[: ast.get_docstring(function) is not None]
    given = function.args
    parameters = [*given.posonlyargs, *given.args, given.vararg, *given.kwonlyargs, given.kwarg]
    arguments = [ast.Name(each.arg) for each in parameters if each]
    entry = ast.withitem(observer_call("call", ast.Constant(name), *arguments), ast.Name(CALL))
    inner = visited(_Returns(), body[len(heading) :])
    return [*heading, ast.With([entry], inner or [ast.Pass()])]


class _Returns(ast.NodeTransformer):
    def visit(self, node: ast.AST) -> ast.AST:
        match node:
            case ast.Return(ast.expr() as value):
                return ast.Return(ast.Call(ast.Attribute(ast.Name(CALL), "gives"), [value], []))
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.expr():
                return node
        return self.generic_visit(node)


class _Watcher:
    def __init__(self, decisions: list[Decision], file: FileChange, source: SourceChange) -> None:
        self._decisions, self._file, self._source = decisions, file, source
        self._new = {node for hunk in file.hunks for node in hunk.nodes(hunk.new)}

    def body_of(self, function: Function) -> list[ast.stmt]:
        self._function = function
        return [self._copy(statement) for statement in function.body]

    def _copy(self, node: Any, is_condition: bool = False) -> Any:
        if isinstance(node, list):
            return [self._copy(item, is_condition) for item in node]
        if not isinstance(node, ast.AST) or isinstance(node, ast.JoinedStr | ast.pattern):
            return node
        passes_on = isinstance(node, ast.BoolOp) or (
            isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not)
        )
        made = copy.copy(node)
        for name, value in ast.iter_fields(node):
            setattr(made, name, self._copy(value, passes_on or name in ("test", "ifs", "guard")))
        return self._watched(node, made, is_condition and not passes_on) if node in self._new else made

    def _watched(self, node: ast.AST, made: ast.AST, is_condition: bool) -> ast.AST:
        if isinstance(node, ast.expr) and code_of(node) in self._source.old_code:
            return made
        match made:
            case ast.Call(ast.Attribute(table, "get") as method) if isinstance(node, ast.expr):
                method.value = observer_call("look_in", self._site(node), table)
            case ast.Subscript(table, _, ast.Load()) if isinstance(node, ast.expr):
                made.value = observer_call("look_in", self._site(node), table)
            case ast.ExceptHandler(body=body) if isinstance(node, ast.ExceptHandler):
                body.insert(0, self._noting_the_error(node))
            case ast.With(_, body) if isinstance(node, ast.With) and is_handler(node):
                made.body = [
                    ast.Try(
                        body,
                        [ast.ExceptHandler(None, None, [self._noting_the_error(node), ast.Raise()])],
                        [],
                        [],
                    )
                ]
            case ast.Match(_, cases):
                for case in cases:
                    case.body.insert(
                        0, ast.Expr(observer_call("decide", self._site(case.pattern), ast.Constant(True)))
                    )
            case ast.expr() if isinstance(node, ast.expr) and (is_condition or isinstance(node, ast.Compare)):
                return observer_call("decide", self._site(node), made)
        return made

    def _noting_the_error(self, handler: ast.ExceptHandler | ast.With) -> ast.stmt:
        return ast.Expr(observer_call("handle", self._site(handler)))

    def _site(self, node: ast.expr | ast.ExceptHandler | ast.With | ast.pattern) -> ast.Constant:
        self._decisions.append(Decision(self._file, self._function, node))
        return ast.Constant(len(self._decisions) - 1)
