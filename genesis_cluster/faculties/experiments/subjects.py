"""A task as a strategy sees it: what to tell the model, how to read it, how to score it."""

from typing import Protocol

from genesis_cluster.core.proposers.rewrite.fitting import Section
from genesis_cluster.v1.experiment_pb2 import Score, Split

TALLIES = {
    Split.SPLIT_DEVELOPMENT: "development",
    Split.SPLIT_VALIDATION: "validation",
    Split.SPLIT_HIDDEN: "hidden",
}
MOST_FAILURES = 5


class Subject(Protocol):
    def briefing(self) -> list[Section]:
        """All that a model may know of the task."""

    def request(self) -> str:
        """What the builder is asked to reply with."""

    def read(self, reply: str) -> bytes:
        """The artifact in a reply. Raises Unusable if there is none."""

    def score(self, artifact: bytes, split: Split.ValueType) -> tuple[Score, bool]:
        """That split's part of the score, and whether another run would give the same."""
