"""Says what a recording is to watch in a function."""

import ast
from collections.abc import Callable, Iterable, Iterator

from genesis_cluster.core.proposers.source import Function, Source, blocks, is_docstring, last_line, own_nodes
from genesis_cluster.internal.values_pb2 import WatchedFunction


def own_statements(holder: ast.AST) -> Iterator[ast.stmt]:
    """In source order, without those of inner functions and classes."""
    for block in blocks(holder):
        for statement in block:
            if not is_docstring(statement):
                yield statement
                if not isinstance(statement, Function | ast.ClassDef):
                    yield from own_statements(statement)


def parameters_of(function: Function) -> list[str]:
    return [node.arg for node in ast.iter_child_nodes(function.args) if isinstance(node, ast.arg)]


def defaults_of(function: Function) -> dict[str, ast.expr]:
    signature = function.args
    positional = zip(
        reversed(signature.posonlyargs + signature.args), reversed(signature.defaults), strict=False
    )
    named = zip(signature.kwonlyargs, signature.kw_defaults, strict=True)
    return {parameter.arg: default for parameter, default in (*positional, *named) if default}


def variables_of(function: Function) -> list[str]:
    names = parameters_of(function)
    nodes = (node for statement in own_statements(function) for node in own_nodes(statement))
    names += [node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)]
    return list(dict.fromkeys(names))


def watched(
    source: Source, function: Function, terms: Callable[[ast.stmt], Iterable[str]]
) -> WatchedFunction:
    found = WatchedFunction(path=source.path, name=function.name)
    for statement in own_statements(function):
        inner = next(blocks(statement), None)
        last = max(statement.lineno, inner[0].lineno - 1) if inner else last_line(statement)
        # Of statements that share a line, the first stands for all.
        if not found.statements or found.statements[-1].last_line < statement.lineno:
            found.statements.add(first_line=statement.lineno, last_line=last, terms=terms(statement))
    return found
