from dataclasses import replace
from threading import Event

import pytest

from genesis_cluster.base.token_counts import estimate_tokens
from genesis_cluster.core.ports import Problem
from genesis_cluster.core.proposers.rewrite.fitting import MARKER
from genesis_cluster.core.proposers.rewrite.proposer import Rewriter
from genesis_cluster.errors import CapabilityFault, DeterministicFault
from genesis_cluster.internal.model_pb2 import Completion, Role, Sample
from genesis_cluster.internal.search_pb2 import Trial
from genesis_cluster.internal.testing_pb2 import (
    OUTCOME_FAILED,
    Acceptance,
    Lines,
    Location,
    TestReport,
    TestResult,
)
from genesis_cluster.stored.goal_pb2 import Policy

ADD = b'def add(a, b):\n    """The sum."""\n    return a - b\n'
FIXED = ADD.replace(b"-", b"+")
TEST = b"from calc import add\n\n\ndef test_add():\n    assert add(1, 2) == 3\n"


class Scripted:
    def __init__(self, *replies, context_tokens=4096):
        self.replies = list(replies)
        self.context_tokens = context_tokens
        self.prompts = []

    def complete(self, prompt, cancel, on_text=None):
        self.prompts.append(prompt)
        reply = self.replies.pop(0) if self.replies else "I do not know."
        if isinstance(reply, Exception):
            raise reply
        return Completion(samples=[reply if isinstance(reply, Sample) else Sample(text=reply)])

    def asked(self, index):
        return self.prompts[index].turns[1].text

    def fixes(self):
        return [prompt.turns[1].text for prompt in self.prompts if prompt.name == "fix"]

    def prefills(self):
        return [turn.text for p in self.prompts for turn in p.turns if turn.role == Role.ROLE_ASSISTANT]


def problem_for(source=ADD, ran=(3,), message="assert -1 == 3"):
    test = TestResult(
        id="test_calc.py::test_add", outcome=OUTCOME_FAILED, path="test_calc.py", message=message
    )
    if ran:
        test.coverage["calc.py"].CopyFrom(Lines(numbers=ran))
    acceptance = Acceptance(targets=[test.id], frozen_paths=["test_calc.py"])
    return Problem("", {"calc.py": source, "test_calc.py": TEST}, acceptance, TestReport(tests=[test]), 0)


def infill_first(problem):
    return replace(problem, policy=Policy(prompts={"infill": 3}))


def results(problem, reply, path="calc.py"):
    patched = []
    for candidate in Rewriter(problem, Scripted(reply)).propose(8, Event()):
        data = problem.files.get(path, b"")
        for edit in reversed(candidate.edits):
            assert edit.path == path
            data = data[: edit.start] + edit.replacement + data[edit.end :]
        patched.append(data)
    return patched


def edit(search, replace, path=""):
    return f"{path}\n<<<<<<< SEARCH\n{search}\n=======\n{replace}\n>>>>>>> REPLACE\n"


@pytest.mark.parametrize(
    "reply",
    [
        "def add(a, b):\n    return a + b",
        "Here's the fix:\ndef add(a, b):\n  return a + b\nIt's right now.",
        "```python\n    def add(a, b):\n        'Adds.'\n        return a + b\n```",
        "```python\ndef add(a, b):\n    return a + b\n\nprint(add(1, 2))",
        "<think>```\ndef add(): 1\n```</think>```py\ndef add(a, b):\n    return a + b\n```\n```\n3\n```",
        Sample(
            text="```\ndef add(a, b):\n    return a + b\n```\nOr:\n```\ndef add(a, b):\n    a", truncated=True
        ),
        "\n    return a + b",
        "\n\nreturn a + b",
        Sample(text="\n    return a + b\n\ndef test_add():\n    assert add(1,", truncated=True),
        edit("    return a - b", "    return a + b", "calc.py"),
        edit("return a - b", "return a + b"),
        edit("a - b", "a + b", "In `calc.py`:\n```python"),
    ],
)
def test_replies_of_many_shapes_give_the_same_small_patch(reply):
    assert results(problem_for(), reply)[0] == FIXED


@pytest.mark.parametrize(
    ("source", "line"),
    [
        (ADD.replace(b"\n", b"\r\n"), 3),
        (ADD.replace(b"\n", b"  \r\n", 1), 3),
        (b"\xef\xbb\xbf" + ADD, 3),
        (b"# coding: cp1252\n" + ADD.replace(b"sum", b"\x80 sum"), 4),
        (ADD.replace(b"    ", b"\t"), 3),
        (ADD.rstrip(), 3),
    ],
)
def test_every_other_byte_stays(source, line):
    reply = "def add(a, b):\n    return a + b"
    assert results(problem_for(source, [line]), reply) == [source.replace(b"a - b", b"a + b")]


