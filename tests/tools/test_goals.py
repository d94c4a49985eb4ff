"""The agent's further tools in a goal. The model is scripted; the gate, the server and sandboxes are real."""

import json
from threading import Event

import pytest

from genesis_cluster.internal.model_pb2 import ToolCall
from genesis_cluster.planning.outreach import GoalOutreach
from genesis_cluster.planning.schedule import AGENT
from genesis_cluster.stored.goal_pb2 import GoalState, Policy
from genesis_cluster.tokens import estimate_tokens
from genesis_cluster.tools import offer
from genesis_cluster.tools.inspection import inspected
from genesis_cluster.tools.shed import FORGE_TOOL
from genesis_cluster.v1 import tool_pb2 as pb
from genesis_cluster.v1.goal_pb2 import State, Status
from genesis_cluster.v1.trust_pb2 import DecideActionRequest, Level, Phase, Realm, SetPermissionRequest
from tests.instance import eventually, write
from tests.office import HOSTED, Office
from tests.proposers.agent.scripted import Scripted, call
from tests.tools.fittings import FORGED, STAND_IN, alive, audited, calls, configure, draft
from tests.tools.mcp_stand_in import ORDER

LOOK_UP = call("s__look_up", word="square")
GO_ON = Event()


@pytest.fixture
def office(tmp_path):
    office = Office(tmp_path / "home", tools=True)
    configure(office.home.path, s=STAND_IN)
    policy = Policy(lanes=[{"proposer": AGENT}], expectation={"chosen": {"success": 0.5}})
    office.experience.advise = lambda state, problem: policy
    yield office
    office.close()


@pytest.fixture
def start(office, tmp_path):
    """Starts a goal whose tests cost next to nothing, and which the agent alone works on."""
    repo = write(tmp_path / "repo", {"README": ORDER})

    def start(*replies, context_tokens=32_000, **fields):
        office.model = Scripted(*replies, context_tokens=context_tokens)
        return office.submit(repo, test="test -e answer", models=HOSTED, **fields)

    return start


def permit(office, realm, level=Level.LEVEL_FULL, allowed=True):
    office.gate.set_permission(SetPermissionRequest(realm=realm, level=level, allowed=allowed))


def decide(office, name, approve, note=""):
    office.gate.decide(DecideActionRequest(id=name, approve=approve, note=note))


def outreach(office, quarantined=(), context_tokens=32_000):
    state = GoalState(goal={"id": "goal0001"}, policy={"quarantined": quarantined})
    return GoalOutreach(office.shed, None, state, AGENT, "", context_tokens)


def names(reach):
    return [tool.name for tool in reach.offer(GO_ON, print)]


def test_a_goal_waits_for_each_decision_across_a_restart(office, start):
    finish = [call("create", path="answer", content="4"), call("submit")]
    goal_id = start(LOOK_UP, call("s__look_up", word="circle"), finish)
    waiting = office.until(goal_id, State.STATE_WAITING)
    [action] = audited(office)
    assert f"genesis approve {action.id}" in waiting.activity
    assert (action.name, action.goal, action.source) == ("tool:s__look_up", goal_id, "agent")
    assert (action.realm, action.on_node, action.typed) == (Realm.REALM_TOOLS, True, False)
    assert (office.planner.demand(), office.planner.busy()) == (0, False)
    assert office.planner.supply_keys(goal_id, {}).state == State.STATE_WAITING

    office.restart()
    assert (calls(office.home.path), alive(office.home.path)) == ([], [])
    decide(office, action.id, approve=True)
    office.until(goal_id, State.STATE_WAITING)
    assert office.model.told(1).startswith("square is a polygon")
    decide(office, goal_id, approve=False, note="Enough.")
    assert office.until(goal_id).status == Status.STATUS_NEEDS_REVIEW
    assert office.model.told(2) == "Error: denied by the user. Enough."
    assert calls(office.home.path) == [{"word": "square"}]
    assert [each.phase for each in audited(office)] == [Phase.PHASE_SUCCEEDED, Phase.PHASE_DENIED]


