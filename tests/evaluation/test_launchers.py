"""Programs that start a runner in an environment. The stand-ins print what the real ones do."""

import json
import shlex
import sys
import venv

import pytest

from genesis_cluster.core.evaluation.frozen import command_files
from genesis_cluster.core.evaluation.startup import check_started
from genesis_cluster.errors import EnvironmentFault

TOX = '''
import os
def main(arguments):
    assert arguments[0] == "config"
    print("""[testenv:py]
commands_pre = - python -c 'raise SystemExit(1)'
commands =
  python -c 'import sys; open(sys.argv[1], "w")' ROOT/.tox/py/tmp/file
  python -m unittest POSARGS
commands_post =
set_env =
  PYTHONPATH=ROOT/helpers
  WORDS=a b
change_dir = ROOT
env_dir = ROOT/.tox/py
env_tmp_dir = ROOT/.tox/py/tmp
env_log_dir = ROOT/.tox/py/log""".replace("ROOT", os.getcwd()).replace("POSARGS", arguments[-1]))
'''
TEST = """
import os, sys, unittest, helper
class It(unittest.TestCase):
    def test_it(self):
        self.assertEqual((os.environ["WORDS"], sys.prefix[-7:]), ("a b", ".tox/py"))
"""


def test_toxs_commands_run_in_the_environment_that_it_made_earlier(project):
    files = {
        "tox/__init__.py": "",
        "tox/__main__.py": "import sys; from tox.run import main; sys.exit(main(sys.argv[1:]))",
        "tox/run.py": TOX,
        "helpers/helper.py": "",
        "check.py": TEST,
    }
    suite = project(files, "python").suite
    environment = suite.workspace.environment
    venv.create(f"{environment.root}/.tox/py", symlinks=True)
    environment.mounts.append(f"{environment.root}/.tox/py")
    environment.test_command = f"{shlex.quote(sys.executable)} -m tox -q -e py -- check"
    report = suite.run()
    assert [(test.id, test.passes) for test in report.tests] == [("check.py::It::test_it", 1)], report.output
    assert report.exit_code == 0


@pytest.mark.parametrize(
    ("launcher", "complaint", "remedy"),
    [
        ("uv run", "error: Failed to spawn: pytest", "uv sync"),
        ("uv run", "error: Failed to parse: pyproject.toml:3", "uv sync"),
        ("poetry run", "Command not found: pytest", "poetry install"),
        ("conda run", "EnvironmentLocationNotFound: Not a conda environment", "mounts"),
        ("xo && ava", "  ✖  10:43  Prefer String.raw", "linter may have failed"),
        ("eslint . && jest", "  3:1  error  Unexpected var", "linter may have failed"),
        ("prettier -c . && mocha", "Code style issues found", "linter may have failed"),
        ("ruff check && pytest", "F401 unused import", "linter may have failed"),
        ("tox", "ROOT: will run in automatically provisioned tox", "--notest"),
    ],
)
def test_a_launcher_that_fails_is_never_a_failing_test(project, launcher, complaint, remedy):
    suite = project({"pyproject.toml": ""}, f"echo '{complaint}'; exit 1; : '{launcher} check'").suite
    with pytest.raises(EnvironmentFault, match=f"(?s){complaint.strip()}.*{remedy}"):
        check_started(suite.run(), suite)


def test_a_program_that_another_machine_lacks_is_to_be_installed_there(project):
    suite = project({"README": ""}, "absent-runner").suite
    report = suite.run()
    suite.workspace.environment.kit.snapshot = "0" * 64
    with pytest.raises(EnvironmentFault, match="on the machine that runs the tests"):
        check_started(report, suite)


@pytest.mark.parametrize("indent", [2, "\t"])
def test_only_the_test_script_of_a_package_names_the_files_that_it_runs(indent):
    manifest = {"scripts": {"test": "node run.js"}, "files": ["index.js"]}
    files = {"package.json": json.dumps(manifest, indent=indent).encode(), "index.js": b"", "run.js": b""}
    assert command_files("npm test", files, files) == {"package.json", "run.js"}
