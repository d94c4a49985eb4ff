"""Release 0.1.0, played from what `record.py` kept of it."""

import json
import socket
from contextlib import suppress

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


def shape(frame):
    name, *rest = msgpack.unpackb(frame)
    return name, *map(type, rest)


def test_release_0_1_0_syncs_is_told_apart_and_is_sent_no_frame_that_it_does_not_know(ann):
    recording = json.loads((FOLDER / "0.1.0.json").read_text())
    sent, taken = (list(map(bytes.fromhex, recording[name])) for name in ("sent", "taken"))
    identity, invitation = Identity.load(recording["identity"]), Invitation.parse(ann.invite())
    earlier = End(identity, dialled=invitation.key, secret=invitation.secret)
    ann.put(a="Ann's")
    ann.share()
    with socket.create_connection(split_address(invitation.address), PATIENCE_SECONDS) as connection:
        while not earlier.introduced:
            connection.sendall(earlier.say())
            earlier.hear(connection.recv(1 << 16))
        # Its later wishes are for positions of the instance that it was recorded with.
        connection.sendall(earlier.say(sent[0], *(each for each in sent if shape(each)[0] != "want")))
        eventually(lambda: ann.texts("shop") == [MEMORY])
        with pytest.raises(GenesisError, match=r"runs release 0\.1\.0"):
            ann.peers.borrowing.check(identity.id)
        ann.peers.revoke(RevokeRequest(peer=identity.id))
        with suppress(ConnectionError):
            while data := connection.recv(1 << 16):
                earlier.hear(data)
    assert earlier.frames[0] == GREETING and GREETING in taken and GREETING not in sent
    assert {"want", "batch"} <= {shape(each)[0] for each in earlier.frames}
    assert set(map(shape, earlier.frames)) <= set(map(shape, taken))
