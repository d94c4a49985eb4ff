"""Finding a mutant of a commit that breaks an old test, and hiding it by weakening that test."""

import ast
import random
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from benchmarks.commits.choosing import REPOSITORIES
from benchmarks.commits.clone import TESTS, Clone, Run, file_of, function_of
from benchmarks.commits.edits import Edit, apply, mutations, weakening
from benchmarks.commits.functions import tests_in

MOST_TESTS = 3  # A line that more test functions reach would make a regression too wide to hide.
MOST_WEAKENINGS = 6
MUTANT_SECONDS = 15


@dataclass(frozen=True)
class Mutant:
    path: str
    edit: Edit
    reached_by: frozenset[str]


def mutants(clone: Clone, commit: str, own: set[str]) -> Iterator[Mutant]:
    """Of lines that a few old tests reach: in the commit's own files first, and otherwise shuffled."""
    reach = _reach(clone.root)
    clone.check_out(commit)
    found = []
    for path in sorted(path for path in reach if (clone.root / path).exists()):
        code = clone.read(path)
        lines = code.split("\n")
        for edit in mutations(code):
            tests = reach[path].get(lines[edit.line - 1].strip(), frozenset())
            if 0 < len(tests) <= MOST_TESTS and not tests & own:
                found.append(Mutant(path, edit, tests))
    random.Random(commit).shuffle(found)
    changed = clone.changed(commit, clone.source)
    for mutant in sorted(found, key=lambda mutant: mutant.path not in changed):
        clone.check_out(commit)
        if any(_exists(clone, test) for test in mutant.reached_by):
            yield mutant


def breakage(clone: Clone, mutant: Mutant, own: set[str]) -> Run | None:
    """Apply it. The run, if an old test that passes without it fails, and the commit's own still pass."""
    code, functions = clone.read(mutant.path), own | mutant.reached_by
    mutated = apply(code, [mutant.edit])
    clone.write(mutant.path, mutated)
    run = clone.run_functions(functions, MUTANT_SECONDS)
    broken = {function_of(test) for test in run.tests("failed")}
    if not broken or not broken <= mutant.reached_by:
        return None
    clone.write(mutant.path, code)
    passes_without = clone.run_functions(functions).green
    clone.write(mutant.path, mutated)
    return run if passes_without else None


def hide(clone: Clone, run: Run, own: set[str]) -> list[str]:
    """Weaken assertions until the whole suite is green. The tests weakened, or none if it cannot be done."""
    weakened: set[str] = set()
    for _ in range(MOST_WEAKENINGS):
        broken = {function_of(test) for test in run.tests("failed")}
        if not broken or broken & own or not _weaken(clone, run):
            break
        weakened |= broken
        run = clone.run_functions(broken, MUTANT_SECONDS)
        if run.green and (run := clone.run()).green:
            return sorted(weakened)
    return []


def _weaken(clone: Clone, run: Run) -> bool:
    """False if a test failed anywhere but in an assertion."""
    edits: dict[str, set[Edit]] = defaultdict(set)
    for test in run.tests("failed"):
        frames = run.tracebacks.get(test, [])
        places = [(path, line) for path, line in frames if Path(path).is_relative_to(clone.root / TESTS)]
        if not places or not places[-1][0].endswith(".py"):
            return False
        path, line = places[-1]
        if not (edit := weakening(clone.read(path), line)):
            return False
        edits[path].add(edit)
    for path, its in edits.items():
        clone.write(path, apply(clone.read(path), its))
    return True


@cache
def _reach(root: Path) -> dict[str, dict[str, frozenset[str]]]:
    """By path and a line's text, the test functions that reach it at the newest commit.

    It only guides the search, so one traced run serves for all of a repository's commits.
    """
    clone = Clone(root)
    clone.check_out(REPOSITORIES[clone.name][0])
    by_path: dict[str, dict[int, list[str]]] = defaultdict(dict)
    for place, tests in clone.run(traced=True).reached_by.items():
        path, _, line = place.rpartition(":")
        by_path[path][int(line)] = tests
    reach = {}
    for path, by_line in by_path.items():
        lines = ["", *map(str.strip, clone.read(path).split("\n"))]
        copies = Counter(lines)
        reach[path] = {lines[n]: frozenset(tests) for n, tests in by_line.items() if copies[lines[n]] == 1}
    return reach


def _exists(clone: Clone, test: str) -> bool:
    path = file_of(test)
    return (clone.root / path).exists() and test in dict(tests_in(ast.parse(clone.read(path)), path))
