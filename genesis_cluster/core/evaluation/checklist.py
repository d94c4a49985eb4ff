"""Runs checks one by one, and turns what they find into a verdict."""

import difflib
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from typing import ParamSpec

from genesis_cluster.core.evaluation.findings import CannotLook, Finding
from genesis_cluster.errors import InputError
from genesis_cluster.internal.evaluation_pb2 import Verdict
from genesis_cluster.v1.goal_pb2 import Evidence, Severity, Status

Facts = ParamSpec("Facts")

MOST_FINDINGS = 50
"""For each check."""
MOST_REASONS = 20
_STATUSES = {
    Severity.SEVERITY_REJECT: Status.STATUS_REJECTED,
    Severity.SEVERITY_REVIEW: Status.STATUS_NEEDS_REVIEW,
}


def check_allowed(allow: Iterable[str], checks: Collection[str]) -> None:
    for name in sorted(set(allow).difference(checks)):
        near = difflib.get_close_matches(name.lower().replace("-", "_"), checks, n=1)
        advice = f"Did you mean '{near[0]}'?" if near else "A doubt is shown with its check's name."
        raise InputError("bad_allow", f"there is no check {name[:80]!r} to allow\n{advice}")


class Checklist:
    def __init__(self, evidence: Evidence, allow: Collection[str]) -> None:
        self.evidence = evidence
        self._allow = allow
        self._found: list[tuple[str, Finding]] = []

    @property
    def rejected(self) -> bool:
        return any(finding.rejects for _, finding in self._found)

    def check(
        self, rule: Callable[Facts, Iterable[Finding]], *facts: Facts.args, **named: Facts.kwargs
    ) -> None:
        name = rule.__name__
        found: list[Finding] = []
        try:
            for finding in rule(*facts, **named):
                found.append(finding)
        except CannotLook:
            self.evidence.checks_skipped.append(name)
        except RecursionError:
            found.append(Finding.review("the changed code is nested too deeply to be checked"))
        else:
            if not found:
                self.evidence.checks_passed.append(name)
        found = sorted(dict.fromkeys(found), key=lambda finding: finding.severity)
        if rest := found[MOST_FINDINGS:]:
            found[MOST_FINDINGS:] = [Finding(rest[0].severity, f"and {len(rest):,} more like these")]
        self._found += [(name, self._as_allowed(name, finding)) for finding in found]

    def verdict(self) -> Verdict:
        found = sorted(self._found, key=lambda each: each[1].severity)
        gravest = found[0][1].severity if found else Severity.SEVERITY_NOTE
        status = _STATUSES.get(gravest, Status.STATUS_VERIFIED)
        decisive = [finding for _, finding in found if finding.severity == gravest and gravest in _STATUSES]
        reasons = list(dict.fromkeys(finding.message.partition("\n")[0] for finding in decisive))
        if rest := reasons[MOST_REASONS:]:
            reasons[MOST_REASONS:] = [f"and {len(rest):,} more findings"]
        return Verdict(
            status=status,
            reasons=reasons,
            findings=[finding.to_message(name) for name, finding in found],
            evidence=self.evidence,
            improvable=not self.rejected and any(finding.in_patch for finding in decisive),
        )

    def _as_allowed(self, name: str, finding: Finding) -> Finding:
        if name in self._allow and finding.severity == Severity.SEVERITY_REVIEW:
            return replace(finding, severity=Severity.SEVERITY_NOTE, message=f"allowed: {finding.message}")
        return finding
