"""Finds what has happened on the node since the last look. A look costs the same however long the history."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import takewhile

from genesis_cluster.base.faculty_registry import FACULTY_OFF
from genesis_cluster.client import Client
from genesis_cluster.errors import GenesisError, InputError
from genesis_cluster.frontends.channels import wording
from genesis_cluster.frontends.channels.ledger import Ledger, Mark, Trail
from genesis_cluster.frontends.channels.notice import Notice
from genesis_cluster.frontends.channels.outbox import Outbox
from genesis_cluster.v1.goal_pb2 import Goal, State
from genesis_cluster.v1.trust_pb2 import Action, Phase

UNDER_WAY, WAITING, ENDED = "under way", "waiting", "ended"
FIRST_PAGE = 5
# A goal is stamped a moment before it is stored, so it may appear behind a newer one.
OVERLAP_SECONDS = 30
# Older ones that are unfinished are asked for one by one, in turns of this many.
REVISITS = 25


@dataclass(frozen=True)
class Sighting:
    id: str
    mark: Mark
    notice: Notice | None
    """To be sent on its reaching this stage."""


class News:
    def __init__(self, client: Client, ledger: Ledger, outbox: Outbox) -> None:
        self._client = client
        self._ledger = ledger
        self._outbox = outbox

    def gather(self) -> None:
        client, known = self._client, self._ledger.entries
        goals = _look(
            known.goals,
            map(_sight_goal, client.goals(first_page=FIRST_PAGE)),
            lambda name: _sight_goal(client.show(name)),
        )
        try:
            actions = _look(
                known.actions,
                map(_sight_action, client.actions.audit(first_page=FIRST_PAGE)),
                lambda name: _sight_action(client.actions.get(name)),
            )
        except GenesisError as error:
            # A verdict needs no node, and is news without one.
            if error.code != "node_stopped":
                raise
            actions = []
        with self._ledger.edit() as entries:
            for trail, sightings in ((entries.actions, actions), (entries.goals, goals)):
                for notice in _advance(trail, sightings, entries.since or 0):
                    self._outbox.announce(entries, notice)

    def gather_peers(self) -> None:
        try:
            events = self._client.peers.events()
        except GenesisError as error:
            if error.code != FACULTY_OFF:
                raise
            events = []
        with self._ledger.edit() as entries:
            for event in reversed(events):
                if event.id not in entries.peer_events and event.time.seconds + 1 > (entries.since or 0):
                    self._outbox.announce(entries, wording.about_peer(event))
            entries.peer_events = [event.id for event in events] or entries.peer_events


def _look(trail: Trail, newest_first: Iterable[Sighting], fetch: Callable[[str], Sighting]) -> list[Sighting]:
    """Oldest first."""
    sightings = list(takewhile(lambda each: each.mark.created >= trail.horizon, newest_first))
    older = [(name, mark) for name, mark in trail.marks.items() if mark.created < trail.horizon]
    for name, mark in older[:REVISITS]:
        try:
            sightings.append(fetch(name))
        except InputError:
            # The home now points to another node.
            sightings.append(Sighting(name, Mark(created=mark.created, stage=ENDED), None))
    return sorted(sightings, key=lambda each: each.mark.created)


def _advance(trail: Trail, sightings: list[Sighting], since: float) -> Iterator[Notice]:
    for each in sightings:
        # Put back last, which gives the others their turn to be revisited.
        before = trail.marks.pop(each.id, None)
        trail.marks[each.id] = each.mark
        trail.horizon = max(trail.horizon, each.mark.created - OVERLAP_SECONDS)
        if before:
            is_news = before.stage != each.mark.stage
        else:
            is_news = each.mark.stage != ENDED or each.mark.created >= since
        if is_news and each.notice:
            yield each.notice
    trail.marks = {
        name: mark
        for name, mark in trail.marks.items()
        if mark.stage != ENDED or mark.created >= trail.horizon
    }


def _sight_goal(goal: Goal) -> Sighting:
    # A goal that waits for an approval is told of through that action.
    stage = ENDED if goal.state == State.STATE_DONE else WAITING if goal.missing_keys else UNDER_WAY
    mark = Mark(created=goal.created.ToNanoseconds() / 1e9, stage=stage)
    return Sighting(goal.id, mark, None if stage == UNDER_WAY else wording.about_goal(goal))


def _sight_action(action: Action) -> Sighting:
    stage, notice = ENDED, None
    if action.phase == Phase.PHASE_WAITING:
        stage, notice = WAITING, wording.about_approval(action)
    elif action.phase in (Phase.PHASE_APPROVED, Phase.PHASE_RUNNING):
        stage = UNDER_WAY
    elif action.phase in (Phase.PHASE_SUCCEEDED, Phase.PHASE_FAILED) and _unasked(action):
        notice = wording.about_outcome(action)
    return Sighting(
        action.id, Mark(created=action.history[0].time.ToNanoseconds() / 1e9, stage=stage), notice
    )


def _unasked(action: Action) -> bool:
    """Whether it touched the user's files or accounts with nobody watching."""
    return not (action.on_node or action.name == "notify" or any(each.by_user for each in action.history))
