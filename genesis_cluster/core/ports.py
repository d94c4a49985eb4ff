"""The interfaces that logic depends on. Tests and actors decide what stands behind them."""

import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event
from typing import Protocol, runtime_checkable

from genesis_cluster.internal.model_pb2 import Completion, Prompt, Tool, ToolCall
from genesis_cluster.internal.search_pb2 import Candidate, Edit, Trial
from genesis_cluster.internal.testing_pb2 import Acceptance, TestReport
from genesis_cluster.internal.values_pb2 import Recording, RecordRequest
from genesis_cluster.stored.goal_pb2 import Awaited, GoalState, Policy
from genesis_cluster.v1 import memory_pb2
from genesis_cluster.v1.tool_pb2 import ToolInfo, ToolOutcome
from genesis_cluster.v1.workspace_pb2 import Changes, FileState, History, Isolation, Workspace

TMP = "/tmp/"
"""Begins the path of a file in a box's temporary folder. All other paths are relative to its root."""


class Blobs(Protocol):
    def read(self, digests: Sequence[str]) -> list[bytes]:
        """The contents, in the order asked for."""


@dataclass(frozen=True)
class Exit:
    code: int
    output: str
    """stdout and stderr together, capped."""
    seconds: float
    exceeded: str = ""
    """The limit that ended the command, if one did: "time", "memory", "disk", "output" or "processes"."""
    written: Changes = field(default_factory=Changes)
    """For a proposer's command: what it did to the project's files. Secrets in them are not masked."""
    scratch_files: int = 0
    """For a proposer's command: how many other files its next one will find."""


class Process(Protocol):
    def wait(self, seconds: float) -> Exit | None:
        """None if it still runs after `seconds`. Raises Interrupted once the box's `cancel` is set."""

    def stop(self) -> Exit:
        """End it and all its descendants."""


class Watch(Protocol):
    """On the files of a box. Ask it once the commands have ended."""

    def changes(self) -> Mapping[str, os.stat_result | None]:
        """The status of all but folders that is new or was touched, and None for what is gone."""

    def read(self, paths: Collection[str]) -> dict[str, bytes]:
        """Only the regular files among them that have no second name."""


class Box(Protocol):
    """One isolated, writable copy of a snapshot. Writes last until the box is closed."""

    @property
    def root(self) -> str:
        """The repository's root as commands see it."""

    @property
    def exchange(self) -> Path:
        """A folder that both sides can write, at the same path for both. Distrust what is in it."""

    def run(
        self, command: str, variables: Mapping[str, str], seconds: float, *, services: bool = False
    ) -> Exit:
        """Run a shell string at the root. `variables` add to the environment's; PYTHONPATH is prepended.

        With `services`, the environment's are started afresh first, which does not count towards `seconds`.
        They do not see `variables`, and end with the command. One that fails raises "service_failed".
        """

    def start(self, command: str, variables: Mapping[str, str], *, services: bool = False) -> Process:
        """Like `run`, in the background and with no time limit. It ends with the box at the latest."""

    def cache(self, name: str) -> Path:
        """Where commands find a writable copy of one of the caches that the box was opened with."""

    def written(self, suffix: str) -> Iterator[tuple[str, bytes]]:
        """Path and content of the regular files with this suffix that commands wrote under root or /tmp."""

    def watch(self, scratch: Sequence[FileState]) -> Watch:
        """From now on, in a box opened as a `worktree`. `scratch` is put in the box, and counts as new."""


class Sandbox(Protocol):
    @property
    def name(self) -> str: ...

    def open(
        self,
        tree: Path,
        workspace: Workspace,
        changes: Sequence[FileState],
        cancel: Event,
        *,
        readable: Sequence[Path] = (),
        caches: Mapping[str, Path] | None = None,
        worktree: bool = False,
    ) -> AbstractContextManager[Box]:
        """A box holding `tree` with `changes` laid over it. Neither `tree` nor a cache is ever written.

        A `worktree` can be watched, and its git repository shows the changes as not yet committed.
        """


class Model(Protocol):
    @property
    def context_tokens(self) -> int:
        """The most that a prompt and one sample may take together."""

    def complete(
        self, prompt: Prompt, cancel: Event, on_text: Callable[[str], None] | None = None
    ) -> Completion:
        """Stream the samples. Setting `cancel` ends them early; what was spent is still reported."""


class Memories(Protocol):
    """The part of memory that goals use."""

    def prepare_embedder(self, request: memory_pb2.PrepareEmbedderRequest) -> object: ...

    def capsule(self, request: memory_pb2.GetCapsuleRequest) -> memory_pb2.Brief: ...

    def import_(self, request: memory_pb2.ImportRequest) -> memory_pb2.ImportResponse: ...

    def find_project(self, request: memory_pb2.FindProjectRequest) -> memory_pb2.FoundProject: ...


