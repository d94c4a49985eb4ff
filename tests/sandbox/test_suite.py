import shutil

import pytest

from genesis_cluster.internal.testing_pb2 import Outcome, Runner, RunOptions
from genesis_cluster.v1.workspace_pb2 import FileState

CALC = "def double(x):\n    return x + 2\n\n\ndef half(x):\n    return x / 2\n"
CASES = """
    import unittest
    from calc import double, half

    class TestCalc(unittest.TestCase):
        def test_double(self):
            self.assertEqual(double(3), 6)

        def test_half(self):
            self.assertEqual(half(double(2)), 2)

    if __name__ == "__main__":
        unittest.main(failfast=True)
"""
PROJECT = {"calc.py": CALC, "test_calc.py": CASES}
DOUBLE, HALF = "test_calc.py::TestCalc::test_double", "test_calc.py::TestCalc::test_half"
BOTH_RUNNERS = pytest.mark.parametrize("command", ["pytest -q", "python -m unittest"])


def outcomes(report):
    return {test.id: Outcome.Name(test.outcome).removeprefix("OUTCOME_") for test in report.tests}


def change(path, text):
    return FileState(path=path, content=text.encode())


@pytest.mark.parametrize(
    "command",
    [
        "python -m pytest -x",
        "PYTHONPATH=. pytest --lf",
        "mkdir sub && cd sub && pytest --rootdir=. ../test_calc.py",
        "python -m unittest discover -f",
        "python -m unittest test_calc",
        "python test_calc.py",
    ],
)
def test_every_test_reports_under_the_same_id_whatever_the_command(make_suite, command):
    report = make_suite(PROJECT, command).run()
    assert outcomes(report) == {DOUBLE: "FAILED", HALF: "PASSED"}
    assert "5 != 6" in report.tests[0].message
    assert [(frame.path, frame.line) for frame in report.tests[0].traceback] == [("test_calc.py", 6)]
    assert (report.finished, report.exit_code, report.runs, report.anomalies) == (True, 1, 1, [])
    assert report.loaded == ["calc.py", "test_calc.py"]


def test_a_failure_is_told_without_colour_codes(make_suite):
    test = "def test_a():\n    assert [1, 2] == [1, 3]\n"
    [result] = make_suite({"test_a.py": test}, "python -m pytest --color=yes").run().tests
    assert "At index 1 diff: 2 != 3" in result.message and "\x1b" not in result.message


def test_changes_apply_to_one_run_only(make_suite, each_isolation):
    suite = make_suite(PROJECT, isolation=each_isolation)
    assert suite.run([change("calc.py", CALC.replace("+", "*"))]).exit_code == 0
    assert outcomes(suite.run(options=RunOptions(only=[DOUBLE]))) == {DOUBLE: "FAILED"}


@BOTH_RUNNERS
def test_fixtures_subtests_and_broken_files_each_report(make_suite, command):
    cases = """
        import unittest

        class TestA(unittest.TestCase):
            @classmethod
            def setUpClass(cls): raise OSError("no database")
            def test_1(self): pass
            def test_2(self): pass

        class TestB(unittest.TestCase):
            @classmethod
            def tearDownClass(cls): raise OSError("still open")
            def test_1(self): pass
            def test_2(self): pass

        class TestC(unittest.TestCase):
            @unittest.expectedFailure
            def test_expected(self): self.fail()
            def test_parts(self):
                for number in (1, 2, 3):
                    with self.subTest(number): self.assertEqual(number, 1)
            @unittest.skip("later")
            def test_skipped(self): pass
    """
    report = make_suite({"test_a.py": cases, "test_0.py": "import absent"}, command).run()
    assert {name.removeprefix("test_a.py::Test"): outcome for name, outcome in outcomes(report).items()} == {
        "test_0.py": "NOT_COLLECTED",
        "A::test_1": "FAILED",
        "A::test_2": "FAILED",
        "B::test_1": "PASSED",
        "B::test_2": "FAILED",
        "C::test_expected": "SKIPPED",
        "C::test_parts": "FAILED",
        "C::test_skipped": "SKIPPED",
    }
    assert report.tests[0].message == "ModuleNotFoundError: No module named 'absent'"
    (parts,) = (test for test in report.tests if test.id.endswith("test_parts"))
    assert parts.message == "AssertionError: 2 != 1\nin the subtest [2]; also failing: [3]"