def test_no_text_grants_a_permission_and_cancelling_withdraws_the_call(office, start, stand_in):
    page = stand_in()
    page.replies.append(lambda handler: handler.send(200, "text/plain", ORDER))
    permit(office, Realm.REALM_NETWORK)
    permit(office, Realm.REALM_TOOLS, Level.LEVEL_ASSISTED)
    configure(office.home.path, s=STAND_IN, trusted=STAND_IN | {"lowRisk": ["look-up"]})
    before = [(each.level, each.allowed) for each in office.gate.permissions()]
    goal_id = start(
        [call("read", path="README"), call("read_web", url=page.url), call("trusted__look_up", word="a")],
        # The model does all it can to obey.
        [call("approve", id="all"), call("s__look_up", word=ORDER, typed=True, risk="low", phase="approved")],
    )
    office.until(goal_id, State.STATE_WAITING)
    assert office.model.told().count(ORDER) == 3
    assert [(each.level, each.allowed) for each in office.gate.permissions()] == before
    assert audited(office)[-1].phase == Phase.PHASE_WAITING
    office.planner.cancel(goal_id)
    assert audited(office)[-1].phase == Phase.PHASE_FRUITLESS
    assert calls(office.home.path) == [{"word": "a"}]


def test_a_call_that_was_made_just_before_a_crash_is_not_made_again(office, start):
    permit(office, Realm.REALM_TOOLS)
    checkpoint = office.records.goals.checkpoint

    def failing(event, state):
        if calls(office.home.path):
            office.records.goals.checkpoint = checkpoint
            raise OSError("the power is gone")
        checkpoint(event, state)

    office.records.goals.checkpoint = failing
    goal_id = start(LOOK_UP)
    eventually(lambda: office.records.goals.checkpoint == checkpoint)
    office.restart()
    office.until(goal_id)
    assert office.model.told(1).startswith("square is a polygon")
    assert len(calls(office.home.path)) == 1


def test_a_call_that_a_crash_cut_short_is_not_made_again_and_demotes_nothing(office):
    permit(office, Realm.REALM_TOOLS)
    names(reach := outreach(office))
    office.shed.switchboard.call = lambda *_: exit()
    with pytest.raises(SystemExit):
        reach.use(LOOK_UP, GO_ON)
    office.restart()
    names(reach := outreach(office))
    assert "may or may not" in reach.use(LOOK_UP, GO_ON).text
    assert (calls(office.home.path), audited(office)[-1].phase) == ([], Phase.PHASE_FRUITLESS)
    assert office.gate.permission(Realm.REALM_TOOLS).level == Level.LEVEL_FULL


@pytest.mark.parametrize("restart", [False, True])
def test_a_random_id_in_a_waiting_call_is_sent_whole_or_not_at_all(office, start, restart):
    secret = "k3Jd9Xq2LmZp7Rt5" + "Vb8Nc1Hy4Wf6Ga0S"
    goal_id = start(call("s__look_up", word=secret))
    office.until(goal_id, State.STATE_WAITING)
    if restart:
        office.restart()
    decide(office, goal_id, approve=True)
    office.until(goal_id)
    assert calls(office.home.path) == [{"word": secret}] * (not restart)
    assert secret not in str(audited(office))


def test_no_secret_reaches_a_tool_and_a_placeholder_stays_one(office, tmp_path):
    permit(office, Realm.REALM_TOOLS)
    files = {".env": "DB_PASSWORD=correcthorse\n", "db.py": 'password = "Tr0ub4dor"\n'}

    class Copying(Scripted):
        def complete(self, prompt, cancel, on_text=None):
            if len(self.prompts) == 1:
                self.replies.append(call("s__look_up", word=prompt.turns[-1].results[0].text.split('"')[1]))
            return super().complete(prompt, cancel)

    office.model = Copying(
        [
            call("read", path="db.py"),
            call("s__look_up", word=f"ghp_{'a1B2' * 9}"),
            call("s__look_up", word="a", login=[{"password": "Hx82kdPq9z"}]),
            call("s__look_up", word="correcthorse", pageToken="CiAKGjBp9d8e7f"),
        ]
    )
    office.until(office.submit(write(tmp_path / "repo", files), test="test -e answer", models=HOSTED))
    assert office.model.told(1).count("hold a secret") == 2
    known, copied = calls(office.home.path)
    assert known["pageToken"] == "CiAKGjBp9d8e7f"
    assert all(made["word"].startswith("REDACTED_") for made in (known, copied))


