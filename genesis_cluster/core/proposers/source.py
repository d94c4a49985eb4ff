"""Parsed Python files, and edits to them that leave every other byte alone."""

import ast
import codecs
import io
import tokenize
import warnings
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import accumulate

from genesis_cluster.base.parsing import parse_python
from genesis_cluster.internal.search_pb2 import Edit

Function = ast.FunctionDef | ast.AsyncFunctionDef
Placed = ast.stmt | ast.expr | ast.arg | ast.keyword | ast.excepthandler | ast.alias
Span = tuple[int, int]

# Trees are walked recursively, so a deeper one is treated as unparsable.
_DEEPEST = 250


class Source:
    """Offsets are into `text`, which is decoded and ends its lines with "\\n". `edit` maps them to bytes."""

    def __init__(self, path: str, data: bytes) -> None:
        self.path = path
        self.data = data
        mark = len(codecs.BOM_UTF8) if data.startswith(codecs.BOM_UTF8) else 0
        self._encoding = tokenize.detect_encoding(io.BytesIO(data).readline)[0].removesuffix("-sig")
        raw = data[mark:].splitlines(keepends=True)
        self._endings = [line[len(line.rstrip(b"\r\n")) :].decode() for line in raw]
        endings = Counter(filter(None, self._endings))
        self._newline = endings.most_common(1)[0][0] if endings else "\n"
        self._byte_starts = list(accumulate(map(len, raw), initial=mark))
        self.text = data[mark:].decode(self._encoding).replace("\r\n", "\n").replace("\r", "\n")
        self.lines = self.text.split("\n")
        self._starts = list(accumulate((len(line) + 1 for line in self.lines[:-1]), initial=0))
        with warnings.catch_warnings(action="ignore"):
            self.tree = parse_python(self.text)

    def offset(self, line: int, column: int = 0) -> int:
        """Lines count from 1, and columns are UTF-8 bytes, as in `ast`. Past the last line is the end."""
        if line > len(self.lines):
            return len(self.text)
        text = self.lines[line - 1]
        return self._starts[line - 1] + (column if text.isascii() else len(text.encode()[:column].decode()))

    def span(self, node: Placed) -> Span:
        end = self.offset(last_line(node), node.end_col_offset or 0)
        return self.offset(node.lineno, node.col_offset), end

    def line_span(self, node: Placed) -> Span:
        """The whole lines that hold `node` and its decorators, without the last line ending."""
        last = last_line(node)
        return self.offset(first_line(node)), self.offset(last) + len(self.lines[last - 1])

    def segment(self, node: Placed) -> str:
        start, end = self.span(node)
        return self.text[start:end]

    def indentation(self, node: Placed) -> str:
        line = self.lines[node.lineno - 1]
        return line[: len(line) - len(line.lstrip(" \t"))]

    @cached_property
    def indent_unit(self) -> str:
        """One level of this file's indentation."""
        holders = sorted(self.tree.body, key=lambda node: not isinstance(node, Function | ast.ClassDef))
        firsts = (block[0] for node in holders if not isinstance(node, ast.Match) for block in blocks(node))
        margins = (margin for first in firsts if len(margin := self.indentation(first)) == first.col_offset)
        return next(filter(None, margins), "    ")

    @cached_property
    def quote(self) -> str:
        # Triple quotes are left out: docstrings use double ones in either style.
        return "'" if self.text.count("'") > self.text.replace('"""', "").count('"') else '"'

    def edit(self, start: int, end: int, replacement: str) -> Edit:
        """Replace `text[start:end]`, in the file's encoding and line ending, narrowed to what differs."""
        old = self.text[start:end]
        head = _common_length(old, replacement)
        tail = _common_length(old[head:][::-1], replacement[head:][::-1])
        new = self._with_endings(start + head, end - tail, replacement[head : len(replacement) - tail])
        return Edit(
            path=self.path,
            start=self._byte(start + head),
            end=self._byte(end - tail),
            replacement=new.encode(self._encoding, "backslashreplace"),
        )

    def _with_endings(self, start: int, end: int, new: str) -> str:
        """In a file with two kinds of ending, a line that stays as it was keeps its own."""
        first, last = (bisect_right(self._starts, offset) - 1 for offset in (start, end))
        known = defaultdict[str, list[str]](list)
        for line, ending in zip(self.lines[first : last + 1], self._endings[first : last + 1], strict=False):
            known[line] += [ending] if ending else []
        kept = self.text[self._starts[first] : start]
        *ended, rest = (kept + new).split("\n")
        lines = (line + (known[line].pop(0) if known[line] else self._newline) for line in ended)
        return ("".join(lines) + rest)[len(kept) :]

    def _byte(self, offset: int) -> int:
        index = bisect_right(self._starts, offset) - 1
        return self._byte_starts[index] + len(self.text[self._starts[index] : offset].encode(self._encoding))


class Sources:
    """A snapshot's Python files, each parsed at most once and only when asked for."""

    def __init__(self, files: Mapping[str, bytes]) -> None:
        self._files = files
        self._parsed: dict[str, Source | None] = {}
        self.paths = sorted(path for path in files if path.endswith(".py"))

    def get(self, path: str) -> Source | None:
        if path not in self._parsed:
            known = path.endswith(".py") and path in self._files
            self._parsed[path] = parse(path, self._files[path]) if known else None
        return self._parsed[path]

    def mentioning(self, name: str) -> Iterator[Source]:
        likely = (self.get(path) for path in self.paths if _may_hold(self._files[path], name))
        return (source for source in likely if source and name in source.text)


def parse(path: str, data: bytes) -> Source | None:
    """None for a file that this interpreter cannot read as Python."""
    try:
        source = Source(path, data)
    except (SyntaxError, ValueError, LookupError, RecursionError, MemoryError):
        return None
    nodes: list[ast.AST] = [source.tree]
    for _ in range(_DEEPEST):
        nodes = [child for node in nodes for child in ast.iter_child_nodes(node)]
    return None if nodes else source


def first_line(node: Placed) -> int:
    decorators = node.decorator_list if isinstance(node, Function | ast.ClassDef) else []
    return decorators[0].lineno if decorators else node.lineno


def last_line(node: Placed) -> int:
    return node.end_lineno or node.lineno


def blocks(node: ast.AST) -> Iterator[list[ast.stmt]]:
    """The statement lists directly inside `node`, in source order."""
    for _, value in ast.iter_fields(node):
        if isinstance(value, list) and value:
            if isinstance(value[0], ast.stmt):
                yield value
            elif isinstance(value[0], ast.ExceptHandler | ast.match_case):
                yield from (clause.body for clause in value)


def statements(node: ast.AST) -> Iterator[ast.stmt]:
    """Every statement inside `node`, in source order."""
    for block in blocks(node):
        for statement in block:
            yield statement
            yield from statements(statement)


def own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """`node` and all that is in it, short of the statements that it holds."""
    pending = [node]
    while pending:
        current = pending.pop()
        yield current
        pending += reversed([c for c in ast.iter_child_nodes(current) if not isinstance(c, ast.stmt)])


def is_docstring(node: ast.AST) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _may_hold(data: bytes, text: str) -> bool:
    """In a file with a coding line, letters beyond ASCII are other bytes than in UTF-8."""
    return text.encode() in data or (not text.isascii() and b"coding" in data)


def _common_length(a: str, b: str) -> int:
    return next((i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))
