import json
import sys
from pathlib import Path

import psutil

from genesis_cluster.v1.tool_pb2 import ToolInfo
from genesis_cluster.v1.trust_pb2 import ListActionsRequest

STAND_IN = {"command": sys.executable, "args": ["-IS", str(Path(__file__).with_name("mcp_stand_in.py"))]}
EXAMPLE = Path(__file__).parents[2] / "examples" / "compare-versions"
DOUBLE = "def double(n: int) -> int:\n    return 2 * n\n"
FORGED = f"```python\n{DOUBLE}\nassert double(2) == 4\nassert double(n=-1) == -2\nprint(double(3))\n```"


def configure(folder, **servers):
    (folder / "mcp.json").write_text(json.dumps({"mcpServers": servers}))
    return folder / "mcp.json"


def calls(folder):
    return (
        list(map(json.loads, (folder / "calls").read_text().splitlines()))
        if (folder / "calls").exists()
        else []
    )


def alive(folder):
    return [pid for pid in map(int, (folder / "pids").read_text().split()) if psutil.pid_exists(pid)]


def audited(in_process):
    return in_process.gate.page(ListActionsRequest()).actions[::-1]


def draft(source=DOUBLE, name="double", examples=((2, 4), (5, 10))):
    cases = [{"arguments": json.dumps({"n": n}), "result": json.dumps(result)} for n, result in examples]
    return ToolInfo(name=name, description="Double a number.", source=source, examples=cases)
