"""What the rewritten tests and source call while a variant of a test runs. The host does the rewriting."""

from __future__ import annotations

import dis
import re
import sys
from copy import deepcopy
from types import TracebackType
from typing import Any, Callable
from zlib import crc32

from .describing import describe
from .names import REST
from .orders import ORDERS, relative
from .renaming import renamed

MOST_STEPS = 200
MOST_INPUTS = 200
MOST_INPUT_TEXT = 20_000
CALL_PARTS = 30
ASSERTED_PARTS = 200
PLAIN = (str, bytes, int, float, bool, type(None))
RAISE = dis.opmap["RAISE_VARARGS"]


class Observer:
    def __init__(self) -> None:
        self._describing = False
        self.begin({}, 0)

    def begin(self, variant: dict[str, Any], most_calls: int) -> None:
        """`most_calls` is for each step."""
        self._values: dict[str, Any] = variant.get("values", {})
        self._renaming: tuple[str, str] | None = variant.get("renaming")
        self._times: dict[int, int] = variant.get("times", {})
        self._most_calls = most_calls
        self._counts: dict[tuple[int, int], int] = {}
        self.current_round = 0
        self._calls: list[list[Any]] = []
        self._decisions: dict[str, None] = {}
        self._asserted: list[Any] = [None, "", ""]
        self.inputs: dict[str, str] = {}
        self.keys: dict[int, str] = {}
        self.steps: list[list[Any]] = []

    def end(self) -> None:
        if self._calls or self._decisions:
            self.end_step(REST, None)

    # For the tests.

    def given(self, site: int, value: Any) -> Any:
        """An input. Equal texts and collections are one input, wherever they are written."""
        if not _is_plain(value):
            return value
        text = repr(value)
        key = f"{site}:{text}" if isinstance(value, (int, float)) else text
        if len(text) <= MOST_INPUT_TEXT and len(self.inputs) < MOST_INPUTS:
            self.inputs[key], self.keys[site] = text, key
        return deepcopy(self._values[key]) if key in self._values else renamed(value, self._renaming)

    def copy(self, value: Any) -> Any:
        return deepcopy(value) if _is_plain(value) else value

    def stated(self, value: Any) -> Any:
        """Something that the test expects. It follows an input that it repeats."""
        key = repr(value) if self._values and _is_plain(value) else ""
        return deepcopy(self._values[key]) if key in self._values else renamed(value, self._renaming)

    def times(self, site: int) -> range:
        return range(self._times.get(site, 1))

    def step(self, site: int, goes_on: bool) -> _Step:
        return _Step(self, site, goes_on)

    def round(self, site: int) -> _Round:
        return _Round(self, site)

    def check(self, holds: Callable[..., Any], stated: int | None, *operands: Any) -> None:
        """In place of an assertion. `stated` is the position of the operand that the test itself supplies."""
        outcome = bool(holds(*operands))
        texts = [self.text(operand, ASSERTED_PARTS, True) for operand in operands[:2]]
        expected = texts.pop(stated) if stated is not None else ""
        self._asserted = [outcome, " and ".join(texts), expected]

    def check_by(self, method: Callable[..., Any], stated: int | None, *operands: Any, **named: Any) -> None:
        """In place of a call such as `assertEqual`."""

        def holds(*operands: Any) -> bool:
            try:
                method(*operands, **named)
            except AssertionError:
                return False
            return True

        self.check(holds, stated, *operands)

    # For the changed functions.

    def call(self, name: str, *arguments: Any) -> _Call:
        if self._describing or len(self._calls) >= self._most_calls:
            return _Call(self, None, ())
        record = [name, self.texts(arguments), None, ""]
        self._calls.append(record)
        return _Call(self, record, arguments)

    def decide(self, site: int, value: Any) -> Any:
        if isinstance(value, (*PLAIN, list, tuple, dict, set, re.Match)):
            self.note(site, str(bool(value)))
        return value

    def look_in(self, site: int, table: Any) -> Any:
        return _Table(self, site, table) if isinstance(table, dict) else table

    def handle(self, site: int) -> None:
        self.note(site, type(sys.exc_info()[1]).__name__)

    def note(self, site: int, outcome: str) -> None:
        if not self._describing:
            self._decisions[f"{site} {outcome}"] = None

    # For the parts below.

    def text(self, value: Any, parts: int = CALL_PARTS, by_its_own_repr: bool = False) -> str:
        self._describing = True
        try:
            return describe(value, parts, by_its_own_repr)
        finally:
            self._describing = False

    def texts(self, values: tuple[Any, ...]) -> str:
        return ", ".join(map(self.text, values))

    def occurrence(self, site: int) -> int:
        """Counted anew in each round, so that a round that ends early does not shift the later ones."""
        key = self.current_round, site
        count = self._counts[key] = self._counts.get(key, 0) + 1
        return crc32(repr((key, count)).encode()) + 2 if self.current_round else count

    def end_step(self, site: int, error: BaseException | None, is_assertion: bool = False) -> None:
        occurrence = self.occurrence(site)
        if len(self.steps) < MOST_STEPS:
            raised = _raised(error) if error else None
            if error and is_assertion:
                self._asserted[0] = False
            self.steps.append([site, occurrence, raised, *self._asserted, list(self._decisions), self._calls])
        self._calls, self._decisions, self._asserted = [], {}, [None, "", ""]


