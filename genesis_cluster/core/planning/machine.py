"""A goal as a pure state machine. Everything that changes an admitted goal's state is in this file.

Theory of operation
-------------------

`step(state, event) -> (state, command)` does no I/O and reads no clock. Each step has three parts:

1. The event is recorded in the state, by its function in `REACTIONS`. A reaction notes what happened. It does
   not say what comes next.
2. The *phase* follows from the state alone (`phases.py`). If it is CONCLUDE, `_conclude` chooses the final
   patch or gives up. That is the only change that the state itself sets off.
3. The phase names the next command. After a fault, that is wrapped in a `Retry`.

So the phase is never stored, and a goal resumes from its checkpoint with no record of what was in flight:
a `started` event yields the same command again.

    verify:  QUEUED > FINAL_VERDICT > DONE

    solve:   QUEUED > BASELINE > SURVEY > SEARCH > RIVALS > COMPARE > EVALUATE
                       ^    v               ^                            |
                       DRAFT                +--------- rejected ---------+
                                                                         v
                                  DONE < OPINION < FINAL_VERDICT < CONCLUDE

    with external agents, once the search has had its head start or is of no use:

             ... > DELEGATE > JUDGE_ROUND > COMPARE_ATTEMPTS > CONCLUDE > ...
                      ^           |
                      +-----------+ until every attempt is over

    on a peer:

    verify:  QUEUED > AT_PEER > DONE
    solve:   QUEUED > AT_PEER > BASELINE > SURVEY > COMPARE > CONCLUDE > FINAL_VERDICT > DONE

DRAFT, RIVALS, OPINION and a search's FINAL_VERDICT are skipped when there is no call for them. A search also
concludes when its time or its ideas run out. A goal that lacks a key or an approval is WAITING, and then
QUEUED again. Cancelling, or a lasting fault, ends it in any phase. DONE ignores every event.
"""

from collections.abc import Callable, Iterable

from genesis_cluster.core.planning import attempts, ending, extra_search, schedule
from genesis_cluster.core.planning.commands import Command, Retry
from genesis_cluster.core.planning.misses import closeness
from genesis_cluster.core.planning.phases import Phase, phase_of, work_for
from genesis_cluster.core.planning.progress_text import activity_of
from genesis_cluster.core.planning.proposer_registry import ASKING
from genesis_cluster.core.planning.recovery import Recovery, delay_after, recovery_from
from genesis_cluster.errors import EnvironmentFault
from genesis_cluster.internal.evaluation_pb2 import Verdict
from genesis_cluster.stored.goal_pb2 import AttemptState, Event, GoalState, StoredCandidate
from genesis_cluster.v1.goal_pb2 import Evidence, NearestMiss, Severity, State, Status, Usage

DRAFT_ATTEMPTS = 3
MAX_SETBACKS = 7


def step(state: GoalState, event: Event) -> tuple[GoalState, Command | None]:
    if state.goal.state == State.STATE_DONE:
        return state, None
    state = GoalState.FromString(state.SerializeToString())
    state.version += 1
    _add(state.goal.usage, event.spent)
    if not event.HasField("faulted"):
        state.faults = 0
    REACTIONS[event.WhichOneof("what") or ""](state, event)
    if phase_of(state) is Phase.CONCLUDE:
        _conclude(state)
    work = work_for(state)
    state.goal.activity = activity_of(state, work, event)
    return state, Retry(work, delay_after(state.faults)) if work and state.faults else work


# Reactions to events


def _started(state: GoalState, event: Event) -> None:
    state.goal.state = State.STATE_RUNNING
    if not state.lanes:
        state.lanes.extend(schedule.first_lanes(state.spec))
        state.attempts.extend(AttemptState(agent=name) for name in state.spec.agents)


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
        _lead_with_agent(state)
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
    for_others = (state.spec.agents or state.peer_answered) and state.spec.description.strip()
    if not (taken.targets or state.drafts_left or for_others):
        _finish(state, Status.STATUS_FAILED, ending.nothing_to_repair(state))


