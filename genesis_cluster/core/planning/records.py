"""Everything that is kept on disk about goals. The node and clients may have it open at once."""

import fcntl
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from typing import TypeVar

from google.protobuf.message import DecodeError, Message

from genesis_cluster.base.folder_locks import locked
from genesis_cluster.base.home import Home
from genesis_cluster.base.secrets.known_secrets import KnownSecrets
from genesis_cluster.base.secrets.privacy import redact_fields
from genesis_cluster.base.storage.blobs import BlobStore
from genesis_cluster.base.storage.claims import Claims
from genesis_cluster.base.storage.database import Database
from genesis_cluster.base.storage.goals import GoalStore
from genesis_cluster.base.storage.quotations import Quotations
from genesis_cluster.core.workspace.patch import render_patch
from genesis_cluster.core.workspace.project_secrets import ProjectSecrets
from genesis_cluster.core.workspace.snapshot import digest
from genesis_cluster.core.workspace.trees import Trees
from genesis_cluster.errors import GenesisError, InputError
from genesis_cluster.internal.search_pb2 import Candidate
from genesis_cluster.stored.goal_pb2 import GoalState, StoredCandidate
from genesis_cluster.v1.goal_pb2 import State
from genesis_cluster.v1.memory_pb2 import Memory
from genesis_cluster.v1.planner_pb2 import ReviseSnapshotRequest
from genesis_cluster.v1.workspace_pb2 import Changes, File, FileState, Snapshot, Workspace

# A finished goal keeps its patch for ever, and its snapshot for this long.
SNAPSHOT_SECONDS = 7 * 86400

# The fields that hold what a user, a test or a model said. Files and patches must stay as they are.
PROSE = {"description", "intent", "message", "output", "summary", "reasons", "doubts", "opinion"}
TRANSCRIPT = {"text", "arguments", "remark", "notes", "recap"}
# By their full names, since other messages have an `input` that must stay as it is.
EVIDENCE = {f"genesis_cluster.v1.Difference.{name}" for name in ("input", "before", "after")}
EVIDENCE |= {f"genesis_cluster.v1.Evidence.{name}" for name in ("suggested_tests", "cut_short")}

M = TypeVar("M", bound=Message)


def shield(message: Message) -> None:
    """Take secrets out, before the message reaches the disk."""
    redact_fields(message, PROSE | TRANSCRIPT | EVIDENCE)


def snapshots_in(workspace: Workspace) -> list[str]:
    environment = workspace.environment
    if environment.HasField("kit"):
        return [workspace.snapshot, environment.kit.snapshot]
    return [workspace.snapshot]


