"""Code that one run compiled, in the runs after it."""

import re

import pytest

from genesis_cluster.core.sandbox.compiled_code import CompiledCode
from genesis_cluster.internal.testing_pb2 import RunOptions
from genesis_cluster.v1.workspace_pb2 import FileState

# Compiling a file with `is 1` in it warns, which shows whether it was compiled.
PROJECT = {
    "shapes.py": "def is_one(n):\n    return n is 1\n\ndef area(width, height):\n    return width + height\n",
    "test_shapes.py": "from shapes import area\n\ndef test_area():\n    assert area(3, 5) == 15, area is 1\n",
}
FIXED = FileState(path="shapes.py", content=PROJECT["shapes.py"].replace("+", "*").encode())


@pytest.fixture
def suite(make_suite, each_isolation, tmp_path):
    suite = make_suite(PROJECT, isolation=each_isolation)
    suite.compiled = CompiledCode(tmp_path / "compiled")
    return suite


def compiled_in(report):
    return set(re.findall(r"(\w+\.py):\d+: SyntaxWarning", report.output))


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


def test_a_run_with_a_change_leaves_nothing_for_another(suite):
    scribbling = b"import os\nopen(os.environ['GENESIS_PROBE'] + '/compiled', 'w').write('scribbled')\n"
    assert suite.run([FIXED, FileState(path="conftest.py", content=scribbling)]).tests[0].passes
    assert not suite.compiled.path.exists()


def test_a_damaged_record_is_passed_over(suite):
    suite.compiled.keep(b"\x29\x03\xfa\x05cut")
    assert suite.run([FIXED]).tests[0].passes
