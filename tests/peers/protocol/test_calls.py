import pytest

from genesis_cluster.peers.protocol.calls import GREETING, MOST_OPEN_CALLS, Called, Calls, ForSync, Replied
from genesis_cluster.peers.protocol.encoding import Violation, pack
from genesis_cluster.peers.protocol.sync import PING
from genesis_cluster.peers.protocol.watching import Silences
from genesis_cluster.v1.peer_pb2 import PeerWatch


def greeted():
    calls = Calls()
    assert calls.receive(GREETING) is None
    return calls


def test_calls_go_both_ways_beside_the_syncs_frames():
    ann, bob = greeted(), greeted()
    number, frame = ann.call(b"request")
    assert bob.receive(frame) == Called(number, b"request")
    assert ann.receive(bob.call(b"another")[1]) == Called(number, b"another")
    assert ann.receive(PING) == ForSync(PING)
    assert ann.receive(bob.reply(number, b"reply")) == Replied(number, b"reply")
    assert ann.receive(pack("work", "a later release's", 0, b"")) is None


def test_only_the_first_frame_says_whether_calls_are_understood():
    calls = Calls()
    calls.receive(PING)
    calls.receive(GREETING)
    assert calls.understood is False


def test_a_reply_to_no_call_and_a_flood_of_calls_end_the_link():
    with pytest.raises(Violation):
        greeted().receive(pack("work", "reply", 1, b""))
    calls = greeted()
    with pytest.raises(Violation):
        for number in range(MOST_OPEN_CALLS + 1):
            calls.receive(pack("work", "call", number, b""))


def test_a_peer_is_silent_only_after_it_was_seen_to_be_away_for_long_enough():
    silences, watch = Silences(), PeerWatch(seconds=60)
    looks = [(1000, False), (1059, False), (1060, True), (1061, False), (1119, False), (1120, False)]
    said = [silences.is_silent("ann", watch, connected=connected, now=now) for now, connected in looks]
    assert said == [False] * 5 + [True]
    # After a restart, it is not taken to be back.
    assert Silences().is_silent("ann", PeerWatch(seconds=60, silent=True), connected=False, now=0)
