"""`verify` in the calling process, and what becomes of its goal."""

import fcntl
import json
import os
import subprocess
import sys
import time
from contextlib import closing, suppress

import psutil
import pytest

from genesis_cluster.base.folder_locks import locked
from genesis_cluster.base.ids import episode_id
from genesis_cluster.base.integrity import Manifest
from genesis_cluster.base.storage.claims import Claims
from genesis_cluster.base.storage.database import Database
from genesis_cluster.base.storage.goals import GoalStore
from genesis_cluster.client import Client
from genesis_cluster.client.connection import Connection
from genesis_cluster.client.daemons import Daemon, Daemons
from genesis_cluster.client.local import running
from genesis_cluster.client.local.tidying import tidy_if_due
from genesis_cluster.config import Settings
from genesis_cluster.core.evaluation.hidden import HiddenTests, judge
from genesis_cluster.core.planning import records as records_module
from genesis_cluster.core.planning.episodes import Episodes
from genesis_cluster.core.planning.goal_run import GoalRun
from genesis_cluster.core.planning.no_faculties import NoAdvisor, NoMemory
from genesis_cluster.core.planning.records import Records
from genesis_cluster.core.sandbox.isolation.backends import clear_scratch
from genesis_cluster.errors import EnvironmentFault, InputError
from genesis_cluster.faculties.trust.effectors.files import ApplyPatch
from genesis_cluster.faculties.trust.gate import Gate
from genesis_cluster.v1.goal_pb2 import State, Status
from genesis_cluster.v1.memory_pb2 import FoundProject
from genesis_cluster.v1.trust_pb2 import Phase
from tests.instance import BUGGY, FIX, FIXED, PYTEST, TESTS, eventually, shapes, write

pytestmark = pytest.mark.slow


@pytest.fixture
def client(tmp_path, monkeypatch):
    monkeypatch.setattr(Connection, "_connect", lambda _: pytest.fail("a node was asked"))
    with Client(tmp_path / "home") as client:
        yield client
        for goal in client.goals():
            client.cancel(goal.id)
        client.down()


@pytest.fixture
def repo(tmp_path):
    return write(shapes(tmp_path / "shapes"), {"fix.diff": FIX})


@pytest.fixture
def held_up(repo, tmp_path, monkeypatch):
    """The tests wait until this is called."""
    (gate := tmp_path / "gate").mkdir()
    monkeypatch.setenv("GENESIS_MOUNTS", str(gate))
    waiting = f"import os, time\nwhile not os.listdir({str(gate)!r}):\n    time.sleep(0.05)\n"
    write(repo, {"test_shapes.py": waiting + TESTS})
    return (gate / "open").touch


def sandboxed(home):
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            found += [process] * process.environ().get("GENESIS_PROBE", "").startswith(str(home))
    return found


def start_verify(genesis, repo):
    process = genesis.start("verify", "--patch", "fix.diff", "--json", cwd=repo)
    goal_id = process.stderr.readline().split()[1]
    eventually(lambda: sandboxed(genesis.home))
    return process, goal_id


class Faculties(NoMemory, NoAdvisor):
    def __init__(self, found):
        self.found, self.imports, self.reviews, self.uses = found, [], [], []

    def find_project(self, request):
        return self.found

    def import_(self, request):
        self.imports.append(request)

    def review(self, state):
        self.reviews.append(state.spec.project)

    def note_use(self, state, undone):
        self.uses.append((state.spec.project, undone))

    def hear_from(self, home):
        with closing(Records(home)) as records:
            episodes = Episodes(records, self, self)
            episodes.write_due()
            episodes.settle()
        return self


def test_a_verdict_is_shown_applied_undone_and_later_learned_from(client, repo):
    started = client.verify(FIX, repo=repo, test=PYTEST)
    assert started.state == State.STATE_QUEUED
    goal = client.wait(started.id)
    assert goal.status == Status.STATUS_VERIFIED

    other = Client(client.home.path)
    assert list(other.goals()) == [other.show(goal.id[:6])] == [goal]
    assert [line.event for line in other.journal(goal.id)] == ["started", "judged"]
    other.apply(goal.id)
    assert (repo / "shapes.py").read_text() == FIXED
    other.undo(goal.id)
    assert (repo / "shapes.py").read_text() == BUGGY

    assert Faculties(FoundProject(unassigned="shapes")).hear_from(client.home).imports == []
    other.apply(goal.id)
    heard = Faculties(FoundProject(project="geometry")).hear_from(client.home)
    [episode] = heard.imports
    assert episode.project == "geometry"
    assert "width * height" in episode.memories[0].text and "test_oblong failed" in episode.memories[0].text
    assert (heard.reviews, heard.uses) == (["geometry"], [("geometry", False)])
    again = Faculties(FoundProject(project="geometry")).hear_from(client.home)
    assert again.imports == again.uses == []


