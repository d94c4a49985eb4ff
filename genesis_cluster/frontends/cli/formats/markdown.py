"""A result as GitHub's Markdown, for a pull request's comment or a job's summary.

Whatever came from the user or the repository goes in a code span or a fenced block. Backslashes would not
do: GitHub finds mentions, references and addresses in the text that is left once they are removed.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from genesis_cluster.frontends.cli.formats import summary
from genesis_cluster.frontends.cli.formats.diffs import diff_lines, diff_stat
from genesis_cluster.frontends.cli.output import printable
from genesis_cluster.frontends.cli.result import judge_of
from genesis_cluster.v1.goal_pb2 import Evidence, Finding, Goal, NearestMiss

# GitHub refuses a comment of more than 65,536 characters.
MAX_BYTES = 50_000
FINDINGS_BYTES = 24_000
BLOCK_BYTES = 8_000
FINDINGS_PER_CHECK = 5
DETAIL_LINES = 15
NAMES_SHOWN = 20
DIFFERENCES_SHOWN = 5
PATCH_LINES = 200
LINE_LENGTH = 300

# Marks that reorder text or end a line, which could make it read as something else.
INVISIBLE = re.compile("[\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]")


@dataclass(frozen=True)
class Pointers:
    """Where the reader is sent for more: to commands, or to files if the goal's home is not kept."""

    findings: str
    suggested_tests: str
    log: str
    allow: str
    """With {} for a check's name."""


def markdown_of(goal: Goal, *, heading: str = "", lead: str = "", pointers: Pointers | None = None) -> str:
    """`heading` and `lead` are Markdown already."""
    heading = heading or ("could not finish" if goal.HasField("fault") else summary.verdict_of(goal))
    pointers = pointers or Pointers(
        f"genesis show {goal.id}",
        summary.command_for_tests(goal),
        f"genesis log {goal.evidence.log}",
        "--allow {}",
    )
    sections = [
        f"## Genesis: {heading}" + (f", says peer {_span(summary.peer_of(goal))}" if judge_of(goal) else ""),
        lead,
        _subject(goal),
        *_findings(goal, pointers),
        _table(goal.evidence),
        _skipped(goal.evidence),
        _cut_short(goal.evidence),
        _differences(goal.evidence),
        _listed("Suspect lines", [summary.place_of(suspect) for suspect in goal.suspects]),
        _nearest_miss(goal.nearest_miss) if goal.HasField("nearest_miss") else "",
        _patch(goal.patch) if goal.patch and not summary.is_submitted(goal) else "",
        _suggested_tests(goal, pointers),
        *_test_lists(goal.evidence),
    ]
    footer = _footer(goal, pointers)
    # Whole sections go, the least important first, so that no block is left open.
    kept = _fitting([section for section in sections if section], MAX_BYTES - len(footer.encode()))
    return "\n\n".join([*kept, footer]).rstrip() + "\n"


def _subject(goal: Goal) -> str:
    words = goal.change or goal.description
    parts = [_span(words) if words else "", diff_stat(goal.patch) if goal.patch else ""]
    return ": ".join(filter(None, parts))


def _findings(goal: Goal, pointers: Pointers) -> list[str]:
    findings = summary.findings_of(goal)
    shown, _ = summary.abridge(findings, FINDINGS_PER_CHECK)
    sections = _fitting([_finding(finding) for finding in shown], FINDINGS_BYTES)
    if rest := len(findings) - len(sections):
        sections.append(f"{summary.count(rest, 'more finding')}: {_span(pointers.findings)}")
    if checks := summary.allowable_checks(goal):
        options = (_span(pointers.allow.format(check)) for check in checks)
        sections.append("If that is intended: " + " ".join(options))
    return sections


def _finding(finding: Finding) -> str:
    heading = f"**{summary.label_of(finding).capitalize()}**"
    if finding.path:
        heading += f" at {_span(summary.place_of(finding))}"
    if finding.check:
        heading += f" ({_span(finding.check)})"
    return f"{heading}\n\n{_block(summary.lines_of(finding), DETAIL_LINES, 'diff')}"


def _table(evidence: Evidence) -> str:
    rows = summary.outcome_rows(evidence)
    if strength := summary.strength_of(evidence):
        rows.append(("strength", strength))
    if evidence.checks_passed:
        rows.append(("checks", f"{len(evidence.checks_passed)} passed"))
    if not rows:
        return ""
    return "\n".join(
        ["| Evidence | |", "|---|---|", *(f"| {label.capitalize()} | {text} |" for label, text in rows)]
    )


def _skipped(evidence: Evidence) -> str:
    names = ", ".join(map(_span, evidence.checks_skipped))
    return f"Skipped, because they could not look: {names}" if names else ""


