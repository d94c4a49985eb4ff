"""The snapshot with the agent's changes laid over it. Nothing here touches a disk."""

import json
import posixpath
import re
import tomllib
from collections import ChainMap
from collections.abc import MutableMapping
from dataclasses import replace
from difflib import SequenceMatcher, get_close_matches
from itertools import accumulate
from typing import cast

from genesis_cluster.core.ports import Problem
from genesis_cluster.core.proposers.rewrite.document import Document, open_document
from genesis_cluster.core.proposers.rewrite.replacing import apply_replacements
from genesis_cluster.core.proposers.rewrite.replies import Replacement, Unusable
from genesis_cluster.core.proposers.rewrite.syntax import parse_lines
from genesis_cluster.core.workspace.paths import check_layout, check_path
from genesis_cluster.errors import InputError
from genesis_cluster.internal.search_pb2 import Edit

# The evaluator would reject the patch, and by then the model cannot be told why.
_RUNNER_HOOK = re.compile(r"(.*/)?(conftest\.py|(site|user)customize\.py|[^/]*\.pth)")


def normalised(path: str) -> str:
    """Empty for the root."""
    path = posixpath.normpath(path.strip())
    if path == ".":
        return ""
    try:
        check_path(path)
    except InputError as error:
        raise Unusable(error.message.replace("\n", ". ")) from None
    return path


class WorkingCopy:
    def __init__(self, problem: Problem, changed: MutableMapping[str, bytes]) -> None:
        self.problem = problem
        self._changed = changed
        # A protobuf map invents the entries that it lacks, so the chain holds a plain twin of it.
        self._overlay = dict(changed)
        self.files = ChainMap(self._overlay, cast("MutableMapping[str, bytes]", problem.files))

    def document(self, path: str) -> Document:
        if path not in self.files:
            namesakes = [known for known in self.files if known.endswith(f"/{path}")]
            close = sorted(namesakes)[:3] or get_close_matches(path, list(self.files)[:5000])
            raise Unusable(f"There is no file {path!r}." + (f" Similar: {', '.join(close)}" if close else ""))
        if not (document := open_document(self.files, path)):
            raise Unusable(f"{path} is binary or too large.")
        return document

    def check_editable(self, path: str) -> None:
        if path in self.problem.acceptance.frozen_paths:
            raise Unusable(f"{path} is a test or a protected file, and may not be changed.")

    def check_creatable(self, path: str) -> None:
        """A file that the agent made itself may be written again."""
        self.check_editable(path)
        if self.problem.files.get(path, b"").strip():
            raise Unusable(f"{path} already exists. Edit it instead.")
        if not path or _RUNNER_HOOK.fullmatch(path):
            raise Unusable(f"A patch may not add {path!r}.")
        try:
            check_layout({*self.files, path})
        except InputError:
            raise Unusable(f"{path} is a folder, or lies beneath a file.") from None

    def edit(self, path: str, search: str, replacement: str) -> Edit:
        """Returns the first place that changed."""
        self.check_editable(path)
        document = self.document(path)
        if not search.strip():
            raise Unusable("The search text is empty. To insert, search for a line nearby and repeat it.")
        wanted = Replacement("", _lines(search), _lines(replacement))
        lines = apply_replacements(replace(self.problem, files=self.files), [wanted], [path])[path]
        if not (edits := document.edits(lines)):
            raise Unusable("That changes nothing.")
        data = self.files[path]
        for edit in reversed(edits):
            data = data[: edit.start] + edit.replacement + data[edit.end :]
        self._store(path, data)
        return edits[0]

    def create(self, path: str, content: str) -> None:
        self.check_creatable(path)
        self._store(path, (content if content.endswith("\n") or not content else f"{content}\n").encode())

    def revert(self, path: str) -> None:
        if path not in self._overlay:
            raise Unusable(f"You have not changed {path!r}.")
        self._store(path, self.problem.files.get(path))

    def edits(self) -> list[Edit]:
        """All changes, against the snapshot."""
        edits = []
        for path, data in sorted(self._overlay.items()):
            old, new = self.problem.files.get(path, b"").splitlines(True), data.splitlines(True)
            starts = list(accumulate(map(len, old), initial=0))
            edits += [
                Edit(path=path, start=starts[first], end=starts[stop], replacement=b"".join(new[low:high]))
                for kind, first, stop, low, high in SequenceMatcher(None, old, new).get_opcodes()
                if kind != "equal"
            ] or [Edit(path=path)]
        return edits

    def syntax_error(self, path: str) -> str:
        """Empty if the file parses, if it never did, or if its language is not one that is known here."""
        original = open_document(self.problem.files, path)
        return "" if original and _syntax_error(original) else _syntax_error(self.document(path))

    def _store(self, path: str, data: bytes | None) -> None:
        for changed in (self._changed, self._overlay):
            if data is not None and data != self.problem.files.get(path):
                changed[path] = data
            elif path in changed:
                del changed[path]


def _lines(text: str) -> list[str]:
    return text.replace("\r\n", "\n").removesuffix("\n").split("\n") if text else []


def _syntax_error(document: Document) -> str:
    suffix = posixpath.splitext(document.path)[1]
    if suffix == ".py" and isinstance(error := parse_lines(document.lines), SyntaxError):
        return f"{error.msg} (line {error.lineno})"
    try:
        if suffix in (".json", ".toml"):
            (json if suffix == ".json" else tomllib).loads("\n".join(document.lines))
    except (ValueError, RecursionError) as fault:
        return str(fault)
    return ""
