"""Write changes as a diff that `git apply` reproduces byte for byte."""

import base64
import hashlib
import re
import string
import zlib

from genesis_cluster.core.workspace.git import git_hunks
from genesis_cluster.v1.workspace_pb2 import Changes, FileMode, FileState

_GIT_MODES = {
    FileMode.FILE_MODE_REGULAR: "100644",
    FileMode.FILE_MODE_EXECUTABLE: "100755",
    FileMode.FILE_MODE_SYMLINK: "120000",
}
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")
_NEEDS_ESCAPE = re.compile(r'[\x00-\x1f\x7f"\\]| $')
_BINARY_LINE_BYTES = 52


def render_patch(changes: Changes) -> str:
    steps = [
        (before, after, _hunks(before.content, after.content))
        for pair in zip(changes.before, changes.after, strict=True)
        for before, after in _steps(*pair)
    ]
    # In a subfolder of a repository, `git apply` silently skips files that have a "diff --git" header.
    # So that header is used only where the change needs it, and then for every file: never half a patch.
    if all(hunks and _fits_plain_header(before, after) for before, after, hunks in steps):
        return "".join(f"{_names(before, after)}{hunks}" for before, after, hunks in steps)
    return "".join(_git_section(*step) for step in steps)


def _steps(before: FileState, after: FileState) -> list[tuple[FileState, FileState]]:
    if before == after:
        return []
    if before.absent or after.absent or _is_symlink(before) == _is_symlink(after):
        return [(before, after)]
    nothing = FileState(path=before.path, absent=True)
    return [(before, nothing), (nothing, after)]


def _is_symlink(state: FileState) -> bool:
    return state.mode == FileMode.FILE_MODE_SYMLINK


def _fits_plain_header(before: FileState, after: FileState) -> bool:
    return not _is_symlink(before) and (after.absent or before.mode == after.mode)


def _hunks(before: bytes, after: bytes) -> str | None:
    """None if the hunks cannot be UTF-8 text. Less context may leave a legacy encoding's bytes out."""
    for context in (3, 2, 1):
        text = git_hunks(before, after, context).decode("utf-8", "surrogateescape")
        if not _NOT_TEXT.search(text):
            return text
    return None


def _git_section(before: FileState, after: FileState, hunks: str | None) -> str:
    header = f"diff --git {quote_path('a/' + before.path)} {quote_path('b/' + after.path)}\n"
    if before.absent:
        header += f"new file mode {_GIT_MODES[after.mode]}\n"
    elif after.absent:
        header += f"deleted file mode {_GIT_MODES[before.mode]}\n"
    elif before.mode != after.mode:
        header += f"old mode {_GIT_MODES[before.mode]}\nnew mode {_GIT_MODES[after.mode]}\n"
    if hunks is None:
        index = f"index {_object_id(before)}..{_object_id(after)}\n"
        return f"{header}{index}GIT binary patch\n{_literal(after.content)}{_literal(before.content)}"
    return header + (_names(before, after) + hunks if hunks else "")


def _names(before: FileState, after: FileState) -> str:
    def name(side: str, state: FileState) -> str:
        # The tab tells where a name with spaces ends.
        return (
            "/dev/null"
            if state.absent
            else quote_path(f"{side}/{state.path}") + ("\t" if " " in state.path else "")
        )

    return f"--- {name('a', before)}\n+++ {name('b', after)}\n"


def quote_path(path: str) -> str:
    escaped = _NEEDS_ESCAPE.sub(lambda match: f"\\{ord(match[0]):03o}", path)
    return path if escaped == path else f'"{escaped}"'


def _object_id(state: FileState) -> str:
    blob = b"blob %d\0%s" % (len(state.content), state.content)
    return "0" * 40 if state.absent else hashlib.sha1(blob, usedforsecurity=False).hexdigest()


def _literal(content: bytes) -> str:
    packed = zlib.compress(content)
    chunks = (packed[at : at + _BINARY_LINE_BYTES] for at in range(0, len(packed), _BINARY_LINE_BYTES))
    lengths = string.ascii_uppercase + string.ascii_lowercase
    lines = (f"{lengths[len(chunk) - 1]}{base64.b85encode(chunk, pad=True).decode()}\n" for chunk in chunks)
    return f"literal {len(content)}\n{''.join(lines)}\n"
