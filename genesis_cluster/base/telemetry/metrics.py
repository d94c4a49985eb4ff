"""What is measured. A process only notes its readings; the node collects them, and serves them all."""

import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

from genesis_cluster.base.enums import enum_values
from genesis_cluster.v1.goal_pb2 import Status
from genesis_cluster.v1.model_pb2 import Provider

# Should the node stop collecting, the oldest are dropped.
MOST_READINGS = 100_000
OTHER = "other"

Reading = tuple[str, str, float]
"""A metric's name, its label's value, and the number."""

_readings: deque[Reading] = deque(maxlen=MOST_READINGS)
METRICS: dict[str, "Metric"] = {}


@dataclass(frozen=True)
class Metric:
    kind: Literal["counter", "gauge", "histogram"]
    name: str
    help: str
    label: str = ""
    values: tuple[str, ...] = ("",)
    """All that its label can be, so that no input can add a time series."""

    def __post_init__(self) -> None:
        METRICS[self.name] = self

    def reading(self, number: float, label: str = "") -> Reading:
        return self.name, label if label in self.values else OTHER, number

    def note(self, number: float = 1, label: str = "") -> None:
        _readings.append(self.reading(number, label))

    @contextmanager
    def timing(self, label: str = "") -> Iterator[None]:
        began = time.monotonic()
        yield
        self.note(time.monotonic() - began, label)


def take_readings() -> list[Reading]:
    return [_readings.popleft() for _ in range(len(_readings))]


_STATUSES, _PROVIDERS = tuple(enum_values(Status)), tuple(enum_values(Provider))
_PROPOSERS = ("schema", "search", "rewrite", "agent", "rewrite-larger", "agent-larger")
_KINDS = ("planner", "evaluator", "sandbox", "memory", "dream", "model", "peer", "faculties", "chat")
_SHARDS = tuple(map(str, range(64)))

GOALS = Metric("counter", "goals", "Goals that have ended.", "status", _STATUSES)
GOAL_SECONDS = Metric("histogram", "goal_seconds", "How long a goal ran.")
QUEUE = Metric(
    "gauge", "queue_depth", "Goals that have not ended.", "state", ("queued", "running", "waiting")
)
REFUSED = Metric("counter", "goals_refused", "Goals that found the queue full.")
CANDIDATES = Metric("counter", "candidates", "Candidates that were tried.", "proposer", _PROPOSERS)
SANDBOX_SECONDS = Metric(
    "histogram",
    "sandbox_seconds",
    "One piece of work in sandboxes; for trials, the mean of a chunk.",
    "work",
    ("baseline", "survey", "trial", "comparison", "verdict"),
)
MODEL_SECONDS = Metric("histogram", "model_seconds", "One answer from a model.", "provider", _PROVIDERS)
MODEL_FAULTS = Metric("counter", "model_faults", "Model calls that failed.", "provider", _PROVIDERS)
TOKENS = Metric("counter", "model_tokens", "Model tokens.", "direction", ("input", "output"))
RECALL_SECONDS = Metric("histogram", "recall_seconds", "One search of memory, or one capsule.")
SHARD_MEMORIES = Metric(
    "gauge", "shard_memories", "Memories in a shard, once memory is in use.", "shard", _SHARDS
)
DISK = Metric("gauge", "disk_free_bytes", "Free space where the home is.")
DREAMS = Metric("counter", "dreams", "Dreams.", "outcome", ("ended", "interrupted"))
PEERS = Metric("gauge", "peers", "Paired instances.", "state", ("connected", "away"))
PEER_RECORDS = Metric(
    "counter",
    "peer_records",
    "Records and deletions exchanged with peers.",
    "outcome",
    ("sent", "stored", "refused", "over_quota"),
)
PEER_BYTES = Metric("counter", "peer_bytes", "Traffic on the peer links.", "direction", ("sent", "received"))
PEER_REFUSALS = Metric(
    "counter", "peer_refusals", "Connections that were ended.", "reason", ("limit", "stranger", "protocol")
)
ACTORS = Metric("gauge", "actors", "Actors that answer.", "kind", _KINDS)
RESTARTS = Metric("counter", "restarts", "Actors and model servers that were lost.", "kind", _KINDS)
