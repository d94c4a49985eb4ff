import random
import struct
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from genesis_cluster.errors import InputError
from genesis_cluster.peers.protocol.channel import HANDSHAKE_FRAME_BYTES, MAGIC, VERSION, Channel
from genesis_cluster.peers.protocol.encoding import Violation
from genesis_cluster.peers.protocol.identity import MOST_ROTATIONS, Identity, continues
from genesis_cluster.peers.protocol.link import FRAME_BYTES, Stage
from tests.peers.protocol.ends import HELLO_BYTES, End, converse, linked, seeded

ANN, BOB, EVE = (Identity.generate() for _ in range(3))
SECRET = b"sixteen bytes..."


def flipped(data, at, bit=0):
    return data[:at] + bytes([data[at] ^ 1 << bit]) + data[at + 1 :]


def greet(channel, end):
    """Swap hellos between a bare channel and an end. Returns the frames that the end then sent."""
    frames = []
    for _ in range(3):
        if data := channel.take_outgoing():
            end.hear(data)
        if data := end.say():
            channel.receive(data)
            frames += iter(channel.next_frame, None)
    return frames


@seeded
@given(st.lists(st.binary(max_size=200), max_size=5), st.integers(1, 100), st.integers())
def test_frames_arrive_whole_however_the_stream_is_split(frames, longest, seed):
    chance = random.Random(seed)

    def split(data):
        while data:
            size = chance.randint(1, longest)
            yield data[:size]
            data = data[size:]

    ann, bob = End(ANN, dialled=BOB.keys[-1]), End(BOB)
    converse(ann, bob, split)
    for frame in frames:
        ann.link.send(frame)
        bob.link.send(frame[::-1])
    converse(ann, bob, split)
    assert (ann.introduced.keys, bob.introduced.keys) == (BOB.keys, ANN.keys)
    assert (bob.frames, ann.frames) == (frames, [frame[::-1] for frame in frames])


@seeded
@given(st.lists(st.integers(0, 3), min_size=1, max_size=6).filter(lambda o: o != list(range(len(o)))))
def test_the_link_ends_at_the_first_frame_that_is_replayed_reordered_or_dropped(order):
    ann, bob = linked(ANN, BOB)
    sealed = [ann.say(bytes([number])) for number in range(4)]
    with pytest.raises(Violation):
        bob.hear(b"".join(sealed[number] for number in order))
    in_order = next(place for place, number in enumerate(order) if place != number)
    assert bob.frames == [bytes([number]) for number in range(in_order)]


def test_a_frame_is_refused_by_its_sender_and_on_another_link():
    (ann, _), (_, other_bob) = linked(ANN, BOB), linked(ANN, BOB)
    sealed = ann.say(b"hello")
    for end in (ann, other_bob):
        with pytest.raises(Violation, match="altered, replayed"):
            end.hear(sealed)


def test_a_reflected_hello_is_refused():
    ann = End(ANN, dialled=BOB.keys[-1])
    with pytest.raises(Violation, match="reflected"):
        ann.hear(ann.say())


def test_no_altered_byte_of_a_frame_gets_through():
    for at in range(4 + 17 + len(b"hello")):
        ann, bob = linked(ANN, BOB)
        with pytest.raises(Violation):
            bob.hear(flipped(ann.say(b"hello"), at, at % 8))
            bob.hear(b"")
        assert bob.frames == []


def test_a_cut_anywhere_is_told_apart_from_the_end():
    whole = 2 * (4 + 17) + len(b"hello")
    for kept in range(1, whole + 1):
        ann, bob = linked(ANN, BOB)
        ann.link.send(b"hello")
        ann.link.channel.end()
        bob.hear(ann.say()[:kept])
        assert bob.link.channel.ended == (kept == whole)
        with pytest.raises(Violation, match="after the last" if kept == whole else "cut"):
            bob.hear(b"more" if kept == whole else b"")


def test_no_altered_byte_of_the_handshake_lets_the_dialler_through():
    def opens(at):
        ann, bob, carried = End(ANN, dialled=BOB.keys[-1]), End(BOB), 0

        def carry(data):
            nonlocal carried
            start, carried = carried, carried + len(data)
            return [flipped(data, at - start, at % 8) if start <= at < carried else data]

        try:
            converse(ann, bob, carry)
        except Violation:
            return False
        return ann.link.stage is Stage.OPEN and carried

    total = opens(-1)
    assert total > 2 * HELLO_BYTES
    assert [at for at in range(total) if opens(at)] == []


def test_a_recorded_handshake_hides_the_keys_and_cannot_be_replayed():
    ann, bob, recording = End(ANN, dialled=BOB.keys[-1], secret=SECRET), End(BOB), []
    converse(ann, bob, lambda data: recording.append(data) or [data])
    assert not any(each in b"".join(recording) for each in (*ANN.keys, *BOB.keys, SECRET))
    for end, played in ((End(BOB), recording[::2]), (End(ANN, dialled=BOB.keys[-1]), recording[1::2])):
        with pytest.raises(Violation):
            end.hear(b"".join(played))
        assert end.introduced is None


