import sys

import pytest

from genesis_cluster.core.evaluation.startup import check_not_shadowed, check_started
from genesis_cluster.errors import EnvironmentFault, InputError
from genesis_cluster.internal.testing_pb2 import TestReport

pytestmark = pytest.mark.repeats

MIXED = """
import os, pytest
def test_good(): pass
def test_bad(): assert False
def test_hangs():
    while True: pass
@pytest.mark.skip
def test_skipped(): pass
@pytest.mark.parametrize("n", [os.urandom(8).hex()])
def test_varies(n): pass
"""
PASSING = {"test_a.py": "def test_a(): pass"}


def test_acceptance_sorts_every_test(project):
    files = {"test_a.py": MIXED, "test_b.py": "from m import absent", "m.py": ""}
    acceptance = project(files, test_seconds=1).baseline.acceptance
    assert set(acceptance.targets) == {"test_a.py::test_bad", "test_a.py::test_hangs", "test_b.py"}
    assert [name.partition("[")[0] for name in acceptance.protected] == [
        "test_a.py::test_good",
        "test_a.py::test_varies",
    ]
    assert acceptance.flaky == []
    assert acceptance.frozen_paths == ["test_a.py", "test_b.py"]


@pytest.mark.parametrize(
    ("files", "command", "told"),
    [
        (PASSING, "no-such-runner", "not found"),
        (PASSING, "python -m no_such_runner", "no module named 'no_such_runner'"),
        (PASSING, "python absent.py", "absent.py"),
        (PASSING, "python -m pytest --no-such-option", "--no-such-option"),
        (PASSING, "python -m pytest --cov", "a pytest plugin is missing from"),
        (PASSING, f"{sys.executable} -m pytest --cov", "has no virtualenv"),
        ({"test_a.py": "import not_installed"}, "python -m pytest", "no module named 'not_installed'"),
        (PASSING | {"conftest.py": "import not_installed"}, "python -m pytest", "'not_installed'"),
        (PASSING | {"conftest.py": "from pytest import gone"}, "python -m pytest", "(?s)'gone'.*versions"),
    ],
)
def test_tests_that_cannot_start_are_the_environments_fault(project, files, command, told):
    with pytest.raises(EnvironmentFault, match=told) as raised:
        project(files, command).take_baseline()
    assert raised.value.code == "tests_cannot_start"


def test_a_command_that_never_reports_names_the_limit(project):
    with pytest.raises(EnvironmentFault, match="run_seconds"):
        project(PASSING, "sleep 60", run_seconds=0.3).take_baseline()


def test_no_tests_is_bad_input(project):
    with pytest.raises(InputError) as raised:
        project({"m.py": ""}).take_baseline()
    assert raised.value.code == "no_tests"


@pytest.mark.parametrize(
    "files", [{"test_calc.py": "import calc"}, {"test_m.py": "import m", "m.py": "import colections"}]
)
def test_a_module_that_a_patch_could_supply_is_a_target(project, files):
    assert len(project(files, "python -m unittest").baseline.acceptance.targets) == 1


def test_an_installed_copy_is_reported_with_its_cure():
    with pytest.raises(EnvironmentFault, match=r"(?s)site-packages/m\.py.*pip install -e"):
        check_not_shadowed({"src/m.py": "site-packages/m.py"})


def test_a_package_missing_outside_the_projects_virtualenv_is_blamed_on_the_command(project):
    suite = project(PASSING).suite
    environment = suite.workspace.environment
    environment.bypassed_virtualenv = f"{environment.root}/.venv"
    report = TestReport(output="/usr/bin/python3: No module named pytest", exit_code=1)
    with pytest.raises(EnvironmentFault, match=r"in /usr/bin/python3\n.*Activate \.venv"):
        check_started(report, suite)
