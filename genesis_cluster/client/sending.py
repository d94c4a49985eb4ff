"""Sends the node what it lacks. For a folder that it knows, even the listing is sent as a difference."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from google.protobuf.message import DecodeError

from genesis_cluster.base.home import Home
from genesis_cluster.client.connection import Connection, Services
from genesis_cluster.client.upload import Upload
from genesis_cluster.core.workspace.environment_bundle import pack
from genesis_cluster.core.workspace.snapshot import MAX_FILE_BYTES, digest
from genesis_cluster.errors import InputError
from genesis_cluster.v1 import planner_pb2 as pb
from genesis_cluster.v1.workspace_pb2 import Snapshot

if TYPE_CHECKING:
    from genesis_cluster.client.peer_copy import PeerCopy

BATCH_BYTES = 3 << 20
LISTINGS_KEPT = 32

Reader = Callable[[str], bytes]


def was_sent(home: Home, root: str) -> bool:
    """Whether this repository is among those that this home sent lately."""
    return _listing(home, f"repository {root}").exists()


def _listing(home: Home, name: str) -> Path:
    return home.listings / digest(name.encode())


class Sender:
    def __init__(self, home: Home, node: Connection, notify: Callable[[str], None]) -> None:
        self._home = home
        self._node = node
        self._notify = notify

    def workspace(self, upload: Upload, kept_mounts: Sequence[str]) -> None:
        """If the tests will run on other machines, the workspace is changed to name a kit."""
        self._snapshot(f"repository {upload.root}", upload.snapshot, upload.reader())
        if upload.history:
            self.blobs([digest(upload.history)], lambda _: upload.history)
        if self._node.elsewhere():
            packed = pack(upload.workspace.environment, kept_mounts)
            if packed.too_large:
                self._notify(
                    f"not sent, being over {MAX_FILE_BYTES >> 20} MB: {', '.join(packed.too_large[:5])}"
                )
            self._snapshot(f"kit {upload.root}", packed.snapshot, packed.read)

    def head(self, upload: Upload, head: Snapshot) -> str:
        """Sent after the workspace, as its difference from that snapshot. Returns its id."""
        self._difference(upload.snapshot.SerializeToString(), head, upload.reader())
        return digest(head.SerializeToString())

    def peer_copy(self, upload: Upload, copy: "PeerCopy") -> None:
        self._snapshot(f"peer's repository {upload.root}", copy.base, copy.read)
        self._snapshot(f"peer's kit {upload.root}", copy.kit, copy.read)
        if copy.head:
            self._difference(copy.base.SerializeToString(), copy.head, copy.read)

    def blobs(self, digests: Sequence[str], read: Reader) -> None:
        def send(node: Services) -> None:
            wanted = pb.FindMissingBlobsRequest(digests=dict.fromkeys(digests))
            missing = node.planner.FindMissingBlobs(wanted, metadata=node.token).digests
            batch, size = pb.PutBlobsRequest(), 0
            for number, name in enumerate(missing, start=1):
                batch.contents.append(content := read(name))
                size += len(content)
                if size >= BATCH_BYTES or number == len(missing):
                    node.planner.PutBlobs(iter([batch]), metadata=node.token)
                    batch, size = pb.PutBlobsRequest(), 0

        self._node.call(send)

    def _snapshot(self, name: str, snapshot: Snapshot, read: Reader) -> None:
        listing, remembered = snapshot.SerializeToString(), _listing(self._home, name)
        try:
            self._difference(remembered.read_bytes(), snapshot, read)
        except (OSError, DecodeError, InputError):
            # The listing goes last, so that a node that has one has its files too.
            self.blobs([file.digest for file in snapshot.files], read)
            self.blobs([digest(listing)], lambda _: listing)
        # It only saves time.
        with suppress(OSError):
            self._home.create()
            remembered.parent.mkdir(parents=True, exist_ok=True)
            remembered.write_bytes(listing)
            for old in sorted(remembered.parent.iterdir(), key=lambda path: -path.stat().st_mtime)[
                LISTINGS_KEPT:
            ]:
                old.unlink()

    def _difference(self, base: bytes, snapshot: Snapshot, read: Reader) -> None:
        """Raises InputError if the node no longer has the base."""
        earlier = {file.path: file for file in Snapshot.FromString(base).files}
        changed = [file for file in snapshot.files if earlier.pop(file.path, None) != file]
        self.blobs([file.digest for file in changed], read)
        request = pb.ReviseSnapshotRequest(base=digest(base), changed=changed, removed=earlier)
        self._node.ask(lambda node: node.planner.ReviseSnapshot, request)
