"""How each kind of event changes a goal's state."""

from collections.abc import Callable

from genesis_cluster.core.planning import ending, extra_search, schedule
from genesis_cluster.core.planning.misses import closeness
from genesis_cluster.core.planning.recovery import Recovery, recovery_from
from genesis_cluster.stored.goal_pb2 import Event, GoalState, StoredCandidate
from genesis_cluster.v1.goal_pb2 import State, Status

DRAFT_ATTEMPTS = 3
MAX_SETBACKS = 7


def _started(state: GoalState, event: Event) -> None:
    state.goal.state = State.STATE_RUNNING
    if not state.lanes:
        state.lanes.extend(schedule.first_lanes(state.spec))


def _keys_missing(state: GoalState, event: Event) -> None:
    state.goal.state = State.STATE_WAITING
    state.goal.missing_keys[:] = event.keys_missing.names


def _keys_supplied(state: GoalState, event: Event) -> None:
    state.goal.state = State.STATE_QUEUED
    state.goal.ClearField("missing_keys")


def _decided(state: GoalState, event: Event) -> None:
    state.goal.state = State.STATE_QUEUED
    state.ClearField("awaited")


def _baseline_taken(state: GoalState, event: Event) -> None:
    taken = event.baseline_taken
    state.goal.evidence.targets.total = taken.targets
    if state.HasField("draft"):
        state.draft.baseline = taken.baseline
        state.draft.failing[:] = taken.failing
        if not taken.targets:
            state.ClearField("draft")
        schedule.lead_with_agent(state)
        return
    state.baseline = taken.baseline
    state.goal.recalled = taken.recalled
    state.beside_the_goal = taken.beside_the_goal
    state.goal.evidence.flaky[:] = taken.flaky
    state.goal.evidence.cannot_run[:] = taken.cannot_run
    state.goal.findings.extend(taken.left_out)
    if taken.failing:
        more = ", and others" if taken.targets > len(taken.failing) else ""
        _note_setback(state, f"a patch must fix all of: {', '.join(taken.failing)}{more}")
    if taken.timed_out:
        advice = "if they are only slow, there is nothing to repair; raise --max-seconds to find out"
        _note_setback(state, f"{', '.join(taken.timed_out)} did not end in time; {advice}")
    untested = not taken.targets or taken.beside_the_goal
    if untested and state.spec.description.strip() and state.spec.models.endpoints:
        state.drafts_left = DRAFT_ATTEMPTS
    if not (taken.targets or state.drafts_left):
        ending.find_nothing_to_repair(state)


def _drafted(state: GoalState, event: Event) -> None:
    if event.drafted.HasField("draft"):
        state.draft.CopyFrom(event.drafted.draft)
        state.drafts_left = 0
    elif state.drafts_left > 1:
        state.drafts_left -= 1
    else:
        _note_setback(state, "the model wrote no test that fails")
        _stop_drafting(state)


def _stop_drafting(state: GoalState) -> None:
    if state.drafts_left:
        state.drafts_left = 0
        schedule.lead_with_agent(state)


def _surveyed(state: GoalState, event: Event) -> None:
    state.survey = event.surveyed.survey
    del state.suspects[:]
    state.suspects.extend(event.surveyed.suspects)
    if event.surveyed.HasField("policy"):
        policy = event.surveyed.policy
        state.policy.CopyFrom(policy)
        state.goal.expectation.CopyFrom(policy.expectation)
        state.ClearField("lanes")
        state.lanes.extend(policy.lanes)


def _batch_tried(state: GoalState, event: Event) -> None:
    batch = event.batch_tried
    lane = schedule.lane_of(state, batch.proposer)
    lane.seconds += event.spent.seconds + batch.background_seconds
    lane.memo = batch.memo
    state.passing.extend(batch.passing)
    state.compared = False
    if batch.HasField("fallback"):
        state.fallback.CopyFrom(batch.fallback)
    if batch.HasField("nearest") and (
        not state.HasField("nearest") or closeness(batch.nearest.trial) > closeness(state.nearest.trial)
    ):
        state.nearest.CopyFrom(batch.nearest)
    extra_search.follow(state, batch)
    if batch.exhausted:
        schedule.escalate(state, batch.proposer)
    if 0 < (most := state.spec.budget.max_candidates) <= state.goal.usage.candidates:
        state.limit = f"the limit of {most:,} candidates came first; raise max_candidates"
        for lane in state.lanes:
            lane.closed = True
    if batch.HasField("awaited") and not schedule.lane_of(state, batch.proposer).closed:
        state.goal.state = State.STATE_WAITING
        state.awaited.CopyFrom(batch.awaited)


