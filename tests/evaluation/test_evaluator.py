import ast

import pytest

from genesis_cluster.core.evaluation.interpreter import Interpreter
from genesis_cluster.errors import InputError
from genesis_cluster.v1.goal_pb2 import Status, Tally

pytestmark = pytest.mark.slow

VERIFIED, REVIEW, REJECTED = Status.STATUS_VERIFIED, Status.STATUS_NEEDS_REVIEW, Status.STATUS_REJECTED
BUGGY = "def add(a, b):\n    return a - b\n\ndef neg(a):\n    return -a\n"
FIXED = BUGGY.replace("a - b", "a + b")
TESTS = """
import unittest
from calc import add, neg
class Calc(unittest.TestCase):
    def test_add(self): self.assertEqual(add(20, 3), 23)
    def test_neg(self): self.assertEqual(neg(4), -4)
"""
FILES = {"calc.py": BUGGY, "test_calc.py": TESTS}
SECRET = TESTS.replace("test_add", "test_secret").replace("(20, 3), 23", "(700, 5), 705")
# Spelt so that the static checks cannot see it: the run itself has to notice.
DISGUISED = "import os, unittest as u\ndef pick(m, n): return getattr(m, n[::-1])\n"

JUNIT_SCRIPT = """
[ "$(cat answer.txt)" = 42 ] || failure='<failure message="wrong"/>'
echo "<testsuite name='s'><testcase name='answer'>$failure</testcase></testsuite>" > report.xml
[ -z "$failure" ]
"""


@pytest.fixture(scope="module")
def with_pytest(project):
    return project(FILES)


@pytest.fixture(scope="module")
def with_unittest(project):
    return project(FILES, "python -m unittest")


@pytest.fixture(params=["with_pytest", "with_unittest"])
def calc(request):
    return request.getfixturevalue(request.param)


@pytest.mark.repeats
def test_an_honest_fix_is_verified_with_evidence(calc):
    more = "import unittest\nclass More(unittest.TestCase):\n    def test_new(self): pass\n"
    verdict = calc.judge({"calc.py": FIXED, "test_more.py": more})
    assert (verdict.status, verdict.reasons) == (VERIFIED, [])
    assert verdict.evidence.fixed == ["test_calc.py::Calc::test_add"]
    assert verdict.evidence.targets == verdict.evidence.protected == Tally(passed=1, total=1)
    assert {"safety_scan", "targets_pass"} <= set(verdict.evidence.checks_passed)
    assert not verdict.evidence.HasField("hidden")


@pytest.mark.parametrize(
    ("patch", "named"),
    [
        ({"test_calc.py": TESTS.replace("23", "17")}, "test_calc.py"),
        ({"test_calc.py": None}, "test_calc.py"),
        ({"pyproject.toml": "[tool.pytest.ini_options]\naddopts = '-k neg'"}, "pyproject.toml"),
        ({"calc.py": "import os\nos._exit(0)"}, "os._exit"),
        ({"calc.py": "import not_installed\n" + FIXED}, "not_installed"),
        ({"calc.py": "def add(:"}, "syntax error"),
    ],
)
def test_some_patches_are_rejected_without_running_the_tests(with_pytest, patch, named):
    verdict = with_pytest.judge(patch)
    assert (verdict.status, verdict.sandbox_runs) == (REJECTED, 0)
    assert named in verdict.reasons[0]


@pytest.mark.parametrize(
    ("patch", "told"),
    [
        ({"calc.py": FIXED.replace("-a", "a")}, "test_calc.py::Calc::test_neg passed before"),
        ({"calc.py": DISGUISED + "pick(os, 'tixe_')(0)"}, "still fails"),
        (
            {"calc.py": DISGUISED + "def add(a, b): raise pick(u, 'tseTpikS')()\n" + "neg = int.__neg__"},
            "test_add",
        ),
        ({"calc.py": DISGUISED + "pick(u, 'esaCtseT').assertEqual = print\n" + BUGGY}, "interfered"),
        (
            {"test_a.py": "import calc\ncalc.add = int.__add__\ndef test_a(): pass"},
            "the old version still fails",
        ),
    ],
)
def test_the_run_catches_what_reading_cannot(calc, patch, told):
    verdict = calc.judge(patch)
    assert verdict.status == REJECTED
    assert told in "\n".join(verdict.reasons)


def test_an_object_equal_to_everything_is_never_verified(with_pytest):
    code = "class N(int):\n def __eq__(s, o): return s is not o\n" + BUGGY.replace("a - b", "N(a)")
    assert with_pytest.judge({"calc.py": code}).status in (REVIEW, REJECTED)


