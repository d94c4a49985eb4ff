"""Each release, played from what `record.py` kept of it."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import msgpack
import pytest

from genesis_cluster.config import split_address
from genesis_cluster.errors import GenesisError
from genesis_cluster.peers.protocol.calls import GREETING
from genesis_cluster.peers.protocol.identity import Identity
from genesis_cluster.peers.protocol.invitation import Invitation
from genesis_cluster.v1.peer_pb2 import RevokeRequest
from tests.peers.protocol.ends import End
from tests.peers.record import FOLDER, MEMORY
from tests.peers.teammates import PATIENCE_SECONDS, eventually

LENDING = [file.stem for file in sorted(FOLDER.glob("*.json")) if file.stem != "0.1.0"]


def shape(frame):
    name, *rest = msgpack.unpackb(frame)
    return name, *map(type, rest)


@contextmanager
def played(version, ann):
    """Gives the release's id, and a function that answers ann's call. At the end, ann revokes it."""
    recording = json.loads((FOLDER / f"{version}.json").read_text())
    sent, taken = (list(map(bytes.fromhex, recording[name])) for name in ("sent", "taken"))
    identity, invitation = Identity.load(recording["identity"]), Invitation.parse(ann.invite())
    earlier = End(identity, dialled=invitation.key, secret=invitation.secret)

    def reply():
        while not any(shape(each)[0] == "work" for each in earlier.frames):
            earlier.hear(connection.recv(1 << 16))
        connection.sendall(earlier.say(*(each for each in sent if shape(each)[0] == "work")))

    ann.put(a="Ann's")
    ann.share()
    with socket.create_connection(split_address(invitation.address), PATIENCE_SECONDS) as connection:
        while not earlier.introduced:
            connection.sendall(earlier.say())
            earlier.hear(connection.recv(1 << 16))
        # Its later wishes are for positions of the instance that it was recorded with.
        wish = next(each for each in sent if shape(each)[0] == "want")
        connection.sendall(
            earlier.say(*(each for each in sent if each is wish or shape(each)[0] not in ("want", "work")))
        )
        eventually(lambda: ann.texts("shop") == [MEMORY])
        yield identity.id, reply
        ann.peers.revoke(RevokeRequest(peer=identity.id))
        with suppress(ConnectionError):
            while data := connection.recv(1 << 16):
                earlier.hear(data)
    assert earlier.frames[0] == GREETING and GREETING in taken
    assert (GREETING in sent) == (version in LENDING)
    assert {"want", "batch"} <= {shape(each)[0] for each in earlier.frames}
    assert set(map(shape, earlier.frames)) <= set(map(shape, taken))


def test_release_0_1_0_syncs_is_told_apart_and_is_sent_no_frame_that_it_does_not_know(ann):
    with played("0.1.0", ann) as (peer, _), pytest.raises(GenesisError, match=r"runs release 0\.1\.0"):
        ann.peers.borrowing.check(peer)


@pytest.mark.parametrize("version", LENDING)
def test_a_later_release_syncs_and_its_answer_to_a_borrower_is_understood(version, ann):
    with played(version, ann) as (peer, reply), ThreadPoolExecutor(1) as beside:
        checking = beside.submit(ann.peers.borrowing.check, peer)
        reply()
        assert checking.exception().code == "peer_not_lending"
