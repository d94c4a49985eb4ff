"""Read anyone's unified diff, by letting `git apply` work on a copy of the files that it names."""

import os
import posixpath
import re
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from genesis_cluster.core.workspace.diffs.refusals import HOW_TO_MAKE_ONE, bad_patch
from genesis_cluster.core.workspace.diffs.series import Step, paths_of, read_steps, split_chains
from genesis_cluster.core.workspace.diffs.text import plain_text
from genesis_cluster.core.workspace.git import git_apply
from genesis_cluster.core.workspace.paths import check_layout, unsafe_path
from genesis_cluster.core.workspace.render import render_patch
from genesis_cluster.core.workspace.snapshot import MAX_FILE_BYTES
from genesis_cluster.core.workspace.states import read_state, write_states
from genesis_cluster.core.workspace.trees import Tree
from genesis_cluster.errors import EnvironmentFault, InputError
from genesis_cluster.v1.workspace_pb2 import Changes, FileMode, FileState

__all__ = ["MAX_PATCH_BYTES", "check_symlink", "parse_patch", "render_patch"]

MAX_PATCH_BYTES = 16 << 20

_BINARY_SIZE = re.compile(rb"^(?:literal|delta) (\d{1,20})\r?$", re.MULTILINE)

States = Mapping[str, FileState]


def parse_patch(patch: bytes, tree: Tree, *, reverse: bool = False) -> Changes:
    """The patch's effect on the tree, or with `reverse` what undoes it there.

    A rename comes back as a deletion and a creation.
    """
    steps = _read(patch, tree)
    has_context = any(line.startswith(b" ") for step in steps for diff in step for line in diff.section.body)
    applier = _Applier([] if has_context else ["--unidiff-zero"], reverse)
    try:
        before = {path: tree.state(path) for path in sorted(set().union(*map(paths_of, steps)))}
        after = applier.run(steps, before)
    except OSError as error:
        raise EnvironmentFault(
            "cannot_write", f"cannot try the patch: {error.strerror}\nFree some space, or set TMPDIR."
        ) from None

    changed = [path for path in before if before[path] != after[path]]
    if not changed:
        raise InputError("empty_patch", f"the patch changes no file\n{HOW_TO_MAKE_ONE}")
    check_layout({*tree.modes, *after} - {path for path, state in after.items() if state.absent})
    for path in changed:
        if after[path].mode == FileMode.FILE_MODE_SYMLINK:
            check_symlink(after[path], tree)
    return Changes(before=[before[path] for path in changed], after=[after[path] for path in changed])


def _read(patch: bytes, tree: Tree) -> list[Step]:
    if len(patch) > MAX_PATCH_BYTES:
        raise _too_large()
    patch = plain_text(patch)
    if not patch.strip():
        raise InputError("empty_patch", f"the patch is empty\n{HOW_TO_MAKE_ONE}")
    steps = read_steps(patch, tree.modes)
    text = b"".join(map(_text, steps))
    if sum(map(int, _BINARY_SIZE.findall(text))) > 2 * MAX_FILE_BYTES:
        raise _too_large()
    if (done := git_apply(Path("/"), text, "--numstat")).returncode:
        # Git counts the lines of the text that it was given, which are not the user's.
        raise bad_patch(f"is malformed: {re.sub(r' [(]?(at |on )?line [0-9]+[)]?', '', _complaint(done))}")
    return steps


def _text(step: Step) -> bytes:
    return b"".join(diff.text() for diff in step)


