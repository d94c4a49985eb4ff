"""What the formats say of a goal, before any of them lays it out."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import groupby

from genesis_cluster.base.enums import enum_name
from genesis_cluster.frontends.cli.result import state_of, status_of
from genesis_cluster.v1.goal_pb2 import (
    Attempt,
    Difference,
    Evidence,
    Finding,
    Goal,
    Severity,
    SourceLine,
    Status,
)


def verdict_of(goal: Goal) -> str:
    return (status_of(goal) or state_of(goal)).replace("_", " ")


def peer_of(goal: Goal) -> str:
    peer = goal.peer
    return f"{peer.name} ({peer.id})" if peer.name else peer.id


def is_submitted(goal: Goal) -> bool:
    return bool(goal.change) or goal.proposer == "submitted"


def findings_of(goal: Goal) -> list[Finding]:
    """The findings that decided the status, then reasons that have no finding, then notes.

    Such a reason, as of a failed search or a goal that 0.1.0 stored, has no check and no severity.
    """
    said = {finding.message.partition("\n")[0] for finding in goal.findings}
    said |= {finding.message for finding in goal.findings}
    # It only counts findings that are here in full.
    said |= {reason for reason in goal.reasons if re.fullmatch(r"and [\d,]+ more findings", reason)}
    reasons = dict.fromkeys([*goal.reasons, goal.fault.message])
    return [
        *(finding for finding in goal.findings if finding.severity != Severity.SEVERITY_NOTE),
        *(Finding(message=reason) for reason in reasons if reason and reason not in said),
        *(finding for finding in goal.findings if finding.severity == Severity.SEVERITY_NOTE),
    ]


def abridge(findings: Sequence[Finding], per_check: int) -> tuple[list[Finding], list[Finding]]:
    """Those to show and the rest. The limit is by check, so that fifty broken tests hide nothing else.

    Notes also share one limit, which is tighter beside a doubt, and their checks take turns at it.
    """
    seen: Counter[tuple[str, int]] = Counter()
    ranks = []
    for finding in findings:
        seen[finding.check, finding.severity] += 1
        ranks.append(seen[finding.check, finding.severity] if finding.check else 0)
    within = [index for index, rank in enumerate(ranks) if rank <= per_check]
    notes = [index for index in within if findings[index].severity == Severity.SEVERITY_NOTE]
    has_doubts = any(
        each.severity in (Severity.SEVERITY_REJECT, Severity.SEVERITY_REVIEW) for each in findings
    )
    surplus = sorted(notes, key=ranks.__getitem__)[per_check if has_doubts else 2 * per_check :]
    shown = set(within).difference(surplus)
    return (
        [finding for index, finding in enumerate(findings) if index in shown],
        [finding for index, finding in enumerate(findings) if index not in shown],
    )


def label_of(finding: Finding) -> str:
    return enum_name(Severity, finding.severity) if finding.severity else "reason"


def place_of(where: Finding | SourceLine) -> str:
    return f"{where.path}:{where.line}" if where.path and where.line else where.path


def lines_of(finding: Finding) -> list[str]:
    """The message without blank lines. The first names the test if there is one."""
    first, *detail = finding.message.replace("\r\n", "\n").rstrip().split("\n")
    # Every format shows the place beside the message.
    first = first.removeprefix(f"{place_of(finding)}: ") if finding.line else first
    names_it = finding.test.partition("[")[0] in first
    return [first if names_it else f"{finding.test}: {first}", *filter(str.strip, detail)]


def allowable_checks(goal: Goal) -> list[str]:
    """The checks whose doubts stand between the change and `verified`."""
    if status_of(goal) != "needs_review":
        return []
    doubts = (finding for finding in goal.findings if finding.severity == Severity.SEVERITY_REVIEW)
    return list(dict.fromkeys(finding.check for finding in doubts))


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def cut(lines: Sequence[str], limit: int) -> list[str]:
    # One line is shown rather than counted, since the count would take its place.
    if len(lines) <= limit + 1:
        return list(lines)
    return [*lines[:limit], f"... and {len(lines) - limit:,} more"]


def outcome_rows(evidence: Evidence) -> list[tuple[str, str]]:
    """What became of the tests, as labels and counts. No text of the user's is in them."""
    rows = []
    if evidence.targets.total or evidence.protected.total:
        targets, protected = evidence.targets, evidence.protected
        fixed = f"{targets.passed:,} of {targets.total:,} failing tests now pass"
        rows.append(("fixed", fixed if targets.total else "no test fails without the change"))
        if protected.total:
            rows.append(("kept", f"{protected.passed:,} of {protected.total:,} passing tests still pass"))
    if evidence.HasField("hidden"):
        rows.append(("hidden", f"{evidence.hidden.passed:,} of {evidence.hidden.total:,} pass"))
    edited = {"added": evidence.added, "changed": evidence.changed, "removed": evidence.removed}
    others = {
        "flaky": evidence.flaky,
        "still failing": evidence.still_failing,
        "cannot run": evidence.cannot_run,
    }
    for label, groups in (("tests", edited), ("others", others)):
        if any(groups.values()):
            rows.append((label, ", ".join(f"{len(ids):,} {name}" for name, ids in groups.items() if ids)))
    return rows


def strength_of(evidence: Evidence) -> str:
    """How hard the change was tested, in one line. What was not measured is left out."""
    strength, parts = evidence.strength, []
    if strength.lines.total:
        parts.append(f"{strength.lines.passed:,} of {count(strength.lines.total, 'changed line')} run")
    if strength.mutants.total:
        parts.append(f"{strength.mutants.passed:,} of {count(strength.mutants.total, 'mutant')} caught")
    if strength.inputs_compared:
        differing = {0: "none differs", 1: "1 differs"}.get(strength.inputs_differing)
        compared = count(strength.inputs_compared, "input")
        parts.append(f"{compared} compared, {differing or f'{strength.inputs_differing:,} differ'}")
    return " · ".join(parts)


def untested_places(evidence: Evidence) -> list[str]:
    """One for each run of adjacent lines, such as "shapes.py:4-6"."""
    ordered = sorted({(line.path, line.line) for line in evidence.untested})
    places = []
    for (path, _), run in groupby(enumerate(ordered), lambda each: (each[1][0], each[1][1] - each[0])):
        first, *rest = (number for _, (_, number) in run)
        places.append(f"{path}:{first}-{rest[-1]}" if rest else f"{path}:{first}")
    return places


def answers_of(difference: Difference) -> list[str]:
    """Its input, and then its answers before and after, each on one line."""
    texts = (difference.input, f"  before: {difference.before}", f"  after:  {difference.after}")
    return [text.replace("\r\n", "\n").strip("\n").replace("\n", "\\n") for text in texts]


def attempt_line(number: int, attempt: Attempt) -> str:
    status = enum_name(Status, attempt.status).replace("_", " ")
    line = f"{number}. {attempt.agent}: {status} after {count(attempt.rounds, 'round')}"
    return f"{line}, chosen" if attempt.chosen else line


def command_for_tests(goal: Goal) -> str:
    return f"genesis show {goal.id} --tests | git apply"
