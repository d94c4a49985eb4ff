"""A token that is limited to projects sees and touches no other."""

import pytest

from genesis_cluster.base.logs.store import Spool
from genesis_cluster.core.workspace.snapshot import digest
from genesis_cluster.errors import InputError
from genesis_cluster.node.access.project_limits import PROJECT_LIMITS
from genesis_cluster.node.access.roles import ADMIN, ROLES
from genesis_cluster.v1.dream_pb2 import Precedent, Schema
from genesis_cluster.v1.trust_pb2 import Action
from genesis_cluster.v1.workspace_pb2 import File, Snapshot
from tests.access.team import METHODS, NARRATIVE

MODELS = {"endpoints": [{"provider": "PROVIDER_OPENAI", "name": "scripted"}]}


@pytest.fixture(scope="module")
def member(team):
    return team.member("work", "shop")


def test_what_cannot_be_limited_is_refused(member):
    for method in (name for name, role in ROLES.items() if role != ADMIN and name not in PROJECT_LIMITS):
        assert "limited to shop" in member.refused(method)


def test_every_request_that_names_another_project_is_refused(member):
    naming = [name for name in PROJECT_LIMITS if "project" in METHODS[name].input_type.fields_by_name]
    assert len(naming) > 15
    for method in naming:
        assert "the project vault" in member.refused(method, project="vault")
    assert "the project default" in member.refused("MemoryService/Recall", query="x")
    for spec in ({"project": "vault"}, {"workspace": {"environment": {"root": "/x/vault"}}}):
        assert "the project vault" in member.refused("PlannerService/SubmitGoal", spec=spec)


def test_memory_is_of_its_projects_alone_also_after_a_merge(team):
    member = team.member("work", "early")
    member.call("MemoryService/Remember", project="early", text="Wombats drain the queue")
    team.owner.call("MemoryService/Remember", project="late", text="Wombats guard the keys")
    assert len(member.call("MemoryService/Recall", project="early", query="wombats").hits) == 1
    overview = member.call("MemoryService/GetOverview")
    assert (overview.projects, overview.shards) == ({"early": 1}, [1])
    team.owner.call("MemoryService/MergeProjects", source="early", target="late")
    assert "merged" in member.refused("MemoryService/Recall", project="early", query="wombats")


def test_a_repository_is_looked_up_and_never_claimed(team, member):
    def repository(name, checkout):
        return {"repository": {"name": name, "checkout": checkout, "first_commit": f"first of {name}"}}

    assert member.call("MemoryService/FindProject", **repository("vault", "1")).project == "shop"
    assert team.owner.call("MemoryService/FindProject", **repository("vault", "2")).project == "vault"
    assert "vault" not in member.refused("MemoryService/FindProject", **repository("vault", "1"))
    several = team.member("work", "shop", "till")
    assert several.call("MemoryService/FindProject", **repository("till", "3")).project == "till"
    assert "memory assign" in several.refused("MemoryService/FindProject", **repository("build", "4"))
    team.owner.call("MemoryService/AssignProject", **repository("build", "5"), project="till")
    assert several.call("MemoryService/FindProject", **repository("build", "4")).project == "till"


def test_other_projects_goals_are_not_listed_and_are_unknown_by_id(team, member):
    first, hidden, second, _ = map(team.stored_goal, ("shop", "vault", "shop", "vault"))
    page = member.call("PlannerService/ListGoals", page_size=1)
    rest = member.call("PlannerService/ListGoals", page_token=page.next_page_token)
    assert [goal.id for goal in (*page.goals, *rest.goals)] == [second, first]
    assert member.call("PlannerService/GetGoal", id=first[:10]).id == first
    for name in [
        "GetGoal",
        "WatchGoal",
        "CancelGoal",
        "SupplyKeys",
        "GetChanges",
        "ReportUse",
        "GetJournal",
        "GetLog",
    ]:
        told, absent = (member.refused(f"PlannerService/{name}", "NOT_FOUND", id=it) for it in (hidden, "zz"))
        assert told == absent.replace("zz", hidden)
    spec = {"workspace": member.workspace()}
    assert "taken" in member.refused("PlannerService/SubmitGoal", "INVALID_ARGUMENT", id=hidden, spec=spec)


