"""What a tick notices. Each sense yields signals, each with the work that would answer it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from genesis_cluster.base.callers import OWNER
from genesis_cluster.base.secrets.privacy import redact
from genesis_cluster.config import NodeSettings
from genesis_cluster.core.planning.records import SNAPSHOT_SECONDS
from genesis_cluster.faculties.memory.reminders import reminder_of
from genesis_cluster.faculties.mind.services import MindServices
from genesis_cluster.faculties.mind.started_work import DREAM, TIDY, chore, new_goal
from genesis_cluster.faculties.mind.temperament.roles import AILING, CURIOUS, NEEDY
from genesis_cluster.faculties.trust.effectors.desktop import Notify
from genesis_cluster.stored.mind_pb2 import Undertaking, Watch
from genesis_cluster.v1.goal_pb2 import Goal, GoalSpec, State, Status
from genesis_cluster.v1.memory_pb2 import GetOverviewRequest, ListMemoriesRequest
from genesis_cluster.v1.mind_pb2 import Condition
from genesis_cluster.v1.temperament_pb2 import Temperament

HOUR, DAY = 3600, 86400
STALE_SECONDS = HOUR
# Tidying collects snapshots and unloads unused models.
EASED_BY_TIDYING = ("disk", "ram")

AgendaName = Literal["goals", "health"]


@dataclass(frozen=True)
class View:
    """What one tick knows."""

    services: MindServices
    settings: NodeSettings
    now: float
    temperament: Temperament
    goals: Sequence[Goal]
    """The latest, newest first."""
    watches: Mapping[str, Watch]
    schemas_seen: Mapping[str, float]

    def gauge(self, name: str) -> float:
        """An emotion or a need. One that is switched off is zero, so it decides nothing."""
        gauges = (*self.temperament.emotions, *self.temperament.needs)
        return next((gauge.value for gauge in gauges if gauge.name == name), 0.0)


@dataclass(frozen=True)
class Signal:
    kind: str
    subject: str
    text: str
    urgency: float
    work: Undertaking
    again_after: float = 30 * DAY
    """Once acted on, the same kind and subject is ignored for this long."""
    gauge: str = ""
    """The one that raised it."""

    @property
    def key(self) -> str:
        return f"{self.kind} {self.subject}"

    @property
    def is_repair(self) -> bool:
        """The user asked for these by watching, so nothing holds them back."""
        return self.kind == "failing_tests"


def failing_tests(view: View) -> Iterator[Signal]:
    for repo, watch in view.watches.items():
        if watch.shown.condition == Condition.CONDITION_FAILING:
            commit = watch.shown.commit
            work = new_goal(watch.repair, f"start a goal to repair commit {commit[:12]} of {repo}", commit)
            yield Signal("failing_tests", repo, f"tests fail at {commit[:12]} in {repo}", 1, work, 0)


def due_events(view: View) -> Iterator[Signal]:
    if (memory := view.services.memory()) is None:
        return
    for project in sorted(memory.overview(GetOverviewRequest()).projects):
        request = ListMemoriesRequest(project=project)
        request.events_from.FromSeconds(int(view.now - DAY))
        for event in memory.page(request).memories:
            # A little early is better than a tick late. A peer's events are not the user's appointments.
            if event.time.seconds <= view.now + view.settings.mind_seconds and not event.origin:
                text = reminder_of(event)
                subject = f"{project} {event.id} {event.time.seconds}"
                yield Signal("due_event", subject, _line(text), 0.8, _notice(text, f"Project {project}"))


def stale_goals(view: View) -> Iterator[Signal]:
    for goal in view.goals:
        stuck = goal.state in (State.STATE_QUEUED, State.STATE_WAITING)
        if stuck and view.now - goal.created.seconds > STALE_SECONDS:
            text = f"goal {goal.id} is over an hour old, and is not running"
            advice = f"`genesis show {goal.id}` says what it waits for."
            yield Signal("stale_goal", goal.id, text, 0.5, _notice(text, advice))


def worth_retrying(view: View) -> Iterator[Signal]:
    for goal, spec in _failures(view):
        learned = sum(seen > goal.created.ToNanoseconds() / 1e9 for seen in view.schemas_seen.values())
        if learned and spec.faculties.schemas:
            text = f"goal {goal.id} failed, and schemas were learned since: {learned}"
            work = _retry(view, goal, spec, f"retry goal {goal.id} with what was learned since")
            yield Signal("retry", goal.id, text, min(0.3 + 0.05 * learned, 0.65), work)


def unexplored(view: View) -> Iterator[Signal]:
    if view.settings.minds("exploring") and view.gauge("curiosity") > CURIOUS:
        for goal, spec in _failures(view):
            spec.seed += 1
            work = _retry(view, goal, spec, f"retry goal {goal.id} with another seed")
            # By snapshot, since a retry that fails is one more failed goal.
            text = f"goal {goal.id} failed, and another seed is untried"
            yield Signal("exploration", spec.workspace.snapshot, text, 0.2, work, gauge="curiosity")


def low_vitals(view: View) -> Iterator[Signal]:
    for vital in view.temperament.vitals:
        if vital.value < AILING:
            name, urgency = vital.name, 0.9 - vital.value
            text = f"the vital {name} is at {vital.value:.2f}"
            if name in EASED_BY_TIDYING:
                yield Signal("health", f"tidy {name}", text, urgency, chore(TIDY), HOUR, name)
            yield Signal("health", name, text, urgency, _notice(text, "See `genesis mind`."), DAY, name)


def needs(view: View) -> Iterator[Signal]:
    if (upkeep := view.gauge("upkeep")) > NEEDY:
        yield Signal("need", "upkeep", f"upkeep is at {upkeep:.2f}", 0.3, chore(TIDY), HOUR, "upkeep")
    if (knowledge := view.gauge("knowledge")) > NEEDY and view.settings.dreams:
        # A second dream with no goal in between would find nothing new.
        subject = f"knowledge {view.goals[0].id if view.goals else ''}"
        yield Signal(
            "need", subject, f"knowledge is at {knowledge:.2f}", 0.3, chore(DREAM), gauge="knowledge"
        )


@dataclass(frozen=True)
class Sense:
    look: Callable[[View], Iterator[Signal]]
    agenda: AgendaName
    pressing: bool = False
    """It is used at every tick, even while its agenda has backed off."""


SENSES = (
    Sense(failing_tests, "goals", pressing=True),
    Sense(due_events, "goals", pressing=True),
    Sense(stale_goals, "goals"),
    Sense(worth_retrying, "goals"),
    Sense(unexplored, "goals"),
    Sense(low_vitals, "health", pressing=True),
    Sense(needs, "health"),
)


def _failures(view: View) -> Iterator[tuple[Goal, GoalSpec]]:
    """The searches that found nothing, that can be run again, and that no later work has overtaken."""
    latest = {goal.repo: goal for goal in reversed(view.goals)}
    for goal in latest.values():
        failed = goal.status in (Status.STATUS_FAILED, Status.STATUS_BUDGET_EXCEEDED)
        searched = goal.evidence.targets.total and not goal.HasField("fault")
        overtaken = goal.repo in view.watches and view.watches[goal.repo].shown.goal != goal.id
        # A retry's patch may be applied unasked, at a path that a teammate's token chose.
        is_ours = goal.asked_by in ("", OWNER) or goal.repo in view.watches
        if (
            failed
            and searched
            and is_ours
            and not overtaken
            and view.now - goal.created.seconds < SNAPSHOT_SECONDS
        ):
            spec = view.services.planner.spec_of(goal.id)
            # Hidden tests are gone by now, and a patch must not pass for want of them.
            if not spec.hidden_tests:
                yield goal, spec


def _retry(view: View, goal: Goal, spec: GoalSpec, summary: str) -> Undertaking:
    spec.ClearField("models")
    watch = view.watches.get(goal.repo, Watch())
    return new_goal(spec, f"{summary}, without a model", watch.shown.commit)


def _notice(title: str, body: str) -> Undertaking:
    return Undertaking(action=Notify(title=_line(title), body=_line(body)).action())


def _line(text: str) -> str:
    return redact(" ".join(text.replace("\0", " ").split()))[:200]
