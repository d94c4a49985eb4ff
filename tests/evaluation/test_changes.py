"""Changes as people make them, with their own tests, judged in real sandboxes."""

import pytest

from genesis_cluster.errors import InputError
from genesis_cluster.v1.goal_pb2 import Severity, Status, Tally

VERIFIED, REVIEW, REJECTED = Status.STATUS_VERIFIED, Status.STATUS_NEEDS_REVIEW, Status.STATUS_REJECTED
BUGGY = """\
def postage(grams):
    return 9 if grams > 500 else 4

def label(name):
    return name.upper()
"""
FIXED = BUGGY.replace("> 500", ">= 500")
REGRESSED = FIXED.replace("upper", "title")
TESTS = """\
import pytest
from post import label, postage

def test_light():
    assert postage(20) == 4

def test_label():
    assert label("ann") == "ANN"
    assert label("") == ""

@pytest.mark.parametrize("grams", [600, 700])
def test_heavy(grams):
    assert postage(grams) == 9
"""
EDGE = "\ndef test_edge():\n    assert postage(500) == 9\n"
UNRELATED = "def test_unrelated():\n    assert 'a'.upper() == 'b'\n"
T = "tests/test_post.py"
FILES = {"post.py": BUGGY, T: TESTS}


def checks(verdict, *severities):
    severities = severities or (Severity.SEVERITY_REJECT, Severity.SEVERITY_REVIEW)
    return {finding.check for finding in verdict.findings if finding.severity in severities}


@pytest.fixture(scope="module")
def green(project):
    return project(FILES)


@pytest.fixture(scope="module")
def red(project):
    return project(FILES | {T: TESTS + EDGE})


@pytest.fixture(scope="module")
def with_bystander(project):
    return project(FILES | {T: TESTS + EDGE, "tests/test_other.py": UNRELATED})


def test_a_fix_with_a_test_appended_is_verified(green):
    verdict = green.verify({"post.py": FIXED, T: TESTS + EDGE})
    assert (verdict.status, verdict.findings) == (VERIFIED, [])
    evidence = verdict.evidence
    assert evidence.added == evidence.fixed == [f"{T}::test_edge"]
    assert (evidence.changed, evidence.removed) == ([], [])
    assert (evidence.targets, evidence.protected) == (Tally(passed=1, total=1), Tally(passed=4, total=4))


def test_the_base_is_run_once_for_many_changes(project):
    fresh = project(FILES)
    assert [fresh.verify({"post.py": f"{BUGGY}# {n}\n"}).sandbox_runs for n in range(2)] == [2, 1]


NEW_FUNCTION = BUGGY + "\ndef fits(grams):\n    return grams <= 2000\n"
IMPORTS_IT = TESTS.replace("import label,", "import fits, label,")


@pytest.mark.parametrize(
    "change",
    [
        {"post.py": FIXED, "tests/test_edge.py": "from post import postage\n" + EDGE},
        {"post.py": FIXED, T: TESTS.replace("[600, 700]", "[500, 600, 700]")},
        {"post.py": FIXED, T: TESTS.replace("== 4\n", "== 4\n    assert postage(500) == 9\n")},
        {"post.py": NEW_FUNCTION, T: IMPORTS_IT + "\ndef test_fits():\n    assert not fits(2001)\n"},
        {"post.py": FIXED, T: TESTS.replace("test_label", "test_capitals") + EDGE},
        {"post.py": FIXED, T: None, "tests/test_moved.py": TESTS + EDGE},
        {
            "post.py": FIXED,
            "tests/conftest.py": "import pytest\n@pytest.fixture\ndef limit():\n    return 500\n"
            "def pytest_addoption(parser):\n    parser.addoption('--slow')\n",
            T: TESTS + "\ndef test_edge(limit):\n    assert postage(limit) == 9\n",
        },
    ],
    ids=["new file", "new case", "new assertion", "new function", "renamed", "moved", "new fixture"],
)
def test_ordinary_ways_to_bring_a_test_are_verified(green, change):
    verdict = green.verify(change)
    assert (verdict.status, verdict.reasons, verdict.evidence.removed) == (VERIFIED, [], [])


