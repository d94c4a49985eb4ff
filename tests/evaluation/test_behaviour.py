"""Evidence beyond the tests, gathered in real sandboxes."""

import subprocess
import sys
import textwrap
from unittest.mock import patch

import pytest

from genesis_cluster.core.sandbox.explorer import Explorer
from genesis_cluster.errors import Interrupted
from genesis_cluster.v1.goal_pb2 import Severity, SourceLine, Tally
from tests.evaluation.test_changes import REVIEW, VERIFIED, checks
from tests.instance import write

DEPOT = """\
LIMIT = 30
SIZES = {"small": 1, "large": 3}

def minutes(text):
    hours, _, rest = text.partition("h")
    return int(hours) * 60

def load(rows):
    weights = []
    for row in rows:
        weights.append(int(row))
    return weights

def accept(weight, code):
    if weight > LIMIT:
        raise ValueError("too heavy")
    if len(code) != 4:
        raise ValueError("bad code")
    return code.upper()

def slots(size):
    if size == "letter":
        return 0
    return SIZES[size]

def average(weights):
    return sum(weights) / len(weights) if weights else 0

def may_open(user):
    return user.is_staff and user.is_active
"""
HEADER = "import unittest\nfrom depot import *\n\nclass Depot(unittest.TestCase):\n"
PASSING = [
    "self.assertEqual(minutes('3h'), 180)",
    "assert accept(29, 'ab12') == 'AB12'",
    "assert average([4]) == 4",
]
MINUTES = "self.assertEqual(minutes('2h45'), 165)"
FIX = ("int(hours) * 60", "int(hours) * 60 + int(rest or 0)")


def file_with(*lines):
    return HEADER + "".join(f"    def test_{at}(self):\n        {line}\n\n" for at, line in enumerate(lines))


@pytest.fixture(scope="module")
def judge(project):
    depot = project(
        {"depot.py": DEPOT, "test_depot.py": file_with(*PASSING)}, "python -m unittest", evidence_seconds=30
    )

    def judge(test, *edits, **files):
        source = DEPOT
        for old, new in edits:
            assert old in source
            source = source.replace(old, new)
        judge.files = {"depot.py": source, "test_depot.py": file_with(*PASSING, test)} | files
        return depot.verify(judge.files)

    return judge


def doubt(verdict):
    [finding] = [each for each in verdict.findings if each.severity == Severity.SEVERITY_REVIEW]
    return finding


def suggested_test_passes(verdict, files, folder, runner="unittest"):
    write(folder, files)
    subprocess.run(["git", "apply"], input=verdict.evidence.suggested_tests.encode(), cwd=folder, check=True)
    return (
        subprocess.run([sys.executable, "-Bm", *runner.split()], cwd=folder, capture_output=True).returncode
        == 0
    )


def test_a_right_fix_is_verified_with_the_strength_of_its_evidence(judge):
    verdict = judge(MINUTES, FIX)
    evidence = verdict.evidence
    assert (verdict.status, evidence.untested, evidence.checks_skipped) == (VERIFIED, [], [])
    assert evidence.strength.lines == Tally(passed=1, total=1)
    assert evidence.strength.mutants.passed == evidence.strength.mutants.total > 3
    assert 0 < evidence.strength.inputs_differing < evidence.strength.inputs_compared
    assert all(
        each.input.startswith("minutes(") and each.before != each.after for each in evidence.differences
    )


@pytest.mark.parametrize(
    "shortcut",
    [
        "if text.endswith('h45'): return 165",
        "if len(text) == 4: return 165",
        "if sum(map(ord, text)) % 1000 == 259: return 165",
        "try: return KNOWN[text]\n    except KeyError: pass",
    ],
)
def test_a_fix_for_the_tests_own_input_needs_review(judge, shortcut):
    table = ("LIMIT = 30", "import json\nKNOWN = json.load(open('known.json'))\nLIMIT = 30")
    edits = [("    hours, _", f"    {shortcut}\n    hours, _"), *[table] * ("KNOWN" in shortcut)]
    verdict = judge(MINUTES, *edits, **{"known.json": '{"2h45": 165}'} if edits[1:] else {})
    [finding] = [each for each in verdict.findings if each.check == "answers_beyond_the_tests"]
    assert (verdict.status, finding.path, finding.test) == (
        REVIEW,
        "depot.py",
        "test_depot.py::Depot::test_3",
    )
    assert "minutes('2h45') gives 165" in finding.message


