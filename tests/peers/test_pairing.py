import socket
import time
from contextlib import suppress
from dataclasses import replace

import pytest

from genesis_cluster.config import split_address
from genesis_cluster.errors import GenesisError, InputError
from genesis_cluster.peers import connections
from genesis_cluster.peers.protocol import caller_limits
from genesis_cluster.peers.protocol.identity import Identity
from genesis_cluster.peers.protocol.invitation import Invitation
from tests.peers.protocol.ends import HELLO_BYTES, End
from tests.peers.teammates import PATIENCE_SECONDS, eventually

# All that a stranger gets: a hello, the header of an encrypted stream, and its empty last frame.
GREETING_BYTES = HELLO_BYTES + 24 + 21


def call(host):
    return socket.create_connection(split_address(host.status.listening[0]), PATIENCE_SECONDS)


def heard(connection):
    data = b""
    with suppress(ConnectionError):
        while more := connection.recv(1 << 16):
            data += more
    return data


def identity_of(teammate):
    return Identity.load(teammate.home.identity.read_text())


def is_welcomed(identity, host):
    caller = End(identity, dialled=identity_of(host).keys[-1])
    with call(host) as connection, suppress(ConnectionError):
        while not caller.introduced:
            connection.sendall(caller.say())
            if not (data := connection.recv(1 << 16)):
                break
            caller.hear(data)
    return bool(caller.introduced)


def test_a_used_expired_or_guessed_invitation_and_an_unknown_key_get_nothing(team, ann):
    ann.put(a="for Bob")
    ann.share()
    team("bob").join(used := ann.invite())
    guessed = str(replace(Invitation.parse(ann.invite()), secret=bytes(16)))
    for invitation in (used, guessed, ann.invite(seconds=1e-6)):
        with pytest.raises(InputError) as refusal:
            team("eve").join(invitation)
        assert refusal.value.code == "invite_refused"
    assert not is_welcomed(Identity.generate(), ann)
    assert is_welcomed(identity_of(team("bob")), ann)
    assert (len(ann.status.peers), team("eve").status.peers, team("eve").texts()) == (1, [], [])


def test_an_invitation_outlives_a_restart_and_is_good_only_with_the_key_that_it_pins(team, ann):
    invitation, eve = ann.invite(), team("eve")
    diverted = replace(Invitation.parse(invitation), address=Invitation.parse(eve.invite()).address)
    with pytest.raises(GenesisError):
        team("bob").join(str(diverted))
    ann.restart()
    assert team("bob").join(invitation).id == ann.id
    assert not eve.status.peers


def test_the_port_closes_when_nobody_is_expected(ann):
    ann.invite(seconds=1e-6)
    eventually(lambda: not ann.status.listening)
    assert not ann.peers.is_expected()


@pytest.mark.parametrize("by_the_inviter", [True, False])
def test_revoking_ends_an_open_link_and_nothing_passes_afterwards(ann, bob, by_the_inviter):
    revoker, revoked = (ann, bob) if by_the_inviter else (bob, ann)
    bob.share()
    revoked.put(a="before")
    bob.sync()
    put_by = revoker.invite()
    assert not revoker.revoke(revoked).connected
    revoker.put(b="withheld")
    revoked.put(b="unheard")
    eventually(lambda: not revoked.view_of(revoker).connected)
    revoker.restart()
    assert not is_welcomed(identity_of(revoked), revoker)
    assert not is_welcomed(identity_of(revoked).rotated(), revoker)
    with pytest.raises(InputError):
        revoked.join(put_by)
    assert (revoker.texts(), revoked.texts()) == (["before", "withheld"], ["before", "unheard"])


def test_a_new_invitation_takes_back_a_revoked_peer_and_what_was_purged(ann, bob, monkeypatch):
    # The sync below is to begin while the inviter is still busy with the pairing.
    welcome = bob.peers._inbox.welcome
    monkeypatch.setattr(bob.peers._inbox, "welcome", lambda peer: time.sleep(0.1) or welcome(peer))
    ann.put(a="again")
    bob.sync()
    bob.revoke(ann)
    bob.purge(ann)
    ann.join(bob.invite())
    bob.sync()
    assert bob.texts() == ["again"]


def test_two_that_invited_each_other_settle_on_a_link(ann, bob):
    ann.join(bob.invite())
    for number, each in enumerate((ann, bob)):
        each.restart()
        ann.put(a=f"round {number}")
        each.sync()
        assert bob.texts() == [f"round {number}"]


def test_rotation_keeps_pairings_and_shuts_out_the_old_key_and_open_invitations(team, ann, bob):
    stolen, invitation, ids = identity_of(bob), ann.invite(), (ann.id, bob.id)
    ann.peers.rotate()
    bob.peers.rotate()
    ann.put(a="signed with the new key")
    bob.sync()
    assert (bob.texts(), ann.id, bob.id) == (["signed with the new key"], *ids)
    assert not is_welcomed(stolen, ann)
    assert not is_welcomed(stolen.rotated().rotated(), ann)
    with pytest.raises(InputError):
        team("cat").join(invitation)


def test_a_rotation_during_a_handshake_reaches_the_peer(team, ann):
    bob = team("bob")
    bob.share()
    stolen, directory = identity_of(bob), bob.peers._directory

    def rotate_first(*args, **details):
        del directory.answered
        directory.rotate()
        return directory.answered(*args, **details)

    directory.answered = rotate_first
    bob.join(ann.invite())
    bob.sync()
    assert not is_welcomed(stolen, ann)


def test_a_relay_sees_no_plaintext_and_replaying_its_recording_achieves_nothing(team, ann, relay):
    invitation, bob, text = ann.invite(advertise=relay.address), team("bob"), "The walrus guards the archive"
    [relay.target] = ann.status.listening
    bob.put("expedition", walrus=text)
    bob.share("expedition")
    bob.join(invitation)
    bob.sync()
    assert ann.texts("expedition") == [text]
    private = [b"walrus", b"expedition", Invitation.parse(invitation).secret, *identity_of(bob).keys]
    assert [each for each in private if each in relay.calls + relay.answers] == []

    ann.purge(bob)
    bob.stop()
    with call(ann) as connection:
        connection.sendall(relay.calls)
        assert len(heard(connection)) <= GREETING_BYTES
    assert ann.texts("expedition") == []


def test_a_sync_with_nothing_new_costs_under_two_kilobytes_even_after_restarts(team, ann, relay):
    invitation, bob = ann.invite(advertise=relay.address), team("bob")
    [relay.target] = ann.status.listening
    ann.put(**{f"n{number}": f"note {number}" for number in range(100)})
    ann.share()
    bob.join(invitation)
    bob.sync()
    bob.stop()
    ann.restart()
    first = len(relay.calls + relay.answers)
    bob.open()
    bob.sync()
    assert len(relay.calls + relay.answers) - first < 2000 < first


def test_a_silent_caller_is_dropped_and_its_place_given_back(ann, monkeypatch):
    monkeypatch.setattr(caller_limits, "MOST_WAITING_FROM_ONE", 1)
    ann.invite()
    hello = End(Identity.generate(), dialled=bytes(32)).say()
    with monkeypatch.context() as briefly:
        briefly.setattr(connections, "HANDSHAKE_SECONDS", 0.01)
        with call(ann) as silent:
            assert heard(silent) == b""
    with call(ann) as first:
        first.sendall(hello)
        assert first.recv(1)
        with call(ann) as one_too_many:
            one_too_many.settimeout(caller_limits.HANDSHAKE_SECONDS / 2)
            assert heard(one_too_many) == b""
