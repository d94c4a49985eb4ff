"""The pieces of the repository that a model is asked about, likeliest first."""

import ast
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, islice, zip_longest
from pathlib import PurePosixPath

from genesis_cluster.core.ports import Problem
from genesis_cluster.core.proposers.failures import failing_tests
from genesis_cluster.core.proposers.locate import locate
from genesis_cluster.core.proposers.rewrite.document import Document, open_document
from genesis_cluster.core.proposers.rewrite.syntax import has_docstring, moved, parse_lines
from genesis_cluster.core.proposers.source import Function, Sources, blocks, first_line, last_line
from genesis_cluster.internal.testing_pb2 import OUTCOME_PASSED

MOST_REGIONS = 8
LONGEST_REWRITE = 80
"""In lines. Longer code is shown in part, and changed by SEARCH/REPLACE edits."""
MOST_FILES_READ = 300
_PROSE = {".md", ".rst", ".lock"}


@dataclass(frozen=True)
class Region:
    path: str
    first: int
    last: int
    document: Document = field(compare=False)
    node: ast.stmt | None = field(default=None, compare=False)
    """The function or statement on these lines. None for a plain stretch of a file."""
    syntax_error: str = field(default="", compare=False)
    suspects: tuple[int, ...] = field(default=(), compare=False)
    """Its lines that may hold the fault, likeliest first."""
    mostly_right: bool = field(default=False, compare=False)
    """A test that passes runs it."""

    @property
    def lines(self) -> list[str]:
        return self.document.lines[self.first - 1 : self.last]

    @property
    def shown(self) -> list[str]:
        """Its lines, with a function or statement moved to the left margin."""
        return moved(self.document.lines, self.node, "", "") if self.node else self.lines

    @property
    def body(self) -> list[str]:
        """Its lines after any docstring."""
        if isinstance(self.node, Function) and has_docstring(self.node):
            return self.document.lines[last_line(self.node.body[0]) : self.last]
        return self.lines

    @property
    def outline(self) -> list[str]:
        """What is shown before the body: a documented function's signature and docstring."""
        return self.shown[: len(self.lines) - len(self.body)]

    @property
    def indented(self) -> bool:
        return bool(self.node and self.node.col_offset)

    @property
    def title(self) -> str:
        if isinstance(self.node, Function):
            return f"{self.node.name} in {self.path}"
        whole = len(self.lines) == len(self.document.lines)
        return self.path if whole else f"lines {self.first}-{self.last} of {self.path}"


def find_regions(problem: Problem) -> list[Region]:
    suspects = _distinct(_suspect_code(problem))
    measured = any(test.coverage for test in failing_tests(problem))
    named = _distinct(_named_files(problem, by_content=not (measured and suspects)))
    broken = [region for region in named if region.syntax_error]
    others = [region for region in named if not region.path.endswith(".py")]
    # Whole Python files come last: they let the model add what no suspect line holds.
    modules = [region for region in named if region.path.endswith(".py") and not (measured and suspects)]
    alternating = filter(None, chain.from_iterable(zip_longest(others, suspects)))
    ranked = chain(suspects, others) if measured else alternating
    return _distinct(chain(broken, ranked, modules))


def _distinct(regions: Iterator[Region]) -> list[Region]:
    found: dict[Region, None] = {}
    for region in regions:
        found.setdefault(region)
        if len(found) == MOST_REGIONS:
            break
    return list(found)


def _suspect_code(problem: Problem) -> Iterator[Region]:
    sources = Sources(problem.files)
    seen: list[Region] = []
    suspects = locate(problem, sources)
    for suspect in suspects:
        if any(r.path == suspect.path and r.first <= suspect.line <= r.last for r in seen):
            continue
        source, document = sources.get(suspect.path), open_document(problem.files, suspect.path)
        if source and document and (node := _holder(source.tree, suspect.line)):
            short = last_line(node) - first_line(node) < LONGEST_REWRITE
            whole = Region(suspect.path, first_line(node), last_line(node), document, node)
            region = whole if short else _around(document, suspect.line)
            inside = (
                s.line for s in suspects if s.path == region.path and region.first <= s.line <= region.last
            )
            seen.append(replace(region, suspects=tuple(inside), mostly_right=_passes(problem, region)))
            yield seen[-1]


