"""YAML. PyYAML says where each value lies, and writes the new ones."""

import json
import math
import textwrap
from typing import Any

import yaml

from genesis_cluster.frontends.setup.formats import Keys


def parse(text: str) -> Any:
    try:
        return yaml.safe_load(text)
    except yaml.MarkedYAMLError as error:
        # Not the whole message, which quotes a line that may hold a key.
        line = f": line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise ValueError(f"{error.problem}{line}") from None
    except yaml.YAMLError as error:
        raise ValueError(str(error).splitlines()[0]) from None
    except (LookupError, AttributeError):
        # PyYAML trusts a tag, as in `!!bool maybe`.
        raise ValueError("a value is not what its !! tag says") from None


def insert(text: str, keys: Keys, value: Any) -> str:
    new = {keys[-1]: value} if isinstance(keys[-1], str) else [value]
    parent = _find(text, keys[:-1])
    if not isinstance(parent, yaml.CollectionNode):
        return _with_block(text, len(text), new, 0)
    if parent.flow_style:
        at = parent.start_mark.index + 1
        if not parent.value:
            return text[:at] + _flow(new)[1:-1] + text[at:]
        at = _members(parent)[-1][2].end_mark.index
        return f"{text[:at]}, {_flow(new)[1:-1]}{text[at:]}"
    first = text[_line_start(text, start := _members(parent)[0][1]) : start]
    column = first.rfind("-") if isinstance(new, list) else len(first)
    return _with_block(text, _content_end(text, parent.end_mark.index), new, column)


def replace(text: str, keys: Keys, value: Any) -> str:
    parent, node = _find(text, keys[:-1]), _find(text, keys)
    start, end = node.start_mark.index, node.end_mark.index
    if start < end or parent.flow_style:
        return text[:start] + _flow(value) + text[end:]
    # A key with nothing after it.
    return _with_block(text, text.find("\n", end) + 1 or len(text), value, parent.start_mark.column + 2)


def remove(text: str, keys: Keys) -> str:
    parent = _find(text, keys[:-1])
    members = _members(parent)
    index = max(index for index, (key, _, _) in enumerate(members) if key == keys[-1])
    _, start, node = members[index]
    following = members[index + 1][1] if members[index + 1 :] else None
    if not parent.flow_style:
        return (
            text[: _line_start(text, start)] + text[_content_end(text, following or parent.end_mark.index) :]
        )
    if index:
        return text[: members[index - 1][2].end_mark.index] + text[node.end_mark.index :]
    return text[:start] + text[following or node.end_mark.index :]


def _find(text: str, keys: Keys) -> Any:
    node = yaml.compose(text, yaml.SafeLoader)
    for key in keys:
        node = {name: value for name, _, value in _members(node)}[key]
    return node


def _members(node: Any) -> list[tuple[str | int, int, Any]]:
    """Each one's key, where it starts, and its value."""
    if isinstance(node, yaml.MappingNode):
        return [(key.value, key.start_mark.index, value) for key, value in node.value]
    return [(index, value.start_mark.index, value) for index, value in enumerate(node.value)]


def _line_start(text: str, at: int) -> int:
    return text.rfind("\n", 0, at) + 1


def _content_end(text: str, following: int) -> int:
    """A block reaches to whatever follows it, but the comments before that are not its own."""
    end = following if following == len(text) else _line_start(text, following)
    while end and text[(start := _line_start(text, end - 1)) : end].lstrip()[:1] in "#":
        end = start
    return end


def _with_block(text: str, at: int, value: Any, column: int) -> str:
    block = yaml.safe_dump(value, sort_keys=False, allow_unicode=True, width=math.inf)
    return (
        text[:at]
        + ("\n" if text[:at][-1:] not in "\n" else "")
        + textwrap.indent(block, " " * column)
        + text[at:]
    )


def _flow(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
