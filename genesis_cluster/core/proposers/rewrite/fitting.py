"""Trimming a prompt to a model's context: the least useful part first, and never silently."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum, auto

from genesis_cluster.base.token_counts import estimate_tokens
from genesis_cluster.errors import CapabilityFault

MARKER = "[... trimmed ...]"
_BETWEEN = "\n\n"


class Priority(IntEnum):
    ESSENTIAL = auto()
    FAILURE = auto()
    SETBACK = auto()
    GOAL = auto()
    TEST = auto()
    ATTEMPT = auto()
    BACKGROUND = auto()
    OTHERS = auto()


@dataclass(frozen=True)
class Section:
    heading: str
    text: str
    priority: Priority = Priority.ESSENTIAL
    most_tokens: int = 0
    """Not for an essential section, which is sent whole or not at all."""
    fenced: bool = False

    def render(self, text: str) -> str:
        return f"{self.heading}\n```\n{text}\n```" if self.fenced else f"{self.heading}\n{text}".lstrip("\n")


def fit(sections: Sequence[Section], room: int) -> str:
    sections = [section for section in sections if section.text.strip()]
    kept = {s: s.render(s.text) for s in sections if s.priority is Priority.ESSENTIAL}
    left = room - sum(map(_cost, [*kept.values(), MARKER]))
    if left < 0:
        raise CapabilityFault(
            "context_too_small",
            f"the suspect code and its rewrite exceed the model's context by about {-left} tokens\n"
            "Raise context_tokens, or set larger_model.",
        )
    for section in sorted((s for s in sections if s not in kept), key=lambda s: s.priority):
        if text := _shorten(section, min(left, section.most_tokens)):
            kept[section] = text
            left -= _cost(text)
    omission = [MARKER] if any(section not in kept for section in sections) else []
    return _BETWEEN.join(omission + [kept[section] for section in sections if section in kept])


def _cost(text: str) -> int:
    return estimate_tokens(text + _BETWEEN)


def _shorten(section: Section, tokens: int) -> str:
    """Both ends are kept: a failure names its test at the start and its cause at the end."""
    text = section.text.strip("\n")
    if _cost(section.render(text)) <= tokens:
        return section.render(text)

    def ends(size: int) -> str:
        return section.render(f"{text[:size]}\n{MARKER}\n{text[-size:]}")

    sizes = range(20, min(len(text) // 2, 8 * tokens))
    fitting = bisect_right(sizes, tokens, key=lambda size: _cost(ends(size)))
    return ends(sizes[fitting - 1]) if fitting else ""
