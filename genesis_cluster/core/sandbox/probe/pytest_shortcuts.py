"""Spares the survey and trials most of pytest's start. The runs that a verdict counts take no shortcut."""

from __future__ import annotations

import os
import threading
from functools import partial
from typing import Any, Callable, Generator

import pytest

from .narrowing import Narrowing
from .orders import ORDERS, relative
from .recording import Recorder
from .startup import executed


def narrow(config: Any, name_of: Callable[[Any], str]) -> None:
    """Collect only the test functions that are wanted, and look into no other folder."""
    config.pluginmanager.register(_WantedFunctions(name_of))
    # The hook's argument is new in pytest 7, as is `version_tuple`.
    if ORDERS["only"] and hasattr(pytest, "version_tuple"):
        config.pluginmanager.register(_WantedPaths())


class _WantedFunctions:
    def __init__(self, name_of: Callable[[Any], str]) -> None:
        self._name_of = name_of
        self._narrowing = Narrowing(ORDERS["only"] or ORDERS["known"])

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makeitem(self, collector: Any, name: str) -> list[Any] | None:
        return [] if self._narrowing.leaves_out(self._name_of(collector), collector.obj, name) else None


class _WantedPaths:
    def __init__(self) -> None:
        self._wanted = {""}
        for path in ORDERS["only_files"]:
            while path not in self._wanted:
                self._wanted.add(path)
                path = os.path.dirname(path)

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Any) -> bool | None:
        is_wanted = collection_path.name == "__init__.py" or relative(str(collection_path)) in self._wanted
        return None if is_wanted else True


class PostponedConftests:
    """Starts pytest's session before any `conftest.py` loads, so that trials can be forked from there."""

    def __init__(self, plugins: Any, recorder: Recorder) -> None:
        self._recorder = recorder
        self._before = len(executed), threading.active_count()
        self._loads: list[Callable[[], None]] = []
        load = plugins._set_initial_conftests
        plugins._set_initial_conftests = lambda *given, **named: self._loads.append(
            partial(load, *given, **named)
        )

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_collection(self) -> Generator[None, Any, None]:
        from .forking import serve_from_here

        if (len(executed), threading.active_count()) != self._before:
            # A plugin has loaded the project or started a thread, so the first server carries on.
            os._exit(0)
        serve_from_here()
        self._recorder.start("conftest.py", loading=True, extra_seconds=5)
        try:
            for load in self._loads:
                load()
        except BaseException as error:
            self._recorder.fail(error.__cause__ or error)
        if not self._recorder.end():
            os._exit(0)
        yield
