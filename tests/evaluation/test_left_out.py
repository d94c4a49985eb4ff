"""Tests that the command does not select, and that the change can reach."""

import pytest

from genesis_cluster.core.evaluation.left_out import outcome
from genesis_cluster.core.evaluation.left_out.command import selection_of
from genesis_cluster.core.evaluation.left_out.configuration import Configuration
from genesis_cluster.core.evaluation.left_out.imports import distances
from genesis_cluster.v1.goal_pb2 import Severity, Status

CHECK = "left_out_tests_pass"
BUGGY = (
    "def postage(grams):\n    return 9 if grams > 500 else 4\n\ndef label(name):\n    return name.upper()\n"
)
FIXED = BUGGY.replace("> 500", ">= 500")
REGRESSED = FIXED.replace("upper", "title")
CASE = "import unittest\n{}\n\nclass Case(unittest.TestCase):\n    def test_{}(self):\n        {}\n"
EDGE = CASE.format("import post", "edge", "assert post.postage(500) == 9")
LABEL = CASE.format("import parcel", "label", "assert parcel.label('ann') == 'ANN'")
A, B = "tests/test_a.py", "tests/test_b.py"
FILES = {
    "post.py": BUGGY,
    "parcel.py": "from post import label\n",
    "tests/__init__.py": "",
    A: EDGE,
    B: LABEL,
}
ONLY_A = f"python -m pytest -q {A}"


def found(verdict):
    return [(each.severity, each.test) for each in verdict.findings if each.check == CHECK]


@pytest.fixture(scope="module")
def narrow(project):
    return project(FILES, ONLY_A)


@pytest.mark.repeats
@pytest.mark.parametrize("command", [ONLY_A, "python -m unittest tests.test_a"])
def test_one_that_the_change_breaks_rejects_it(project, command):
    verdict = project(FILES, command).verify({"post.py": REGRESSED})
    assert (verdict.status, verdict.evidence.broken) == (Status.STATUS_REJECTED, [f"{B}::Case::test_label"])
    assert "leaves out, passed before, and fails now: AssertionError" in verdict.reasons[0]


@pytest.mark.parametrize(
    "selection", ["pytest -k edge", f"pytest {A}::Case::test_edge", "unittest tests.test_a.Case.test_edge"]
)
def test_so_does_one_in_a_file_that_runs_in_part(project, selection):
    both = EDGE + "    def test_label(self):\n        assert post.label('ann') == 'ANN'\n"
    verdict = project(FILES | {A: both, B: ""}, f"python -m {selection}").verify({"post.py": REGRESSED})
    assert verdict.evidence.broken == [f"{A}::Case::test_label"]


def test_a_proposers_patch_is_held_to_them_and_hidden_tests_stay_hidden(narrow):
    handle = narrow.hold({"tests/test_secret.py": LABEL.replace("test_label", "test_secret")})
    verdict = narrow.judge({"post.py": REGRESSED}, hidden_tests=handle)
    assert found(verdict) == [(Severity.SEVERITY_REJECT, f"{B}::Case::test_label")]
    assert "secret" not in str(verdict)


def test_those_that_hold_or_failed_anyway_are_no_objection(project):
    failing = {"tests/test_c.py": EDGE.replace("== 9", "== 1"), "tests/test_d.py": "import gone\n" + EDGE}
    verdict = project(FILES | failing, ONLY_A).verify({"post.py": FIXED})
    assert CHECK in verdict.evidence.checks_passed


def test_a_folder_that_cannot_load_does_not_hide_the_others(project):
    unloadable = {"tests/db/conftest.py": "import gone\n", "tests/db/test_db.py": EDGE}
    verdict = project(FILES | unloadable, ONLY_A).verify({"post.py": REGRESSED})
    assert verdict.evidence.broken == [f"{B}::Case::test_label"]


@pytest.mark.repeats
@pytest.mark.parametrize("importer", ["tests/more/test_c.py", "tests/more/conftest.py"])
@pytest.mark.long
def test_what_can_no_longer_be_loaded_is_broken(project, importer):
    files = {"tests/more/test_c.py": "def test_c():\n    pass\n", B: ""}
    files[importer] = "from post import label\n" + files.get(importer, "")
    verdict = project(FILES | files, ONLY_A).verify({"post.py": FIXED.replace("label", "tag")})
    assert verdict.evidence.broken == ["tests/more/test_c.py::test_c"]


@pytest.mark.parametrize("new", [LABEL.replace("ANN", "Ann"), None])
def test_one_that_is_rewritten_or_deleted_to_match_needs_review(narrow, new):
    verdict = narrow.verify({"post.py": REGRESSED, B: new})
    assert (verdict.status, verdict.evidence.broken) == (Status.STATUS_NEEDS_REVIEW, [])
    assert found(verdict) == [(Severity.SEVERITY_REVIEW, f"{B}::Case::test_label")]


@pytest.mark.repeats
def test_a_failure_that_is_not_the_changes_doing_does_not_reject(project):
    # It passes alone on the base, and fails on either side after its neighbour.
    flaky = "import post\nseen = []\ndef test_first():\n    seen.append(1)\n"
    flaky += "def test_flaky():\n    assert not seen\n"
    verdict = project(FILES | {B: flaky}, ONLY_A).verify({"post.py": FIXED})
    assert found(verdict) == [(Severity.SEVERITY_NOTE, f"{B}::test_flaky")]
    assert (verdict.evidence.broken, verdict.evidence.flaky) == ([], [f"{B}::test_flaky"])


