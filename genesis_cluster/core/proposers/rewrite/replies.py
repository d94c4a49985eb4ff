"""Finding the code and the edits in what a model wrote."""

import re
from dataclasses import dataclass

_THOUGHTS = re.compile(r"\A\s*<think>.*?(?:</think>|\Z)", re.DOTALL)
_FENCED = re.compile(r"^([ \t]*)(`{3,})[^`\n]*\n(.*?)(?:^\1\2[ \t]*$|\Z)", re.DOTALL | re.MULTILINE)
_UNINDENTED = re.compile(r".*\n[ \t]+\S[^\n]*\n(?=\s*^[\w@])", re.DOTALL | re.MULTILINE)
_REPLACEMENT = re.compile(
    r"^[ \t]*<{5,} ?SEARCH[^\n]*\n(.*?)^[ \t]*={5,}[ \t]*\n(.*?)^[ \t]*>{5,} ?REPLACE",
    re.DOTALL | re.MULTILINE,
)


class Unusable(Exception):
    """Why a reply cannot become a candidate, in words meant for the model."""


@dataclass(frozen=True)
class Replacement:
    heading: str
    """The line before the edit, where its file's name belongs."""
    search: list[str]
    replace: list[str]


def clean(reply: str) -> str:
    return _THOUGHTS.sub("", reply).replace("\r\n", "\n").replace("\r", "\n")


def finished_part(reply: str) -> str:
    """A cut-off reply up to its last closed block. Half a function often parses, so it must not be read."""
    parts = reply.split("```")
    if len(parts) < 3:
        raise Unusable("It was cut off. Reply with the code only.")
    return "```".join(parts[: (len(parts) - 1) // 2 * 2]) + "```"


def finished_statements(reply: str) -> str:
    """A cut-off reply of Python, which may have finished its function and gone on to examples."""
    ended = _UNINDENTED.match(reply) if reply.count("```") == 1 else None
    return ended[0] if ended else finished_part(reply)


def code_blocks(reply: str) -> list[list[str]]:
    """The fenced blocks, of which the last may be unclosed."""
    return [_lines(match[3].strip("\n")) for match in _FENCED.finditer(reply) if match[3].strip()]


def replacements(reply: str) -> list[Replacement]:
    found = []
    position = 0
    for match in _REPLACEMENT.finditer(reply):
        before = [
            line for line in _lines(reply[position : match.start()]) if line.strip() and "```" not in line
        ]
        found.append(Replacement(before[-1] if before else "", _lines(match[1]), _lines(match[2])))
        position = match.end()
    if len(found) < len(re.findall(r"<{5,} ?SEARCH", reply)):
        raise Unusable("An edit lacks its ======= or >>>>>>> REPLACE line.")
    return found


def _lines(text: str) -> list[str]:
    # Not splitlines(), which also splits at form feeds and Unicode separators.
    return text.removesuffix("\n").split("\n") if text else []
