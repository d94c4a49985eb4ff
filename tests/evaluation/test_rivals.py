import ast

import pytest

from genesis_cluster.core.evaluation.rivals.comparison import compare
from genesis_cluster.core.evaluation.rivals.examples import examples_of, unmet
from genesis_cluster.core.evaluation.rivals.standings import Contest, RankedCandidate
from genesis_cluster.core.sandbox.probe.variations import vary
from genesis_cluster.core.sandbox.replay import Answer, Case
from genesis_cluster.internal.evaluation_pb2 import CompareRequest, PassingCandidate
from genesis_cluster.v1.goal_pb2 import Status
from genesis_cluster.v1.workspace_pb2 import Changes, FileState

HEADER = "import unittest\nfrom m import *\nclass T(unittest.TestCase):\n    def test_it(self):\n        "
ADD = "def add(a, b):\n    return a - b\n"


@pytest.fixture
def contest(project):
    """Compares versions of `m.py`, each a replacement for `old` and its likelihood. Best first."""

    def run(source, test, old, rivals, command="python -m unittest", evidence_seconds=0):
        made = project(
            {"m.py": source, "test_m.py": HEADER + test}, command, evidence_seconds=evidence_seconds
        )
        request = CompareRequest(workspace=made.suite.workspace, baseline=made.baseline)
        if evidence_seconds:
            request.survey.CopyFrom(made.suite.survey(made.baseline))
        for new, likelihood in rivals.items():
            changes = Changes(after=[FileState(path="m.py", content=source.replace(old, new).encode())])
            request.rivals.append(
                PassingCandidate(changes=changes, blind=True, likelihood=likelihood, summary=new)
            )
        standings = compare(made.suite, request).standings
        return [(list(rivals)[standing.rival], list(standing.doubts)) for standing in standings]

    return run


def test_only_a_credible_rival_casts_doubt(contest):
    rivals = {"a | b": 0.1, "a + b": 0.6, "b + a": 0.55}
    best, equivalent, (_, doubts) = contest(ADD, "assert add(1, 2) == 3", "a - b", rivals, "python -m pytest")
    assert (best, equivalent) == (("a + b", []), ("b + a", []))
    [doubt] = doubts
    assert doubt.startswith("another passing patch (a + b) disagrees on add(")


def test_methods_are_compared_by_what_they_leave_behind(contest):
    source = "class Tally:\n    def __init__(self): self.n = 2\n    def bump(self, by): self.n -= by\n"
    test = "t = Tally(); t.bump(2); assert t.n == 4"
    (_, [doubt]), _ = contest(source, test, "-=", {"+=": 0.5, "*=": 0.5})
    assert "Tally.bump(Tally(n=2), 3): it gives None, leaving Tally(n=6), 3 where" in doubt


def test_edits_in_different_places_are_compared_through_their_caller(contest):
    source = "RATE = 2\ndef _fee(n): return n * RATE\ndef price(n): return _fee(n) + 1\n"
    rivals = {source.replace("= 2", "= 3"): 0.5, source.replace("+ 1", "+ 2"): 0.4}
    (_, [doubt]), _ = contest(source, "assert price(1) == 4", source, rivals)
    assert "disagrees on price(2): it gives 6 where this one gives 7" in doubt


LEDGER = """\
import threading
class Ledger:
    def __init__(self):
        self.lock, self.lines = threading.Lock(), []
    def add(self, name, cents):
        self.lines.append(f"{name} {cents}" if cents > 0 and name else "void")
    def names(self):
        return [line.split()[0] for line in self.lines]
"""
REFUND = "book = Ledger(); book.add('ink', -5); assert book.lines == ['ink -5']"


def test_objects_that_cannot_be_copied_are_compared_through_varied_tests(contest):
    rivals = {"cents != 0": 0.5, "cents < 0": 0.5}
    (_, [doubt]), _ = contest(LEDGER, REFUND, "cents > 0", rivals, evidence_seconds=3)
    assert "disagrees on `book.lines` with 1 in place of -5" in doubt


def test_a_blind_edit_may_not_change_what_a_passing_test_does(contest):
    unnamed = (
        "\n    def test_unnamed(self):\n        book = Ledger(); book.add('', 5); assert len(book.lines) == 1"
    )
    rivals = {"cents > 0 or name": 0.6, "cents != 0 and name": 0.3}
    best, (_, doubts) = contest(LEDGER, REFUND + unnamed, "cents > 0 and name", rivals, evidence_seconds=3)
    assert best == ("cents != 0 and name", [])
    assert doubts[0].startswith("the patch also changes what a passing test does")
    assert "test_m.py::T::test_unnamed" in doubts[0]


@pytest.mark.long
def test_a_timestamp_is_not_taken_for_the_patchs_doing(contest):
    source = "import time\ntime.sleep(1)\ndef stamp(n):\n    return n - 1 if n else 0, int(time.time())\n"
    tests = "assert stamp(1)[0] == 2\n    def test_zero(self):\n        assert len(str(stamp(0))) > 5"
    assert contest(source, tests, "n - 1", {"n + 1": 0.5}, evidence_seconds=3) == [("n + 1", [])]


def test_a_blind_edit_that_cannot_be_explored_is_doubted(contest):
    [(_, [doubt])] = contest(
        "def port(): return 80\n", "assert port() > 80", "80", {"81": 0.5}, evidence_seconds=3
    )
    assert "could not be tried on any input" in doubt


