import sys
import textwrap
from pathlib import Path
from threading import Event

import pytest

from genesis_cluster.core.sandbox.isolation.backends import open_sandbox
from genesis_cluster.core.sandbox.suite import Suite
from genesis_cluster.core.workspace.trees import Tree
from genesis_cluster.internal.testing_pb2 import Acceptance, Baseline
from genesis_cluster.v1.workspace_pb2 import Environment, Isolation, Limits, Workspace


@pytest.fixture(params=["BUBBLEWRAP", "LANDLOCK"])
def each_isolation(request):
    return request.param


@pytest.fixture
def baseline_of():
    def make(report):
        targets = [test.id for test in report.tests if test.failures]
        protected = [test.id for test in report.tests if test.passes]
        return Baseline(report=report, acceptance=Acceptance(targets=targets, protected=protected))

    return make


@pytest.fixture
def make_suite(tmp_path):
    def make(files, command="pytest -q", isolation="AUTO", **limits):
        root = tmp_path / "my repo"
        for path, text in files.items():
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_text(textwrap.dedent(text).lstrip("\n"))
        environment = Environment(
            root=str(root),
            test_command=command,
            interpreter=sys.executable,
            mounts=[sys.prefix, sys.base_prefix],
            variables={
                "PATH": f"{Path(sys.executable).parent}:/usr/local/bin:/usr/bin:/bin",
                "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            },
        )
        sandbox = open_sandbox(Isolation.Value(f"ISOLATION_{isolation}"), tmp_path / "scratch")
        workspace = Workspace(environment=environment, limits=Limits(**limits))
        return Suite(sandbox, Tree.of_folder(root), workspace, Event())

    return make
