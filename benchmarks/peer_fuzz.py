"""Coverage-guided fuzzing of all that parses a peer's bytes. Anything but a typed refusal is a finding."""

import base64
import hashlib
from collections.abc import Sequence
from contextlib import suppress

import atheris

with atheris.instrument_imports(include=["genesis_cluster"]):
    from genesis_cluster.errors import InputError
    from genesis_cluster.peers.protocol.channel import Channel
    from genesis_cluster.peers.protocol.encoding import Violation, pack
    from genesis_cluster.peers.protocol.identity import Identity
    from genesis_cluster.peers.protocol.invitation import CHECK_BYTES, PREFIX, Invitation
    from genesis_cluster.peers.protocol.link import Link
    from genesis_cluster.peers.protocol.sync import START, Session
    from genesis_cluster.peers.records import received
    from genesis_cluster.v1.dream_pb2 import FreeHole, NeededImport, Rule, Schema
    from genesis_cluster.v1.memory_pb2 import Memory

from nacl.signing import SigningKey

from benchmarks.fuzzing import Target, run

# Or msgpack, protobuf and Python's parser, which are not instrumented, would refuse nearly everything.
TOKENS = (
    b"\xdd\xff\xff\xff\xff \xc6\xff\xff\xff\xff \xdc\x02\x00 \xd6\xff \x91\x91\x91\x91 _e1_ _s1_".split()
    + b"lambda: f'{ }' (((( )))) 1e999 import from as \\N{ \\ud800 *_ password=".split()
)


def _identity(byte: int) -> Identity:
    """Fixed, so that a finding can be run again."""
    secret = SigningKey(bytes([byte]) * 32)
    return Identity(secret, (bytes(secret.verify_key),))


OURS, THEIRS = _identity(1), _identity(2)


def _link(dialling: bool) -> Link:
    return Link(OURS, dialled=THEIRS.keys[0] if dialling else b"")


def _feed(link: Link, data: bytes, step: int) -> None:
    for start in range(0, len(data), step):
        link.channel.receive(data[start : start + step])
        while link.next_event() is not None:
            pass


def raw_stream(data: bytes) -> None:
    """The first byte chooses the role, and how the rest is split."""
    if data:
        with suppress(Violation):
            _feed(_link(bool(data[0] & 1)), data[1:], 1 + data[0] // 2)


def handshake_frame(data: bytes) -> None:
    """A knock or a welcome, from a stranger who has done the key exchange properly."""
    for dialling in (False, True):
        link, stranger = _link(dialling), Channel(dialling=not dialling)
        while not stranger.transcript:
            _feed(link, stranger.take_outgoing(), 4096)
            stranger.receive(link.channel.take_outgoing())
            stranger.next_frame()
        stranger.send(data)
        with suppress(Violation):
            _feed(link, stranger.take_outgoing(), 4096)


def sync_frame(data: bytes) -> None:
    """As a frame, and as the body of a batch that is validly signed."""
    for frame in (data, pack("batch", data, THEIRS.sign("batch", data))):
        with suppress(Violation):
            Session(OURS, THEIRS.keys[0]).receive(frame)


def record(data: bytes) -> None:
    """As a whole record, and as the payload of each kind."""
    for each in (data, pack("memory", "project", data), pack("schema", "project", data)):
        received(each, THEIRS.id)


def record_text(data: bytes) -> None:
    """As the texts inside well-formed records, which reach Python's parser and the privacy shield."""
    before, after, constant, statement, *_ = *data.decode(errors="ignore").split("|"), "", "", ""
    holes = [FreeHole(hole="_e9_", constant=constant)]
    rule = Rule(before=before, after=after, statements=len(data) % 2 == 0, free_holes=holes)
    imports = [NeededImport(name="x", statement=statement)] if statement else []
    memory = Memory(id="1", text=before, tags=[after], source=constant, thread=statement)
    for kind, content in (("schema", Schema(id="1", rules=[rule], imports=imports)), ("memory", memory)):
        received(pack(kind, "project", content.SerializeToString()), THEIRS.id)


def invitation(data: bytes) -> None:
    """As pasted text, and as content with a right checksum."""
    checked = data + hashlib.blake2b(data, digest_size=CHECK_BYTES).digest()
    for text in (
        data.decode(errors="surrogateescape"),
        PREFIX + base64.b32encode(checked).decode().strip("="),
    ):
        with suppress(InputError):
            Invitation.parse(text)


def targets() -> dict[Target, Sequence[bytes]]:
    """Each with well-formed inputs to start from."""
    hello, rotated, signature = Channel(dialling=True).take_outgoing(), THEIRS.rotated(), bytes(64)
    chain = (rotated.keys, rotated.endorsements)
    memory = Memory(id="1", text="Use tabs.", tags=["style"], confidence=0.5, time={"seconds": 1}, thread="t")
    schema = Schema(
        id="1",
        rules=[
            Rule(before="f(_e1_)", after="x(_e1_, _e2_)", free_holes=[FreeHole(hole="_e2_", constant="1")])
        ],
        imports=[NeededImport(name="x", statement="import x")],
    )
    payloads = {"memory": memory.SerializeToString(), "schema": schema.SerializeToString()}
    body, fields = pack(START, (b"e" * 16, 9), [(b"k" * 16, b"record")]), (OURS.keys[0], bytes(16), 1 << 31)
    return {
        raw_stream: [bytes([role]) + hello + bytes(24) + b"\0\0\0\x20" + bytes(32) for role in (0, 255)],
        handshake_frame: [pack(*chain, OURS.keys[0], bytes(32), signature), pack(*chain, signature)],
        sync_frame: [
            body,
            pack("batch", body, signature),
            pack("want", START),
            pack("ask", 1),
            pack("level", 1),
        ],
        record: [*payloads.values(), *(pack(kind, "project", each) for kind, each in payloads.items())],
        record_text: [b"f(_e1_)|x(_e1_, _e9_)|1|import x", b"if _e1_:\n  _s1_|_s1_|'a'|from a import b as x"],
        invitation: [pack("[::1]:7444", *fields), str(Invitation("localhost:7444", *fields)).encode()],
    }


if __name__ == "__main__":
    run(targets(), TOKENS)