def _drafted(state: GoalState, event: Event) -> None:
    if event.drafted.HasField("draft"):
        state.draft.CopyFrom(event.drafted.draft)
        state.drafts_left = 0
    elif state.drafts_left > 1:
        state.drafts_left -= 1
    else:
        _note_setback(state, "the model wrote no test that fails")
        _stop_drafting(state)


def _surveyed(state: GoalState, event: Event) -> None:
    state.survey = event.surveyed.survey
    del state.suspects[:]
    state.suspects.extend(event.surveyed.suspects)
    if event.surveyed.HasField("policy"):
        policy = event.surveyed.policy
        state.policy.CopyFrom(policy)
        # Learning keeps no record of external agents, so it has no forecast for them.
        if not state.spec.agents:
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
    if (until := extra_search.deadline(state, batch)) is None:
        state.ClearField("rivals_until")
    else:
        state.rivals_until = until
    if batch.exhausted:
        _escalate(state, batch.proposer)
    if 0 < (most := state.spec.budget.max_candidates) <= state.goal.usage.candidates:
        state.limit = f"the limit of {most:,} candidates came first; raise max_candidates"
        for lane in state.lanes:
            lane.closed = True
    if batch.HasField("awaited") and not schedule.lane_of(state, batch.proposer).closed:
        state.goal.state = State.STATE_WAITING
        state.awaited.CopyFrom(batch.awaited)


def _round_ended(state: GoalState, event: Event) -> None:
    ended = event.round_ended
    attempt = state.attempts[ended.attempt]
    attempt.rounds += 1
    attempt.failure, attempt.output, attempt.crashed = ended.failure, ended.output, ended.crashed
    attempt.over = ended.out_of_time or not ended.HasField("candidate")
    if ended.HasField("candidate"):
        attempt.last.CopyFrom(ended.candidate)
        attempt.ClearField("last_verdict")
    if ended.out_of_time:
        state.limit = ending.time_limit(state)


def _peer_reported(state: GoalState, event: Event) -> None:
    state.peer_accepted |= event.peer_reported.accepted


def _peer_answered(state: GoalState, event: Event) -> None:
    answered, goal = event.peer_answered, state.goal
    result = answered.result
    state.peer_answered = True
    goal.peer.usage.CopyFrom(result.usage)
    if answered.HasField("verdict"):
        goal.peer.verdict.CopyFrom(answered.verdict)
        # These words are its title wherever goals are listed.
        goal.change = f"peer {goal.peer.name or goal.peer.id}'s verdict on {goal.change}"
        state.best_verdict.CopyFrom(
            Verdict(
                status=result.status,
                reasons=result.reasons,
                evidence=result.evidence,
                findings=result.findings,
            )
        )
        _deliver(state)
    elif answered.HasField("candidate"):
        state.passing.append(answered.candidate)
    else:
        goal.suspects.extend(result.suspects)
        _finish(state, *ending.without_peers_patch(state, result))


def _compared(state: GoalState, event: Event) -> None:
    if attempts.have_their_turn(state):
        rivals = attempts.rivals(state)
        for standing in event.compared.comparison.standings:
            state.attempt_ranking.append(rivals[standing.rival])
            best = state.attempts[rivals[standing.rival]].best
            best.doubts[:], best.notes[:] = standing.doubts, standing.notes
        return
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
        _accept(state, verdict)
        return
    if attempt := attempts.unjudged(state):
        _judge_round(attempt, verdict)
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


def _judge_round(attempt: AttemptState, verdict: Verdict) -> None:
    attempt.last_verdict.CopyFrom(verdict)
    attempt.over |= attempt.rounds >= attempts.MOST_ROUNDS or not attempts.could_do_better(verdict)
    if not attempt.HasField("best") or attempts.weakness(verdict) <= attempts.weakness(attempt.best_verdict):
        attempt.best.CopyFrom(attempt.last)
        attempt.best_verdict.CopyFrom(verdict)


