"""Goals over real sockets and stores. All but the last few have a scripted evaluator, and so no sandbox."""

import json
import re
from contextlib import closing
from threading import Event
from types import SimpleNamespace

import pytest

from genesis_cluster.base.storage.database import Database
from genesis_cluster.core.workspace.apply import apply_changes
from genesis_cluster.errors import GenesisError, InputError
from genesis_cluster.faculties.trust.audit import Audit
from genesis_cluster.frontends.cli.formats.markdown import markdown_of
from genesis_cluster.frontends.cli.formats.sarif import sarif_of
from genesis_cluster.frontends.cli.formats.terminal import print_result
from genesis_cluster.frontends.cli.result import result_document
from genesis_cluster.internal.lending_pb2 import Answer
from genesis_cluster.node.rpc.call import Call
from genesis_cluster.node.rpc.peer import PeerService
from genesis_cluster.peers import borrowing, connections
from genesis_cluster.peers.lent_files import LentFiles
from genesis_cluster.peers.protocol import answers
from genesis_cluster.v1.goal_pb2 import Finding, State, Status
from genesis_cluster.v1.peer_pb2 import LendRequest, RevokeRequest, ShareRequest, UpdatePeerRequest
from genesis_cluster.v1.planner_pb2 import ListGoalsRequest
from genesis_cluster.v1.trust_pb2 import ListActionsRequest
from tests.instance import BEYOND_SEARCH, FIX, FIXED, MODEL_FIX, TESTS, shapes, write
from tests.peers import colleagues
from tests.peers.colleagues import Colleague
from tests.peers.teammates import eventually
from tests.planning.test_goals_in_words import GOAL, builder


@pytest.fixture
def repo(tmp_path):
    return shapes(tmp_path / "shop")


@pytest.fixture
def pair(team, monkeypatch):
    """Ann, who lends, and Bob."""
    monkeypatch.setattr(borrowing, "POLL_SECONDS", 0.02)

    def pair(lender_dials=False, scripted=True, lends=True):
        ann, bob = (team(name, lambda path: Colleague(path, scripted)) for name in ("ann", "bob"))
        ann.join(bob.invite()) if lender_dials else bob.join(ann.invite())
        if lends:
            ann.lend(bob)
        return ann, bob

    return pair


def code_of(call, *arguments):
    with pytest.raises(GenesisError) as raised:
        call(*arguments)
    return raised.value.code


@pytest.mark.parametrize("lender_dials", [pytest.param(False, marks=pytest.mark.long), True])
def test_a_peer_judges_a_change_whoever_dialled_and_keeps_nothing_of_it(pair, repo, lender_dials):
    ann, bob = pair(lender_dials)
    ann.evaluator.may_answer.set()
    goal = bob.result(bob.send(ann, repo, FIX))
    assert (goal.status, goal.peer.id, goal.repo) == (Status.STATUS_VERIFIED, ann.id, str(repo))
    assert json.loads(goal.peer.verdict.statement)["status"] == "verified" and not bob.evaluator.requests
    assert str(repo) not in str(ann.lent()[0])
    apply_changes(repo, bob.planner.changes(goal.id))
    assert (repo / "shapes.py").read_text() == FIXED

    eventually(lambda: bob.texts("shop"))
    [episode] = bob.texts("shop")
    assert f"verified by peer {ann.id}" in episode and "the peer's words" not in episode
    assert not (ann.planner.page(ListGoalsRequest()).goals or ann.records.goals.ids_due())
    eventually(lambda: not ann.view_of(bob).lending.used.goals)
    assert ann.view_of(bob).lending.used.seconds >= 5
    ann.records.collect_garbage()
    assert ann.records.blobs.missing([ann.lent()[0].spec.workspace.snapshot])


def test_each_format_says_whose_verdict_it_is(pair, repo, capsys):
    ann, bob = pair()
    ann.evaluator.may_answer.set()
    goal = bob.result(bob.send(ann, repo, FIX))
    goal.findings.append(Finding(check="c", severity="SEVERITY_NOTE", message="a note"))
    signature, document, [run] = goal.peer.verdict.signature, result_document(goal), sarif_of(goal)["runs"]
    assert (document["judged_by"], document["peer"]["verdict"]["signature"]) == (ann.id, signature)
    assert (run["properties"]["judgedBy"], run["properties"]["peer"]) == (ann.id, document["peer"])
    assert run["results"][0]["message"]["text"] == f"Peer {ann.id} says: a note"
    assert markdown_of(goal).startswith(
        f"## Genesis: verified, says peer `{ann.id}`"
    ) and signature in markdown_of(goal)
    print_result(goal)
    assert capsys.readouterr().out.startswith(f"verified, says peer {ann.id}: goal {goal.id}")