def _passes(problem: Problem, region: Region) -> bool:
    passed = (test.coverage for test in problem.survey.tests if test.outcome == OUTCOME_PASSED)
    ran = (coverage[region.path].numbers for coverage in passed if region.path in coverage)
    return any(region.first <= line <= region.last for line in chain.from_iterable(ran))


def _holder(parent: ast.AST, line: int) -> ast.stmt | None:
    """The outermost function on this line, or else the statement of a module or class."""
    for node in chain.from_iterable(blocks(parent)):
        if first_line(node) <= line <= last_line(node):
            if isinstance(node, Function):
                return node
            inner = _holder(node, line)
            return inner if isinstance(node, ast.ClassDef) or isinstance(inner, Function) else node
    return None


def _around(document: Document, line: int, syntax_error: str = "") -> Region:
    size = len(document.lines)
    if size <= LONGEST_REWRITE:
        return Region(document.path, 1, size, document, None, syntax_error)
    reach = LONGEST_REWRITE // 4
    last = min(line + reach, size)
    return Region(document.path, max(last - 2 * reach, 1), last, document, None, syntax_error)


def _named_files(problem: Problem, *, by_content: bool) -> Iterator[Region]:
    """Files that tracebacks and failing tests name or, `by_content`, that share rare words with them."""
    failing = failing_tests(problem)[:20]
    frozen = set(problem.acceptance.frozen_paths)
    printed = "\n".join([problem.description, *(f"{test.id}\n{test.message}" for test in failing)])
    printed += problem.survey.output[-8000:] if by_content else ""
    frames = {frame.path: frame.line for test in failing for frame in test.traceback}
    tests = {test.path for test in failing} | {path for path in frozen if _base(path) in printed}
    readable = filter(None, (open_document(problem.files, path) for path in sorted(tests or frozen)[:5]))
    clues = "\n".join([printed, *chain.from_iterable(document.lines for document in readable)])
    words = _words(clues)

    def mention(path: str) -> int:
        stem = by_content and PurePosixPath(path).stem in words
        return 4 * (path in frames) + 2 * (_base(path) in printed) + (_base(path) in clues) + stem

    editable = (p for p in problem.files if p not in frozen and PurePosixPath(p).suffix not in _PROSE)
    mentions = Counter({path: mention(path) for path in sorted(editable)})
    likely = (path for path, score in mentions.most_common() if score or by_content)
    documents = list(filter(None, (open_document(problem.files, p) for p in islice(likely, MOST_FILES_READ))))
    shared = {document.path: _words("\n".join(document.lines)) & words for document in documents}
    spread = Counter(chain.from_iterable(shared.values()))

    def weight(found: set[str]) -> float:
        return sum(1 / spread[word] for word in sorted(found & words))

    for document in sorted(documents, key=lambda d: (-mentions[d.path], -weight(shared[d.path]))):
        path, lines = document.path, document.lines
        if not (mentions[path] or shared[path]):
            continue
        if path.endswith(".py") and isinstance(error := parse_lines(lines), SyntaxError):
            yield _around(document, error.lineno or 1, f"{error.msg} (line {error.lineno})")
            continue
        cited = re.search(rf"{re.escape(_base(path))}(?::|\", line |: line )(\d{{1,7}})", printed)
        densest = max(range(len(lines)), key=lambda index: weight(_words(lines[index])), default=0) + 1
        yield _around(document, frames.get(path) or (int(cited[1]) if cited else densest))


def _base(path: str) -> str:
    return path.rpartition("/")[2]


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W\d]\w{2,}", text))
