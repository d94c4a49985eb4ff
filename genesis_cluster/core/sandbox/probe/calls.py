"""Notes the calls by which the tests enter the patched files."""

from __future__ import annotations

import pickle
from contextlib import suppress
from functools import wraps
from inspect import iscoroutinefunction, isfunction, unwrap
from time import process_time
from typing import Any, NamedTuple

from .orders import ORDERS

MOST_CALLS = 40
"""For each function."""
MOST_BYTES = 4096
SLOW_SECONDS = 0.05


class Call(NamedTuple):
    seconds: float
    reached_edit: bool


recorded: dict[tuple[str, str], dict[bytes, Call]] = {}
"""By module and qualified name, then by pickled arguments, which never leave the sandbox."""
modules: dict[str, str] = {}
"""The name under which each watched path was imported."""
_entered: set[str] = set()


def watch(path: str, namespace: dict[str, Any]) -> None:
    """The host appends a call of this to each patched file."""
    module = modules[path] = namespace["__name__"]
    for name, thing in list(namespace.items()):
        if isfunction(unwrap(thing) if hasattr(type(thing), "cache_info") else thing):
            namespace[name] = _watched(module, name, thing)
        elif isinstance(thing, type) and thing.__module__ == module:
            for member, method in list(vars(thing).items()):
                if isfunction(method) and member not in ("__getattr__", "__getattribute__", "__setattr__"):
                    setattr(thing, member, _watched(module, f"{name}.{member}", method))
                elif type(method) in (staticmethod, classmethod) and isfunction(method.__func__):
                    bound = type(method) is classmethod
                    watched = _watched(module, f"{name}.{member}", method.__func__, bound)
                    setattr(thing, member, type(method)(watched))


def _watched(module: str, name: str, function: Any, bound: bool = False) -> Any:
    if function.__module__ != module or iscoroutinefunction(function):
        return function

    @wraps(function)
    def watched(*positional: Any, **keywords: Any) -> Any:
        # Inner calls are left alone: a caller may guarantee things that a varied input would not keep.
        inner = bool(_entered)
        _entered.add(name)
        if inner:
            return function(*positional, **keywords)
        calls, arguments = recorded.setdefault((module, name), {}), b""
        try:
            with suppress(Exception):
                if len(calls) < MOST_CALLS:
                    arguments = pickle.dumps({**dict(enumerate(positional[bound:])), **keywords})
            started = process_time()
            # A call that raises is not noted, since it shows what lies outside the domain.
            result = function(*positional, **keywords)
            seconds = process_time() - started
            if 0 < len(arguments) <= MOST_BYTES and seconds < SLOW_SECONDS:
                reached = not _entered.isdisjoint(ORDERS["replay"]["edited"])
                calls[arguments] = Call(seconds, reached)
            return result
        finally:
            _entered.clear()

    # `wraps` leaves out the methods of an `lru_cache`, which fixtures often call.
    vars(watched).update({key: getattr(function, key) for key in dir(function) if key.startswith("cache_")})
    return watched
