"""Prepares each Python process: notes what it executes, and waits for it to import a test runner."""

from __future__ import annotations

import os
import sys

from . import names
from .orders import FOLDER, ORDERS, UNCLAIMED, append, relative

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import CodeType, ModuleType
    from typing import Any, Callable

HOOKS = {
    "_pytest.config": "pytest_hooks",
    "unittest": "unittest_hooks",
    "django.core.management": "django_hooks",
    "django.test.runner": "django_hooks",
    "tox.run": "tox_hooks",
}
SOCKET_CALLS = ("__new__", "getaddrinfo", "gethostbyname", "connect", "sendto", "bind")

executed: dict[str, CodeType] = {}


def install() -> None:
    if ORDERS["watched"]:
        from .reads import note_open

        _listeners["open"] = note_open
    if UNCLAIMED in os.environ:
        from . import compiled

        compiled.install()
    if ORDERS["marked"]:
        from . import marks

        marks.install()
    if ORDERS["observed"]:
        from .observing import OBSERVER

        setattr(sys.modules["builtins"], names.OBSERVER, OBSERVER)
    sys.addaudithook(_audit)
    sys.meta_path.insert(0, _RunnerFinder())
    if ORDERS["trace"]:
        from .tracing import TRACER

        if UNCLAIMED not in os.environ:
            TRACER.report_at_exit()
    _run_shadowed_sitecustomize()


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event in _listeners:
        try:
            _listeners[event](event, arguments)
        except Exception:
            # A test may have faked the file system or used up its descriptors; its call must still work.
            return


def _note_execution(_: str, arguments: tuple[Any, ...]) -> None:
    path = relative(getattr(arguments[0], "co_filename", "<"))
    if path and path not in executed:
        if ORDERS["trace"] and not executed:
            # Not sooner, because a runner starts several times slower when traced.
            from .tracing import TRACER

            TRACER.resume()
        executed[path] = arguments[0]
        append("loaded", path)
        if path in ORDERS["marked"] and names.MARKS not in arguments[0].co_names:
            from json import dumps

            append("events", dumps({"unmarked": path}))


def _note_socket(event: str, arguments: tuple[Any, ...]) -> None:
    from .needs import ATTEMPTS

    ATTEMPTS.note(event, arguments, sys._getframe(2))


def _note_program(_: str, arguments: tuple[Any, ...]) -> None:
    if "git" in str(arguments[1]):
        from .needs import ATTEMPTS

        ATTEMPTS.note_git(arguments[1], arguments[2], sys._getframe(2))


def _note_database(_: str, arguments: tuple[Any, ...]) -> None:
    from .needs import ATTEMPTS

    ATTEMPTS.database = arguments[0]


_listeners: dict[str, Callable[[str, tuple[Any, ...]], None]] = {
    "exec": _note_execution,
    "subprocess.Popen": _note_program,
    "sqlite3.connect": _note_database,
    **{f"socket.{call}": _note_socket for call in SOCKET_CALLS},
}


class _RunnerFinder:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in HOOKS:
            return None
        from importlib import import_module
        from importlib.machinery import PathFinder

        spec: Any = PathFinder.find_spec(name, path)
        if spec is None:
            return None
        execute = spec.loader.exec_module

        def execute_and_hook(module: ModuleType) -> None:
            execute(module)
            import_module(f".{HOOKS.pop(name)}", __package__).install(module)

        spec.loader.exec_module = execute_and_hook
        return spec  # type: ignore[no-any-return]


def _run_shadowed_sitecustomize() -> None:
    sys.path[:] = [entry for entry in sys.path if entry != FOLDER]
    ours = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ModuleNotFoundError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", ours)
