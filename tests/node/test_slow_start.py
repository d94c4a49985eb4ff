"""A node that starts too slowly for Ray is started again."""

from contextlib import nullcontext, suppress
from pathlib import Path

import psutil
import pytest

from genesis_cluster.base.home import Home
from genesis_cluster.config import NodeSettings
from genesis_cluster.errors import EnvironmentFault
from genesis_cluster.node import launcher
from genesis_cluster.node.record import read_record
from tests.instance import eventually


@pytest.mark.parametrize(
    ("slow_seconds", "failures", "attempts", "starts"),
    [(0, 2, 3, True), (0, 3, 3, False), (600, 1, 1, False)],
)
@pytest.mark.parametrize("address", ["", "auto"])
def test_only_a_slow_failure_is_tried_again(
    tmp_path, monkeypatch, address, slow_seconds, failures, attempts, starts
):
    tried, said = [], []

    def start(*_):
        tried.append(True)
        if len(tried) <= failures:
            raise EnvironmentFault(launcher.FAILED_START, "the node did not start")
        return "a record"

    monkeypatch.setattr(launcher, "_start", start)
    monkeypatch.setattr(launcher, "SLOW_START_SECONDS", slow_seconds)
    with nullcontext() if starts else pytest.raises(EnvironmentFault):
        assert launcher._launch(Home(tmp_path), NodeSettings(address=address), said.append) == "a record"
    assert (len(tried), len(said)) == (attempts, attempts - 1)


@pytest.mark.long
@pytest.mark.timeout(900)
def test_a_raylet_that_does_not_come_up_in_time_is_cleared_away(own_genesis):
    home = Home(own_genesis.home)
    command = own_genesis.start("up", GENESIS_WORKERS="1")
    first = eventually(lambda: read_record(home))
    node, raylets = psutil.Process(first.pid), []
    while not raylets:
        with suppress(psutil.NoSuchProcess, psutil.ZombieProcess):
            raylets = [child for child in node.children() if child.name() == "raylet"]
        assert node.is_running()
    raylets[0].suspend()
    processes = [node, *node.children(recursive=True)]

    _, errors = command.communicate()
    assert command.returncode == 0 and "trying again" in errors, errors
    assert own_genesis.json("status")["pid"] not in (None, first.pid)
    assert not any(map(launcher._alive, processes)) and not Path(first.runtime).exists()
