"""A Python file with a syntax tree of its own, which can be altered and written out again."""

import ast
import io
import textwrap
import tokenize
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import accumulate

from genesis_cluster.base.parsing import parse_python
from genesis_cluster.internal.search_pb2 import Edit

Function = ast.FunctionDef | ast.AsyncFunctionDef
BLOCKS = ("body", "handlers", "cases", "orelse", "finalbody")
UNREADABLE = (SyntaxError, ValueError, RecursionError, MemoryError)


class PythonFile:
    def __init__(self, path: str, content: bytes) -> None:
        """Raises one of UNREADABLE."""
        self.path = path
        self.content = content
        self.module = parse_python(content)
        self.lines = content.splitlines(keepends=True)
        self.encoding = tokenize.detect_encoding(io.BytesIO(content).readline)[0].removesuffix("-sig")

    @cached_property
    def functions(self) -> dict[Function, str]:
        """Those that lie in no other function, with their qualified names."""
        return dict(_functions(self.module.body, ""))

    def text_of(self, statement: ast.stmt) -> bytes:
        first = min(node.lineno for node in (statement, *getattr(statement, "decorator_list", ())))
        return b"%d " % statement.col_offset + b"".join(self.lines[first - 1 : statement.end_lineno])

    def edit_for(self, function: Function | None) -> Edit:
        """Makes the file say what the tree now says of this function's body, or of the whole module."""
        if function is None or function not in self._bodies:
            return Edit(path=self.path, end=len(self.content), replacement=ast.unparse(self.module).encode())
        return self._body_edit(function, function.body)

    def with_bodies(self, bodies: Mapping[Function, Sequence[ast.stmt]]) -> bytes:
        content = self.content
        edits = [self._body_edit(each, body) for each, body in bodies.items() if each in self._bodies]
        for edit in sorted(edits, key=lambda edit: -edit.start):
            content = spliced(content, edit)
        return content

    @contextmanager
    def replacing(self, block: list[ast.stmt], span: slice, statements: Sequence[ast.stmt]) -> Iterator[None]:
        self._bodies  # noqa: B018  It has to see the tree unaltered.
        kept = block[:]
        block[span] = statements
        block[:] = block or [ast.Pass()]
        try:
            yield
        finally:
            block[:] = kept

    def _body_edit(self, function: Function, body: Sequence[ast.stmt]) -> Edit:
        start, end, indent = self._bodies[function]
        # In a block of its own, a docstring is written on one line, which indenting leaves as it is.
        text = ast.unparse(ast.fix_missing_locations(ast.If(ast.Name("_"), list(body), []))).partition("\n")[
            2
        ]
        text = textwrap.indent(text.replace("\n    ", "\n")[4:], indent) + "\n"
        return Edit(
            path=self.path, start=start, end=end, replacement=text.encode(self.encoding, "backslashreplace")
        )

    @cached_property
    def _bodies(self) -> dict[Function, tuple[int, int, str]]:
        """The span and indentation of each body that begins on a line of its own."""
        offsets, bodies = [0, *accumulate(map(len, self.lines))], {}
        for function in self.functions:
            first = function.body[0]
            line = min(node.lineno for node in (first, *getattr(first, "decorator_list", ())))
            if (indent := self.lines[line - 1][: first.col_offset]).isspace():
                bodies[function] = offsets[line - 1], offsets[function.end_lineno or line], indent.decode()
        return bodies


def spliced(content: bytes, edit: Edit) -> bytes:
    return content[: edit.start] + edit.replacement + content[edit.end :]


def name_of(node: ast.AST) -> str:
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else ""


def blocks_of(statement: ast.AST) -> Iterator[list[ast.stmt]]:
    for name in BLOCKS:
        if name in ("handlers", "cases"):
            yield from (clause.body for clause in getattr(statement, name, ()))
        elif isinstance(block := getattr(statement, name, None), list):
            yield block


def _functions(block: Sequence[ast.stmt], prefix: str) -> Iterator[tuple[Function, str]]:
    for node in block:
        if isinstance(node, Function):
            yield node, prefix + node.name
        else:
            for inner in blocks_of(node):
                yield from _functions(
                    inner, f"{prefix}{node.name}." if isinstance(node, ast.ClassDef) else prefix
                )