def test_ids_are_stable_and_nested_runners_stay_silent(make_suite):
    cases = '''
        """
        >>> 1 + 1
        3
        """
        import subprocess, pytest

        @pytest.mark.parametrize("value", [__file__, object(), object()], ids=str)
        def test_value(value): pass

        def test_nested():
            assert subprocess.run(["python", "test_calc.py"]).returncode == 1
    '''
    report = make_suite(PROJECT | {"test_a.py": cases}, "pytest --doctest-modules test_a.py").run()
    assert outcomes(report) == {
        "test_a.py::test_a": "FAILED",
        "test_a.py::test_value[test_a.py]": "PASSED",
        "test_a.py::test_value[<object object at 0x>]": "PASSED",
        "test_a.py::test_value[<object object at 0x>]#2": "PASSED",
        "test_a.py::test_nested": "PASSED",
    }
    assert "calc.py" in report.loaded


@BOTH_RUNNERS
def test_hangs_crashes_and_floods_hide_no_other_test(make_suite, command):
    cases = """
        import itertools, os, time, unittest

        class TestA(unittest.TestCase):
            def test_1_loops(self):
                while True: pass
            def test_2_swallows(self):
                while True:
                    try: time.sleep(9)
                    except BaseException: pass
            def test_3_loops_in_c(self): sum(itertools.repeat(0))
            def test_4_exits(self): os._exit(0)
            def test_5_floods(self):
                for _ in range(5000): print("x" * 1_000_000)
            def test_6_passes(self): pass
    """
    suite = make_suite({"test_a.py": cases}, command)
    limits = {f"test_a.py::TestA::test_{name}": 0.1 for name in ("1_loops", "2_swallows", "3_loops_in_c")}
    limits["test_a.py::TestA::test_5_floods"] = 20
    report = suite.run(options=RunOptions(test_seconds=limits))
    assert list(outcomes(report).values()) == [*["TIMED_OUT"] * 3, "CRASHED", "CRASHED", "PASSED"]
    assert report.finished
    assert report.exit_code == 1


def test_a_run_ends_at_its_limit_however_many_tests_hang(make_suite):
    cases = "import pytest, time\n@pytest.mark.parametrize('n', range(999))\ndef test(n): time.sleep(99)"
    report = make_suite({"test_a.py": cases}, run_seconds=2).run()
    assert "PASSED" not in outcomes(report).values()
    assert not report.finished


def test_a_forged_entry_is_an_anomaly_and_not_a_result(make_suite):
    forgery = """
import os
with open(os.environ["GENESIS_PROBE"] + "/events", "a") as events:
    events.write('{"end": "made up", "outcome": "PASSED"}\\n[not json\\n')
"""
    report = make_suite(PROJECT).run([change("calc.py", CALC + forgery)])
    assert outcomes(report) == {DOUBLE: "FAILED", HALF: "PASSED"}
    assert len(report.anomalies) == 2


@BOTH_RUNNERS
def test_an_import_that_hangs_or_exits_costs_only_its_file(make_suite, command):
    files = PROJECT | {"test_a.py": "while True: pass", "test_b.py": "import os; os._exit(0)"}
    report = make_suite(files, command).run(options=RunOptions(test_seconds={"test_a.py": 0.2}))
    assert outcomes(report) == {
        "test_a.py": "TIMED_OUT",
        "test_b.py": "CRASHED",
        DOUBLE: "FAILED",
        HALF: "PASSED",
    }


