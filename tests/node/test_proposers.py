"""On a node, proposers run in the workers' processes."""

import os
import signal

import pytest

from genesis_cluster.base.home import Home
from genesis_cluster.faculties.improvement.versions import Versions
from tests.improvement.patches import appending, signed
from tests.instance import BEYOND_SEARCH, MODEL_FIX, write

pytestmark = pytest.mark.long

NOTE_THE_PROCESS = "import os\nwith open({!r}, 'a') as _file:\n    print(os.getpid(), file=_file)"


def test_a_self_made_proposer_runs_on_a_worker_and_its_goal_outlives_that(own_genesis, tmp_path, stand_in):
    home, loaded = Home(own_genesis.home), tmp_path / "loaded"
    own_genesis.home.mkdir()
    noting = NOTE_THE_PROCESS.format(str(loaded))
    signed(home, "noting", appending(noting, "genesis_cluster/core/proposers/__init__.py"))
    own_genesis.json("up")
    actors = own_genesis.json("status")["actors"]
    workers = {actor["pid"] for actor in actors if actor["kind"] == "sandbox"}
    planner = own_genesis.pid_of("planner")

    server = stand_in().answers(200, {"data": []}).says(MODEL_FIX)
    answer = server.replies[-1]

    def kill_the_workers(handler):
        for pid in workers:
            os.kill(pid, signal.SIGKILL)
        answer(handler)

    server.replies.insert(1, kill_the_workers)
    hosted = {"OPENAI_BASE_URL": f"{server.url}/v1", "OPENAI_API_KEY": "sk-any"}
    repo = write(tmp_path / "repo", BEYOND_SEARCH)
    result = own_genesis.json(
        "solve", "--repo", repo, "--model", "openai:any", "--max-seconds", 600, **hosted
    )

    assert (result["status"], result["proposer"]) == ("verified", "rewrite")
    assert "faulted" in own_genesis.events(result["id"])
    pids = set(map(int, loaded.read_text().split()))
    assert workers <= pids
    assert own_genesis.pid_of("planner") == planner not in pids


def test_a_version_that_fails_only_in_a_worker_is_rolled_back(own_genesis):
    home = Home(own_genesis.home)
    own_genesis.home.mkdir()
    signed(home, "crashing", appending("import os\nassert 'RAY_JOB_ID' not in os.environ"))
    own_genesis.json("up")
    assert Versions(home).current() is None
