"""What the survey and warm trials leave out to be quick, and that it changes no trial."""

from contextlib import closing
from types import SimpleNamespace

import pytest

from genesis_cluster.core.sandbox import selection, suite
from genesis_cluster.core.sandbox.probe.narrowing import Narrowing
from genesis_cluster.core.sandbox.trial_runner import TrialRunner
from genesis_cluster.core.sandbox.warm import WarmRunner
from genesis_cluster.internal import testing_pb2
from genesis_cluster.internal.search_pb2 import Candidate, Edit
from genesis_cluster.internal.testing_pb2 import Acceptance, Outcome

CALC = """import functools
STEP = 1
@functools.cache
def after(n):
    import colorsys
    return n + STEP
"""
CONFTEST = "import calc, pytest\n@pytest.fixture\ndef after(): return calc.after\n"
PROJECT = {
    "calc.py": CALC,
    "conftest.py": CONFTEST,
    "test_calc.py": "def test_after(after): assert after(1) == 3",
}


def edit(old, new):
    start = CALC.index(old)
    return Candidate(
        edits=[Edit(path="calc.py", start=start, end=start + len(old), replacement=new.encode())], blind=True
    )


@pytest.fixture
def try_warm(make_suite, baseline_of, monkeypatch):
    monkeypatch.setattr(TrialRunner, "_try_cold", lambda *_: pytest.fail("a trial ran cold"))

    def run(files, candidates, *command):
        made = make_suite(files, *command)
        baseline = baseline_of(made.run())
        with closing(TrialRunner(made, baseline.acceptance, made.survey(baseline))) as runner:
            return runner.try_candidates(candidates)

    return run


def test_trials_find_libraries_loaded_and_the_session_begun_but_no_cache_filled(try_warm):
    loaded = "assert 'colorsys' in __import__('sys').modules"
    begun = "assert any(type(each).__name__ == 'Session' for each in gc.get_objects())"
    swapped, imported, broken = try_warm(
        PROJECT,
        [
            edit("import colorsys", f"{loaded}; n += 1"),
            edit("STEP = 1", f"import gc; gc.unfreeze(); {loaded}; {begun}; STEP = 2"),
            edit("STEP = 1", "STEP = nothing"),
        ],
    )
    assert (swapped.passed, imported.passed) == (True, True)
    assert (broken.test, broken.message) == ("conftest.py", "NameError: name 'nothing' is not defined")


@pytest.mark.parametrize(
    "plugin",
    [
        "def pytest_configure(): import calc",
        "def pytest_configure(): open('made', 'w').close()\ndef pytest_runtest_call(): open('made').close()",
    ],
    ids=["loads the project", "writes a file"],
)
def test_the_session_is_begun_in_each_trial_if_a_plugin(try_warm, plugin):
    candidates = [edit("STEP = 1", "STEP = 5"), edit("STEP = 1", "STEP = 2")]
    trials = try_warm(PROJECT | {"plugin.py": plugin}, candidates, "python -m pytest -p plugin")
    assert [trial.passed for trial in trials] == [False, True]


def test_a_test_that_broke_one_candidate_runs_first_for_the_next(try_warm, monkeypatch):
    cases = """
        import pytest
        @pytest.mark.parametrize("n", range(20, 0, -1))
        def test(after, n): assert after(-n) < 1
    """
    plans, run = [], WarmRunner.run
    monkeypatch.setattr(WarmRunner, "run", lambda *given: plans.append(list(given[2])) or run(*given))
    # Only one case of twenty tells these from the fix, and the survey has no time for any.
    monkeypatch.setattr(selection, "SURVEY_SECONDS", 0)
    monkeypatch.setattr(selection, "SURVEY_SHARE", 0)
    fix, *wrong = try_warm(
        PROJECT | {"test_more.py": cases},
        [edit("n + STEP", "n * 3"), edit("n + STEP", "n + 2"), edit("n + STEP", "2 + n")],
    )
    assert fix.passed
    assert [(trial.regressed, trial.test) for trial in wrong] == [(True, "test_more.py::test[1]")] * 2
    assert plans[-3:] == [["test_calc.py::test_after"], *[["test_more.py::test[1]"]] * 2]


def test_a_survey_in_two_halves_covers_all_and_collects_no_deselected_test(
    make_suite, baseline_of, monkeypatch
):
    monkeypatch.setattr(suite, "SPLIT_SECONDS", 0)
    cases = """
        import pytest, sys
        def cases():
            assert not hasattr(sys, "__genesis_ran__"), "collected for the survey"
            yield 1
        def test_a(after): after(5)
        def test_b(after): after(6)
        @pytest.mark.parametrize("n", [1], ids=cases())
        def test_stress(n): pass
    """
    made = make_suite(PROJECT | {"test_more.py": cases}, "pytest -k 'not stress'")
    baseline = baseline_of(made.run())
    for test in baseline.report.tests:
        test.seconds = 0.1
    survey = made.survey(baseline)
    assert (survey.runs, [6 in test.coverage["calc.py"].numbers for test in survey.tests]) == (3, [True] * 3)


def test_a_long_suite_is_surveyed_by_a_sample_of_all_its_functions():
    report = testing_pb2.TestReport(runner=testing_pb2.RUNNER_PYTEST, seconds=30)
    for name in [*(f"a.py::many[{number}]" for number in range(59)), "b.py::one"]:
        report.tests.add(id=name, outcome=Outcome.OUTCOME_PASSED, seconds=0.5)
    chosen = [test.id for test in selection.surveyed(Acceptance(), report)]
    assert chosen == [*(f"a.py::many[{number}]" for number in range(19)), "b.py::one"]


@pytest.mark.parametrize(
    ("wanted", "kept"),
    [
        (["t.py::test_a[x::y]"], ["test_a"]),
        (["t.py::TestC::test_m"], ["TestC"]),
        (["other.py::test_a"], []),
        (["t.py"], ["test_a", "TestC"]),
        (["t.py::test_a", "t.py::renamed by a plugin"], ["test_a", "TestC"]),
        ([], ["test_a", "TestC"]),
    ],
)
def test_only_wanted_functions_are_collected_unless_their_names_are_in_doubt(wanted, kept):
    module, narrowing = SimpleNamespace(test_a=1, TestC=2), Narrowing(wanted)
    assert [name for name in vars(module) if not narrowing.leaves_out("t.py", module, name)] == kept
