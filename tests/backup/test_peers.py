import time

import pytest

from genesis_cluster.peers.protocol.sync import START
from tests.backup.homes import back_up, restore
from tests.peers.teammates import Teammate


@pytest.mark.parametrize("clock_is_behind", [False, True])
def test_a_restored_instance_repeats_no_position_and_its_peer_follows(tmp_path, monkeypatch, clock_is_behind):
    def position():
        return ann.peers._outbox.sequence.after(START).end

    ann, bob = Teammate(tmp_path / "ann"), Teammate(tmp_path / "bob")
    try:
        ann.join(bob.invite())
        ann.share()
        ann.put(a="before")
        ann.sync()
        # One process cannot open a store twice.
        ann.stop()
        archive = back_up(ann.home.path, tmp_path / "file").file
        ann.open()
        ann.put(a="lost edit", b="lost")
        ann.sync()
        identity, forgotten = ann.id, position()
        ann.stop()

        restore(tmp_path / "new", archive)
        if clock_is_behind:
            monkeypatch.setattr(time, "time_ns", lambda: 0)
        ann = Teammate(tmp_path / "new")
        ann.put(c="after")
        ann.sync()
        assert ann.id == identity and position().era != forgotten.era
        assert clock_is_behind or position().number > forgotten.number
        assert bob.texts() == ["after", "before"]
    finally:
        ann.stop()
        bob.stop()
