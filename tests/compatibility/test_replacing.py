"""What still runs the code from before an upgrade is replaced. `test_upgrade.py` has the real thing."""

import json
import os
import socket
from concurrent.futures import ThreadPoolExecutor

import grpc
import psutil
import pytest

from genesis_cluster.base.home import Home
from genesis_cluster.client.daemons import Daemon, Daemons
from genesis_cluster.client.quick_call import capsule_if_running
from genesis_cluster.node.record import NodeRecord, hold_home, write_record
from genesis_cluster.v1.memory_pb2 import Repository
from tests.instance import write

TELLS_ITS_KEY = """\
    import os, socket
    listener = socket.socket(fileno=0)
    while True:
        listener.accept()[0].sendall(os.environ.get("SAMPLE_KEY", "none").encode())
    """


@pytest.fixture
def daemons(tmp_path, monkeypatch):
    write(tmp_path, {"daemons/teller.py": TELLS_ITS_KEY})
    daemons = Daemons(Home(tmp_path))
    with monkeypatch.context() as patch:
        patch.setenv("SAMPLE_KEY", "its own")
        daemons.start("teller", Daemon(module="teller", port=0, lasting=False))
    yield daemons
    daemons.stop_all()


def key_at(port):
    with socket.create_connection(("127.0.0.1", port), 30) as connection:
        return connection.recv(100).decode()


def pid_in(home):
    return int((home / "daemons/teller.lock").read_text())


def as_0_1_0_wrote_it(entry):
    fields = json.loads(entry.read_text())
    del fields["build"]
    entry.write_text(json.dumps(fields))


def test_a_daemon_of_another_build_is_replaced_once_and_keeps_its_port_and_keys(daemons, tmp_path):
    port, earlier = daemons.running("teller").port, pid_in(tmp_path)
    assert key_at(port) == "its own"
    as_0_1_0_wrote_it(tmp_path / "daemons/teller.json")
    daemons.renew()
    assert key_at(port) == "its own" and (later := pid_in(tmp_path)) != earlier
    daemons.renew()
    assert pid_in(tmp_path) == later and psutil.pid_exists(later)


def test_a_daemon_does_not_end_itself(daemons, tmp_path, monkeypatch):
    as_0_1_0_wrote_it(tmp_path / "daemons/teller.json")
    own = pid_in(tmp_path)
    monkeypatch.setattr(os, "getpid", lambda: own)
    daemons.renew()
    assert pid_in(tmp_path) == own and daemons.running("teller")


def test_a_daemon_that_is_not_running_is_not_renewed(daemons, tmp_path):
    as_0_1_0_wrote_it(tmp_path / "daemons/teller.json")
    daemons.stop("teller")
    daemons.renew()
    assert not daemons.running("teller")


def test_the_hook_leaves_a_node_that_lacks_its_question_to_a_client(tmp_path):
    home, server = Home(tmp_path), grpc.server(ThreadPoolExecutor(1))
    address = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    server.start()
    try:
        with hold_home(home):
            write_record(home, NodeRecord(os.getpid(), "earlier", "", address))
            assert capsule_if_running(home, Repository(), "orders") is None
    finally:
        server.stop(None)
