"""A memory that a search has found, while its place among the others is decided."""

from dataclasses import dataclass

from genesis_cluster.faculties.memory.ranking import Match
from genesis_cluster.v1.memory_pb2 import Memory


@dataclass
class Found:
    memory: Memory
    order: int
    """Rises with each memory stored."""
    match: Match
    score: float
