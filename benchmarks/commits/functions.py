"""Test functions as syntax."""

import ast
from collections.abc import Iterator

from benchmarks.commits.clone import TESTS, Clone

Function = ast.FunctionDef | ast.AsyncFunctionDef


def is_test_module(path: str) -> bool:
    return path.rpartition("/")[2].startswith("test_") and path.endswith(".py")


def tests_in(scope: ast.Module | ast.ClassDef, prefix: str) -> Iterator[tuple[str, Function]]:
    """Each with its pytest id, given the scope's."""
    for node in scope.body:
        if isinstance(node, ast.ClassDef):
            yield from tests_in(node, f"{prefix}::{node.name}")
        elif isinstance(node, Function) and node.name.startswith("test"):
            yield f"{prefix}::{node.name}", node


def code_in_changed_files(clone: Clone, commit: str) -> dict[str, str]:
    """For the test modules that a commit changes, as now checked out: each test's code, less its name."""
    code = {}
    for path in filter(is_test_module, clone.changed(commit, TESTS)):
        if (clone.root / path).exists():
            for test, function in tests_in(ast.parse(clone.read(path)), path):
                function.name = ""
                code[test] = ast.dump(function)
    return code
