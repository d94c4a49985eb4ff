"""Each file in scenarios/ holds stories: a goal's spec, then events with what must follow from each."""

import random
from pathlib import Path

import pytest
from google.protobuf import text_format

from genesis_cluster.core.planning.commands import Evaluate, Retry, Search
from genesis_cluster.core.planning.machine import step
from genesis_cluster.core.planning.phases import Phase, phase_of
from genesis_cluster.stored.goal_pb2 import Event, GoalState
from genesis_cluster.v1.goal_pb2 import State, Status

STORIES = [
    story
    for path in sorted(Path(__file__).with_name("scenarios").glob("*.txt"))
    for story in path.read_text().strip().split("\n\n")
]


def read(story):
    title, *lines = story.splitlines()
    state = GoalState(spec={"budget": {"max_seconds": 600}})
    steps = []
    for line in lines:
        if line.startswith("given "):
            text_format.Merge(line.removeprefix("given "), state)
        elif line.startswith("  -> "):
            steps[-1][1] = line.removeprefix("  -> ")
        else:
            steps.append([text_format.Parse(line, Event()), None])
    return title, state, steps


def spell(command):
    match command:
        case Retry(work, delay):
            return f"after {delay:g} s, {spell(work)}"
        case Search(proposer, cold, meanwhile, most):
            extras = ", cold" * cold + f", and {meanwhile} meanwhile" * bool(meanwhile)
            return f"search with {proposer}{extras}" + f", {most} at most" * bool(most)
        case Evaluate(candidate, final):
            return f"evaluate {candidate.patch}" + " as final" * final
    return type(command).__name__


def outcome(state, command):
    if command:
        return spell(command)
    goal = state.goal
    if goal.state != State.STATE_DONE:
        return State.Name(goal.state).removeprefix("STATE_").lower()
    status = Status.Name(goal.status).removeprefix("STATUS_").lower()
    return f"done: {' '.join(filter(None, [status, goal.patch, goal.fault.code]))}"


@pytest.mark.parametrize("story", STORIES, ids=lambda story: story.splitlines()[0].strip("# "))
def test_story(story):
    _, state, steps = read(story)
    assert steps[-1][1]
    for event, expected in steps:
        before = state.SerializeToString()
        after, command = step(state, event)
        assert state.SerializeToString() == before
        assert expected in (None, outcome(after, command)), text_format.MessageToString(event)
        state = after


def test_a_restart_at_any_point_asks_for_the_same_work_again():
    for story in STORIES:
        _, state, steps = read(story)
        for event, _ in steps:
            state, command = step(state, event)
            if command:
                work = command.work if isinstance(command, Retry) else command
                assert step(state, Event(started={}))[1] == work


def test_the_stories_pass_through_every_phase_that_can_be_stored():
    phases = set()
    for story in STORIES:
        _, state, steps = read(story)
        for event, _ in steps:
            state, _ = step(state, event)
            phases.add(phase_of(state))
    assert phases == set(Phase) - {Phase.CONCLUDE}


def test_nothing_changes_a_goal_that_has_ended():
    events = [event for story in STORIES for event, _ in read(story)[2]]
    ended, _ = step(GoalState(), Event(cancelled={}))
    for event in random.Random(0).sample(events, 40):
        assert step(ended, event) == (ended, None)
