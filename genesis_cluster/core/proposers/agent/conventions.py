"""Where a project would keep a new test for a goal, and which of its files show how to write it."""

import math
import posixpath
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain, count

from genesis_cluster.core.ports import Problem
from genesis_cluster.core.proposers.rewrite.document import Document, open_document

MOST_FILES_READ = 500
MOST_SOURCES = 4
_CODE = re.compile(r".*\.(py|[cm]?[jt]sx?)")
# The groups are what stands before and after the test's subject.
_TEST_NAME = re.compile(r"(test[_-]).+?(\.\w+)|().+?([._-](?:test|spec)s?\.\w+)")
_FILLER = {"add", "the", "and", "that", "for", "with", "make", "should", "new", "when", "which", "function"}


@dataclass(frozen=True)
class Conventions:
    new_path: str
    sources: list[Document]
    """Most relevant first, as are the tests."""
    tests: list[Document]


def conventions(problem: Problem) -> Conventions | None:
    """None for a project with no Python or JavaScript."""
    code = [path for path in sorted(problem.files) if _CODE.fullmatch(path)]
    frozen = set(problem.acceptance.frozen_paths)
    ran = {test.path for test in problem.survey.tests} & frozen
    named = [path for path in code if _TEST_NAME.fullmatch(posixpath.basename(path))]
    in_folder = [path for path in code if path in frozen and re.search(r"(^|/)_*(test|spec)s?_*/", path)]
    tests = _ranked(problem, [path for path in code if path in ran] or named or in_folder)
    sources = _ranked(problem, [path for path in code if path not in frozen and path not in named])
    if not (tests or sources):
        return None
    folder, name = posixpath.split((tests or sources)[0].path)
    suffix = posixpath.splitext(name)[1]
    before, after = ("test_", suffix) if suffix == ".py" else ("", f".test{suffix}")
    if tests and (match := _TEST_NAME.fullmatch(name)):
        before, after = match[1] or "", match[2] or match[4]
    subject = "_".join([word for word in _words(problem.description) if word not in _FILLER][:3]) or "goal"
    # Pytest refuses two test files of one name, even in different folders.
    taken = set(map(posixpath.basename, problem.files))
    names = (f"{before}{subject}{f'_{number}' * (number > 1)}{after}" for number in count(1))
    new_name = next(name for name in names if name not in taken)
    return Conventions(posixpath.join(folder if tests else "", new_name), sources[:MOST_SOURCES], tests)


def _ranked(problem: Problem, paths: Iterable[str]) -> list[Document]:
    """By the goal's words that a file holds. Rare words count for more, and so do those in its path."""
    goal = set(_words(problem.description))

    def in_path(path: str) -> int:
        return len(goal.intersection(_words(path)))

    likely = sorted(paths, key=in_path, reverse=True)[:MOST_FILES_READ]
    documents = [d for path in likely if (d := open_document(problem.files, path)) and d.lines]
    shared = {d.path: sorted(goal.intersection(_words("\n".join(d.lines)))) for d in documents}
    spread = Counter(chain.from_iterable(shared.values()))

    def relevance(document: Document) -> float:
        rarities = (math.log(1 + len(documents) / spread[word]) for word in shared[document.path])
        return sum(rarities) + 2 * in_path(document.path)

    return sorted(documents, key=relevance, reverse=True)


def _words(text: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]{3,20}(?![a-z])|[A-Za-z][a-z]{2,20}", text)]
