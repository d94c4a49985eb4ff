import asyncio
import json
import subprocess
import sys
from http.server import ThreadingHTTPServer
from threading import Event, Thread

import psutil
import pytest
from mcp import Client, types
from mcp.server import Server

from genesis_cluster.errors import EnvironmentFault, InputError
from genesis_cluster.faculties.tools import transports
from genesis_cluster.faculties.tools.server_tools import ServerTools
from genesis_cluster.faculties.tools.servers import read_servers
from genesis_cluster.faculties.tools.session import list_tools
from genesis_cluster.v1.trust_pb2 import Risk
from tests.instance import eventually
from tests.tools.helpers import STAND_IN, alive, calls, configure
from tests.tools.mcp_stand_in import Handler

GO_ON = Event()


@pytest.fixture
def board(tmp_path):
    board = ServerTools(tmp_path / "mcp.json")
    yield board
    board.close()


def listed(board):
    return {tool.name: tool for tool in board.tools(GO_ON)[0]}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_file_reads_the_same_however_it_was_saved(tmp_path, encoding):
    entries = {
        "é": {"command": "x", "env": {"PORT": 80}, "icon": 1},
        "off": {"command": "x", "Disabled": True},
    }
    text = json.dumps({"mcpServers": entries}, indent="\t", ensure_ascii=False)
    (tmp_path / "mcp.json").write_text(text, encoding, newline="\r\n")
    servers, problems = read_servers(tmp_path / "mcp.json")
    assert ({name: server.env for name, server in servers.items()}, problems) == ({"é": {"PORT": "80"}}, [])


@pytest.mark.parametrize(
    ("content", "told"),
    [
        (b'{"mcpServers": {\n"a": {},\n}}', "line [23], column"),
        (b'{"mcpServers": []}', 'no "mcpServers" object'),
        (b'{"mcpServers": {"a": {"command": "x"}, "a": {"command": "y"}}}', "'a' twice"),
        (b'{"\xe9": 1}', "UTF-8"),
        (b"[" * 100_000, "not JSON"),
    ],
    ids=range(5),
)
def test_a_bad_file_is_explained(tmp_path, content, told):
    (tmp_path / "mcp.json").write_bytes(content)
    with pytest.raises(InputError, match=told):
        read_servers(tmp_path / "mcp.json")


def test_broken_servers_are_named_and_leave_the_others_working(board, tmp_path, dead_url):
    configure(
        tmp_path,
        shapeless={"args": "x"},
        unset={"command": "x", "env": {"KEY": "${KEY}"}},
        unset_argument={"command": "x", "args": ["${workspaceFolder}"]},
        pasted={"url": dead_url, "headers": {"Key": "a\xa0b"}},
        absent={"command": "no-such-program"},
        dying={"command": "sh", "args": ["-c", "echo no licence >&2"]},
        mute={"command": "sleep", "args": ["60"], "seconds": 0.2},
        down={"url": dead_url},
        good=STAND_IN
        | {"tools": ["look-up", "crash", "hang", "Flood"], "lowRisk": ["crash", "refuse"]}
        | {"high_risk": ["hang", "lookup"]},
    )
    tools, problems = board.tools(GO_ON)
    # What look-up says of itself counts for nothing.
    risks = {"good__look_up": Risk.RISK_MEDIUM, "good__hang": Risk.RISK_HIGH, "good__crash": Risk.RISK_LOW}
    assert {tool.name: tool.risk for tool in tools} == risks
    told = [
        "shapeless.args",
        "KEY must",
        "args must",
        "header Key",
        "no program",
        "no licence",
        "in 0.2 s",
        "attempts failed",
        "Flood",
        "lookup",
    ]
    for part, problem in zip(told, problems, strict=True):
        assert part in problem


def test_a_server_that_misbehaves_in_a_call_is_ended_and_starts_afresh(board, tmp_path):
    configure(tmp_path, s=STAND_IN)
    tools = listed(board)
    assert board.call(tools["s__refuse"], {}, GO_ON) == ("no such thing", True)
    for tool, told in [("s__flood", "over 4 MB"), ("s__crash", "out of cheese")]:
        with pytest.raises(EnvironmentFault, match=told):
            board.call(tools[tool], {}, GO_ON)
        assert not alive(tmp_path)
    assert board.call(tools["s__look_up"], {"word": "a", "times": 2}, GO_ON)[0].startswith("aa is")

    cancel = Event()
    Thread(target=lambda: eventually(lambda: len(calls(tmp_path)) == 5) and cancel.set()).start()
    with pytest.raises(EnvironmentFault, match="interrupted"):
        board.call(tools["s__hang"], {}, cancel)
    board.close()
    assert not alive(tmp_path)


def test_a_call_is_not_made_at_a_risk_that_has_been_raised_since(board, tmp_path):
    configure(tmp_path, s=STAND_IN | {"lowRisk": ["refuse"]})
    stale = listed(board)["s__refuse"]
    configure(tmp_path, s=STAND_IN | {"highRisk": ["refuse"]})
    board.tools(GO_ON)
    with pytest.raises(EnvironmentFault, match="has changed"):
        board.call(stale, {}, GO_ON)
    assert not calls(tmp_path)


def test_a_server_that_died_while_idle_is_started_again(board, tmp_path):
    configure(tmp_path, s=STAND_IN)
    before = board.tools(GO_ON)
    psutil.Process(alive(tmp_path)[0]).kill()
    eventually(lambda: not alive(tmp_path))
    assert board.tools(GO_ON) == before


def test_a_busy_server_and_its_daemon_end_with_a_client_that_is_killed(tmp_path):
    reaper = [sys.executable, "-P", transports._REAPER, "1000", STAND_IN["command"], *STAND_IN["args"]]
    with subprocess.Popen(reaper, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=tmp_path) as process:
        process.stdin.write(b'{"id": 1, "method": "tools/call", "params": {"name": "hang"}}\n')
        process.stdin.flush()
        eventually(lambda: calls(tmp_path))
        assert len(alive(tmp_path)) == 2
        # All that the reaper sees of a client's death is its pipes closing, as they do here.
    assert not alive(tmp_path)


def test_a_server_over_http(board, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.handle_error = lambda *_: None
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/mcp"
        configure(tmp_path, s={"url": url, "headers": {"Authorization": "Bearer sesame"}}, t={"url": url})
        tools, [problem] = board.tools(GO_ON)
        assert (len(tools), "401" in problem) == (5, True), problem
        tools = {tool.name: tool for tool in tools}
        assert board.call(tools["s__look_up"], {"word": "a"}, GO_ON)[0].startswith("a is")
        with pytest.raises(EnvironmentFault, match="over 4 MB"):
            board.call(tools["s__flood"], {}, GO_ON)
        server.shutdown()


@pytest.mark.parametrize(("mode", "count"), [("auto", 60), ("legacy", 1)])
def test_pages_of_any_size_are_followed_and_an_empty_cursor_ends_only_the_older_protocols(mode, count):
    async def page(context, request):
        number = 0 if request is None or request.cursor is None else len(request.cursor) + 1
        tool = types.Tool(name=f"t{number}", input_schema={"type": "object"})
        return types.ListToolsResult(tools=[tool], next_cursor="x" * number if number < 59 else None)

    async def listing():
        async with Client(Server("pages", on_list_tools=page), mode=mode, cache=None) as client:
            return await list_tools(client)

    assert [tool.name for tool in asyncio.run(listing())] == [f"t{number}" for number in range(count)]
