import pytest

from genesis_cluster.core.evaluation.frozen import frozen_paths, protected_globs
from genesis_cluster.core.workspace.trees import Tree
from genesis_cluster.errors import InputError
from genesis_cluster.internal.testing_pb2 import TestReport, TestResult
from genesis_cluster.v1.workspace_pb2 import Environment

TEST = "def test_it(): assert True"


def frozen(root, files, command="pytest", reported=()):
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)
    report = TestReport(tests=[TestResult(path=path) for path in reported])
    environment = Environment(test_command=command)
    return set(frozen_paths(Tree.of_folder(root), environment, report, protected_globs([])))


def test_tests_are_told_from_source_in_any_language(tmp_path):
    tests = dict.fromkeys(
        [
            *(
                "test_a.py",
                "pkg/b_test.py",
                "pkg/tests/data/in.csv",
                "conftest.py",
                "pytest.ini",
                "checks.py",
            ),
            *(
                "a_test.go",
                "web/a.spec.ts",
                "spec/a_spec.rb",
                "spec/support/db.rb",
                "lib/src/test/x/ATest.java",
            ),
        ],
        TEST,
    )
    source = dict.fromkeys(
        [
            *("contest.py", "latest.py", "pkg/testing.py", "pkg/test/client.py", "pkg/test_support.py"),
            *("pkg/spec/parser.py", "Contest.java", "pyproject.toml", "documented.py"),
        ],
        "'>>> 1'",
    )
    assert frozen(tmp_path, tests | source, reported=["checks.py", "documented.py"]) == set(tests)


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("pytest app.py --doctest-modules -c pyproject.toml", set()),
        ("python -u check.py", {"check.py"}),
        ("python -m check", {"check.py"}),
        ("sh 'run all.sh'", {"run all.sh", "check.py"}),
        ("sh -c 'python check.py'", {"check.py"}),
        ("make test", {"Makefile", "check.py"}),
        ("cd web && npm test", {"web/package.json", "web/verify.js"}),
        ("cc main.c && ./a.out | diff - expected.txt", {"expected.txt"}),
    ],
)
def test_what_the_command_runs_is_frozen_and_what_it_tests_is_not(tmp_path, command, expected):
    files = dict.fromkeys(["app.py", "check.py", "main.c", "expected.txt", "pyproject.toml"], "") | {
        "run all.sh": "python check.py app.py",
        "Makefile": "run:\n\tpython app.py\ntest:\n\t@$(PYTHON) check.py\n",
        "web/package.json": '{"scripts": {\n"start": "node app.js",\n"test": "node verify.js"\n}}',
        "web/app.js": "",
        "web/verify.js": "",
    }
    assert frozen(tmp_path, files, command) == expected


def test_a_malformed_glob_is_bad_input():
    with pytest.raises(InputError, match="--protect"):
        protected_globs(["!"])
