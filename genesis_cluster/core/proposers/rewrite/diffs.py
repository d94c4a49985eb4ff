"""Placing a small model's diff, which has no line numbers and often no context, in the lines that it saw."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from itertools import islice, product

from genesis_cluster.core.proposers.rewrite.excerpts import Excerpt
from genesis_cluster.core.proposers.rewrite.replies import Unusable
from genesis_cluster.core.proposers.rewrite.syntax import margin

MOST_PLACINGS = 3
_DIFF = re.compile(r"^```diff[^\n]*\n(.*?)(?:^```|\Z)|\A((?:@@|-).*)", re.DOTALL | re.MULTILINE)


@dataclass
class Hunk:
    old: list[str] = field(default_factory=list)
    new: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Placed:
    numbers: list[int]
    """The lines that it replaces."""
    new: list[str]


def hunks_in(reply: str) -> list[Hunk]:
    """Each run of removed and added lines. One that only adds takes the line before it along."""
    found = _DIFF.search(reply)
    hunks: list[Hunk] = []
    previous = ""
    for line in (found[1] or found[2] or "").split("\n") if found else []:
        if line.startswith(("--- ", "+++ ")):
            continue
        if line.startswith("-"):
            hunks += [] if previous.startswith("-") else [Hunk()]
            hunks[-1].old += [line[1:]] if line[1:].strip() else []
        elif line.startswith("+"):
            hunks += [] if previous.startswith(("-", "+")) else [Hunk([previous[1:]], [previous[1:]])]
            hunks[-1].new.append(line[1:])
        previous = line if line.strip() else previous
    # A lone blank line is a reply that stopped at once, and no wish to delete.
    return [hunk for hunk in hunks if hunk.old and (not hunk.new or "".join(hunk.new).strip())]


def as_written(excerpt: Excerpt, asked: int, hunks: list[Hunk]) -> Iterator[list[str]]:
    """The file's new lines, for each place that the diff may mean. The model was `asked` about one line."""
    places = [_likeliest(excerpt, asked, hunk) for hunk in hunks]
    if not any(places):
        raise Unusable("The lines that the diff removes are not in the code.")
    apart = (each for each in product(*places) if _are_apart(each))
    return (_applied(excerpt.lines, each) for each in islice(apart, MOST_PLACINGS))


def variations(excerpt: Excerpt, asked: int, hunks: list[Hunk]) -> Iterator[list[str]]:
    """Each hunk alone; and as an addition, since a started reply has to begin by removing a line."""
    for hunk in hunks:
        for placed in _likeliest(excerpt, asked, hunk):
            old = [excerpt.lines[number - 1] for number in placed.numbers]
            yield _applied(excerpt.lines, (placed,))
            if not set(old) & set(placed.new):
                for both in ([*placed.new, *old], [*old, *placed.new]):
                    yield _applied(excerpt.lines, (_Placed(placed.numbers, both),))


def _likeliest(excerpt: Excerpt, asked: int, hunk: Hunk) -> list[_Placed]:
    places = list(_places(excerpt, hunk))
    return [placed for placed in places if asked in placed.numbers] or places[:MOST_PLACINGS]


def _places(excerpt: Excerpt, hunk: Hunk) -> Iterator[_Placed]:
    wanted = list(map(_key, hunk.old))
    keys = [_key(excerpt.lines[number - 1]) for number in excerpt.numbers]
    for index in range(len(keys)):
        if keys[index : index + len(wanted)] == wanted:
            numbers = excerpt.numbers[index : index + len(wanted)]
            real = [excerpt.lines[number - 1] for number in numbers]
            kept = dict(zip(hunk.old, real, strict=True))
            theirs, ours = margin(hunk.old[0]), margin(real[0])
            yield _Placed(numbers, [kept.get(line) or _shifted(line, theirs, ours) for line in hunk.new])


def _key(line: str) -> str:
    """Models drop comments, and change spaces and quotes, without meaning to."""
    return "".join(line.partition("  #")[0].split()).replace("'", '"')


def _shifted(line: str, theirs: str, ours: str) -> str:
    deeper = len(margin(line)) - len(theirs)
    indent = ours + margin(line)[len(theirs) :] if deeper >= 0 else ours[:deeper]
    return indent + line.strip() if line.strip() else ""


def _are_apart(placed: tuple[_Placed, ...]) -> bool:
    numbers = [number for each in placed for number in each.numbers]
    return len(numbers) == len(set(numbers))


def _applied(lines: list[str], placed: tuple[_Placed, ...]) -> list[str]:
    """Comments, which the model did not see, stay where they are among the lines that remain."""
    result = [[line] for line in lines]
    for each in placed:
        old = [lines[number - 1] for number in each.numbers]
        for kind, first, stop, new_first, new_stop in SequenceMatcher(None, old, each.new).get_opcodes():
            new = each.new[new_first:new_stop]
            if kind == "insert" and first:
                result[each.numbers[first - 1] - 1] += new
            elif kind == "insert":
                result[each.numbers[0] - 1][:0] = new
            elif kind != "equal":
                for number in each.numbers[first:stop]:
                    result[number - 1], new = new, []
    return [line for part in result for line in part]
