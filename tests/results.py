"""Finished goals, for tests of how they are shown."""

from genesis_cluster.v1.goal_pb2 import Goal
from tests.instance import FIX

BROKEN = {
    "check": "protected_tests_still_pass",
    "severity": "SEVERITY_REJECT",
    "message": "test_shapes.py::test_square passed before, and fails now: assert 3 == 4\n"
    "\nwhere 3 = area(2, 2)",
    "path": "test_shapes.py",
    "line": 4,
    "test": "test_shapes.py::test_square",
}
DOUBT = {
    "check": "old_tests_hold",
    "severity": "SEVERITY_REVIEW",
    "message": "test_shapes.py::test_flat was rewritten, and its old form fails\n"
    "- assert area(0, 1) == 1\n+ assert area(0, 1) == 0",
    "path": "test_shapes.py",
    "line": 8,
    "test": "test_shapes.py::test_flat",
}
FLAKY = {
    "check": "flaky",
    "severity": "SEVERITY_NOTE",
    "message": "it varies by chance, and is left out",
    "test": "test_clock.py::test_tick",
}
DONE = {"id": "804e7e014342", "state": "STATE_DONE", "usage": {"seconds": 2.5, "sandbox_runs": 4}}


def judged(status, *findings):
    broken = [each["test"] for each in findings if each["severity"] == "SEVERITY_REJECT"]
    deciding = [each for each in findings if each["severity"] != "SEVERITY_NOTE"]
    return Goal(
        **DONE,
        status=f"STATUS_{status}",
        proposer="submitted",
        change="the working tree against main (3f2a9c1)",
        patch=FIX,
        findings=findings,
        reasons=[each["message"].partition("\n")[0] for each in deciding],
        evidence={
            "test_command": "pytest -q",
            "sandbox": "bubblewrap",
            "targets": {"passed": 1, "total": 1},
            "protected": {"passed": 40, "total": 40 + len(broken)},
            "fixed": ["test_shapes.py::test_oblong"],
            "added": ["test_shapes.py::test_oblong"],
            "broken": broken,
            "flaky": ["test_clock.py::test_tick"],
            "cannot_run": ["test_web.py::test_fetch"],
            "checks_passed": ["syntax_is_valid", "safety_scan"],
            "checks_skipped": ["imports_resolve"],
            "log": "5c1d09aa",
        },
    )


def repaired():
    return Goal(
        **DONE,
        status="STATUS_VERIFIED",
        proposer="search",
        patch=FIX,
        expectation={"chosen": {"success": 0.5}},
        surprise=1,
    )


def failed_search():
    return Goal(
        **DONE,
        status="STATUS_FAILED",
        reasons=["no candidate passed (212 tried), and the proposers have no more"],
        suspects=[{"path": "shapes.py", "line": 2}, {"path": "shapes.py", "line": 1}],
        nearest_miss={"patch": FIX, "test": "test_shapes.py::test_names", "message": "3 != 4"},
    )


NEW_TEST = "--- /dev/null\n+++ b/test_more.py\n@@ -0,0 +1,2 @@\n+def test_more():\r\n+    assert 'é'\r\n"
MUTANT = {
    "check": "tests_catch_mutants",
    "severity": "SEVERITY_NOTE",
    "message": "no test fails with this mutant\n- return width * height\n+ return width**height",
    "path": "shapes.py",
    "line": 2,
}


def probed(*findings):
    """With evidence beyond the tests."""
    goal = judged("NEEDS_REVIEW", *findings)
    evidence = {
        "strength": {
            "lines": {"passed": 11, "total": 14},
            "mutants": {"passed": 9, "total": 11},
            "inputs_compared": 240,
            "inputs_differing": 31,
        },
        "differences": [
            {
                "input": f"area({n}, 0)",
                "before": f"gives {n}",
                "after": "gives 0",
                "test": "test_shapes.py::test_flat",
            }
            for n in range(1, 5)
        ],
        "untested": [{"path": "shapes.py", "line": line} for line in (2, 5, 6)],
        "suggested_tests": NEW_TEST,
        "cut_short": ["12 of 30 mutants"],
    }
    goal.MergeFrom(Goal(evidence=evidence))
    return goal
