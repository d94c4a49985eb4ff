"""Chance, slowness and the sandbox are not evidence."""

from itertools import cycle
from types import SimpleNamespace

import pytest

from genesis_cluster.core.evaluation.flakiness import Repeater, varying
from genesis_cluster.core.evaluation.pairs import Effect, Pair
from genesis_cluster.core.evaluation.runs import Runs
from genesis_cluster.errors import EnvironmentFault
from genesis_cluster.internal.testing_pb2 import TestReport, TestResult
from tests.evaluation.test_changes import (
    BUGGY,
    EDGE,
    FILES,
    FIXED,
    REJECTED,
    REVIEW,
    TESTS,
    VERIFIED,
    T,
    checks,
)

pytestmark = pytest.mark.repeats

RED = FILES | {T: TESTS + EDGE}
OTHER = "tests/test_other.py"


def result(endings):
    passes, failures = endings.count("P"), endings.count("F")
    outcome = "OUTCOME_FAILED" if failures else "OUTCOME_PASSED"
    return TestResult(id="t.py::t", outcome=outcome, passes=passes, failures=failures)


def settle(before, after, alone=None):
    """Each side ends as its letters say, over and over. `alone` holds for runs without the other tests."""
    sides = {"before": cycle(before), "after": cycle(after)}

    def run(changes, options):
        if alone and options.only:
            return TestReport(tests=[result(alone * (options.rounds or 1))])
        return TestReport(tests=[result([next(sides[changes]) for _ in range(options.rounds or 1)])])

    first = [result(next(side)) for side in sides.values()]
    pair = Pair(first[0], *first, first[1])
    Repeater(Runs(SimpleNamespace(run=run)), "before", "after", [], has_rounds=True).settle([pair])
    assert pair.confirmed != (pair.effect is Effect.FLAKY)
    return pair


@pytest.mark.parametrize(
    ("before", "after", "effect"),
    [
        ("F", "P", Effect.FIXED),
        ("P", "F", Effect.BROKEN),
        ("F", "F", Effect.FAILS),
        ("FP", "PF", Effect.FLAKY),
        ("FFP", "FPP", Effect.FLAKY),
        ("FFFFFP", "PPPPPPF", Effect.FLAKY),
        ("P", "F" + "P" * 30, Effect.FLAKY),
        ("F" + "P" * 30, "P", Effect.FLAKY),
        ("PF", "F", Effect.BROKEN),
        ("P", "FP", Effect.BROKEN),
        ("FP", "P", Effect.FIXED),
    ],
)
def test_a_result_stands_only_once_chance_is_ruled_out(before, after, effect):
    assert settle(before, after).effect is effect


def test_a_test_that_fails_only_among_its_neighbours_is_not_flaky():
    assert settle("P", "F", alone="P").effect is Effect.BROKEN


def test_a_test_that_fails_now_and_then_only_with_the_change_is_pointed_out():
    assert settle("P", "FPPPP").less_steady


def test_a_test_varies_if_it_comes_and_goes_but_not_if_it_fails_in_two_ways():
    def report(**outcomes):
        return TestReport(
            tests=[{"id": name, "outcome": f"OUTCOME_{each}"} for name, each in outcomes.items()]
        )

    first = report(mixed="PASSED", sometimes="PASSED", broken="FAILED")
    assert varying(first, report(mixed="FAILED", broken="CRASHED")) == {"mixed", "sometimes"}


def test_a_comment_is_not_verified_by_a_test_that_passes_by_chance(project):
    # It stands for the worst luck: it fails in every run of the base, and passes in every other.
    lucky = "import post\ndef test_lucky():\n    assert post.postage(1) and '#' in open('post.py').read()\n"
    verdict = project(FILES | {OTHER: lucky}).verify({"post.py": BUGGY + "# a comment\n"})
    assert (verdict.status, checks(verdict)) == (REVIEW, {"a_test_failed_before"})


def test_a_right_patch_is_verified_beside_a_test_that_failed_by_chance(project):
    # It fails in the run of the whole change, and in no other.
    once = "def test_unlucky():\n    import genesis_probe.orders as probe\n"
    once += "    assert not probe.ORDERS['watched']\n"
    verdict = project(RED | {OTHER: once}).verify({"post.py": FIXED, "NOTES.md": "Fixed."})
    assert (verdict.status, verdict.evidence.flaky) == (VERIFIED, [f"{OTHER}::test_unlucky"])


def test_ids_that_differ_between_runs_are_matched(project):
    stamped = (
        "import os, pytest\nfrom post import postage\n@pytest.mark.parametrize('n', [os.urandom(8).hex()])\n"
    )
    shop = project(FILES | {OTHER: stamped + "def test_stamped(n):\n    assert postage(500) == 9\n"})
    verdict = shop.verify({"post.py": FIXED})
    assert (verdict.status, verdict.evidence.added, verdict.evidence.removed) == (VERIFIED, [], [])
    assert shop.judge({"post.py": FIXED}).status == VERIFIED