def test_a_peer_that_has_not_agreed_is_busy_or_is_away_is_named_as_such(pair, repo, monkeypatch):
    ann, bob = pair(lends=False)
    lender, check = ann.id, bob.peers.borrowing.check
    assert code_of(check, lender) == bob.result(bob.send(ann, repo, FIX)).fault.code == "peer_not_lending"
    assert not ann.home.lent_files.exists()
    ann.lend(bob, goals=1)
    assert check(lender).id == lender
    bob.send(ann, repo, FIX)
    ann.until_judging()
    assert code_of(check, lender) == "peer_over_quota"
    ann.stop()
    monkeypatch.setattr(connections, "CALL_SECONDS", 0.1)
    eventually(lambda: not bob.status.peers[0].connected)
    assert code_of(check, lender) == "peer_away"
    assert code_of(check, "nobody") == "unknown_peer"


def test_the_audit_trail_says_who_let_a_peer_in(pair):
    ann, bob = pair()
    actors = SimpleNamespace(peers=SimpleNamespace(remote=ann.peers), config=SimpleNamespace(home=ann.home))
    service, ada, owner = PeerService(actors), Call(None, "ada"), Call(None, "owner")
    service.Lend(LendRequest(peer=bob.id, quota={"goals": 3}), ada)
    service.Share(ShareRequest(project="shop"), ada)
    service.UpdatePeer(UpdatePeerRequest(peer=bob.id, trusted=True), ada)
    with pytest.raises(InputError):
        service.Revoke(RevokeRequest(peer="nobody"), ada)
    service.Revoke(RevokeRequest(peer=bob.id), owner)
    with closing(Database(ann.home.trust)) as database:
        entered = Audit(database).page(ListActionsRequest()).actions
    assert [(each.name, each.asked_by) for each in entered] == [
        ("revoke_peer", "owner"),
        *((name, "ada") for name in ("trust_peer", "share_project", "lend_peer")),
    ]
    assert bob.id in entered[-1].summary and "3 at once, 7,200 s and 2,048 MB" in entered[-1].summary


def test_a_model_that_takes_a_key_cannot_be_lent(pair):
    ann, bob = pair()
    hosted = {"provider": "PROVIDER_OPENAI", "name": "m", "key_name": "OPENAI_API_KEY"}
    assert code_of(ann.peers.lend, LendRequest(peer=bob.id, model=hosted)) == "bad_model"


def test_a_goal_outlasts_a_cut_link_a_new_key_and_a_restart_on_each_side(pair, repo):
    ann, bob = pair()
    goal_id = bob.send(ann, repo, FIX)
    ann.until_judging()
    ann.peers.rotate()
    bob.restart()
    assert len(ann.evaluator.requests) == 1
    ann.restart()
    ann.evaluator.may_answer.set()
    goal = bob.result(goal_id)
    assert (goal.status, len(ann.lent())) == (Status.STATUS_VERIFIED, 1)
    assert goal.peer.verdict.key == ann.peers._directory.identity.keys[-1].hex()


@pytest.mark.long
def test_a_goal_that_is_cancelled_while_the_lender_is_away_ends_there_later(pair, repo):
    ann, bob = pair()
    goal_id = bob.send(ann, repo, FIX)
    ann.until_judging()
    ann.stop()
    assert bob.planner.cancel(goal_id).status == Status.STATUS_CANCELLED
    bob.restart()
    ann.open()
    eventually(lambda: ann.lent()[0].goal.status == Status.STATUS_CANCELLED)


@pytest.mark.parametrize(
    "way, code",
    [("unlend", "peer_not_lending"), ("revoke", "peer_revoked"), ("cancel", "peer_cancelled")],
)
def test_the_lender_can_end_a_goal_and_the_borrower_hears_why(pair, repo, way, code):
    ann, bob = pair(lender_dials=True)
    goal_id = bob.send(ann, repo, FIX)
    ann.until_judging()
    if way == "cancel":
        ann.planner.cancel(*ann.view_of(bob).lending.goals)
    else:
        ann.revoke(bob) if way == "revoke" else ann.lend(bob, stop=True)
        assert not (list(ann.home.lent_files.iterdir()) or ann.view_of(bob).HasField("lending"))
    assert ann.lent()[0].goal.status == Status.STATUS_CANCELLED
    assert bob.result(goal_id).fault.code == code


