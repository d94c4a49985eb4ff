"""Splits a change in two, so that its tests can be run on the old source and the old tests on its source."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from genesis_cluster.core.evaluation.definitions import is_autouse
from genesis_cluster.core.evaluation.doctests import examples_by_owner, with_examples_of
from genesis_cluster.core.evaluation.judged_change import JudgedChange, Revision
from genesis_cluster.v1.workspace_pb2 import FileState


@dataclass
class Sides:
    """Each side is laid over the base."""

    source: list[FileState] = field(default_factory=list)
    tests: list[FileState] = field(default_factory=list)
    affects_all_tests: bool = False
    """Tests outside the changed files may behave differently, as when a fixture or a setting changed."""


def split(patch: JudgedChange) -> Sides:
    sides = Sides()
    revisions = {revision.path: revision for revision in patch.revisions}
    holding_tests = {test.path for test in (*patch.request.baseline.report.tests, *patch.report.tests)}
    for change in patch.changes:
        revision = revisions.get(change.path)
        if change.is_test:
            sides.tests.append(change.state)
            stands_alone = revision and change.path in holding_tests and _stands_alone(revision, patch)
            sides.affects_all_tests |= not stands_alone
        elif revision and change.before and change.after and _changes_doctests(revision, patch):
            old, new = (change.before, revision.old), (change.after, revision.new)
            for side, content in (
                (sides.source, with_examples_of(*new, *old)),
                (sides.tests, with_examples_of(*old, *new)),
            ):
                side.append(FileState(path=change.path, content=content, mode=change.state.mode))
            sides.affects_all_tests |= change.path not in holding_tests
        else:
            sides.source.append(change.state)
    return sides


def _changes_doctests(source: Revision, patch: JudgedChange) -> bool:
    differ = examples_by_owner(source.old) != examples_by_owner(source.new)
    return differ and not source.error and patch.runs_doctests_of(source.path)


def _stands_alone(revision: Revision, patch: JudgedChange) -> bool:
    """Whether what changed in a test file can matter only to that file's own tests."""
    if set(_side_effects(revision.new)) != set(_side_effects(revision.old)):
        return False
    stem = re.escape(PurePosixPath(revision.path).stem.encode())
    imports_it = re.compile(rb"^\s*(from|import)\s.*\b%s\b" % stem, re.MULTILINE)
    others = (path for path in patch.head if path.endswith(".py") and path != revision.path)
    return not any(imports_it.search(patch.head[path]) for path in others)


def _side_effects(module: ast.Module) -> Iterator[str]:
    """Code that may leave something changed for the tests that run after it."""
    aliases = (node for node in ast.walk(module) if isinstance(node, ast.alias))
    imported = {(alias.asname or alias.name).partition(".")[0] for alias in aliases}
    for statement in module.body:
        match statement:
            case ast.Expr(ast.Constant()):
                pass
            case ast.Expr() | ast.With() | ast.For() | ast.While():
                yield ast.dump(statement)
            case _ if is_autouse(statement):
                yield ast.dump(statement)
    for node in ast.walk(module):
        match node:
            case ast.Assign([target, *_]) | ast.AugAssign(target) | ast.Delete([target, *_]):
                if not isinstance(target, ast.Name) and _root(target) in imported:
                    yield ast.dump(node)
            case ast.Call(ast.Name("setattr" | "delattr")):
                yield ast.dump(node)
            case ast.Call(ast.Attribute(owner, "update" | "append" | "insert" | "clear" | "pop" | "start")):
                if _root(owner) in imported:
                    yield ast.dump(node)


def _root(node: ast.expr) -> str:
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else ""
