"""Ranks the lines that may hold the fault."""

import ast
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from heapq import heappop, heappush
from itertools import count, pairwise

from genesis_cluster.core.ports import Problem
from genesis_cluster.core.proposers.definitions import Definition, Definitions
from genesis_cluster.core.proposers.failures import failing_tests
from genesis_cluster.core.proposers.history.recency import recency
from genesis_cluster.core.proposers.source import (
    Function,
    Sources,
    blocks,
    first_line,
    is_docstring,
    last_line,
    statements,
)
from genesis_cluster.core.proposers.spectrum import spectrum
from genesis_cluster.core.proposers.words import words_in
from genesis_cluster.internal.testing_pb2 import OUTCOME_NOT_COLLECTED, OUTCOME_PASSED, Lines, TestResult

# The share of a statement's score that passes to...
_READ = 0.8  # what it reads,
_BUILDER = 0.5  # the code that built that on import,
_IDLE = 0.2  # an attribute of that name in a class that the failing tests did not use,
_BARE = 0.6  # a signature with no default or decorator, which may lack one,
_UNREACHED = 0.3  # and a neighbour that never ran.
# Lines run on import belong to every test alike, so they say little about any one.
_IMPORTED = 0.3
# The least that the statement which raised has of the top score, however many passing tests ran it.
_CRASHED = 0.8
_TEST = 0.6
# What a traceback's innermost frame, and a function that the test is named after, add to a score.
_IN_FRAME = 0.15
_NAMED = 0.3
_NEGLIGIBLE = 0.02
_FRAME = re.compile(r"""([^\s"'(]+\.py)(?:", line |:)(\d+)""")


@dataclass(frozen=True)
class Suspect:
    path: str
    line: int
    score: float
    passing: int = 0
    """How many passing tests ran it, or the code that reads it."""


def locate(problem: Problem, sources: Sources | None = None) -> list[Suspect]:
    """Best first. Every line of a statement that spans several is listed; no frozen file is."""
    return _Locator(problem, sources or Sources(problem.files)).suspects()


