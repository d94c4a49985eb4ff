"""Keeps an answer from citing what it was not given."""

import re
from collections.abc import Collection, Iterable

_CITATION = re.compile(r"( ?)\[(S\d+(?:[,;] ?S?\d+)*)\]")
_UNFINISHED = re.compile(r" ?(?:\[(?:S[\dS,; ]{0,40})?)?\Z")
# Between backticks, `table[S1]` is code. An opening one counts before its partner has arrived.
_CODE = re.compile(r"(```.*?(?:```|\Z)|`[^`\n]*`?)", re.DOTALL)
_PLACE = re.compile(r"(?<![\w/.:-])([\w/.-]+\.[A-Za-z]\w{0,5}):\d+")
_DOMAINS = (".com", ".org", ".net", ".io", ".dev", ".local", ".internal")


def keep_citations(text: str, labels: Collection[str]) -> str:
    """Take out every citation but those of `labels`."""

    def kept(citation: re.Match[str]) -> str:
        known = [label for label in _labels(citation) if label in labels]
        return f"{citation[1]}[{', '.join(known)}]" if known else ""

    parts = _CODE.split(text)
    parts[::2] = [_CITATION.sub(kept, prose) for prose in parts[::2]]
    return "".join(parts)


def settled(text: str) -> str:
    """The part of a growing answer that no citation still being written can change."""
    return _UNFINISHED.sub("", text, count=1)


def cited_in(text: str) -> set[str]:
    prose = " ".join(_CODE.split(text)[::2])
    return {label for citation in _CITATION.finditer(prose) for label in _labels(citation)}


def unfounded_places(answer: str, given: Iterable[str]) -> list[str]:
    """Each path:line in the answer whose file is named nowhere in what the model read."""
    read = "\n".join(given)
    places = (place for place in _PLACE.finditer(answer) if not place[1].endswith(_DOMAINS))
    return list(dict.fromkeys(place[0] for place in places if place[1] not in read))


def _labels(citation: re.Match[str]) -> list[str]:
    return [f"S{number}" for number in re.findall(r"\d+", citation[2])]
