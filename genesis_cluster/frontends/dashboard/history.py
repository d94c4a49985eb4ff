"""Every goal in brief, for filters and totals. A finished goal never changes, so each is read once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from threading import Lock

from genesis_cluster.client import Client
from genesis_cluster.core.workspace.change import UNAPPLIED_PATCH
from genesis_cluster.frontends.cli.formats.diffs import edited_paths
from genesis_cluster.frontends.cli.formats.summary import is_submitted
from genesis_cluster.frontends.cli.result import judge_of, state_of, status_of
from genesis_cluster.frontends.dashboard.paging import PAGE
from genesis_cluster.frontends.dashboard.spending import Spending
from genesis_cluster.v1.goal_pb2 import Goal, State, Status
from genesis_cluster.v1.planner_pb2 import ListGoalsRequest

TITLE_LENGTH = 200
LONG_PAGE = 1000


@dataclass(frozen=True, slots=True)
class Brief:
    id: str
    title: str
    repo: str
    asked_by: str
    standing: str
    judge: str
    """The peer whose word the standing is. Empty if it is this instance's own."""
    created: float
    done: bool
    submitted: bool
    """It judges a change that was handed in."""
    searched: bool
    """It looked for a patch, and neither a fault nor the user cut that short."""
    by_schema: bool
    candidates: int
    spending: Spending


def brief_of(goal: Goal) -> Brief:
    cut_short = goal.status in (Status.STATUS_UNSPECIFIED, Status.STATUS_CANCELLED) or goal.HasField("fault")
    return Brief(
        id=goal.id,
        title=_title(goal)[:TITLE_LENGTH],
        repo=goal.repo,
        asked_by=goal.asked_by,
        standing=status_of(goal) or state_of(goal),
        judge=(goal.peer.name or goal.peer.id) if judge_of(goal) else "",
        created=goal.created.ToMicroseconds() / 1e6,
        done=goal.state == State.STATE_DONE,
        submitted=is_submitted(goal),
        searched=goal.HasField("expectation") and not cut_short,
        by_schema=bool(goal.schema),
        candidates=goal.usage.candidates,
        spending=Spending.of(goal.usage),
    )


def _title(goal: Goal) -> str:
    """Most repairs have no words of their own, and go by the first test that they fixed."""
    if is_submitted(goal):
        change = goal.change or goal.description.strip().partition("\n")[0] or UNAPPLIED_PATCH
        return f"{change}: {_first_of(paths)}" if (paths := edited_paths(goal.patch)) else change
    if (words := goal.description.strip()) or not (fixed := goal.evidence.fixed):
        return words.partition("\n")[0]
    return _first_of([test.rpartition("::")[2] for test in fixed])


def _first_of(names: Sequence[str]) -> str:
    return f"{names[0]} +{len(names) - 1}" if len(names) > 1 else names[0]


class History:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._known: dict[str, Brief] = {}
        self._lock = Lock()

    def page(self, size: int = PAGE, token: str = "") -> tuple[Sequence[Brief], str]:
        """Straight from the node, so that a first look does not wait for all the rest."""
        request = ListGoalsRequest(page_size=size, page_token=token)
        page = self._client.connection.ask(lambda node: node.planner.ListGoals, request)
        return [brief_of(goal) for goal in page.goals], page.next_page_token

    def all(self) -> list[Brief]:
        """Newest first."""
        with self._lock:
            self._known |= {brief.id: brief for brief in self._changed()}
            return sorted(self._known.values(), key=lambda brief: -brief.created)

    def _changed(self) -> Iterator[Brief]:
        """Back to a goal that is known, and further until each that was unfinished has been seen again."""
        unfinished = {brief.id for brief in self._known.values() if not brief.done}
        briefs, token = self.page()
        while True:
            yield from briefs
            unfinished -= {brief.id for brief in briefs}
            if not token or (briefs[-1].id in self._known and not unfinished):
                return
            briefs, token = self.page(LONG_PAGE, token)
