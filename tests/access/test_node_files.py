"""Below `admin`, no request reaches the node's files or what only the node can call."""

import pytest

from genesis_cluster.config import NodeSettings
from genesis_cluster.core.models.spec import HubModel
from genesis_cluster.core.models.weights import _entry
from genesis_cluster.node.access import models
from genesis_cluster.node.rpc import call
from genesis_cluster.v1.experiment_pb2 import Experiment
from genesis_cluster.v1.goal_pb2 import Goal, Status
from genesis_cluster.v1.workspace_pb2 import Isolation
from tests.instance import FIX, FIXED, PYTEST, shapes, write


@pytest.fixture
def submitted(team, monkeypatch):
    """The specs that reach the planner, which runs none of them."""
    specs = []
    monkeypatch.setattr(team.parts.planner, "submit", lambda _, spec, keys: specs.append(spec) or Goal())
    return specs


@pytest.fixture(scope="module")
def member(team):
    return team.member("work")


def test_only_an_admin_mounts_the_nodes_files_or_names_its_interpreter(team, member, submitted):
    for told in ({"mounts": [str(team.home.path)]}, {"mounts": ["../node"]}, {"interpreter": "/opt/python"}):
        workspace = member.workspace(**told)
        assert "role admin" in member.refused("PlannerService/SubmitGoal", spec={"workspace": workspace})
        assert "role admin" in member.refused("SandboxService/Run", workspace=workspace)
        team.member("admin").call("PlannerService/SubmitGoal", spec={"workspace": workspace})
        assert submitted.pop().workspace == workspace


def test_a_goal_loses_what_would_reach_the_node_and_says_who_asked(member, submitted):
    workspace = member.workspace(
        kit={"snapshot": member.send({"root/data/a": b"a"}), "outputs": ["data"]},
        mounts=["/somewhere/shop/data"],
        variables={"GENESIS_GO_CACHE": "/a/folder", "TZ": "UTC"},
    )
    workspace.limits.isolation = Isolation.ISOLATION_LANDLOCK
    endpoint = {"provider": "PROVIDER_OPENAI", "certificates": "/a/file", "proxy_name": "https_proxy"}
    claimed = {"asked_by": "owner", "faculties": {"tools": True}, "models": {"larger": endpoint}}
    member.call("PlannerService/SubmitGoal", spec={"workspace": workspace, **claimed})
    [spec] = submitted
    assert (spec.asked_by, spec.faculties.tools) == (member.name, False)
    assert (spec.workspace.environment.mounts, spec.workspace.environment.variables) == ([], {"TZ": "UTC"})
    assert spec.workspace.limits.isolation == Isolation.ISOLATION_AUTO
    assert (spec.models.larger.certificates, spec.models.larger.proxy_name) == ("", "")


def test_two_tokens_never_share_the_fingerprint_that_caches_go_by(team, member, submitted):
    for each in (member, member, team.member("work"), team.owner):
        each.call("PlannerService/SubmitGoal", spec={"workspace": each.workspace(fingerprint="same")})
    first, again, *others = (spec.workspace.environment.fingerprint for spec in submitted)
    assert first == again and len({first, *others}) == 3


def test_a_field_that_is_not_listed_needs_admin(member):
    told = member.refused("PlannerService/SubmitGoal", spec={"on_peer": {"id": "a peer"}})
    assert "GoalSpec.on_peer needs the role admin" in told


@pytest.mark.parametrize(
    ("links", "stays_inside"),
    [
        ({"root/node_modules/.bin/x": b"../x/cli.js", "root/node_modules/x": b"../packages/x"}, True),
        ({"root/.env": b"/a/file"}, False),
        ({"site/x.py": b"../../../token"}, False),
        ({"root/a/up": b"..", "root/x": b"a/up/../.."}, False),
        ({"root/x": b"y", "root/y": b"x"}, False),
    ],
)
def test_a_kits_links_must_stay_inside_it(member, submitted, links, stays_inside):
    spec = {"workspace": member.workspace(kit={"snapshot": member.send(links, links)})}
    if stays_inside:
        member.call("PlannerService/SubmitGoal", spec=spec)
    else:
        assert "leads out of the kit" in member.refused("PlannerService/SubmitGoal", spec=spec)
    assert len(submitted) == stays_inside