@dataclass(frozen=True)
class _Applier:
    options: Sequence[str]
    reverse: bool

    def run(self, steps: Sequence[Step], before: States) -> States:
        states = dict(before)
        for step in reversed(steps) if self.reverse else steps:
            touched = {path: states[path] for path in paths_of(step)}
            try:
                states |= self._undo(step, touched) if self.reverse else self._apply(step, touched)
            except InputError:
                if len(parts := split_chains(step)) == 1:
                    raise
                states |= self.run(parts, touched)
        return states

    def _undo(self, step: Step, states: States) -> States:
        # Git would undo a copy by copying it back.
        copies = {diff.target: FileState(path=diff.target, absent=True) for diff in step if diff.copies}
        undone = {**states, **copies}
        if others := [diff for diff in step if not diff.copies]:
            undone |= self._apply(others, undone, "--reverse")
        redone = self._apply(step, undone) if copies else {}
        for path in copies:
            if states[path].absent or redone[path].content != states[path].content:
                raise self._refusal(f"{path} is not the copy that it makes")
        return undone

    def _apply(self, step: Step, states: States, *options: str) -> States:
        try:
            return self._git_apply(_text(step), states, options)
        except InputError:
            # A diff of CRLF files often arrives without its CRs. The files keep theirs.
            crlf = [
                path
                for path, state in states.items()
                if 0 < state.content.count(b"\n") == state.content.count(b"\r\n")
            ]
            if not crlf:
                raise
        moved = [(diff.target, diff.source) if options else (diff.source, diff.target) for diff in step]
        text = _text(step).replace(b"\r\n", b"\n")
        after = self._git_apply(text, _replace(states, crlf, b"\r\n", b"\n"), options)
        arrivals = {new: old for old, new in moved}
        return _replace(after, [path for path in after if arrivals.get(path, path) in crlf], b"\n", b"\r\n")

    def _git_apply(self, text: bytes, states: States, options: Sequence[str]) -> States:
        with tempfile.TemporaryDirectory(prefix="genesis-patch-") as name:
            folder = Path(name)
            write_states(folder, [state for state in states.values() if not state.absent])
            if (done := git_apply(folder, text, *self.options, *options)).returncode:
                has_stray_crs = b"\r\n" in text and not any(b"\r" in each.content for each in states.values())
                hint = "; some of its lines end in CRLF, and none of the files' do" if has_stray_crs else ""
                raise self._refusal(_complaint(done) + hint)
            return {path: read_state(folder, path) for path in states}

    def _refusal(self, cause: str) -> InputError:
        problem, moment = ("cannot be undone", "after") if self.reverse else ("does not apply", "before")
        return InputError(
            "patch_does_not_apply",
            f"the patch {problem}: {cause}\n"
            f"Make it against the working tree as it is, {moment} the change, with paths from its root.",
        )


def _replace(states: States, paths: Sequence[str], old: bytes, new: bytes) -> States:
    present = (states[path] for path in paths if not states[path].absent)
    converted = (FileState(path=s.path, content=s.content.replace(old, new), mode=s.mode) for s in present)
    return {**states, **{state.path: state for state in converted}}


def check_symlink(link: FileState, tree: Tree) -> None:
    target = os.fsdecode(link.content)
    root = tree.path.resolve()
    spelled = posixpath.normpath(posixpath.join(posixpath.dirname(link.path), target))
    # A ".." after a name goes up from wherever that name leads, which another new link could decide.
    climbs_midway = ".." in re.sub(r"^(\.\.?/+)*(\.\.$)?", "", target).split("/")
    leaves = spelled.partition("/")[0] in ("", "..") or ".git" in spelled.lower().split("/")
    if climbs_midway or leaves or not Path(os.path.realpath(root / spelled)).is_relative_to(root):
        raise unsafe_path(
            link.path, f"would be a symlink to {target!r}, which may lead out of the repository"
        )


def _complaint(done: subprocess.CompletedProcess[bytes]) -> str:
    lines = done.stderr.decode(errors="replace").splitlines()
    errors = [line.partition(": ")[2] for line in lines if line.startswith(("error: ", "fatal: "))]
    return "; ".join(errors[:3])[:500]


def _too_large() -> InputError:
    return InputError(
        "patch_too_large",
        f"the patch is larger than {MAX_PATCH_BYTES >> 20} MB\nLeave generated and binary files out of it.",
    )
