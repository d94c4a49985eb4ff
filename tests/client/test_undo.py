"""`undo` takes back what Genesis wrote, in this release or in 0.1.0, and nothing else."""

from contextlib import closing
from types import SimpleNamespace

import pytest

from genesis_cluster.base.home import Home
from genesis_cluster.base.storage.database import Database
from genesis_cluster.base.storage.table import Table
from genesis_cluster.client import Client
from genesis_cluster.client.applied import last_use
from genesis_cluster.client.connection import Connection
from genesis_cluster.core.planning.records import Records
from genesis_cluster.core.workspace.change import UNAPPLIED_PATCH
from genesis_cluster.core.workspace.states import read_state
from genesis_cluster.errors import Conflict
from genesis_cluster.faculties.trust.effectors.files import ApplyPatch
from genesis_cluster.stored.learning_pb2 import Outcome
from genesis_cluster.stored.temperament_pb2 import Diary
from genesis_cluster.v1.dream_pb2 import Schema
from genesis_cluster.v1.goal_pb2 import Goal, Status
from genesis_cluster.v1.trust_pb2 import Phase
from genesis_cluster.v1.workspace_pb2 import Changes, FileState
from tests.compatibility.past import RELEASES, unpack
from tests.instance import BUGGY, FIXED, write

ID = "abc123"
ACTION = ApplyPatch(goal=ID).action()
ACTION.phase = Phase.PHASE_SUCCEEDED
RECORDS = {
    "diary": ("learning", "temperament", Diary(impressions=[{"goal": ID, "kind": "KIND_APPLIED"}])),
    "diary, undone": ("learning", "temperament", Diary(impressions=[{"goal": ID, "kind": "KIND_UNDONE"}])),
    "diary, solved": ("learning", "temperament", Diary(impressions=[{"goal": ID, "kind": "KIND_SOLVED"}])),
    "schema": ("learning", "schemas", Schema(precedents=[{"source": f"goal {ID}", "accepted": True}])),
    "schema, undone": ("learning", "schemas", Schema(precedents=[{"source": f"goal {ID}"}])),
    "outcome, undone": ("learning", "outcomes", Outcome(goal=ID, undone=True)),
    "action": ("trust", "actions", ACTION),
}


@pytest.fixture
def source(tmp_path):
    return write(tmp_path / "repo", {"shapes.py": BUGGY}) / "shapes.py"


@pytest.fixture
def goal(source):
    return Goal(id=ID, repo=str(source.parent), status=Status.STATUS_VERIFIED)


@pytest.fixture
def client(tmp_path, source, goal, monkeypatch):
    before = read_state(source.parent, source.name)
    after = FileState(path=source.name, content=FIXED.encode(), mode=before.mode)
    monkeypatch.setattr(Connection, "_connect", lambda _: pytest.fail("a node was asked"))
    monkeypatch.setattr(Client, "_patch_of", lambda *_: (goal, Changes(before=[before], after=[after])))
    monkeypatch.setattr(Client, "_ask", lambda *_: "")
    with Client(tmp_path / "home") as client:
        yield client


def store(home, *names):
    for folder, table, message in map(RECORDS.get, names):
        with closing(Database(home.path / folder)) as database:
            Table(database, table, type(message)).put("key", message)


def assert_fix_by_hand_stays(source, take_back):
    source.write_text(FIXED)
    with pytest.raises(Conflict, match="git apply -R") as refusal:
        take_back(ID)
    assert (refusal.value.code, source.read_text()) == ("not_applied", FIXED)


@pytest.mark.parametrize("change", ["", UNAPPLIED_PATCH, "the working tree against HEAD"])
def test_a_fix_by_hand_that_equals_the_patch_stays(client, goal, source, change):
    goal.change = change
    assert_fix_by_hand_stays(source, client.undo)
    for _ in range(2):
        source.write_text(BUGGY)
        client.apply(ID)
        client.undo(ID)
        assert source.read_text() == BUGGY
        assert_fix_by_hand_stays(source, client.undo)


def test_a_patch_that_was_seen_reverted_and_is_typed_again_stays(client, source):
    client.apply(ID)
    source.write_text(BUGGY)
    with pytest.raises(Conflict, match="taken out"):
        client.undo(ID)
    assert_fix_by_hand_stays(source, client.undo)
    source.write_text(BUGGY)
    client.apply(ID)
    client.undo(ID)
    assert source.read_text() == BUGGY


def test_a_rollback_after_an_undo_leaves_a_fix_by_hand(client, source, monkeypatch):
    monkeypatch.setattr(client.actions, "get", lambda _: ACTION)
    client.apply(ID)
    client.undo(ID)
    assert_fix_by_hand_stays(source, client.actions.roll_back)


@pytest.mark.parametrize("record", ["diary", "schema", "action"])
def test_any_record_that_the_first_release_applied_it_allows_one_undo(client, source, record):
    store(client.home, record)
    source.write_text(FIXED)
    client.undo(ID)
    assert source.read_text() == BUGGY
    assert_fix_by_hand_stays(source, client.undo)


@pytest.mark.parametrize("record", ["diary, undone", "schema, undone", "outcome, undone"])
def test_what_the_first_release_undid_is_not_undone_again(client, source, record):
    store(client.home, "action", record)
    assert_fix_by_hand_stays(source, client.undo)


def test_being_solved_and_passing_hidden_tests_is_no_record_of_being_applied(client, goal, source):
    goal.evidence.hidden.total = goal.evidence.hidden.passed = 2
    store(client.home, "schema", "diary, solved")
    assert_fix_by_hand_stays(source, client.undo)


def test_a_node_elsewhere_is_asked_about_goals_of_the_first_release_only(client, goal, source, monkeypatch):
    monkeypatch.setattr("genesis_cluster.client.applying.is_elsewhere", lambda *_: True)
    client.learning = SimpleNamespace(schemas=lambda: iter([RECORDS["schema"][2]]))
    client.actions = SimpleNamespace(audit=lambda: iter([]))
    goal.evidence.log = "1a2b"
    assert_fix_by_hand_stays(source, client.undo)
    goal.evidence.log = ""
    client.undo(ID)
    assert source.read_text() == BUGGY


def test_a_released_home_tells_the_goal_that_it_applied_from_the_others(tmp_path):
    home = Home(tmp_path / "home")
    unpack(RELEASES[0], tmp_path)
    with closing(Records(home)) as records:
        goals = [state.goal for state in records.goals.newest_first()]
    assert len(goals) > 2
    [applied] = [goal for goal in goals if last_use(home, goal) == "applied"]
    assert applied.patch and applied.proposer