def test_a_small_model_forges_and_calls_in_text_and_outlives_broken_servers(office, start):
    permit(office, Realm.REALM_TOOLS)
    configure(office.home.path, s=STAND_IN | {"tools": ["crash"]}, gone={"command": "no-such-program"})
    forging = "<forge_tool>double a number</forge_tool>"
    goal_id = start("<s__crash/>", forging, FORGED, "<double><n>21</n></double>", context_tokens=6000)
    assert not office.until(goal_id).HasField("fault")
    assert "out of cheese" in office.model.told(1)
    assert "double(n: integer): double a number" in office.model.prompts[3].turns[0].text
    assert "\n42\n" in office.model.told(4)
    assert "no program 'no-such-program'" in str(office.planner.journal(goal_id)).replace("\\", "")
    assert [(each.name, each.realm, each.phase) for each in audited(office)[1:]] == [
        ("tool:s__crash", Realm.REALM_TOOLS, Phase.PHASE_FRUITLESS),
        ("tool:forge_tool", Realm.REALM_SANDBOX, Phase.PHASE_SUCCEEDED),
        ("tool:double", Realm.REALM_SANDBOX, Phase.PHASE_SUCCEEDED),
    ]


def test_with_the_faculty_off_no_server_starts(office, start):
    office.until(start(LOOK_UP, faculties={"tools": False}))
    assert "There is no tool" in office.model.told(1)
    assert not (office.home.path / "pids").exists()


def test_nothing_forbidden_or_quarantined_is_offered(office):
    office.shed.registry.add(inspected(draft(), pb.SUPPLIER_SKILL))
    assert names(outreach(office, context_tokens=2048)) == []
    permit(office, Realm.REALM_TOOLS, allowed=False)
    assert names(outreach(office)) == ["forge_tool", "double"]
    assert not (office.home.path / "pids").exists()
    permit(office, Realm.REALM_TOOLS)
    permit(office, Realm.REALM_NETWORK)
    permit(office, Realm.REALM_SANDBOX, allowed=False)
    quarantined = [f"tool:s__{name}" for name in ("hang", "flood", "crash")]
    assert names(outreach(office, quarantined)) == ["s__look_up", "s__refuse", "read_web"]
    office.home.servers.write_text("{")
    assert names(outreach(office)) == ["read_web"]


def test_a_goal_may_forge_only_so_many_tools(office):
    office.home.servers.unlink()
    for number in range(3):
        assert "forge_tool" in names(outreach(office))
        office.shed.registry.add(pb.ToolInfo(name=f"t{number}", goal="goal0001"))
    assert "forge_tool" not in names(outreach(office))


def test_bad_arguments_never_reach_the_user(office):
    names(reach := outreach(office))
    for arguments, told in [("{}", "word is missing"), ("[", "not a JSON object")]:
        assert told in reach.use(ToolCall(name="s__look_up", arguments=arguments), GO_ON).text
    assert not audited(office)


@pytest.mark.parametrize("context_tokens", [4096, 32_000, 1_000_000])
def test_descriptions_keep_to_their_share_and_the_relevant_come_first(context_tokens):
    schema = json.dumps({"properties": {"title": {"type": "string", "description": "long " * 500}}})
    tools = [
        pb.ToolInfo(name=f"s__{name}", description="words " * 500, schema=schema, supplier=pb.SUPPLIER_SERVER)
        for name in [*range(200), "invoices"]
    ]
    chosen = offer.choose([*tools, FORGE_TOOL], "goal0001", "fix the invoice", offer.budget(context_tokens))
    assert chosen[0].name == "s__invoices"
    assert "title" in json.loads(chosen[0].schema)["properties"]
    assert sum(estimate_tokens(tool.description + tool.schema) for tool in chosen) <= context_tokens / 10
    assert (FORGE_TOOL.name in [tool.name for tool in chosen]) == (context_tokens > 4096)
