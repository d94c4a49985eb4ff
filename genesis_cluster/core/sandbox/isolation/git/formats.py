"""Git's file formats, as in gitformat-pack(5) and gitformat-index(5)."""

import hashlib
import os
import stat
import struct
import zlib
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

FOLDER_MODE = 0o40000
PACK = "pack/pack-files.pack"
PACK_INDEX = "pack/pack-files.idx"
_KINDS = {b"commit": 1, b"tree": 2, b"blob": 3, b"tag": 4}

Folder = dict[bytes, tuple[int, bytes]]
"""The mode and object id of each name."""


class Pack:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.places: dict[bytes, tuple[int, int]] = {}
        """The checksum and offset of each object."""

    def add(self, kind: bytes, content: bytes) -> bytes:
        """The object's id."""
        identity = _sha1(b"%s %d\0%s" % (kind, len(content), content))
        if identity not in self.places:
            header, rest = bytearray([_KINDS[kind] << 4 | len(content) & 15]), len(content) >> 4
            while rest:
                header[-1] |= 128
                header.append(rest & 127)
                rest >>= 7
            # Compressing would take most of the time.
            packed = bytes(header) + zlib.compress(content, 0)
            self.places[identity] = zlib.crc32(packed), self._file.tell()
            self._file.write(packed)
        return identity

    def add_folder(self, folder: Mapping[bytes, tuple[int, bytes]]) -> bytes:
        names = sorted(folder, key=lambda name: name + b"/" if folder[name][0] == FOLDER_MODE else name)
        return self.add(b"tree", b"".join(b"%o %s\0%s" % (folder[n][0], n, folder[n][1]) for n in names))


@contextmanager
def write_pack(objects: Path) -> Iterator[Pack]:
    """The pack must stay under 2 GB, beyond which its index has another form."""
    (objects / PACK).parent.mkdir(parents=True, exist_ok=True)
    with (objects / PACK).open("w+b") as file:
        file.write(bytes(12))
        pack = Pack(file)
        yield pack
        file.seek(0)
        file.write(struct.pack(">4sII", b"PACK", 2, len(pack.places)))
        file.seek(0)
        checksum = hashlib.file_digest(file, lambda: hashlib.sha1(usedforsecurity=False)).digest()
        file.write(checksum)
    identities = sorted(pack.places)
    fan_out = [bisect_left(identities, bytes([first])) for first in range(1, 256)] + [len(identities)]
    columns = (struct.pack(">I", pack.places[each][column]) for column in (0, 1) for each in identities)
    body = b"".join([struct.pack(">4s257I", b"\xfftOc", 2, *fan_out), *identities, *columns, checksum])
    (objects / PACK_INDEX).write_bytes(body + _sha1(body))


def git_mode(status: os.stat_result) -> int:
    if stat.S_ISLNK(status.st_mode):
        return 0o120000
    return 0o100755 if status.st_mode & stat.S_IXUSR else 0o100644


def index_entry(path: bytes, identity: bytes, status: os.stat_result) -> bytes:
    """With the time and size, which a copy keeps, git need not read the file to see that it is unchanged."""
    seconds, nanoseconds = divmod(status.st_mtime_ns, 10**9)
    fields = (0, 0, seconds % 2**32, nanoseconds, 0, 0, git_mode(status), 0, 0, status.st_size)
    entry = struct.pack(">10I20sH", *fields, identity, min(len(path), 0xFFF)) + path
    return entry + bytes(8 - len(entry) % 8)


def index_file(entries: Sequence[bytes]) -> bytes:
    body = struct.pack(">4sII", b"DIRC", 2, len(entries)) + b"".join(entries)
    return body + _sha1(body)


def _sha1(content: bytes) -> bytes:
    return hashlib.sha1(content, usedforsecurity=False).digest()
