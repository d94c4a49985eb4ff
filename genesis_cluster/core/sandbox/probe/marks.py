"""Coverage of a few chosen lines, cheap enough to leave on in a whole run.

As a file is imported, each chosen statement gets one before it that sets a byte. The bytes are shared by all
of the run's processes. The file itself, its line numbers and the call stack stay as they are.
"""

from __future__ import annotations

import mmap
import posix
import sys
from _frozen_importlib_external import SourceFileLoader

from .names import MARKS
from .orders import FOLDER, ORDERS, relative

TYPE_CHECKING = False
if TYPE_CHECKING:
    import ast
    from typing import Any

# Cached bytecode may be run by a Python that has no probe.
PREAMBLE = f"{MARKS} = getattr(__import__('sys'), '{MARKS}', {{}})"
PLACES = [(path, line) for path, lines in sorted(ORDERS["marked"].items()) for line in sorted(lines)]


def install() -> None:
    descriptor = posix.open(f"{FOLDER}/marks", posix.O_RDWR)
    setattr(sys, MARKS, mmap.mmap(descriptor, len(PLACES)))
    posix.close(descriptor)
    original: Any = SourceFileLoader.source_to_code

    def source_to_code(loader: Any, source: Any, path: Any, *more: Any, **named: Any) -> Any:
        if type(source) is bytes and relative(str(path)) in ORDERS["marked"]:
            source = _marked(source, str(path))
        return original(loader, source, path, *more, **named)

    SourceFileLoader.source_to_code = source_to_code  # type: ignore[method-assign,assignment]


def take() -> dict[str, list[int]]:
    """The chosen lines that have run since the last call."""
    ran = getattr(sys, MARKS)
    lines: dict[str, list[int]] = {}
    at = ran.find(b"\1", 0)
    while at >= 0:
        ran[at] = 0
        lines.setdefault(PLACES[at][0], []).append(PLACES[at][1])
        at = ran.find(b"\1", at + 1)
    return lines


def _marked(source: bytes, filename: str) -> ast.Module:
    import ast

    numbers = {line: number for number, (path, line) in enumerate(PLACES) if path == relative(filename)}

    def statement(text: str, like: ast.stmt) -> ast.stmt:
        made = ast.parse(text).body[0]
        for node in ast.walk(made):
            ast.copy_location(node, like)
        return made

    def is_heading(node: ast.stmt) -> bool:
        """A docstring or a future import, which has to stay first."""
        is_constant = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        return is_constant or getattr(node, "module", "") == "__future__"

    def mark(parent: Any) -> None:
        for field in ("body", "orelse", "finalbody", "handlers", "cases"):
            block = []
            for node in getattr(parent, field, ()):
                mark(node)
                runs = isinstance(node, ast.stmt) and not is_heading(node) and not hasattr(node, "name")
                if runs and node.lineno in numbers:
                    block.append(statement(f"{MARKS}[{numbers[node.lineno]}] = 1", node))
                block.append(node)
            if block:
                setattr(parent, field, block)

    module = ast.parse(source, filename)
    mark(module)
    first = next((at for at, node in enumerate(module.body) if not is_heading(node)), None)
    if first is not None:
        module.body.insert(first, statement(PREAMBLE, module.body[first]))
    return module