@runtime_checkable
class MaskedFiles(Protocol):
    """What a problem's `files` can do besides, where they show placeholders for secrets."""

    def mask_known(self, text: str) -> str:
        """Only the values that the project's secret files and variables hold."""

    def mask_output(self, text: str) -> str: ...

    def real_edits(self, edits: Sequence[Edit]) -> list[Edit]:
        """Raises if a placeholder in them cannot be turned back."""


@dataclass(frozen=True)
class Problem:
    """All that a proposer may know."""

    description: str
    files: Mapping[str, bytes]
    """The snapshot's regular files by path, read on demand."""
    acceptance: Acceptance
    survey: TestReport
    """The baseline, with line coverage where the runner allows it."""
    seed: int
    test_command: str = ""
    recalled: str = ""
    """What memory holds that bears on the goal. It may be out of date."""
    policy: Policy = field(default_factory=Policy)
    protect: Sequence[str] = ()
    """The user's patterns for paths that may be neither changed nor added."""
    links: Mapping[str, str] = field(default_factory=dict)
    """The snapshot's symbolic links, each with its target as written."""
    history: History = field(default_factory=History)
    """The latest changes to the source files. No model may be shown it."""


class Advisor(Protocol):
    """Learning, as the planner sees it."""

    def advise(self, state: GoalState, problem: Problem) -> Policy | None: ...

    def review(self, state: GoalState) -> None:
        """Learn from a goal that has ended. Doing it twice does no harm."""

    def note_use(self, state: GoalState, undone: bool) -> str:
        """The id of the schema that the patch counts for or against, if there is one."""


@dataclass(frozen=True)
class ToolUser:
    """One goal's agent."""

    goal: str
    proposer: str
    words: str
    """What the goal is about. The tools that fit it are shown first."""
    context_tokens: int
    quarantined: frozenset[str] = frozenset()
    isolation: Isolation.ValueType = Isolation.ISOLATION_AUTO
    lease_id: str = ""


@dataclass(frozen=True)
class ToolOffer:
    shown: Sequence[Tool] = ()
    """As the model is told of them."""
    available: Mapping[str, ToolInfo] = field(default_factory=dict)
    problems: Sequence[str] = ()
    """Why any are missing."""


class Tools(Protocol):
    """MCP servers, the web, forged tools and the trust gate before them, as the planner sees them."""

    def offer(self, user: ToolUser, cancel: Event) -> ToolOffer: ...

    def use(self, user: ToolUser, tool: ToolInfo, call: ToolCall, model: Model, cancel: Event) -> ToolOutcome:
        """`model` writes the tool, if the call asks for a new one."""

    def still_waiting(self, actions: Sequence[str]) -> list[str]:
        """Those that the user has neither approved nor denied."""

    def withdraw_calls(self) -> None:
        """Those that have not begun, of goals that have ended."""


class ProposerRuns(Protocol):
    """A proposer's own runs, each in a fresh sandbox with the edits applied. They are never evidence."""

    def run(self, edits: Sequence[Edit], command: str, seconds: float) -> Exit:
        """The command also finds the scratch files that earlier ones left, such as ignored output."""

    def test(self, edits: Sequence[Edit], files: Sequence[str] = ()) -> TestReport:
        """The test command; with `files`, on those test files where the runner allows it."""

    def record(self, request: RecordRequest) -> Recording:
        """Of the unpatched code. Empty where the runner does not allow it."""


class ExtraTools(Protocol):
    """The agent's tools beyond the repository. Each call passes the trust gate."""

    def offer(self, cancel: Event, report: Callable[[str], None]) -> list[Tool]:
        """`report` hears why any are missing."""

    def use(self, call: ToolCall, cancel: Event) -> ToolOutcome:
        """A call is carried out at most once. Asked again with its id, this says what became of it."""


class Proposer(Protocol):
    def propose(self, limit: int, cancel: Event) -> list[Candidate] | None:
        """Up to `limit` new candidates, possibly none this time; None once it is out of ideas."""

    def observe(self, candidate: Candidate, trial: Trial) -> None:
        """Learn how a candidate did. Called in the order proposed, before the next batch is asked for."""


@runtime_checkable
class Resumable(Protocol):
    """A proposer whose work is too costly to repeat after a restart. Asked after every batch."""

    def memo(self) -> bytes:
        """All that it needs to go on from here."""

    def take_notes(self) -> list[str]:
        """One line for each thing done since the last call that the user would want to follow."""

    def awaited(self) -> Awaited | None:
        """What the user must decide before it can go on."""
