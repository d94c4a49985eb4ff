import random
import textwrap
import tracemalloc
from contextlib import suppress

import msgpack
import pytest
from hypothesis import given
from hypothesis import strategies as st

from genesis_cluster.errors import InputError
from genesis_cluster.peers.protocol.channel import Channel
from genesis_cluster.peers.protocol.encoding import Violation, pack
from genesis_cluster.peers.protocol.identity import Identity
from genesis_cluster.peers.protocol.invitation import LONGEST, PREFIX, Invitation
from genesis_cluster.peers.protocol.sync import START, Batch, Position, Session
from tests.peers.protocol.ends import End, seeded

ANN = Identity.generate()
INVITATION = Invitation("genesis.example:7420", bytes(range(32)), bytes(range(16)), 2_000_000_000)
WORD = str(INVITATION)

values = st.recursive(
    st.none()
    | st.booleans()
    | st.floats()
    | st.integers(-(2**63), 2**64 - 1)
    | st.sampled_from(["want", "batch", "ask", "level", "ping", b"", bytes(16), bytes(32), bytes(64)]),
    lambda inner: st.lists(inner, max_size=5) | st.dictionaries(st.just("key"), inner),
    max_leaves=8,
)
junk = st.binary(max_size=100) | values.map(msgpack.packb)


def damaged(data, chance):
    data = bytearray(data)
    for _ in range(chance.randint(1, 3)):
        at = chance.randrange(len(data))
        data[at : at + chance.randint(0, 2)] = chance.randbytes(chance.randint(0, 2))
    return bytes(data)


def signed(body):
    return pack("batch", body, ANN.sign("batch", body))


def receive(frame):
    return Session(ANN, ANN.keys[-1]).receive(frame)


@seeded
@given(junk)
def test_junk_is_no_knock_and_no_batch(data):
    stranger, listener = Channel(dialling=True), End(ANN)
    listener.hear(stranger.take_outgoing())
    stranger.receive(listener.say())
    stranger.next_frame()
    stranger.send(data)
    with pytest.raises(Violation, match="malformed knock"):
        listener.hear(stranger.take_outgoing())
    with pytest.raises(Violation, match="malformed batch"):
        receive(signed(data))


def test_a_damaged_frame_is_understood_or_refused_and_never_crashes():
    chance, understood = random.Random(1), 0
    batch = Batch(START, Position(b"e" * 16, 7), ((b"k" * 16, b"record"), (b"l" * 16, b"")))
    body = pack(batch.after, batch.end, batch.entries)
    for _ in range(1000):
        frame = chance.choice([pack("want", batch.end), pack("ask", 300), pack("level", 1), signed(body)])
        for each in (damaged(frame, chance), signed(damaged(body, chance))):
            with suppress(Violation):
                receive(each)
                understood += 1
    assert 0 < understood < 1000


@pytest.mark.parametrize(
    "frame",
    [
        pack("ask", -1),
        pack("ask", True),
        pack("ask", 1.0),
        pack(b"ask", 1),
        pack("want", (b"short", 1)),
        pack("want", (bytes(16), 2**64 - 1)),
        pack("ping") + b"\0",
        pack("ping", msgpack.Timestamp(1)),
    ],
)
def test_a_frame_of_nearly_the_right_shape_is_refused(frame):
    with pytest.raises(Violation, match="malformed frame"):
        receive(frame)


@pytest.mark.parametrize(
    "bomb",
    [
        b"\xdd\xff\xff\xff\xff",
        b"\xdf\x00\xff\xff\xff",
        b"\xc6\xff\xff\xff\xff",
        b"\x91" * 10_000,
        b"\xdc\x27\x10" * 4000,
        b"\xdc\x02\x00" * 4000,
    ],
    ids=["array", "map", "bytes", "nested", "nested long arrays", "nested longest arrays"],
)
def test_stated_lengths_and_nesting_cannot_claim_much_memory(bomb):
    tracemalloc.start()
    try:
        with pytest.raises(Violation):
            receive(bomb)
        assert tracemalloc.get_traced_memory()[1] < 8 << 20
    finally:
        tracemalloc.stop()


@seeded
@given(
    st.builds(
        Invitation,
        st.builds(
            "{}:{}".format, st.sampled_from(["a", "10.0.0.7", "[::1]", "é" * 290]), st.integers(1, 65535)
        ),
        st.binary(min_size=32, max_size=32),
        st.binary(min_size=16, max_size=16),
        st.integers(0, 2**40),
    )
)
def test_an_invitation_survives_being_written_down(invitation):
    assert Invitation.parse(str(invitation)) == invitation


@pytest.mark.parametrize(
    "form",
    ["  {}\r\n", "`{}`", "<{}>", "“{}”.", '"{}." ', "\ufeff{}\u200b", "```\n{}\n```"],
)
def test_an_invitation_survives_being_pasted(form):
    for word in (WORD, WORD.upper(), "\n> ".join(textwrap.wrap(WORD, 40))):
        assert Invitation.parse(form.format(word)) == INVITATION


def test_an_invitation_with_any_letter_changed_lost_or_cut_off_is_refused():
    for at in range(len(PREFIX), len(WORD)):
        other = "b" if WORD[at] == "a" else "a"
        for text in (WORD[:at], WORD[:at] + WORD[at + 1 :], WORD[:at] + other + WORD[at + 1 :]):
            with pytest.raises(InputError, match="cut short or altered"):
                Invitation.parse(text)


@seeded
@given(
    st.sampled_from(["", PREFIX, WORD]),
    st.text("abcxyz2347=é\0\ud800", min_size=1) | st.just("a" * LONGEST),
)
def test_other_text_is_no_invitation(start, rest):
    with pytest.raises(InputError):
        Invitation.parse(start + rest)


@pytest.mark.parametrize("address", ["", "host", "host:70000", "host\x1b[2J:1", "http://host:1"])
def test_an_invitation_must_name_an_address(address):
    with pytest.raises(InputError):
        Invitation.parse(str(Invitation(address, INVITATION.key, INVITATION.secret, 0)))
