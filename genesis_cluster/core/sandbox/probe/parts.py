"""Lets several runs share a long suite. Each loads every test, so that imports do what they always do."""

from __future__ import annotations

import posix
from typing import Any, Callable

from .orders import FOLDER, ORDERS
from .recording import emit

LISTED_AT_ONCE = 1000


def share(tests: dict[str, Any], is_excused: Callable[[Any], bool]) -> dict[str, Any]:
    """Those that this run is to try."""
    if not ORDERS["lists"]:
        return tests
    names = list(tests)
    for start in range(0, len(names), LISTED_AT_ONCE):
        batch = names[start : start + LISTED_AT_ONCE]
        emit(listed=batch, excused=[name for name in batch if is_excused(tests[name])])
    emit(listed=[])
    return {name: tests[name] for name in names[slice(*ORDERS["part"])]} if ORDERS["part"] else tests


def is_excused_by_unittest(cls: type | None, method: str) -> bool:
    marks = ("__unittest_skip__", "__unittest_expecting_failure__")
    return any(
        getattr(each, mark, False) is True for each in (cls, getattr(cls, method, None)) for mark in marks
    )


def stop_is_asked() -> bool:
    """Whether other runs have tried all the tests that are left."""
    try:
        return bool(ORDERS["lists"] and posix.stat(f"{FOLDER}/stop").st_size)
    except OSError:
        return False
