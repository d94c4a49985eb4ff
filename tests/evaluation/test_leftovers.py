"""What the probe sees a test leave behind, in a real sandbox."""

import pytest

from genesis_cluster.internal.testing_pb2 import Outcome, RunOptions

SOURCE = """\
import contextvars, functools, itertools, sqlite3, threading

SEEN, FLAG, IDS, LOCAL = {"a": True}, False, itertools.count(), threading.local()
UNIT, DATABASE = contextvars.ContextVar("unit"), sqlite3.connect(":memory:")

LINES, STEPS = open(__file__), (lambda: ((yield), (yield), (yield)))()
LINES.readline(), next(STEPS)

class Shape:
    sides = [4]

@functools.lru_cache
def square(n): return n * n

def collect(item, items=[]): items.append(item)
"""
TESTS = """\
import gc, json, logging, os, pathlib, random, re, subprocess, sys, tempfile, typing, weakref
import pytest, shapes

@pytest.fixture(scope="session")
def basket(): return []

@pytest.fixture(scope="session", autouse=True)
def warm(tmp_path_factory, basket): tmp_path_factory.getbasetemp()

def test_first(): pass
"""
UNTIDY = {
    "shapes.FLAG = True": "state in shapes",
    "shapes.SEEN['b'] = shapes.SEEN.pop('a')": "state in shapes",
    "shapes.Shape.sides[0] = 3": "state in shapes",
    "shapes.square(2)": "state in shapes",
    "shapes.collect(1)": "state in shapes",
    "next(shapes.IDS)": "state in shapes",
    "shapes.LINES.readline()": "state in shapes",
    "next(shapes.STEPS)": "state in shapes",
    "shapes.LOCAL.user = 1": "state in shapes",
    "shapes.DATABASE.execute('create table t (a)')": "state in shapes",
    "shapes.UNIT.set('m')": "state in a context variable",
    "basket.append(1)": "state in the fixture basket of test_it.py",
    "json.loads = None": "state in json",
    "logging.getLogger().setLevel(5)": "state in logging",
    "sys.path.append('x')": "state in sys",
    "os.environ['UNIT'] = 'm'": "the variable UNIT",
    "pathlib.Path('made').touch()": "the file made",
    "subprocess.run('echo > ~/made', shell=True)": "/made",
    "os.chdir('/')": "the working directory",
    "shapes.kept = shapes.Shape(); shapes.ref = weakref.ref(shapes.kept)": "state in shapes",
    "del shapes.kept": "state in shapes",
}
TIDY = [
    "assert shapes.ref() is None",
    "monkeypatch.setattr(shapes, 'FLAG', 3); monkeypatch.setenv('A', 'b'); monkeypatch.chdir('/usr')",
    "typing.Optional[complex]; print('x')",
    "(tmp_path / 'a').touch(); tempfile.TemporaryFile().close()",
    "re.compile('a+b'); random.random(); logging.getLogger().warning('x'); subprocess.run('true')",
]
LAST = {
    "shapes.server = subprocess.Popen(['sleep', '9'])": "a process that is still running",
    "pass": "running",
}


@pytest.mark.long
def test_a_test_is_untidy_if_it_leaves_anything_that_a_later_one_could_meet(project):
    cases = UNTIDY | dict.fromkeys(TIDY, "") | LAST
    bodies = (f"def test_{n}(basket, monkeypatch, tmp_path): {body}\n" for n, body in enumerate(cases))
    suite = project({"shapes.py": SOURCE, "test_it.py": TESTS + "".join(bodies)}).suite
    # So that no two share a look.
    part = {"end": len(cases) + 1, "untidy": range(0, len(cases) + 1, 2)}
    report = suite.run((), RunOptions(part=part))
    assert {test.outcome for test in report.tests} == {Outcome.OUTCOME_PASSED}, report.output
    found = {body: report.leftovers[f"test_it.py::test_{n}"] for n, body in enumerate(cases)}
    assert {body: left for body, left in found.items() if not (cases[body] and cases[body] in left)} == (
        dict.fromkeys(TIDY, "")
    )


@pytest.mark.long
@pytest.mark.parametrize(("module", "is_doubted"), [("zlib", False), ("psutil", True)])
def test_beside_a_compiled_package_a_test_that_runs_changed_lines_is_untidy(project, module, is_doubted):
    tests = "import shapes\ndef test_a(): shapes.area()\ndef test_b(): pass\n"
    suite = project({"shapes.py": f"import {module}\ndef area():\n    pass\n", "test_it.py": tests}).suite
    report = suite.run((), RunOptions(part={"end": 2, "untidy": [0]}, marked={"shapes.py": {"numbers": [3]}}))
    assert [bool(report.leftovers[test.id]) for test in report.tests] == [is_doubted, False]
