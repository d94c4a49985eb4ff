"""What each role may do, who is said to have asked, and what revoking a token ends."""

import time
from queue import Queue

import pytest

from genesis_cluster.client.tokens import Tokens
from genesis_cluster.core.workspace.snapshot import digest
from genesis_cluster.errors import InputError
from genesis_cluster.node.access.below_admin import BELOW_ADMIN
from genesis_cluster.node.access.project_limits import PROJECT_LIMITS
from genesis_cluster.node.access.roles import ADMIN, READ, ROLES, WORK
from genesis_cluster.v1 import trust_pb2
from genesis_cluster.v1.memory_pb2 import GetMemoryRequest, ImportRequest
from genesis_cluster.v1.planner_pb2 import PutBlobsRequest
from tests.access.team import METHODS, refusal
from tests.instance import eventually

LOOKS = ("Get", "List", "WatchGoal", "Recall", "Explore", "FindProject", "PrepareEmbedder")
ACTION = {"name": "notify", "realm": "REALM_DESKTOP", "risk": "RISK_LOW"}


def test_every_method_has_a_role():
    assert ROLES.keys() == METHODS.keys()
    assert all(ROLES[method] != ADMIN for method in (*BELOW_ADMIN, *PROJECT_LIMITS))


def test_reading_has_only_methods_that_look():
    reading = [method.partition("/")[2] for method, role in ROLES.items() if role == READ]
    assert [name for name in reading if not name.startswith(LOOKS)] == []


@pytest.mark.parametrize(("role", "held"), [("read", READ), ("work", WORK)])
def test_a_method_above_the_role_is_refused_and_names_the_role_that_it_needs(team, role, held):
    member = team.member(role)
    for method in (method for method, needed in ROLES.items() if needed > held):
        needed = "work" if ROLES[method] == WORK else "admin"
        said = member.refused(method)
        assert f"({method}) needs the role {needed}, and the token {member.name} has" in said
        assert not said.startswith("this call")


def test_a_method_that_is_not_listed_needs_admin(team, monkeypatch):
    monkeypatch.delitem(ROLES, "NodeService/GetStatus")
    assert "role admin" in team.member("work").refused("NodeService/GetStatus")
    assert team.member("admin").call("NodeService/GetStatus").running


def test_reading_counts_no_use_gives_no_project_and_sets_no_key(team, monkeypatch):
    def state():
        uses = team.memory.get(GetMemoryRequest(project="old", id="m")).uses
        return uses, team.memory._shards.catalogue.registry.revision, team.memory._embedding.key

    def look(member):
        assert member.call("MemoryService/GetCapsule", project="old", query="staging port").ids == ["m"]
        member.call("MemoryService/PrepareEmbedder", api_key=member.name)
        return member.call("MemoryService/FindProject", repository={"name": "new", "checkout": "c"}).project

    team.memory.import_(ImportRequest(project="old", memories=[{"id": "m", "text": "staging port 5433"}]))
    monkeypatch.setattr(team.memory._briefs, "_clock", lambda: time.time() + 7200)
    uses, revision, key = state()
    assert (look(team.member("read")), state()) == ("new", (uses, revision, key))
    assert (look(team.member("work")), state()) == ("new", (uses + 1, revision + 1, key))


def test_the_audit_trail_says_who_asked_and_who_decided_whatever_they_claim(team):
    one, other = team.member("admin"), team.member("admin")
    asked = one.call("TrustService/RequestAction", **ACTION, asked_by="owner")
    other.call("TrustService/DecideAction", id=asked.id, approve=True)
    other.call("TrustService/SetPermission", realm="REALM_GIT", allowed=False)
    one.refused("ToolService/RemoveTool", "NOT_FOUND", name="absent")
    tool, permission, decided = team.member("read").call("TrustService/ListActions").actions[1:4]
    assert (decided.asked_by, [entry.user for entry in decided.history]) == (one.name, ["", other.name])
    assert (permission.name, permission.asked_by) == ("set_permission", other.name)
    assert (tool.name, tool.asked_by, tool.history[0].user) == ("remove_tool", one.name, one.name)


def test_an_agents_action_is_asked_by_whoever_asked_for_its_goal(team):
    goal = team.stored_goal("shop", asked_by="ada")
    action = team.gate.request(trust_pb2.Action(**ACTION, source="agent", goal=goal))
    assert team.owner.call("TrustService/GetAction", id=action.id).asked_by == "ada"


def test_api_keys_are_taken_only_from_whoever_chose_where_they_go(team):
    member = team.member("work")
    goal = team.stored_goal("shop", state="STATE_WAITING", asked_by=member.name, missing_keys=["SOME_KEY"])
    for watcher, asked_for in ((team.owner, []), (member, ["SOME_KEY"])):
        watch = watcher.call("PlannerService/WatchGoal", id=goal)
        assert next(watch).missing_keys == asked_for
        watch.cancel()
    assert member.name in team.owner.refused("PlannerService/SupplyKeys", id=goal, api_keys={"SOME_KEY": "k"})
    assert member.call("PlannerService/SupplyKeys", id=goal, api_keys={"SOME_KEY": "k"}).id == goal


def test_revoking_ends_new_calls_a_silent_watch_and_an_upload_under_way(team):
    member, sending, blobs = team.member("work"), Queue(), team.parts.records.blobs
    watch = member.call("PlannerService/WatchGoal", id=team.stored_goal("shop", state="STATE_WAITING"))
    upload = member.services.planner.PutBlobs.future(iter(sending.get, None), metadata=member.services.token)
    sending.put(PutBlobsRequest(contents=[b"before"]))
    next(watch)
    eventually(lambda: not blobs.missing([digest(b"before")]))

    team.store.revoke(member.name, "owner")
    assert "revoked" in member.refused("NodeService/GetStatus", "UNAUTHENTICATED")
    sending.put(PutBlobsRequest(contents=[b"after"]))
    refusal(upload.result, "UNAUTHENTICATED")
    refusal(lambda: watch, "UNAUTHENTICATED")
    sending.put(None)
    assert blobs.missing([digest(b"after")])


def test_an_admin_manages_tokens_from_another_machine(team):
    admin = team.member("admin")
    with team.client(admin) as client:
        tokens = Tokens(client)
        created = tokens.create("grace", WORK, ["shop"])
        assert created.details in tokens.all() and created.details.created_by == admin.name
        with team.client(admin, token=created.token) as lesser, pytest.raises(InputError) as caught:
            Tokens(lesser).create("more", ADMIN)
        assert (caught.value.code, caught.value.exit_code) == ("permission_denied", 2)
        assert [tokens.revoke(name).name for name in ("grace", admin.name)] == ["grace", admin.name]
        with pytest.raises(InputError, match="revoked"):
            tokens.all()
    latest = team.owner.call("TrustService/ListActions").actions[:3]
    assert [(each.name, each.asked_by) for each in latest] == [
        (name, admin.name) for name in ("revoke_token", "revoke_token", "create_token")
    ]
