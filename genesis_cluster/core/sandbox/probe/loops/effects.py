"""What a call can do besides giving a value."""

from __future__ import annotations

import dis
import math
from types import BuiltinFunctionType, CodeType, FrameType, FunctionType, ModuleType
from typing import Any

from .syntax import Path
from .values import CONSTANTS, MAPPINGS, SCALARS, SEQUENCES, look_up, names_in

PURE, OUTPUT, GROWS, UNKNOWN = "pure", "output", "grows", "unknown"

PURE_BUILTINS = frozenset(
    "abs all any bin bool chr divmod enumerate float format hex int isinstance len list max min "  # noqa: SIM905
    "oct ord pow range repr reversed round set sorted str sum tuple zip".split()
)
GROWING_METHODS = ("add", "append", "appendleft", "extend", "insert", "setdefault", "update")
READING_METHODS = ("copy", "count", "get", "items", "keys", "values")
LOGGING_METHODS = ("debug", "info", "warning", "error")
DETERMINISTIC_MODULES = ("builtins", "math", "cmath", "_operator", "_bisect", "_heapq", "_functools")
UNPREDICTABLE_BUILTINS = ("input", "open", "id", "eval", "exec", "globals", "vars", "__import__")
EFFECT_OPCODES = ("RAISE", "STORE_GLOBAL", "STORE_DEREF", "STORE_ATTR", "STORE_SUBSCR", "DELETE", "IMPORT")


def effect_of(frame: FrameType, callee: Path) -> str:
    if not callee:
        return UNKNOWN
    found, value = look_up(frame, callee)
    if found == callee:
        return OUTPUT if _is_output(value) else PURE if _is_pure(value, set()) else UNKNOWN
    method, cls = callee[-1], type(value)
    if len(found) + 1 < len(callee):
        return UNKNOWN
    if cls.__module__ == "logging" and method in LOGGING_METHODS:
        return OUTPUT
    if cls in (*SEQUENCES, *MAPPINGS):
        return GROWS if method in GROWING_METHODS else PURE if method in READING_METHODS else UNKNOWN
    return PURE if cls in SCALARS else UNKNOWN


def is_deterministic(function: Any) -> bool:
    """Whether a function written in C answers from its arguments alone, unlike a clock or a read."""
    owner = getattr(function, "__self__", None)
    if owner is None or type(owner) is ModuleType:
        known = function.__module__ in DETERMINISTIC_MODULES
        return _is_output(function) or (known and function.__name__ not in UNPREDICTABLE_BUILTINS)
    if isinstance(owner, type):
        return owner.__module__ == "builtins"
    plain = isinstance(owner, (*SCALARS, *SEQUENCES, *MAPPINGS))
    return plain or type(owner).__name__ in (*CONSTANTS, "Match")


def _is_output(function: Any) -> bool:
    if type(function) is FunctionType:
        return function.__module__ == "logging" and function.__name__ in LOGGING_METHODS
    is_builtin = type(function) is BuiltinFunctionType
    return is_builtin and (function.__module__, function.__name__) in (
        ("builtins", "print"),
        ("time", "sleep"),
    )


def _is_pure(function: Any, seen: set[int]) -> bool:
    """It changes nothing, reads only its arguments and constants, and has no `raise`."""
    if type(function) in (BuiltinFunctionType, type):
        module = function.__module__
        return module == "math" or (module == "builtins" and function.__name__ in PURE_BUILTINS)
    if type(function) is not FunctionType or function.__closure__ or _has_effects(function.__code__):
        return False
    seen.add(id(function))
    for name in names_in(function.__code__):
        if name in function.__globals__:
            value = function.__globals__[name]
            is_math = type(value) is ModuleType and value.__name__ == "math"
            if not (is_math or id(value) in seen or _is_pure(value, seen)):
                return False
        elif not (name in PURE_BUILTINS or hasattr(str, name) or hasattr(math, name)):
            return False
    return True


def _has_effects(code: CodeType) -> bool:
    inner = (constant for constant in code.co_consts if type(constant) is CodeType)
    steps = dis.get_instructions(code)
    return any(step.opname.startswith(EFFECT_OPCODES) for step in steps) or any(map(_has_effects, inner))