class Records:
    def __init__(self, home: Home) -> None:
        self._database = Database(home.goals)
        self.goals = GoalStore(self._database)
        self.blobs = BlobStore(self._database)
        self.trees = Trees(home.trees, self.blobs)
        self.claims = Claims(home.claims)
        self._folder = home.goals

    def keep(self, message: Message) -> str:
        shield(message)
        content = message.SerializeToString()
        self.blobs.put([content])
        return digest(content)

    def load(self, kind: type[M], blob: str) -> M:
        try:
            return kind.FromString(self.blobs.read([blob])[0])
        except DecodeError:
            raise InputError("bad_blob", f"blob {blob} is not a {kind.__name__}\nCheck the digest.") from None

    def keep_candidate(self, changes: Changes, proposer: str, candidate: Candidate) -> StoredCandidate:
        return StoredCandidate(
            changes=self.keep(changes),
            patch=render_patch(changes),
            proposer=proposer,
            summary=candidate.summary,
            blind=candidate.blind,
            likelihood=candidate.likelihood,
            kind=candidate.kind,
            commonplace=candidate.commonplace,
        )

    def snapshot_with(self, snapshot: Snapshot, added: Sequence[FileState]) -> str:
        """The id of a stored snapshot that also has these files, in place of any of their paths."""
        self.blobs.put(state.content for state in added)
        files = [File(path=s.path, digest=digest(s.content), mode=s.mode, size=len(s.content)) for s in added]
        by_path = {file.path: file for file in (*snapshot.files, *files)}
        return self.keep(Snapshot(files=[by_path[path] for path in sorted(by_path)]))

    def known_secrets(self, workspace: Workspace) -> KnownSecrets:
        """None once the snapshot is no longer kept."""
        with suppress(GenesisError, OSError), self.trees.checkout(workspace.snapshot) as tree:
            return ProjectSecrets(tree, workspace.environment).known
        return KnownSecrets()

    def revise(self, request: ReviseSnapshotRequest) -> str:
        files = {file.path: file for file in (*self.load(Snapshot, request.base).files, *request.changed)}
        kept = sorted(files.keys() - set(request.removed))
        self.blobs.require(files[path].digest for path in kept)
        content = Snapshot(files=[files[path] for path in kept]).SerializeToString()
        self.blobs.put([content])
        return digest(content)

    def remove_recalled(self, forgotten: Sequence[Memory]) -> None:
        self.goals.remove_recalled(Quotations(forgotten).without)

    def recalled_lines(self) -> dict[str, set[str]]:
        """What goals hold of memory, by project."""
        lines: dict[str, set[str]] = {}
        for state in self.goals.newest_first():
            if state.goal.recalled:
                lines.setdefault(state.spec.project, set()).update(state.goal.recalled.split("\n"))
        return lines

    def remove_recalled_lines(self, lines: set[str]) -> None:
        self.goals.remove_recalled(
            lambda text: "\n".join(each for each in text.split("\n") if each not in lines)
        )

    def hidden_tests_in_use(self) -> list[str]:
        states = self.goals.newest_first()
        return [state.spec.hidden_tests for state in states if state.goal.state != State.STATE_DONE]

    def sparing_blobs(self) -> AbstractContextManager[None]:
        """No process collects meanwhile. Hold it from a goal's first blob until the goal is stored."""
        return locked(self._folder, fcntl.LOCK_SH)

    def collect_garbage(self, spare_seconds: float = 0) -> int:
        """Delete the blobs that no goal needs, but for those that this process used lately."""
        with suppress(BlockingIOError), locked(self._folder, fcntl.LOCK_EX | fcntl.LOCK_NB):
            return self.blobs.keep_only(self._needed_blobs(), spare_seconds)
        return 0

    def _needed_blobs(self) -> set[str]:
        due = self.goals.ids_due()
        wanted: set[str] = set()
        snapshots: set[str] = set()
        horizon = time.time() - SNAPSHOT_SECONDS
        for state in self.goals.newest_first():
            # A borrower's files are kept apart for its next goal, within its quota.
            if state.borrower and state.goal.state == State.STATE_DONE:
                continue
            wanted.add(state.final.changes)
            if state.goal.state != State.STATE_DONE:
                wanted.update(_working_blobs(state))
                snapshots.add(state.draft.snapshot)
            if state.goal.state != State.STATE_DONE or state.goal.created.seconds > horizon:
                snapshots.update(snapshots_in(state.spec.workspace))
                snapshots.update([*snapshots_in(state.spec.on_peer.workspace), state.spec.on_peer.head])
                wanted.add(state.spec.history)
                if state.goal.id in due:
                    wanted.add(state.baseline)
        # One may have been collected already, while the clock was ahead.
        for snapshot in snapshots.difference(self.blobs.missing(snapshots)):
            wanted.update(file.digest for file in self.load(Snapshot, snapshot).files)
        return wanted | snapshots

    def close(self) -> None:
        self._database.close()


def _working_blobs(state: GoalState) -> Iterator[str]:
    yield from (state.baseline, state.survey, state.best.changes, state.draft.changes, state.draft.baseline)
    yield from (candidate.changes for each in state.attempts for candidate in (each.last, each.best))
    yield from (lane.memo for lane in state.lanes)
    yield from (candidate.changes for candidate in (*state.passing, state.fallback, state.nearest.candidate))
