"""A recorded value, and a statement's visit with those that it saw."""

import enum
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from genesis_cluster.base.parsing import parse_literal

RETURNED = "return"
"""The term for what a `return` statement gave."""
_SCALARS = frozenset({"str", "bytes", "int", "NoneType"})


class _Missing(enum.Enum):
    LITERAL = 0


NO_LITERAL = _Missing.LITERAL


@dataclass(frozen=True, eq=False)
class Value:
    """Equal values of one search are one object."""

    classes: tuple[str, ...]
    text: str
    truth: bool | None
    length: int | None
    members: tuple[str, ...]

    @property
    def kind(self) -> str:
        return self.classes[0] if self.classes else "object"

    @property
    def is_none(self) -> bool:
        return self.kind == "NoneType"

    @cached_property
    def literal(self) -> Any:
        """The number, string or None itself. NO_LITERAL for anything else."""
        with suppress(ValueError, SyntaxError, TypeError, RecursionError):
            if "float" in self.classes:
                return float(self.text)
            if _SCALARS.intersection(self.classes) and "…" not in self.text[-9:-1]:
                return parse_literal(self.text)
        return NO_LITERAL

    @property
    def number(self) -> float | None:
        return self.literal if type(self.literal) in (int, float) else None

    @property
    def string(self) -> str | None:
        return self.literal if isinstance(self.literal, str) else None


@dataclass(frozen=True)
class Visit:
    test: str
    test_lines: tuple[int, ...]
    next_line: int
    values: dict[str, Value]
