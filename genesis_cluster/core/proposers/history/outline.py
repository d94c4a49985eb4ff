"""Which function a line is in, and whether it belongs to tests inside a source file."""

from genesis_cluster.core.languages.registry import syntax_of
from genesis_cluster.core.languages.source_file import SourceFile
from genesis_cluster.core.proposers.history.changes import Text
from genesis_cluster.core.proposers.source import Function, first_line, last_line, parse, statements
from genesis_cluster.v1.workspace_pb2 import Hunk


class Outline:
    def __init__(self, text: Text) -> None:
        self._text = text
        self._functions: list[range] = []
        """The bytes of each, outer ones first."""
        self._tests: list[range] = []
        if syntax := syntax_of(text.path):
            file = SourceFile(text.path, syntax, text.content)
            self._functions = [range(each.node.start_byte, each.node.end_byte) for each in file.functions]
            self._tests = [range(part.start, part.end) for part in syntax.inline_tests(file.root)]
        elif text.path.endswith(".py") and (source := parse(text.path, text.content)):
            functions = (each for each in statements(source.tree) if isinstance(each, Function))
            self._functions = [self._bytes(first_line(each), last_line(each)) for each in functions]

    def function_of(self, hunk: Hunk) -> int | None:
        """The offset of the outermost one."""
        return next((each.start for each in self._functions if self._touches(hunk, each)), None)

    def is_in_tests(self, hunk: Hunk) -> bool:
        return any(self._touches(hunk, part) for part in self._tests)

    def _touches(self, hunk: Hunk, span: range) -> bool:
        # Removed lines went with the line above them.
        own = self._bytes(max(1, hunk.line - (not hunk.count)), hunk.line + hunk.count - 1)
        return own.start < span.stop and span.start < own.stop

    def _bytes(self, first: int, last: int) -> range:
        starts = self._text.starts
        return range(*(starts[min(index, len(starts) - 1)] for index in (first - 1, last)))
