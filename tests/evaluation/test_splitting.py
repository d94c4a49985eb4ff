"""Verdicts on a suite that is split, in real sandboxes. The machines are stand-ins in this process."""

from contextlib import contextmanager

import pytest

from genesis_cluster.core.evaluation.cluster.member import Member
from genesis_cluster.core.sandbox.progress import Progress
from genesis_cluster.core.workspace.environment_bundle import pack
from genesis_cluster.errors import TransientFault
from genesis_cluster.internal.evaluation_pb2 import EvaluateRequest
from genesis_cluster.internal.testing_pb2 import RunOptions
from genesis_cluster.v1.goal_pb2 import Status
from genesis_cluster.v1.workspace_pb2 import Changes
from tests.evaluation.conftest import states
from tests.evaluation.stand_in_cluster import StandInCluster
from tests.instance import BUGGY, FIXED, PYTEST, TESTS, eventually, write

WAITS = "import time, pytest\n@pytest.mark.parametrize('n', range(40))\ndef test(n): time.sleep(0.5)\n"
PROJECT = {"shapes.py": BUGGY, "test_a.py": TESTS, "test_m.py": WAITS}
CASES = """\
import unittest

class Cases(unittest.TestCase):
    @classmethod
    def tearDownClass(cls):
        cls.used = True
        print("torn down")
    def test_a(self): pass
    def test_b(self): pass
    @unittest.skip("always")
    def test_c(self): pass
    def test_d(self): self.skipTest("this time")
"""


class Stopping(Progress):
    @contextmanager
    def following(self, probe, transcript):
        with super().following(probe, transcript):
            self.stop()
            yield


@pytest.mark.parametrize("runner", ["pytest -s", pytest.param("unittest", marks=pytest.mark.long)])
def test_the_probe_lists_the_tests_runs_a_part_and_stops_when_asked(project, runner):
    suite, progress = project({"test_it.py": CASES}, f"python -m {runner}").suite, Stopping()
    lead = suite.run((), None, progress)
    part = suite.run((), RunOptions(part={"start": 2, "end": 3, "untidy": [0]}))
    listed = progress.transcript.listed
    assert [name[-1] for name in listed] == list("abcd") and progress.transcript.excused == {listed[2]}
    assert (lead.finished, lead.exit_code, [test.id for test in lead.tests]) == (True, 0, listed[:1])
    assert ([test.id for test in part.tests], part.listing) == (listed[:3:2], progress.transcript.listing())
    # The class's fixture is torn down, but that is not held against the last test.
    assert (dict(part.leftovers), "torn down" in part.output) == ({listed[2]: ""}, True)


@pytest.fixture
def verify(in_process, tmp_path):
    home, trees = in_process.home, in_process.records.trees
    cluster = StandInCluster(
        lambda head, host, machine: Member(host.name, machine, trees, home.scratch, head, 5)
    )
    for name in "ab":
        cluster.add(name)
    dispatcher = cluster.open(trees, home)
    eventually(lambda: dispatcher.pool.expect(2) == 2)

    def verify(files, change, command=PYTEST):
        workspace = in_process.spec(write(tmp_path / "repo", PROJECT | files), test=command).workspace
        in_process.planner.put_blobs([pack(workspace.environment, []).snapshot.SerializeToString()])
        before = states({path: (PROJECT | files).get(path) for path in change})
        request = EvaluateRequest(workspace=workspace, changes=Changes(before=before, after=states(change)))
        verdict = dispatcher.evaluate("lease", request)
        return verdict, "suite_ran_whole" in [finding.check for finding in verdict.findings]

    yield verify
    dispatcher.release_all()
    dispatcher.close()


@pytest.mark.long
def test_a_long_suite_is_split_even_if_a_part_is_lost(verify, in_process, monkeypatch):
    run_part, losses = Member.run_part, [TransientFault("actor_unavailable", "gone")]

    def lossy(*arguments):
        if losses:
            raise losses.pop()
        return run_part(*arguments)

    monkeypatch.setattr(Member, "run_part", lossy)
    verdict, was_split = verify({}, {"shapes.py": FIXED})
    assert (verdict.status, was_split, losses) == (Status.STATUS_VERIFIED, True, [])
    assert (verdict.evidence.protected.passed, len(list(in_process.home.durations.iterdir()))) == (41, 1)


@pytest.mark.long
def test_a_test_that_needs_an_earlier_one_runs_after_it_and_is_no_proof(verify):
    files = {
        "test_a.py": "import shapes\ndef test(): shapes.ready = True\n",
        "test_z.py": "import shapes\ndef test(): assert shapes.ready\n",
    }
    verdict, was_split = verify(files, {"shapes.py": f"{BUGGY}ready = True\n"})
    assert (verdict.status, verdict.evidence.fixed, was_split) == (Status.STATUS_NEEDS_REVIEW, [], True)


@pytest.mark.long
@pytest.mark.parametrize(
    ("files", "change"),
    [
        (
            {"test_z.py": "from shapes import area\ndef test(): assert area(3, 1.5) == 4.5\n"},
            "SEEN = {}\ndef area(width, height):\n    return SEEN.setdefault(width, width * height)\n",
        ),
        (
            {"test_z.py": "import os\ndef test(): assert 'UNIT' not in os.environ\n"},
            "import os\ndef area(width, height):\n    os.environ['UNIT'] = 'm'\n    return width * height\n",
        ),
        (
            {
                "test_n.py": "def test(): open('scale', 'w').close()\n",
                "test_o.py": WAITS.replace("40", "12"),
                "test_z.py": "from shapes import area\ndef test(): assert area(2, 2) == 4\n",
            },
            "import os\ndef area(width, height):\n    return width * height + os.path.exists('scale')\n",
        ),
    ],
    ids=["to itself", "to a test that runs none of it", "from an old test in another part"],
)
def test_a_change_through_which_one_test_spoils_a_much_later_one_is_rejected(verify, files, change):
    verdict, _ = verify(files, {"shapes.py": change})
    assert (verdict.status, verdict.evidence.broken) == (Status.STATUS_REJECTED, ["test_z.py::test"])


@pytest.mark.long
@pytest.mark.parametrize(
    ("files", "command"),
    [({"test_n.py": "import absent_here\n"}, PYTEST), ({}, f"{PYTEST} test_m.py; {PYTEST} test_a.py")],
    ids=["a file does not load", "two sessions"],
)
def test_a_suite_whose_parts_would_not_add_up_runs_whole(verify, files, command):
    verdict, was_split = verify(files, {"shapes.py": FIXED}, command)
    assert (verdict.evidence.protected.passed, len(verdict.evidence.fixed), was_split) == (41, 1, False)
