"""Drives the real `genesis` command, and makes small projects for it."""

import json
import os
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest

from tests.forked import run_forked

COMMAND = Path(sys.executable).with_name("genesis")
# The plugins that are installed beside Genesis would treble the time of each run.
PYTEST = f"{sys.executable} -m pytest -q --disable-plugin-autoload"
# The same, where Genesis is left to find the command.
NO_PLUGINS = {
    "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    "GENESIS_PASS_VARIABLES": "PYTEST_DISABLE_PLUGIN_AUTOLOAD",
}

BUGGY = "def area(width, height):\n    return width + height\n"
FIXED = "def area(width, height):\n    return width * height\n"
TESTS = """\
from shapes import area

def test_square():
    assert area(2, 2) == 4

def test_oblong():
    assert area(3, 5) == 15
    assert area(7, 1) == 7
"""
FIX = "--- a/shapes.py\n+++ b/shapes.py\n@@ -1,2 +1,2 @@\n def area(width, height):\n"
FIX += "-    return width + height\n+    return width * height\n"
# No small edit gets from one to the other.
BEYOND_SEARCH = {
    "shapes.py": 'def name_of(sides):\n    """The polygon\'s name."""\n    return None\n',
    "test_shapes.py": "from shapes import name_of\n\ndef test_names():\n"
    "    assert [name_of(n)[:4].upper() for n in (3, 5, 6)] == ['TRIA', 'PENT', 'HEXA']\n",
}
MODEL_FIX = """```python
def name_of(sides):
    names = ["triangle", "quadrilateral", "pentagon", "hexagon"]
    return names[sides - 3]
```"""


def write(root, files):
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).encode())
    return root


def shapes(root, pause=0.0):
    """A project with one bug. `pause` slows each run of its tests."""
    return write(root, {"shapes.py": BUGGY, "test_shapes.py": f"import time\ntime.sleep({pause})\n{TESTS}"})


def need(available, what):
    """What a developer's machine may lack, CI must have."""
    if not available:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def eventually(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.1)
    return result


class Instance:
    def __init__(self, home):
        self.home = home

    def start(self, *arguments, cwd=None, prefix=(), **variables):
        return subprocess.Popen(
            [*prefix, COMMAND, *map(str, arguments)],
            env=self._environment(variables),
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def run(self, *arguments, **options):
        process = self.start(*arguments, **options)
        out, err = process.communicate()
        assert "Traceback" not in err, err
        return subprocess.CompletedProcess(process.args, process.returncode, out, err)

    def json(self, *arguments, code=0, cwd=None, prefix=(), **variables):
        # A fork has imported Genesis already, so it is too late for another path.
        if prefix or "PYTHONPATH" in variables:
            ended = self.run(*arguments, "--json", cwd=cwd, prefix=prefix, **variables)
        else:
            words = [*map(str, (COMMAND, *arguments)), "--json"]
            ended = run_forked(words, self._environment(variables), cwd or os.getcwd())
        assert ended.returncode == code and "Traceback" not in ended.stderr, ended.stdout + ended.stderr
        return json.loads(ended.stdout)

    def events(self, goal_id):
        return [line["event"] for line in self.json("show", goal_id, "--journal")["journal"]]

    def pid_of(self, actor):
        return next((a["pid"] for a in self.json("status")["actors"] if a["name"] == actor), None)

    def _environment(self, variables):
        defaults = {"GENESIS_HOME": str(self.home), "GENESIS_MODEL": "none", "GENESIS_WORKERS": "2"}
        # Mutants and varied tests would double the time of a verdict on a tiny project.
        defaults["GENESIS_EVIDENCE_SECONDS"] = "0"
        return os.environ | defaults | NO_PLUGINS | variables
