"""A snapshot as git objects, built once and shared by all its boxes."""

import fcntl
import marshal
import os
import re
import stat
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from genesis_cluster.config import MEGABYTE
from genesis_cluster.core.sandbox.isolation.git.formats import (
    FOLDER_MODE,
    PACK,
    PACK_INDEX,
    Folder,
    Pack,
    git_mode,
    index_entry,
    write_pack,
)

MAX_FILES = 50_000
MAX_BYTES = 512 * MEGABYTE
_CACHED_TREE = re.compile(r".*/[0-9a-f]{64}/files", re.DOTALL)

# A path with the file's content and status, or with None if it is deleted.
Update = tuple[bytes, tuple[bytes, os.stat_result] | None]


@dataclass(frozen=True)
class Contents:
    paths: list[bytes]
    """Sorted, as in git's index."""
    entries: list[bytes]
    """The index entry of each path."""
    folders: Mapping[bytes, Folder]
    """By path, which is empty for the root."""

    def updated(self, updates: Iterable[Update], pack: Pack) -> "Contents":
        """Adds the new files to the pack, and the folders that hold them except for the root."""
        paths, entries = list(self.paths), list(self.entries)
        touched: dict[bytes, Folder] = {}
        for path, file in updates:
            parent, _, name = path.rpartition(b"/")
            above = path
            while above and (above := above.rpartition(b"/")[0]) not in touched:
                touched[above] = dict(self.folders.get(above, {}))
            at = bisect_left(paths, path)
            if paths[at : at + 1] == [path]:
                del paths[at], entries[at], touched[parent][name]
            if file:
                content, status = file
                identity = pack.add(b"blob", content)
                paths.insert(at, path)
                entries.insert(at, index_entry(path, identity, status))
                touched[parent][name] = git_mode(status), identity
        for path in sorted(filter(None, touched), key=len, reverse=True):
            parent, _, name = path.rpartition(b"/")
            if touched[path]:
                touched[parent][name] = FOLDER_MODE, pack.add_folder(touched[path])
            elif name in touched[parent] and touched[parent][name][0] == FOLDER_MODE:
                del touched[parent][name]
        return Contents(paths, entries, {b"": {}, **self.folders, **touched})


@dataclass(frozen=True)
class Packed:
    objects: Path
    contents: Contents


def pack_snapshot(tree: Path, box_folder: Path) -> Packed | None:
    """None for a snapshot beyond the limits.

    The objects go beside a tree that `Trees` laid out, and are evicted with it. Any other folder may change,
    so each of its boxes packs it anew.
    """
    if not (_CACHED_TREE.fullmatch(str(tree)) and (tree.parent / "snapshot").is_file()):
        return _pack(tree, box_folder / "git-objects")
    cache = tree.parent / "git"
    cache.mkdir(exist_ok=True)
    listing = cache / "contents"
    with (cache / "lock").open("wb") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not _is_whole(cache):
            listing.unlink(missing_ok=True)
            packed = _pack(tree, cache / "objects")
            (cache / "draft").write_bytes(marshal.dumps(vars(packed.contents)) if packed else b"")
            (cache / "draft").rename(listing)
        return _load(listing, listing.stat().st_mtime_ns)


def _is_whole(cache: Path) -> bool:
    """An eviction that was cut short may have taken any part."""
    listing, packs = cache / "contents", (cache / "objects" / name for name in (PACK, PACK_INDEX))
    return listing.exists() and (not listing.stat().st_size or all(map(Path.exists, packs)))


@lru_cache(maxsize=4)
def _load(listing: Path, _modified_ns: int) -> Packed | None:
    stored = listing.read_bytes()
    return Packed(listing.parent / "objects", Contents(**marshal.loads(stored))) if stored else None


def _pack(tree: Path, objects: Path) -> Packed | None:
    files: dict[bytes, os.stat_result] = {}
    size = 0
    for path, status in _files(bytes(tree)):
        files[path] = status
        size += status.st_size
        if len(files) > MAX_FILES or size > MAX_BYTES:
            return None

    def read(path: bytes) -> bytes:
        file = tree / os.fsdecode(path)
        return os.readlink(bytes(file)) if stat.S_ISLNK(files[path].st_mode) else file.read_bytes()

    with write_pack(objects) as pack:
        updates = ((path, (read(path), files[path])) for path in sorted(files))
        return Packed(objects, Contents([], [], {}).updated(updates, pack))


def _files(tree: bytes) -> Iterator[tuple[bytes, os.stat_result]]:
    folders = [tree]
    while folders:
        for entry in list(os.scandir(folders.pop())):
            if entry.name.lower() == b".git":
                continue
            if entry.is_dir(follow_symlinks=False):
                folders.append(entry.path)
            elif entry.is_symlink() or entry.is_file():
                yield entry.path[len(tree) + 1 :], entry.stat(follow_symlinks=False)
