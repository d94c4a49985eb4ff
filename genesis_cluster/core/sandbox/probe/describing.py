"""Describes a value in the middle of a test: briefly, and without using it up or changing it."""

from __future__ import annotations

import re
from enum import Enum
from itertools import islice
from typing import Any
from zlib import crc32

from .orders import ROOT

MOST_TEXT = 400
DEPTH = 4
SCALARS = (str, bytes, int, bool, type(None), complex)
PRINTABLE_MODULES = ("datetime", "decimal", "fractions", "pathlib", "uuid", "re", "ipaddress")
BRACKETS = ((list, "[{}]"), (tuple, "({})"), (dict, "{{{}}}"), (set, "{{{}}}"), (frozenset, "{{{}}}"))
# What differs from one run to the next: addresses, and temporary folders.
VOLATILE = re.compile(r"(?<= at )0x[0-9a-fA-F]+|/[\w./-]*/(?:tmp\w{8}|pytest-\d+/[\w-]+)")


def describe(value: Any, parts: int, by_its_own_repr: bool = False) -> str:
    """At most `parts` values within it are looked at. Without `by_its_own_repr`, none of its code is run."""
    try:
        text = _Describer(parts, by_its_own_repr).text(value, DEPTH)
    except Exception:
        text = f"<{type(value).__name__}>"
    if "/" in text or "0x" in text:
        text = VOLATILE.sub("…", text.replace(ROOT, "."))
    if len(text) > MOST_TEXT:
        text = f"{text[:MOST_TEXT]}…{crc32(text.encode(errors='replace')):x}"
    return text


class _Describer:
    def __init__(self, parts: int, by_its_own_repr: bool) -> None:
        self._parts = parts
        self._by_its_own_repr = by_its_own_repr

    def text(self, value: Any, depth: int) -> str:
        kind = type(value)
        self._parts -= 1
        if kind in SCALARS or kind.__module__.partition(".")[0] in PRINTABLE_MODULES:
            return repr(value)
        if kind is float:
            return repr(float(f"{value:.12g}") + 0.0)
        if not depth or self._parts < 0:
            return "…"
        if issubclass(kind, type) or kind.__name__ in ("function", "module"):
            return str(value.__name__)
        if issubclass(kind, Enum):
            return f"{kind.__name__}.{value._name_}"
        if self._by_its_own_repr and kind.__module__ != "builtins":
            text = repr(value)
            # The default one holds an address.
            if "0x" not in text:
                return text
        for base in (str, bytes, int, float):
            if issubclass(kind, base):
                return base.__repr__(value)
        for container, form in BRACKETS:
            if issubclass(kind, container):
                return self._items(value, container, form, depth - 1)
        if issubclass(kind, BaseException):
            return f"{kind.__name__}{self.text(value.args, depth - 1)}"
        return f"{kind.__name__}({', '.join(self._fields(value, depth - 1))})"

    def _items(self, value: Any, container: Any, form: str, depth: int) -> str:
        most = max(self._parts, 1)
        if container is dict:
            pairs = islice(dict.items(value), most)
            texts = [f"{self.text(key, depth)}: {self.text(item, depth)}" for key, item in pairs]
        else:
            texts = [self.text(item, depth) for item in islice(container.__iter__(value), most)]
        if container in (set, frozenset):
            return form.format(", ".join(sorted(texts))) if texts else "set()"
        rest = container.__len__(value) - len(texts)
        ending = f", … {rest} more" if rest else "," * (container is tuple and len(texts) == 1)
        return form.format(", ".join(texts) + ending)

    def _fields(self, value: Any, depth: int) -> list[str]:
        slots = (name for owner in type(value).__mro__ for name in vars(owner).get("__slots__", ()))
        fields: dict[str, Any] = {}
        for name in ("__dict__", *slots):
            try:
                field = object.__getattribute__(value, name)
            except AttributeError:
                continue
            fields.update(field if name == "__dict__" else {name: field})
        # Plain fields first, so that a large neighbour does not use up their share.
        ordered = sorted(fields.items(), key=lambda field: type(field[1]) not in SCALARS)
        return [f"{name}={self.text(field, depth)}" for name, field in ordered if self._parts > 0]