SLEEPS = "import time\ndef wait():\n    time.sleep(1.5)\n"
COMPUTES = (
    "import time\ndef wait():\n    end = time.time() + 1.5\n    while time.time() < end:\n        pass\n"
)
WAITS = {OTHER: "from slow import wait\ndef test_waits():\n    assert wait() is None\n"}


@pytest.mark.parametrize("slow", [SLEEPS, COMPUTES], ids=["sleeps", "computes"])
@pytest.mark.long
def test_a_slow_test_is_not_a_failing_one(project, slow):
    shop = project(RED | WAITS | {"slow.py": slow}, test_seconds=0.5)
    assert shop.baseline.acceptance.targets == [f"{T}::test_edge"]
    assert shop.judge({"post.py": FIXED}).status == VERIFIED


def test_a_time_out_alone_shows_neither_a_fix_nor_a_break(project):
    limits = {"test_seconds": 0.3, "slow_test_seconds": 0.5}
    slow, quick = {"slow.py": SLEEPS}, {"slow.py": SLEEPS.replace("1.5", "0")}
    verdict = project(WAITS | slow, **limits).verify(quick)
    assert (verdict.status, checks(verdict)) == (REVIEW, {"a_test_failed_before"})
    verdict = project(WAITS | quick, **limits).verify(slow)
    assert (verdict.status, verdict.evidence.broken) == (REVIEW, [])
    assert "tests_finish_in_time" in checks(verdict)


def test_an_endless_loop_is_a_failure_on_either_side(project):
    loop = "def wait():\n    n = 3\n    while n != 0:\n        n -= {}\n"
    endless, ending = {"slow.py": loop.format(2)}, {"slow.py": loop.format(1)}
    assert project(WAITS | endless, test_seconds=0.3).verify(ending).status == VERIFIED
    assert project(WAITS | ending, test_seconds=0.3).verify(endless).status == REJECTED


NEEDY = """
import glob, os, pathlib, socket, sqlite3, subprocess
def test_network(): socket.create_connection(("service.invalid", 80))
def test_service(): socket.create_connection(("127.0.0.1", 5432))
def test_program(): subprocess.run(["no-such-program-anywhere"])
def test_ignored(): open("private/prices.csv")
def test_ignored_exists(): assert os.path.exists("private/prices.csv")
def test_joined(): assert (pathlib.Path(__file__).parents[1] / "private" / "prices.csv").is_file()
def test_folder(): assert os.path.isdir("private")
def test_pattern(): assert len(glob.glob("private/*.csv")) == 1
def test_database(): sqlite3.connect("private/prices.csv")
def test_history(): assert subprocess.getoutput("git rev-list --count HEAD") == "12"
def test_variable(): os.environ["SHOP_TOKEN"]
def test_package(): import not_installed_anywhere
"""


def test_tests_that_need_what_the_sandbox_withholds_are_left_out_with_their_cure(project, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "x")
    shop = project(RED | {OTHER: NEEDY, ".gitignore": "private/\n"}, ignored=["private/prices.csv"])
    verdict = shop.verify({"post.py": FIXED})
    assert (verdict.status, len(verdict.evidence.cannot_run)) == (VERIFIED, 12)
    cures = {finding.test.rpartition("_")[2]: finding.message for finding in verdict.findings}
    assert "private to the `mounts`" in cures["ignored"] and "`pass_variables`" in cures["variable"]
    assert shop.baseline.acceptance.targets == [f"{T}::test_edge"]


def test_a_wrong_path_or_a_made_up_error_is_a_failure_like_any_other(project):
    tests = "def test_path(): open('prices.cvs')\ndef test_text(): assert str(1) == 'Connection refused'\n"
    tests += (
        "import glob, subprocess, version\n"
        "def test_pattern(): assert glob.glob('prices/*.csv')\n"
        "def test_source_asks_git(): assert version.read() == '1.0'\n"
        "def test_other_repository(tmp_path): subprocess.run(['git', 'log'], cwd=tmp_path, check=True)\n"
    )
    version = "import subprocess\ndef read(): return subprocess.getoutput('git log -1')\n"
    assert len(project({OTHER: tests, "version.py": version}).baseline.acceptance.targets) == 5


def test_a_suite_of_which_nothing_can_run_is_the_environments_fault(project):
    with pytest.raises(EnvironmentFault, match="no test can run"):
        project({"post.py": BUGGY, OTHER: NEEDY.partition("def test_service")[0]}).verify({"post.py": FIXED})
