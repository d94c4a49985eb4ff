"""TOML. tomlkit edits values; whole tables are spliced, since it gives a table the next one's comments."""

import re
import tomllib
from functools import reduce
from operator import getitem
from typing import Any

import tomlkit
from tomlkit.items import InlineTable

from genesis_cluster.frontends.setup.formats import Keys

# Up to the last line before the next header that is neither blank nor a comment.
BODY = r"(?:(?:[ \t]*(?:#.*)?\r?\n)*[ \t]*[^\s#\[].*\n?)*"


def parse(text: str) -> Any:
    return tomllib.loads(text)


def insert(text: str, keys: Keys, value: Any) -> str:
    _, parent = _open(text, keys)
    if len(keys) > 2 or isinstance(parent, InlineTable):
        return replace(text, keys, value)
    if len(keys) == 1:
        [(name, value)] = value.items()
        keys = (*keys, name)
    gap = ("\n" if text else "") + ("\n" if text[-1:] not in "\n" else "")
    fields = tomlkit.dumps({key: _inline(each) for key, each in value.items()})
    return f"{text}{gap}[{'.'.join(map(str, keys))}]\n{fields}"


def replace(text: str, keys: Keys, value: Any) -> str:
    document, parent = _open(text, keys)
    parent[keys[-1]] = _inline(value)
    return document.as_string()


def remove(text: str, keys: Keys) -> str:
    name = r"\s*\.\s*".join(rf"""["']?{re.escape(str(key))}["']?""" for key in keys)
    rest, tables = re.subn(rf"(?m)(?:^\r?\n)?^[ \t]*\[\s*{name}\s*[.\]].*\n?{BODY}", "", text)
    if tables:
        return rest
    document, parent = _open(text, keys)
    del parent[keys[-1]]
    return document.as_string()


def _open(text: str, keys: Keys) -> tuple[tomlkit.TOMLDocument, Any]:
    document: Any = tomlkit.parse(text)
    return document, reduce(getitem, keys[:-1], document)


def _inline(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    table = tomlkit.inline_table()
    table.update({key: _inline(each) for key, each in value.items()})
    return table
