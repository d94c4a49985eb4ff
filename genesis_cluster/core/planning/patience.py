"""How the core calls a faculty: it waits only so long, and goes on without it if it fails."""

import logging
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from threading import Event, Thread
from typing import TypeVar

from genesis_cluster.base.telemetry.traces import carried
from genesis_cluster.errors import GenesisError
from genesis_cluster.v1.goal_pb2 import GoalSpec

log = logging.getLogger(__name__)

T = TypeVar("T")

PATIENCE_SECONDS = 10
# Of a goal's time, for each faculty that it asks.
MOST_SHARE_OF_BUDGET = 0.2


def patience_of(spec: GoalSpec, seconds: float) -> float:
    return min(seconds, MOST_SHARE_OF_BUDGET * spec.budget.max_seconds)


def in_background(default: T, faculty: str, call: Callable[[], T]) -> Future[T]:
    """The answer, or `default` if the call fails. One that hangs does not keep the process alive."""
    answer: Future[T] = Future()

    def ask() -> None:
        try:
            answer.set_result(call())
        except Exception as error:
            log.warning(
                "going on without %s: %s", faculty, error, exc_info=not isinstance(error, GenesisError)
            )
            answer.set_result(default)

    Thread(target=carried(ask), name=faculty, daemon=True).start()
    return answer


def answer_or(
    default: T, faculty: str, call: Callable[[], T], seconds: float, cancel: Event | None = None
) -> T:
    answer, deadline = in_background(default, faculty, call), time.monotonic() + seconds
    while not wait([answer], 0.1).done:
        if cancel and cancel.is_set():
            return default
        if time.monotonic() > deadline:
            log.warning("going on without %s: no answer in %g s", faculty, seconds)
            return default
    return answer.result()
