"""Coverage-guided fuzzing of all that parses a peer's bytes. Anything but a typed refusal is a finding."""

import base64
import hashlib
from collections.abc import Sequence
from contextlib import suppress

import atheris

with atheris.instrument_imports(include=["genesis_cluster"]):
    from genesis_cluster.errors import GenesisError, InputError
    from genesis_cluster.internal.lending_pb2 import Answer, Order, WorkReply, WorkRequest
    from genesis_cluster.peers.protocol import answers, calls
    from genesis_cluster.peers.protocol.channel import Channel
    from genesis_cluster.peers.protocol.encoding import Violation, pack
    from genesis_cluster.peers.protocol.identity import Identity
    from genesis_cluster.peers.protocol.invitation import CHECK_BYTES, PREFIX, Invitation
    from genesis_cluster.peers.protocol.link import Link
    from genesis_cluster.peers.protocol.sync import START, Session
    from genesis_cluster.peers.records import received
    from genesis_cluster.v1.dream_pb2 import FreeHole, NeededImport, Rule, Schema
    from genesis_cluster.v1.goal_pb2 import Status
    from genesis_cluster.v1.memory_pb2 import Memory
    from genesis_cluster.v1.workspace_pb2 import Workspace
    from tests.peers.protocol.loans import FILES, LENDER, PARTIES, Loans
    from tests.peers.protocol.loans import Link as Symlink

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


def work_frame(data: bytes) -> None:
    """On a link that has one call open in each direction. Twice, so that it is also a repeat."""
    link = calls.Calls()
    link.receive(calls.GREETING)
    link.call(b"")
    link.receive(pack("work", "call", 1, b""))
    with suppress(Violation):
        link.receive(data)
        link.receive(data)


def work_request(data: bytes) -> None:
    """To a lender that has the files: as a new goal, while that runs, and once it has ended."""
    loans = Loans()
    loans.order()
    loans.files.whole |= loans.blobs
    for _ in range(2):
        loans.lender.respond(data, LENDER, loans.now)
    loans.goals.end()
    loans.lender.respond(data, LENDER, loans.now)


def work_listing(data: bytes) -> None:
    """As a snapshot with the right digest, whose files come when they are asked for."""
    loans = Loans()
    order, pieces = loans.order(FILES | {"link": Symlink(b"a.py")}), []
    order.workspace.snapshot = loans.keep(data)
    for _ in range(3):
        wanted = (each.digest for each in loans.ask(goal="g1", order=order, pieces=pieces).wanted)
        blobs = {name: loans.blobs.get(name, b"") for name in wanted}
        pieces = [{"digest": name, "size": len(blob), "content": blob} for name, blob in blobs.items()]


def work_reply(data: bytes) -> None:
    """As a reply, and as an answer that is validly signed, for a search and for a verdict."""
    loans = Loans()
    for order in (loans.order(verify=False), loans.order()):
        names = (PARTIES.lender, PARTIES.borrower, "g1")
        statement = answers.statement_of(*names, order, Status.STATUS_VERIFIED, data)
        signed = WorkReply(answer=data, signature=LENDER.sign("verdict", statement))
        for reply in (data, signed.SerializeToString()):
            borrower = loans.borrower(order)
            with suppress(GenesisError):
                borrower.replied(reply, LENDER.keys[-1], loans.now)
                borrower.request()


def _lending_targets() -> dict[Target, Sequence[bytes]]:
    loans = Loans()
    order, linked = loans.order(), loans.order(FILES | {"link": Symlink(b"a.py")}, verify=False)
    linked.MergeFrom(Order(description="mend it", budget={"max_seconds": 9, "max_tokens": 9}, use_model=True))
    linked.workspace.MergeFrom(
        Workspace(
            environment={"kit": {"python": "3.11", "outputs": ["out"]}, "variables": {"GOFLAGS": "-race"}},
            limits={"run_seconds": 9, "memory_bytes": 9, "evidence_seconds": 1},
        )
    )
    listing = loans.blobs[name := linked.workspace.snapshot]
    piece = {"digest": name, "size": len(listing), "content": listing}
    requests = [{"order": order}, {"order": linked, "pieces": [piece]}, {}]
    result = {
        "status": "STATUS_VERIFIED",
        "patch": "--- a/a.py",
        "usage": {"seconds": 1, "input_tokens": {"model": 1}},
        "findings": [{"check": "c", "severity": "SEVERITY_NOTE", "message": "a note", "path": "a.py"}],
        "evidence": {"fixed": ["test_a"], "untested": [{"path": "a.py", "line": 1}]},
    }
    fault = {"code": "peer_over_quota", "message": "no"}
    replies = [
        Answer(goal=result, doubts=["a doubt"]),
        Answer(goal={"status": "STATUS_FAILED", "fault": fault}),
        WorkReply(wanted=[{"digest": order.head, "offset": 1}], wanted_bytes=1 << 21),
        WorkReply(activity="queued"),
        WorkReply(refusal=fault),
    ]
    return {
        work_frame: [pack("work", "call", 2, b"request"), pack("work", "reply", 1, b"reply"), calls.REVOKED],
        work_request: [WorkRequest(goal="g1", **fields).SerializeToString() for fields in requests],
        work_listing: [listing],
        work_reply: [reply.SerializeToString() for reply in replies],
    }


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
        **_lending_targets(),
    }


if __name__ == "__main__":
    run(targets(), TOKENS)
