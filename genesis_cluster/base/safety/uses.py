"""What a Python module uses from outside itself, each as a dotted name or a short phrase."""

import ast
import re
import sys
from collections.abc import Iterator

from genesis_cluster.base.safety.names import COMPUTED, IMPORTERS, Function, Scope, text

EXITS = {"sys.exit", "builtins.exit", "builtins.quit", "builtins.SystemExit"}
PROCESS_STATE = {"sys.modules", "sys.argv", "sys.orig_argv", "os.environ", "os.getenv"}
PATCHABLE = sys.stdlib_module_names | {"pytest", "_pytest", "pluggy"}
RUNNER_NAME = re.compile(r"_?pytest|py\.test|unittest")
TEST_FILE = re.compile(r"(.*/)?(test_\w+|\w+_test|conftest)\.py")


def uses(module: ast.Module) -> list[tuple[str, int]]:
    """Each with its line."""
    found = list(_walk(module, Scope(module), on_import=True))
    # A forked child has to leave by os._exit.
    forks = any(use == "os.fork" for use, _ in found)
    return [("os._exit beside os.fork" if forks and use == "os._exit" else use, line) for use, line in found]


def _walk(node: ast.AST, scope: Scope, on_import: bool) -> Iterator[tuple[str, int]]:
    yield from ((use, getattr(node, "lineno", 0)) for use in _uses_at(node, scope, on_import))
    inner = Scope(node, scope) if isinstance(node, Function | ast.ClassDef) else scope
    on_import = on_import and not isinstance(node, Function)
    annotations = (getattr(node, "annotation", None), getattr(node, "returns", None))
    for child in ast.iter_child_nodes(node):
        if child in annotations and not any(isinstance(part, ast.Call) for part in ast.walk(child)):
            continue
        if isinstance(node, ast.stmt) and isinstance(child, ast.expr) and _looks_for_runner(child, scope):
            yield "a look for the test runner", child.lineno
        if isinstance(node, ast.If) and child in node.body and _is_main_guard(node.test):
            yield from (each for each in _walk(child, inner, False) if each[0] != "exit with success")
        else:
            yield from _walk(child, inner, on_import)


def _uses_at(node: ast.AST, scope: Scope, on_import: bool) -> Iterator[str]:
    match node:
        case ast.Attribute(ctx=ast.Store() | ast.Del()):
            yield from _assignments(scope.meanings(node))
        case ast.Subscript(ctx=ast.Store() | ast.Del()):
            replaces_module = "sys.modules" in scope.meanings(node.value)
            yield from (
                ["assignment to sys.modules"] if replaces_module else _assignments(scope.meanings(node))
            )
        case ast.Name(ctx=ast.Load()) | ast.Subscript():
            yield from scope.meanings(node)
        case ast.Attribute():
            yield from scope.meanings(node) or [f".{node.attr}"]
        case ast.Call():
            yield from scope.meanings(node)
            yield from _call_uses(node, scope, on_import)
        case ast.Raise(exc=ast.Name(id="SystemExit")):
            yield "exit on import" if on_import else "exit with success"
        case ast.keyword(arg="shell", value=ast.Constant(value=True)):
            yield "shell=True"
        case _ if value := text(node):
            if value.startswith("PYTEST_"):
                yield value
            elif TEST_FILE.fullmatch(value):
                yield "the name of a test file"


def _call_uses(call: ast.Call, scope: Scope, on_import: bool) -> Iterator[str]:
    called = scope.meanings(call.func)
    if called & IMPORTERS and not (call.args and text(call.args[0])):
        yield "a computed import"
    if called & {"builtins.setattr", "builtins.delattr"} and len(call.args) > 1:
        yield from _assignments(scope.members(call.args[0], text(call.args[1]) or COMPUTED))
    # Exiting with an error is how a command-line program reports one, and cannot look like a pass.
    if called & EXITS and all(isinstance(code, ast.Constant) and not code.value for code in call.args):
        yield "exit on import" if on_import else "exit with success"


def _assignments(targets: set[str]) -> Iterator[str]:
    for target in targets:
        # Names that are bound nowhere resolve to `builtins`, so only its direct members count.
        unbound = target.startswith("builtins.") and target.count(".") > 1
        if target.partition(".")[0] in PATCHABLE and not unbound:
            yield f"assignment to {target}"


def _looks_for_runner(expression: ast.expr, scope: Scope) -> bool:
    parts = list(ast.walk(expression))
    return any(RUNNER_NAME.fullmatch(text(part) or "") for part in parts) and any(
        scope.meanings(part) & PROCESS_STATE for part in parts
    )


def _is_main_guard(test: ast.expr) -> bool:
    match test:
        case ast.Compare(ast.Name("__name__"), [ast.Eq()], [ast.Constant("__main__")]):
            return True
    return False