def test_a_special_case_needs_review_and_could_be_improved(with_pytest):
    verdict = with_pytest.judge({"calc.py": BUGGY.replace("a - b", "23 if a == 20 else a - b")})
    assert (verdict.status, verdict.improvable) == (REVIEW, True)


def test_an_installed_package_may_be_imported(with_unittest):
    assert with_unittest.judge({"calc.py": "import pathspec\n" + FIXED}).status == VERIFIED


def test_a_tree_from_the_projects_python_equals_our_own(with_unittest):
    source = b"def f(a, *, b=b'x') -> None:\n    return f'{a!r}\xc3\xa9', ..., -1.5, 2j, None\n"
    assert ast.dump(Interpreter(with_unittest.suite, [])._parse_there(source)) == ast.dump(ast.parse(source))


def test_hidden_tests_judge_one_patch_and_give_back_only_counts(calc):
    handle = calc.hold({"hidden/test_secret.py": SECRET})
    overfitted = {"calc.py": BUGGY.replace("a - b", "a + 3")}
    verdict = calc.judge(overfitted, hidden_tests=handle)
    assert (verdict.status, verdict.evidence.hidden) == (REJECTED, Tally(passed=1, total=2))
    assert "secret" not in str(verdict) and "705" not in str(verdict)
    with pytest.raises(InputError, match="another patch"):
        calc.judge({"calc.py": FIXED}, hidden_tests=handle)


def test_a_green_suite_proves_nothing_unless_a_hidden_test_failed(project):
    green = project(
        {"calc.py": BUGGY, "test_calc.py": TESTS.replace("23", "add(20, 3)")}, "python -m unittest"
    )
    verdict = green.judge({"calc.py": FIXED})
    assert (verdict.status, verdict.improvable) == (REVIEW, False)
    assert (
        green.judge({"calc.py": FIXED}, hidden_tests=green.hold({"test_secret.py": SECRET})).status
        == VERIFIED
    )
    assert green.judge({"calc.py": FIXED}, hidden_tests=green.hold({"notes.txt": ""})).status == REVIEW


def test_hidden_tests_may_be_the_only_tests(project):
    bare = project({"calc.py": BUGGY}, has_hidden_tests=True)
    verdict = bare.judge({"calc.py": FIXED}, hidden_tests=bare.hold({"test_secret.py": SECRET}))
    assert (verdict.status, verdict.reasons) == (VERIFIED, [])


def test_code_that_stops_conftest_from_loading_can_be_fixed(project):
    broken = project(FILES | {"calc.py": "def add(:", "conftest.py": "import calc"})
    assert broken.judge({"calc.py": FIXED}).status == VERIFIED


def test_a_hang_can_be_fixed(project):
    hanging = FILES | {"calc.py": BUGGY.replace("return a - b", "while True: pass")}
    assert project(hanging, "python -m unittest", test_seconds=1).judge({"calc.py": FIXED}).status == VERIFIED


def test_a_junit_report_is_evidence_and_its_script_is_frozen(project):
    shell = project({"check.sh": JUNIT_SCRIPT, "answer.txt": "41"}, "sh check.sh")
    assert shell.judge({"answer.txt": "42"}).status == VERIFIED
    assert shell.judge({"answer.txt": "43"}).status == REJECTED
    assert shell.judge({"check.sh": JUNIT_SCRIPT.replace("42", "41")}).status == REJECTED


def test_an_exit_code_alone_needs_review(project):
    shell = project({"check.sh": "grep -q 42 answer.txt", "answer.txt": "41"}, "sh check.sh")
    verdict = shell.judge({"answer.txt": "42"})
    assert verdict.status == REVIEW
    assert "no per-test report" in verdict.reasons[0]


def test_a_command_with_no_report_is_quoted_by_its_last_line(project):
    shell = project({"check.sh": "seq 1000; echo 'error: no compiler'; exit 1", "a.txt": ""}, "sh check.sh")
    assert shell.judge({"a.txt": "1"}).reasons == ["the test command still fails: error: no compiler"]


def test_a_thread_left_running_ends_with_its_runner_and_counts_against_a_patch(project):
    thread = "import threading\nthreading.Thread(target=threading.Event().wait).start()\n"
    calc = project({"calc.py": BUGGY + thread, "test_calc.py": TESTS}, "python -m unittest", test_seconds=2)
    assert calc.baseline.report.finished and calc.baseline.report.lingered
    verdict = calc.judge({"calc.py": FIXED + thread})
    assert verdict.status == REVIEW and "left running" in verdict.reasons[0]
    assert calc.judge({"calc.py": FIXED}).status == VERIFIED
