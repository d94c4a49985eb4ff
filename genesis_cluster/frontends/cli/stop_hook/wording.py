"""A verdict as plain text, short enough to be an agent's next instruction."""

from genesis_cluster.base.secrets.privacy import redact
from genesis_cluster.core.workspace.paths import is_documentation
from genesis_cluster.frontends.cli.formats import diffs, summary
from genesis_cluster.frontends.cli.output import printable
from genesis_cluster.frontends.cli.result import status_of
from genesis_cluster.frontends.setup.turn_record import Outcome, short_digest
from genesis_cluster.v1.goal_pb2 import Evidence, Finding, Goal, Severity

FINDINGS_PER_CHECK = 3
DETAIL_LINES = 6
TESTS_NAMED = 3
LINE_CHARACTERS = 300
# Editors cut a hook's output, or put it in a file, from about 10,000.
MOST_CHARACTERS = 6000
_UNRELATED = ("targets_pass", "a_test_failed_before")


def outcome_of(goal: Goal) -> Outcome:
    status = status_of(goal) or ""
    if status == "verified":
        return Outcome(status, goal.id, _counts(goal.evidence))
    # Notes decide nothing, and some name options that the agent does not have.
    findings = [each for each in summary.findings_of(goal) if each.severity != Severity.SEVERITY_NOTE]
    findings.sort(key=lambda finding: finding.severity == Severity.SEVERITY_REVIEW)
    failures = [each for each in findings if each.severity == Severity.SEVERITY_REJECT]
    are_old = all(each.check == "targets_pass" and " still fails" in each.message for each in failures)
    # Tests that failed before, and the want of a new one, say nothing about an edit to the documentation.
    if are_old and _only_documentation(goal.patch) and all(each.check in _UNRELATED for each in findings):
        return Outcome("unchanged")
    if status == "needs_review" and all(each.check == "a_test_failed_before" for each in findings):
        return Outcome(status, goal.id, _counts(goal.evidence) or _listed(goal, findings), is_routine=True)
    return Outcome(
        status,
        goal.id,
        _listed(goal, findings),
        old_failures=[short_digest((each.test, each.message)) for each in failures] if are_old else [],
    )


def _counts(evidence: Evidence) -> str:
    """The user may have asked for a test that the change, having one of its own, was not held to."""
    text = ", ".join(text for label, text in summary.outcome_rows(evidence) if label in ("fixed", "kept"))
    for label, tests in (("Still failing", evidence.still_failing), ("Could not run", evidence.cannot_run)):
        if tests:
            names = ", ".join(printable(redact(name))[:LINE_CHARACTERS] for name in tests[:TESTS_NAMED])
            rest = f" and {len(tests) - TESTS_NAMED:,} more" if len(tests) > TESTS_NAMED else ""
            text += f". {label}: {names}{rest}"
    return text


def _only_documentation(patch: str) -> bool:
    paths = diffs.edited_paths(patch)
    return 0 < len(paths) == diffs.file_count(patch) and all(map(is_documentation, paths))


def _listed(goal: Goal, findings: list[Finding]) -> str:
    entries: list[str] = []
    for finding in summary.abridge(findings, FINDINGS_PER_CHECK)[0]:
        entry = _entry(finding)
        if sum(map(len, entries)) + len(entry) <= MOST_CHARACTERS:
            entries.append(entry)
    if rest := len(findings) - len(entries):
        entries.append(f"- And {summary.count(rest, 'more finding')}: genesis show {goal.id}")
    return "\n".join(entries)


def _entry(finding: Finding) -> str:
    lines = summary.cut(summary.lines_of(finding), 1 + DETAIL_LINES)
    first, *detail = (printable(redact(line))[:LINE_CHARACTERS] for line in lines)
    place = printable(summary.place_of(finding)).replace("\n", "\\n")
    label = "Doubt" if finding.severity == Severity.SEVERITY_REVIEW else "Failure"
    label += f" at {place}" if place else ""
    return "\n    ".join([f"- {label}: {first}", *detail])