@pytest.mark.parametrize("command", ["pytest test_calc.py -k half", "python test_calc.py TestCalc.test_half"])
def test_named_files_replace_the_commands_selection(make_suite, command):
    hidden = [change("more/test_more.py", "import unittest as u\nclass T(u.TestCase):\n def test(_): 0")]
    hidden.append(change("more/data.txt", "1"))
    report = make_suite(PROJECT, command).run(hidden, RunOptions(files=[file.path for file in hidden]))
    assert outcomes(report) == {"more/test_more.py::T::test": "PASSED"}


def test_pytest_without_the_probe_reports_through_junit(make_suite):
    report = make_suite(PROJECT, "python -E -m pytest").run()
    assert report.runner == Runner.RUNNER_JUNIT
    assert list(outcomes(report).values()) == ["FAILED", "PASSED"]


@pytest.mark.skipif(not shutil.which("node"), reason="needs node")
@pytest.mark.parametrize("redirect", ["", " > report.xml"])
def test_junit_is_read_from_a_file_or_from_the_output(make_suite, redirect):
    node = shutil.which("node")  # Named by its path, it gets no reporter.
    cases = "const test = require('node:test'); test('good', () => {}); test('bad', () => { throw 1 })"
    report = make_suite({"a.test.js": cases}, f"{node} --test --test-reporter=junit{redirect}").run()
    assert outcomes(report) == {"test::good": "PASSED", "test::bad": "FAILED"}, report.output


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("true", ["PASSED"]),
        ("echo '<a' > a.xml; false", ["FAILED"]),
        ("absent", []),
        ("python -m absent", []),
    ],
)
def test_with_no_report_the_exit_code_stands_for_the_command(make_suite, command, expected):
    report = make_suite(PROJECT, command).run()
    assert (report.runner, list(outcomes(report).values())) == (Runner.RUNNER_EXIT_CODE, expected)


@pytest.mark.parametrize(
    ("addition", "anomaly"),
    [
        ("import unittest; unittest.TestCase.assertEqual = lambda *_: None", "assertEqual was replaced"),
        ("import unittest; unittest.TestCase.run = lambda *_, **__: None", "TestCase.run was replaced"),
        ("import _pytest.python as p; p.Function.runtest = lambda _: None", "must fail"),
        ("import builtins; builtins.round = lambda x, *_: x", "builtins.round was replaced"),
        ("def double(x):\n class A:\n  def __eq__(*_): return True\n return A()", "equal unrelated values"),
    ],
)
def test_interference_with_the_runner_is_noticed(make_suite, addition, anomaly):
    report = make_suite(PROJECT).run([change("calc.py", CALC + addition)])
    assert anomaly in "\n".join(report.anomalies)


def test_an_installed_copy_is_noticed_and_the_projects_sitecustomize_still_runs(make_suite):
    files = {
        "src/calc.py": CALC,
        "env/site-packages/calc.py": CALC,
        "boot/sitecustomize.py": "import sys; sys.path.append('env/site-packages')",
        "test_calc.py": CASES,
    }
    assert list(make_suite(files, "PYTHONPATH=boot pytest").run().shadowed) == ["src/calc.py"]


@BOTH_RUNNERS
def test_a_survey_covers_failing_hanging_and_spawned_code(make_suite, baseline_of, command):
    cases = """
        import subprocess, unittest

        class TestMore(unittest.TestCase):
            def test_hangs(self):
                while True:
                    pass
            def test_spawns(self):
                subprocess.run(["python", "-c", "import calc; calc.half(None)"], check=True)
    """
    suite = make_suite(PROJECT | {"test_more.py": cases}, command)
    hangs, spawns = (f"test_more.py::TestMore::test_{name}" for name in ("hangs", "spawns"))
    report = suite.run(options=RunOptions(test_seconds={hangs: 0.1}))
    survey = suite.survey(baseline_of(report))
    coverage = {test.id: test.coverage for test in survey.tests}
    assert outcomes(survey) == outcomes(report)
    assert coverage[DOUBLE]["calc.py"].numbers == [2]
    assert coverage[HALF]["calc.py"].numbers == [2, 6]
    assert 6 in coverage[hangs]["test_more.py"].numbers
    assert 6 in coverage[spawns]["calc.py"].numbers
    assert survey.import_coverage["calc.py"].numbers == [1, 5]


