"""JSON, with or without comments and trailing commas.

Those are blanked out, which keeps every offset, and the standard library's decoder does the rest.
"""

import json
import re
from typing import Any, NamedTuple

from genesis_cluster.frontends.setup.formats import Keys

STRING = r'"[^"\\]*(?:\\.[^"\\]*)*"'
COMMENT = re.compile(rf"({STRING})|//[^\r\n]*|/\*.*?\*/", re.DOTALL)
TRAILING_COMMA = re.compile(rf"({STRING})|,(?=\s*[}}\]])")
SEPARATORS = re.compile(r"[\s,:]*")
INDENT = re.compile(r"[ \t]*")
FIRST_INDENT = re.compile(r'^[ \t]+(?=")', re.MULTILINE)


class Member(NamedTuple):
    key: str | int
    start: int
    value: int
    end: int


def parse(text: str) -> Any:
    plain = _plain(text)
    return json.loads(plain) if plain.strip() else None


def insert(text: str, keys: Keys, value: Any) -> str:
    if not (plain := _plain(text)).strip():
        return insert(text + ("\n" if text[-1:] not in "\n" else "") + "{}\n", keys, value)
    parent = _find(plain, keys[:-1])
    siblings = _members(plain, parent.value)
    label = f"{json.dumps(keys[-1])}: " if isinstance(keys[-1], str) else ""
    close = parent.end - 1
    # After any comment, which then stays beside what it is about.
    at = len(text[:close].rstrip())
    outer, step = _indent_at(text, parent.start), _step(plain)
    on_one_line = "\n" not in text[parent.value : close]
    if siblings and on_one_line:
        new = f" {label}{json.dumps(value, ensure_ascii=False)}"
    else:
        lines = f"\n{label}{json.dumps(value, indent=step, ensure_ascii=False)}"
        new = lines.replace("\n", f"\n{outer}{step}") + f"\n{outer}" * on_one_line
    if not siblings:
        return text[:at] + new + text[at:]
    last = siblings[-1].end
    if _comma_after(text, last) is not None:
        return f"{text[:at]}{new},{text[at:]}"
    return f"{text[:last]},{text[last:at]}{new}{text[at:]}"


def replace(text: str, keys: Keys, value: Any) -> str:
    member = _find(_plain(text), keys)
    return text[: member.value] + json.dumps(value, ensure_ascii=False) + text[member.end :]


def remove(text: str, keys: Keys) -> str:
    plain = _plain(text)
    parent, member = _find(plain, keys[:-1]), _find(plain, keys)
    earlier = [each for each in _members(plain, parent.value) if each.start < member.start]
    before, after = text[: member.start], text[member.end :]
    if (comma := _comma_after(text, member.end)) is not None:
        after = text[member.end : comma] + text[comma + 1 :]
    elif earlier and (comma := _comma_after(text, earlier[-1].end)) is not None:
        before = before[:comma] + before[comma + 1 :]
    if len(before.rstrip()) == parent.value + 1 and after.lstrip().startswith(("}", "]")):
        return before.rstrip() + after.lstrip()
    # Its line goes too, unless what follows on it would then join a comment above.
    return before.rstrip(None if re.match(r"\r?\n", after) else " \t") + after


def _blanked(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda match: match[1] or re.sub(r"[^\n]", " ", match[0]), text)


def _plain(text: str) -> str:
    return _blanked(TRAILING_COMMA, _blanked(COMMENT, text))


def _comma_after(text: str, end: int) -> int | None:
    rest = _blanked(COMMENT, text[end:]).lstrip()
    return len(text) - len(rest) if rest.startswith(",") else None


def _find(plain: str, keys: Keys) -> Member:
    start = _skip(plain, 0)
    member = Member("", start, start, len(plain.rstrip()))
    for key in keys:
        # Of two equal keys the last counts, as it does for the editor.
        member = {each.key: each for each in _members(plain, member.value)}[key]
    return member


def _members(plain: str, opening: int) -> list[Member]:
    decode = json.JSONDecoder().raw_decode
    members: list[Member] = []
    end = opening + 1
    while plain[start := _skip(plain, end)] not in "}]":
        key, end = decode(plain, start) if plain[opening] == "{" else (len(members), start)
        _, end = decode(plain, value := _skip(plain, end))
        members.append(Member(key, start, value, end))
    return members


def _skip(plain: str, at: int) -> int:
    return next(SEPARATORS.finditer(plain, at)).end()


def _indent_at(text: str, at: int) -> str:
    return next(INDENT.finditer(text, text.rfind("\n", 0, at) + 1))[0]


def _step(plain: str) -> str:
    return match[0] if (match := FIRST_INDENT.search(plain)) else "  "