def test_both_sides_name_a_wrong_version():
    ann, bob = End(ANN, dialled=BOB.keys[-1]), End(BOB)
    newer = MAGIC + struct.pack(">H", VERSION + 1)
    with pytest.raises(Violation, match=f"version {VERSION + 1}"):
        bob.hear(newer + ann.say()[len(newer) :])
    with pytest.raises(Violation, match=f"version {VERSION + 1}"):
        ann.hear(newer + bob.say()[len(newer) :])


@pytest.mark.parametrize("hello", [b"GE", MAGIC + struct.pack(">H", VERSION) + bytes(32)])
def test_another_protocol_and_a_worthless_ephemeral_key_are_refused(hello):
    with pytest.raises(Violation):
        End(BOB).hear(hello)


def test_a_large_frame_is_refused_on_its_length_alone_and_sooner_from_a_stranger():
    greet(Channel(dialling=True), greeted := End(BOB))
    ann, admitted = linked(ANN, BOB)
    admitted.hear(ann.say(bytes(2 * HANDSHAKE_FRAME_BYTES)))
    assert admitted.frames == [bytes(2 * HANDSHAKE_FRAME_BYTES)]
    for end, limit in ((greeted, HANDSHAKE_FRAME_BYTES), (admitted, FRAME_BYTES)):
        with pytest.raises(Violation, match="a frame of over"):
            end.hear(struct.pack(">I", limit + 1))


def test_a_caller_who_is_not_admitted_is_told_nothing_and_not_heard():
    ann, bob = End(ANN, dialled=BOB.keys[-1]), End(BOB, admits=False)
    converse(ann, bob)
    assert bob.introduced and not ann.introduced
    ann.link.channel.send(b"early")
    with pytest.raises(Violation, match="before the welcome"):
        bob.hear(ann.say())


@pytest.mark.parametrize(
    ("caller", "callee", "complaint"),
    [
        (ANN, EVE, "meant for another"),
        (ANN, replace(EVE, keys=BOB.keys), "signature on the welcome"),
        (replace(EVE, keys=ANN.keys), BOB, "signature on the knock"),
        (ANN, replace(EVE, keys=BOB.keys + EVE.keys), "malformed chain"),
        (Identity(EVE.secret, ANN.keys + EVE.keys, (EVE.sign("rotation", *EVE.keys),)), BOB, "the rotation"),
        (ANN, Identity(EVE.secret, BOB.keys + EVE.keys, (EVE.sign("rotation", *EVE.keys),)), "the rotation"),
    ],
)
def test_nobody_passes_for_the_holder_of_another_key(caller, callee, complaint):
    with pytest.raises(Violation, match=complaint):
        linked(caller, callee, dialled=BOB.keys[-1])


def test_a_man_in_the_middle_cannot_pass_a_knock_on():
    [knock] = greet(Channel(dialling=False), End(ANN, dialled=BOB.keys[-1], secret=SECRET))
    assert SECRET not in knock
    greet(onward := Channel(dialling=True), bob := End(BOB))
    onward.send(knock)
    with pytest.raises(Violation, match="signature on the knock"):
        bob.hear(onward.take_outgoing())


def test_the_proof_of_an_invitation_holds_for_its_secret_and_its_link_alone():
    first, second = (linked(ANN, BOB, secret=SECRET)[1].introduced for _ in range(2))
    assert first.holds(SECRET)
    assert not first.holds(SECRET[::-1])
    assert not replace(second, proof=first.proof).holds(SECRET)
    assert not linked(ANN, BOB)[1].introduced.holds(SECRET)


def test_an_identity_keeps_its_id_and_its_callers_through_every_rotation_it_may_make():
    rotated = BOB
    for _ in range(MOST_ROTATIONS):
        rotated = rotated.rotated()
    rotated = Identity.load(rotated.dump())
    assert rotated.id == BOB.id
    assert linked(ANN, rotated, dialled=BOB.keys[-1])[0].introduced.keys == rotated.keys
    assert continues(linked(rotated, ANN, secret=SECRET)[1].introduced.keys, BOB.keys)
    with pytest.raises(InputError):
        rotated.rotated()


def test_a_stolen_key_and_its_successors_are_worthless_once_a_rotation_is_known():
    known = BOB.rotated().keys
    for thief in (BOB, BOB.rotated(), BOB.rotated().rotated()):
        assert not continues(linked(thief, ANN)[1].introduced.keys, known)
        # It claims the new key only so that it will answer the knock.
        ann, liar = End(ANN, dialled=known[-1]), End(replace(thief, keys=known), admits=False)
        converse(ann, liar)
        liar.link.identity = thief
        liar.link.admit()
        with pytest.raises(Violation, match="another instance answered"):
            converse(ann, liar)


def test_a_key_file_whose_secret_is_not_its_key_is_refused():
    with pytest.raises(Violation):
        Identity.load(replace(EVE, keys=BOB.keys).dump())