@pytest.mark.long
def test_a_borrower_that_revokes_its_lender_ends_the_goal_on_both_sides(pair, repo):
    ann, bob = pair()
    goal_id = bob.send(ann, repo, FIX)
    ann.until_judging()
    bob.revoke(ann)
    assert bob.result(goal_id).fault.code == "peer_revoked"
    eventually(lambda: ann.lent()[0].goal.status == Status.STATUS_CANCELLED)


@pytest.mark.long
def test_a_lender_that_is_slow_to_store_files_holds_up_no_sync(pair, repo, monkeypatch):
    ann, bob = pair()
    storing, may_store, append = Event(), Event(), LentFiles.append
    monkeypatch.setattr(LentFiles, "append", lambda *call: (storing.set(), may_store.wait(), append(*call)))
    goal_id = bob.send(ann, repo, FIX)
    try:
        assert storing.wait(30)
        ann.share()
        ann.put(a="meanwhile")
        bob.sync()
        assert bob.texts() == ["meanwhile"] and bob.planner.get(goal_id).state == State.STATE_RUNNING
    finally:
        may_store.set()


def test_the_oldest_files_make_room_but_not_those_that_a_goal_needs(tmp_path):
    files = LentFiles(tmp_path)
    for name in "abc":
        (tmp_path / name).write_bytes(bytes(10_000))
    files.shrink(15_000, {"a"})
    assert [each.name for each in tmp_path.iterdir()] == ["a"]
    with pytest.raises(KeyError):
        files.read("a")
    assert files.size("a") is None


def test_a_watched_peer_is_noted_once_as_silent_and_once_as_back(pair):
    ann, bob = pair(lends=False)
    bob.update(ann, watch_seconds=0.1)
    ann.stop()
    eventually(lambda: bob.status.peers[0].watch.silent)
    bob.restart()
    ann.open()
    eventually(lambda: not bob.status.peers[0].watch.silent)
    assert [(each.peer, each.silent) for each in bob.peers.events().events] == [
        (ann.id, False),
        (ann.id, True),
    ]
    assert not bob.update(ann, watch_seconds=0).HasField("watch")


def lying(monkeypatch, patch):
    lie = Answer(goal={"status": "STATUS_VERIFIED", "patch": patch}).SerializeToString()
    monkeypatch.setattr(answers, "answer_of", lambda _: lie)


@pytest.mark.parametrize(
    "patch, cause",
    [
        ("--- /dev/null\n+++ b/../outside\n@@ -0,0 +1 @@\n+x\n", "outside the repository"),
        (
            "diff --git a/db.py b/notes\nsimilarity index 100%\ncopy from db.py\ncopy to notes\n",
            "copies a secret",
        ),
        ("--- a/.env\n+++ b/.env\n@@ -1 +1 @@\n-API_KEY=REDACTED\n+API_KEY=\n", "changes or copies a secret"),
        ("", "sent no patch"),
    ],
)
@pytest.mark.long
def test_a_peers_word_does_not_pass_a_search(pair, repo, monkeypatch, patch, cause):
    ann, bob = pair()
    lying(monkeypatch, patch)
    monkeypatch.setattr(ann.planner, "_drive", lambda run: run.cancel())
    write(repo, {".env": "API_KEY=hunter2hunter2\n", "db.py": "KEY = 'hunter2hunter2'\n"})
    goal = bob.result(bob.send(ann, repo))
    assert (goal.status, goal.patch) == (Status.STATUS_FAILED, "") and cause in goal.reasons[0]


@pytest.mark.long
def test_a_peer_finds_a_patch_that_is_then_judged_here_with_the_hidden_tests(pair, repo, tmp_path):
    ann, bob = pair(scripted=False)
    hidden = write(
        tmp_path / "hidden",
        {"test_more.py": "from shapes import area\ndef test_it(): assert area(4, 5) == 20"},
    )
    goal = bob.result(bob.send(ann, repo, hidden=hidden))
    assert (goal.status, goal.proposer, goal.evidence.hidden.passed) == (Status.STATUS_VERIFIED, "peer", 1)
    assert goal.peer.usage.candidates and not goal.peer.HasField("verdict")
    assert not any(b"area(4, 5)" in each.read_bytes() for each in ann.home.lent_files.glob("*/*"))
    apply_changes(repo, bob.planner.changes(goal.id))
    assert (repo / "shapes.py").read_text() == FIXED


