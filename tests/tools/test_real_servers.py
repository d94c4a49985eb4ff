"""Goals that use MCP servers from npm. The model is scripted; servers, browser and gate are real."""

import json
import os
import re
import shutil
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import psutil
import pytest

from genesis_cluster.core.planning.schedule import AGENT
from genesis_cluster.stored.goal_pb2 import Policy
from genesis_cluster.v1.goal_pb2 import State
from genesis_cluster.v1.trust_pb2 import DecideActionRequest, Level, Phase, Realm, SetPermissionRequest
from tests.in_process import HOSTED, InProcess
from tests.instance import eventually, write
from tests.proposers.agent.scripted import Scripted, call
from tests.tools.helpers import audited, configure

pytestmark = pytest.mark.long

ROWS = "".join(f"<li>Parcel {number} weighs {number * 7} grams</li>" for number in range(1500))
PAGE = """<title>Postage</title>
<label>Kilos <input id="kilos"></label>
<button onclick="price.textContent = 'Price: ' + kilos.value * 3">Quote</button>
<p id="price"></p><a href="parcels.html">Parcels</a>"""


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not on PATH")


@pytest.fixture
def in_process(tmp_path):
    in_process = InProcess(tmp_path / "home", tools=True)
    policy = Policy(lanes=[{"proposer": AGENT}], expectation={"chosen": {"success": 0.5}})
    in_process.experience.advise = lambda state, problem: policy
    yield in_process
    in_process.close()


@pytest.fixture
def start(in_process, tmp_path):
    repo = write(tmp_path / "repo", {"README": "Postage\n"})

    def start(*replies, context_tokens=32_000):
        in_process.model = Scripted(*replies, context_tokens=context_tokens)
        return in_process.submit(repo, test="test -e answer", models=HOSTED, budget={"max_seconds": 600})

    return start


@pytest.fixture
def site(tmp_path):
    folder = write(tmp_path / "site", {"index.html": PAGE, "parcels.html": ROWS})
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.fixture
def browser(in_process, tmp_path):
    """The entry that the manual gives, with this machine's paths."""
    manual = (Path(__file__).parents[2] / "docs/faculties/tools.md").read_text()
    [entry] = [
        json.loads(text) for text in re.findall(r"```json\n(.*?)```", manual, re.S) if "playwright" in text
    ]
    server = entry["mcpServers"]["web"] | {"command": program("playwright-mcp"), "seconds": 300}
    server["args"][server["args"].index("--executable-path") + 1] = program("chromium")
    server["args"] += ["--no-sandbox"] if os.geteuid() == 0 else []
    server["env"] = {"HOME": str(tmp_path)}
    configure(in_process.home.path, web=server)
    return server


def permit(in_process, level):
    in_process.gate.set_permission(SetPermissionRequest(realm=Realm.REALM_TOOLS, level=level, allowed=True))


def reference(model, element):
    return re.findall(rf"{element}.*?\[ref=(\w+)\]", str(model.prompts[-1]).replace("\\", ""))[-1]


def browsers():
    return [each for each in psutil.Process().children(recursive=True) if "chrom" in each.name()]


def hand_in_the_price(model):
    price = re.search(r"Price: (\d+)", model.told())[1]
    return [call("create", path="answer", content=price), call("submit")]


def test_the_agent_works_a_page_through_the_gate(in_process, start, site, browser):
    permit(in_process, Level.LEVEL_ASSISTED)
    snapshot = call("web__browser_snapshot")
    goal_id = start(
        [call("web__browser_navigate", url=site), snapshot],
        lambda model: call(
            "web__browser_type", target=reference(model, 'textbox "Kilos"'), text="14", slowly=None
        ),
        lambda model: [call("web__browser_click", target=reference(model, 'button "Quote"')), snapshot],
        hand_in_the_price,
    )
    for tool in ("navigate", "type", "click"):
        in_process.until(goal_id, State.STATE_WAITING)
        action = audited(in_process)[-1]
        assert action.name == f"tool:web__browser_{tool}"
        # As the node does when the user has been away for long.
        in_process.toolset.server_tools.close(unused_for=0.001)
        in_process.gate.decide(DecideActionRequest(id=action.id, approve=True))
    assert "+42\n" in in_process.until(goal_id).patch
    assert [action.phase for action in audited(in_process)[1:]] == [Phase.PHASE_SUCCEEDED] * 5
    assert "went on without" not in str(in_process.planner.journal(goal_id))
    eventually(lambda: not browsers())

    in_process.until(start(snapshot))
    assert "about:blank" in in_process.model.told(1)


def test_a_small_model_reaches_all_tools_and_all_of_a_long_page(in_process, start, site, browser):
    permit(in_process, Level.LEVEL_FULL)
    configure(in_process.home.path, web=browser | {"tools": ["*"]})

    def use(name, **arguments):
        return call("use_tool", name=f"web__browser_{name}", arguments=json.dumps(arguments))

    field = {"target": "#kilos", "name": "Kilos", "type": "textbox", "value": "5"}
    goal_id = start(
        call("find_tool", words="fill a form"),
        [use("navigate", url=f"{site}parcels.html"), use("snapshot")],
        call("grep", pattern="Parcel 700 ", path="@output"),
        use("take_screenshot"),
        [
            use("navigate", url=site),
            use("fill_form", fields=[field]),
            use("click", target="button"),
            use("snapshot"),
        ],
        hand_in_the_price,
        context_tokens=8192,
    )
    assert "+15\n" in in_process.until(goal_id).patch
    told = in_process.model.told
    assert told(1).startswith("web__browser_fill_form: ") and '"combobox"' in told(1)
    assert "4900 grams" not in told(2) and "4900 grams" in told(3)
    assert "Screenshot" in told(4) and "Error" not in told(4)
    assert not (in_process.home.path / ".playwright-mcp").exists()


@pytest.mark.parametrize("context_tokens", [7000, 200_000])
def test_the_reference_server_s_answers_of_every_kind_become_text(
    in_process, start, tmp_path, context_tokens
):
    permit(in_process, Level.LEVEL_FULL)
    server = {"command": program("mcp-server-everything"), "env": {"HOME": str(tmp_path)}, "seconds": 300}
    configure(in_process.home.path, demo=server)
    calls = {
        "get_sum": {"a": "2", "b": 40},
        "get_tiny_image": {},
        "get_structured_content": {"location": "Chicago"},
        "get_resource_links": {"count": None},
        "get_annotated_message": {"messageType": "none"},
    }
    native = [call(f"demo__{name}", **arguments) for name, arguments in calls.items()]
    in_text = [
        f"<use_tool><name>{c.name}</name><arguments>{c.arguments}</arguments></use_tool>" for c in native
    ]
    in_process.until(start(*(native if context_tokens > 8192 else in_text), context_tokens=context_tokens))
    expected = ["is 42", "[image left out", '"humidity":', "Here are 3 resource links", "Error: "]
    for index, text in enumerate(expected, 1):
        assert text in in_process.model.told(index)
    assert "simulate_research" not in str(in_process.model.prompts)
