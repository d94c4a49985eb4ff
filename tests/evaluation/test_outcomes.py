from types import SimpleNamespace

import pytest

from genesis_cluster.evaluation.evaluator import EVIDENCE_RULES, RUN_RULES
from genesis_cluster.evaluation.flakiness import flaky_among, suspects, varying
from genesis_cluster.evaluation.hidden_run import count, hidden_tests_pass
from genesis_cluster.evaluation.outcomes import Runs
from genesis_cluster.internal.evaluation_pb2 import HiddenResult
from genesis_cluster.internal.testing_pb2 import Acceptance, Runner, TestReport, TestResult


def report(outcomes, **fields):
    tests = [
        TestResult(id=name, path=name.partition("::")[0], outcome=f"OUTCOME_{outcome}")
        for name, outcome in outcomes.items()
        if outcome
    ]
    usual = {"runner": Runner.RUNNER_PYTEST, "finished": True, "loaded": ["m.py"]}
    return TestReport(tests=tests, **usual | fields)


def summary(findings):
    findings = list(findings)
    return "reject" if any(f.rejects for f in findings) else "review" if findings else "fine"


BEFORE = report(
    {"a::bad": "FAILED", "a::good": "PASSED", "b": "NOT_COLLECTED"}, exit_code=1, anomalies=["old"]
)
ACCEPTANCE = Acceptance(targets=["a::bad", "b"], protected=["a::good"])
FIXED = {"a::bad": "PASSED", "a::good": "PASSED", "b::one": "PASSED"}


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
    runs = Runs(ACCEPTANCE, BEFORE, report(FIXED | outcomes, **fields), ["m.py"], {"a::flaky"})
    findings = [finding for rule in RUN_RULES for finding in rule(runs)]
    findings += [finding for rule in EVIDENCE_RULES for finding in rule(runs, HiddenResult())]
    assert summary(findings) == expected


def test_a_test_is_flaky_if_it_comes_and_goes_but_not_if_it_fails_in_two_ways():
    first = report({"mixed": "PASSED", "sometimes": "PASSED", "broken": "FAILED"})
    assert varying([first, report({"mixed": "FAILED", "broken": "TIMED_OUT"})]) == {"mixed", "sometimes"}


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
    visible = Runs(ACCEPTANCE, BEFORE, report(FIXED), ["m.py"], set())
    assert summary(hidden_tests_pass(count(report(before), report(after), {"h"}, visible))) == expected


@pytest.mark.parametrize(
    ("reruns", "flaky"),
    [
        (["PASSED"] * 4, set()),
        (["FAILED"] * 4, set()),
        (["PASSED", "FAILED", "PASSED", "PASSED"], {"a::good"}),
    ],
)
def test_a_spoiler_is_excused_only_if_it_varies_without_the_patch(reruns, flaky):
    runs = Runs(ACCEPTANCE, BEFORE, report(FIXED | {"a::good": "FAILED"}), ["m.py"], set())
    outcomes = iter(reruns)
    suite = SimpleNamespace(run=lambda changes, options: report(dict.fromkeys(options.only, next(outcomes))))
    assert flaky_among(suite, suspects(runs)) == flaky
