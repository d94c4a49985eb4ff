"""Saves compiling the repository's files in every run, which for tests takes longer than running them.

The unchanged snapshot's run records what it compiles, and the host gives that to the snapshot's later runs.
A record is used only for the very source that it was made from. A file whose compiling warns is not
recorded, since a later run may listen for that warning, or make it an error.
"""

from __future__ import annotations

import _imp
import _warnings
import marshal
import posix
import sys
from _frozen_importlib_external import SourceFileLoader
from _io import open as open_file

from .orders import FOLDER, ORDERS, relative

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any

FILE = f"{FOLDER}/compiled"

_records: dict[str, tuple[bytes, bytes]] = {}


class _WarningListener:
    """A warning filter that matches nothing. Unlike `catch_warnings`, it changes nothing for the tests."""

    heard = False

    def __enter__(self) -> _WarningListener:
        # `warnings` may be the very module that is being compiled.
        self._filters: Any = getattr(sys.modules.get("warnings"), "filters", _warnings.filters)
        self._filter = ("default", self, Warning, None, 0)
        self._filters.insert(0, self._filter)
        return self

    def __exit__(self, *_: object) -> None:
        if self._filter in self._filters:
            self._filters.remove(self._filter)

    def match(self, message: str) -> None:
        self.heard = True


def install() -> None:
    with open_file(FILE, "rb") as file:
        try:
            while True:
                key, source, code = marshal.load(file)
                _records[key] = source, code
        except (EOFError, ValueError, TypeError):
            pass
    original: Any = SourceFileLoader.source_to_code

    def source_to_code(loader: Any, source: Any, path: Any, *more: Any, **named: Any) -> Any:
        plain = type(loader) is SourceFileLoader and type(source) is bytes and not (more or named)
        code = _recall("import", str(path), source) if plain else None
        if code is None:
            with _WarningListener() as warning:
                code = original(loader, source, path, *more, **named)
            if plain and not warning.heard:
                _record("import", str(path), source, code)
        return code

    SourceFileLoader.source_to_code = source_to_code  # type: ignore[method-assign,assignment]


def install_in_pytest(config: Any) -> None:
    """For the modules whose assertions it rewrites. What its functions take and give varies by version."""
    from _pytest.assertion import rewrite

    read_pyc: Any = getattr(rewrite, "_read_pyc", None)
    rewrite_test: Any = getattr(rewrite, "_rewrite_test", None)

    def kind() -> str:
        return f"{rewrite.PYTEST_TAG} {config.getini('enable_assertion_pass_hook')}"

    def read_or_recall(path: Any, *more: Any, **named: Any) -> Any:
        code = read_pyc(path, *more, **named)
        return code if code or not relative(str(path)) else _recall(kind(), str(path), _read(path))

    def rewrite_and_record(path: Any, *more: Any, **named: Any) -> Any:
        with _WarningListener() as warning:
            made = rewrite_test(path, *more, **named)
        if ORDERS["compiled_bytes"] and not warning.heard:
            _record(kind(), str(path), _read(path), made[-1])
        return made

    # Before pytest 6.1, which added `rootpath`, the path was not always the first argument.
    if read_pyc and rewrite_test and hasattr(type(config), "rootpath"):
        rewrite._read_pyc, rewrite._rewrite_test = read_or_recall, rewrite_and_record  # type: ignore[assignment]


def _read(path: Any) -> bytes:
    with open_file(path, "rb") as file:
        return file.read()


def _key(kind: str, path: str) -> str:
    return f"{sys.hexversion} {sys.implementation.name} {sys.flags.optimize} {kind} {relative(path)}"


def _recall(kind: str, path: str, source: bytes) -> CodeType | None:
    record = _records.get(_key(kind, path))
    if not record or record[0] != source:
        return None
    code: CodeType = marshal.loads(record[1])
    # Under Landlock, each box has the repository at another path.
    _imp._fix_co_filename(code, path)  # type: ignore[attr-defined]
    return code


def _record(kind: str, path: str, source: bytes, code: CodeType) -> None:
    if not (ORDERS["compiled_bytes"] and relative(path) and type(code) is type(_read.__code__)):
        return
    record = marshal.dumps((_key(kind, path), source, marshal.dumps(code)))
    try:
        descriptor = posix.open(FILE, posix.O_WRONLY | posix.O_APPEND)
        try:
            if posix.fstat(descriptor).st_size + len(record) <= ORDERS["compiled_bytes"]:
                posix.write(descriptor, record)
        finally:
            posix.close(descriptor)
    except OSError:
        # It only saves time.
        return