def test_snapshots_are_collected_without_a_node_and_then_no_code_is_remembered(client, repo, monkeypatch):
    goal = client.wait(client.verify(FIX, repo=repo, test=PYTEST).id)
    client.apply(goal.id)
    write(client.home.scratch, {"left/by a killed process": ""})
    monkeypatch.setattr(records_module, "SNAPSHOT_SECONDS", -10)
    snapshot = [goal.evidence.snapshot]
    with closing(Records(client.home)) as records:
        tidy_if_due(client.home)
        with records.sparing_blobs():
            records.collect_garbage()
        assert records.blobs.missing(snapshot) == []
        os.utime(client.home.path / "cache/tidied", (0, time.time() - 7200))
        tidy_if_due(client.home)
        assert records.blobs.missing(snapshot) == snapshot
    assert list(client.home.scratch.iterdir()) == []
    assert client.undo(goal.id) == goal

    heard = Faculties(FoundProject(project="geometry")).hear_from(client.home)
    assert heard.imports[0].memories[0].text == "verified: test_shapes.py::test_oblong"
    assert heard.reviews == heard.uses == []


def test_scratch_space_is_not_cleared_under_an_open_sandbox(tmp_path):
    write(tmp_path, {"box/file": ""})
    with locked(tmp_path, fcntl.LOCK_SH):
        clear_scratch(tmp_path)
    assert (tmp_path / "box/file").exists()


def test_hidden_tests_judge_the_change_and_are_then_deleted(client, repo, tmp_path):
    secret = "from shapes import area\n\ndef test_secret():\n    assert area(-1, 1) == 1\n"
    hidden = write(tmp_path / "hidden", {"test_hidden.py": secret})
    goal = client.wait(client.verify(FIX, repo=repo, test=PYTEST, hidden_tests=hidden).id)
    assert goal.status == Status.STATUS_REJECTED
    assert (goal.evidence.hidden.passed, goal.evidence.hidden.total) == (0, 1)
    assert b"test_secret" not in (client.home.goals / "data.mdb").read_bytes()
    with closing(Records(client.home)) as records, closing(HiddenTests(client.home.hidden_tests)) as store:
        handle = records.goals.find(goal.id).spec.hidden_tests
        with pytest.raises(InputError, match="no hidden tests have that handle"):
            judge(store, handle, [], lambda files: pytest.fail("they are still held"))


def test_the_judged_code_raises_no_warning_in_the_calling_program(client, repo, recwarn):
    patch = FIX.replace("+1,2", "+1,3") + "+DIGIT = '\\d'\n"
    assert client.wait(client.verify(patch, repo=repo, test=PYTEST).id).status == Status.STATUS_VERIFIED
    assert [each for each in recwarn if "escape" in str(each.message)] == []


def test_goals_wait_for_a_place_and_the_queue_has_an_end(client, repo):
    places = [Claims(client.home.claims / "places").make(name) for name in "01"]
    limited = Client(client.home.path, Settings(workers=2, max_queue=2))
    first, second = (limited.verify(FIX, repo=repo, test=PYTEST).id for _ in range(2))
    with pytest.raises(EnvironmentFault, match="2 goals have not ended"):
        limited.verify(FIX, repo=repo, test=PYTEST)
    assert client.cancel(first).status == Status.STATUS_CANCELLED
    assert client.show(second).state == State.STATE_QUEUED
    places[1].let_go()
    assert client.wait(second).status == Status.STATUS_VERIFIED
    assert Claims(client.home.claims).names() == []


def test_a_place_is_freed_although_a_forked_child_has_it_open(client, repo, monkeypatch):
    inherited = []

    def fork_and_end(run):
        [place] = [each for each in psutil.Process().open_files() if "/places/" in each.path]
        inherited.append(os.fdopen(os.dup(place.fd)))
        run.cancel()

    monkeypatch.setattr(GoalRun, "proceed", fork_and_end)
    client.wait(client.verify(FIX, repo=repo, test=PYTEST).id)
    with inherited[0]:
        place = Claims(client.home.claims / "places").make("0")
    assert place
    place.let_go()


def test_it_resumes_a_paused_backup_schedule_and_nothing_that_needs_a_node(client, repo, monkeypatch):
    resumed, entry = [], Daemon(module="any").model_dump_json()
    monkeypatch.setattr(Daemons, "_start", lambda _, name, *rest: resumed.append(name))
    write(client.home.path, {"daemons/backup.json": entry, "daemons/gateway.json": entry})
    client.cancel(client.verify(FIX, repo=repo, test=PYTEST).id)
    assert resumed == ["backup"]


