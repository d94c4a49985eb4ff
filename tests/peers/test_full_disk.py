import pytest

from genesis_cluster.errors import EnvironmentFault
from genesis_cluster.peers.directory import Directory


def test_a_project_that_could_not_be_unshared_is_still_offered_whole(ann, bob, monkeypatch):
    def full(*_):
        raise EnvironmentFault("disk_full", "the disk is full")

    ann.put(port="The port is 5433")
    bob.sync()
    monkeypatch.setattr(Directory, "set_shared", full)
    with pytest.raises(EnvironmentFault):
        ann.share(withdraw=True)
    bob.sync()
    assert bob.texts() == ["The port is 5433"]