class _Step:
    """One statement of a test. An assertion `goes_on`: a failure in it does not end the test."""

    def __init__(self, observer: Observer, site: int, goes_on: bool) -> None:
        self._observer, self._site, self._goes_on = observer, site, goes_on

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: Any, error: BaseException | None, _: object) -> bool:
        self._observer.end_step(self._site, error, self._goes_on)
        # pytest's own `Failed` is not an Exception.
        return self._goes_on and (isinstance(error, Exception) or type(error).__name__ == "Failed")


class _Round:
    """One pass through a loop's body, or one subtest."""

    def __init__(self, observer: Observer, site: int) -> None:
        self._observer, self._site, self._outer = observer, site, observer.current_round

    def __enter__(self) -> None:
        self._observer.current_round = (
            crc32(repr((self._site, self._observer.occurrence(self._site))).encode()) + 1
        )

    def __exit__(self, *_: object) -> None:
        self._observer.current_round = self._outer


class _Call:
    def __init__(self, observer: Observer, record: list[Any] | None, arguments: tuple[Any, ...]) -> None:
        self._observer, self._record, self._arguments = observer, record, arguments

    def __enter__(self) -> _Call:
        return self

    def gives(self, value: Any) -> Any:
        if self._record and value is not None:
            self._record[3] = self._observer.text(value)
        return value

    def __exit__(self, kind: Any, error: BaseException | None, _: object) -> None:
        if self._record and error:
            self._record[2] = _raised(error)
        elif self._record and not self._record[3]:
            # A function that returns nothing works on its arguments, if on anything.
            left = self._observer.texts(self._arguments)
            self._record[3] = "None" if left == self._record[1] else f"None, leaving {left}"


class _Table:
    """Stands in for a dictionary during one look-up, and notes whether the key was there."""

    def __init__(self, observer: Observer, site: int, table: dict[Any, Any]) -> None:
        self._observer, self._site, self._table = observer, site, table

    def __getitem__(self, key: Any) -> Any:
        self._observer.note(self._site, str(key in self._table))
        return self._table[key]

    def get(self, key: Any, *default: Any, **named: Any) -> Any:
        self._observer.note(self._site, str(key in self._table))
        return self._table.get(key, *default, **named)


def _raised(error: BaseException) -> list[str]:
    """Its class and module; whether the source meant to raise it; and where, in the repository."""
    last: TracebackType | None = None
    entry = error.__traceback__
    while entry:
        last = entry if relative(entry.tb_frame.f_code.co_filename) else last
        entry = entry.tb_next
    if last is None:
        return [type(error).__name__, type(error).__module__, "test", ""]
    code = last.tb_frame.f_code
    path = relative(code.co_filename)
    meant = code.co_code[last.tb_lasti] == RAISE
    cause = "test" if path in ORDERS["varied_files"] else "refusal" if meant else "accident"
    return [type(error).__name__, type(error).__module__, cause, f"{path}:{last.tb_lineno}"]


def _is_plain(value: Any, depth: int = 6) -> bool:
    if type(value) in PLAIN:
        return True
    if not depth or type(value) not in (list, tuple, set, dict) or len(value) > MOST_INPUTS:
        return False
    items = [*value, *value.values()] if type(value) is dict else value
    return all(_is_plain(item, depth - 1) for item in items)


OBSERVER = Observer()