def _opined(state: GoalState, event: Event) -> None:
    state.goal.opinion = event.opined.opinion
    _deliver(state)


def _faulted(state: GoalState, event: Event) -> None:
    faulted = event.faulted
    recovery = recovery_from(faulted, state)
    state.faults = state.faults + 1 if recovery is Recovery.RETRY else 0
    if recovery is Recovery.GIVE_UP:
        state.goal.fault.CopyFrom(faulted.fault)
        _finish(state, Status.STATUS_FAILED, [faulted.fault.message])
    elif recovery is not Recovery.RETRY:
        _note_setback(state, f"went on without {faulted.proposer}: {faulted.fault.message}")
        _stop_drafting(state)
        schedule.lane_of(state, faulted.proposer).closed = True
        if recovery is Recovery.ESCALATE:
            _escalate(state, faulted.proposer)


def _out_of_tokens(state: GoalState, event: Event) -> None:
    _stop_drafting(state)
    schedule.lane_of(state, event.out_of_tokens.proposer).closed = True
    state.out_of_tokens = True


def _out_of_time(state: GoalState, event: Event) -> None:
    state.out_of_time = True
    state.limit = ending.time_limit(state)
    for attempt in state.attempts:
        attempt.over = True
    if state.wants_opinion:
        _deliver(state)


def _cancelled(state: GoalState, event: Event) -> None:
    _finish(state, Status.STATUS_CANCELLED, ["cancelled by the user"])


REACTIONS: dict[str, Callable[[GoalState, Event], None]] = {
    "started": _started,
    "keys_missing": _keys_missing,
    "keys_supplied": _keys_supplied,
    "decided": _decided,
    "baseline_taken": _baseline_taken,
    "drafted": _drafted,
    "surveyed": _surveyed,
    "batch_tried": _batch_tried,
    "round_ended": _round_ended,
    "peer_reported": _peer_reported,
    "peer_answered": _peer_answered,
    "compared": _compared,
    "judged": _judged,
    "opined": _opined,
    "faulted": _faulted,
    "out_of_tokens": _out_of_tokens,
    "out_of_time": _out_of_time,
    "cancelled": _cancelled,
}


# Changes that several reactions make


def _add(usage: Usage, spent: Usage) -> None:
    for field, amount in spent.ListFields():
        if field.is_repeated:
            for model, tokens in amount.items():
                getattr(usage, field.name)[model] += tokens
        else:
            setattr(usage, field.name, getattr(usage, field.name) + amount)


def _note_setback(state: GoalState, text: str) -> None:
    if text not in state.setbacks and len(state.setbacks) < MAX_SETBACKS:
        state.setbacks.append(text)


def _stop_drafting(state: GoalState) -> None:
    if state.drafts_left:
        state.drafts_left = 0
        _lead_with_agent(state)


def _lead_with_agent(state: GoalState) -> None:
    """Small edits seldom make new behaviour. Without a test, only the agent has a lead to follow."""
    for lane in state.lanes:
        lane.seconds = 0 if lane.proposer == schedule.AGENT else max(lane.seconds, 1)
        lane.closed |= lane.proposer != schedule.AGENT and not state.HasField("draft")


def _escalate(state: GoalState, proposer: str) -> None:
    """Close a lane, and hand its work to the larger model if there is one."""
    lane = schedule.lane_of(state, proposer)
    lane.closed = True
    present = any(other.proposer == proposer + schedule.LARGER for other in state.lanes)
    if proposer in ASKING and state.spec.models.HasField("larger") and not present:
        state.lanes.add(proposer=proposer + schedule.LARGER, seconds=lane.seconds)


# The ways in which a goal ends


def _conclude(state: GoalState) -> None:
    if (number := attempts.chosen(state)) is not None:
        _conclude_with(state, state.attempts[number])
        return
    if (chosen := ending.final_patch(state)) is None:
        _give_up(state)
        return
    state.final.CopyFrom(chosen)
    # Otherwise it is judged once more: a verdict that rested on the model's own tests does not count.
    if state.HasField("best") and not state.spec.hidden_tests and not state.HasField("draft"):
        _accept(state, state.best_verdict)


