"""What a small model is shown of real code, and what becomes of its diffs."""

from textwrap import dedent
from threading import Event

import pytest

from genesis_cluster.base.token_counts import prompt_tokens
from genesis_cluster.core.proposers.rewrite.failure_text import brief_failure
from genesis_cluster.core.proposers.rewrite.proposer import Rewriter
from genesis_cluster.internal.model_pb2 import Sample
from genesis_cluster.internal.testing_pb2 import Location
from tests.proposers.rewrite.test_rewriter import Scripted, exhaust, problem_for, results

CALC = b'''\
class Calc:
    def add(
        self, a: int, b: int = 0
    ) -> int:
        """The sum."""
        total = a - b  # noqa
        # Never below zero.
        total = max(total, 0)
        return total
'''
RAN = [6, 8, 9]
FIXED = CALC.replace(b"a - b  # noqa", b"a + b")


def diff(*lines):
    return "\n".join(["```diff", "--- a/calc.py", "+++ b/calc.py", "@@ -5 +5 @@", *lines, "```"])


@pytest.mark.parametrize(
    "reply",
    [
        "        total = a + b ",
        diff("- total = a-b", "+ total = a + b"),
        diff("-total = a - b", "-total = max(total, 0)", "+total = a + b", "+total = max(total, 0)"),
    ],
)
def test_a_diff_is_placed_by_its_text_and_keeps_the_comments_between_its_lines(reply):
    assert results(problem_for(CALC, [6]), reply)[0] == FIXED


def test_suspects_are_named_in_turn_after_the_same_words():
    model = Scripted()
    exhaust(problem_for(CALC, RAN), model)
    asked = [p.turns[1].text.partition("This line is wrong:\n") for p in model.prompts if p.name == "diff"]
    assert len({before for before, _, _ in asked}) == 1
    assert {after.split("\n")[0] for *_, after in asked} >= {"return total", "total = max(total, 0)"}


def test_of_two_lines_alike_the_one_that_was_named_changes():
    source = b"def add(a):\n    if a:\n        return a\n    else:\n        return a\n"
    assert results(problem_for(source, [5]), "        return -a")[0] == source[:-2] + b"-a\n"


def test_a_diff_may_indent_and_add():
    reply = diff("-  return total", "+  if total:", "+      return total", "+  return None")
    expected = b"        if total:\n            return total\n        return None\n"
    assert results(problem_for(CALC, RAN), reply)[0] == CALC.replace(b"        return total\n", expected)


def test_a_replacement_is_also_tried_as_an_addition_which_counts_as_blind():
    problem, reply = problem_for(CALC, [9]), "        total += 1"
    candidates = Rewriter(problem, Scripted(reply)).propose(8, Event())
    assert [candidate.blind for candidate in candidates] == [False, True, True]
    assert results(problem, reply)[1] == CALC.replace(b"return", b"total += 1\n        return")


def test_each_hunk_is_also_tried_alone():
    reply = diff("- total = a - b", "+ total = a + b", "- return total", "+ return -total")
    both, *others = results(problem_for(CALC, RAN), reply)
    assert both == FIXED.replace(b"return ", b"return -") and FIXED in others


@pytest.mark.parametrize(
    "reply",
    [
        diff("- total = a * b", "+ total = a + b"),
        "        total = a +",
        "        total = a - b  # noqa",
        "",
        Sample(text="        total = a", truncated=True),
    ],
)
def test_a_diff_that_is_of_other_code_invalid_idle_empty_or_cut_off_gives_nothing(reply):
    assert results(problem_for(CALC, [6]), reply) == []