def test_a_method_brings_the_imports_and_functions_that_it_uses():
    source = b"import os\n\n\nclass Calc:\n    @cached\n    def add(self, a):\n        return a\n"
    reply = "import math, sys\ndef up(a):\n  return math.ceil(a)\ndef unused(): pass\n"
    reply += "def add(self, a):\n  return up(a), '''x\n y'''"
    assert results(problem_for(source, [7]), reply) == [
        b"import os\nimport math\n\n\ndef up(a):\n    return math.ceil(a)\n\n\n"
        b"class Calc:\n    @cached\n    def add(self, a):\n        return up(a), '''x\n y'''\n"
    ]


def test_a_whole_file_may_fix_something_other_than_the_suspect():
    source = b"STEP = 2\n\n\ndef add(a):\n    return a + STEP\n"
    fixed = source.replace(b"2", b"1")
    assert results(problem_for(source, [5]), f"```python\n{fixed.decode()}```") == [fixed]


def test_a_module_level_statement_is_rewritten():
    assert results(problem_for(b"A = 1\nB = 2  \n", [1]), "A = 3") == [b"A = 3\nB = 2  \n"]


def test_a_syntax_error_is_repaired():
    problem = problem_for(FIXED.replace(b"):", b")"), (), 'File "calc.py", line 1\nSyntaxError')
    assert results(problem, f"```python\n{FIXED.decode()}```") == [FIXED]


def test_another_language_is_reached_through_the_names_in_its_tests():
    files = {
        "a.js": b"let x\n",
        "lib.js": b"function total(a, b) {\r\n\treturn a - b\r\n}",
        "t.js": b"total(1, 2)",
    }
    survey = TestReport(tests=[TestResult(id="all", outcome=OUTCOME_FAILED, message="t.js:1 failed")])
    problem = Problem("", files, Acceptance(targets=["all"], frozen_paths=["t.js"]), survey, 0)
    reply = edit("  return a - b", "  return a + b")
    assert results(problem, reply, "lib.js") == [files["lib.js"].replace(b"-", b"+")]


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (edit("b", "c"), "more than once"),
        (edit("retur", "x"), "is not in calc.py"),
        (edit("a - b", "a + b", "other.py"), "no file other.py"),
        (edit("== 3", "== -1", "test_calc.py"), "may not be changed"),
        (edit("", "x = 1", "../out.py"), "name a new one"),
        (edit("a - b", "a +"), "not valid Python"),
        ("<<<<<<< SEARCH\na - b", "lacks its"),
        (ADD.decode(), "same code"),
        (Sample(text="\n    a += b\n    return a", truncated=True), "cut off"),
        (Sample(text="```python\ndef add(a, b):\n    return a", truncated=True), "cut off"),
    ],
)
def test_the_model_is_told_why_a_reply_was_not_used(reply, reason):
    model = Scripted(*[reply] * 20)
    assert not any(exhaust(problem_for(), model))
    assert reason in model.fixes()[1]


def exhaust(problem, model):
    rewriter = Rewriter(problem, model)
    return list(iter(lambda: rewriter.propose(8, Event()), None))


def test_a_small_model_starts_afresh_and_is_then_told_how_that_failed():
    wrong = "\n    return a * b"
    model = Scripted(*[wrong] * 20)
    rewriter = Rewriter(problem_for(), model)
    [candidate] = rewriter.propose(8, Event())
    rewriter.observe(candidate, Trial(test="test_add", message="assert 2 == 3"))
    assert not any(iter(lambda: rewriter.propose(8, Event()), None))
    assert "The sum." in model.prefills()[0] and "a - b" not in str(model.prompts[0])
    assert any("<FILL>" in prompt.turns[1].text for prompt in model.prompts)
    told = ("add(1, 2) == 3", "gives -1 instead of 3", "a - b", "a * b", "assert 2 == 3")
    assert all(part in model.fixes()[0] for part in told)
    assert any(prefill.endswith('"""See above."""') for prefill in model.prefills())


def test_a_large_model_sees_the_bug_first_and_writes_its_whole_reply():
    model = Scripted(context_tokens=100_000)
    exhaust(problem_for(), model)
    assert "a - b" in model.asked(0)
    assert not model.prefills() and not any(prompt.stop for prompt in model.prompts)


