"""Lets the temperament have its say in each goal's policy."""

import logging
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from genesis_cluster.base.home import Home
from genesis_cluster.base.secrets.privacy import redact
from genesis_cluster.base.storage.database import Database
from genesis_cluster.config import NodeSettings
from genesis_cluster.core.planning.records import Records
from genesis_cluster.core.ports import Problem
from genesis_cluster.errors import InputError
from genesis_cluster.faculties.learning.experience import Experience
from genesis_cluster.faculties.mind.temperament import conditions, gauges, immune, impressions
from genesis_cluster.faculties.mind.temperament.diary import DiaryStore
from genesis_cluster.faculties.mind.temperament.leaning import IMMUNE, Leaning
from genesis_cluster.faculties.mind.temperament.narrative import narrate
from genesis_cluster.faculties.mind.temperament.roles import ROLES
from genesis_cluster.faculties.trust.gate import Gate
from genesis_cluster.stored.goal_pb2 import GoalState, Policy
from genesis_cluster.stored.temperament_pb2 import Showing
from genesis_cluster.v1.temperament_pb2 import Gauge, Quarantine, Temperament
from genesis_cluster.v1.trust_pb2 import Action

log = logging.getLogger(__name__)


class TemperamentAdvisor:
    def __init__(
        self,
        home: Home,
        settings: NodeSettings,
        database: Database,
        experience: Experience,
        records: Records,
        gate: Gate,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self._home = home
        self._settings = settings
        self._experience = experience
        self._goals = records.goals
        self._gate = gate
        self._clock = clock
        self._diary_store = DiaryStore(database)

    def advise(self, state: GoalState, problem: Problem) -> Policy:
        if self._concerns(state) and state.spec.faculties.mind:
            with _harmlessly("steer", state):
                return self._steered(state, problem)
        return self._experience.advise(state, problem)

    def review(self, state: GoalState) -> None:
        if self._concerns(state):
            with _harmlessly("review", state):
                journal = self._goals.journal(state.goal.id)
                ending = impressions.of_ending(state, journal)
                self._diary_store.enter(ending, impressions.showings(state, journal), self._clock())
        self._experience.review(state)

    def note_use(self, state: GoalState, undone: bool) -> str:
        goal, now = state.goal, self._clock()
        with _harmlessly("note the use of", state):
            if self._concerns(state) and (use := impressions.of_use(state, undone, now)):
                showing = Showing(occasion=goal.id, time=now, failure="the user undid its patch" * undone)
                self._diary_store.enter(use, [(f"schema:{goal.schema}", showing)] if goal.schema else [], now)
        return self._experience.note_use(state, undone)

    def temperament(self) -> Temperament:
        now, actions = self._clock(), conditions.latest_actions(self._gate)
        measured = conditions.measure(self._home, self._goals, self._settings.max_queue, self._gate, actions)
        diary = self._diary_store.diary
        past = list(diary.impressions)
        met = {name: decision.time.ToNanoseconds() / 1e9 for name, decision in diary.decisions.items()}
        temperament = Temperament(
            emotions=self._shown(gauges.emotions(past, now)),
            vitals=self._shown(gauges.vitals(past, measured, now)),
            needs=self._shown(gauges.needs(past, measured, met, now)),
            energy=self._shown({"energy": gauges.energy(past, now)})[0],
            quarantined=self._quarantines(actions, now),
            immune=diary.decisions.get(IMMUNE),
        )
        if self._settings.minds("narrative"):
            temperament.narrative = narrate(past, temperament, now)
        return temperament

    def note_decision(self, gauge: str, text: str) -> None:
        """For `upkeep` and `knowledge`, this also says that the need has been met."""
        if gauge not in ROLES:
            raise InputError("unknown_gauge", f"there is no gauge {gauge[:64]!r}\n`genesis mind` lists them.")
        self._diary_store.note_decisions({gauge: redact(text)}, self._clock())

    def release(self, subject: str) -> Temperament:
        """End a quarantine."""
        if subject not in (each.subject for each in self.temperament().quarantined):
            raise InputError(
                "not_quarantined", f"{subject[:100]!r} is not quarantined\n`genesis mind` lists what is."
            )
        self._diary_store.release(subject, self._clock())
        return self.temperament()

    def _concerns(self, state: GoalState) -> bool:
        return self._settings.mind and not state.experiment

    def _steered(self, state: GoalState, problem: Problem) -> Policy:
        now, past = self._clock(), list(self._diary_store.diary.impressions)
        readings = self._shown(gauges.emotions(past, now) | {"energy": gauges.energy(past, now)})
        is_heeded = state.spec.faculties.temperament
        values = {gauge.name: gauge.value if is_heeded else ROLES[gauge.name].neutral for gauge in readings}
        quarantines = self._quarantines(conditions.latest_actions(self._gate), now)
        leaning = Leaning(state, values, [each.subject for each in quarantines])
        policy = self._experience.advise(state, problem, leaning.admits)
        if other := leaning.rearranged(policy.lanes):
            self._experience.replan(state, policy, *other)
        leaning.restrict(policy)
        self._diary_store.note_decisions(leaning.decisions, now)
        return policy

    def _shown(self, values: Mapping[str, float]) -> list[Gauge]:
        """One that is switched off reads neutral, so that whoever acts on it need not know of switches."""
        shown = []
        for name, value in values.items():
            role = ROLES[name]
            gauge = Gauge(
                name=name, value=value, steers=role.steers, last=self._diary_store.diary.decisions.get(name)
            )
            if role.faculty and not self._settings.minds(role.faculty):
                gauge.value, gauge.steers = role.neutral, f"nothing, with `{role.faculty}` off"
            elif off := [each for each in role.through if not self._settings.minds(each)]:
                gauge.steers += f", but `{off[0]}` is off"
            shown.append(gauge)
        return shown

    def _quarantines(self, actions: Sequence[Action], now: float) -> list[Quarantine]:
        if not self._settings.minds("immune"):
            return []
        self._diary_store.enter(None, immune.tool_showings(actions), now)
        return immune.quarantines(self._diary_store.diary.charts, now)


@contextmanager
def _harmlessly(verb: str, state: GoalState) -> Iterator[None]:
    """A goal can do without the mind."""
    try:
        yield
    except Exception:
        log.exception("the mind could not %s goal %s", verb, state.goal.id)
