"""Makes a tool into a program from JSON to JSON, so that its examples and its calls run in the same way."""

from genesis_cluster.v1.tool_pb2 import ToolInfo

REFUSED_INPUT = 3
"""The exit code after a ValueError, which is how a tool says that the fault is its caller's."""

_PROGRAM = """\
import contextlib, io, json, os, sys, types

arguments = json.load(sys.stdin)
tool = sys.modules["tool"] = types.ModuleType("tool")
try:
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        exec(compile({source!r}, "tool.py", "exec"), vars(tool))
        result = getattr(tool, {name!r})(**arguments)
    print(json.dumps(result, ensure_ascii=False))
except Exception as error:
    print(type(error).__name__ + ":", error, file=sys.stderr, flush=True)
    os._exit({refused} if isinstance(error, ValueError) else 1)
"""


def program_of(tool: ToolInfo) -> bytes:
    return _PROGRAM.format(source=tool.source, name=tool.name, refused=REFUSED_INPUT).encode()
