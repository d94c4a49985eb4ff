"""A message is reworded to the one that a failing test holds, and keeps its placeholders."""

import ast
import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

from genesis_cluster.core.proposers.search.families.strings import STRING
from genesis_cluster.core.proposers.search.site import Change, Site

_HOLE = r"\{[^{}]*\}|%(?:\(\w+\))?[-.\d]*[sdrf]"
_TOKEN = re.compile(rf"{_HOLE}|\\.|\w+|\s+|.")
_FEWEST_SHARED = 2
_LONGEST = 400


def reword(site: Site) -> Iterator[Change]:
    node = site.node
    if not isinstance(node, ast.JoinedStr) and not (
        isinstance(node, ast.Constant) and isinstance(node.value, str)
    ):
        return
    wanted = [text for text in site.module.clues.literals if isinstance(text, str) and len(text) < _LONGEST]
    for piece in STRING.finditer(site.text) if len(site.text) < _LONGEST and not site.in_fstring else ():
        old, words = _TOKEN.findall(piece[3]), set(re.findall(r"\w+", piece[3]))
        span = (site.span[0] + piece.start(3), site.span[0] + piece.end(3))
        for text in wanted:
            if len(words.intersection(re.findall(r"\w+", text))) >= _FEWEST_SHARED:
                for new, weight in _aligned(old, _TOKEN.findall(_escaped(text, piece[2])), wanted):
                    if "f" not in piece[1].lower() or not re.search("[{}]", re.sub(_HOLE, "", new)):
                        yield Change(new, weight, span)


def _aligned(old: Sequence[str], wanted: Sequence[str], inputs: Sequence[str]) -> Iterator[tuple[str, float]]:
    """The wanted text may be the whole message, or only a part of it, or a longer one that holds it."""
    steps = SequenceMatcher(None, old, wanted, autojunk=False).get_opcodes()
    shared = sum(len("".join(old[a:b])) for tag, a, b, _, _ in steps if tag == "equal")
    fixed = sum(len(token) for token in old if not re.fullmatch(_HOLE, token))
    likeness = min(1, shared / max(1, min(fixed, len("".join(wanted)))))
    if likeness < 0.5:
        return
    for ends, share in (((), 0.8), ((0, len(steps) - 1), 1), ((0,), 0.6), ((len(steps) - 1,), 0.6)):
        parts = (
            "".join(old[a:b]) if number in ends else _merged(old[a:b], wanted[c:d], inputs)
            for number, (_, a, b, c, d) in enumerate(steps)
        )
        yield "".join(parts), share * likeness**2


def _merged(old: Sequence[str], wanted: Sequence[str], inputs: Sequence[str]) -> str:
    """A placeholder takes the place of the words that it would have produced."""
    holes = [token for token in old if re.fullmatch(_HOLE, token)]
    if not holes:
        return "".join(wanted)
    text = "".join(wanted)
    value = max((each for each in inputs if each.strip() and each in text), key=len, default="")
    around = value and re.fullmatch(rf"(\W*){re.escape(value)}(\W*)", text)
    around = around or re.fullmatch(r"(\W*)\w.*?(\W*)", text)
    return f"{around[1]}{holes[0]}{around[2]}" if around and len(holes) == 1 else "".join(old)


def _escaped(text: str, quote: str) -> str:
    return "".join(
        f"\\{each}" if each == quote else each if each.isprintable() and each != "\\" else repr(each)[1:-1]
        for each in text
    )