def test_a_small_model_sees_code_without_comments_or_types_and_the_recorded_values():
    model, asked = Scripted(), []

    def record(path, lines):
        asked.append((path, set(lines)))
        return {6: {"a": "1", "b": "2", "self": "<calc.Calc object at 0x1>"}, 8: {"total": "-1"}}

    rewriter = Rewriter(problem_for(CALC, RAN), model, record)
    rewriter.propose(8, Event())
    rewriter.propose(8, Event())
    assert "def add(self, a, b=0):" in model.asked(0) and "Never below" not in model.asked(0)
    assert "Values in that test:\na = 1\nb = 2\ntotal = -1\n" in model.asked(0)
    [(path, lines)] = asked
    assert path == "calc.py" and lines >= set(RAN)


def test_of_a_long_function_it_sees_the_suspect_in_the_blocks_that_hold_it():
    filler = "".join(f"        v{n} = {n}\n" for n in range(150))
    source = f"def add(a, b):\n    if a:\n{filler}        return a - b\n{filler}".encode()
    model = Scripted("        return a + b")
    [first, *_] = Rewriter(problem_for(source, [153]), model).propose(8, Event())
    assert "def add(a, b):\n    if a:\n        ...\n" in model.asked(0)
    assert prompt_tokens(model.prompts[0]) < 500
    assert [edit.replacement for edit in first.edits] == [b"        return a + b"]


def test_a_long_table_is_shown_a_few_rows_at_a_time():
    rows = "".join(f"    'word{n}': {n},\n" for n in range(200))
    model = Scripted(*["    'word0': 1,"] * 20)
    assert any(exhaust(problem_for(f"TABLE = {{\n{rows}}}\n".encode(), [1]), model))
    first, *_ = (prompt.turns[1].text for prompt in model.prompts if prompt.name == "diff")
    assert "TABLE = {\n    'word0'" in first and "word40" not in first


def test_it_sees_only_the_part_of_the_test_that_led_to_the_failure():
    test = '''\
        @mark.parametrize("n", [1, 2, 3])
        def test_add(n: int) -> None:
            """Adds."""
            got = add(0, 0)
            with raises(TypeError):
                add()
            unused = 5
            reset()
            got = add(n, 2)
            assert got == 3
    '''
    problem, model = problem_for(CALC, RAN), Scripted()
    problem.files["test_calc.py"] = dedent(test).encode()
    problem.survey.tests[0].traceback.append(Location(path="test_calc.py", line=10))
    Rewriter(problem, model).propose(8, Event())
    assert "```\ndef test_add(n):\n    reset()\n    got = add(n, 2)\n    assert got == 3\n```" in model.asked(
        0
    )


def test_it_sees_the_call_whose_exception_the_failed_assertion_examines():
    test = "def test_add():\n    with raises(TypeError) as caught:\n        add()\n    assert caught.value"
    problem, model = problem_for(CALC, RAN), Scripted()
    problem.files["test_calc.py"] = test.encode()
    problem.survey.tests[0].traceback.append(Location(path="test_calc.py", line=4))
    Rewriter(problem, model).propose(8, Event())
    assert test in model.asked(0)


@pytest.mark.parametrize(
    ("message", "brief"),
    [
        ("AssertionError: assert 1 == 2\n +  where 1 = f()", "It gives 1 instead of 2"),
        ("assert 'a...b' == 'c'\n\n  - c\n  ? ^\n  + axb", "assert 'a...b' == 'c'\n  - c\n  + axb"),
        ("KeyError: 'a'", "KeyError: 'a'"),
    ],
)
def test_a_failure_is_told_briefly(message, brief):
    assert brief_failure(message, "assert f() == 2") == brief


def test_the_expected_value_may_stand_on_the_left():
    assert brief_failure("assert 2 == 1", "assert 2 == f()") == "It gives 1 instead of 2"


def test_a_constant_that_the_function_reads_is_shown_too():
    source = b"STEP = 2\nOTHER = 3\n\n\ndef add(a):\n    return a + STEP\n"
    model = Scripted()
    exhaust(problem_for(source, [6]), model)
    assert "```python\nSTEP = 2\ndef add(a):" in next(
        p.turns[1].text for p in model.prompts if p.name == "diff"
    )
