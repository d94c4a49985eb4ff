"""A goal as a pure state machine: `step(state, event) -> (state, command)`.

An event only updates the state. The next command follows from the state alone, which is why a goal
resumes from its checkpoint with no record of what was in flight.
"""

from genesis_cluster.core.planning import ending, schedule
from genesis_cluster.core.planning.commands import (
    Command,
    Compare,
    DraftTests,
    Evaluate,
    Opine,
    Retry,
    Survey,
    TakeBaseline,
    Work,
)
from genesis_cluster.core.planning.progress_text import activity_of
from genesis_cluster.core.planning.reactions import REACTIONS
from genesis_cluster.core.planning.recovery import delay_after
from genesis_cluster.stored.goal_pb2 import Event, GoalState
from genesis_cluster.v1.goal_pb2 import State, Usage

# How long to look for a better patch once there is one that needs review.
SECOND_LOOK_SECONDS = 10.0


def step(state: GoalState, event: Event) -> tuple[GoalState, Command | None]:
    if state.goal.state == State.STATE_DONE:
        return state, None
    state = GoalState.FromString(state.SerializeToString())
    state.version += 1
    _add(state.goal.usage, event.spent)
    if not event.HasField("faulted"):
        state.faults = 0
    REACTIONS[event.WhichOneof("what") or ""](state, event)

    work = _next_work(state) if state.goal.state == State.STATE_RUNNING else None
    state.goal.activity = activity_of(state, work, event)
    if work is None:
        return state, None
    return state, Retry(work, delay_after(state.faults)) if state.faults else work


def _add(usage: Usage, spent: Usage) -> None:
    for field, amount in spent.ListFields():
        if field.is_repeated:
            for model, tokens in amount.items():
                getattr(usage, field.name)[model] += tokens
        else:
            setattr(usage, field.name, getattr(usage, field.name) + amount)


def _next_work(state: GoalState) -> Work | None:
    if state.wants_opinion:
        return Opine()
    if state.HasField("final"):
        return Evaluate(state.final, final=True)
    if not state.out_of_time and not _satisfied(state) and (work := _preparation(state) or _search(state)):
        return work
    return _conclude(state)


def _preparation(state: GoalState) -> Work | None:
    if not state.baseline or (state.HasField("draft") and not state.draft.baseline):
        return TakeBaseline()
    if state.drafts_left:
        return DraftTests()
    return None if state.survey else Survey()


def _search(state: GoalState) -> Work | None:
    if not state.passing:
        return schedule.next_search(state)
    first = state.passing[0]
    finder = schedule.lane_of(state, schedule.SEARCH if first.commonplace else first.proposer)
    if state.HasField("rivals_until") and not finder.closed:
        return schedule.search_with(state, finder.proposer)
    return Evaluate(first) if state.compared else Compare()


def _satisfied(state: GoalState) -> bool:
    if not state.HasField("best"):
        return False
    looked_enough = state.goal.usage.seconds >= state.best_seconds + SECOND_LOOK_SECONDS
    return looked_enough or not state.best_verdict.improvable


def _conclude(state: GoalState) -> Work | None:
    if state.HasField("best"):
        state.final.CopyFrom(state.best)
    elif state.passing:
        # Time ran out between a passing trial and its verdict.
        if not state.compared:
            return Compare()
        state.final.CopyFrom(state.passing[0])
    elif state.HasField("fallback"):
        # The drafted tests may be what is wrong.
        state.final.CopyFrom(state.fallback)
    elif state.nearest.trial.fixed and not state.nearest.trial.regressed:
        state.final.CopyFrom(state.nearest.candidate)
    else:
        ending.give_up(state)
        return None
    # A verdict that rested on the model's own tests does not count.
    if state.spec.hidden_tests or state.HasField("draft") or not state.HasField("best"):
        return Evaluate(state.final, final=True)
    ending.accept(state, state.best_verdict)
    return Opine() if state.wants_opinion else None
