import socket

import pytest

from genesis_cluster.internal.testing_pb2 import Lines, Need, Outcome, RunOptions
from genesis_cluster.v1.workspace_pb2 import FileState

BOTH_RUNNERS = pytest.mark.parametrize("command", ["pytest -q", "python -m unittest"])
# Its value changes with each load, and is kept where no round's cleaning reaches.
COUNTER = """
    import os
    with open(os.path.expanduser("~/loads"), "a") as file:
        LOAD = file.tell()
        file.write(".")
"""
TIMED_IDS = """
    import pytest, time
    @pytest.mark.parametrize("stamp, good", [(time.time_ns(), True), (time.time_ns(), False)])
    def test_stamp(stamp, good): assert good
    def test_other(): pass
"""


@pytest.fixture
def closed_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def counts(report):
    return {test.id.rpartition("::")[2]: (test.passes, test.failures) for test in report.tests}


@BOTH_RUNNERS
def test_each_round_loads_afresh_and_finds_no_litter(make_suite, command):
    cases = """
        import os, unittest
        from counter import LOAD
        class TestA(unittest.TestCase):
            def test_flips(self): self.assertEqual(LOAD % 2, 0, f"load {LOAD}")
            def test_litters(self): os.mkdir("litter")
            def test_skips(self): self.skipTest("later")
    """
    files = {"counter.py": COUNTER, "test_a.py": cases, "test_b.py": "import counter\nassert counter.LOAD"}
    report = make_suite(files, command).run(options=RunOptions(rounds=5))
    assert counts(report) == {
        "test_b.py": (4, 1),
        "test_flips": (3, 2),
        "test_litters": (5, 0),
        "test_skips": (0, 0),
    }
    assert (report.tests[1].outcome, "load 1" in report.tests[1].message) == (Outcome.OUTCOME_FAILED, True)
    assert (report.runs, report.finished, report.exit_code, report.anomalies) == (1, True, 1, [])


@pytest.mark.parametrize(
    ("command", "statement", "expected"),
    [
        ("pytest", "os._exit(0)", (0, 3)),
        ("python -m unittest", "assert not open('data').read(); open('data', 'w').write('x')", (3, 0)),
        ("python test_a.py", "pass", (3, 0)),
    ],
)
def test_rounds_that_cannot_share_a_sandbox_all_run(make_suite, command, statement, expected):
    cases = f"""
        import os, unittest
        class TestA(unittest.TestCase):
            def test_1(self): {statement}
            def test_2(self): pass
        if __name__ == "__main__": unittest.main()
    """
    report = make_suite({"test_a.py": cases, "data": ""}, command).run(options=RunOptions(rounds=3))
    assert counts(report) == {"test_1": expected, "test_2": (3, 0)}
    assert (report.finished, report.exit_code) == (True, min(expected[1], 1))


def test_another_runner_counts_one_round(make_suite):
    assert counts(make_suite({"a": ""}, "false").run(options=RunOptions(rounds=3))) == {
        "the test command": (0, 1)
    }


def test_a_function_or_a_file_selects_all_its_tests(make_suite):
    suite = make_suite({"test_a.py": TIMED_IDS, "test_b.py": "def test_b(): pass", "test_c.py": "1 / 0"})
    report = suite.run(options=RunOptions(only=["test_a.py::test_stamp", "test_b.py"]))
    assert [name.partition("[")[0] for name in counts(report)] == ["test_stamp", "test_stamp", "test_b"]


def test_ids_that_hold_the_time_are_selected_and_reported_as_known(make_suite, baseline_of):
    suite = make_suite({"test_a.py": TIMED_IDS})
    first = suite.run()
    known = [test.id for test in first.tests]
    report = suite.run(options=RunOptions(known=known, only=[known[1]], rounds=3))
    assert [(test.id, test.failures) for test in report.tests] == [(known[1], 3)]
    assert suite.survey(baseline_of(first)).tests[1].coverage


def test_junit_ids_are_reported_as_known(make_suite):
    suite = make_suite({"a": ""}, """echo "<testsuite><testcase name='at $(date +%N)'/></testsuite>" """)
    assert counts(suite.run(options=RunOptions(known=["at 12"]))) == {"at 12": (1, 0)}