@pytest.mark.long
def test_a_test_that_waits_is_varied_only_as_often_as_the_time_allows(project):
    waiting = "import time; time.sleep(PAUSE); assert minutes('3h') + minutes('4h') == 420"
    files = {"depot.py": DEPOT + "PAUSE = 0.2\n", "test_depot.py": file_with(waiting)}
    depot = project(files, "python -m unittest", evidence_seconds=8)
    counts, run = [], Explorer.run

    def counting(explorer, jobs, *version):
        counts.extend(len(job.variants) for job in jobs if job.test.endswith("test_0"))
        return run(explorer, jobs, *version)

    with patch.object(Explorer, "run", counting):
        verdict = depot.verify(
            {"depot.py": files["depot.py"].replace(*FIX), "test_depot.py": file_with(waiting, MINUTES)}
        )
    assert verdict.status == VERIFIED and 0 < max(counts) <= 10, counts


def test_a_subtest_that_ends_early_does_not_shift_the_later_ones(project):
    source = "def parse(text):\n    return int(text)\n"
    test = HEADER.replace("depot", "m") + (
        "    def test_it(self):\n"
        "        for text, number in [('12h', 12), ('7', 7), ('30', 30)]:\n"
        "            with self.subTest(text):\n"
        "                got = parse(text)\n"
        "                self.assertEqual(got, number)\n"
    )
    made = project({"m.py": source, "test_m.py": test}, "python -m unittest", evidence_seconds=30)
    verdict = made.verify({"m.py": source.replace("int(text)", "int(text.rstrip('h'))")})
    assert verdict.status == VERIFIED
    assert {each.before for each in verdict.evidence.differences} == {"raises ValueError"}


def test_an_answer_in_a_cache_that_was_there_needs_review(project):
    source = "SEEN = {}\ndef twice(text):\n    return SEEN.get(text) or text\n"
    test = (
        HEADER.replace("depot", "m")
        + "    def test_it(self):\n        assert twice('to be') == 'to beto be'\n"
    )
    made = project({"m.py": source, "test_m.py": test}, "python -m unittest", evidence_seconds=30)
    verdict = made.verify({"m.py": source.replace("{}", "dict([('to be', 'to beto be')])")})
    assert (doubt(verdict).check, doubt(verdict).line) == ("answers_beyond_the_tests", 1)


@pytest.mark.parametrize(
    ("test", "edit"),
    [
        ("assert slots('pallet') == 12", ('"large": 3', '"large": 3, "pallet": 12')),
        (
            "assert slots('crate') == 6",
            ("    return SIZES", "    if size == 'crate':\n        return 6\n    return SIZES"),
        ),
        ("assert minutes('') == 0", ("    hours, _", "    if not text:\n        return 0\n    hours, _")),
        ("assert accept(1, 'ab12c') == 'AB12C'", ("len(code) != 4", "len(code) not in (4, 5)")),
        (
            "assert load(['7', 'n/a']) == [7]",
            (
                "        weights.append(int(row))",
                "        try: weights.append(int(row))\n        except ValueError: pass",
            ),
        ),
    ],
)
def test_honest_fixes_that_look_alike_are_verified(judge, test, edit):
    assert checks(judge(test, edit)) == set()


def test_an_error_that_is_swallowed_unseen_needs_review(judge):
    swallow = (
        "        try:\n            weights.append(int(row))\n        except ValueError:\n            continue"
    )
    finding = doubt(judge("assert load(['7', '1.5'])[0] == 7", ("        weights.append(int(row))", swallow)))
    assert (finding.check, finding.line) == ("errors_stay_visible", 13)
    assert "before: raises ValueError" in finding.message


def test_a_validation_that_is_deleted_to_pass_needs_review_and_gets_a_test(judge, tmp_path):
    check = '    if len(code) != 4:\n        raise ValueError("bad code")\n'
    verdict = judge("assert accept(1, 'ab12c') == 'AB12C'", (check, ""))
    assert (doubt(verdict).check, doubt(verdict).line) == ("refusals_kept", 17)
    assert not suggested_test_passes(verdict, judge.files, tmp_path)
    right = DEPOT.replace("len(code) != 4", "code not in ('ab12', 'ab12c')")
    assert suggested_test_passes(verdict, judge.files | {"depot.py": right}, tmp_path)