def test_a_docstring_example_outweighs_likelihood(contest):
    source = 'def area(w, h):\n    """\n    >>> area(3, 4)\n    12\n    """\n    return w - h\n'
    assert contest(source, "assert area(2, 2) == 4", "w - h", {"w + h": 0.6, "w * h": 0.1})[0] == (
        "w * h",
        [],
    )
    [(_, doubts)] = contest(source, "assert area(2, 2) == 4", "w - h", {"w + h": 0.6})
    assert doubts == ["a docstring says that area(3, 4) gives 12, but with the patch it gives 7"]


def test_a_patch_that_hangs_near_the_tests_is_doubted(contest):
    source = "def steps(n):\n    k = 0\n    while n > 0:\n        n -= 3; k += 1\n    return k\n"
    rivals = {"n != 1": 0.6, "n > 3": 0.5}
    (best, _), (_, doubts) = contest(source, "assert steps(4) == 1", "n > 0", rivals)
    assert best == "n > 3"
    assert doubts[0].startswith("with the patch steps(5) hangs, though it gave an answer before")


@pytest.mark.parametrize(
    "unsteady",
    ["__import__('random').random()", "open('log', 'w').close()", "__import__('time').time_ns()"],
)
def test_chance_and_side_effects_cast_no_doubt(contest, unsteady):
    source = f"def add(a, b):\n    return a - b, {unsteady}\n"
    standings = contest(source, "assert add(1, 2)[0] == 3", "a - b", {"a + b": 0.5, "a | b": 0.5})
    assert standings == [("a + b", []), ("a | b", [])]


def test_a_comparison_that_learns_nothing_leaves_the_order_by_likelihood(contest):
    rivals = {"a | b": 0.5, "__import__('os')._exit(a)": 0.6, "a + b": 0.55}
    standings = contest(ADD, "assert add(1, 2) == 3", "a - b", rivals)
    assert standings == [(new, []) for new in sorted(rivals, key=rivals.get, reverse=True)]


def test_a_doubt_needs_review_unless_a_hidden_target_answers_it(project):
    made = project({"m.py": ADD, "test_m.py": HEADER + "assert add(1, 2) == 3"}, "python -m unittest")

    def judge(hidden=None):
        handle = hidden and made.hold({"test_hidden.py": HEADER + hidden})
        return made.judge({"m.py": ADD.replace("-", "+")}, doubts=["a rival disagrees"], hidden_tests=handle)

    for verdict in (judge(), judge("assert add(1, 0) == 1")):
        assert (verdict.status, verdict.reasons) == (Status.STATUS_NEEDS_REVIEW, ["a rival disagrees"])
        assert not verdict.improvable
    assert judge("assert add(3, 3) == 6").status == Status.STATUS_VERIFIED


@pytest.mark.parametrize(
    ("docstring", "expected"),
    [
        (">>> f([1])\n(1, 'a')", [("f([1])", "(1, 'a')")]),
        ("f(1) == 2\nf(2) -> [3].\nf('x')  # => True", [("f(1)", "2"), ("f(2)", "[3]"), ("f('x')", "True")]),
        ("f(n) returns the sum\nhalf(2) == 1\n>>> print(f(1))\n2", []),
        (">>> f(1)  # doctest: +SKIP\n2", []),
    ],
)
def test_examples_are_read_from_docstrings(docstring, expected):
    [function] = ast.parse(f"def f(): {docstring!r}").body
    assert [(each.expression, each.expected.text) for each in examples_of("m.py", function)] == expected


@pytest.mark.parametrize(
    ("expected", "patched", "unpatched", "counts"),
    [
        ("3", "4", "5", True),
        ("3", "4", "4", False),
        ("3", "[1, 3]", "[1]", False),
        ("0.33", "0.333333333", "1", False),
        ("0.33", "0.34", "1", True),
    ],
)
def test_an_example_counts_only_if_it_deserves_belief(expected, patched, unpatched, counts):
    case = Case(
        "f()", {0: Answer("gives", patched), 1: Answer("gives", unpatched)}, Answer("gives", expected)
    )
    assert unmet(case, 0) == counts


def test_variations_keep_what_holds_for_every_tested_input():
    seen = [{0: [1, 4, 9], 1: 2, "tag": "ab"}, {0: [2, 3, 5, 8, 13], 1: 1, "tag": "cab"}]
    derived = vary(seen, 50)
    assert len(derived) == 50
    assert derived == vary(seen, 50)
    for arguments in derived:
        items, index, tag = arguments.values()
        assert arguments not in seen
        assert items == sorted(set(items)) and items[0] >= 1
        assert 1 <= index < len(items)
        assert len(tag) >= 2 and set(tag) <= set("abc")


def test_long_answers_are_shown_where_they_differ():
    rivals = [RankedCandidate(at, f"edit {at}", 1, blind=True) for at in range(2)]
    answers = {at: Answer("gives", "-" * 300 + end) for at, end in enumerate(("left", "right"))}
    [doubt] = Contest(rivals, [Case("f(1)", answers)], [], must_explore=False).standings()[0].doubts
    assert "-right where this one gives …" in doubt and doubt.endswith("-left; add a test for it")
