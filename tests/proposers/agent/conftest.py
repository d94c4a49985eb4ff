import sys
from pathlib import Path
from threading import Event

import pytest

from genesis_cluster.core.ports import Problem
from genesis_cluster.core.sandbox.isolation.backends import open_sandbox
from genesis_cluster.core.sandbox.suite import Suite
from genesis_cluster.core.workspace.edits import changes_from
from genesis_cluster.core.workspace.trees import Tree
from genesis_cluster.internal.search_pb2 import Candidate
from genesis_cluster.internal.testing_pb2 import OUTCOME_PASSED, Acceptance, RunOptions
from genesis_cluster.v1.workspace_pb2 import ISOLATION_AUTO, Environment, Workspace


class SuiteRuns:
    def __init__(self, suite):
        self.suite = suite

    def run(self, edits, command, seconds):
        suite = self.suite
        with suite.sandbox.open(suite.tree.path, suite.workspace, self.changes(edits), suite.cancel) as box:
            return box.run(command, {}, seconds)

    def test(self, edits, files=()):
        return self.suite.run(self.changes(edits), RunOptions(files=files))

    def changes(self, edits):
        return changes_from(Candidate(edits=edits), self.suite.tree).after


@pytest.fixture
def sandboxed(tmp_path):
    """A problem with a real baseline, and runs for it. Paths that hold "test" are frozen."""

    def make(description, files, command="pytest -q", tools=()):
        root = tmp_path / "repo"
        for path, text in files.items():
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_text(text)
        folders = [*(Path(tool).parent for tool in (sys.executable, *tools)), "/usr/bin", "/bin"]
        environment = Environment(
            root=str(root),
            test_command=command,
            interpreter=sys.executable,
            mounts=[sys.prefix, sys.base_prefix, *(str(Path(tool).parent) for tool in tools)],
            variables={"PATH": ":".join(map(str, folders)), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        )
        sandbox, tree = open_sandbox(ISOLATION_AUTO, tmp_path / "scratch"), Tree.of_folder(root)
        runs = SuiteRuns(Suite(sandbox, tree, Workspace(environment=environment), Event()))
        survey = runs.test([])
        acceptance = Acceptance(
            protected=[test.id for test in survey.tests if test.outcome == OUTCOME_PASSED],
            frozen_paths=[path for path in files if "test" in path],
        )
        return Problem(description, tree.files, acceptance, survey, 0, command), runs

    return make
