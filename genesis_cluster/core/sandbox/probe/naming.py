"""Matches test ids that differ from run to run, as when a parameter holds the time. The host uses it too."""

from __future__ import annotations

import re
from typing import Iterable, Sequence

VARYING = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{8,}|[a-f]{0,7}\d[0-9a-f]*", re.I)


def pair_ids(old: Sequence[str], new: Sequence[str]) -> dict[str, str]:
    """The old id for each new one that stands in its place. An id in both lists needs no partner."""
    come = _grouped(new, set(old))
    gone = _grouped(old, set(new)) if come else {}
    pairs: dict[str, str] = {}
    for group, names in come.items():
        if len(names) == len(gone.get(group, ())):
            pairs.update(zip(names, gone[group]))
    return pairs


def without_parameters(name: str) -> str:
    path, rest = _split(name)
    return path + rest.partition("[")[0]


def _grouped(names: Iterable[str], matched: set[str]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for name in dict.fromkeys(names):
        if name not in matched:
            path, rest = _split(name)
            group = without_parameters(name) + "[" if "[" in rest else path + VARYING.sub("#", rest)
            groups.setdefault(group, []).append(name)
    return groups


def _split(name: str) -> tuple[str, str]:
    """The Python file that the id begins with, if any, and the rest. A path's digits and brackets stay."""
    path = name.partition("::")[0]
    return (path, name[len(path) :]) if path.endswith(".py") else ("", name)
