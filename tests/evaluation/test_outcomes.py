"""The checks on a run, with scripted reports in place of sandboxes."""

from types import SimpleNamespace

import pytest

from genesis_cluster.core.evaluation.checklist import Checklist
from genesis_cluster.core.evaluation.comparison import compare
from genesis_cluster.core.evaluation.effects import establish
from genesis_cluster.core.evaluation.hidden_run import count, hidden_tests_pass
from genesis_cluster.core.evaluation.judged_change import JudgedChange
from genesis_cluster.core.evaluation.runs import Runs
from genesis_cluster.core.evaluation.verdict import PROOF_CHECKS, TEST_CHECKS
from genesis_cluster.core.evaluation.withheld import Withheld
from genesis_cluster.internal.evaluation_pb2 import EvaluateRequest, HiddenResult
from genesis_cluster.internal.testing_pb2 import Runner, TestReport, TestResult
from genesis_cluster.v1.goal_pb2 import Evidence, Status
from genesis_cluster.v1.workspace_pb2 import Environment, Workspace
from tests.evaluation.test_patch_rules import OurPython


def report(outcomes, **fields):
    tests = [
        TestResult(id=name, path=name.partition("::")[0], outcome=f"OUTCOME_{outcome}", endless=True)
        for name, outcome in outcomes.items()
        if outcome
    ]
    usual = {"runner": Runner.RUNNER_PYTEST, "finished": True, "loaded": ["m.py"]}
    return TestReport(tests=tests, **usual | fields)


def summary(checks, *facts):
    checklist = Checklist(Evidence(), ())
    for check, *more in checks:
        checklist.check(check, *facts, *more)
    words = {Status.STATUS_REJECTED: "reject", Status.STATUS_NEEDS_REVIEW: "review"}
    return words.get(checklist.verdict().status, "fine")


BEFORE = report(
    {"a::bad": "FAILED", "a::good": "PASSED", "b": "NOT_COLLECTED"}, exit_code=1, anomalies=["old"]
)
FIXED = {"a::bad": "PASSED", "a::good": "PASSED", "b::one": "PASSED"}


def effects_of(after):
    request = EvaluateRequest(baseline={"report": BEFORE, "acceptance": {"flaky": ["a::flaky"]}})
    request.changes.after.add(path="m.py", content=b"x = 2")
    runs = Runs(SimpleNamespace(workspace=Workspace(), run=lambda changes, _: after if changes else BEFORE))
    comparison = compare(runs, JudgedChange(request, {"m.py": b"x = 1"}, OurPython(), after))
    return establish(runs, comparison, Withheld(Environment(), ()), lacks_dependencies=False)


@pytest.mark.parametrize(
    ("outcomes", "fields", "expected"),
    [
        ({}, {}, "fine"),
        ({}, {"anomalies": ["old"]}, "fine"),
        ({"a::flaky": "FAILED"}, {"exit_code": 1}, "fine"),
        ({"a::bad": "SKIPPED"}, {}, "reject"),
        ({"a::bad": None}, {}, "reject"),
        ({"a::good": "SKIPPED"}, {}, "reject"),
        ({"a::good": None}, {}, "reject"),
        ({"b::one": None}, {}, "reject"),
        ({"b::one": "SKIPPED"}, {}, "reject"),
        ({"b::two": "FAILED"}, {}, "reject"),
        ({"b::two": "SKIPPED"}, {}, "review"),
        ({"c::new": "TIMED_OUT"}, {}, "reject"),
        ({}, {"finished": False}, "reject"),
        ({}, {"exit_code": 1}, "review"),
        ({}, {"exit_code": 3}, "reject"),
        ({}, {"anomalies": ["new"]}, "reject"),
        ({}, {"shadowed": {"m.py": "site-packages/m.py"}}, "reject"),
        ({}, {"loaded": []}, "review"),
        ({}, {"runner": Runner.RUNNER_EXIT_CODE}, "review"),
    ],
)
def test_the_patched_run_is_set_against_the_baseline(outcomes, fields, expected):
    checks = [(check,) for check in TEST_CHECKS] + [(check, HiddenResult()) for check in PROOF_CHECKS]
    assert summary(checks, effects_of(report(FIXED | outcomes, **fields))) == expected


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ({"h::a": "FAILED", "h::b": "SKIPPED"}, {"h::a": "PASSED", "h::b": "SKIPPED"}, "fine"),
        ({"h": "NOT_COLLECTED"}, {"h::a": "PASSED"}, "fine"),
        ({"h": "NOT_COLLECTED"}, {"h::a": "PASSED", "h::b": "SKIPPED"}, "review"),
        ({"h::a": "FAILED"}, {"h::a": "SKIPPED"}, "reject"),
        ({"h::a": "FAILED", "h::b": "PASSED"}, {"h::a": "PASSED"}, "reject"),
        ({"h::a": "SKIPPED"}, {"h::a": "SKIPPED"}, "review"),
        (FIXED, FIXED, "review"),
    ],
)
def test_hidden_tests_must_run_and_pass(before, after, expected):
    visible = effects_of(report(FIXED)).comparison
    assert summary([(hidden_tests_pass,)], count(report(before), report(after), {"h"}, visible)) == expected
