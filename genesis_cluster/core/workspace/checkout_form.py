"""Turns blobs into what a checkout would hold, without running any of the repository's filters."""

import re
from collections.abc import Callable, Collection
from pathlib import Path

from genesis_cluster.core.workspace.git import has_filter, query_git, run_git
from genesis_cluster.core.workspace.git_objects import read_attributes
from genesis_cluster.core.workspace.snapshot import MAX_FILE_BYTES, digest
from genesis_cluster.v1.workspace_pb2 import FileState

_LFS_POINTER = re.compile(rb"version https://git-lfs\S+\noid sha256:([0-9a-f]{64})\nsize \d+\n")
_ATTRIBUTES = ("text", "eol", "filter", "ident", "working-tree-encoding")


class CheckoutForm:
    def __init__(self, folder: Path, paths: Collection[str], notify: Callable[[str], None]) -> None:
        self._folder = folder
        self._notify = notify
        self._attributes = read_attributes(folder, paths, *_ATTRIBUTES)
        self._autocrlf = query_git(folder, "config", "--type=bool-or-str", "core.autocrlf").strip()

    def of(self, blob: bytes, name: str, on_disk: FileState) -> bytes:
        """`name` is the blob's id. The file that is at its path now shows which line endings are in use."""
        path, attributes = on_disk.path, self._attributes[on_disk.path]
        if pointer := _LFS_POINTER.fullmatch(blob):
            return self._large_file(pointer[1].decode(), on_disk) or blob
        if blob == on_disk.content:
            return blob
        if (program := attributes.get("filter")) and has_filter(self._folder, program):
            self._notify(f"{path} is read as git stores it, since Genesis does not run the filter {program}")
        if attributes.keys() & {"ident", "working-tree-encoding"}:
            prefix = query_git(self._folder, "rev-parse", "--show-prefix").removesuffix("\n")
            arguments = ("cat-file", "--filters", f"--path={prefix}{path}", name)
            return run_git(self._folder, *arguments).stdout or blob
        if not self._converts_line_endings(blob, attributes):
            return blob
        if on_disk.content.replace(b"\r\n", b"\n") == blob:
            return on_disk.content
        if b"\n" in on_disk.content:
            crlf = 2 * on_disk.content.count(b"\r\n") > on_disk.content.count(b"\n")
        else:
            crlf = attributes.get("eol", "crlf" if self._autocrlf == "true" else "lf") == "crlf"
        return blob.replace(b"\n", b"\r\n") if crlf else blob

    def _converts_line_endings(self, blob: bytes, attributes: dict[str, str]) -> bool:
        if attributes.get("text") == "unset" or b"\r" in blob or b"\0" in blob:
            return False
        return "text" in attributes or "eol" in attributes or self._autocrlf in ("true", "input")

    def _large_file(self, name: str, on_disk: FileState) -> bytes | None:
        """What an LFS pointer stands for, unless the checkout holds pointers too."""
        if _LFS_POINTER.fullmatch(on_disk.content):
            return None
        if digest(on_disk.content) == name:
            return on_disk.content
        store = self._folder / query_git(self._folder, "rev-parse", "--git-common-dir").removesuffix("\n")
        file = store / "lfs/objects" / name[:2] / name[2:4] / name
        if file.is_file() and file.stat().st_size <= MAX_FILE_BYTES:
            content = file.read_bytes()
            if digest(content) == name:
                return content
        self._notify(
            f"{on_disk.path} is read as its LFS pointer; `git lfs fetch` gets that version's content"
        )
        return None