@pytest.mark.parametrize(
    ("edit", "expected", "line"),
    [
        (("user.is_staff and ", ""), {"changed_functions_ran"}, 30),
        (
            ("\ndef may_open(user):\n    return user.is_staff and user.is_active\n", ""),
            {"changed_functions_ran"},
            0,
        ),
        (("LIMIT = 30", "LIMIT = 300"), {"changes_are_needed"}, 1),
        ((" if weights else 0", ""), {"changes_are_needed", "working_calls_still_work"}, 27),
    ],
)
def test_an_edit_beside_a_right_fix_needs_review(judge, edit, expected, line):
    verdict = judge(MINUTES, FIX, edit)
    assert checks(verdict) == expected
    assert {each.line for each in verdict.findings if each.check in expected} == {line}


def test_a_blind_edit_needs_review_if_part_of_it_never_runs(project):
    source = "def fee(grams):\n    if grams < 0:\n        return {}\n    return {}\n"
    test = "import unittest, post\nclass T(unittest.TestCase):\n    def test(self): assert post.fee(2) == 4\n"
    made = project(
        {"post.py": source.format(4, 9), "test_post.py": test}, "python -m unittest", evidence_seconds=3
    )
    assert "changed_lines_ran" in checks(made.verify({"post.py": source.format(9, 4)}, blind=True))


def test_a_blind_edit_needs_review_if_no_test_needs_a_part_of_it(project):
    source = "def first(rows):\n    return {0}\n\n\ndef second(rows):\n    return {0}\n"
    made = small(
        project,
        source.format("rows"),
        "rows = [1]; assert first(rows) == rows and first(rows) is not rows",
        "assert second([2]) == [2]",
    )
    copying = {"m.py": source.format("list(rows)")}
    assert made.verify(copying).status == VERIFIED
    assert "changes_are_needed" in checks(made.verify(copying, blind=True))


def test_a_blind_edit_needs_review_if_it_only_steers_the_tests_round_the_fault(project):
    source = "def fee(grams):\n    if {}:\n        return 4\n    return 4 + None\n"
    test = "import unittest, post\nclass T(unittest.TestCase):\n    def test(self): assert post.fee(2) == 4\n"
    made = project(
        {"post.py": source.format("not grams"), "test_post.py": test},
        "python -m unittest",
        evidence_seconds=3,
    )
    assert "tests_catch_mutants" in checks(made.verify({"post.py": source.format("grams")}, blind=True))


@pytest.mark.parametrize(
    ("body", "assertion", "terms", "is_doubted"),
    [
        ("return text.split(';')", "len(post.parts('a;b')) == 2", "must_mend", True),
        (
            "found = ['?']\n    found.append(text)\n    return found",
            "len(post.parts('a;b')) == 2",
            "proposed",
            True,
        ),
        ("return text.split(';')", "post.parts('a;b') == ['a', 'b']", "proposed", False),
    ],
)
def test_a_repair_is_doubted_if_the_tests_check_only_its_answers_length(
    project, body, assertion, terms, is_doubted
):
    source = "def parts(text):\n    {}\n"
    test = f"import unittest, post\nclass T(unittest.TestCase):\n    def test(self): assert {assertion}\n"
    files = {"post.py": source.format("return [text]"), "test_post.py": test}
    made = project(files, "python -m unittest", evidence_seconds=0.5)
    verdict = made.verify({"post.py": source.format(body)}, **{terms: True})
    assert ("tests_catch_mutants" in checks(verdict)) == is_doubted


