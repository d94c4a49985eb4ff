"""Once the tests have run, puts their calls, variations and documented examples to each version."""

from __future__ import annotations

import json
import os
import pickle
import signal
import sys
from contextlib import suppress
from functools import partial
from importlib import import_module
from operator import attrgetter
from typing import Any, Callable, Iterator, NamedTuple

from . import calls
from .containment import UNKNOWN, Containment
from .orders import ORDERS, ROOT, append, relative
from .value_repr import value_repr
from .variations import Arguments, vary

VARIATIONS = 120
MOST_FUNCTIONS = 6
MOST_SHOWN = 300
LEAST_SECONDS = 0.03
SLOWDOWN = 30
MOST_HANGS = 2
CASES_SECONDS = 0.25
"""The CPU time after which a version is asked nothing more."""
VERSION_SECONDS = 3


class Case(NamedTuple):
    shown: str
    """Empty for an example, which the host knows already."""
    call: Callable[[], str]
    seconds: float
    tested: bool = False


def replay() -> None:
    cases = [
        Case("", partial(_evaluate, *example), 10 * LEAST_SECONDS) for example in ORDERS["replay"]["examples"]
    ]
    with suppress(Exception):
        cases += _recorded_cases()
    append("answers", json.dumps({"cases": [(case.shown[:MOST_SHOWN], case.tested) for case in cases]}))
    for number, files in enumerate(ORDERS["replay"]["versions"] if cases else ()):
        child = os.fork()
        if not child:
            try:
                _answer(number, files, cases)
            finally:
                os._exit(0)
        os.waitpid(child, 0)


def _recorded_cases() -> Iterator[Case]:
    entries = [entry for entry, seen in calls.recorded.items() if seen]
    # An edit to module data, a property or a generator is not seen being reached.
    reaching = [entry for entry in entries if any(c.reached_edit for c in calls.recorded[entry].values())]
    chosen = (reaching or entries)[:MOST_FUNCTIONS]
    for module, name in chosen:
        recorded = calls.recorded[module, name]
        seconds = max(LEAST_SECONDS, SLOWDOWN * max(call.seconds for call in recorded.values()))
        by_shape: dict[frozenset[int | str], list[Arguments]] = {}
        for arguments in map(pickle.loads, recorded):
            by_shape.setdefault(frozenset(arguments), []).append(arguments)
        for seen in by_shape.values():
            derived = vary(seen, VARIATIONS // len(chosen) // len(by_shape))
            for index, pickled in enumerate(map(pickle.dumps, seen + derived)):
                # From a copy, because describing an iterator consumes it.
                shown = f"{name}({_spelt(pickle.loads(pickled))})"
                yield Case(shown, partial(_invoke, module, name, pickled), seconds, index < len(seen))


def _answer(number: int, files: dict[str, bytes], cases: list[Case]) -> None:
    # The default action ends the process, even if it sleeps or hangs in C. Its answers so far stand.
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.alarm(VERSION_SECONDS)
    for descriptor in (0, 1, 2):
        os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
    _install(number, files)
    containment = Containment()
    hangs, started = 0, os.times().user
    for index, case in enumerate(cases):
        answer = containment.answer(case.call, case.seconds)
        if answer != UNKNOWN:
            append("answers", json.dumps({"version": number, "case": index, "answer": answer}))
        hangs += answer[0] == "hangs"
        if case.shown and (hangs >= MOST_HANGS or os.times().user - started > CASES_SECONDS):
            return


def _install(number: int, files: dict[str, bytes]) -> None:
    for path, content in files.items():
        with open(os.path.join(ROOT, path), "wb") as file:
            file.write(content)
        # Bytecode is trusted by size and time stamp, and versions often have the same size.
        os.utime(file.name, (number, number))
    for name, module in list(sys.modules.items()):
        if name != "__main__" and relative(getattr(module, "__dict__", {}).get("__file__") or "<"):
            del sys.modules[name]
    sys.dont_write_bytecode = False
    for name in calls.modules.values():
        import_module(name)


def _invoke(module: str, name: str, pickled: bytes) -> str:
    arguments = pickle.loads(pickled)
    positional = [value for key, value in arguments.items() if isinstance(key, int)]
    keywords = {key: value for key, value in arguments.items() if isinstance(key, str)}
    result = attrgetter(name)(sys.modules[module])(*positional, **keywords)
    # A function that returns nothing works on its arguments, if on anything.
    changed = result is None and _spelt(arguments) != _spelt(pickle.loads(pickled))
    return f"None, leaving {_spelt(arguments)}" if changed else value_repr(result)


def _evaluate(path: str, setup: str, expression: str) -> str:
    namespace: dict[str, Any] = dict(vars(sys.modules[calls.modules[path]]))
    exec(setup, namespace)
    return value_repr(eval(expression, namespace))


def _spelt(arguments: Arguments) -> str:
    return ", ".join(
        value_repr(value) if isinstance(key, int) else f"{key}={value_repr(value)}"
        for key, value in arguments.items()
    )
