"""Freezes what is on the user's disk: the snapshot, the change, the environment and the hidden tests."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from genesis_cluster.base.home import Home
from genesis_cluster.client.project import Caller, settings_for
from genesis_cluster.config import MEGABYTE, Settings
from genesis_cluster.core.languages.environment import detect_environment
from genesis_cluster.core.languages.registry import LANGUAGES
from genesis_cluster.core.workspace.change import Change, ChangeRequest, find_change
from genesis_cluster.core.workspace.commit_trees import read_sides
from genesis_cluster.core.workspace.history import read_history
from genesis_cluster.core.workspace.snapshot import digest, find_root, read_content, take_snapshot
from genesis_cluster.core.workspace.states import mode_of
from genesis_cluster.core.workspace.trees import Tree
from genesis_cluster.errors import InputError
from genesis_cluster.v1.goal_pb2 import GoalSpec
from genesis_cluster.v1.workspace_pb2 import FileState, Snapshot, Workspace

MAX_HIDDEN_BYTES = 64 * MEGABYTE


@dataclass(frozen=True)
class Upload:
    root: Path
    snapshot: Snapshot
    workspace: Workspace
    hidden_tests: list[FileState]
    settings: Settings
    """With the project's own."""
    change: Change | None = None
    """What is to be judged. `snapshot` is then its base."""
    stored: Mapping[str, bytes] = field(default_factory=dict)
    """By digest, the contents that are in `snapshot` and not on the disk."""
    history: bytes = b""
    """A serialised `History`, for a search."""

    def digests(self) -> list[str]:
        return list({self.workspace.snapshot, *(file.digest for file in self.snapshot.files)})

    def describe_in(self, spec: GoalSpec) -> None:
        """Add the workspace, the change's words, and the terms that the settings give."""
        spec.workspace.CopyFrom(self.workspace)
        spec.history = digest(self.history) if self.history else ""
        spec.change = self.change.words if self.change else ""
        spec.protect[:] = [self.anchored(pattern) for pattern in (*self.settings.protect, *spec.protect)]
        spec.allow[:] = dict.fromkeys([*self.settings.allow, *spec.allow])

    def anchored(self, pattern: str) -> str:
        """A `--protect` pattern, with an absolute path into the repository made relative to its root."""
        resolved = Path(os.path.realpath(pattern))
        inside = pattern.startswith("/") and resolved.is_relative_to(self.root)
        return f"/{resolved.relative_to(self.root)}" if inside else pattern

    def reader(self) -> Callable[[str], bytes]:
        """Gives the content for any of its digests."""
        sides = [Tree(self.root, self.snapshot, self.stored), *([self.change.head] if self.change else [])]
        files = {file.digest: file for side in sides for file in side.snapshot.files}
        stored = {name: content for side in sides for name, content in side.stored.items()}

        def read(name: str) -> bytes:
            if name in stored:
                return stored[name]
            return (
                read_content(self.root, files[name]) if name in files else self.snapshot.SerializeToString()
            )

        return read


def freeze(
    home: Home,
    settings: Settings,
    repo: Path | None,
    test: str | None,
    hidden: Path | None,
    *,
    in_words: bool = False,
    request: ChangeRequest | None = None,
    commit: str = "",
    caller: Caller | None = None,
) -> Upload:
    """The working tree, or else a change or a `commit`.

    A goal `in_words` may begin with no tests, as one with hidden tests may.
    """
    root, caller = find_root(repo), caller or Caller()
    if test is not None and not test.strip():
        raise InputError("bad_test_command", "the test command is empty\nGive one, or leave --test out.")
    concealed = [home.path, *([hidden.expanduser().resolve()] if hidden else [])]
    hidden_tests = _read_hidden_tests(concealed[1], root) if hidden else []
    max_bytes = settings.max_repo_mb * MEGABYTE
    snapshot = take_snapshot(root, exclude=concealed, max_files=settings.max_repo_files, max_bytes=max_bytes)
    disk, change = Tree(root, snapshot), None
    if request:
        change = find_change(disk, request, exclude=concealed, max_bytes=max_bytes, notify=caller.note)
    elif commit:
        sides = read_sides(disk, commit, commit, exclude=concealed, max_bytes=max_bytes, notify=caller.note)
        change = Change(*sides, words="", base_commit=commit)
    base = change.base if change else disk
    settings = settings_for(home, settings, root, test, change, caller)
    workspace = workspace_of(base, settings, concealed, change, may_lack_tests=in_words or bool(hidden_tests))
    judged = change if request else None
    return Upload(root, base.snapshot, workspace, hidden_tests, settings, judged, base.stored)


def with_history(upload: Upload, commit: str = "") -> Upload:
    """For a search. `commit` is the one that was frozen, if it was not the working tree."""
    if not upload.settings.git_history:
        return upload
    tree = Tree(upload.root, upload.snapshot, upload.stored)
    suffixes = [suffix for language in LANGUAGES for suffix in language.suffixes]
    history = read_history(tree, upload.workspace.environment, suffixes, commit)
    return replace(upload, history=history.SerializeToString(deterministic=True))


def workspace_of(
    base: Tree,
    settings: Settings,
    concealed: list[Path],
    change: Change | None,
    *,
    may_lack_tests: bool = False,
) -> Workspace:
    environment = detect_environment(
        base.path,
        base.snapshot,
        settings,
        test_command=settings.test or None,
        concealed=concealed,
        has_hidden_tests=may_lack_tests,
        change=change,
    )
    snapshot = digest(base.snapshot.SerializeToString())
    return Workspace(snapshot=snapshot, environment=environment, limits=settings.limits())


def _read_hidden_tests(folder: Path, root: Path) -> list[FileState]:
    def refuse(problem: str) -> InputError:
        advice = "Name a folder of tests, laid out as they would be under the repository's root."
        return InputError("bad_hidden_tests", f"the hidden tests' folder {folder} {problem}\n{advice}")

    if not folder.is_dir():
        raise refuse("is not a folder" if folder.exists() else "does not exist")
    if root.is_relative_to(folder):
        raise refuse("holds the repository itself")
    # Not a snapshot: hidden tests are often ignored by git, precisely because they are hidden.
    files, size = [], 0
    for path in folder.rglob("*"):
        relative = path.relative_to(folder)
        if path.is_file() and not {".git", "__pycache__", ".pytest_cache"} & set(relative.parts):
            size += path.stat().st_size + 1024
            if size > MAX_HIDDEN_BYTES:
                raise refuse(f"holds more than {MAX_HIDDEN_BYTES // MEGABYTE} MB")
            mode = mode_of(path.stat().st_mode)
            files.append(FileState(path=relative.as_posix(), content=path.read_bytes(), mode=mode))
    if not files:
        raise refuse("is empty")
    return sorted(files, key=lambda file: file.path)