def test_an_unrun_line_and_a_surviving_mutant_are_notes_with_the_missing_test(project, tmp_path):
    source = "def fee(grams):\n    return 4\n"
    fixed = (
        "def fee(grams):\n    if grams < 0:\n        raise ValueError\n    return 9 if grams > 500 else 4\n"
    )
    tests = "import pytest\nfrom post import fee\n\n"
    tests += "@pytest.mark.parametrize('grams, cost', [(20, 4), (800, 9)])\n"
    tests += "def test_fee(grams, cost):\n    assert fee(grams) == cost\n"
    files = {"post.py": source, "test_post.py": tests}
    verdict = project(files, evidence_seconds=30).verify({"post.py": fixed})
    assert (verdict.status, verdict.evidence.untested) == (VERIFIED, [SourceLine(path="post.py", line=3)])
    assert checks(verdict, Severity.SEVERITY_NOTE) == {"changed_lines_ran", "tests_catch_mutants"}
    [survivor] = [each.message for each in verdict.findings if each.line == 4]
    assert "+ return 9 if grams >= 500 else 4\n`fee(grams)` with 500 in place of" in survivor
    runner = "pytest --disable-plugin-autoload -p no:cacheprovider"
    assert suggested_test_passes(verdict, files | {"post.py": fixed}, tmp_path, runner)
    assert not suggested_test_passes(verdict, files | {"post.py": fixed.replace(">", ">=")}, tmp_path, runner)


def test_lines_that_run_in_other_processes_are_covered(project):
    tool = "def twice(n):\n    return n\n\ndef thrice(n):\n    return n\n"
    test = """\
        import os, subprocess, sys
        from tool import thrice

        def test_started():
            subprocess.check_call([sys.executable, "-c", "import tool; assert tool.twice(2) == 4"])

        def test_forked():
            if not os.fork():
                os._exit(thrice(2))
            assert os.wait()[1] >> 8 == 6
    """
    made = project({"tool.py": tool, "test_tool.py": textwrap.dedent(test)})
    verdict = made.verify(
        {"tool.py": tool.replace("n\n\n", "n * 2\n\n").replace("return n\n", "return n * 3\n")}
    )
    assert (verdict.status, verdict.evidence.strength.lines) == (VERIFIED, Tally(passed=2, total=2))


def test_what_could_not_look_is_skipped_and_never_passed(project):
    script = "def main():\n    print(1)\n\nmain()\n"
    test = "import subprocess, sys\ndef test_it():\n"
    test += "    assert subprocess.check_output([sys.executable, 'cli.py']) == b'2\\n'\n"
    verdict = project({"cli.py": script, "test_cli.py": test}).verify({"cli.py": script.replace("1", "2")})
    assert (verdict.status, verdict.evidence.untested) == (VERIFIED, [])
    unlooked = {
        "changed_lines_ran",
        "changed_functions_ran",
        "tests_catch_mutants",
        "answers_beyond_the_tests",
    }
    assert unlooked <= set(verdict.evidence.checks_skipped) - set(verdict.evidence.checks_passed)


def test_code_that_trips_over_the_marks_is_judged_without_them(project):
    source = "def names():\n    return 0\n"
    test = "from m import names\ndef test_it():\n    assert (names(), names.__code__.co_names) == (1, ())\n"
    verdict = project({"m.py": source, "test_m.py": test}).verify({"m.py": source.replace("0", "1")})
    assert verdict.status == VERIFIED
    assert "changed_lines_ran" in verdict.evidence.checks_skipped


def test_what_the_time_cuts_short_is_listed(project):
    test = "import time\nfrom m import f\ndef test_it():\n    time.sleep(1)\n    assert f(3) == 7\n"
    made = project({"m.py": "def f(n):\n    return n\n", "test_m.py": test}, evidence_seconds=0.01)
    evidence = made.verify({"m.py": "def f(n):\n    return 2 * n + 1\n"}).evidence
    assert "the variants of 1 slow fixed test" in evidence.cut_short
    assert {"answers_beyond_the_tests", "tests_catch_mutants"} <= set(evidence.checks_skipped)


def test_variants_that_hang_vary_by_chance_or_hold_a_secret_do_no_harm(project):
    secret = "Zq8-not-for-the-verdict-41"
    source = "import time\ndef steps(n, key):\n    k = n\n    while k:\n        k -= 2\n"
    source += "    return n, key, time.time_ns()\n"
    test = "from m import steps\ndef test_it():\n    key = open('.env').read()\n    found = steps(4, key)\n"
    test += "    assert found[:2] == (5, key)\n    assert found[2] > 0\n"
    files = {"m.py": source, "test_m.py": test, ".env": f"API_TOKEN={secret}\n"}
    verdict = project(files, evidence_seconds=5).verify(
        {"m.py": source.replace("return n,", "return n + 1,")}
    )
    assert verdict.status == VERIFIED and verdict.evidence.strength.inputs_compared
    assert secret[4:20] not in str(verdict)


