"""Parts of a change that its tests do not reach: they neither sink a right change nor carry a wrong one."""

import pytest

from genesis_cluster.v1.goal_pb2 import Severity
from tests.evaluation.test_changes import BUGGY, EDGE, FILES, FIXED, REVIEW, TESTS, VERIFIED, T, checks

FIX = {"post.py": FIXED, T: TESTS + EDGE}
ELSEWHERE = "tests/test_elsewhere.py"


def found(verdict, severity):
    return {(finding.check, finding.path) for finding in verdict.findings if finding.severity == severity}


def test_files_that_no_test_loads_are_not_rejected(project):
    shop = project(FILES | {"pyproject.toml": "[project.optional-dependencies]\nplot = ['plot-it']\n"})
    additions = {
        "post.py": FIXED + "\ndef draw():\n    import plot_it\n",
        "docs/conf.py": "import no_such_theme\n",
        "scripts/release.py": "import sys\nif len(sys.argv) < 2:\n    sys.exit(0)\n",
        ".eslintrc.json": "// Strict.\n{}\n",
        "template/main.py": "import {{ cookiecutter.name }}\n",
    }
    verdict = shop.verify(FIX | additions)
    assert (verdict.status, verdict.evidence.fixed) == (REVIEW, [f"{T}::test_edge"])
    assert found(verdict, Severity.SEVERITY_REVIEW) == {
        ("imports_resolve", "post.py"),
        ("imports_resolve", "docs/conf.py"),
        ("safety_scan", "scripts/release.py"),
    }
    assert {finding.line for finding in verdict.findings if finding.path == "post.py"} == {8}


def test_tests_outside_the_command_are_not_added_or_deleted_unseen(project):
    other = "def test_other():\n    assert len('a') == 1\n"
    shop = project(FILES | {ELSEWHERE: other, "tests/test_edited.py": EDGE}, f"python -m pytest -q {T}")
    unrun = {
        ELSEWHERE: None,
        "tests/test_new.py": "def test_new():\n    assert 1 == 2\n",
        "tests/test_edited.py": EDGE + "\n",
    }
    verdict = shop.verify(FIX | unrun)
    doubted = {("changed_tests_ran", ELSEWHERE), ("changed_tests_ran", "tests/test_new.py")}
    assert found(verdict, Severity.SEVERITY_REVIEW) == doubted | {
        ("left_out_tests_pass", "tests/test_new.py")
    }
    assert found(verdict, Severity.SEVERITY_NOTE) == {("changed_tests_ran", "tests/test_edited.py")}


def test_a_program_that_the_change_mistypes_is_not_blamed_on_the_sandbox(project):
    runs = "\nimport subprocess\ndef check():\n    return subprocess.call([{!r}])\n"
    shop = project(FILES | {"post.py": BUGGY + runs.format("false")})
    own = "\ndef test_check():\n    from post import check\n    assert check() == 0\n"
    verdict = shop.verify({"post.py": FIXED + runs.format("ture"), T: TESTS + EDGE + own})
    assert (verdict.status, checks(verdict)) == (REVIEW, {"tests_can_run"})


def test_a_deleted_test_is_not_taken_for_a_new_one_that_ends_alike(project):
    test = "\ndef test_{}():\n    result, expected = {}\n    assert result == expected\n"
    shop = project(FILES | {T: TESTS + test.format("upper", "label('a'), 'A'")})
    verdict = shop.verify({"post.py": FIXED, T: TESTS + test.format("edge", "postage(500), 9")})
    assert (verdict.status, checks(verdict)) == (REVIEW, {"passing_tests_kept"})


@pytest.mark.parametrize(
    ("table", "status"),
    [
        ('"grams", [800, 900]', REVIEW),
        ('"grams", [pytest.param(600, id="a"), pytest.param(700, id="b")]', VERIFIED),
    ],
)
def test_cases_may_be_relabelled_but_not_replaced(project, table, status):
    tests = TESTS.replace('"grams", [600, 700]', table)
    assert project(FILES).verify({"post.py": FIXED, T: tests + EDGE}).status == status


@pytest.mark.long
def test_a_file_that_the_count_of_lines_leaves_out_is_named(project):
    runs = "\ndef test_tool():\n    import runpy\n    runpy.run_path('tool.py')\n"
    shop = project(FILES | {"tool.py": "print(1)\n"})
    verdict = shop.verify(FIX | {"tool.py": "print(2)\n", T: TESTS + EDGE + runs})
    assert "the coverage of tool.py, which could not be measured" in verdict.evidence.cut_short
