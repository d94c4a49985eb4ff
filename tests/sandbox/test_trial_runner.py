from contextlib import closing

import pytest

from genesis_cluster.core.sandbox.trial_runner import TrialRunner
from genesis_cluster.internal.search_pb2 import Candidate, Edit
from genesis_cluster.internal.testing_pb2 import Acceptance, Outcome

SHOP = """
import functools

RATE = 2


def traced(function):
    return functools.wraps(function)(lambda *arguments: function(*arguments))


def unit():
    return 1


UNIT = unit()


class Cart(list):
    __fee = 1

    @traced
    def total(self, discount=0):
        fee = self.__fee if super().__len__() else 0
        return sum(self) * RATE * UNIT - fee - discount
"""
CASES = """
    import os, unittest
    from shop import Cart

    class TestCart(unittest.TestCase):
        def test_total(self):
            assert not os.path.exists("litter")
            assert Cart([1]).total() == 3
            assert Cart([2]).total() == 5

        def test_empty(self):
            assert Cart().total() == 0

    if __name__ == "__main__":
        unittest.main()
"""
PROJECT = {"shop.py": SHOP, "test_shop.py": CASES}
TOTAL, EMPTY = "test_shop.py::TestCart::test_total", "test_shop.py::TestCart::test_empty"


def edit(old, new, blind=True):
    start = SHOP.lstrip().index(old)
    change = Edit(path="shop.py", start=start, end=start + len(old), replacement=new.encode())
    return Candidate(edits=[change], blind=blind)


FIX = edit("- fee", "+ fee")


@pytest.fixture
def make_trial_runner(make_suite, baseline_of, request):
    def make(files=PROJECT, *arguments, **keywords):
        suite = make_suite(files, *arguments, **keywords)
        baseline = baseline_of(suite.run())
        trial_runner = TrialRunner(suite, baseline.acceptance, suite.survey(baseline))
        request.addfinalizer(trial_runner.close)
        return trial_runner

    return make


@pytest.fixture
def never_cold(monkeypatch):
    monkeypatch.setattr(TrialRunner, "_try_cold", lambda *_: pytest.fail("a trial ran cold"))


@pytest.mark.parametrize("command", ["pytest -x", "python -m unittest", "python test_shop.py"])
def test_trials_tell_fixes_from_progress_and_regressions(make_trial_runner, never_cold, command):
    trial_runner = make_trial_runner(PROJECT, command)
    candidates = [edit("- fee", "* fee"), edit("- fee", "* 0 + 3"), edit("- fee", "+ 1"), FIX]
    wrong, further, regressed, right = trial_runner.try_candidates(candidates)
    assert (wrong.passed, wrong.progress, wrong.test) == (False, 0, TOTAL)
    assert (further.passed, further.progress) == (False, 1)
    assert (regressed.passed, regressed.regressed, regressed.fixed, regressed.test) == (
        False,
        True,
        [TOTAL],
        EMPTY,
    )
    assert (right.passed, right.fixed) == (True, [TOTAL])


@pytest.mark.parametrize("command", ["pytest", "python -m unittest", "python test_shop.py"])
def test_edits_that_act_at_import_take_effect(make_trial_runner, command):
    trial_runner = make_trial_runner(PROJECT, command)
    data, helper, default, broken = trial_runner.try_candidates(
        [edit("= 2", "= 4"), edit("return 1", "return 2"), edit("=0", "=-2"), edit("= 2", "= (")]
    )
    assert (data.progress, helper.progress, default.fixed) == (1, 1, [TOTAL])
    assert "SyntaxError" in broken.message
    assert trial_runner.is_warm


def test_a_model_is_told_the_values(make_trial_runner):
    [trial] = make_trial_runner().try_candidates([edit("- fee", "+ 40", blind=False)])
    assert "assert 42 == 3" in trial.message


@pytest.mark.long
def test_one_candidate_cannot_spoil_the_next(make_trial_runner, never_cold, each_isolation):
    trial_runner = make_trial_runner(isolation=each_isolation)
    mischief = [
        "while True: pass",
        "sum(__import__('itertools').repeat(0))",
        "b'x' * 2**31",
        "__import__('os')._exit(0)",
        "open('litter', 'w')",
        "open('test_shop.py', 'w')",
        "__import__('subprocess').Popen(['sh', '-c', 'while :; do :>litter; done'], start_new_session=True)",
        "import os; os.kill(os.getppid(), 9)",
    ]
    for number, statement in enumerate(mischief):
        bad = edit("fee = self", f"{statement}\n        fee = self")
        after = edit("__fee = 1", f"__fee = -1  # {number}")
        assert [trial.passed for trial in trial_runner.try_candidates([bad, after])] == [False, True], (
            statement
        )


def test_a_file_that_could_not_be_collected_is_fixed_when_its_tests_pass(make_trial_runner, never_cold):
    trial_runner = make_trial_runner(
        {"test_new.py": "from pkg.new import f\ndef test_a(): assert f\ndef test_b(): assert f()"}
    )
    half, whole = trial_runner.try_candidates(
        [Candidate(edits=[Edit(path="pkg/new.py", replacement=b"f = " + f)]) for f in (b"int", b"object")]
    )
    assert (half.passed, half.progress, half.test) == (False, 2, "test_new.py::test_b")
    assert (whole.passed, whole.fixed) == (True, ["test_new.py"])


