"""What is kept of a finished goal: the situation that it began in, and what each proposer made of it."""

import re
from collections.abc import Sequence

from genesis_cluster.core.planning import schedule
from genesis_cluster.core.planning.ending import PASSING, is_solved
from genesis_cluster.core.ports import Problem
from genesis_cluster.core.proposers.failures import failing_tests
from genesis_cluster.core.proposers.rewrite.proposer import kind_of
from genesis_cluster.internal import testing_pb2
from genesis_cluster.stored.goal_pb2 import Event, GoalState
from genesis_cluster.stored.learning_pb2 import Effort, Outcome
from genesis_cluster.v1.goal_pb2 import GoalSpec, Status

_EXCEPTION = re.compile(r"\b[A-Z]\w{0,60}(?:Error|Exception)\b")
_PATCHED = re.compile(r"^\+\+\+ b/([^\t\n]+)", re.MULTILINE)


def failure_of(problem: Problem) -> str:
    for test in failing_tests(problem)[:1]:
        if test.outcome == testing_pb2.OUTCOME_TIMED_OUT:
            return "timeout"
        if test.message.startswith("assert"):
            return "AssertionError"
        if raised := _EXCEPTION.search(test.message):
            return raised[0]
    return "failure"


def model_of(spec: GoalSpec, proposer: str) -> str:
    return next((endpoint.name for endpoint in schedule.endpoints_of(spec, proposer)), "")


def outcome_of(state: GoalState, journal: Sequence[Event]) -> Outcome:
    goal = state.goal
    outcome = Outcome(
        goal=goal.id,
        project=state.spec.project,
        time=goal.created,
        situation=state.policy.situation,
        expectation=goal.expectation,
        status=Status.STATUS_FAILED if goal.status in PASSING and not is_solved(goal) else goal.status,
        usage=goal.usage,
    )
    if is_solved(goal):
        outcome.proposer, outcome.kind = goal.proposer, state.final.kind
        outcome.patched = next(iter(_PATCHED.findall(goal.patch)), "")
    efforts: dict[str, Effort] = {}
    for event in journal:
        batch = event.batch_tried
        if not event.HasField("batch_tried"):
            setattr(
                outcome,
                part := "closing" if efforts else "preparation",
                getattr(outcome, part) + event.spent.seconds,
            )
            continue
        effort = efforts.setdefault(batch.proposer, Effort(proposer=batch.proposer))
        effort.seconds += event.spent.seconds + batch.background_seconds
        effort.tokens += event.spent.model_tokens
        for tried in batch.tried if batch.proposer == schedule.SEARCH else ():
            outcome.exposure[tried.kind] += tried.likelihood
    for name, effort in efforts.items():
        effort.model, effort.solved = model_of(state.spec, name), name == outcome.proposer
        # A patch that the hidden tests refuse ends its proposer's chances as surely as having no more ideas.
        effort.spent = not effort.solved and (
            schedule.lane_of(state, name).closed or name == state.final.proposer
        )
        outcome.efforts.append(effort)
    outcome.askings.extend(asking for event in journal for asking in event.askings)
    for asking in reversed(outcome.askings):
        by_agent = asking.prompt == schedule.AGENT and outcome.proposer.startswith(schedule.AGENT)
        if by_agent or kind_of(asking.prompt, asking.temperature) == outcome.kind:
            asking.successes = 1
            break
    return outcome


def succeeded(outcome: Outcome) -> bool:
    return outcome.status in PASSING
