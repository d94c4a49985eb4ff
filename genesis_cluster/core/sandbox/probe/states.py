"""Runs tests, and writes down what the watched expressions are worth before each watched statement."""

from __future__ import annotations

import sys
import threading
from collections import Counter
from contextlib import suppress
from enum import Enum
from itertools import islice
from json import dumps
from types import CodeType, FrameType
from typing import Any, Callable, Dict, Tuple

from .describing import SCALARS, describe
from .orders import ORDERS, append, relative

MOST_VISITS_IN_A_TEST = 5000
MOST_TEST_LINES = 3
# A rare branch takes many calls to reach.
CALLS_FOR_A_VISIT = 4
MOST_CLASSES = 6
MOST_MEMBERS = 4
MOST_PARTS = 12
COLLECTIONS = (list, tuple, set, frozenset, dict)
PLAIN = (str, bytes, int, float, type(None), type, Enum)

Classes = Dict[type, Tuple[str, ...]]
Statement = Any
"""Its first line, and its terms, each with its code."""


def record(tests: dict[str, Any], run: Callable[[Any, Any], bool]) -> None:
    functions: dict[tuple[str, str], dict[int, Statement]] = {}
    codes: dict[str, CodeType] = {}
    for path, name, statements in ORDERS["recorded"]["functions"]:
        for first, last, terms in statements:
            for term in set(terms) - set(codes):
                with suppress(SyntaxError, ValueError):
                    codes[term] = compile(f"({term})", "<term>", "eval", dont_inherit=True)
            statement = first, [(term, codes[term]) for term in terms if term in codes]
            functions.setdefault((path, name), {}).update(dict.fromkeys(range(first, last + 1), statement))
    names = [name for name in ORDERS["plan"] if name in tests]
    classes: Classes = {}
    for name, following in zip(names, [*names[1:], None]):
        notes = _Notes(name, functions, classes)
        threading.settrace(notes.on_call)
        sys.settrace(notes.on_call)
        run(tests[name], tests[following] if following else None)
        sys.settrace(None)
        append("answers", notes.as_json())


class _Notes:
    """Of one test."""

    def __init__(
        self, test: str, functions: dict[tuple[str, str], dict[int, Statement]], classes: Classes
    ) -> None:
        self._test = test
        self._functions = functions
        self._names = {name for _, name in functions}
        self._classes = classes
        self._methods: dict[str, list[str]] = {}
        self._values: dict[tuple[Any, ...], int] = {}
        self._scalars: dict[tuple[type, Any], int] = {}
        self._visits: list[list[Any]] = []
        self._counts: Counter[tuple[Any, ...]] = Counter()

    def as_json(self) -> str:
        return dumps(
            {
                "test": self._test,
                "values": list(self._values),
                "visits": self._visits,
                "methods": self._methods,
            }
        )

    def on_call(self, frame: FrameType, event: str, _: object) -> Any:
        code = frame.f_code
        if code.co_name not in self._names or len(self._visits) >= MOST_VISITS_IN_A_TEST:
            return None
        path = relative(code.co_filename)
        statements = self._functions.get((path, code.co_name))
        if not statements:
            return None
        test_lines = self._test_lines(frame)
        self._counts[code, test_lines] += 1
        if self._counts[code, test_lines] > CALLS_FOR_A_VISIT * ORDERS["recorded"]["most_visits"]:
            return None
        line, visit = 0, None

        def on_line(frame: FrameType, event: str, result: object) -> Any:
            nonlocal line, visit
            if event == "return" and visit:
                with suppress(Exception):
                    visit[4]["return"] = self._position(result)
            statement = statements.get(frame.f_lineno) if event == "line" else None
            # A statement of several lines is entered more than once.
            if statement and statement[0] != line:
                line = statement[0]
                if visit:
                    visit[3] = line
                visit = self._visit(frame, path, test_lines, statement)
            return on_line

        return on_line

    def _test_lines(self, frame: FrameType | None) -> tuple[int, ...]:
        path, lines = self._test.partition("::")[0], []
        while frame:
            if relative(frame.f_code.co_filename) == path:
                lines.append(frame.f_lineno or 0)
                if frame.f_code.co_name.startswith("test"):
                    break
            frame = frame.f_back
        return tuple(lines[::-1][:MOST_TEST_LINES])

    def _visit(
        self, frame: FrameType, path: str, test_lines: tuple[int, ...], statement: Statement
    ) -> list[Any] | None:
        line, terms = statement
        self._counts[path, line, test_lines] += 1
        if self._counts[path, line, test_lines] > ORDERS["recorded"]["most_visits"]:
            return None
        values, names = {}, frame.f_locals
        for term, code in terms:
            try:  # noqa: SIM105 - a context manager would double the time
                values[term] = self._position(eval(code, frame.f_globals, names))
            except Exception:
                pass
        self._visits.append([test_lines, path, line, 0, values])
        return self._visits[-1]

    def _position(self, value: Any) -> int:
        kind = type(value)
        if kind not in self._classes:
            self._classes[kind] = tuple(each.__name__ for each in kind.__mro__[:-1][:MOST_CLASSES])
            public = (name for name in dir(kind) if not name.startswith("_") or name == "__getattr__")
            self._methods[kind.__name__] = [name for name in public if callable(getattr(kind, name, None))]
        if kind in SCALARS and (kind, value) in self._scalars:
            return self._scalars[kind, value]
        members: tuple[str, ...] = ()
        if issubclass(kind, COLLECTIONS):
            first = islice(value, MOST_MEMBERS)
            members = tuple(repr(member)[:200] for member in first if type(member) in (str, int))
        length = _answer(len, value) if hasattr(kind, "__len__") else None
        # Describing other objects takes most of the time, and only a reader has any use for it.
        is_plain = members or length == 0 or issubclass(kind, PLAIN)
        text = describe(value, MOST_PARTS) if is_plain or ORDERS["recorded"]["described"] else ""
        summary = self._classes[kind], text, _answer(bool, value), length, members
        position = self._values.setdefault(summary, len(self._values))
        if kind in SCALARS:
            self._scalars[kind, value] = position
        return position


def _answer(question: Callable[[Any], Any], value: Any) -> Any:
    try:
        return question(value)
    except Exception:
        return None
