"""A result in a terminal: the verdict, what to look at, the evidence, and then the patch."""

import textwrap
from collections.abc import Sequence

import typer

from genesis_cluster.base.callers import OWNER
from genesis_cluster.frontends.cli.formats import summary
from genesis_cluster.frontends.cli.formats.diffs import diff_lines, diff_stat
from genesis_cluster.frontends.cli.output import printable, say
from genesis_cluster.frontends.cli.result import COLOURS, DIFF_COLOURS, judge_of, status_of
from genesis_cluster.v1.goal_pb2 import Evidence, Finding, Goal, NearestMiss, Severity, Status

LABEL_COLOURS = {"reject": "red", "review": "yellow"}
FINDINGS_PER_CHECK = 3
DETAIL_LINES = 6
NAMES_SHOWN = 5
DIFFERENCES_SHOWN = 3
MISS_LINES = 30
LINE_LENGTH = 300
WRAP = 96
MARGIN = " " * 12

Row = tuple[str, str]


def print_result(goal: Goal, *, whole: bool = False) -> None:
    """With `whole`, no finding is cut, and the forecast and a patch that was handed in are printed too."""
    whose = f", says peer {summary.peer_of(goal)}" if judge_of(goal) else ""
    say(
        f"{summary.verdict_of(goal)}{whose}: goal {goal.id}",
        colour=COLOURS.get(status_of(goal) or ""),
        bold=True,
    )
    submitted = summary.is_submitted(goal)
    if submitted:
        stat = diff_stat(goal.patch) if goal.patch else ""
        say("  " + ": ".join(filter(None, [goal.change, stat])))
    _print_findings(goal, whole)
    say()
    rows = [
        *_search_rows(goal),
        *_outcome_rows(goal.evidence),
        *_strength_rows(goal, whole),
        *_check_rows(goal.evidence),
        *_attempt_rows(goal, whole),
        *_peer_rows(goal, whole),
        *_work_rows(goal),
    ]
    if goal.asked_by and (whole or goal.asked_by != OWNER):
        rows.append(("asked by", goal.asked_by))
    if whole:
        rows += _forecast_rows(goal)
    for label, text in rows:
        first, *rest = text.split("\n")
        _print_labelled(label, first)
        for line in rest:
            say(MARGIN + line)
    if goal.patch and (whole or not submitted):
        say()
        _print_diff(diff_lines(goal.patch))
    elif goal.HasField("nearest_miss"):
        _print_nearest_miss(goal.nearest_miss, whole)


def _print_findings(goal: Goal, whole: bool) -> None:
    findings = summary.findings_of(goal)
    shown, rest = (findings, []) if whole else summary.abridge(findings, FINDINGS_PER_CHECK)
    for finding in shown:
        say()
        _print_finding(finding, whole)
    hints = []
    if rest:
        hints.append(f"{summary.count(len(rest), 'more finding')}: genesis show {goal.id}")
    if checks := summary.allowable_checks(goal):
        hints.append("If that is intended: " + " ".join(f"--allow {check}" for check in checks))
    if hints:
        say()
    for hint in hints:
        say(f"  {hint}")


def _print_finding(finding: Finding, whole: bool) -> None:
    first, *detail = summary.lines_of(finding)
    if not whole:
        first, *detail = map(_shorten, [first, *summary.cut(detail, DETAIL_LINES)])
    check = f"[{finding.check}]" if finding.severity == Severity.SEVERITY_REVIEW else ""
    heading = "  ".join(filter(None, [summary.place_of(finding), check]))
    if heading:
        _print_labelled(summary.label_of(finding), heading.replace("\n", "\\n"), bold=True)
        say(MARGIN + first)
    else:
        _print_labelled(summary.label_of(finding), first)
    for line in detail:
        say(f"{MARGIN}  {line}".rstrip(), colour={"- ": "red", "+ ": "green"}.get(line[:2]))


def _print_labelled(label: str, text: str, *, bold: bool | None = None) -> None:
    colour = LABEL_COLOURS.get(label)
    styled = typer.style(f"  {label}".ljust(len(MARGIN)), fg=colour, dim=None if colour else True)
    typer.echo(styled + typer.style(printable(text), bold=bold))


def _print_nearest_miss(miss: NearestMiss, whole: bool) -> None:
    say()
    say("The nearest miss, which does not pass:", bold=True)
    failure = summary.lines_of(Finding(test=miss.test, message=miss.message))
    patch = diff_lines(miss.patch)
    if not whole:
        failure = [_shorten(line) for line in summary.cut(failure, DETAIL_LINES)]
        patch = summary.cut(patch, MISS_LINES)
    for line in failure:
        say(f"  {line}")
    say()
    _print_diff(patch)


def _print_diff(lines: Sequence[str]) -> None:
    for line in lines:
        say(line, colour=DIFF_COLOURS.get(line[:1]))


def _shorten(line: str) -> str:
    return line if len(line) <= LINE_LENGTH else line[:LINE_LENGTH] + "..."


