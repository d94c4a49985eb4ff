"""What a finished goal's journal says of the goal, and of the models and schemas that had a part in it."""

from collections.abc import Iterator, Sequence

from genesis_cluster.core.planning import schedule
from genesis_cluster.core.planning.ending import PASSING, is_solved
from genesis_cluster.stored.goal_pb2 import Event, GoalState, StoredCandidate
from genesis_cluster.stored.temperament_pb2 import Impression, Showing
from genesis_cluster.v1.goal_pb2 import Status

TITLE_LENGTH = 60
# A refused key or a prompt that is too long is not the model's fault, nor are broken tests the sandbox's.
MODEL_FAULTS = {
    "model_busy",
    "model_load_failed",
    "model_quota",
    "model_unavailable",
    "model_unknown",
    "model_unreachable",
}
SANDBOX_FAULTS = {
    "actor_unavailable",
    "no_sandbox",
    "no_workers",
    "sandbox_failed",
    "worker_differs",
    "worker_restarted",
}


def of_ending(state: GoalState, journal: Sequence[Event]) -> Impression:
    goal = state.goal
    impression = _about(state, _kind_of(state), _end_of(journal))
    impression.surprise = goal.surprise if impression.kind else 0
    impression.seconds, impression.tokens = goal.usage.seconds, goal.usage.model_tokens
    if failures := _model_failures(state, journal):
        impression.models_worked = not any(failures.values())
    if any(event.faulted.fault.code in SANDBOX_FAULTS and not event.faulted.proposer for event in journal):
        impression.sandboxes_worked = False
    elif goal.usage.sandbox_runs:
        impression.sandboxes_worked = True
    return impression


def of_use(state: GoalState, undone: bool, now: float) -> Impression | None:
    """None unless the patch is one that Genesis found and vouched for."""
    if _kind_of(state) != Impression.KIND_SOLVED:
        return None
    return _about(state, Impression.KIND_UNDONE if undone else Impression.KIND_APPLIED, now)


def showings(state: GoalState, journal: Sequence[Event]) -> list[tuple[str, Showing]]:
    """A schema whose candidate fails its trial merely does not fit the goal, and has no showing."""
    failures = {f"model:{name}": failure for name, failure in _model_failures(state, journal).items()}
    for candidate in _refused(state, journal):
        if candidate.proposer == schedule.SCHEMA:
            failures[f"schema:{candidate.kind}"] = "the evaluator refused its patch"
    if state.goal.schema and state.goal.status in PASSING:
        failures[f"schema:{state.goal.schema}"] = ""
    return [
        (subject, Showing(occasion=state.goal.id, time=_end_of(journal), failure=failure))
        for subject, failure in failures.items()
    ]


def _about(state: GoalState, kind: Impression.Kind.ValueType, time: float) -> Impression:
    goal = state.goal
    title = " ".join(goal.description[: 4 * TITLE_LENGTH].split())[:TITLE_LENGTH]
    return Impression(
        kind=kind, time=time, goal=goal.id, project=state.spec.project, title=title, proposer=goal.proposer
    )


def _kind_of(state: GoalState) -> Impression.Kind.ValueType:
    goal = state.goal
    # Only a search that ran its course has a surprise. And a refusal by hidden tests must not guide the next.
    if not goal.HasField("surprise") or (state.spec.hidden_tests and goal.status == Status.STATUS_REJECTED):
        return Impression.KIND_UNSPECIFIED
    return Impression.KIND_SOLVED if is_solved(goal) else Impression.KIND_UNSOLVED


def _end_of(journal: Sequence[Event]) -> float:
    return journal[-1].time.ToNanoseconds() / 1e9


def _model_failures(state: GoalState, journal: Sequence[Event]) -> dict[str, str]:
    """For each model that was called: what went wrong, or nothing if it answered even once."""
    answered = {asking.model for event in journal for asking in event.askings}
    # Failover leaves no fault in the journal. But if a model answered, those before it were asked first.
    order = sorted(
        (endpoint.name for endpoint in state.spec.models.endpoints),
        key=lambda name: f"model:{name}" in state.policy.quarantined,
    )
    reached = next((place for place, name in enumerate(order) if name in answered), 0)
    failures = dict.fromkeys(order[:reached], "a fallback had to answer for it")
    for faulted in (event.faulted for event in journal):
        if faulted.proposer and faulted.fault.code in MODEL_FAULTS:
            for endpoint in schedule.endpoints_of(state.spec, faulted.proposer):
                failures[endpoint.name] = "it did not answer"
    return failures | dict.fromkeys(answered, "")


def _refused(state: GoalState, journal: Sequence[Event]) -> Iterator[StoredCandidate]:
    """A verdict names no patch: it is on the first in line. With hidden tests, the last verdict is theirs."""
    verdicts = [event for event in journal if event.HasField("judged")]
    secret = verdicts[-1] if verdicts and state.spec.hidden_tests else None
    line: list[StoredCandidate] = []
    for event in journal:
        line += event.batch_tried.passing
        if event.HasField("compared"):
            line = [line[s.rival] for s in event.compared.comparison.standings if s.rival < len(line)]
        elif event.HasField("judged") and line and event is not secret:
            judged = line.pop(0)
            if event.judged.verdict.status == Status.STATUS_REJECTED:
                yield judged
