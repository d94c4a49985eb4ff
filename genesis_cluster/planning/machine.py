"""A goal as a pure state machine: `step(state, event) -> (state, commands)`.

An event only updates the state. The next command follows from the state alone, which is why a goal
resumes from its checkpoint with no record of what was in flight.
"""

from collections.abc import Callable, Iterable

from genesis_cluster.internal.evaluation_pb2 import Verdict
from genesis_cluster.planning import schedule
from genesis_cluster.planning.commands import Command, Evaluate, Retry, Search, Survey, TakeBaseline, Work
from genesis_cluster.planning.narration import activity_of
from genesis_cluster.planning.recovery import Recovery, delay_after, recovery_from
from genesis_cluster.stored.goal_pb2 import Contender, Event, GoalState
from genesis_cluster.v1.goal_pb2 import State, Status

# How long to look for a better patch once there is one that needs review.
SECOND_LOOK_SECONDS = 10.0
# After this many, quick trials give way to real runs of the test command.
CONTRADICTIONS_ALLOWED = 2
MAX_SETBACKS = 5


def step(state: GoalState, event: Event) -> tuple[GoalState, list[Command]]:
    if state.goal.state == State.STATE_DONE:
        return state, []
    state = GoalState.FromString(state.SerializeToString())
    state.version += 1
    for field, amount in event.spent.ListFields():
        setattr(state.goal.usage, field.name, getattr(state.goal.usage, field.name) + amount)
    if not event.HasField("faulted"):
        state.faults = 0
    HANDLERS[event.WhichOneof("what") or ""](state, event)

    work = _next_work(state) if state.goal.state == State.STATE_RUNNING else None
    state.goal.activity = activity_of(state, work)
    if work is None:
        return state, []
    return state, [Retry(work, delay_after(state.faults)) if state.faults else work]


def _next_work(state: GoalState) -> Work | None:
    if not state.baseline and not state.out_of_time:
        return TakeBaseline()
    if state.HasField("final"):
        return Evaluate(state.final, final=True)
    if not state.out_of_time and not _satisfied(state):
        if state.contenders:
            return Evaluate(state.contenders[0])
        if not state.survey:
            return Survey()
        if lane := schedule.next_lane(state):
            return Search(lane.proposer, cold=state.contradictions >= CONTRADICTIONS_ALLOWED)
    return _conclude(state)


def _satisfied(state: GoalState) -> bool:
    if not state.HasField("best"):
        return False
    looked_enough = state.goal.usage.seconds >= state.best_seconds + SECOND_LOOK_SECONDS
    return looked_enough or not state.best_verdict.improvable


def _conclude(state: GoalState) -> Work | None:
    if state.HasField("best") and state.spec.hidden_tests:
        state.final.CopyFrom(state.best)
        return Evaluate(state.final, final=True)
    if state.HasField("best"):
        _deliver(state, state.best, state.best_verdict)
    elif state.limit:
        _finish(state, Status.STATUS_BUDGET_EXCEEDED, [state.limit, *state.setbacks])
    else:
        tried = f"no candidate passed ({state.goal.usage.candidates:,} tried), and the proposers have no more"
        _finish(state, Status.STATUS_FAILED, [tried, *state.setbacks])
    return None


def _deliver(state: GoalState, contender: Contender, verdict: Verdict) -> None:
    state.final.CopyFrom(contender)
    state.goal.patch = contender.patch
    state.goal.proposer = contender.proposer
    state.goal.evidence.CopyFrom(verdict.evidence)
    _finish(state, verdict.status, verdict.reasons)


def _finish(state: GoalState, status: Status.ValueType, reasons: Iterable[str]) -> None:
    state.goal.state = State.STATE_DONE
    state.goal.status = status
    state.goal.reasons[:] = reasons
    state.goal.ClearField("missing_keys")
    state.ClearField("contenders")
    state.ClearField("best")


def _note_setback(state: GoalState, text: str) -> None:
    if text not in state.setbacks and len(state.setbacks) < MAX_SETBACKS:
        state.setbacks.append(text)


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


def _baseline_taken(state: GoalState, event: Event) -> None:
    taken = event.baseline_taken
    state.baseline = taken.baseline
    state.goal.evidence.targets.total = taken.targets
    state.goal.evidence.flaky[:] = taken.flaky
    if not taken.targets and not state.HasField("final"):
        reasons = ["no test fails, so there is nothing to repair; add a test that shows what is wrong"]
        if taken.flaky:
            reasons.append(f"left out as flaky: {', '.join(taken.flaky[:10])}")
        _finish(state, Status.STATUS_FAILED, reasons)


def _surveyed(state: GoalState, event: Event) -> None:
    state.survey = event.surveyed.survey


def _batch_tried(state: GoalState, event: Event) -> None:
    batch = event.batch_tried
    schedule.lane_of(state, batch.proposer).seconds += event.spent.seconds
    state.contenders.extend(batch.passing)
    if batch.exhausted:
        schedule.escalate(state, batch.proposer)


def _judged(state: GoalState, event: Event) -> None:
    verdict = event.judged.verdict
    if state.HasField("final"):
        _deliver(state, state.final, verdict)
        return
    contender = state.contenders.pop(0)
    if verdict.status == Status.STATUS_REJECTED:
        _note_setback(state, f"the evaluator refused a candidate: {'; '.join(verdict.reasons)}")
        tallies = (verdict.evidence.targets, verdict.evidence.protected)
        state.contradictions += bool(verdict.sandbox_runs) and any(t.passed < t.total for t in tallies)
    elif not state.HasField("best") or not verdict.improvable:
        state.best.CopyFrom(contender)
        state.best_verdict.CopyFrom(verdict)
        state.best_seconds = state.goal.usage.seconds


def _faulted(state: GoalState, event: Event) -> None:
    faulted = event.faulted
    recovery = recovery_from(faulted, state)
    state.faults = state.faults + 1 if recovery is Recovery.RETRY else 0
    if recovery is Recovery.GIVE_UP:
        state.goal.fault.CopyFrom(faulted.fault)
        _finish(state, Status.STATUS_FAILED, [faulted.fault.message])
    elif recovery is not Recovery.RETRY:
        _note_setback(state, f"went on without {faulted.proposer}: {faulted.fault.message}")
        schedule.lane_of(state, faulted.proposer).closed = True
        if recovery is Recovery.ESCALATE:
            schedule.escalate(state, faulted.proposer)


def _out_of_tokens(state: GoalState, event: Event) -> None:
    schedule.lane_of(state, event.out_of_tokens.proposer).closed = True
    state.limit = f"the limit of {state.spec.budget.max_tokens:,} tokens came first; raise --max-tokens"


def _out_of_time(state: GoalState, event: Event) -> None:
    state.out_of_time = True
    state.limit = f"the limit of {state.spec.budget.max_seconds:g} s came first; raise --max-seconds"


def _cancelled(state: GoalState, event: Event) -> None:
    _finish(state, Status.STATUS_CANCELLED, ["cancelled by the user"])


HANDLERS: dict[str, Callable[[GoalState, Event], None]] = {
    "started": _started,
    "keys_missing": _keys_missing,
    "keys_supplied": _keys_supplied,
    "baseline_taken": _baseline_taken,
    "surveyed": _surveyed,
    "batch_tried": _batch_tried,
    "judged": _judged,
    "faulted": _faulted,
    "out_of_tokens": _out_of_tokens,
    "out_of_time": _out_of_time,
    "cancelled": _cancelled,
}