def _conclude_with(state: GoalState, attempt: AttemptState) -> None:
    attempt.chosen = True
    state.final.CopyFrom(attempt.best)
    # Otherwise it is judged once more, with the hidden tests or with what its rivals showed.
    is_rejected = attempt.best_verdict.status == Status.STATUS_REJECTED
    if is_rejected or not (state.spec.hidden_tests or attempt.best.doubts):
        _accept(state, attempt.best_verdict)


def _accept(state: GoalState, verdict: Verdict) -> None:
    """Take the verdict on the final patch. A model that is at work anyway may comment on a doubtful one."""
    if ending.is_useless_miss(state, verdict):
        _give_up(state)
    elif ending.chased_no_fault(state, verdict):
        state.goal.evidence.CopyFrom(Evidence(flaky=verdict.evidence.flaky, log=verdict.evidence.log))
        state.goal.findings.extend(f for f in verdict.findings if f.severity == Severity.SEVERITY_NOTE)
        why = "on a second look, the tests that seemed to fail are only slow or flaky"
        _finish(state, Status.STATUS_FAILED, ending.nothing_to_repair(state, why))
    else:
        state.best_verdict.CopyFrom(verdict)
        doubtful = verdict.status == Status.STATUS_NEEDS_REVIEW
        state.wants_opinion = doubtful and state.goal.usage.model_tokens > 0
        if not state.wants_opinion:
            _deliver(state)


def _deliver(state: GoalState) -> None:
    verdict = state.best_verdict
    state.goal.patch = state.final.patch
    state.goal.proposer = state.final.proposer
    state.goal.schema = state.final.kind if state.final.proposer == schedule.SCHEMA else ""
    state.goal.origin = next((s.origin for s in state.policy.schemas if s.id == state.goal.schema), "")
    state.goal.evidence.CopyFrom(verdict.evidence)
    del state.goal.findings[:]
    state.goal.findings.extend([*verdict.findings, *attempts.notes_on(state.final, verdict)])
    _finish(state, verdict.status, ending.reasons_for(state, verdict))


def _give_up(state: GoalState) -> None:
    state.goal.suspects.extend(state.suspects)
    # One that got no further than the unpatched code is not near.
    if (trial := state.nearest.trial).fixed or trial.progress:
        miss = NearestMiss(patch=state.nearest.candidate.patch, test=trial.test, message=trial.message)
        state.goal.nearest_miss.CopyFrom(miss)
    state.ClearField("final")
    failures = attempts.failures(state)
    if message := attempts.failure_of_all(state):
        state.goal.fault.CopyFrom(EnvironmentFault("agent_failed", message).to_fault())
        _finish(state, Status.STATUS_FAILED, [message])
    elif limits := [*ending.token_limit(state), *filter(None, [state.limit])]:
        _finish(state, Status.STATUS_BUDGET_EXCEEDED, [*limits, *failures, *state.setbacks])
    elif failures:
        _finish(state, Status.STATUS_FAILED, [*failures, *state.setbacks])
    else:
        tried = f"no candidate passed ({state.goal.usage.candidates:,} tried), and the proposers have no more"
        _finish(state, Status.STATUS_FAILED, [tried, *state.setbacks])


def _finish(state: GoalState, status: Status.ValueType, reasons: Iterable[str]) -> None:
    state.goal.state = State.STATE_DONE
    state.goal.status = status
    state.goal.reasons[:] = reasons
    state.goal.ClearField("missing_keys")
    state.ClearField("awaited")
    state.ClearField("passing")
    state.ClearField("best")
    state.ClearField("nearest")
    state.goal.attempts.extend(attempts.summaries(state))
    state.ClearField("attempts")
    state.ClearField("attempt_ranking")
    if (surprise := ending.surprise_of(state.goal)) is not None:
        state.goal.surprise = surprise