@pytest.mark.parametrize("first", [f"```python\n{FIXED.decode()}", DeterministicFault("refused", "no")])
def test_replies_are_no_longer_started_once_a_server_ignores_or_refuses_that(first):
    model = Scripted(first, FIXED.decode())
    assert sum(map(len, exhaust(problem_for(), model))) == 1
    assert model.prefills() == ['```python\ndef add(a, b):\n    """The sum."""']
    assert model.prompts[0].stop and not model.prompts[1].stop


def long_function(statement, padding=60):
    filler = "".join(f"    v{n} = {n}\n" for n in range(padding))
    return f"def add(a, b):\n{filler}    {statement}\n{filler}".encode()


@pytest.mark.parametrize("padding", [10, 60])
@pytest.mark.parametrize(
    ("statement", "reply", "expected"),
    [
        ("return a - b  # why", " a + b", "return a + b  # why"),
        ("return a - b", "`a + b`", "return a + b"),
        ("return a - b", "Here:\n```python\nreturn a + b\n```", "return a + b"),
        ("a += (\n        b\n    )", " abs(b)", "a += abs(b)"),
        ("a.append(b)", "(b, 1)", "a.append(b, 1)"),
        ("if a:  # why\n        # how\n        pass", " b:", "if b:  # why\n        # how\n        pass"),
        ("for c in a:\n        pass", "b", "for c in b:\n        pass"),
    ],
)
def test_a_long_function_is_asked_about_one_expression(statement, reply, expected, padding):
    problem = problem_for(long_function(statement, padding), [padding + 2])
    assert results(infill_first(problem), reply) == [long_function(expected, padding)]


def test_an_infill_prompt_is_short_and_hides_the_suspect():
    model = Scripted()
    Rewriter(infill_first(problem_for(long_function("return a - b"), [62])), model).propose(8, Event())
    [prompt], asked = model.prompts, model.asked(0)
    assert "def add(a, b):" in asked and "return <FILL>" in asked
    assert "a - b" not in asked and "v30" not in asked
    assert model.prefills()[0].endswith("v59 = 59\n    return")
    assert prompt.samples > 1 and prompt.max_output_tokens < 64 and prompt.stop == ["\n"]


@pytest.mark.parametrize("reply", ["", " <FILL>", " a - b", Sample(text=" a", truncated=True)])
def test_an_infill_that_is_empty_unchanged_or_cut_off_is_dropped(reply):
    assert results(infill_first(problem_for(long_function("return a - b"), [62])), reply) == []


def test_a_whole_function_is_taken_in_answer_to_an_infill():
    fixed = long_function("return a + b", 10)
    problem = infill_first(problem_for(long_function("return a - b", 10), [12]))
    assert results(problem, fixed.decode()) == [fixed]


def test_the_test_is_shown_with_its_setup_and_only_the_assertion_that_failed():
    problem = problem_for()
    problem.files["test_calc.py"] = b"def test_add():\n  x = 1\n  assert held\n  assert broke\n  later()\n"
    problem.survey.tests[0].traceback.append(Location(path="test_calc.py", line=4))
    model = Scripted(context_tokens=100_000)
    exhaust(problem, model)
    assert "def test_add():\n  x = 1\n  assert broke\n```" in model.fixes()[0]


def test_a_long_prompt_is_trimmed_visibly_and_keeps_the_code():
    model = Scripted(context_tokens=512)
    exhaust(problem_for(message="start " + "noise " * 5000 + "end"), model)
    assert all(part in model.fixes()[0] for part in (MARKER, "start", "end", "a - b"))
    for prompt in model.prompts:
        assert sum(estimate_tokens(turn.text) for turn in prompt.turns) + prompt.max_output_tokens < 512


def test_code_too_long_to_rewrite_is_beyond_the_model_once_its_excerpts_have_failed():
    source = b"def add(a, b):\n" + b"    a = a + 1234567890\n" * 60
    model = Scripted(context_tokens=1024)
    with pytest.raises(CapabilityFault):
        exhaust(problem_for(source), model)
    assert model.prompts and {prompt.name for prompt in model.prompts} == {"diff", "infill"}


def test_quotes_that_a_model_repeats_after_the_docstring_are_dropped():
    model = Scripted('"""\n    return a + b')
    assert sum(map(len, exhaust(problem_for(), model))) == 1 and len(model.prefills()) > 1


def test_replies_that_were_all_cut_off_get_more_room():
    whole, cut = (Scripted(Sample(text="\n    total = a", truncated=flag)) for flag in (False, True))
    for model in (whole, cut):
        exhaust(problem_for(), model)
    second = [[p for p in model.prompts if p.name == "afresh"][1] for model in (whole, cut)]
    assert second[1].max_output_tokens == 2 * second[0].max_output_tokens
