"""The arithmetic: every gauge, from 0 to 1, as a function of what has happened and of the time."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from genesis_cluster.core.planning.schedule import SCHEMA, SEARCH
from genesis_cluster.stored.temperament_pb2 import Impression

HOUR = 3600
SOLVED, UNSOLVED = Impression.KIND_SOLVED, Impression.KIND_UNSOLVED
APPLIED, UNDONE = Impression.KIND_APPLIED, Impression.KIND_UNDONE

# Either of these would use up all energy, if none came back meanwhile.
FULL_SECONDS = HOUR
FULL_TOKENS = 500_000
ENERGY_HALF_LIFE = HOUR
IDLENESS_HALF_LIFE = HOUR / 2
# An outcome that was given one chance in two is no news.
EXPECTED_BITS = 1
BITS_FOR_FULL_CURIOSITY = 6
AMPLE_DISK_BYTES = 5 << 30
AMPLE_RAM_SHARE = 0.25
GOALS_FOR_FULL_UPKEEP = 100
WAITING_FOR_FULL_GUIDANCE = 6

Push = float
"""The share of the remaining way that a gauge moves: up to 1 if it is positive, and otherwise down to 0."""


@dataclass(frozen=True)
class Conditions:
    """What is measured now, rather than remembered."""

    free_disk_bytes: int
    free_ram_share: float
    queue_share: float
    waiting_actions: int
    rebuffs: Sequence[float]
    """When the user denied an action, or took one back."""


@dataclass(frozen=True)
class Trace:
    """A value that events push about, and that drifts back to where it rests."""

    rests_at: float
    half_life: float
    push: Callable[[Impression], Push]

    def at(self, now: float, past: Iterable[Impression], others: Iterable[tuple[float, Push]] = ()) -> float:
        pushes = sorted([*((each.time, self.push(each)) for each in past), *others], key=lambda pair: pair[0])
        value, then = self.rests_at, 0.0
        for time, push in pushes:
            value = self._drifted(value, time - then)
            value, then = value + push * (1 - value if push > 0 else value), time
        return self._drifted(value, now - then)

    def _drifted(self, value: float, seconds: float) -> float:
        return self.rests_at + (value - self.rests_at) * _left(seconds, self.half_life)


def _by_kind(pushes: Mapping[Impression.Kind.ValueType, Push]) -> Callable[[Impression], Push]:
    return lambda impression: pushes.get(impression.kind, 0)


def _self_reliance(impression: Impression) -> Push:
    if impression.kind == SOLVED and impression.proposer in (SCHEMA, SEARCH):
        return 0.3
    return -0.15 if impression.kind in (SOLVED, UNSOLVED) else 0


def _wonder(impression: Impression) -> Push:
    return _clamped((impression.surprise - EXPECTED_BITS) / BITS_FOR_FULL_CURIOSITY)


def _reliability(worked: bool) -> Push:
    return 0.5 if worked else -0.4


FRUSTRATION = Trace(0, HOUR, _by_kind({UNSOLVED: 0.35, UNDONE: 0.35, SOLVED: -0.5}))
WONDER = Trace(0, 2 * HOUR, _wonder)
CONFIDENCE = Trace(0.5, 6 * HOUR, _self_reliance)
CAUTION = Trace(0, 6 * HOUR, _by_kind({UNDONE: 0.5, APPLIED: -0.1}))
SATISFACTION = Trace(0, 2 * HOUR, _by_kind({SOLVED: 0.25, APPLIED: 0.25, UNSOLVED: -0.3, UNDONE: -0.6}))
MODELS = Trace(1, HOUR, lambda each: each.HasField("models_worked") * _reliability(each.models_worked))
SANDBOXES = Trace(
    1, HOUR, lambda each: each.HasField("sandboxes_worked") * _reliability(each.sandboxes_worked)
)
SUCCESS = Trace(1, 6 * HOUR, _by_kind({SOLVED: 0.2, UNSOLVED: -0.2}))
KNOWLEDGE = Trace(0, 24 * HOUR, _by_kind({UNSOLVED: 0.25, UNDONE: 0.25, SOLVED: 0.05}))
DISAPPROVAL = Trace(0, 6 * HOUR, _by_kind({UNDONE: 0.4, APPLIED: -0.1}))
REBUFF: Push = 0.25


def emotions(past: Sequence[Impression], now: float) -> dict[str, float]:
    """The past is oldest first, here and below."""
    # Idle time is worth spending only while there is a goal to go back to.
    unsolved = any(each.kind == UNSOLVED for each in past)
    occupied = _left(now - past[-1].time, IDLENESS_HALF_LIFE) if unsolved else 1
    return {
        "frustration": FRUSTRATION.at(now, past),
        "curiosity": 1 - (1 - WONDER.at(now, past)) * occupied,
        "confidence": CONFIDENCE.at(now, past),
        "caution": CAUTION.at(now, past),
        "satisfaction": SATISFACTION.at(now, past),
    }


def energy(past: Sequence[Impression], now: float) -> float:
    used = then = 0.0
    for each in past:
        cost = each.seconds / FULL_SECONDS + each.tokens / FULL_TOKENS
        used, then = min(1, used * _left(each.time - then, ENERGY_HALF_LIFE) + cost), each.time
    return 1 - used * _left(now - then, ENERGY_HALF_LIFE)


def vitals(past: Sequence[Impression], measured: Conditions, now: float) -> dict[str, float]:
    return {
        "disk": _clamped(measured.free_disk_bytes / AMPLE_DISK_BYTES),
        "ram": _clamped(measured.free_ram_share / AMPLE_RAM_SHARE),
        "queue": _clamped(1 - measured.queue_share),
        "models": MODELS.at(now, past),
        "sandboxes": SANDBOXES.at(now, past),
        "success": SUCCESS.at(now, past),
    }


def needs(
    past: Sequence[Impression], measured: Conditions, met: Mapping[str, float], now: float
) -> dict[str, float]:
    """`met` says when a need was last acted on. What built it up before then no longer counts."""
    health = vitals(past, measured, now)
    untidied = sum(each.time > met.get("upkeep", 0) and not is_use(each) for each in past)
    undreamt = (each for each in past if each.time > met.get("knowledge", 0))
    disapproval = DISAPPROVAL.at(now, past, ((time, REBUFF) for time in measured.rebuffs))
    return {
        "rest": 1 - min(energy(past, now), health["ram"], health["queue"]),
        "upkeep": max(1 - health["disk"], _clamped(untidied / GOALS_FOR_FULL_UPKEEP)),
        "knowledge": KNOWLEDGE.at(now, undreamt),
        "guidance": max(disapproval, _clamped(measured.waiting_actions / WAITING_FOR_FULL_GUIDANCE)),
    }


def is_use(impression: Impression) -> bool:
    return impression.kind in (APPLIED, UNDONE)


def _left(seconds: float, half_life: float) -> float:
    # A clock may be set back.
    return float(0.5 ** (max(0, seconds) / half_life))


def _clamped(value: float) -> float:
    return min(max(value, 0), 1)
