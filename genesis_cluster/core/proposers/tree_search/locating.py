"""Ranks the statements that may hold the fault, from coverage, the failures' frames and recent changes."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from tree_sitter import Node

from genesis_cluster.core.languages.port import is_own
from genesis_cluster.core.languages.registry import syntax_of
from genesis_cluster.core.languages.source_file import Function, SourceFile
from genesis_cluster.core.languages.syntax import line_of, parts, text_of, walk
from genesis_cluster.core.ports import Problem
from genesis_cluster.core.proposers.failures import failing_tests
from genesis_cluster.core.proposers.history.recency import recency
from genesis_cluster.internal.testing_pb2 import Outcome, TestResult

# The share of a function's best score that passes to its statements that never ran, and to data it reads.
_UNREACHED = 0.45
_READ = 0.7
# A statement that has just changed is this many times as suspect as one that has not.
_JUST_CHANGED = 2
_MOST_UNMEASURED_FILES = 20
_NAME = re.compile(r"\w+")


@dataclass(frozen=True)
class Place:
    file: SourceFile
    function: Function | None
    statement: Node
    score: float

    @property
    def line(self) -> int:
        return line_of(self.statement)


def is_for_tree_sitter(problem: Problem) -> bool:
    """Whether the failing tests are in one of those languages."""
    return any(syntax_of(target.partition("::")[0]) for target in problem.acceptance.targets)


def places(problem: Problem) -> list[Place]:
    """Best first. No frozen file is listed."""
    failing = failing_tests(problem)
    scores = _spectrum(failing, problem) or _spectrum(
        [t for t in problem.survey.tests if _failed(t)], problem
    )
    frames = {(frame.path, frame.line) for test in failing for frame in test.traceback}
    texts = [f"{test.id} {test.message} {failing_line(test, problem)}" for test in failing]
    mentioned = {word.lower() for word in _NAME.findall(" ".join(texts))}
    found: list[Place] = []
    recent = recency(problem)
    seen = {path for path, _ in (*scores, *frames, *(() if scores else recent))}
    for path in _files(problem, failing, seen, measured=bool(scores)):
        syntax = syntax_of(path)
        assert syntax
        file, in_file = SourceFile(path, syntax, problem.files[path]), list[Place]()
        for function in file.functions:
            ran = [scores.get((path, each.line), 0) for each in function.statements]
            is_named = _NAME.findall(f"_ {function.name.lower()}")[-1] in mentioned
            floor = max(ran, default=0) * _UNREACHED if scores else 0.6 if is_named else 0.2
            for statement, score in zip(function.statements, ran, strict=True):
                framed = (path, statement.line) in frames
                if score := max(score, floor, 0.8 * framed):
                    weight = (1 + 0.15 * framed + 0.15 * is_named) / 1.3
                    in_file.append(Place(file, function, statement.node, score * weight))
        found += [*in_file, *_data(file, in_file)]
    if recent:
        found = [_by_recency(place, recent) for place in found]
    return sorted(found, key=lambda place: (-place.score, place.file.path, place.line))


def failing_line(test: TestResult, problem: Problem) -> str:
    """The line of the test's own file at which it failed."""
    frame = next((frame for frame in reversed(test.traceback) if frame.path == test.path), None)
    lines = problem.files[frame.path].split(b"\n") if frame else []
    return b"".join(lines[frame.line - 1 : frame.line]).decode(errors="replace") if frame else ""


def _by_recency(place: Place, recent: Mapping[tuple[str, int], float]) -> Place:
    """A change inside a nested statement counts for that one alone."""
    node, function = place.statement, place.function
    lines = set(_lines_of(node))
    if not any((place.file.path, line) in recent for line in lines):
        return replace(place, score=place.score / _JUST_CHANGED)
    for inner in (each.node for each in function.statements) if function else ():
        if node.start_byte < inner.start_byte < node.end_byte:
            lines -= set(_lines_of(inner)) - {place.line}
    latest = max(recent.get((place.file.path, line), 0) for line in lines)
    return replace(place, score=place.score * (1 + (_JUST_CHANGED - 1) * latest) / _JUST_CHANGED)


def _lines_of(node: Node) -> range:
    return range(line_of(node), line_of(node) + text_of(node).count("\n") + 1)


def _failed(test: TestResult) -> bool:
    return test.outcome not in (Outcome.OUTCOME_PASSED, Outcome.OUTCOME_SKIPPED)


def _spectrum(failing: Iterable[TestResult], problem: Problem) -> dict[tuple[str, int], float]:
    """Ochiai: high for a statement that most failing tests and few passing ones ran."""

    def ran(tests: Iterable[TestResult]) -> Counter[tuple[str, int]]:
        return Counter(
            (path, n) for test in tests for path, at in test.coverage.items() for n in set(at.numbers)
        )

    measured = [test for test in failing if test.coverage]
    passed = ran(test for test in problem.survey.tests if test.outcome == Outcome.OUTCOME_PASSED)
    return {
        at: count / math.sqrt(len(measured) * (count + passed[at])) for at, count in ran(measured).items()
    }


def _files(problem: Problem, failing: list[TestResult], seen: set[str], measured: bool) -> list[str]:
    frozen = set(problem.acceptance.frozen_paths)
    sources = [path for path in problem.files if path not in frozen and syntax_of(path) and is_own(path)]
    if measured:
        return [path for path in sources if path in seen]
    # Those that a failure names or that changed lately, then those placed or named most like the tests.
    words = {word for test in failing for word in re.split(r"[\W_]+", test.id.partition("::")[0])}
    sources.sort(key=lambda path: (path not in seen, -len(words.intersection(re.split(r"[\W_]+", path)))))
    return sources[:_MOST_UNMEASURED_FILES]


def _data(file: SourceFile, suspects: list[Place]) -> Iterator[Place]:
    """The file's constants and tables that suspects read."""
    read: dict[str, float] = {}
    for place in suspects:
        for word in _NAME.findall(text_of(place.statement)):
            read[word] = max(read.get(word, 0), place.score)
    for item in parts(file.root):
        nodes = list(walk(item))
        if file.is_in_tests(item) or file.syntax.is_import(item) or any(map(file.is_function, nodes)):
            continue
        names = (text_of(node.child_by_field_name("name")) for node in nodes)
        if score := max((read.get(name, 0) for name in names), default=0):
            yield Place(file, None, item, score * _READ)
