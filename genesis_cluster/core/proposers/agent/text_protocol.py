"""Tool calls as plain text. Arguments stand between tags, so that code needs no escaping."""

import json
import re
from collections.abc import Iterator, Sequence

from genesis_cluster.core.proposers.agent.tools import Tools, arguments_of, describe
from genesis_cluster.core.proposers.rewrite.replies import replacements
from genesis_cluster.internal.model_pb2 import ToolCall, ToolResult

RESULT_TAG = "<tool_result"
"""Where a model that goes on to imagine its results is stopped."""
_EXAMPLE = "<read>\n<path>src/app.py</path>\n<start>10</start>\n</read>"
# The second form of each is the one that Qwen's coder models are trained on.
_CALL = r"<({0})\s*/>|<({0})>(.*?)</\2>|<function=(\w+)>(.*?)</function>"
_ARGUMENT = re.compile(r"<([\w-]+)>(.*?)</\1>|<parameter=([\w-]+)>(.*?)</parameter>", re.DOTALL)
_JSON_CALL = re.compile(r'\{\s*"name"\s*:')


def manual(tools: Tools) -> str:
    lines = [f"Call a tool by writing its name and its arguments as tags, with no escaping:\n{_EXAMPLE}"]
    lines.append("Then stop and wait for the result. The tools (? marks an optional argument):")
    for tool in describe(tools):
        arguments = ", ".join(arguments_of(tools[tool.name]).values())
        lines.append(f"{tool.name}({arguments}): {tool.description}")
    return "\n".join(lines)


def read_calls(reply: str, tools: Tools) -> list[ToolCall]:
    """The calls in tags, or else those in JSON, or else SEARCH/REPLACE edits."""
    found = list(_tagged(reply, tools)) or list(_in_json(reply)) or list(_edits(reply))
    return [ToolCall(name=name, arguments=json.dumps(arguments)) for name, arguments in found]


def write_call(call: ToolCall) -> str:
    """A native call, for an endpoint that has since refused tools."""
    return f'<tool_call>{{"name": "{call.name}", "arguments": {call.arguments or "{}"}}}</tool_call>'


def write_results(calls: Sequence[ToolCall], results: Sequence[ToolResult]) -> Iterator[str]:
    for call, result in zip(calls, results, strict=True):
        yield f"{RESULT_TAG} of={call.name}>\n{result.text}\n</tool_result>"


def _tagged(reply: str, tools: Tools) -> Iterator[tuple[str, object]]:
    for match in re.finditer(_CALL.format("|".join(tools)), reply, re.DOTALL):
        name, body = match[1] or match[2] or match[4], match[3] or match[5] or ""
        arguments = {a[1] or a[3]: _value(a[2] or a[4] or "") for a in _ARGUMENT.finditer(body)}
        if not arguments and body.strip() and name in tools:
            # As in <run>make</run>.
            arguments = dict(zip(arguments_of(tools[name]), [body.strip()], strict=False))
        yield name, arguments


def _value(text: str) -> str:
    """A line break next to a tag belongs to the layout."""
    return re.sub(r"\A[ \t]*\n|\n[ \t]*\Z", "", text)


def _in_json(reply: str) -> Iterator[tuple[str, object]]:
    position = 0
    while match := _JSON_CALL.search(reply, position):
        try:
            call, position = json.JSONDecoder(strict=False).raw_decode(reply, match.start())
            arguments = call.get("arguments", call.get("parameters"))
            if arguments is not None and str(call["name"]).isidentifier():
                yield str(call["name"]), json.loads(arguments) if isinstance(arguments, str) else arguments
        except (ValueError, RecursionError):
            position = max(position, match.end())


def _edits(reply: str) -> Iterator[tuple[str, object]]:
    path = ""
    for edit in replacements(reply):
        path = edit.heading.strip(" \t#*`:'\"") or path
        search, replace = ("".join(f"{line}\n" for line in lines) for lines in (edit.search, edit.replace))
        if search:
            yield "edit", {"path": path, "search": search, "replace": replace}
        else:
            yield "create", {"path": path, "content": replace}
