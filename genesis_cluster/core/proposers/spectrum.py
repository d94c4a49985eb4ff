"""Scores a file's statements by which tests ran them."""

import ast
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence

from genesis_cluster.core.proposers.source import Function, Source, blocks, statements
from genesis_cluster.internal.testing_pb2 import TestResult

# A fault that has outlived a suite is often in code that most tests run, so each further one says less.
_DAMPING = 0.65
# What steers a test into a rare branch is often a common statement before it.
_SAME_FUNCTION = 0.5
_FEW = 0.125

Runners = dict[ast.stmt, set[int]]


def spectrum(
    source: Source,
    owners: Mapping[int, ast.stmt],
    failing: Sequence[TestResult],
    passing: Sequence[TestResult],
) -> tuple[dict[ast.stmt, float], dict[ast.stmt, int]]:
    """Ochiai: high where most failing tests and few passing ones ran. Also how many of those did.

    `owners` is each line's statement.
    """
    failed, passed = (_runners(source.path, owners, tests) for tests in (failing, passing))
    # Passing tests are followed by marks, which a definition lacks, as does a line that no trace showed.
    traced = {
        line
        for test in failing
        if source.path in test.coverage
        for line in test.coverage[source.path].numbers
    }
    unmarked = {
        each for each in failed if isinstance(each, Function | ast.ClassDef) or each.lineno not in traced
    }
    _fill_in(source.tree, unmarked, passed)
    all_failed, all_passed = (set().union(*runners.values()) for runners in (failed, passed))
    scores, counts = {}, {}
    for statement, failures in failed.items():
        passes = passed[statement]
        # Set-up that runs once, for whichever test comes first, serves all that follow.
        if 0 < len(passes) <= _FEW * len(all_passed) and min(all_passed) in passes:
            failures, passes = all_failed, all_passed
        counts[statement] = len(passes)
        scores[statement] = len(failures) / math.sqrt(
            len(failing) * (len(failures) + len(passes) ** _DAMPING)
        )
    for function in (each for each in statements(source.tree) if isinstance(each, Function)):
        ran = [statement for statement in statements(function) if statement in scores]
        least = _SAME_FUNCTION * max((scores[statement] for statement in ran), default=0)
        scores.update((statement, max(scores[statement], least)) for statement in ran)
    return scores, counts


def _runners(path: str, owners: Mapping[int, ast.stmt], tests: Sequence[TestResult]) -> Runners:
    found: Runners = defaultdict(set)
    for number, test in enumerate(tests):
        for line in test.coverage[path].numbers if path in test.coverage else ():
            if line in owners:
                found[owners[line]].add(number)
    return found


def _fill_in(holder: ast.AST, unmarked: set[ast.stmt], passed: Runners) -> None:
    """A statement ran whenever the next in its block did, or one inside it. Failing that, the one before."""
    for block in blocks(holder):
        following: set[int] = set()
        for position, statement in reversed(list(enumerate(block))):
            _fill_in(statement, unmarked, passed)
            if statement in unmarked:
                inner = (passed[each[0]] for each in blocks(statement))
                before = block[position - 1] if position else holder
                earlier = passed[before] if isinstance(before, ast.stmt) else set()
                passed[statement] |= following.union(*inner) or earlier
            following = passed.get(statement) or following