def _compared(state: GoalState, event: Event) -> None:
    ranked = []
    for standing in event.compared.comparison.standings:
        # After the passing candidates comes the best so far, which has had its verdict.
        if standing.rival < len(state.passing):
            ranked.append(StoredCandidate(doubts=standing.doubts))
            ranked[-1].MergeFrom(state.passing[standing.rival])
    state.ClearField("passing")
    state.passing.extend(ranked)
    state.compared = True
    state.ClearField("rivals_until")


def _judged(state: GoalState, event: Event) -> None:
    verdict = event.judged.verdict
    state.baseline = state.baseline or event.judged.baseline
    if state.HasField("final"):
        ending.accept(state, verdict)
        return
    candidate = state.passing.pop(0)
    tallies = (verdict.evidence.targets, verdict.evidence.protected)
    state.contradictions += bool(verdict.sandbox_runs) and any(t.passed < t.total for t in tallies)
    if verdict.status == Status.STATUS_REJECTED:
        _note_setback(state, f"the evaluator refused a candidate: {'; '.join(verdict.reasons)}")
    elif not state.HasField("best") or not verdict.improvable:
        state.best.CopyFrom(candidate)
        state.best_verdict.CopyFrom(verdict)
        state.best_seconds = state.goal.usage.seconds


def _opined(state: GoalState, event: Event) -> None:
    state.goal.opinion = event.opined.opinion
    ending.deliver(state)


def _faulted(state: GoalState, event: Event) -> None:
    faulted = event.faulted
    recovery = recovery_from(faulted, state)
    state.faults = state.faults + 1 if recovery is Recovery.RETRY else 0
    if recovery is Recovery.GIVE_UP:
        state.goal.fault.CopyFrom(faulted.fault)
        ending.finish(state, Status.STATUS_FAILED, [faulted.fault.message])
    elif recovery is not Recovery.RETRY:
        _note_setback(state, f"went on without {faulted.proposer}: {faulted.fault.message}")
        _stop_drafting(state)
        schedule.lane_of(state, faulted.proposer).closed = True
        if recovery is Recovery.ESCALATE:
            schedule.escalate(state, faulted.proposer)


def _out_of_tokens(state: GoalState, event: Event) -> None:
    _stop_drafting(state)
    schedule.lane_of(state, event.out_of_tokens.proposer).closed = True
    state.limit = f"the limit of {state.spec.budget.max_tokens:,} tokens came first; raise --max-tokens"


def _out_of_time(state: GoalState, event: Event) -> None:
    state.out_of_time = True
    state.limit = f"the limit of {state.spec.budget.max_seconds:g} s came first; raise --max-seconds"
    if state.wants_opinion:
        ending.deliver(state)


def _cancelled(state: GoalState, event: Event) -> None:
    ending.finish(state, Status.STATUS_CANCELLED, ["cancelled by the user"])


def _note_setback(state: GoalState, text: str) -> None:
    if text not in state.setbacks and len(state.setbacks) < MAX_SETBACKS:
        state.setbacks.append(text)


REACTIONS: dict[str, Callable[[GoalState, Event], None]] = {
    "started": _started,
    "keys_missing": _keys_missing,
    "keys_supplied": _keys_supplied,
    "decided": _decided,
    "baseline_taken": _baseline_taken,
    "drafted": _drafted,
    "surveyed": _surveyed,
    "batch_tried": _batch_tried,
    "compared": _compared,
    "judged": _judged,
    "opined": _opined,
    "faulted": _faulted,
    "out_of_tokens": _out_of_tokens,
    "out_of_time": _out_of_time,
    "cancelled": _cancelled,
}
