"""Reads a store's pages as plain bytes, to find damage and the bytes that no record uses.

LMDB trusts its file, and a missing or overwritten page can kill the process that maps it. This reads with
`pread`, through py-lmdb's verifier. Its public function cannot be given a snapshot and does not say which
bytes are in use, so its class is extended here, and pyproject.toml holds py-lmdb to one minor version.
"""

import os
import struct
from array import array
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any

from lmdb.verify import F_BIGDATA, F_SUBDATA, NUM_METAS, VerifyError, _Verifier

from genesis_cluster.base.storage.faults import Damage

STORE_FILE = "data.mdb"
CUT_SHORT = "its end is missing"
_NUMBER = struct.Struct("=Q")

CheckRecord = Callable[[str, bytes, bytes], None]
"""Gets a table's name ("" for the store's own keys), a key and a value. It may raise `Damage`."""


class Pages:
    """The commit that is the latest now. If the store is in use, begin a transaction first, and hold it.

    LMDB reuses no page of a transaction's commit, or of a later one, so only the header has to be kept.
    """

    def __init__(self, file: IO[bytes]) -> None:
        self._descriptor = file.fileno()
        self._head, head_bytes = b"", self._head_bytes()
        # A commit may be writing the header.
        while self._head != (head := os.pread(self._descriptor, head_bytes, 0)):
            self._head = head
        self.size = os.fstat(self._descriptor).st_size

    def read(self, offset: int, count: int) -> bytes:
        kept = self._head[offset : offset + count]
        return kept + os.pread(self._descriptor, count - len(kept), offset + len(kept))

    def check(self, check_record: CheckRecord | None = None) -> "Unused":
        """Follow every table to every page, or raise `Damage`."""
        walk = _Walk(self.read, self.size, check_record)
        with _as_damage():
            walk.verify()
        return walk.unused

    def _head_bytes(self) -> int:
        walk = _Walk(
            lambda offset, count: os.pread(self._descriptor, count, offset),
            os.fstat(self._descriptor).st_size,
        )
        with _as_damage():
            walk.detect_engine()
            walk.load_metas()
        return int(NUM_METAS * walk.psize)


class Unused:
    """Free pages, and the room left in the others. Deleted records stay there until they are overwritten."""

    def __init__(self, size: int, page_bytes: int) -> None:
        self._size, self._page_bytes = size, page_bytes
        count = -(-size // page_bytes)
        self._starts, self._ends = array("I", [0]) * count, array("I", [page_bytes]) * count
        for page in range(NUM_METAS):
            self.note(page, 0, 0)

    def note(self, page: int, start: int, end: int) -> None:
        """The page is in use, but for this part."""
        self._starts[page], self._ends[page] = start, end

    def within(self, start: int, end: int) -> Iterator[tuple[int, int]]:
        """The start and end of each unused range in this part of the file."""
        end = min(end, self._size)
        for page in range(start // self._page_bytes, -(-end // self._page_bytes)):
            offset = page * self._page_bytes
            first, last = max(start, offset + self._starts[page]), min(end, offset + self._ends[page])
            if first < last:
                yield first, last


class _Walk(_Verifier):
    """Stops at the first fault. It accepts a few things that the verifier reports but LMDB writes."""

    def __init__(
        self, read: Callable[[int, int], bytes], size: int, check_record: CheckRecord | None = None
    ) -> None:
        super().__init__(None, size)
        self._read = read
        self._check_record = check_record
        self._large_value = b""

    def err(self, msg: str) -> None:
        # A page that is neither used nor listed as free only wastes room.
        if "a leak" not in msg:
            raise Damage(CUT_SHORT if "beyond EOF" in msg else f"a page is damaged ({msg})")

    def verify(self) -> None:
        self.detect_engine()
        self.load_metas()
        if self.filesize < NUM_METAS * self.psize:
            raise Damage(CUT_SHORT)
        self.unused = Unused(self.filesize, self.psize)
        super().verify()

    def _read_at(self, off: int, n: int) -> bytes:
        return self._read(off, n)

    def _check_btree_bounds(self, buf: bytes, base: int, span: int, where: str) -> tuple[int, int]:
        upper, keys = super()._check_btree_bounds(buf, base, span, where)
        if base == 0:
            lower = self._pg_lower(buf, 0)
            self.unused.note(self._pg_pgno(buf, 0), lower + self.pagebase, upper + self.pagebase)
        return upper, keys

    def _walk_leaf2(self, ctx: dict[str, Any], pgno: int, buf: bytes) -> None:
        raise Damage(f"a page is damaged (page {pgno} is of a kind that no table has)")

    def _leaf_value(
        self, ctx: dict[str, Any], pgno: int, i: int, buf: bytes, o: int, nflags: int, *sizes_and_key: Any
    ) -> None:
        super()._leaf_value(ctx, pgno, i, buf, o, nflags, *sizes_and_key)
        if self._check_record and not (ctx["is_free"] or nflags & F_SUBDATA):
            key_bytes, value_bytes, key = sizes_and_key
            start = o + 8 + key_bytes + key_bytes % 2 * self.eng["has_txnid"]
            value = self._large_value if nflags & F_BIGDATA else buf[start : start + value_bytes]
            self._check_record(ctx["name"].partition("/")[2], key, value)

    def _bigdata(
        self, ctx: dict[str, Any], pgno: int, i: int, buf: bytes, doff: int, dsize: int, want_bytes: bool
    ) -> bytes:
        [first] = _NUMBER.unpack_from(buf, doff)
        if (header := self.read_page(first)) is None:
            raise Damage(CUT_SHORT)
        # A value that was replaced by a shorter one within a transaction keeps all its pages.
        pages = self._pg_pages(header, 0)
        super()._bigdata(ctx, pgno, i, buf, doff, max(dsize, pages * self.psize - self.hdrsz), False)
        if (first + pages) * self.psize > self.filesize:
            raise Damage(CUT_SHORT)
        for page in range(pages):
            self.unused.note(first + page, max(0, self.hdrsz + dsize - page * self.psize), self.psize)
        if want_bytes or self._check_record:
            self._large_value = self._read(first * self.psize + self.hdrsz, dsize)
        return self._large_value

    def _decode_idl(self, txnid: int, data: bytes) -> None:
        # A list of free pages may have been given more room than it came to need.
        [count] = _NUMBER.unpack_from(data)
        super()._decode_idl(txnid, data[: (count + 1) * _NUMBER.size])


@contextmanager
def _as_damage() -> Iterator[None]:
    try:
        yield
    except (VerifyError, struct.error) as error:
        raise Damage(f"its header or a page is cut short or damaged ({error})") from None