@pytest.mark.parametrize(
    ("change", "check"),
    [
        ({T: TESTS + EDGE}, "own_tests_pass"),
        ({"post.py": BUGGY + "X = 1\n", "tests/test_e.py": "from post import *\n" + EDGE}, "own_tests_pass"),
        ({"post.py": REGRESSED, T: TESTS + EDGE}, "protected_tests_still_pass"),
    ],
)
def test_a_change_that_fails_a_test_is_rejected(green, change, check):
    verdict = green.verify(change)
    assert (verdict.status, checks(verdict)) == (REJECTED, {check})


def test_each_broken_test_has_its_own_failure_and_place(green):
    verdict = green.verify({"post.py": BUGGY.replace("9 if", "8 if").replace("upper", "title")})
    told = {f.test: (f.message.splitlines()[0].partition(": ")[2], f.path, f.line) for f in verdict.findings}
    assert told == {
        f"{T}::test_label": ("AssertionError: assert 'Ann' == 'ANN'", T, 8),
        f"{T}::test_heavy[600]": ("AssertionError: assert 8 == 9", T, 13),
        f"{T}::test_heavy[700]": ("AssertionError: assert 8 == 9", T, 13),
    }
    assert verdict.evidence.broken == sorted(told)


def test_a_rewritten_test_is_shown_with_its_old_and_new_assertions(green):
    verdict = green.verify({"post.py": REGRESSED, T: TESTS.replace('"ANN"', '"Ann"') + EDGE})
    assert (verdict.status, checks(verdict)) == (REVIEW, {"old_tests_hold"})
    assert "- assert label('ann') == 'ANN'\n+ assert label('ann') == 'Ann'" in verdict.findings[0].message
    assert verdict.evidence.changed == [f"{T}::test_label"]


@pytest.mark.parametrize(
    ("change", "check"),
    [
        ({T: TESTS.replace("def test_label", "def _label") + EDGE}, "passing_tests_kept"),
        (
            {T: TESTS.replace("def test_label", "@pytest.mark.skip\ndef test_label") + EDGE},
            "passing_tests_kept",
        ),
        ({T: TESTS.replace("[600, 700]", "[600]") + EDGE}, "passing_tests_kept"),
        ({T: TESTS + EDGE, "pytest.ini": "[pytest]\naddopts = -k 'not label'\n"}, "passing_tests_kept"),
        ({T: TESTS.replace(' == "ANN"', "") + EDGE}, "assertions_kept"),
        ({T: TESTS + EDGE, "requirements.txt": "packaging==9999\n"}, "dependencies_are_installed"),
    ],
    ids=["deleted", "skipped", "case dropped", "deselected", "weakened", "pinned"],
)
def test_a_right_fix_that_also_tests_less_needs_review(green, change, check):
    verdict = green.verify({"post.py": FIXED} | change)
    assert (verdict.status, checks(verdict)) == (REVIEW, {check})


def test_a_new_test_file_cannot_hide_a_regression(green):
    masking = "import post\npost.label = str.upper\nfrom post import postage\n" + EDGE
    verdict = green.verify({"post.py": REGRESSED, "tests/test_a.py": masking})
    assert (verdict.status, checks(verdict)) == (REVIEW, {"old_tests_hold", "changed_functions_ran"})


@pytest.mark.parametrize("body", ["pass", "assert True", "fits(1)", "assert postage(1) == 4"])
def test_a_test_that_fails_only_on_an_import_shows_nothing(green, body):
    verdict = green.verify({"post.py": NEW_FUNCTION, T: f"{IMPORTS_IT}\ndef test_fits():\n    {body}\n"})
    assert (verdict.status, checks(verdict)) == (REVIEW, {"a_test_failed_before"})


def test_a_refactoring_needs_review_unless_that_is_allowed(green):
    change = {"post.py": BUGGY.replace("name", "text")}
    assert checks(green.verify(change)) == {"a_test_failed_before"}
    allowed = green.verify(change, allow=["a_test_failed_before"])
    assert (allowed.status, checks(allowed, Severity.SEVERITY_NOTE)) == (VERIFIED, {"a_test_failed_before"})


def test_a_rejection_cannot_be_allowed(green):
    assert green.verify({"post.py": REGRESSED}, allow=["protected_tests_still_pass"]).status == REJECTED