def test_a_verdicts_log_is_fetched_but_not_another_projects_nor_the_owners_own(team):
    for log in ("aaaa01", "bbbb02", "cccc03"):
        Spool(team.home).keep(log, "pytest", f"{log} failed\n")
    team.stored_goal("till", evidence={"log": "aaaa01", "test_command": "pytest"})
    team.stored_goal("vault", evidence={"log": "bbbb02"})
    team.stored_goal("till", evidence={"log": "dddd04"})
    with team.client(team.member("read", "till")) as client:
        found = client.find_log("aaaa")
        assert (found.command, list(Spool(client.home).lines(found))) == ("pytest", [(1, "aaaa01 failed")])
        for log in ("bbbb02", "cccc03", "dddd04"):
            with pytest.raises(InputError, match="no log"):
                client.find_log(log)


def test_actions_are_those_of_its_projects_goals(team):
    member, about = team.member("read", "depot"), {"name": "x", "realm": "REALM_GIT", "risk": "RISK_LOW"}
    goals = (team.stored_goal("depot"), team.stored_goal("vault"), "")
    own, *others = (team.gate.request(Action(**about, goal=goal)).id for goal in goals)
    assert [each.id for each in member.call("TrustService/ListActions", page_size=1).actions] == [own]
    assert member.call("TrustService/GetAction", id=own).id == own
    for other in others:
        member.refused("TrustService/GetAction", "NOT_FOUND", id=other)


def test_other_projects_chats_cannot_be_read_joined_or_deleted(team, member):
    list(team.owner.call("ChatService/Say", chat="theirs", id="a", project="vault", text="Where is it?"))
    list(member.call("ChatService/Say", chat="ours", id="a", project="shop", text="Where is it?"))
    assert [chat.id for chat in member.call("ChatService/ListChats").chats] == ["ours"]
    assert member.call("ChatService/GetChat", id="our").chat.id == "ours"
    for name in ("GetChat", "DeleteChat"):
        member.refused(f"ChatService/{name}", "NOT_FOUND", id="their")
    for name in ("StopAnswer", "RecordGoal"):
        member.refused(f"ChatService/{name}", "NOT_FOUND", chat="theirs", id="a")
    member.refused("ChatService/Say", "NOT_FOUND", chat="theirs", id="b", project="shop", text="And?")


def test_a_chats_model_is_not_told_of_other_projects_goals(team, member):
    asked = {"id": "a", "project": "shop", "text": "Why?", "models": MODELS}
    list(team.owner.call("ChatService/Say", chat="told", **asked))
    assert NARRATIVE in team.model.read()
    *_, turn = member.call("ChatService/Say", chat="untold", **asked)
    assert turn.answer == "Fine." and NARRATIVE not in team.model.read()


def test_a_schema_is_shown_with_its_own_projects_example_and_precedents(team, member):
    def cite(schema, *projects):
        team.parts.experience.library.cite(
            (Schema(id=schema, example=f"from {each}"), Precedent(source=each, project=each))
            for each in projects
        )

    cite("ours", "shop", "vault")
    cite("shared", "vault", "shop")
    cite("theirs", "vault")
    listed = member.call("DreamService/ListSchemas")
    assert {each.id: each.example for each in listed.schemas} == {"ours": "from shop", "shared": ""}
    assert "vault" not in f"{listed} {member.call('DreamService/GetSchema', id='shared')}"
    member.refused("DreamService/GetSchema", "NOT_FOUND", id="theirs")


def test_another_projects_files_cannot_be_named_by_their_digests(team, member):
    content = b"the vault's source"
    theirs, file = team.owner.send({"x": content}), File(path="x", digest=digest(content))
    listing = member.put(Snapshot(files=[file, File(path="y", digest=member.put(b"y"))]).SerializeToString())
    own, wanted = member.workspace(), [theirs, file.digest]
    assert member.call("PlannerService/FindMissingBlobs", digests=[*wanted, own.snapshot]).digests == wanted

    def refused(method, **fields):
        assert "has not sent" in member.refused(method, "INVALID_ARGUMENT", **fields)

    for snapshot in (theirs, listing):
        refused("SandboxService/Run", workspace={"snapshot": snapshot})
        refused("SandboxService/Run", workspace=member.workspace(kit={"snapshot": snapshot}))
        refused("PlannerService/SubmitGoal", spec={"workspace": own, "head": snapshot})
        refused("PlannerService/ReviseSnapshot", base=snapshot)
    refused("PlannerService/SubmitGoal", spec={"workspace": own, "history": theirs})
    refused("PlannerService/ReviseSnapshot", base=own.snapshot, changed=[file])

    member.put(content)
    revised = member.call("PlannerService/ReviseSnapshot", base=own.snapshot, changed=[file]).snapshot
    assert member.call("PlannerService/FindMissingBlobs", digests=[revised]).digests == []