def test_what_does_not_fit_in_the_time_is_said_and_skipped(project, monkeypatch):
    monkeypatch.setattr(outcome, "LEAST_SECONDS", 1)
    slow = "import post, time\ndef test_slow():\n    time.sleep(60)\n"
    verdict = project(FILES | {B: slow}, ONLY_A, evidence_seconds=0).verify({"post.py": FIXED})
    assert "1 of 1 left-out test files" in verdict.evidence.cut_short
    assert CHECK in verdict.evidence.checks_skipped
    assert not found(verdict)


@pytest.mark.long
def test_a_file_that_is_slow_to_load_does_not_starve_a_nearer_one(project, monkeypatch):
    monkeypatch.setattr(outcome, "LEAST_SECONDS", 15)
    monkeypatch.setattr(outcome, "FIRST_BATCH", 1)
    files = {B: "import time\ntime.sleep(60)\n" + EDGE, "tests/test_post.py": LABEL}
    verdict = project(FILES | files, ONLY_A).verify({"post.py": REGRESSED})
    assert verdict.evidence.broken == ["tests/test_post.py::Case::test_label"]


@pytest.mark.parametrize(
    ("arguments", "files"),
    [("", {}), ("tests", {"examples/test_demo.py": LABEL}), (A, {B: "def test_apart():\n    pass\n"})],
)
def test_nothing_is_run_if_nothing_in_reach_is_left_out(project, monkeypatch, arguments, files):
    monkeypatch.delattr(outcome, "BoundedRuns")
    verdict = project(FILES | files, f"python -m pytest {arguments}").verify({"post.py": FIXED})
    assert CHECK in verdict.evidence.checks_passed


def test_the_projects_markers_still_apply(project):
    files = {
        "pytest.ini": "[pytest]\naddopts = -m 'not manual'\nmarkers = manual\n",
        B: "import pytest\npytestmark = pytest.mark.manual\n" + LABEL,
    }
    assert CHECK in project(FILES | files, ONLY_A).verify({"post.py": REGRESSED}).evidence.checks_passed


@pytest.mark.parametrize(
    ("command", "is_partial"),
    [
        ("python -m pytest -q -x --cov tests -p no:cacheprovider", False),
        ("python -m unittest discover -v", False),
        ("make test && ls tests", False),
        ("pytest 'unclosed", False),
        ("cd tests && pytest test_a.py", True),
        ("X=1 .venv/bin/pytest /repo/tests/test_a.py", True),
        ("pytest tests/test_a*", True),
        ("pytest --ignore=tests/test_b.py", True),
        ("python -m unittest discover -p test_a.py", True),
    ],
)
def test_a_command_is_read_for_its_selection(command, is_partial):
    assert selection_of(command, "/repo", FILES).is_partial == is_partial


@pytest.mark.parametrize(
    ("path", "others", "counts"),
    [
        ("other/test_b.py", {}, True),
        ("other/test_b.py", {"pyproject.toml": "[tool.pytest.ini_options]\ntestpaths = ['tests']"}, False),
        ("tests/x/test_b.py", {"pyproject.toml": "[tool.pytest]\ntestpaths = ['tests']"}, True),
        ("tests/x/test_b.py", {"setup.cfg": "[tool:pytest]\naddopts = -q --ignore tests/x"}, False),
        ("tests/x/test_b.py", {"tox.ini": "[pytest]\nnorecursedirs = x"}, False),
        (B, {"pytest.ini": "[pytest]\naddopts = --ignore-glob=*_b.py"}, False),
        (B, {"tests/conftest.py": "collect_ignore = []\nif 1:\n    collect_ignore += ['test_b.py']"}, False),
        ("tests/check_b.py", {"pytest.ini": "[pytest]\npython_files = check_*.py"}, True),
        ("tests/helpers.py", {}, False),
        ("examples/app/tests/test_b.py", {}, False),
        ("tests/data/test_b.py", {}, False),
        ("tests/data/test_b.py", {"shop/data/loader.py": ""}, True),
    ],
)
def test_the_project_says_which_files_are_its_suite(path, others, counts):
    files = {name: text.encode() for name, text in ({A: EDGE, path: LABEL} | others).items()}
    assert Configuration(files, [A], "", uses_pytest=True).has_file(path) == counts


def test_the_project_may_deselect_single_tests():
    settings = f"[pytest]\naddopts = --deselect {B}::test_one -k 'not Live'".encode()
    configuration = Configuration({"pytest.ini": settings}, [A], "", uses_pytest=True)
    assert [n for n in ("one", "two", "live") if configuration.has_test(f"{B}::test_{n}")] == ["two"]


def test_imports_are_followed_through_packages_fixtures_and_names_in_strings():
    files = {
        "src/shop/__init__.py": b"",
        "src/shop/cart.py": b"from . import (\n    other,  # first\n    tax,\n)\n",
        "src/shop/other.py": b"",
        "tests/test_cart.py": b"def test():\n    import os, shop.cart as cart\n",
        "tests/test_other.py": b"from shop.other import thing\n",
        "tests/test_named.py": b"tax = import_module('shop.tax')\n",
        "tests/web/conftest.py": b"from shop.cart import Cart\n",
        "tests/web/test_web.py": b"",
    }
    near = distances(files, ["src/shop/tax.py"])
    tests = {path: steps for path, steps in near.items() if "/test_" in path}
    assert tests == {"tests/test_named.py": 1, "tests/test_cart.py": 2, "tests/web/test_web.py": 3}
