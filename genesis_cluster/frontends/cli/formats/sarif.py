"""A result as SARIF 2.1.0, for a code-scanning upload."""

import hashlib
import re
from collections import Counter
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote

from genesis_cluster.core.workspace.git import query_git
from genesis_cluster.frontends.cli.formats import summary
from genesis_cluster.frontends.cli.formats.diffs import edited_paths
from genesis_cluster.frontends.cli.output import document_of, printable
from genesis_cluster.frontends.cli.result import difference_document, judge_of, status_of, strength_document
from genesis_cluster.v1.goal_pb2 import Finding, Goal, Severity, Status

SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
LEVELS = {
    Severity.SEVERITY_REJECT: "error",
    Severity.SEVERITY_REVIEW: "warning",
    Severity.SEVERITY_NOTE: "note",
}
# The rule of a reason that no check gave, such as a search that found nothing.
VERDICT_RULE = "verdict"
MESSAGE_LENGTH = 4000

Json = dict[str, Any]


def sarif_of(goal: Goal) -> Json:
    problem = _why_no_verdict(goal)
    # No results would read as "nothing is wrong", and GitHub refuses a run that leaves the list out.
    findings = [Finding(message=problem)] if problem else summary.findings_of(goal)
    rules = list(dict.fromkeys(map(_rule_of, findings)))
    prefix = folder_in_repository(goal.repo)
    anchor = anchor_of(goal)
    whose = f"Peer {summary.peer_of(goal)} says: " if judge_of(goal) else ""
    results = [
        {
            "ruleId": _rule_of(finding),
            "ruleIndex": rules.index(_rule_of(finding)),
            "level": level_of(finding, goal),
            "message": _message(whose + "\n".join(summary.lines_of(finding))),
            "locations": [_location(finding, prefix, anchor)],
            "partialFingerprints": {"genesisFinding/v1": fingerprint},
        }
        for finding, fingerprint in zip(findings, fingerprints(findings), strict=True)
    ]
    driver = {"name": "Genesis", "version": version("genesis_cluster"), "rules": list(map(_rule, rules))}
    run = {
        "tool": {"driver": driver},
        "invocations": [_invocation(problem)],
        "results": results,
        "properties": {
            "goal": goal.id or None,
            "status": status_of(goal),
            "judgedBy": judge_of(goal),
            "peer": document_of(goal.peer) if goal.HasField("peer") else None,
            "change": goal.change or None,
            "checksSkipped": list(goal.evidence.checks_skipped),
            "strength": strength_document(goal.evidence),
            "differences": [difference_document(each) for each in goal.evidence.differences],
            "suggestedTests": goal.evidence.suggested_tests or None,
            "cutShort": list(goal.evidence.cut_short),
            "log": goal.evidence.log or None,
        },
    }
    return {"$schema": SCHEMA, "version": "2.1.0", "runs": [run]}


def _why_no_verdict(goal: Goal) -> str | None:
    if goal.HasField("fault"):
        return goal.fault.message
    if goal.status in (Status.STATUS_UNSPECIFIED, Status.STATUS_CANCELLED):
        return f"there is no verdict: the goal is {summary.verdict_of(goal)}"
    return None


def _invocation(problem: str | None) -> Json:
    if not problem:
        return {"executionSuccessful": True}
    notification = {"level": "error", "message": _message(problem)}
    return {"executionSuccessful": False, "toolExecutionNotifications": [notification]}


def _rule_of(finding: Finding) -> str:
    return finding.check or VERDICT_RULE


def _rule(name: str) -> Json:
    words = name.replace("_", " ").capitalize()
    if name == VERDICT_RULE:
        description = "Why the change was not verified, or no patch was found."
        advice = "`genesis show ID` prints the whole result."
    else:
        description = f"The check {name}, which Genesis's manual describes under Verification."
        advice = f"`--allow {name}` turns this check's warnings into notes. An error cannot be allowed."
    return {
        "id": name,
        "shortDescription": {"text": f"Check: {words}"},
        "fullDescription": {"text": description},
        "help": {"text": advice},
    }


def level_of(finding: Finding, goal: Goal) -> str:
    return LEVELS.get(finding.severity, "warning" if goal.status == Status.STATUS_NEEDS_REVIEW else "error")


def _message(text: str) -> Json:
    """Braces would be placeholders (section 3.11.5 of the standard), and [text](place) a link (3.11.6)."""
    text = printable(text)
    if len(text) > MESSAGE_LENGTH:
        text = text[:MESSAGE_LENGTH] + "..."
    # Other brackets, as in a test's id, stand for themselves.
    if "](" in text:
        # Backslashes before a bracket are doubled, or they would undo its escape.
        text = re.sub(r"(\\*)([\[\]])", r"\1\1\\\2", text)
    return {"text": text.replace("{", "{{").replace("}", "}}")}


def _location(finding: Finding, prefix: str, anchor: str) -> Json:
    test_file = finding.test.partition("::")[0] if "::" in finding.test else ""
    path = prefix + (finding.path or test_file or anchor)
    physical: Json = {"artifactLocation": {"uri": quote(path or "."), "uriBaseId": "%SRCROOT%"}}
    if finding.path and finding.line:
        physical["region"] = {"startLine": finding.line}
    location: Json = {"physicalLocation": physical}
    if finding.test:
        location["logicalLocations"] = [{"fullyQualifiedName": finding.test, "kind": "function"}]
    return location


def anchor_of(goal: Goal) -> str:
    """A file for findings that have no place, since GitHub refuses a result without one."""
    paths = [*edited_paths(goal.patch), *(suspect.path for suspect in goal.suspects)]
    return paths[0] if paths else ""


def folder_in_repository(root: str) -> str:
    """Such as "services/api/". Code scanning wants paths from the top of the git repository."""
    if not root or not Path(root).is_dir():
        return ""
    return query_git(Path(root), "rev-parse", "--show-prefix").removesuffix("\n")


def fingerprints(findings: Sequence[Finding]) -> list[str]:
    """The same from push to push: without the line, or the numbers in a message."""
    seen: Counter[str] = Counter()
    found = []
    for finding in findings:
        subject = finding.test or re.sub(r"\d+", "", finding.message.partition("\n")[0])
        digest = hashlib.sha256("\0".join([finding.check, finding.path, subject]).encode()).hexdigest()[:32]
        seen[digest] += 1
        found.append(f"{digest}:{seen[digest]}")
    return found
