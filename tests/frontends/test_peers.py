"""Two real nodes, paired."""

import pytest

from tests.frontends.test_learning import commit, git
from tests.instance import BUGGY, FIX, FIXED, PYTEST, Instance, eventually, shapes, write
from tests.learning.projects import FIRST, FIRST_FIXED, SECOND


@pytest.mark.long
def test_a_fix_that_one_instance_learned_is_made_by_its_peer(own_genesis, tmp_path, request):
    teacher, pupil = own_genesis, Instance(tmp_path / "pupil")
    request.addfinalizer(lambda: pupil.run("down"))
    history = write(tmp_path / "shop", FIRST)
    git(history, "init")
    commit(history, "Begin", {})
    commit(history, "Move to the new mail library", {"app.py": FIRST_FIXED})
    teacher.json("learn", "--from-git", history)
    invite = teacher.json("peer", "invite", "--listen", "127.0.0.1:0")["invite"]
    assert pupil.json("peer", "join", invite[:-3], code=2)["error"]["code"] == "bad_invite"
    origin = pupil.json("peer", "join", invite, "--name", "teacher")["id"]

    solve = ("solve", "--repo", write(tmp_path / "second", SECOND), "--test", PYTEST)
    pupil.json("peer", "sync")
    assert pupil.json(*solve, code=1, GENESIS_MAX_CANDIDATES="20")["patch"] == ""
    teacher.json("peer", "share", "shop")
    [peer] = pupil.json("peer", "sync")["peers"]
    assert (peer["id"], peer["connected"], peer["synced"]) == (origin, True, True)
    result = pupil.json(*solve)
    assert (result["status"], result["proposer"], result["origin"]) == ("verified", "schema", origin)

    teacher.json("peer", "revoke", pupil.json("peer", "list")["id"])
    [peer] = eventually(lambda: [p for p in pupil.json("peer", "list")["peers"] if not p["connected"]])
    assert peer["track_record"]["passed"] == 1
    assert pupil.json("peer", "purge", "teacher")["purged"] == 1
    assert pupil.json("schemas", "list")["schemas"] == []


@pytest.mark.long
def test_work_is_lent_through_the_commands_and_outlasts_both_nodes(own_genesis, tmp_path, request):
    lender, borrower = own_genesis, Instance(tmp_path / "borrower")
    request.addfinalizer(lambda: borrower.run("down"))
    invite = lender.json("peer", "invite", "--listen", "127.0.0.1:0", "--name", "laptop")["invite"]
    desk = borrower.json("peer", "join", invite, "--name", "desk")["id"]
    repo = shapes(tmp_path / "shop")
    there = ("--repo", repo, "--test", PYTEST, "--on", "desk")
    assert borrower.json("solve", *there, code=3)["error"]["code"] == "peer_not_lending"
    assert lender.json("peer", "lend", "laptop", "--goals", "1")["lending"]["quota"]["goals"] == 1

    patch = write(tmp_path, {"fix.diff": FIX}) / "fix.diff"
    judged = borrower.json("verify", "--patch", patch, *there)
    assert (judged["status"], judged["judged_by"]) == ("verified", desk)

    borrower.json("peer", "watch", "desk", "--seconds", "1")
    goal = borrower.json("solve", "--detach", *there)["id"]
    eventually(lambda: lender.json("peer", "list")["peers"][0]["lending"]["goals"])
    lender.run("down")
    eventually(lambda: borrower.json("peer", "list")["peers"][0]["watch"]["silent"])
    borrower.run("down")
    lender.run("up")
    solved = borrower.json("watch", goal)
    assert (solved["status"], solved["proposer"], solved["judged_by"]) == ("verified", "peer", None)
    borrower.json("apply", goal)
    assert (repo / "shapes.py").read_text() == FIXED
    borrower.json("undo", goal)
    assert (repo / "shapes.py").read_text() == BUGGY
    assert lender.json("goals")["goals"] == []
    assert lender.json("peer", "unlend", "laptop")["lending"] is None
