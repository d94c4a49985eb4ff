"""Read anyone's unified diff, by letting `git apply` work on a copy of the files that it names."""

import codecs
import os
import posixpath
import re
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from genesis_cluster.errors import EnvironmentFault, InputError
from genesis_cluster.v1.workspace_pb2 import Changes, FileMode, FileState
from genesis_cluster.workspace.git import git_apply
from genesis_cluster.workspace.paths import check_layout, check_path, unsafe_path
from genesis_cluster.workspace.render import render_patch
from genesis_cluster.workspace.snapshot import MAX_FILE_BYTES
from genesis_cluster.workspace.states import read_state, write_states
from genesis_cluster.workspace.trees import Tree

__all__ = ["MAX_PATCH_BYTES", "parse_patch", "render_patch"]

MAX_PATCH_BYTES = 16 << 20

_HEADERS = (
    re.compile(rb'^--- "?([^\t\n"]+).*\n\+\+\+ "?([^\t\n"]+).*\n@@ ', re.MULTILINE),
    re.compile(rb'^diff --git "?([^/\n]+/).{0,4096}? "?([^/ \n]+/)', re.MULTILINE),
)
_CONTEXT_LINE = re.compile(rb"^(?:@@ .*|[-+](?!--).*)\n ", re.MULTILINE)
_COLOURED_HUNK = re.compile(rb"^\x1b\[[\d;]*m@@ ", re.MULTILINE)
_BINARY_SIZE = re.compile(rb"^(?:literal|delta) (\d{1,20})$", re.MULTILINE)
_HOW_TO_MAKE_ONE = "Give a unified diff saved as UTF-8, such as the output of `git diff --binary --no-color`."


def parse_patch(patch: bytes, tree: Tree, *, reverse: bool = False) -> Changes:
    """The patch's effect on the tree, or with `reverse` what undoes it there.

    A rename comes back as a deletion and a creation.
    """
    patch = _tidy(patch)
    options = [f"-p{int(_has_prefixes(patch))}"]
    if not _CONTEXT_LINE.search(patch):
        options.append("--unidiff-zero")
    try:
        before = [tree.state(path) for path in _touched_paths(patch, options)]
        after = _apply_with_either_line_ending(patch, [*options, "--reverse"] if reverse else options, before)
    except OSError as error:
        raise EnvironmentFault(
            "cannot_write", f"cannot try the patch: {error.strerror}\nFree some space, or set TMPDIR."
        ) from None

    pairs = [(old, new) for old, new in zip(before, after, strict=True) if old != new]
    if not pairs:
        raise InputError("empty_patch", f"the patch changes no file\n{_HOW_TO_MAKE_ONE}")
    removed = {state.path for state in after if state.absent}
    check_layout({*tree.modes, *(state.path for state in after)} - removed)
    for _, new in pairs:
        if new.mode == FileMode.FILE_MODE_SYMLINK:
            _check_symlink(new, tree)
    return Changes(before=[old for old, _ in pairs], after=[new for _, new in pairs])


def _tidy(patch: bytes) -> bytes:
    """Undo what an editor does to a patch file: a BOM, CRLF throughout, a lost final newline."""
    if len(patch) > MAX_PATCH_BYTES:
        raise _too_large()
    patch = patch.removeprefix(codecs.BOM_UTF8)
    if not patch.strip():
        raise InputError("empty_patch", f"the patch is empty\n{_HOW_TO_MAKE_ONE}")
    if _COLOURED_HUNK.search(patch):
        raise InputError("bad_patch", f"the patch holds a terminal's colour codes\n{_HOW_TO_MAKE_ONE}")
    if patch.count(b"\r\n") == patch.count(b"\n"):
        patch = patch.replace(b"\r\n", b"\n")
    if sum(map(int, _BINARY_SIZE.findall(patch))) > 2 * MAX_FILE_BYTES:
        raise _too_large()
    return patch if patch.endswith(b"\n") else patch + b"\n"


def _has_prefixes(patch: bytes) -> bool:
    """Whether paths begin with a folder that only marks the side, as in a/x and b/x, or old/x and new/x.

    Trying both readings in turn would not do: a new file applies under either, once in the wrong place.
    """
    for old, new in (names for header in _HEADERS for names in header.findall(patch)):
        (old_top, old_slash, old_rest), (new_top, _, new_rest) = old.partition(b"/"), new.partition(b"/")
        if new.startswith(b"./"):
            return True
        if old_top != new_top and (
            old_top == b"a" or new_top == b"b" or (old_slash and old_rest == new_rest)
        ):
            return True
    return False


def _touched_paths(patch: bytes, options: Sequence[str]) -> list[str]:
    paths: set[str] = set()
    # Each direction names one side of a rename or a copy.
    for direction in ([], ["--reverse"]):
        done = git_apply(Path("/"), patch, "--numstat", "-z", *options, *direction)
        if done.returncode:
            raise InputError("bad_patch", f"the patch is malformed: {_complaint(done)}\n{_HOW_TO_MAKE_ONE}")
        paths.update(row.split("\t", 2)[2] for row in os.fsdecode(done.stdout).split("\0") if row)
    for path in paths:
        check_path(path)
    return sorted(paths)


def _apply_with_either_line_ending(
    patch: bytes, options: Sequence[str], before: Sequence[FileState]
) -> list[FileState]:
    try:
        return _apply(patch, options, before)
    except InputError:
        # A diff of CRLF files often arrives without its CRs. The files keep theirs.
        crlf = {
            state.path for state in before if 0 < state.content.count(b"\n") == state.content.count(b"\r\n")
        }
        if not crlf:
            raise

    def convert(states: Sequence[FileState], old: bytes, new: bytes) -> list[FileState]:
        return [
            FileState(path=state.path, content=state.content.replace(old, new), mode=state.mode)
            if state.path in crlf and not state.absent
            else state
            for state in states
        ]

    after = _apply(patch.replace(b"\r\n", b"\n"), options, convert(before, b"\r\n", b"\n"))
    return convert(after, b"\n", b"\r\n")


def _apply(patch: bytes, options: Sequence[str], before: Sequence[FileState]) -> list[FileState]:
    with tempfile.TemporaryDirectory(prefix="genesis-patch-") as name:
        folder = Path(name)
        write_states(folder, [state for state in before if not state.absent])
        done = git_apply(folder, patch, *options)
        if done.returncode:
            raise InputError(
                "patch_does_not_apply",
                f"the patch does not apply: {_complaint(done)}\n"
                "Make it against the working tree as it is, before the change, with paths from its root.",
            )
        return [read_state(folder, state.path) for state in before]


def _check_symlink(link: FileState, tree: Tree) -> None:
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
    return "; ".join(errors[:3]).replace(' (allow with "--allow-empty")', "")[:500]


def _too_large() -> InputError:
    return InputError(
        "patch_too_large",
        f"the patch is larger than {MAX_PATCH_BYTES >> 20} MB\nLeave generated and binary files out of it.",
    )
