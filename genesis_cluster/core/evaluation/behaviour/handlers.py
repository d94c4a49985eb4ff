"""What a handler of errors catches, and what it does with it."""

import ast

Handler = ast.ExceptHandler | ast.With
"""An `except` clause, or a `with suppress(...)` block."""

LOGS = ("debug", "info", "warning", "warn", "error", "exception", "log", "print")
_EVERYTHING = {"Exception", "BaseException"}
# Catching these is how Python asks a question.
_ROUTINE = {
    "ImportError",
    "ModuleNotFoundError",
    "StopIteration",
    "StopAsyncIteration",
    "CancelledError",
    "Empty",
}


def is_handler(node: ast.AST) -> bool:
    return isinstance(node, ast.ExceptHandler) or bool(_suppression(node))


def is_broad(handler: Handler) -> bool:
    return not _EVERYTHING.isdisjoint(_caught(handler))


def discards(handler: Handler) -> bool:
    """Whether it neither raises, nor does the work in another way."""
    body = handler.body if isinstance(handler, ast.ExceptHandler) else []
    for node in (node for statement in body for node in ast.walk(statement)):
        match node:
            case ast.Call(ast.Name(name) | ast.Attribute(attr=name)) if name in LOGS:
                pass
            case ast.Call(args=[_, *_]) | ast.Raise():
                return False
    return not _caught(handler) <= _ROUTINE


def loses_the_error(handler: Handler) -> bool:
    """Whether a caller can no longer tell what went wrong, short of reading another error's cause."""
    if not isinstance(handler, ast.ExceptHandler):
        return True
    nodes = [node for statement in handler.body for node in ast.walk(statement)]
    causes = {node.cause for node in nodes if isinstance(node, ast.Raise)}
    for node in nodes:
        match node:
            case ast.Raise(None) | ast.Attribute(attr="exc_info" | "exception" | "format_exc" | "print_exc"):
                return False
            case ast.Name(handler.name) if node not in causes:
                return False
    return True


def _caught(handler: Handler) -> set[str]:
    named = handler.type if isinstance(handler, ast.ExceptHandler) else ast.Tuple(_suppression(handler))
    kinds = named.elts if isinstance(named, ast.Tuple) else [named or ast.Name("BaseException")]
    return {ast.unparse(kind).rpartition(".")[2] for kind in kinds}


def _suppression(node: ast.AST) -> list[ast.expr]:
    match node:
        case ast.With([ast.withitem(ast.Call(ast.Name("suppress") | ast.Attribute(attr="suppress"), kinds))]):
            return kinds
    return []
