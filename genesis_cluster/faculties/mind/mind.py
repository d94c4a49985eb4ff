"""The tick: sense, let the signals compete, and propose work for the winners. It uses no model."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from threading import RLock

from genesis_cluster.base.secrets.privacy import redact
from genesis_cluster.base.storage.database import Database
from genesis_cluster.base.storage.table import Table
from genesis_cluster.config import NodeSettings
from genesis_cluster.errors import GenesisError, InputError
from genesis_cluster.faculties.memory.reminders import without_any_event, without_events
from genesis_cluster.faculties.mind import agendas, attention
from genesis_cluster.faculties.mind.services import MindServices
from genesis_cluster.faculties.mind.signals import SENSES, AgendaName, Signal, View
from genesis_cluster.faculties.mind.started_work import SOURCE, START_GOAL, StartedWork
from genesis_cluster.faculties.mind.temperament.roles import NEEDY
from genesis_cluster.faculties.mind.watches import Watches
from genesis_cluster.stored.mind_pb2 import MindState
from genesis_cluster.v1 import mind_pb2 as pb
from genesis_cluster.v1.memory_pb2 import Memory
from genesis_cluster.v1.planner_pb2 import ListGoalsRequest
from genesis_cluster.v1.temperament_pb2 import Decision
from genesis_cluster.v1.trust_pb2 import Action, ListActionsRequest, Phase

log = logging.getLogger(__name__)

AGENDAS: tuple[AgendaName, ...] = ("goals", "health")
GOALS_SEEN = 100
DECISIONS_KEPT = 20
SIGNALS_SHOWN = 50
# Whoever approves an action, or asks for one, usually performs it at once and wants to see the outcome.
HEAD_START_SECONDS = 10
_STATE = "state"


class Mind:
    def __init__(self, path: Path, settings: NodeSettings, services: MindServices) -> None:
        self._settings = settings
        self._services = services
        self._database = Database(path)
        self._table = Table(self._database, "state", MindState)
        self._state = self._table.get(_STATE) or MindState()
        self._watches = Watches(self._database)
        self._work = StartedWork(self._database, services, self._watches, self._record)
        self._lock = RLock()
        status = self._state.status
        kept = {agenda.name: agenda for agenda in status.agendas}
        status.ClearField("agendas")
        status.agendas.extend(
            kept.get(name, pb.Agenda(name=name)) for name in AGENDAS if settings.minds(name)
        )

    def status(self) -> pb.MindStatus:
        status = pb.MindStatus(watches=self.watches())
        with self._lock:
            status.MergeFrom(self._state.status)
        return status

    def tick(self, asked: bool = False) -> None:
        """If the user `asked` for it, every agenda has a turn."""
        with self._changing():
            self.follow()
            view, status = self._look(), self._state.status
            period = self._settings.mind_seconds
            turns = [each for each in status.agendas if asked or agendas.has_turn(each, view.now, period)]
            self._reflect(view, self._sense(view, [agenda.name for agenda in turns]))
            # A signal that was passed over is to compete again in the next tick.
            for agenda in () if self._state.passed_over else turns:
                if added := agendas.back_off(agenda, view.now, period, view.gauge("satisfaction")):
                    text = f"the {agenda.name} agenda backed off for {added * period:g} s longer"
                    self._services.gauges.note_decision("satisfaction", text)
            status.ticks += 1
            status.last_tick.FromSeconds(int(view.now))

    def follow(self) -> None:
        """Move on whatever was proposed earlier."""
        with self._changing():
            for work in self._work.all():
                self._work.follow(work)

    def under_way(self) -> list[str]:
        """The names of the actions that its work has reached."""
        return [work.action.name for work in self._work.all()]

    def watches(self) -> list[pb.WatchedRepo]:
        return [watch.shown for watch in self._watches.all().values()]

    def watch(self, request: pb.WatchRepoRequest) -> pb.WatchedRepo:
        if not self._settings.minds("goals"):
            raise InputError(
                "mind_off",
                "nothing would be repaired, since the mind's goals agenda is off\n"
                "Take it out of the setting mind_without, then run `genesis down`.",
            )
        with self._changing():
            shown = self._watches.add(request)
            self._work.supersede(request.repo, "the watch began afresh")
            return shown

    def unwatch(self, repo: str) -> None:
        with self._changing():
            self._watches.find(repo)
            self._work.supersede(repo, "the watch ended")
            self._watches.remove(repo)

    def report_commit(self, request: pb.ReportCommitRequest) -> pb.WatchedRepo:
        with self._changing():
            self._work.follow_offers(request.repo)
            if self._watches.report(request):
                if request.condition == pb.CONDITION_CHECKING:
                    self._work.supersede(request.repo, f"commit {request.commit[:12]} superseded it")
                else:
                    if request.note:
                        self._record(f"{request.repo}: {request.note}")
                    self.tick()
            return self._watches.find(request.repo).shown

    def errands(self, repo: str) -> pb.Errands:
        """What the repository's watcher is to do."""
        if (watch := self._watches.get(repo)) is None:
            return pb.Errands()
        errands = pb.Errands(watch=watch.shown)
        if watch.shown.condition == pb.CONDITION_REPAIRING and watch.shown.goal:
            errands.missing_keys.extend(self._services.planner.get(watch.shown.goal).missing_keys)
        # Another repository's watcher may be on another machine.
        others = {each.action for each in self.watches() if each.repo != repo}
        for action in self._services.gate.page(ListActionsRequest(open=True)).actions:
            if action.id not in others and self._is_left_to_watchers(action):
                errands.actions.append(action)
        return errands

    def remove_reminders(self, forgotten: Sequence[Memory]) -> None:
        with self._changing():
            self._services.gate.remove_reminders(forgotten)
            self._work.remove_reminders(forgotten)
            for signal in self._state.status.signals:
                signal.text = without_events(signal.text, forgotten)
            for decision in self._state.status.decisions:
                decision.text = without_events(decision.text, forgotten)
        self._database.erase_deleted()

    def close(self) -> None:
        with self._lock:
            self._database.close()

    def _look(self) -> View:
        services, state, now = self._services, self._state, self._services.clock()
        goals = list(services.planner.page(ListGoalsRequest(page_size=GOALS_SEEN)).goals)
        watches = self._watches.all()
        seen = {schema.id: state.schemas_seen.get(schema.id, now) for schema in services.library.in_use()}
        state.ClearField("schemas_seen")
        state.schemas_seen.update(seen)
        latest = next((f"{goal.id} {goal.state}" for goal in goals if goal.id not in state.own_goals), "")
        commits = [watch.shown.commit for watch in watches.values()]
        if (news := f"{latest} {max(seen.values(), default=0)} {commits}") != state.news:
            state.news = news
            for agenda in state.status.agendas:
                agendas.rouse(agenda)
        return View(services, self._settings, now, services.gauges.temperament(), goals, watches, seen)

    def _sense(self, view: View, turns: Sequence[str]) -> list[Signal]:
        handled, signals = self._state.handled, list[Signal]()
        for key in [key for key, until in handled.items() if until <= view.now]:
            del handled[key]
        for sense in SENSES:
            if self._settings.minds(sense.agenda) and (sense.pressing or sense.agenda in turns):
                try:
                    signals += [signal for signal in sense.look(view) if signal.key not in handled]
                except GenesisError as error:
                    # A memory that cannot be read must not stand in the way of a repair.
                    log.warning("the mind could not look for %s: %s", sense.look.__name__, error)
        return signals

    def _reflect(self, view: View, signals: list[Signal]) -> None:
        state, passed_over = self._state, dict(self._state.passed_over)
        outcomes = {signal.key: reason for signal in signals if (reason := self._hold(view, signal))}
        reflection, free = attention.WITHOUT_ATTENTION, [each for each in signals if each.key not in outcomes]
        if self._settings.minds("attention"):
            reflection, free = attention.compete(free, passed_over)
        state.ClearField("passed_over")
        for place, signal in enumerate(free):
            if signal.is_repair or reflection.signals is None or place < reflection.signals:
                outcomes[signal.key] = self._act(view, signal, reflection)
            else:
                outcomes[signal.key] = "passed over for a more salient one"
                state.passed_over[signal.key] = passed_over.get(signal.key, 0) + 1
        state.status.depth = reflection.depth if free else pb.DEPTH_UNSPECIFIED
        shown = [
            pb.Signal(
                kind=signal.kind,
                text=signal.text,
                salience=attention.salience(signal, passed_over),
                outcome=outcomes[signal.key],
            )
            for signal in signals
        ]
        state.status.ClearField("signals")
        state.status.signals.extend(sorted(shown, key=lambda signal: -signal.salience)[:SIGNALS_SHOWN])

    def _hold(self, view: View, signal: Signal) -> str:
        """Why a need keeps the signal from being acted on, if one does."""
        if signal.is_repair:
            return ""
        # A low vital makes for a need of rest, and tidying is its cure.
        laborious = signal.work.action.on_node and signal.kind != "health"
        for need, applies in (("guidance", True), ("rest", laborious)):
            if applies and view.gauge(need) > NEEDY:
                self._services.gauges.note_decision(
                    need, f"put off: {without_any_event(signal.work.action.summary)}"
                )
                return f"put off, for the need of {need}"
        return ""

    def _act(self, view: View, signal: Signal, reflection: attention.Reflection) -> str:
        work, state = signal.work, self._state
        if work.action.name == START_GOAL and not signal.is_repair:
            if self._services.planner.busy() or START_GOAL in self.under_way():
                return "put off until no other goal runs"
            work.spec.budget.max_seconds = reflection.retry_seconds
        try:
            action = self._work.propose(work)
        except GenesisError as error:
            return f"could not be proposed: {error.message.splitlines()[0]}"
        state.handled[signal.key] = view.now + signal.again_after
        if action.name == START_GOAL:
            state.own_goals[:] = [work.id, *state.own_goals][:GOALS_SEEN]
        if signal.gauge:
            self._services.gauges.note_decision(signal.gauge, f"proposed to {action.summary}")
        return f"proposed action {action.id}"

    def _is_left_to_watchers(self, action: Action) -> bool:
        if action.phase != Phase.PHASE_APPROVED or action.on_node:
            return False
        approval = action.history[-1]
        unattended = action.source == SOURCE and not approval.by_user
        return unattended or self._services.clock() - approval.time.seconds > HEAD_START_SECONDS

    def _record(self, text: str) -> None:
        decision = Decision(text=redact(" ".join(text.split()))[:500])
        decision.time.FromSeconds(int(self._services.clock()))
        decisions = self._state.status.decisions
        decisions.insert(0, decision)
        del decisions[DECISIONS_KEPT:]
        log.info("%s", without_any_event(decision.text))

    @contextmanager
    def _changing(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            finally:
                if self._state != self._table.get(_STATE):
                    self._table.put(_STATE, self._state)
