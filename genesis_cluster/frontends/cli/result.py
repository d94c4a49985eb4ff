"""A goal as programs see it: its status, exit code and JSON document."""

from typing import Any

from genesis_cluster.base.enums import enum_name
from genesis_cluster.errors import from_fault
from genesis_cluster.frontends.cli.output import document_of, error_document
from genesis_cluster.v1.goal_pb2 import (
    Attempt,
    Difference,
    Evidence,
    Finding,
    Goal,
    Severity,
    State,
    Status,
    Tally,
)

COLOURS = {"verified": "green", "needs_review": "yellow", "rejected": "red", "failed": "red"}
DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


def status_of(goal: Goal) -> str | None:
    return enum_name(Status, goal.status) if goal.status else None


def state_of(goal: Goal) -> str:
    return enum_name(State, goal.state)


def judge_of(goal: Goal) -> str | None:
    """The id of the peer whose word the status is. None if it is this instance's own."""
    return goal.peer.id if goal.peer.HasField("verdict") else None


def exit_code_of(goal: Goal) -> int:
    if goal.HasField("fault"):
        return from_fault(goal.fault).exit_code
    return 0 if goal.status == Status.STATUS_VERIFIED else 1


def result_document(goal: Goal) -> dict[str, Any]:
    usage, evidence = goal.usage, goal.evidence
    return {
        "id": goal.id,
        "state": state_of(goal),
        "status": status_of(goal),
        "reasons": list(goal.reasons),
        "findings": [_finding(finding) for finding in goal.findings],
        "change": goal.change or None,
        "patch": goal.patch,
        "suspects": [document_of(suspect) for suspect in goal.suspects],
        "nearest_miss": document_of(goal.nearest_miss) if goal.HasField("nearest_miss") else None,
        "proposer": goal.proposer or None,
        "attempts": [_attempt(attempt) for attempt in goal.attempts],
        "usage": {
            "seconds": round(usage.seconds, 3),
            "model_tokens": usage.model_tokens,
            "sandbox_runs": usage.sandbox_runs,
            "candidates": usage.candidates,
        },
        "goal": goal.description,
        "repo": goal.repo,
        "created": goal.created.ToJsonString(),
        "asked_by": goal.asked_by or None,
        "activity": goal.activity,
        "opinion": goal.opinion or None,
        "recalled": goal.recalled or None,
        "trace_id": goal.trace_id or None,
        "schema": goal.schema or None,
        "origin": goal.origin or None,
        "peer": document_of(goal.peer) if goal.HasField("peer") else None,
        "judged_by": judge_of(goal),
        "expectation": document_of(goal.expectation) if goal.HasField("expectation") else None,
        "surprise": goal.surprise if goal.HasField("surprise") else None,
        "evidence": {
            "test_command": evidence.test_command,
            "sandbox": evidence.sandbox,
            "snapshot": evidence.snapshot,
            "environment_fingerprint": evidence.environment_fingerprint,
            "fixed": list(evidence.fixed),
            "added": list(evidence.added),
            "changed": list(evidence.changed),
            "removed": list(evidence.removed),
            "broken": list(evidence.broken),
            "still_failing": list(evidence.still_failing),
            "cannot_run": list(evidence.cannot_run),
            "flaky": list(evidence.flaky),
            "checks_passed": list(evidence.checks_passed),
            "checks_skipped": list(evidence.checks_skipped),
            "untested": [document_of(line) for line in evidence.untested],
            "strength": strength_document(evidence),
            "differences": [difference_document(each) for each in evidence.differences],
            "suggested_tests": evidence.suggested_tests or None,
            "cut_short": list(evidence.cut_short),
            "log": evidence.log or None,
            "targets": _tally(evidence.targets),
            "protected": _tally(evidence.protected),
            "hidden": _tally(evidence.hidden) if evidence.HasField("hidden") else None,
        },
        **(error_document(from_fault(goal.fault)) if goal.HasField("fault") else {}),
    }


def strength_document(evidence: Evidence) -> dict[str, object] | None:
    """What was not measured is null."""
    if not evidence.HasField("strength"):
        return None
    strength = evidence.strength
    return {
        "lines": _tally(strength.lines) if strength.HasField("lines") else None,
        "mutants": _tally(strength.mutants) if strength.HasField("mutants") else None,
        "inputs_compared": strength.inputs_compared or None,
        "inputs_differing": strength.inputs_differing if strength.inputs_compared else None,
    }


def difference_document(difference: Difference) -> dict[str, object]:
    return document_of(difference) | {"test": difference.test or None}


def _attempt(attempt: Attempt) -> dict[str, object]:
    return {
        "agent": attempt.agent,
        "rounds": attempt.rounds,
        "status": enum_name(Status, attempt.status),
        "reasons": list(attempt.reasons),
        "chosen": attempt.chosen,
        "output": attempt.output,
    }


def _tally(tally: Tally) -> dict[str, int]:
    return {"passed": tally.passed, "total": tally.total}


def _finding(finding: Finding) -> dict[str, object]:
    return {
        "check": finding.check,
        "severity": enum_name(Severity, finding.severity),
        "message": finding.message,
        "path": finding.path or None,
        "line": finding.line or None,
        "test": finding.test or None,
    }