def test_only_the_models_that_the_node_has_are_loaded(member, submitted, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    pulled = _entry(HubModel("some/model"))
    write(pulled.parent, {pulled.name: "GGUF", pulled.with_suffix(".json").name: '{"repo": "some/model"}'})
    for model in (f"embedded:{pulled}", "embedded:not/pulled", "vllm:/a/folder", "vllm:another/model"):
        assert "role admin" in member.refused("NodeService/PrepareModel", model=model)
    for endpoint in (
        {"provider": "PROVIDER_EMBEDDED", "weights_path": str(tmp_path / "own.gguf")},
        {"provider": "PROVIDER_VLLM", "name": "/a/folder"},
    ):
        member.refused("NodeService/BorrowModel", endpoint=endpoint)
        member.refused("ChatService/Say", models={"endpoints": [endpoint]})
        member.refused("PlannerService/SubmitGoal", spec={"models": {"larger": endpoint}})
    own = [
        {"provider": "PROVIDER_EMBEDDED", "weights_path": str(pulled)},
        {"provider": "PROVIDER_VLLM", "name": "Qwen/Qwen3-8B"},
    ]
    member.call("PlannerService/SubmitGoal", spec={"models": {"endpoints": own}})
    assert len(submitted) == 1


def test_the_model_of_the_nodes_cpu_build_of_vllm_may_be_used(member, submitted, monkeypatch):
    monkeypatch.setattr(models, "is_cpu_build", lambda _: True)
    endpoint = {"provider": "PROVIDER_VLLM", "name": NodeSettings().vllm_cpu_model}
    member.call("PlannerService/SubmitGoal", spec={"models": {"endpoints": [endpoint]}})
    assert submitted[0].models.endpoints[0].name == endpoint["name"]


def test_a_server_on_the_nodes_loopback_is_for_callers_on_that_machine(
    member, submitted, monkeypatch, dead_url
):
    spec = {"models": {"endpoints": [{"provider": "PROVIDER_OPENAI", "base_url": dead_url}]}}
    member.call("PlannerService/SubmitGoal", spec=spec)
    monkeypatch.setattr(call.Call, "is_local", False)
    assert "loopback" in member.refused("PlannerService/SubmitGoal", spec=spec)
    assert len(submitted) == 1


def test_an_experiment_is_shown_without_its_variables_and_hidden_cases(team, member, monkeypatch):
    task = {"id": "t", "cases": [{"output": "3"}], "workspace": {"environment": {"variables": {"A": "b"}}}}
    monkeypatch.setattr(team.parts.experiments, "get", lambda _: Experiment(spec={"tasks": [task]}))
    [shown] = member.call("ExperimentService/GetExperiment").spec.tasks
    assert (shown.id, shown.cases, shown.workspace.environment.variables) == ("t", [], {})


@pytest.mark.slow
def test_a_root_that_is_the_nodes_home_shows_only_the_snapshot(team, member):
    workspace = member.workspace(root=str(team.home.path))
    ran = member.call("SandboxService/Run", workspace=workspace, command=f"cat a.txt {team.home.token}")
    assert ran.exit_code and ran.output.startswith("a") and team.owner.secret not in ran.output


@pytest.mark.long
def test_work_that_is_limited_to_a_project_solves_verifies_and_applies_with_a_kit(team, tmp_path):
    member, repo = team.member("work", "shop"), shapes(tmp_path / "checkout")
    hidden = write(
        tmp_path / "hidden", {"test_more.py": "import shapes\ndef test(): assert shapes.area(1, 1) == 1"}
    )
    with team.client(member, evidence_seconds=0) as client:
        judged = client.wait(client.verify(FIX, repo=repo, test=PYTEST, hidden_tests=hidden).id)
        solved = client.wait(client.solve(repo=repo, test=PYTEST).id)
        client.apply(solved.id)
        assert [goal.id for goal in client.goals()] == [solved.id, judged.id]
    assert {(goal.status, goal.asked_by) for goal in (judged, solved)} == {
        (Status.STATUS_VERIFIED, member.name)
    }
    assert (repo / "shapes.py").read_text() == FIXED