class _Locator:
    def __init__(self, problem: Problem, sources: Sources) -> None:
        self._survey = problem.survey
        self._sources = sources
        self._definitions = Definitions(sources)
        self._frozen = frozenset(problem.acceptance.frozen_paths)
        self._failing = failing_tests(problem)
        self._recency = recency(problem)
        self._owners: dict[str, dict[int, ast.stmt]] = {}
        self._passing: dict[Definition, int] = {}
        self._idle: dict[str, set[ast.stmt]] = {}
        self._measured: set[Definition] = set()
        self._imported: dict[str, set[ast.stmt]] = {}
        self._scores: dict[Definition, float] = {}

    def suspects(self) -> list[Suspect]:
        self._score_spectrum()
        self._measured = set(self._scores)
        measured = any(path not in self._frozen for path, _ in self._scores)
        frames = self._frames(measured)
        top = max((score for (path, _), score in self._scores.items() if path not in self._frozen), default=0)
        if measured:
            # No passing test runs a failing one's own lines, so their score tells nothing.
            self._scores.update((each, _TEST * top) for each in self._scores if each[0] in self._frozen)
        for statement, nearness in frames.items():
            if measured and statement[0] in self._frozen:
                continue
            own = self._scores.get(statement)
            self._scores[statement] = max(own, _CRASHED * top * nearness**0.5) if own else 0.5 + nearness / 2
        if not measured:
            self._score_test_files()
        self._spread(into_functions=not measured)
        found, latest = [], max(self._recency.values(), default=0)
        for path in sorted({path for path, _ in self._scores} - self._frozen):
            affinity = self._score_surroundings(path)
            for line, owner in self._lines(path).items():
                if (score := self._scores.get((path, owner))) and not is_docstring(owner):
                    bonus = _IN_FRAME * frames.get((path, owner), 0) + _NAMED * affinity.get(owner, 0)
                    lately = max(self._recency.get((path, n), 0) for n in (line, first_line(owner)))
                    score *= (1 + bonus) / (1 + _IN_FRAME + _NAMED) * (1 + lately) / (1 + latest)
                    found.append(Suspect(path, line, score, self._passing.get((path, owner), 0)))
        return sorted(found, key=lambda suspect: (-suspect.score, suspect.path, suspect.line))

    def _lines(self, path: str) -> dict[int, ast.stmt]:
        """The innermost statement on each line that holds code."""
        if path not in self._owners:
            owners = self._owners[path] = {}
            if source := self._sources.get(path):
                for statement in statements(source.tree):
                    for line in range(first_line(statement), last_line(statement) + 1):
                        owners[line] = statement
                for line in [n for n in owners if source.lines[n - 1].lstrip()[:1] in ("", "#")]:
                    del owners[line]
        return self._owners[path]

    def _ran(self, coverage: Mapping[str, Lines], paths: Iterable[str]) -> Iterator[Definition]:
        for path in sorted(paths):
            owners = self._lines(path)
            ran = dict.fromkeys(owners[line] for line in coverage[path].numbers if line in owners)
            yield from ((path, statement) for statement in ran)

    def _score_spectrum(self) -> None:
        passing = [test for test in self._survey.tests if test.outcome == OUTCOME_PASSED]
        for path in sorted({path for test in self._failing for path in test.coverage}):
            if source := self._sources.get(path):
                scores, counts = spectrum(
                    source, self._lines(path), self._failing, [] if path in self._frozen else passing
                )
                self._scores.update(((path, statement), score) for statement, score in scores.items())
                self._passing.update(((path, statement), count) for statement, count in counts.items())
        if any(test.outcome == OUTCOME_NOT_COLLECTED for test in self._failing):
            imported = self._survey.import_coverage
            for statement in self._ran(imported, set(imported) - self._frozen):
                self._scores.setdefault(statement, _IMPORTED)

    def _frames(self, measured: bool) -> dict[Definition, float]:
        """Statements in tracebacks: 1 for an innermost frame, less further out."""
        tracebacks = [[(frame.path, frame.line) for frame in test.traceback] for test in self._failing]
        if not measured:
            tracebacks += [list(self._printed_frames(text)) for text in self._printed()]
        frames: dict[Definition, float] = {}
        for traceback in tracebacks:
            for depth, (path, line) in enumerate(reversed(traceback), start=1):
                if owner := self._lines(path).get(line):
                    frames[path, owner] = max(frames.get((path, owner), 0), 1 / depth)
        return frames

    def _printed(self) -> list[str]:
        return [self._survey.output, *(test.message for test in self._failing)]

    def _printed_frames(self, text: str) -> Iterator[tuple[str, int]]:
        for printed, line in _FRAME.findall(text):
            if matches := [path for path in self._sources.paths if f"/{printed}".endswith(f"/{path}")]:
                yield max(matches, key=len), int(line)

    def _score_test_files(self) -> None:
        """With no coverage, start from the tests' own text and from the modules that they import."""
        printed = "\n".join(self._printed() + [test.id for test in self._failing])
        named = [test.path for test in self._failing if self._sources.get(test.path)]
        named += [path for path in self._sources.paths if path in printed]
        roots = named or [path for path in self._sources.paths if path in self._frozen]
        # A test that starts a program imports none of it.
        imported = [module for path in roots for module in self._definitions.imported_by(path)]
        if self._frozen.issuperset(imported + roots):
            imported = list(self._survey.loaded) or self._sources.paths
        words = set(re.findall(r"\w+", printed))
        for path in dict.fromkeys(roots + imported):
            for owner in dict.fromkeys(self._lines(path).values()):
                self._scores.setdefault((path, owner), 0.5 if path in roots else 0.1)
                if isinstance(owner, Function) and owner.name in words:
                    for inner in statements(owner):
                        self._scores[path, inner] = max(self._scores.get((path, inner), 0), 0.8)

    def _spread(self, into_functions: bool) -> None:
        """Pass suspicion on to the data that suspects read, and to the code that built that data."""
        order = count()
        heap = sorted((-score, next(order), key, into_functions) for key, score in self._scores.items())
        while heap:
            negated, _, (path, reader), follow_calls = heappop(heap)
            score = -negated * _READ
            if score < _NEGLIGIBLE:
                break
            for origin, definition in self._definitions.read_by(path, reader):
                callable_ = isinstance(definition, Function | ast.ClassDef)
                if callable_ and not follow_calls:
                    continue
                if self._scores.get((origin, definition), 0) >= score:
                    continue
                is_idle = self._is_in_an_idle_class(origin, definition)
                share = 1 if into_functions else _BUILDER if callable_ else _IDLE if is_idle else 1
                for statement in (definition, *statements(definition)):
                    # Code that built the data ran on import. What ran neither then nor in a test is innocent.
                    if callable_ and not into_functions and not self._ran_on_import(origin, statement):
                        continue
                    key = (origin, statement)
                    # What coverage measured stands; a guess does not raise it.
                    if key not in self._scores or (into_functions and self._scores[key] < score):
                        self._scores[key] = score * share
                        self._passing[key] = self._passing.get((path, reader), 0)
                        heappush(heap, (-score * share, next(order), key, True))

    def _is_in_an_idle_class(self, path: str, definition: ast.stmt) -> bool:
        """Attributes are matched by name alone. If a class has methods and none ran, another is meant."""
        if path not in self._idle:
            source = self._sources.get(path)
            assert source
            idle = self._idle[path] = set()
            for owner in (each for each in statements(source.tree) if isinstance(each, ast.ClassDef)):
                code = [
                    s for method in owner.body if isinstance(method, Function) for s in statements(method)
                ]
                if code and not any((path, statement) in self._measured for statement in code):
                    idle.update(owner.body)
        return definition in self._idle[path]

    def _ran_on_import(self, path: str, statement: ast.stmt) -> bool:
        if path not in self._imported:
            imported = self._survey.import_coverage
            self._imported[path] = {each for _, each in self._ran(imported, {path}.intersection(imported))}
        return statement in self._imported[path] and not isinstance(statement, Function)

    def _score_surroundings(self, path: str) -> dict[ast.stmt, float]:
        """Score signatures and unreached neighbours. Returns how closely test names match each function."""
        source = self._sources.get(path)
        assert source
        reached = {owner: score for (where, owner), score in self._scores.items() if where == path}
        tests = [_words(test) for test in self._failing[:50]]
        affinity: dict[ast.stmt, float] = {}
        for holder in statements(source.tree):
            # A choice between definitions is often made on import, where no test's coverage sees it.
            if isinstance(holder, ast.If) and (path, holder) not in self._measured:
                chosen = max((reached.get(statement, 0) for statement in statements(holder)), default=0)
                if chosen * _READ > reached.get(holder, 0):
                    self._scores[path, holder] = chosen * _READ
            if isinstance(holder, Function):
                inside = list(statements(holder))
                entry = next((reached[statement] for statement in inside if statement in reached), 0)
                if not entry:
                    continue
                has_code = holder.args.defaults or any(holder.args.kw_defaults) or holder.decorator_list
                self._scores[path, holder] = max(
                    reached.get(holder, 0), entry * (_READ if has_code else _BARE)
                )
                name = words_in(holder.name)
                match = max((len(name & words) / len(name) for words in tests if name), default=0)
                affinity.update(dict.fromkeys([holder, *inside], match))
            if not isinstance(holder, ast.ClassDef):
                for block in blocks(holder):
                    for before, statement in pairwise([holder, *block]):
                        if before in reached:
                            self._scores.setdefault((path, statement), reached[before] * _UNREACHED)
        return affinity


def _words(test: TestResult) -> frozenset[str]:
    return words_in(test.id) - {"test", "tests", "py"}