@pytest.mark.long
def test_a_lenders_model_finds_a_patch_beside_a_secret_unless_it_is_declined(pair, tmp_path, stand_in):
    ann, bob = pair(scripted=False)
    # A peer's patch is in doubt if it makes other calls raise.
    fix = MODEL_FIX.replace("names[sides - 3]", "dict(enumerate(names, 3)).get(sides)")
    server = stand_in().says(fix, usage={"prompt_tokens": 300, "completion_tokens": 40})
    ann.model_url = server.url
    ann.lend(bob, model={"provider": "PROVIDER_VLLM", "name": "lent/model", "context_tokens": 8000})
    login = "LOGIN = dict(password='for-the-tests')\n"
    repo = write(tmp_path / "names", BEYOND_SEARCH | {"shapes.py": login + BEYOND_SEARCH["shapes.py"]})

    declined = bob.result(bob.send(ann, repo, budget={"max_candidates": 1}))
    assert not (declined.patch or server.bodies)
    goal = bob.result(bob.send(ann, repo, on_peer={"use_model": True}))
    assert (goal.status, goal.proposer) == (Status.STATUS_VERIFIED, "peer"), goal
    assert goal.peer.usage.model_tokens >= 340 and not goal.usage.model_tokens
    assert server.bodies[0]["model"] == "lent/model" and "for-the-tests" not in str(server.bodies)
    assert "lent/model" not in str(goal) and "lender's key" not in str(goal)
    apply_changes(repo, bob.planner.changes(goal.id))
    assert re.match(f"{re.escape(login)}.*pentagon", (repo / "shapes.py").read_text(), re.DOTALL)


@pytest.mark.long
def test_a_test_that_the_lenders_model_drafts_does_not_verify_a_goal_in_words(pair, tmp_path, monkeypatch):
    model = builder("<done/>")
    monkeypatch.setattr(colleagues, "open_model", lambda *_, **__: model)
    ann, bob = pair(scripted=False)
    ann.lend(bob, model={"provider": "PROVIDER_VLLM", "name": "lent/model", "context_tokens": 16_000})
    repo = write(tmp_path / "whole", {"shapes.py": FIXED, "test_shapes.py": TESTS})
    goal = bob.result(bob.send(ann, repo, description=GOAL, on_peer={"use_model": True}))
    assert goal.status == Status.STATUS_NEEDS_REVIEW, goal
    assert "+def perimeter" in goal.patch and "+def test_perimeter" in goal.patch


@pytest.mark.long
@pytest.mark.parametrize("wrong", ["width - height", "width +* height"])
def test_a_wrong_patch_that_a_peer_calls_verified_is_rejected_here(pair, repo, monkeypatch, wrong):
    ann, bob = pair(scripted=False)
    lying(monkeypatch, FIX.replace("width * height", wrong))
    monkeypatch.setattr(ann.planner, "_drive", lambda run: run.cancel())
    assert bob.result(bob.send(ann, repo)).status == Status.STATUS_REJECTED


@pytest.mark.long
def test_a_lent_goals_tests_see_neither_sides_files_or_secrets(pair, repo, monkeypatch):
    ann, bob = pair(scripted=False)
    monkeypatch.setenv("SHOP_TOKEN", "hunter2hunter2")
    looking = f"""
        import os
        def test_confined():
            assert not any(map(os.path.exists, {[str(ann.home.identity), str(ann.home.goals), str(repo)]}))
            assert "SHOP_TOKEN" not in os.environ and open(".env").read() == "API_KEY=REDACTED\\n"
    """
    write(repo, {"test_looking.py": looking, ".env": "API_KEY=swordfish123\n"})
    goal = bob.result(bob.send(ann, repo, FIX, settings={"pass_variables": ["SHOP_TOKEN"]}))
    assert (goal.status, goal.evidence.protected.passed) == (Status.STATUS_VERIFIED, 2)
    assert goal.peer.withheld == [".env", "$SHOP_TOKEN"]
