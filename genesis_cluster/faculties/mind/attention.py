"""Signals compete. The winner sets how deep a tick goes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from genesis_cluster.faculties.mind.signals import Signal
from genesis_cluster.v1.mind_pb2 import Depth

# What a signal gains each time that it is passed over, so that none starves.
PATIENCE = 0.1


@dataclass(frozen=True)
class Reflection:
    depth: Depth.ValueType
    salience: float
    """The least that calls for it."""
    signals: int | None
    """How many are acted on."""
    retry_seconds: float


REFLECTIONS = (
    Reflection(Depth.DEPTH_DEEP, 0.7, 8, 120),
    Reflection(Depth.DEPTH_ORDINARY, 0.4, 3, 60),
    Reflection(Depth.DEPTH_SHALLOW, 0, 1, 30),
)
WITHOUT_ATTENTION = Reflection(Depth.DEPTH_ORDINARY, 0, None, 60)


def salience(signal: Signal, passed_over: Mapping[str, int]) -> float:
    return min(1, signal.urgency + PATIENCE * passed_over.get(signal.key, 0))


def compete(signals: Sequence[Signal], passed_over: Mapping[str, int]) -> tuple[Reflection, list[Signal]]:
    """The signals come back with the most salient first."""
    ranked = sorted(signals, key=lambda signal: -salience(signal, passed_over))
    top = salience(ranked[0], passed_over) if ranked else 0
    return next(each for each in REFLECTIONS if top >= each.salience), ranked
