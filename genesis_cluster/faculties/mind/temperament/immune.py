"""Which tools, schemas and models keep failing, and for how long they are set aside."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import takewhile

from google.protobuf.timestamp_pb2 import Timestamp

from genesis_cluster.stored.temperament_pb2 import Chart, Showing
from genesis_cluster.v1.temperament_pb2 import Quarantine
from genesis_cluster.v1.trust_pb2 import Action, Phase

# A tool's showings are single calls, and an error may be the caller's. The others' are whole goals.
FAILURES_IN_A_ROW = {"tool": 5, "schema": 3, "model": 3}
FIRST_SECONDS = 3600
LONGEST_SECONDS = 86400
MEMORY_SECONDS = 7 * 86400
# Enough to reach the longest quarantine.
SHOWINGS_KEPT = 10

_TOOL_FAILURES = {
    Phase.PHASE_SUCCEEDED: "",
    Phase.PHASE_FAILED: "it broke down",
    Phase.PHASE_FRUITLESS: "it answered with an error",
}


def tool_showings(actions: Iterable[Action]) -> Iterator[tuple[str, Showing]]:
    for action in actions:
        # A call that was withdrawn before it began is fruitless too, but says nothing of the tool.
        ran = any(entry.phase == Phase.PHASE_RUNNING for entry in action.history)
        if action.name.startswith("tool:") and ran and action.phase in _TOOL_FAILURES:
            time = action.history[-1].time.ToNanoseconds() / 1e9
            yield action.name, Showing(occasion=action.id, time=time, failure=_TOOL_FAILURES[action.phase])


def charted(
    charts: Mapping[str, Chart], showings: Iterable[tuple[str, Showing]], now: float
) -> dict[str, Chart]:
    """The charts with these showings entered. An occasion counts once, by the latest word on it."""
    every = [*((subject, each) for subject, chart in charts.items() for each in chart.showings), *showings]
    by_subject: dict[str, dict[str, Showing]] = {}
    for subject, showing in sorted(every, key=lambda pair: pair[1].time):
        if showing.time > now - MEMORY_SECONDS:
            by_subject.setdefault(subject, {})[showing.occasion] = showing
    entered = {}
    for subject, occasions in by_subject.items():
        kept = sorted(occasions.values(), key=lambda each: each.time)[-SHOWINGS_KEPT:]
        if any(each.failure for each in kept):
            entered[subject] = Chart(showings=kept, released=charts.get(subject, Chart()).released)
    return entered


def quarantines(charts: Mapping[str, Chart], now: float) -> list[Quarantine]:
    """When one has run out, a single further failure starts another, of twice the length."""
    found = []
    for subject, chart in sorted(charts.items()):
        latest_first = (each for each in reversed(chart.showings) if each.time > chart.released)
        streak = list(takewhile(lambda each: each.failure, latest_first))
        if (excess := len(streak) - FAILURES_IN_A_ROW[subject.partition(":")[0]]) < 0:
            continue
        if (until := streak[0].time + min(FIRST_SECONDS << excess, LONGEST_SECONDS)) > now:
            reason = f"failed {len(streak)} times in a row; last, {streak[0].failure}"
            found.append(Quarantine(subject=subject, reason=reason, until=Timestamp(seconds=int(until))))
    return found