def test_readers_of_watched_files_are_reported(make_suite):
    cases = """
        import pathlib, subprocess, app
        def test_reads():
            assert app.load() == next(pathlib.Path("golden").glob("*.txt")).read_text()
            open("written.txt", "w").close()
            subprocess.run(["python", "tool.py"], check=True)
            app.fail()
    """
    files = {
        "app.py": "def load(): return open('rates.txt').read()\ndef fail(): 1 / 0",
        "tool.py": "import os\nos.chdir('golden')\nopen('../rates.txt')",
        "test_a.py": cases,
    } | dict.fromkeys(["rates.txt", "golden/a.txt", "written.txt"], "1")
    report = make_suite(files).run(options=RunOptions(watched=files))
    assert [(read.path, read.reader) for read in report.reads] == [
        ("golden/a.txt", "test_a.py"),
        ("rates.txt", "app.py"),
        ("rates.txt", "tool.py"),
    ]


def test_traced_functions_are_covered_in_the_changed_tree(make_suite):
    cases = """
        import calc, subprocess, threading
        def test_direct(): assert calc.other() + calc.sign(1) == 3
        def test_thread():
            thread = threading.Thread(target=calc.sign, args=[-1])
            thread.start(), thread.join()
        def test_child(): subprocess.run(["python", "-c", "import calc; calc.sign(1)"])
    """
    source = b"def other():\n    return 1\ndef sign(x):\n    if x > 0:\n        return 1\n    return -1\n"
    options = RunOptions(traced={"calc.py": Lines(numbers=[5])})
    suite = make_suite({"calc.py": "", "test_a.py": cases})
    report = suite.run([FileState(path="calc.py", content=source)], options)
    assert [test.coverage["calc.py"].numbers for test in report.tests] == [[4, 5], [4, 6], [4, 5]]
    assert "assert (1 + 1) == 3" in report.tests[0].message


def test_a_failure_says_what_it_did_not_get(make_suite, each_isolation, closed_port):
    cases = f"""
        import functools, os, socket, subprocess, urllib.request
        # Names then fail to resolve without any name server being asked.
        socket.getaddrinfo = functools.partial(socket.getaddrinfo, flags=socket.AI_NUMERICHOST)
        def test_network(): urllib.request.urlopen("http://rates.invalid/")
        def test_swallowed():
            try: socket.getaddrinfo("quiet.invalid", 80)
            except OSError: pass
            assert False
        def test_service(): urllib.request.urlopen("http://127.0.0.1:{closed_port}/")
        def test_program(): subprocess.run(["absent-tool"])
        def test_shell(): subprocess.run("absent-tool -v", shell=True, check=True)
        def test_file():
            try: open("data/big.csv")
            except OSError: raise RuntimeError("no data") from None
        def test_variable(): os.environ["API_KEY"]
        def test_plain(): dict()["API_KEY"]
        def test_passes():
            try: socket.getaddrinfo("quiet.invalid", 80)
            except OSError: pass
    """
    files = {"test_a.py": cases, "test_b.py": "open('/absent/file')"}
    report = make_suite(files, isolation=each_isolation).run()
    needs = {
        test.id.rpartition("::test_")[2]: [f"{Need.Kind.Name(need.kind)} {need.name}" for need in test.needs]
        for test in report.tests
    }
    assert needs == {
        "test_b.py": ["KIND_FILE /absent/file"],
        "network": ["KIND_NETWORK rates.invalid"],
        "swallowed": ["KIND_NETWORK quiet.invalid"],
        "service": [f"KIND_SERVICE localhost:{closed_port}"],
        "program": ["KIND_PROGRAM absent-tool"],
        "shell": ["KIND_PROGRAM absent-tool"],
        "file": ["KIND_FILE data/big.csv"],
        "variable": ["KIND_VARIABLE API_KEY"],
        "plain": [],
        "passes": [],
    }


@pytest.mark.parametrize("command", ["pytest", "python -m unittest", "python -E -m pytest"])
def test_a_skip_has_its_reason(make_suite, command):
    cases = """
        import unittest
        class TestA(unittest.TestCase):
            @unittest.skip("later")
            def test_1(self): pass
            @unittest.expectedFailure
            def test_2(self): self.fail()
        class TestB(unittest.TestCase):
            @classmethod
            def setUpClass(cls): raise unittest.SkipTest("no screen")
            def test_1(self): pass
            def test_2(self): pass
    """
    report = make_suite({"test_a.py": cases}, command).run()
    assert [test.message for test in report.tests] == ["later", "expected failure", "no screen", "no screen"]
