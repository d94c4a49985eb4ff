"""Code that one run compiled, in the runs after it."""

import re

import pytest

from genesis_cluster.core.sandbox.compiled_code import CompiledCode
from genesis_cluster.internal.testing_pb2 import RunOptions
from genesis_cluster.v1.workspace_pb2 import FileState

PROJECT = {
    "shapes.py": "def area(width, height):\n    return width + height\n",
    "test_shapes.py": "from shapes import area\n\ndef test_area():\n    assert area(3, 5) == 15\n",
}
REPORT_COMPILING = """
import sys
paths = []
sys.addaudithook(lambda event, given: event == "compile" and paths.append(given[1]))

def pytest_collection_finish():
    print(*(f"compiled {path}" for path in paths), sep="\\n", flush=True)
"""
FIXED = FileState(path="shapes.py", content=PROJECT["shapes.py"].replace("+", "*").encode())


@pytest.fixture
def suite(make_suite, each_isolation, tmp_path):
    suite = make_suite(PROJECT | {"conftest.py": REPORT_COMPILING}, isolation=each_isolation)
    suite.compiled = CompiledCode(tmp_path / "compiled")
    return suite


def compiled_in(report):
    return set(re.findall(r"compiled .*/(\w*shapes\.py)", report.output))


def test_later_runs_compile_only_what_has_changed_and_fail_alike(suite):
    first, second = suite.run(), suite.run()
    assert (compiled_in(first), compiled_in(second)) == (set(PROJECT), set())
    [(before, again)] = zip(first.tests, second.tests, strict=True)
    assert "assert 8 == 15" in again.message
    assert (again.traceback, second.loaded) == (before.traceback, first.loaded)
    mended = suite.run([FIXED])
    assert compiled_in(mended) == {"shapes.py"}
    assert mended.tests[0].passes


def test_rounds_in_forks_use_it_too(suite):
    suite.run()
    report = suite.run([FIXED], RunOptions(rounds=3))
    assert (report.tests[0].passes, report.runs, compiled_in(report)) == (3, 1, {"shapes.py"})


@pytest.mark.parametrize("path", PROJECT)
def test_a_file_whose_compiling_warns_does_so_in_every_run(make_suite, tmp_path, path):
    suite = make_suite(PROJECT | {path: PROJECT[path] + "ONE = len('a') is 1\n"})
    suite.compiled = CompiledCode(tmp_path / "compiled")
    assert "assert 8 == 15" in suite.run().tests[0].message
    strict = FileState(path="pytest.ini", content=b"[pytest]\nfilterwarnings = error\n")
    assert "SyntaxError" in suite.run([strict]).tests[0].message


def test_a_run_with_a_change_leaves_nothing_for_another(suite):
    scribbling = b"import os\nopen(os.environ['GENESIS_PROBE'] + '/compiled', 'w').write('scribbled')\n"
    assert suite.run([FIXED, FileState(path="conftest.py", content=scribbling)]).tests[0].passes
    assert not suite.compiled.path.exists()


def test_a_damaged_record_is_passed_over(suite):
    suite.compiled.keep(b"\x29\x03\xfa\x05cut")
    assert suite.run([FIXED]).tests[0].passes