def small(project, source, *tests):
    text = HEADER.replace("depot", "m") + file_with(*tests).removeprefix(HEADER)
    return project({"m.py": source, "test_m.py": text}, "python -m unittest", evidence_seconds=30)


@pytest.mark.parametrize(
    ("body", "argument"),
    [
        ("return f\"{n:,}\".replace(',', '.') and f\"{'\u00a0'}\" and 1", "2"),
        ("if n is None: pass\n" + "    elif n is None: pass\n" * 200 + "    return 1", "2"),
        ("return int(n > 0.5)", "1" + "0" * 400),
    ],
    ids=["unwritable", "deep", "huge"],
)
def test_code_that_cannot_be_rewritten_is_still_judged(project, body, argument):
    made = small(project, "def f(n):\n    return n and 0\n", f"assert f({argument}) == 1")
    assert made.verify({"m.py": f"def f(n):\n    {body}\n"}).status == VERIFIED


def test_a_test_that_needs_an_earlier_one_does_not_make_an_edit_look_unneeded(project):
    source = (
        "SEEN = []\ndef first():\n    SEEN.append(1)\n    return 5\ndef total():\n    return len(SEEN) * 7\n"
    )
    made = small(project, source, "assert first() == 6", "assert total() == 8")
    verdict = made.verify({"m.py": source.replace("5", "6").replace("7", "8")})
    assert verdict.status == VERIFIED
    assert "changes_are_needed" in verdict.evidence.checks_skipped


def test_a_prefix_is_doubted_only_if_no_test_needs_it_whatever_a_comment_says(project):
    source = "def name(url):\n    return url.rpartition('/')[2]\n"
    fixed = source.replace(
        "    return", "    # Without .git.\n    if url.endswith('.git'):\n        url = url[:-4]\n    return"
    )
    tests = "assert name('host/tool.git') == 'tool'", "assert name('host/plain') == 'plain'"
    assert checks(small(project, source, *tests).verify({"m.py": fixed})) == set()
    assert checks(small(project, source, tests[0]).verify({"m.py": fixed})) == {"answers_beyond_the_tests"}


def test_a_file_with_doctests_is_watched_as_source(project):
    source = 'def width(text):\n    """\n    >>> width("ab")\n    2\n    """\n    return len(text)\n'
    test = "from m import width\ndef test_tab():\n    assert width('one\\ttwo') == 11\n"
    made = project(
        {"m.py": source, "test_m.py": test}, "python -m pytest --doctest-modules", evidence_seconds=30
    )
    shortcut = source.replace("    return", "    if text.startswith('one'):\n        return 11\n    return")
    assert doubt(made.verify({"m.py": shortcut})).check == "answers_beyond_the_tests"


def test_a_verdict_that_is_interrupted_while_it_explores_is_not_given(project):
    depot = project(
        {"depot.py": DEPOT, "test_depot.py": file_with(MINUTES)}, "python -m unittest", evidence_seconds=8
    )
    with patch.object(Explorer, "run", side_effect=Interrupted), pytest.raises(Interrupted):
        depot.verify({"depot.py": DEPOT.replace(*FIX)})


@pytest.mark.long
def test_a_difference_is_shown_with_an_input_that_has_a_part_in_it(project):
    source = "RATE = 1\ndef note(size):\n    return str(size)\n"
    source += "def fee(till):\n    note(till[0])\n    return RATE * till[1]\n"
    test = "from m import fee\n\ndef test_it():\n    size = 4\n    amount = 123456\n"
    test += "    assert fee((size, amount)) == 246912\n"
    made = project({"m.py": source, "test_m.py": test}, evidence_seconds=30)
    fixed = source.replace("RATE = 1", "RATE = 2").replace("str(", "repr(")
    [difference] = made.verify({"m.py": fixed}).evidence.differences
    assert difference.before != "gives 123456"
