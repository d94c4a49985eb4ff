"""Bugs to plant, which show what the simulation can catch. Each changes one function, in memory only."""

import importlib
import inspect
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from types import CodeType


@dataclass(frozen=True)
class Plant:
    function: str
    """As `module:name`, within `genesis_cluster`."""
    right: str
    wrong: str

    def apply(self) -> None:
        module_name, _, name = self.function.partition(":")
        module = importlib.import_module(f"genesis_cluster.{module_name}")
        function = inspect.unwrap(reduce(getattr, name.split("."), module))  # type: ignore[arg-type]
        if (source := inspect.getsource(function)).count(self.right) != 1:
            raise LookupError(f"{self.function} has changed, and no longer has {self.right!r} once")
        changed = inspect.getsource(module).replace(source, source.replace(self.right, self.wrong))
        whole = compile(changed, inspect.getfile(module), "exec")
        function.__code__ = next(code for code in _within(whole) if code.co_qualname == name)


def _within(code: CodeType) -> Iterator[CodeType]:
    for each in code.co_consts:
        if isinstance(each, CodeType):
            yield each
            yield from _within(each)


PLANTS = {
    # Unsynced and torn writes
    "store-without-sync": Plant("base.storage.environment:open_lmdb", "mode=0o600", "mode=0o600, sync=False"),
    "header-without-sync": Plant(
        "base.storage.environment:open_lmdb", "mode=0o600", "mode=0o600, metasync=False"
    ),
    # Crashes
    "checkpoint-in-two-commits": Plant(
        "base.storage.goals:GoalStore.checkpoint",
        "            self._states.put(state.goal.id, state, transaction)\n",
        "        with self._database.write() as transaction:\n"
        "            self._states.put(state.goal.id, state, transaction)\n",
    ),
    "episode-struck-off-first": Plant(
        "core.planning.episodes:Episodes._remember",
        "self._memory.import_(",
        "self._records.goals.episode_written(state.goal.id); self._memory.import_(",
    ),
    "cursor-moved-before-storing": Plant(
        "peers.inbox:Inbox.store",
        "self._deliver(peer, arrivals, [], routes)",
        "self._move(peer, batch.end, outcomes); self._deliver(peer, arrivals, [], routes)",
    ),
    # Full disks
    "full-disk-passed-over": Plant(
        "faculties.memory.shards:Shards._apply",
        "self.all[number].apply(write)",
        "_attempt(self.all[number].apply, write)",
    ),
    "state-changed-before-storing": Plant(
        "core.planning.goal_run:GoalRun.record",
        "state, command = step(self.state, event)",
        "state, command = step(self.state, event); self.state = state",
    ),
    # Repeated and racing calls
    "second-submit-starts-again": Plant(
        "core.planning.planner:Planner.take_on", "self.records.goals.get(state.goal.id)", "None"
    ),
    "episode-without-an-id": Plant("core.planning.episodes:episode_of", "id=episode_id(goal.id),", ""),
    "journal-entry-overwritten": Plant("base.storage.goals:GoalStore.checkpoint", "return False", "pass"),
    "lent-goal-under-a-new-id": Plant(
        "peers.protocol.lender:Lender._start", "self._id_of(goal)", 'self._id_of(f"{goal} {now}")'
    ),
    # Silent loss
    "silence-never-noticed": Plant("peers.wire:Wire._next", "timeout(SILENCE_SECONDS)", "timeout(None)"),
    # Clock jumps
    "numbers-from-the-clock-alone": Plant(
        "peers.sequence:Sequence._append", "max(last + 1, time.time_ns() // 1000)", "time.time_ns() // 1000"
    ),
}
