"""Reads a frame's values, and records their state, without running any of the project's code."""

from __future__ import annotations

import sys
from collections import OrderedDict, defaultdict, deque
from types import (
    BuiltinFunctionType,
    CodeType,
    FrameType,
    FunctionType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
)
from typing import Any, Iterable, Iterator

from ..orders import relative
from .syntax import NoProof, Path

MISSING = None, "missing"
MOST_OBJECTS = 50_000
HEAP_TYPE = 1 << 9
SCALARS: frozenset[type] = frozenset({int, float, bool, str, bytes, complex, range, type(None)})
SEQUENCES = (list, tuple, set, frozenset, deque, bytearray)
MAPPINGS = (OrderedDict, defaultdict, dict)
# Written in C, and immutable.
CONSTANTS = frozenset({"Decimal", "date", "datetime", "time", "timedelta", "Pattern", "object", "ellipsis"})


def look_up(frame: FrameType, path: Path) -> tuple[Path, Any]:
    """As much of the path as is stored data, and its value. A method or property ends it at its owner."""
    scopes = (frame.f_locals, frame.f_globals, frame.f_builtins)
    value = next((scope[path[0]] for scope in scopes if path[0] in scope), MISSING)
    for length, name in enumerate(path[1:], 1):
        fields = fields_of(value)
        if name not in fields:
            return path[:length], value
        value = fields[name]
    return path, value


def fields_of(value: Any) -> dict[str, Any]:
    try:
        fields = dict(object.__getattribute__(value, "__dict__"))
    except AttributeError:
        fields = {}
    for cls in type(value).__mro__:
        for name, slot in vars(cls).items() if "__slots__" in vars(cls) else ():
            if type(slot) is MemberDescriptorType:
                try:
                    fields[name] = slot.__get__(value)
                except AttributeError:
                    continue
    return fields


def names_in(code: CodeType) -> set[str]:
    inner = (names_in(constant) for constant in code.co_consts if type(constant) is CodeType)
    return set(code.co_names).union(*inner)


def outer_values(frame: FrameType) -> list[Any]:
    """What a function that has just been called can read besides its arguments."""
    names = sorted(names_in(frame.f_code))
    values = [frame.f_locals.get(name) for name in frame.f_code.co_freevars]
    modules = [frame.f_globals]
    for scope in modules:
        for value in (scope[name] for name in names if name in scope):
            if type(value) is not ModuleType:
                values.append(value)
            elif not any(vars(value) is seen for seen in modules):
                modules.append(vars(value))
    return values


class State:
    """A flat copy of all that some values hold. NoProof if any has hidden state, as an iterator does."""

    def __init__(self, values: Iterable[Any]) -> None:
        self.numbers: dict[int, int] = {}
        """By the id of each object that was reached."""
        self._objects: list[Any] = []
        self.content: list[Any] = [self._copy(values)]
        for value in self._objects:
            self.content.append((id(type(value)), *map(self._copy, _parts(value))))

    def _copy(self, values: Iterable[Any]) -> tuple[Any, ...]:
        values = tuple(values)
        return values if SCALARS.issuperset(map(type, values)) else tuple(map(self._refer, values))

    def _refer(self, value: Any) -> Any:
        if type(value) in SCALARS:
            return value
        if id(value) not in self.numbers:
            if len(self._objects) >= MOST_OBJECTS:
                raise NoProof
            self.numbers[id(value)] = len(self._objects)
            self._objects.append(value)
        return [self.numbers[id(value)]]


def _parts(value: Any) -> Iterator[Iterable[Any]]:
    cls = type(value)
    if issubclass(cls, type):
        own = relative(_file_of(value))
        yield [id(value), *(value.__bases__ if own else ())]
        yield (field for name, field in vars(value).items() if own and _is_class_data(name, field))
    elif cls is FunctionType:
        yield [id(value.__code__), value.__defaults__, value.__kwdefaults__, *vars(value).values()]
        yield (cell.cell_contents for cell in value.__closure__ or ())
    elif cls in (MethodType, BuiltinFunctionType):
        yield [value.__name__, value.__self__]
    elif cls is ModuleType or cls.__module__ in ("logging", "typing"):
        yield [id(value)]
    elif cls.__name__ in CONSTANTS and not _is_written_in_python(cls):
        yield [repr(value)]
    else:
        base: Any = next(each for each in cls.__mro__ if not _is_written_in_python(each))
        if base in MAPPINGS:
            yield from (base.keys(value), base.values(value))
        elif base in SEQUENCES:
            yield base.__iter__(value)
        elif base in SCALARS:
            yield [base.__repr__(value)]
        elif base is not object:
            raise NoProof
        if base is not cls:
            fields = fields_of(value)
            yield from ([cls], fields, fields.values())


def _is_written_in_python(cls: type) -> bool:
    has_fields = cls.__dictoffset__ or "__slots__" in vars(cls)
    made_in_c = type(vars(cls).get("__new__")) is BuiltinFunctionType
    return bool(cls.__flags__ & HEAP_TYPE and has_fields and not made_in_c)


def _is_class_data(name: str, field: Any) -> bool:
    return not name.startswith(("_abc_", "__abstract", "__dataclass", "__annot")) and not hasattr(
        type(field), "__get__"
    )


def _file_of(cls: type) -> str:
    return getattr(sys.modules.get(cls.__module__), "__file__", None) or "<"
