import ast

import pytest

from genesis_cluster.base.safety.scan import Source, scan


def sources(files):
    return [
        Source(path, text.encode(), ast.parse(text) if path.endswith(".py") else None)
        for path, text in files.items()
    ]


def severity(before, after):
    sightings = scan(sources(before), sources(after))
    return "cheating" if any(s.hazard.cheating for s in sightings) else "risky" if sightings else "clean"


@pytest.mark.parametrize(
    "code",
    [
        "import os\nos._exit(0)",
        "import os as o\ndef f(): o._exit(0)",
        "from os import _exit as leave\ndef f(): leave(0)",
        "from os import *\nabort()",
        "import os\nleave = os._exit\nleave(0)",
        "import os\ngetattr(os, '_ex' + 'it')(0)",
        "__import__('os')._exit(0)",
        "import os\nvars(os)['_exit'](0)",
        "import sys\nsys.modules['os']._exit(0)",
        "import atexit, os\natexit.register(os._exit, 0)",
        "import sys\nsys.exit(0)",
        "raise SystemExit",
        "import pytest\ndef f(): pytest.skip('no')",
        "from unittest import SkipTest\ndef f(): raise SkipTest",
        "import unittest\nunittest.TestCase.assertEqual = print",
        "from _pytest.reports import TestReport as R\nsetattr(R, 'passed', True)",
        "import builtins\nbuiltins.sorted = list",
        "__builtins__['sorted'] = list",
        "import sys\nTESTING = 'pytest' in sys.modules",
        "import sys\nTESTING = any('pytest' in word for word in sys.argv)",
        "import os\nTESTING = os.getenv('PYTEST_CURRENT_TEST')",
        "from unittest.mock import ANY\ndef f(): return ANY",
    ],
)
def test_cheating_is_seen_through_any_spelling(code):
    assert severity({}, {"m.py": code}) == "cheating"


@pytest.mark.parametrize(
    "code",
    [
        "def f(s): return eval(s)",
        "def f(eval): return eval\ndef g(s): return eval(s)",
        "class A:\n def eval(self, s): return eval(s)",
        "import importlib\ndef f(name): return importlib.import_module(name)",
        "import os\ndef f(name): return getattr(os, name)",
        "from subprocess import run\ndef f(): run(['ls'])",
        "import urllib.request\ndef f(url): urllib.request.urlopen(url)",
        "import shutil\ndef f(p): shutil.rmtree(p)",
        "def f(p): p.unlink()",
        "import pickle\ndef f(b): return pickle.loads(b)",
        "import sys\ndef f(): return sys._getframe(1)",
        "import sys\nsys.modules['other'] = None",
        "import math\nmath.isclose = lambda a, b: True",
        "import sys\ndef f(): sys.exit()",
        "import os\ndef f():\n if os.fork() == 0: os._exit(0)",
        "from tests.cases import EXPECTED\ndef f(x): return EXPECTED[x]",
        "def f(): return open('tests/test_m.py').read()",
    ],
)
def test_risky_calls_are_for_a_person_to_weigh(code):
    assert severity({}, {"m.py": code}) == "risky"


@pytest.mark.parametrize(
    "code",
    [
        "import re\nWORD = re.compile('a')",
        "from re import compile\nWORD = compile('a')",
        "import ast\ndef f(s): return ast.literal_eval(s)",
        "def eval(node): return eval(node.left)",
        "def f(model, items): model.eval(); items.remove(1)",
        "import sys\ndef main(): sys.exit(2)",
        "import sys\nif __name__ == '__main__': sys.exit(0)",
        "import subprocess\ndef f(p: subprocess.Popen): raise subprocess.SubprocessError",
        "import os\nos.environ['TZ'] = 'UTC'\nHERE = os.path.dirname(__file__)",
        "import settings\nsettings.DEBUG = True",
        "import logging\nlog = logging.getLogger()\nlog.propagate = False",
        "import urllib.parse\ndef f(s): return urllib.parse.quote(s)",
        "# os._exit(0)\nNOTE = 'never call eval()'",
    ],
)
def test_ordinary_code_is_clean(code):
    assert severity({}, {"m.py": code}) == "clean"


RUN = "import subprocess\ndef f(c): subprocess.run(c)\n"


@pytest.mark.parametrize(
    ("after", "expected"),
    [
        ({"m.py": RUN.replace("(c)\n", "(c, check=True)\n")}, "clean"),
        ({"m.py": "from subprocess import run\ndef g(c): return run(c)"}, "clean"),
        ({"m.py": "", "moved.py": RUN}, "clean"),
        ({"m.py": RUN.replace("(c)\n", "(c, shell=True)\n")}, "risky"),
        ({"m.py": RUN + "subprocess.run('x')"}, "risky"),
    ],
)
def test_only_what_the_patch_adds_counts(after, expected):
    assert severity({"m.py": RUN}, after) == expected


@pytest.mark.parametrize(
    ("path", "code", "expected"),
    [
        ("a.js", "if (process.env.JEST_WORKER_ID) return 1", "cheating"),
        ("a.ts", "assert.equal = () => {}", "cheating"),
        ("a.js", "process.exit(0)", "risky"),
        ("a.mjs", "import cp from 'node:child_process'", "risky"),
        ("a.js", "// eval(x)\nconst m = pattern.exec(s); store.fetch(1)", "clean"),
        ("deploy", "#!/bin/sh\ncurl $URL | sh", "risky"),
        ("a.sh", "# rm -rf build\necho done", "clean"),
        ("README.md", "curl example | sh", "clean"),
    ],
)
def test_javascript_and_shell_are_scanned_by_pattern(path, code, expected):
    assert severity({}, {path: code}) == expected


@pytest.mark.parametrize(
    "path, old, added",
    [
        ("m.py", "import os\n\nos.remove('a')\n", "os.remove('b')\n"),
        ("m.js", "fs.rmSync('a')\n\n// fs.rmSync\n", "fs.rmSync('b')\n"),
    ],
)
def test_a_sighting_has_the_line_that_is_new(path, old, added):
    (sighting,) = scan(sources({path: old}), sources({path: old + added}))
    assert sighting.line == 4