def _search_rows(goal: Goal) -> list[Row]:
    rows = []
    if goal.activity:
        rows.append(("now", goal.activity))
    if goal.opinion:
        rows.append(("opinion", f"{goal.opinion} (the model's view, not evidence)"))
    if goal.suspects:
        places = [summary.place_of(suspect) for suspect in goal.suspects]
        rows.append(("suspects", "\n".join(summary.cut(places, NAMES_SHOWN))))
    return rows


def _outcome_rows(evidence: Evidence) -> list[Row]:
    rows = []
    for label, text in summary.outcome_rows(evidence):
        names = summary.cut(evidence.fixed, NAMES_SHOWN) if label == "fixed" else []
        rows.append((label, "\n  ".join([text, *map(_shorten, names)])))
    return rows


def _strength_rows(goal: Goal, whole: bool) -> list[Row]:
    evidence, places = goal.evidence, summary.untested_places(goal.evidence)
    differences: list[str] = []
    for difference in evidence.differences[: None if whole else DIFFERENCES_SHOWN]:
        lines = summary.answers_of(difference)
        source = [f"  from {difference.test}"] if difference.test else []
        differences += [*lines, *source] if whole else map(_shorten, lines)
    if not whole and (rest := len(evidence.differences[DIFFERENCES_SHOWN:])):
        differences.append(f"... and {rest:,} more: genesis show {goal.id}")
    suggestion = f"tests to add on top of the change: {summary.command_for_tests(goal)}"
    rows = [
        ("evidence", summary.strength_of(evidence)),
        ("differs", "\n".join(differences)),
        ("untested", "\n".join(places if whole else summary.cut(places, NAMES_SHOWN))),
        ("cut short", "\n".join(evidence.cut_short)),
        ("suggested", suggestion if evidence.suggested_tests else ""),
    ]
    return [(label, text) for label, text in rows if text]


def _check_rows(evidence: Evidence) -> list[Row]:
    rows = []
    if evidence.checks_passed:
        rows.append(("checks", f"{len(evidence.checks_passed)} passed"))
    if evidence.checks_skipped:
        rows.append(("skipped", textwrap.fill(", ".join(evidence.checks_skipped), WRAP)))
    if evidence.sandbox:
        rows.append(("ran", f"{evidence.test_command} (in a fresh {evidence.sandbox} sandbox)"))
    if evidence.log:
        rows.append(("output", f"genesis log {evidence.log}"))
    return rows


def _attempt_rows(goal: Goal, whole: bool) -> list[Row]:
    lines = []
    for number, attempt in enumerate(goal.attempts, start=1):
        lines.append(summary.attempt_line(number, attempt))
        # The findings above are the chosen one's.
        detail = [] if attempt.chosen else attempt.reasons[: None if whole else 1]
        if whole or attempt.status == Status.STATUS_FAILED:
            printed = list(filter(str.strip, attempt.output.splitlines()))
            detail += [f"| {line}" for line in printed[0 if whole else -DETAIL_LINES :]]
        lines += [f"   {_shorten(line)}" for line in detail]
    return [("attempts", "\n".join(lines))] if lines else []


def _peer_rows(goal: Goal, whole: bool) -> list[Row]:
    if not goal.HasField("peer"):
        return []
    peer, called = goal.peer, summary.peer_of(goal)
    if judge_of(goal):
        signature = peer.verdict.signature if whole else f"{peer.verdict.signature[:16]}..."
        text = f"{called} ran the tests and signed this verdict; none ran here\nsignature {signature}"
    else:
        text = f"{called} sent the patch, which was judged here" if goal.patch else called
    withheld = "\n".join(peer.withheld if whole else summary.cut(peer.withheld, NAMES_SHOWN))
    return [("peer", text), *([("withheld", withheld)] if withheld else [])]


def _work_rows(goal: Goal) -> list[Row]:
    rows = []
    if goal.recalled:
        memories = [textwrap.shorten(line, WRAP) for line in goal.recalled.splitlines()]
        rows.append(("recalled", "\n".join(memories)))
    if goal.proposer and not summary.is_submitted(goal):
        proposer = f"{goal.proposer} {goal.schema}".strip()
        rows.append(("proposer", f"{proposer}, from peer {goal.origin}" if goal.origin else proposer))
    usage = goal.usage
    cost = [f"{usage.seconds:.1f} s", summary.count(usage.sandbox_runs, "sandbox run")]
    if usage.model_tokens:
        cost.append(summary.count(usage.model_tokens, "model token"))
    return [*rows, ("cost", ", ".join(cost))]


def _forecast_rows(goal: Goal) -> list[Row]:
    if not goal.HasField("expectation"):
        return []
    chosen, basis = goal.expectation.chosen, goal.expectation.basis
    tokens = f", {chosen.model_tokens:,.0f} model tokens" if chosen.model_tokens else ""
    grounds = f"from {summary.count(basis, 'earlier goal')}" if basis else "a first guess"
    plan = f"; plan: {chosen.plan}" if goal.expectation.alternatives else ""
    chance = f"a {chosen.success:.0%} chance of a patch"
    rows = [("expected", f"{chosen.seconds:.1f} s{tokens}, {chance} ({grounds}){plan}")]
    if goal.HasField("surprise"):
        rows.append(("surprise", f"{goal.surprise:.1f} bits"))
    return rows