def test_a_subprocess_sees_the_edit(make_trial_runner, never_cold):
    cases = """
        import subprocess
        def test_cli():
            subprocess.run(["python", "-c", "import shop; assert shop.Cart([1]).total() == 3"], check=True)
    """
    trials = make_trial_runner({"shop.py": SHOP, "test_cli.py": cases}).try_candidates(
        [FIX, edit("- fee", "* fee")]
    )
    assert [trial.passed for trial in trials] == [True, False]


def test_a_test_that_needs_an_earlier_one_is_not_blamed_on_the_patch(make_trial_runner, never_cold):
    cases = """
        from shop import Cart
        carts = []
        def test_first(): carts.append(Cart())
        def test_second(): assert carts[0].total() == 0
    """
    assert make_trial_runner(PROJECT | {"test_order.py": cases}).try_candidates([FIX])[0].passed


def test_a_baseline_that_does_not_repeat_warm_means_cold_runs(make_trial_runner):
    trial_runner = make_trial_runner(PROJECT, "pytest -k empty; pytest -k total")
    # Warming up must not change what a search can record before its first trials.
    assert trial_runner.try_candidates([]) == [] and trial_runner.is_warm
    assert [trial.passed for trial in trial_runner.try_candidates([FIX, edit("- fee", "+ 1")])] == [
        True,
        False,
    ]
    assert not trial_runner.is_warm


def test_a_command_with_no_report_is_tried_cold(make_trial_runner):
    trial_runner = make_trial_runner(PROJECT, "python -c 'import shop; assert shop.Cart([1]).total() == 3'")
    assert [trial.passed for trial in trial_runner.try_candidates([FIX, edit("- fee", "* fee")])] == [
        True,
        False,
    ]


def test_distrust_ends_warm_runs(make_trial_runner):
    trial_runner = make_trial_runner()
    trial_runner.distrust()
    assert trial_runner.try_candidates([FIX])[0].passed
    assert not trial_runner.is_warm


def test_a_fix_is_given_time_for_a_target_that_used_to_fail_at_once(make_trial_runner, never_cold):
    cases = """
        import time
        from shop import Cart
        def test_long():
            assert Cart([1]).total() == 3 and any(time.process_time() > 0.4 for _ in iter(int, 1))
    """
    assert make_trial_runner(PROJECT | {"test_slow.py": cases}).try_candidates([FIX])[0].passed


def test_a_second_fault_is_not_buried_under_the_many_failures_of_the_first(make_trial_runner, never_cold):
    cases = "import pytest\n@pytest.mark.parametrize('n', range(200))\ndef test(n): assert n < 0"
    assert make_trial_runner(PROJECT | {"test_many.py": cases}).try_candidates([FIX])[0].fixed == [TOTAL]


def test_an_edit_that_still_stops_conftest_from_loading_is_refused_warm(make_suite, never_cold):
    suite = make_suite(PROJECT | {"conftest.py": "import shop\nassert shop.RATE == 3, shop.RATE"})
    report = suite.run()
    report.tests.add(id="(the whole suite)", outcome=Outcome.OUTCOME_NOT_COLLECTED)
    with closing(TrialRunner(suite, Acceptance(targets=["(the whole suite)"]), report)) as trial_runner:
        [trial] = trial_runner.try_candidates([edit("= 2", "= 4")])
    assert (trial.passed, trial.message.splitlines()[0]) == (False, "AssertionError: 4")


@pytest.mark.parametrize("cold", [False, True])
def test_a_target_whose_id_holds_the_time_can_be_fixed(make_trial_runner, cold):
    cases = """
        import pytest, time
        from shop import Cart
        @pytest.mark.parametrize("stamp", [time.time_ns()])
        def test_total(stamp): assert Cart([1]).total() == 3
    """
    trial_runner = make_trial_runner({"shop.py": SHOP, "test_a.py": cases})
    if cold:
        trial_runner.distrust()
    trials = trial_runner.try_candidates([FIX, edit("= 2", "= 4"), edit("= 2", "= 5")])
    assert ([trial.passed for trial in trials], trial_runner.is_warm) == ([True, True, False], not cold)


def test_a_slow_passing_test_is_left_out_until_trials_are_distrusted(make_suite, baseline_of):
    slow = "from shop import Cart\ndef test(): assert Cart([1]).total() == 1"
    suite = make_suite(PROJECT | {"test_slow.py": slow})
    baseline = baseline_of(suite.run())
    baseline.report.tests[-1].seconds = 8
    survey = suite.survey(baseline)
    assert [bool(test.coverage) for test in survey.tests] == [True, True, False]
    with closing(TrialRunner(suite, baseline.acceptance, survey)) as trial_runner:
        assert trial_runner.try_candidates([FIX])[0].passed
        trial_runner.distrust()
        assert trial_runner.try_candidates([FIX])[0].regressed


def test_a_hanging_test_that_is_no_target_is_left_out(make_suite, baseline_of):
    suite = make_suite(PROJECT | {"test_z.py": "def test():\n    while True: pass"}, test_seconds=0.5)
    baseline = baseline_of(suite.run())
    baseline.acceptance.targets[:] = [TOTAL]
    survey = suite.survey(baseline)
    assert not survey.tests[-1].coverage
    with closing(TrialRunner(suite, baseline.acceptance, survey)) as trial_runner:
        trial_runner.distrust()
        assert trial_runner.try_candidates([FIX])[0].passed