def test_apply_settles_the_offer_of_its_patch_and_no_other(client, repo):
    goal = client.wait(client.verify(FIX, repo=repo, test=PYTEST).id)
    with closing(Database(client.home.trust)) as database:
        gate = Gate(database)
        offers = [gate.request(ApplyPatch(goal=each).action()) for each in (goal.id, "another")]
        client.apply(goal.id)
        assert [gate.get(offer.id).phase for offer in offers] == [Phase.PHASE_SUCCEEDED, Phase.PHASE_WAITING]


def test_changed_locked_files_stop_it_before_any_test_runs(client, repo, monkeypatch):
    monkeypatch.setattr(Manifest, "objection", lambda _: "they were changed")
    with pytest.raises(EnvironmentFault, match="they were changed"):
        client.verify(FIX, repo=repo, test=PYTEST)
    assert list(client.goals()) == []


def test_a_checkpoint_that_cannot_be_stored_is_reported_and_the_goal_goes_on_later(client, repo):
    def full(*_):
        raise OSError(28, "No space left on device")

    with pytest.MonkeyPatch.context() as patched, pytest.raises(EnvironmentFault, match="disk is full"):
        patched.setattr(GoalStore, "checkpoint", full)
        client.wait(goal_id := client.verify(FIX, repo=repo, test=PYTEST).id)
    assert client.wait(goal_id).status == Status.STATUS_VERIFIED
    assert goal_id not in Claims(client.home.claims) and not running._running[goal_id].is_alive()


@pytest.mark.long
def test_a_program_that_submits_and_exits_gets_its_verdict(client, repo, held_up):
    program = (
        "import sys; from genesis_cluster.client import Client; client = Client(sys.argv[1])\n"
        f"goal = client.verify({FIX!r}, test={PYTEST!r})\n"
        "print(next(each for each in client.watch(goal.id) if each.activity != 'queued').id)"
    )
    goal_id = subprocess.check_output([sys.executable, "-c", program, client.home.path], cwd=repo, text=True)
    held_up()
    # Nobody looks at the goal meanwhile, which would take it up too.
    eventually(lambda: not Claims(client.home.claims).names())
    assert client.show(goal_id).status == Status.STATUS_VERIFIED


def test_another_process_can_cancel_it(client, own_genesis, repo, held_up):
    process, goal_id = start_verify(own_genesis, repo)
    assert client.cancel(goal_id).status == Status.STATUS_CANCELLED
    assert json.loads(process.communicate()[0])["status"] == "cancelled"
    assert sandboxed(client.home.path) == []


def test_ctrl_c_cancels_it_and_ends_its_sandboxes(client, own_genesis, repo, held_up):
    process, goal_id = start_verify(own_genesis, repo)
    process.send_signal(2)
    process.communicate()
    assert process.returncode == 130
    assert sandboxed(client.home.path) == list(client.home.scratch.iterdir()) == []
    assert client.show(goal_id).status == Status.STATUS_CANCELLED


def test_after_a_kill_no_sandbox_is_left_and_the_next_look_takes_the_goal_up(
    client, own_genesis, repo, held_up
):
    process, goal_id = start_verify(own_genesis, repo)
    process.kill()
    process.communicate()
    eventually(lambda: not sandboxed(client.home.path))
    assert client.show(goal_id).state == State.STATE_RUNNING
    eventually(lambda: sandboxed(client.home.path))
    client.down()
    eventually(lambda: not sandboxed(client.home.path))
    held_up()
    assert client.wait(goal_id).status == Status.STATUS_VERIFIED


@pytest.mark.long
def test_a_node_leaves_a_clients_goal_alone_until_the_client_dies(own_genesis, repo, held_up):
    (killed, orphan), (living, kept) = start_verify(own_genesis, repo), start_verify(own_genesis, repo)
    own_genesis.json("up")
    assert own_genesis.events(orphan) == own_genesis.events(kept) == ["started"]
    watcher = own_genesis.start("watch", kept, "--json")
    killed.kill()
    killed.communicate()
    held_up()
    for process in (living, watcher):
        assert json.loads(process.communicate()[0])["status"] == "verified"
    assert own_genesis.json("watch", orphan)["status"] == "verified"
    assert own_genesis.events(kept) == ["started", "judged"]
    memory = Client(own_genesis.home).memory("shapes")
    eventually(lambda: {each.id for each in memory.export()} == {episode_id(orphan), episode_id(kept)})
