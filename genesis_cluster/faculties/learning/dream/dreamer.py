"""Runs one dream at a time, in small steps. Each is followed by a checkpoint, and gives way to goals."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from threading import Condition, Event, Thread

from genesis_cluster.base.storage.database import Database
from genesis_cluster.base.storage.table import Table
from genesis_cluster.base.telemetry import metrics
from genesis_cluster.core.planning.faults import as_genesis_errors
from genesis_cluster.core.proposers.schemas.pattern import in_words
from genesis_cluster.errors import GenesisError
from genesis_cluster.faculties.learning.dream.priors import priors_from
from genesis_cluster.faculties.learning.dream.reflection import Changes, Reflection
from genesis_cluster.faculties.learning.experience import Experience
from genesis_cluster.faculties.learning.schemas.library import Library
from genesis_cluster.faculties.learning.schemas.mining import learn
from genesis_cluster.faculties.memory.store import MemoryStore
from genesis_cluster.internal.consolidation_pb2 import ConsolidateRequest
from genesis_cluster.stored.learning_pb2 import DreamState, Insights
from genesis_cluster.v1 import dream_pb2 as pb
from genesis_cluster.v1.memory_pb2 import GetOverviewRequest, ListConflictsRequest

log = logging.getLogger(__name__)

DREAMS_KEPT = 100
NAMED_PER_CHANGE = 5
PAUSE_SECONDS = 0.5
WAITING = "waiting for goals to end"


@dataclass(frozen=True)
class DreamServices:
    memory: MemoryStore
    experience: Experience
    library: Library
    busy: Callable[[], bool]


class Dreamer:
    def __init__(self, path: Path, services: DreamServices) -> None:
        self._services = services
        self._database = Database(path)
        self._dreams = Table(self._database, "dreams", DreamState)
        self._written = Table(self._database, "insights", Insights)
        self._changed = Condition()
        self._closed = Event()
        self._thread: Thread | None = None
        self._fault: GenesisError | None = None
        self._wanted = 0
        """The number of the last dream that was asked for."""

    def start(self, fresh: bool) -> int:
        """The number of the dream to wait for. A `fresh` one begins after this call, so misses nothing."""
        with self._changed:
            last = self._last().dream
            unfinished = last.number and not last.HasField("ended")
            self._wanted = max(self._wanted, last.number + (fresh or not unfinished))
            self._go_on()
            return self._wanted

    def resume(self) -> None:
        """Finish the dream that a crash interrupted, if there is one."""
        with self._changed:
            if (last := self._last().dream).number and not last.HasField("ended"):
                self._wanted = max(self._wanted, last.number)
                self._go_on()

    def wait(self, number: int, seconds: float) -> pb.Dream:
        """The dream at its next change; until it has begun, the one before it."""
        with self._changed:
            if self._fault:
                fault, self._fault = self._fault, None
                raise fault
            if not (self._dreams.get(_key(number)) or DreamState()).dream.HasField("ended"):
                self._wanted = max(self._wanted, number)
                self._go_on()
                self._changed.wait(seconds)
            return (self._dreams.get(_key(number)) or self._last()).dream

    def history(self) -> pb.ListDreamsResponse:
        return pb.ListDreamsResponse(dreams=[state.dream for state in self._dreams.last(DREAMS_KEPT)])

    def learn(self, request: pb.LearnRequest) -> pb.LearnResponse:
        return learn(request, self._services.library)

    def close(self) -> None:
        self._closed.set()
        if thread := self._thread:
            thread.join()
        self._database.close()

    def _go_on(self) -> None:
        if self._thread is None:
            self._fault = None
            self._thread = Thread(target=self._run, name="dream", daemon=True)
            self._thread.start()

    def _run(self) -> None:
        try:
            with as_genesis_errors():
                while state := self._next_dream():
                    for _ in self._steps(state):
                        if not self._checkpoint(state):
                            return
        except GenesisError as error:
            metrics.DREAMS.note(label="interrupted")
            log.warning("the dream stopped, and will go on next time: %s", error)
            with self._changed:
                self._fault, self._thread = error, None
                self._changed.notify_all()

    def _next_dream(self) -> DreamState | None:
        with self._changed:
            state = self._last()
            if state.dream.number and not state.dream.HasField("ended"):
                return state
            if state.dream.number >= self._wanted:
                self._thread = None
                return None
        projects = sorted(self._services.memory.overview(GetOverviewRequest()).projects)
        state = DreamState(dream=pb.Dream(number=state.dream.number + 1), projects=projects)
        state.dream.started.GetCurrentTime()
        self._dreams.delete(_key(state.dream.number - DREAMS_KEPT))
        return state

    def _checkpoint(self, state: DreamState) -> bool:
        """Says whether to go on."""
        if not state.dream.HasField("ended") and self._services.busy():
            activity, state.dream.activity = state.dream.activity, WAITING
            self._save(state)
            while self._services.busy() and not self._closed.wait(PAUSE_SECONDS):
                pass
            state.dream.activity = activity
        self._save(state)
        return not self._closed.is_set()

    def _save(self, state: DreamState) -> None:
        with self._changed:
            self._dreams.put(_key(state.dream.number), state)
            self._changed.notify_all()

    def _steps(self, state: DreamState) -> Iterator[None]:
        """Goes on from wherever `state` stands. A step that is done twice changes nothing the second time."""
        dream, experience = state.dream, self._services.experience
        yield
        outcomes = experience.outcomes()
        # An insight is this instance's own word, so it names a peer's schema and does not quote it.
        schemas = {each.id: in_words(each) for each in self._services.library.all() if not each.origin}

        def reflect(project: str) -> Iterator[Changes]:
            own = [outcome for outcome in outcomes if outcome.project == project]
            return Reflection(self._services.memory, project, self._written).run(own, schemas)

        phases: list[tuple[str, Callable[[str], Iterator[Changes]]]] = [
            ("looking for contradictions", lambda project: self._compare(project, dream)),
            ("merging and fading memories", lambda project: self._consolidate(project, state)),
            ("drawing conclusions", reflect),
        ]
        while state.projects:
            activity, phase = phases[state.step]
            dream.activity = f"{state.projects[0]}: {activity}"
            for changes in phase(state.projects[0]):
                for change, memory_id in changes:
                    dream.changes[change] += 1
                    if dream.changes[change] <= NAMED_PER_CHANGE:
                        dream.memories.add(change=change, project=state.projects[0], id=memory_id)
                yield
            state.step = (state.step + 1) % len(phases)
            del state.projects[: not state.step]
            yield
        old, new = experience.priors().families, priors_from(outcomes)
        if moved := {name for name, _ in set(old.items()) ^ set(new.families.items())}:
            experience.set_priors(new)
            dream.changes["priors"] = len(moved)
            dream.priors.update({name: new.families.get(name, 1) for name in moved})
        dream.activity = ""
        dream.ended.GetCurrentTime()
        metrics.DREAMS.note(label="ended")
        yield

    def _compare(self, project: str, dream: pb.Dream) -> Iterator[Changes]:
        while (found := self._services.memory.conflicts(ListConflictsRequest(project=project))).incomplete:
            yield []
        dream.conflicts += len(found.conflicts)

    def _consolidate(self, project: str, state: DreamState) -> Iterator[Changes]:
        while True:
            done = self._services.memory.consolidate(
                ConsolidateRequest(project=project, page_token=state.page_token)
            )
            state.page_token = done.next_page_token
            yield [("merged", name) for name in done.merged] + [("faded", name) for name in done.faded]
            if not state.page_token:
                return

    def _last(self) -> DreamState:
        return next(iter(self._dreams.last(1)), DreamState())


def _key(number: int) -> str:
    return f"{number:010d}"
