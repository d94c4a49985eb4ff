"""Describes values as text, so that what separate processes computed can be compared and shown."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from typing import Any

MOST_YIELDED = 100
DEPTH = 8


def value_repr(value: Any, depth: int = DEPTH) -> str:
    """Like `repr`, but blind to addresses, rounding noise and the order of sets. Consumes iterators."""

    def each(items: Any) -> list[str]:
        return [value_repr(item, depth - 1) for item in items]

    if not depth:
        return "..."
    if isinstance(value, float):
        return f"{round(value, 9) + 0.0:.12g}"
    if isinstance(value, list):
        return f"[{', '.join(each(value))}]"
    if isinstance(value, tuple):
        return f"({', '.join(each(value))}{',' * (len(value) == 1)})"
    if isinstance(value, (set, frozenset)) and value:
        return f"{{{', '.join(sorted(each(value)))}}}"
    if isinstance(value, dict):
        return f"{{{', '.join(sorted(map('{}: {}'.format, each(value), each(value.values()))))}}}"
    if isinstance(value, Iterator):
        return f"iter([{', '.join(each(islice(value, MOST_YIELDED)))}])"
    if callable(value) and hasattr(value, "__qualname__"):
        return str(value.__qualname__)
    if repr(value) == object.__repr__(value):
        fields = sorted(getattr(value, "__dict__", {}).items())
        shown = (f"{name}={value_repr(field, depth - 1)}" for name, field in fields)
        return f"{type(value).__name__}({', '.join(shown)})"
    return repr(value)
