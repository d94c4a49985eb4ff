import logging

import pytest

from genesis_cluster.peers import connections, exchange, peers
from tests.peers.teammates import Relay, Teammate


@pytest.fixture
def team(tmp_path, monkeypatch, caplog):
    """Gives the instance with a name, which is started when first asked for."""
    monkeypatch.setattr(peers, "TICK_SECONDS", 0.05)
    monkeypatch.setattr(exchange, "POLL_SECONDS", 0.002)
    monkeypatch.setattr(connections, "FIRST_DELAY", 0.02)
    started = {}

    def teammate(name, start=Teammate):
        if name not in started:
            started[name] = start(tmp_path / name)
        return started[name]

    yield teammate
    for each in started.values():
        each.stop()
    # A link that dies of a bug is dialled again, which would hide the bug.
    assert [each for each in caplog.get_records("call") if each.levelno >= logging.ERROR] == []


@pytest.fixture
def ann(team):
    return team("ann")


@pytest.fixture
def bob(team, ann):
    """He has joined Ann, who shares the default project."""
    team("bob").join(ann.invite())
    ann.share()
    return team("bob")


@pytest.fixture
def relay():
    relay = Relay()
    yield relay
    relay.close()
