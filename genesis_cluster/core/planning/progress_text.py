"""A goal's work and events, in words for its user."""

from genesis_cluster.base.enums import enum_name
from genesis_cluster.core.planning.commands import (
    AnyWork,
    AskPeer,
    Compare,
    CompareAttempts,
    Delegate,
    DraftTests,
    Evaluate,
    Opine,
    Search,
    Survey,
    TakeBaseline,
)
from genesis_cluster.core.planning.kinds import GoalKind, kind_of
from genesis_cluster.core.planning.schedule import role_of
from genesis_cluster.internal.testing_pb2 import Acceptance
from genesis_cluster.stored.goal_pb2 import Event, GoalState
from genesis_cluster.v1.goal_pb2 import Finding, Severity, Status
from genesis_cluster.v1.planner_pb2 import JournalLine

MOST_NOTES = 50


def activity_of(state: GoalState, work: AnyWork | None, event: Event) -> str:
    match work:
        case AskPeer():
            return event.peer_reported.activity or f"asking peer {state.goal.peer.name or state.goal.peer.id}"
        case DraftTests():
            return "no test fails for want of the goal, so asking the model to write one"
        case TakeBaseline() if state.HasField("draft"):
            return "running the model's tests"
        case Survey() if state.HasField("draft"):
            return f"the model's tests fail, as they should: {', '.join(state.draft.failing)}"
        case TakeBaseline():
            return "running the tests as they are"
        case Survey():
            failing = state.goal.evidence.targets.total
            return f"tracing {failing} failing test{'' if failing == 1 else 's'} to the suspect lines"
        case Search() if state.HasField("rivals_until"):
            return "one edit passes; looking for rivals"
        case Delegate():
            working = (f"{each.agent}, round {each.rounds + 1}" for each in state.attempts if not each.over)
            return f"waiting for {'; '.join(working)}"
        case Compare() | CompareAttempts():
            return "checking the passing patches on further inputs"
        case Opine():
            return "asking the model's opinion"
        case Search() if event.batch_tried.notes:
            return f"{event.batch_tried.proposer}: {'; '.join(event.batch_tried.notes)}"
        case Search(proposer=proposer):
            role = role_of(proposer)
            return role.activity or (f"asking the model ({proposer})" if role.waits else f"trying {proposer}")
        case Evaluate(final=True) if state.spec.hidden_tests:
            return "evaluating the patch with the hidden tests"
        case Evaluate() if kind_of(state) is GoalKind.VERIFY:
            return "running the tests with and without the change"
        case Evaluate(candidate=candidate):
            return f"evaluating in a fresh sandbox: {candidate.summary}"
    if state.goal.missing_keys:
        names = ", ".join(state.goal.missing_keys)
        return f"waiting for {names}, which is never stored; set it and run `genesis watch {state.goal.id}`"
    if action := state.awaited.action:
        return (
            f"waiting for leave to call {state.awaited.tool}; `genesis audit {action}` shows the call, "
            f"and `genesis approve {action}` or `genesis deny {action}` decides"
        )
    return ""


def tests_left_out(acceptance: Acceptance) -> list[Finding]:
    """Notes on the tests that a search neither mends nor protects."""
    slow = (name for name in acceptance.unfinished if name not in acceptance.targets)
    notes = [
        *(
            ("tests_can_run", name, f"cannot run here, and was left out: {cure}")
            for name, cure in sorted(acceptance.cannot_run.items())
        ),
        *(
            ("tests_finish_in_time", name, "showed no endless loop, but did not finish in time")
            for name in slow
        ),
        *(("results_are_steady", name, "is flaky, and was left out") for name in acceptance.flaky),
    ]
    return [
        Finding(check=check, severity=Severity.SEVERITY_NOTE, test=name, message=f"{name} {why}")
        for check, name, why in notes[:MOST_NOTES]
    ]


def journal_line(event: Event) -> JournalLine:
    what = event.WhichOneof("what") or ""
    return JournalLine(time=event.time, event=what, summary=_summary(event), notes=event.batch_tried.notes)


def _summary(event: Event) -> str:
    match event.WhichOneof("what"):
        case "baseline_taken":
            taken = event.baseline_taken
            return f"{taken.targets} failing, {taken.protected} passing, {len(taken.flaky)} flaky"
        case "surveyed" if event.surveyed.HasField("policy"):
            policy = event.surveyed.policy
            return f"plan: {policy.expectation.chosen.plan}; {len(policy.schemas)} schemas match"
        case "batch_tried" if event.batch_tried.notes and not event.batch_tried.tried:
            return f"{event.batch_tried.proposer}: {'; '.join(event.batch_tried.notes)}"
        case "batch_tried":
            batch = event.batch_tried
            ending = ", out of ideas" if batch.exhausted else ""
            tried = f"{batch.proposer}: {len(batch.tried)} tried, {len(batch.passing)} passed{ending}"
            return "; ".join([tried, *batch.notes])
        case "round_ended":
            ended = event.round_ended
            outcome = ["handed in a patch" if ended.HasField("candidate") else "", ended.failure]
            return f"attempt {ended.attempt + 1} {', and '.join(filter(None, outcome))}"
        case "peer_reported":
            return event.peer_reported.activity
        case "peer_answered" if event.peer_answered.HasField("candidate"):
            return "a patch, which is yet to be judged here"
        case "peer_answered":
            result = event.peer_answered.result
            return "; ".join([enum_name(Status, result.status or Status.STATUS_FAILED), *result.reasons])
        case "compared":
            standings = event.compared.comparison.standings
            return "; ".join([f"{len(standings)} passing", *(standings[0].doubts if standings else ())])
        case "drafted":
            return "a test that fails" if event.drafted.HasField("draft") else "no test that fails"
        case "opined":
            return event.opined.opinion
        case "judged":
            verdict = event.judged.verdict
            return "; ".join([enum_name(Status, verdict.status), *verdict.reasons])
        case "faulted":
            return event.faulted.fault.message
        case "keys_missing":
            return ", ".join(event.keys_missing.names)
    return ""
