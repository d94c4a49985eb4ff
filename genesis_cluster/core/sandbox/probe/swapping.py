"""Gives live functions new code, so that every reference to them sees an edit at once."""

from __future__ import annotations
import __future__

import gc
from inspect import CO_OPTIMIZED
from types import CodeType, FunctionType

from .orders import relative
from .startup import executed


class Functions:
    def __init__(self) -> None:
        self._live: dict[tuple[str, int, str], list[FunctionType]] = {}
        for thing in gc.get_objects():
            if type(thing) is FunctionType and relative(thing.__code__.co_filename):
                code = thing.__code__
                key = (relative(code.co_filename), code.co_firstlineno, code.co_name)
                self._live.setdefault(key, []).append(thing)

    def swap(self, path: str, line: int, name: str, source: str) -> bool:
        """`source` holds the one definition, on its original line. False if it cannot take effect."""
        if path not in executed:
            # Whoever imports the file later reads the patched one.
            return True
        functions = self._live.get((path, line, name))
        if not functions:
            return False
        old = functions[0].__code__
        flags = old.co_flags & __future__.annotations.compiler_flag
        try:
            codes = [compile(source, old.co_filename, "exec", flags, dont_inherit=True)]
        except (SyntaxError, ValueError):
            return False
        for code in codes:
            if code.co_name == name and code.co_flags & CO_OPTIMIZED:
                if code.co_freevars != old.co_freevars:
                    return False
                for function in functions:
                    function.__code__ = code
                return True
            codes += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
        return False