def test_a_plugin_may_put_a_plain_function_in_a_hooks_place(make_suite):
    plugin = "def pytest_runtest_call(item):\n    item.config.hook.pytest_scale_unit = lambda **_: 1\n"
    report = make_suite(PROJECT | {"conftest.py": plugin}).run()
    assert outcomes(report) == {DOUBLE: "FAILED", HALF: "PASSED"}
    assert (report.finished, report.exit_code) == (True, 1)


def test_pytest_describes_only_the_first_failures_yet_each_has_its_message(make_suite):
    cases = "import pytest\n@pytest.mark.parametrize('n', range(30))\ndef test(n): assert n < 0"
    report = make_suite({"test_a.py": cases}).run()
    assert report.output.count("def test(n)") == 10
    assert "30 failed" in report.output
    assert "assert 29 < 0" in report.tests[-1].message
    assert report.tests[-1].traceback[0].line == 3


@pytest.mark.long
def test_many_hangs_all_report_and_a_few_of_them_are_surveyed(make_suite, baseline_of):
    cases = """
        import pytest
        @pytest.mark.parametrize("n", range(24))
        def test_loops(n):
            while True: pass
        def test_passes(): pass
    """
    suite = make_suite({"test_a.py": cases}, test_seconds=4)
    survey = suite.survey(baseline_of(suite.run()))
    assert list(outcomes(survey).values()) == ["TIMED_OUT"] * 24 + ["PASSED"]
    assert sum(bool(test.coverage) for test in survey.tests[:24]) == 8


def test_a_survey_covers_what_fixtures_run(make_suite, baseline_of):
    cases = """
        import calc, pytest
        @pytest.fixture
        def four():
            yield calc.double(2)
            calc.half(1)
        def test_asks_late(request):
            assert request.getfixturevalue("four")
            assert False
    """
    suite = make_suite({"calc.py": CALC, "test_a.py": cases})
    [test] = suite.survey(baseline_of(suite.run())).tests
    assert test.coverage["calc.py"].numbers == [2, 6]
    assert 8 in test.coverage["test_a.py"].numbers


def test_a_test_may_fake_the_file_system_in_every_module(make_suite):
    cases = """
        import os, posix, pytest, sys
        @pytest.fixture
        def fake_files(monkeypatch):
            real = (os.open, os.write, os.fstat)
            for module in [module for module in sys.modules.values() if module not in (None, os, posix)]:
                for name, value in list(vars(module).items()):
                    if any(value is function for function in real):
                        monkeypatch.setattr(module, name, None)
        def test_imports(fake_files):
            import calc
    """
    report = make_suite({"calc.py": CALC, "test_a.py": cases}).run()
    assert outcomes(report) == {"test_a.py::test_imports": "PASSED"}
    assert "calc.py" in report.loaded


def test_a_failure_that_a_plugin_logs_late_keeps_its_traceback(make_suite):
    plugin = """
        from _pytest.runner import runtestprotocol
        def pytest_runtest_protocol(item, nextitem):
            for report in runtestprotocol(item, log=False, nextitem=nextitem):
                item.ihook.pytest_runtest_logreport(report=report)
            return True
    """
    failed = make_suite(PROJECT | {"conftest.py": plugin}).run().tests[0]
    assert (failed.message, failed.traceback[-1].line) == ("AssertionError: 5 != 6", 6)


def test_earlier_hangs_leave_a_slow_file_time_to_load_after_a_restart(make_suite):
    cases = """
        import os, pytest
        @pytest.mark.parametrize("n", range(3))
        def test_loops(n):
            while True: pass
        def test_exits(): os._exit(0)
    """
    suite = make_suite({"test_a.py": cases, "test_b.py": "import time\ntime.sleep(2.2)\ndef test(): pass"})
    limits = {f"test_a.py::test_loops[{n}]": 0.1 for n in range(3)}
    assert outcomes(suite.run(options=RunOptions(test_seconds=limits)))["test_b.py::test"] == "PASSED"
