"""The phase that a goal is in, and the work that each phase calls for. Nothing here changes a state."""

from enum import Enum, auto

from genesis_cluster.core.planning import attempts, schedule
from genesis_cluster.core.planning.commands import (
    AnyWork,
    AskPeer,
    Compare,
    CompareAttempts,
    Delegate,
    DraftTests,
    Evaluate,
    Opine,
    Survey,
    TakeBaseline,
)
from genesis_cluster.stored.goal_pb2 import GoalState, Lane
from genesis_cluster.v1.goal_pb2 import State

# How long to look for a better patch once there is one that needs review.
SECOND_LOOK_SECONDS = 10.0


class Phase(Enum):
    QUEUED = auto()
    WAITING = auto()
    """For an API key, or for the user to approve or deny a tool's call."""
    AT_PEER = auto()
    """A peer searches, or judges the change."""
    BASELINE = auto()
    """Running the tests as they are, and again once the model has drafted some."""
    DRAFT = auto()
    """The model writes a failing test for a goal in words."""
    SURVEY = auto()
    """Running the tests with coverage, to find the suspect lines."""
    SEARCH = auto()
    RIVALS = auto()
    """A blind edit has passed, and the search goes on a little for others that do."""
    COMPARE = auto()
    """The evaluator puts the passing candidates in order."""
    EVALUATE = auto()
    """The evaluator judges the first of them."""
    DELEGATE = auto()
    """The search has had its turn, and external agents work."""
    JUDGE_ROUND = auto()
    """The evaluator judges what one of them handed in."""
    COMPARE_ATTEMPTS = auto()
    CONCLUDE = auto()
    """The search is over. The machine leaves this phase in the same step, so it is never stored."""
    FINAL_VERDICT = auto()
    """The one chosen patch meets the user's own tests and the hidden ones."""
    OPINION = auto()
    """The model comments on a patch that needs review."""
    DONE = auto()


def phase_of(state: GoalState) -> Phase:
    if state.goal.state != State.STATE_RUNNING:
        resting = {State.STATE_DONE: Phase.DONE, State.STATE_WAITING: Phase.WAITING}
        return resting.get(state.goal.state, Phase.QUEUED)
    if state.spec.HasField("on_peer") and not state.peer_answered:
        return Phase.AT_PEER
    if state.wants_opinion:
        return Phase.OPINION
    if state.HasField("final"):
        return Phase.FINAL_VERDICT
    if state.peer_answered:
        return _phase_of_peers_patch(state)
    if attempts.have_their_turn(state):
        return _phase_of_attempts(state)
    if state.out_of_time or _is_satisfied(state):
        # Time may have run out between a passing trial and its verdict.
        unranked = state.passing and not state.compared and not state.HasField("best")
        return Phase.COMPARE if unranked else Phase.CONCLUDE
    if not state.baseline or (state.HasField("draft") and not state.draft.baseline):
        return Phase.BASELINE
    if state.drafts_left:
        return Phase.DRAFT
    if not state.survey:
        return Phase.SURVEY
    if not state.passing:
        return Phase.CONCLUDE if all(lane.closed for lane in state.lanes) else Phase.SEARCH
    if state.HasField("rivals_until") and not _lane_for_rivals(state).closed:
        return Phase.RIVALS
    return Phase.EVALUATE if state.compared else Phase.COMPARE


def work_for(state: GoalState) -> AnyWork | None:
    match phase_of(state):
        case Phase.AT_PEER:
            return AskPeer()
        case Phase.BASELINE:
            return TakeBaseline()
        case Phase.DRAFT:
            return DraftTests()
        case Phase.SURVEY:
            return Survey()
        case Phase.SEARCH:
            return schedule.next_search(state)
        case Phase.RIVALS:
            return schedule.search_with(state, _lane_for_rivals(state).proposer)
        case Phase.COMPARE:
            return Compare()
        case Phase.EVALUATE:
            return Evaluate(state.passing[0])
        case Phase.DELEGATE:
            return Delegate()
        case Phase.JUDGE_ROUND:
            waiting = attempts.unjudged(state)
            assert waiting
            return Evaluate(waiting.last)
        case Phase.COMPARE_ATTEMPTS:
            return CompareAttempts()
        case Phase.FINAL_VERDICT:
            return Evaluate(state.final, final=True)
        case Phase.OPINION:
            return Opine()
        case Phase.QUEUED | Phase.WAITING | Phase.CONCLUDE | Phase.DONE:
            return None


def _phase_of_peers_patch(state: GoalState) -> Phase:
    """It is the only candidate, and meets all that one of this instance's own would."""
    if not state.baseline:
        return Phase.BASELINE
    if not state.survey:
        return Phase.SURVEY
    return Phase.CONCLUDE if state.compared else Phase.COMPARE


def _phase_of_attempts(state: GoalState) -> Phase:
    if attempts.unjudged(state):
        return Phase.JUDGE_ROUND
    if not all(attempt.over for attempt in state.attempts):
        return Phase.DELEGATE
    unranked = len(attempts.rivals(state)) > 1 and not state.attempt_ranking
    return Phase.COMPARE_ATTEMPTS if unranked else Phase.CONCLUDE


def _lane_for_rivals(state: GoalState) -> Lane:
    first = state.passing[0]
    return schedule.lane_of(state, schedule.SEARCH if first.commonplace else first.proposer)


def _is_satisfied(state: GoalState) -> bool:
    if not state.HasField("best"):
        return False
    looked_enough = state.goal.usage.seconds >= state.best_seconds + SECOND_LOOK_SECONDS
    return looked_enough or not state.best_verdict.improvable
