"""Evaluators on machines that see neither the client's disk nor the head's processes."""

import os

import pytest

from genesis_cluster.v1.goal_pb2 import Status
from tests.deployment.fleet import Fleet
from tests.deployment.hosts import Network
from tests.instance import BUGGY, FIX, PYTEST, TESTS, eventually, shapes, write

pytestmark = [pytest.mark.deployment, pytest.mark.timeout(1500)]

SANDBOXES = ".cache/genesis/worker/evaluators/scratch-*/*/root"
HIDDEN = """\
from shapes import area

def test_held():
    assert area(4, 5) == 20
"""


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    network = Network(tmp_path_factory.mktemp("net"))
    try:
        fleet = Fleet(network, split_seconds=5, without="memory,learning")
        fleet.add_worker()
        fleet.add_worker("--labels genesis/hidden-tests=true")
        yield fleet
    finally:
        network.close()


def machines_that_have(fleet, name):
    return [host for host in fleet.network.hosts if list(host.home.glob(f".*/**/trees/*/files/{name}"))]


def test_hidden_tests_go_to_the_labelled_machine_and_a_large_file_through_the_object_store(fleet):
    repo = write(shapes(fleet.network.client / "hidden"), {"large.bin": os.urandom(1 << 20)})
    hidden = write(fleet.network.client / "held", {"test_held.py": HIDDEN})
    with fleet.client(evidence_seconds=0) as client:
        goal = client.wait(client.verify(FIX, repo=repo, test=PYTEST, hidden_tests=hidden).id)
    assert (goal.status, goal.evidence.hidden.passed) == (Status.STATUS_VERIFIED, 1), goal
    # The head lays the snapshot out too, in order to read the patch.
    assert machines_that_have(fleet, "large.bin") == [fleet.head, fleet.workers[1]]
    assert not list(fleet.workers[1].home.glob(".cache/**/test_held.py"))
    assert "test_shapes.py" in (fleet.home.logs / f"{goal.evidence.log}.log").read_text()


def test_a_long_suite_is_split(fleet):
    waits = "import time, pytest\n@pytest.mark.parametrize('n', range(60))\ndef test(n): time.sleep(0.7)\n"
    repo = write(fleet.network.client / "long", {"shapes.py": BUGGY, "test_a.py": TESTS, "test_b.py": waits})
    with fleet.client(evidence_seconds=0) as client:
        goal = client.wait(client.verify(FIX, repo=repo, test=PYTEST).id)
    assert (goal.status, goal.evidence.protected.passed) == (Status.STATUS_VERIFIED, 61), goal
    assert "suite_ran_whole" in [finding.check for finding in goal.findings]


def test_a_verdict_survives_the_loss_of_its_machine(fleet):
    repo = shapes(fleet.network.client / "lost", pause=2)
    with fleet.client(evidence_seconds=0) as client:
        goal_id = client.verify(FIX, repo=repo, test=PYTEST).id
        eventually(lambda: [host for host in fleet.workers if list(host.home.glob(SANDBOXES))])[0].crash()
        goal = client.wait(goal_id)
    assert goal.status == Status.STATUS_VERIFIED, goal
    assert "was lost" in fleet.home.log.read_text()