def _cut_short(evidence: Evidence) -> str:
    phrases = ", ".join(map(_span, evidence.cut_short[:NAMES_SHOWN]))
    return f"Cut short: {phrases}" if phrases else ""


def _differences(evidence: Evidence) -> str:
    lines = [line for each in evidence.differences[:DIFFERENCES_SHOWN] for line in summary.answers_of(each)]
    if rest := len(evidence.differences[DIFFERENCES_SHOWN:]):
        lines.append(f"... and {rest:,} more")
    return _listed("Inputs that the change answers differently", lines)


def _suggested_tests(goal: Goal, pointers: Pointers) -> str:
    if not (tests := goal.evidence.suggested_tests):
        return ""
    advice = f"To add them on top of the change: {_span(pointers.suggested_tests)}"
    return _folded("Suggested tests", f"{advice}\n\n{_diff(tests)}")


def _test_lists(evidence: Evidence) -> list[str]:
    groups: dict[str, Sequence[str]] = {
        "Broken": evidence.broken,
        "Fixed": evidence.fixed,
        "Removed": evidence.removed,
        "Changed": evidence.changed,
        "Added": evidence.added,
        "Still failing": evidence.still_failing,
        "Cannot run": evidence.cannot_run,
        "Flaky": evidence.flaky,
        "Untested lines": [summary.place_of(line) for line in evidence.untested],
    }
    return [
        _folded(f"{title} ({len(names):,})", _block(names, NAMES_SHOWN))
        for title, names in groups.items()
        if names
    ]


def _listed(title: str, lines: Sequence[str]) -> str:
    return f"**{title}**\n\n{_block(lines, NAMES_SHOWN)}" if lines else ""


def _nearest_miss(miss: NearestMiss) -> str:
    failure = summary.lines_of(Finding(test=miss.test, message=miss.message))
    return f"{_listed('The nearest miss, which does not pass', failure)}\n\n{_diff(miss.patch)}"


def _patch(patch: str) -> str:
    return f"**Patch**\n\n{_diff(patch)}"


def _footer(goal: Goal, pointers: Pointers) -> str:
    evidence = goal.evidence
    sentences = []
    peer = _span(summary.peer_of(goal))
    if judge_of(goal):
        sentences.append(f"Peer {peer} ran {_span(evidence.test_command)}, and no test ran here.")
        sentences.append(f"Its signature: {_span(goal.peer.verdict.signature)}.")
    elif evidence.sandbox:
        sentences.append(f"Ran {_span(evidence.test_command)} in a fresh sandbox.")
    if goal.HasField("peer") and not summary.is_submitted(goal):
        sentences.append(f"Peer {peer} did the search.")
    if withheld := summary.cut(goal.peer.withheld, FINDINGS_PER_CHECK):
        sentences.append(f"Withheld from it: {', '.join(map(_span, withheld))}.")
    if evidence.log:
        sentences.append(f"Whole output: {_span(pointers.log)}.")
    if goal.id:
        sentences.append(f"Goal {_span(goal.id)}, {goal.usage.seconds:.1f} s.")
    return " ".join(sentences)


def _folded(title: str, body: str) -> str:
    return f"<details><summary>{title}</summary>\n\n{body}\n\n</details>"


def _diff(patch: str) -> str:
    return _block(diff_lines(patch), PATCH_LINES, "diff")


def _block(lines: Sequence[str], limit: int, language: str = "text") -> str:
    shown = _fitting([_one_line(line) for line in lines[:limit]], BLOCK_BYTES)
    if rest := len(lines) - len(shown):
        shown.append(f"... and {rest:,} more")
    text = "\n".join(shown)
    fence = _longer_backticks(text, at_least=3)
    return f"{fence}{language}\n{text}\n{fence}"


def _span(text: str) -> str:
    # At the start of a line, three backticks open no block, since the closing ones are on the same line.
    line = _one_line(text)
    ticks = _longer_backticks(line, at_least=1)
    return f"{ticks} {line} {ticks}" if "`" in line or not line else f"{ticks}{line}{ticks}"


def _longer_backticks(text: str, at_least: int) -> str:
    return "`" * max([at_least, *(len(run) + 1 for run in re.findall("`+", text))])


def _one_line(text: str) -> str:
    line = INVISIBLE.sub(lambda match: ascii(match[0])[1:-1], printable(text)).replace("\n", "\\n")
    # GitHub's parser takes no more than 80 backticks as a span's delimiter, or 255 as a fence.
    line = re.sub("`{20}(?=`)", r"\g<0> ", line)
    return line if len(line) <= LINE_LENGTH else line[:LINE_LENGTH] + "..."


def _fitting(parts: Sequence[str], budget: int) -> list[str]:
    """The first parts that fit in so many bytes, with a blank line after each."""
    kept = []
    for part in parts:
        budget -= len(part.encode()) + 2
        if budget < 0:
            break
        kept.append(part)
    return kept
