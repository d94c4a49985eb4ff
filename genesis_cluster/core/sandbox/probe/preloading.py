"""Has a fork server do once what each of its trials would do again: import libraries and compile patterns.

A trial without a patch shows which. None of the repository's code runs in the server, so whatever that
code keeps between calls is still new to each trial.
"""

from __future__ import annotations

import marshal
import mmap
import os
import re
import sys
import threading
import warnings
from contextlib import suppress
from importlib import import_module
from typing import Any

from .orders import FOLDER, relative
from .startup import executed

MOST_BYTES = 1 << 20

Module = Any
"""Its name and its file."""


class Preloads:
    def __init__(self) -> None:
        self._shared = mmap.mmap(-1, MOST_BYTES)
        self._modules = set(sys.modules)
        self._variables = _variables()

    def note(self) -> None:
        """In the trial, as it ends."""
        files = {
            name: _file(module) for name, module in list(sys.modules.items()) if name not in self._modules
        }
        modules = [(name, file) for name, file in files.items() if file and not relative(file)]
        standard = [module for module in modules if "-packages/" not in module[1]]
        # A library may read a variable as it is imported, and conftest.py may have set one for it.
        installed = [module for module in modules if "-packages/" in module[1]]
        modules = standard + (installed if _variables() == self._variables else [])
        patterns = [key[1:] for key in getattr(re, "_cache", ()) if key[0] in (str, bytes)]
        with suppress(ValueError):
            self._shared.write(marshal.dumps((modules, patterns)))

    def load(self) -> None:
        """In the server, once that trial has ended."""
        try:
            modules, patterns = marshal.loads(self._shared[:])
        except (EOFError, ValueError, TypeError):
            return
        for name, _ in modules[: _count_harmless(modules)]:
            import_module(name)
        with warnings.catch_warnings():
            # A test may wait for the warning that a pattern gives, which one from the cache does not.
            warnings.simplefilter("error")
            for pattern, flags in patterns:
                with suppress(Exception):
                    re.compile(pattern, flags)


def _count_harmless(modules: list[Module]) -> int:
    """How many can be imported here, in order, with no error, no thread and none of the repository's code."""
    count = mmap.mmap(-1, 4)
    child = os.fork() if modules else None
    if child == 0:
        try:
            before = len(executed), threading.active_count()
            for number, (name, file) in enumerate(modules, start=1):
                if _file(import_module(name)) != file or (len(executed), threading.active_count()) != before:
                    break
                count[:] = number.to_bytes(4, "big")
        finally:
            os._exit(0)
    if child:
        os.waitpid(child, 0)
    return int.from_bytes(count[:], "big")


def _file(module: object) -> str:
    # Asking a lazy module for an attribute would load it.
    file = vars(module).get("__file__") if type(module) is type(sys) else None
    return file if isinstance(file, str) and not file.startswith(FOLDER) else ""


def _variables() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
