"""Cuts a text into passages that fit the embedder, at the boundaries that its author made."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

PASSAGE_CHARACTERS = 900

_HEADING = re.compile(r"(#{1,6}) +(\S.*)")
_FENCE = re.compile(r" {0,3}(```|~~~)")
_LONG_LINE = re.compile(
    rf"\S.{{0,{PASSAGE_CHARACTERS - 2}}}(?:[.!?](?= )|$)"
    rf"|\S.{{0,{PASSAGE_CHARACTERS - 1}}}(?= )|\S{{1,{PASSAGE_CHARACTERS}}}"
)


@dataclass(frozen=True)
class Passage:
    text: str
    place: str


@dataclass
class _Block:
    first: int
    lines: list[str]
    heading: str
    rank: int
    """How weak the boundary before it is: 0 at a heading or the margin, more for each level of indent."""


def passages_of(text: str, title: str, *, markdown: bool = False) -> Iterator[Passage]:
    """Each begins with the title, and in Markdown with the headings that it stands under."""
    for heading, lines in _packed(_blocks(text, markdown)):
        label = " > ".join(filter(None, (title, heading)))[:200]
        first, last = lines[0][0], lines[-1][0]
        body = "\n".join(line for _, line in lines).strip("\n")
        yield Passage(f"{label}\n{body}", f"line {first}" if first == last else f"lines {first}-{last}")


def _blocks(text: str, markdown: bool) -> Iterator[_Block]:
    """Runs of lines between blank ones."""
    headings: dict[int, str] = {}
    block, fenced = None, False
    # The latest heading, until something stands under it.
    bare: tuple[int, _Block] | None = None
    for number, line in enumerate(map(str.rstrip, text.split("\n")), 1):
        fenced ^= bool(markdown and _FENCE.match(line))
        heading = _HEADING.fullmatch(line) if markdown and not fenced else None
        if heading:
            level = len(heading[1])
            headings = {depth: name for depth, name in headings.items() if depth < level} | {
                level: heading[2]
            }
        if block and (heading or not line):
            yield block
            block = None
        if heading:
            if bare and bare[0] >= level:
                yield bare[1]
            bare = level, _Block(number, [heading[2]], " > ".join([*headings.values()][:-1]), 0)
        elif line:
            bare = None
            block = block or _Block(number, [], " > ".join(headings.values()), len(line) - len(line.lstrip()))
            block.lines.append(line)
    if last := block or (bare and bare[1]):
        yield last


def _packed(blocks: Iterator[_Block]) -> Iterator[tuple[str, list[tuple[int, str]]]]:
    lines: list[tuple[int, str]] = []
    heading, size = "", 0
    for block in blocks:
        whole = sum(len(line) + 1 for line in block.lines)
        # A definition at the margin is a better place to cut than the middle of one.
        room = PASSAGE_CHARACTERS if block.rank else PASSAGE_CHARACTERS * 3 // 4
        if lines and (block.heading != heading or size + whole > room):
            yield heading, lines
            lines, size = [], 0
        heading = block.heading
        if lines:
            lines.append((block.first, ""))
        for number, line in enumerate(block.lines, block.first):
            for piece in _pieces(line):
                if size and size + len(piece) > PASSAGE_CHARACTERS:
                    yield heading, lines
                    lines, size = [], 0
                lines.append((number, piece))
                size += len(piece) + 1
    if lines:
        yield heading, lines


def _pieces(line: str) -> list[str]:
    return [line] if len(line) <= PASSAGE_CHARACTERS else _LONG_LINE.findall(line)
