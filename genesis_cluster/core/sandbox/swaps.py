"""Works out whether a candidate changes only function bodies, which a warm runner can swap in place."""

import ast
import io
import tokenize
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from os.path import commonprefix

from genesis_cluster.base.parsing import parse_python
from genesis_cluster.internal.search_pb2 import Edit
from genesis_cluster.internal.testing_pb2 import Lines

UNREADABLE = (SyntaxError, ValueError, LookupError, RecursionError, MemoryError)


@dataclass(frozen=True)
class Function:
    """A definition that lies in no other function. Offsets are in bytes and fall at the start of a line."""

    path: str
    name: str
    line: int
    body_lines: range
    start: int
    body_start: int
    end: int
    header: str
    """Opens the block that an indented definition needs. Private names and super() depend on its class."""
    encoding: str


@dataclass(frozen=True)
class Swap:
    function: Function
    source: str


class SwapPlanner:
    def __init__(self, files: Mapping[str, bytes], import_coverage: Mapping[str, Lines]) -> None:
        self._files = files
        self._import_coverage = import_coverage
        self._indexed: dict[str, tuple[bytes, list[Function]]] = {}

    def plan(self, edits: Sequence[Edit]) -> list[Swap] | None:
        """None if some edit needs its module to be imported afresh."""
        grouped: dict[Function, list[Edit]] = {}
        for edit in edits:
            if not edit.path.endswith(".py") or edit.path not in self._files:
                return None
            content, functions = self._index(edit.path)
            edit = _narrow(edit, content)
            home = next(
                (each for each in functions if each.body_start <= edit.start <= edit.end <= each.end), None
            )
            if home is None:
                return None
            grouped.setdefault(home, []).append(edit)
        try:
            return [Swap(function, self._rewrite(function, inside)) for function, inside in grouped.items()]
        except UNREADABLE:
            return None

    def _index(self, path: str) -> tuple[bytes, list[Function]]:
        if path not in self._indexed:
            content = self._files[path]
            at_import = set(self._import_coverage.get(path, Lines()).numbers)
            try:
                # What a function computed during import would outlive a swap.
                functions = [
                    each for each in _functions(path, content) if at_import.isdisjoint(each.body_lines)
                ]
            except UNREADABLE:
                functions = []
            self._indexed[path] = content, functions
        return self._indexed[path]

    def _rewrite(self, function: Function, edits: list[Edit]) -> str:
        content, _ = self._index(function.path)
        text, position = b"", function.start
        for edit in edits:
            text += content[position : edit.start] + edit.replacement
            position = edit.end
        text += content[position : function.end]
        source = function.header + text.decode(function.encoding)
        statements = parse_python(source).body
        if function.header and len(statements) == 1 and isinstance(statements[0], ast.ClassDef | ast.If):
            statements = statements[0].body
        if len(statements) != 1 or not (text.endswith(b"\n") or function.end == len(content)):
            raise ValueError("the edit reaches beyond the function")
        return "\n" * (function.line - 1 - bool(function.header)) + source


def _narrow(edit: Edit, content: bytes) -> Edit:
    """Drop what the replacement repeats at either end, as a rewrite of a whole function does."""
    old, new = content[edit.start : edit.end], edit.replacement
    head = len(commonprefix([old, new]))  # noqa: RUF071
    tail = len(commonprefix([old[head:][::-1], new[head:][::-1]]))  # noqa: RUF071
    return Edit(
        path=edit.path, start=edit.start + head, end=edit.end - tail, replacement=new[head : len(new) - tail]
    )


def _functions(path: str, content: bytes) -> Iterator[Function]:
    encoding, _ = tokenize.detect_encoding(io.BytesIO(content).readline)
    lines = content.splitlines(keepends=True)
    offsets = [0, *accumulate(map(len, lines))]
    pending: list[tuple[ast.AST, str]] = [(parse_python(content), "if 1:\n")]
    while pending:
        node, header = pending.pop()
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            first, last = node.body[0], node.end_lineno or node.lineno
            line = min(each.lineno for each in (node, *node.decorator_list))
            if lines[first.lineno - 1][: first.col_offset].isspace():
                span = offsets[line - 1], offsets[first.lineno - 1], offsets[last]
                body = range(first.lineno, last + 1)
                yield Function(
                    path, node.name, line, body, *span, header if node.col_offset else "", encoding
                )
        elif not isinstance(node, ast.expr):
            inner = f"class {node.name}:\n" if isinstance(node, ast.ClassDef) else header
            pending += [(child, inner) for child in ast.iter_child_nodes(node)]
