"""The goal store and the planner, as lending and borrowing use them."""

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from genesis_cluster.core.planning.admission import admit
from genesis_cluster.core.planning.records import Records
from genesis_cluster.core.workspace.mounts import private_paths
from genesis_cluster.core.workspace.trees import BATCH_BYTES
from genesis_cluster.stored.goal_pb2 import GoalState
from genesis_cluster.v1.goal_pb2 import Goal, GoalSpec, State


class Planner(Protocol):
    def take_on(self, state: GoalState, api_keys: Mapping[str, str]) -> Goal: ...

    def cancel(self, goal_id: str) -> Goal: ...


@dataclass(frozen=True)
class GoalAccess:
    records: Records
    planner: Planner

    def get(self, goal_id: str) -> GoalState | None:
        return self.records.goals.get(goal_id)

    def start(
        self,
        goal_id: str,
        borrower: str,
        spec: GoalSpec,
        digests: Iterable[str],
        read: Callable[[str], bytes],
    ) -> None:
        """Each blob is read from what the borrower sent, even one that the store has already."""
        environment = spec.workspace.environment
        environment.concealed.extend(map(str, private_paths(python_folders(), Path(environment.root))))
        with self.records.sparing_blobs():
            batch, size = [], 0
            for content in map(read, digests):
                batch.append(content)
                if (size := size + len(content)) >= BATCH_BYTES:
                    self.records.blobs.put(batch)
                    batch, size = [], 0
            self.records.blobs.put(batch)
            state = admit(goal_id, spec, self.records)
            state.borrower = state.experiment = borrower
            if spec.head:
                # The borrower has this diff, and a checkpoint is kept for good.
                state.final.patch = ""
            self.planner.take_on(state, {})

    def cancel(self, goal_id: str) -> None:
        self.planner.cancel(goal_id)

    def awaits_peer(self, goal_id: str) -> bool:
        state = self.get(goal_id)
        return state is not None and state.goal.state != State.STATE_DONE and not state.peer_answered

    def read(self, digests: Sequence[str]) -> list[bytes]:
        return self.records.blobs.read(digests)


def python_folders() -> list[Path]:
    """Besides the system's, these are what a kit may make readable in a sandbox."""
    return [Path(sys.prefix), Path(sys.executable).resolve().parents[1]]
