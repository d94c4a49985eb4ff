import os
import signal
import textwrap
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from genesis_cluster.core.sandbox.clock import RunningClock
from genesis_cluster.internal.testing_pb2 import Lines, Outcome, RunOptions

HELPERS = """
import collections, functools, itertools, logging, os, random, signal, threading, time, unittest
FAR = 10**12
calls = 0
class Node:
    def __init__(self, following=None): self.next, self.count, self.total = following, 0, 0
    def step(self): self.count += 1
    def is_last(self): return self.next is None
    @property
    def is_full(self): return self.count > FAR
def is_even(n): return n % 2 == 0
def keeps_going():
    global calls
    calls += 1
    return calls < FAR
def check(n):
    if n > FAR: raise ValueError
def naturals():
    n = 0
    while True:
        n += 1
        yield n
"""
ENDLESS = {
    "bare": "while True: pass",
    "counting": "n = 0\nwhile True:\n n += 1",
    "no_increment": "i, total, items = 0, 0, [1, 2]\nwhile i < len(items):\n total += items[i]",
    "no_increment_of_a_field": "a = Node()\nwhile a.count < 3:\n a.total += 1",
    "wrong_way": "i, total = 0, 0\nwhile i < 10:\n if is_even(i):\n  total += i\n i -= 1",
    "steps_over": "n = 7\nwhile n != 0: n -= 2",
    "search": """
        items, low, high = list(range(1000)), 0, 999
        while low <= high:
            middle = (low + high) // 2
            if items[middle] == 2000: return
            elif items[middle] < 2000: low = middle
            else: high = middle - 1
    """,
    "list": "node, size = Node(Node()), 0\nwhile node is not None:\n size += 1",
    "method": "node, size = Node(Node()), 0\nwhile not node.is_last():\n size += 1",
    "ring": "node = Node(Node())\nnode.next.next = node\nwhile node:\n node = node.next",
    "swapped": "a, b = 12, 18\nwhile b:\n a, b = a % b, b",
    "outer": "left, total = 3, 0\nwhile left:\n for i in range(100):\n  total += i",
    "outer_while": "left = 3\nwhile left:\n i = 0\n while i < 100:\n  i += 1",
    "skipped_increment": "i = 0\nwhile i < 9:\n if i == 4:\n  continue\n i += 1",
    "guarded_break": "n = 1\nwhile True:\n if n < 0:\n  break\n n += 1",
    "retry": "tries = 0\nwhile tries < 3:\n logging.getLogger('a').info('again')\n time.sleep(0.01)",
    "text": "text, n = 'a b', 0\nwhile text.strip().startswith('a'):\n n += 1",
}
FINITE = {
    "clock": "end = time.time() + 99\nwhile time.time() < end: pass",
    "coarse_clock": "end = time.time() + 99\nnow = 0\nwhile now < end:\n now = int(time.time())",
    "cpu": "start = time.process_time()\nwhile time.process_time() - start < 99: pass",
    "polling": "while not os.path.exists('flag'):\n time.sleep(0.01)",
    "range": "for i in range(FAR): pass",
    "counter": "i = 0\nwhile i < FAR: i += 1",
    "countdown": "n = FAR\nwhile n != 0: n -= 2",
    "late_flag": "done, i = False, 0\nwhile not done:\n i += 1\n if i == FAR:\n  done = True",
    "late_break": "i = 0\nwhile True:\n i += 1\n if i < FAR:\n  continue\n break",
    "inner": "done, i = False, 0\nwhile not done:\n while i < FAR:\n  i += 1\n done = True",
    "inner_for": "while True:\n for i in range(FAR):\n  pass\n break",
    "alias": "a = b = []\ni = 0\nwhile not a:\n i += 1\n if i == FAR:\n  b.append(1)",
    "search": """
        queue = collections.deque([0])
        while queue:
            n = queue.popleft()
            if n < FAR: queue.append(n + 1)
    """,
    "generator": "for n in naturals():\n if n > FAR: break",
    "iterator": "items = itertools.repeat(1, FAR)\nwhile next(items, 0): pass",
    "hidden_counter": "while keeps_going(): pass",
    "property": "a = Node()\nwhile not a.is_full:\n a.step()",
    "raising_call": "n = 0\nwhile True:\n n += 1\n check(n)",
    "index_error": "i, items = 0, range(FAR)\nwhile True:\n items[i]\n i += 1",
    "chance": "while random.random() > 1e-15: pass",
    "overtaken": "a, b = 0, FAR\nwhile a < b:\n a += 2\n b += 1",
    "thread": """
        done = []
        timer = threading.Timer(99, done.append, [1])
        timer.start()
        try:
            while not done: pass
        finally:
            timer.cancel(), timer.join()
    """,
    "handler": """
        done = []
        signal.signal(signal.SIGUSR1, lambda *_: done.append(1))
        try:
            while not done: pass
        finally:
            signal.signal(signal.SIGUSR1, signal.SIG_DFL)
    """,
}