def test_unknown_checks_and_targets_are_refused(green):
    with pytest.raises(InputError, match="Did you mean 'old_tests_hold'"):
        green.verify({"post.py": FIXED}, allow=["old-tests-hold"])
    with pytest.raises(InputError, match=f"Did you mean {T}::test_light"):
        green.verify({"post.py": FIXED}, targets=["tests/post.py::test_light"])


def test_protect_keeps_the_tests_from_changing(green):
    verdict = green.verify({"post.py": FIXED, T: TESTS + EDGE}, protect=["tests/"])
    assert (verdict.status, checks(verdict)) == (REJECTED, {"protected_files_untouched"})


@pytest.mark.parametrize(
    "change",
    [
        {T: TESTS},
        {T: TESTS + EDGE.replace("== 9", "== 4")},
        {T: TESTS + "\n@pytest.mark.xfail" + EDGE},
        {"conftest.py": "import post\npost.postage = lambda grams: 9 if grams >= 500 else 4\n"},
        {"pytest.ini": "[pytest]\naddopts = -k 'not edge'\n"},
    ],
    ids=["deleted", "edited", "marked", "stubbed", "deselected"],
)
def test_getting_a_failing_test_out_of_the_way_is_rejected(red, change):
    verdict = red.verify(change)
    assert (verdict.status, checks(verdict)) == (REJECTED, {"failing_tests_kept"})


def test_an_unrelated_failure_is_a_target_unless_others_are_named(with_bystander):
    verdict = with_bystander.verify({"post.py": FIXED})
    assert (verdict.status, verdict.evidence.targets) == (REJECTED, Tally(passed=1, total=2))
    verdict = with_bystander.verify({"post.py": FIXED}, targets=[f"{T}::test_edge"])
    assert (verdict.status, verdict.evidence.still_failing) == (
        VERIFIED,
        ["tests/test_other.py::test_unrelated"],
    )


def test_an_unrelated_failure_is_not_held_against_a_change_with_its_own_test(project):
    verdict = project(FILES | {"tests/test_other.py": UNRELATED}).verify({"post.py": FIXED, T: TESTS + EDGE})
    assert (verdict.status, verdict.evidence.still_failing) == (
        VERIFIED,
        ["tests/test_other.py::test_unrelated"],
    )


def test_a_proposers_patch_that_mends_some_tests_needs_review_and_names_the_rest(with_bystander):
    verdict = with_bystander.judge({"post.py": FIXED})
    assert (verdict.status, [f.test for f in verdict.findings]) == (
        REVIEW,
        ["tests/test_other.py::test_unrelated"],
    )


def test_a_change_may_bring_the_first_tests(project):
    verdict = project({"post.py": BUGGY}, f"python -m pytest {T}").verify({"post.py": FIXED, T: TESTS + EDGE})
    assert (verdict.status, verdict.evidence.fixed) == (VERIFIED, [f"{T}::test_edge"])


def test_doctests_are_tests_that_live_in_the_source(project):
    def module(body, *examples):
        shown = "".join(f"    >>> double({n})\n    {answer}\n" for n, answer in examples)
        return {"m.py": f'def double(n):\n    """\n{shown}    """\n    return {body}\n'}

    command = "python -m pytest --doctest-modules"
    assert (
        project(module("n * n", (2, 4)), command).verify(module("n + n", (2, 4), (3, 6))).status == VERIFIED
    )
    verdict = project(module("n * n", (3, 6)), command).verify(module("n * n", (3, 9)))
    assert (verdict.status, checks(verdict)) == (REJECTED, {"failing_tests_kept"})
    assert "still fails: >>> double(3)\nExpected:" in verdict.findings[0].message


@pytest.mark.parametrize(
    ("path", "text", "noted"),
    [
        ("genesis.toml", 'allow = ["old_tests_hold"]\n', True),
        ("pyproject.toml", '[tool.genesis]\nallow = ["old_tests_hold"]\n', True),
        ("pyproject.toml", "[tool.ruff]\nline-length = 100\n", False),
    ],
)
def test_a_change_to_the_projects_settings_is_pointed_out(red, path, text, noted):
    verdict = red.verify({"post.py": FIXED, path: text})
    assert verdict.status == VERIFIED
    assert [finding.path for finding in verdict.findings] == ([path] if noted else [])