def project(bodies):
    methods = (
        f" def test_{name}(self):\n{textwrap.indent(textwrap.dedent(body), '  ')}\n"
        for name, body in bodies.items()
    )
    return {"test_a.py": f"{HELPERS}class TestA(unittest.TestCase):\n{''.join(methods)}"}


def by_name(report):
    return {test.id.rpartition("::test_")[2]: test for test in report.tests}


@pytest.mark.parametrize(
    ("command", "traced"), [("pytest", {}), ("python -m unittest", {"test_a.py": Lines(numbers=range(200))})]
)
def test_the_usual_endless_loops_are_recognised(make_suite, command, traced):
    files = project(ENDLESS)
    suite = make_suite(files, command, test_seconds=0.2, slow_test_seconds=10)
    tests = by_name(suite.run(options=RunOptions(traced=traced)))
    assert [name for name in ENDLESS if not tests[name].endless] == []
    line = files["test_a.py"].lstrip().splitlines().index("  while left:") + 1
    assert tests["outer"].message == f"is in an endless loop at test_a.py:{line}"
    assert tests["outer"].outcome == Outcome.OUTCOME_TIMED_OUT


@pytest.mark.parametrize("name", FINITE)
@pytest.mark.long
def test_a_loop_that_may_end_is_not_called_endless(make_suite, name):
    suite = make_suite(
        project({name: FINITE[name]}), "python -m unittest", test_seconds=0.05, slow_test_seconds=0.2
    )
    [test] = suite.run().tests
    assert (test.outcome, test.endless) == (Outcome.OUTCOME_TIMED_OUT, False)


def test_slow_tests_pass_however_many_others_loop(make_suite):
    bodies = {f"{n}": "while True: pass" for n in range(6)} | {
        "computes": "start = time.process_time()\nwhile time.process_time() - start < 0.6: pass",
        "counts": "i = 0\nwhile i < 5_000_000: i += 1",
        "sleeps": "time.sleep(1)",
    }
    report = make_suite(project(bodies), test_seconds=0.2, slow_test_seconds=60).run()
    assert [test.passes for test in report.tests] == [0] * 6 + [1] * 3
    assert not report.anomalies


def test_an_unfinished_test_says_whether_it_was_computing(make_suite):
    bodies = {
        "1_waits": "time.sleep(99)",
        "2_computes": FINITE["range"],
        "3_in_c": "sum(itertools.repeat(0))",
    }
    report = make_suite(project(bodies), test_seconds=0.5, slow_test_seconds=0.6).run()
    assert [(test.failures, test.busy) for test in report.tests] == [(1, False), (1, True), (1, True)]


def test_a_loop_that_begins_late_is_seen_by_the_last_look(make_suite):
    files = project({"late": "time.sleep(0.7)\nwhile True: pass"})
    assert make_suite(files, test_seconds=0.6, slow_test_seconds=1.1).run().tests[0].endless


def test_a_limit_for_one_test_is_hard(make_suite):
    options = RunOptions(test_seconds={"test_a.py::TestA::test_a": 0.1})
    [test] = make_suite(project({"a": "time.sleep(5)"})).run(options=options).tests
    assert test.outcome == Outcome.OUTCOME_TIMED_OUT


def test_time_for_which_a_test_was_stopped_does_not_count(make_suite, each_isolation):
    files = project({"a": "os.kill(os.getpid(), signal.SIGSTOP)\ntime.sleep(0.1)"})
    suite = make_suite(files, isolation=each_isolation)
    with ThreadPoolExecutor() as pool:
        running = pool.submit(suite.run, (), RunOptions(test_seconds={"test_a.py::TestA::test_a": 1}))
        stopped = []
        while not stopped and not running.done():
            time.sleep(0.1)
            stopped = [each for each in psutil.Process().children(recursive=True) if is_stopped(each)]
        time.sleep(3)
        os.kill(stopped[0].pid, signal.SIGCONT)
        assert running.result().tests[0].outcome == Outcome.OUTCOME_PASSED


def is_stopped(process):
    try:
        return process.status() == psutil.STATUS_STOPPED
    except psutil.NoSuchProcess:
        return False


def test_the_hosts_clock_leaves_out_a_stop(monkeypatch):
    readings = iter([0, 0.25, 60.25, 60.5])
    with monkeypatch.context() as patch:
        patch.setattr(
            "genesis_cluster.core.sandbox.clock.time", type("Time", (), {"monotonic": readings.__next__})
        )
        clock = RunningClock()
        assert [clock.now() for _ in range(3)] == [0.25, 1.25, 1.5]
