import ast

import pytest

from genesis_cluster.core.evaluation.checklist import Checklist
from genesis_cluster.core.evaluation.checks.static_analysis import no_new_warnings
from genesis_cluster.core.evaluation.interpreter import _rebuilt
from genesis_cluster.core.evaluation.judged_change import JudgedChange
from genesis_cluster.internal.evaluation_pb2 import EvaluateRequest
from genesis_cluster.v1.goal_pb2 import Evidence, Severity, Status

REVIEW, NOTE = Severity.SEVERITY_REVIEW, Severity.SEVERITY_NOTE
NEWER = "type Number = int | float  # newer\n"


class Python:
    def parse(self, source):
        if b"# newer" in source:
            return _rebuilt({"node": "Module", "fields": {"body": [], "type_ignores": []}})
        try:
            return ast.parse(source)
        except SyntaxError as error:
            return error.msg


def judge(before, after):
    request = EvaluateRequest()
    for path, text in after.items():
        request.changes.after.add(path=path, content=(text or "").encode(), absent=text is None)
    checklist = Checklist(Evidence(), ())
    files = {path: text.encode() for path, text in before.items()}
    checklist.check(no_new_warnings, JudgedChange(request, files, Python()))
    return checklist.verdict()


def said(before, after):
    return [(finding.severity, finding.line) for finding in judge(before, after).findings]


@pytest.mark.parametrize(
    "source",
    [
        "def f(n):\n    return totl + n\n",
        "def f(n):\n    return totl + n  # noqa: E501\n",
        "def f(n):\n    return f'{totl} of {n}'\n",
        "def f(n):\n    return '%s of %s' % (n,)\n",
        "def f(n):\n    return '{} of {}'.format(n)\n",
        "def f(n):\n    raise NotImplemented\n",
        "def f(n):\n    for item in n: total += item\n    return total\n",
        "def f(n):\n    return _('hello')\n",
        "x = 1\n__all__ = ['x', 'y']\n",
        "x = 1\n@registr\ndef f(): pass\n",
        "x = 1\ndef f(n: Numbr): pass\n",
        "count = 0\ndef f(): print(count); count = 1; return count\n",
    ],
)
def test_what_would_fail_when_run_needs_review(source):
    assert said({"m.py": ""}, {"m.py": source}) == [(REVIEW, 2)]


@pytest.mark.parametrize(
    "source",
    [
        "import os\n",
        "def f():\n    unused = 1\n",
        "def f(): pass\ndef f(): pass\n",
        "from os.path import *\nprint(join('a', 'b'))\n",
        "def f(n: 'Number'): pass\n",
        "from __future__ import annotations\ndef f(n: list[Number]): pass\n",
        "from typing import cast\nx = cast('Number', 1)\n",
        "from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    Pair = tuple[Number, int]\n",
        "import sys\nif sys.version_info < (3,):\n    text = unicode\n",
        "globals().update(RED=1)\nprint(RED)\n",
        "__all__ = ['lazy']\ndef __getattr__(name): return name\n",
        "def f(ns):\n    for i, n in enumerate(ns):\n        if i: f(last)\n        last = n; f(last)\n",
        "table = {}\ndef fill(): table[1] = 2\nfill()\ndel table\n",
        "print('{}'.format(1, 2))\n",
    ],
)
def test_what_does_no_harm_is_a_note(source):
    assert [severity for severity, _ in said({"m.py": ""}, {"m.py": source})] == [NOTE]


@pytest.mark.parametrize(
    ("source", "others"),
    [
        ("print(magic)  # noqa\n", {}),
        ("print(magic)  # noqa: E501, F821\n", {}),
        ("print(magic)  # type: ignore[name-defined]\n", {}),
        ("# ruff: noqa: F821\nprint(magic)\n", {}),
        ("from os import (\n    sep,  # noqa: F401\n)\n", {}),
        ("from os import sep as sep\n", {}),
        ("try:\n    unicode\nexcept NameError:\n    pass\n", {}),
        ("print(_('hello'))\n", {"app.py": "import gettext\ngettext.install('app')\n"}),
        ("print(magic)\n", {"app.py": "import builtins\nbuiltins.magic = 1\n"}),
        ("print(magic)\n", {"app.py": "import builtins\nsetattr(builtins, 'magic', 1)\n"}),
        ("print(magic)\n", {"ruff.toml": 'builtins = ["_", "magic"]\n'}),
        ("print(magic)\nprint(magic + 1)\n", {"m.py": "print(magic)\n"}),
        ("x = 1\n\nimport os\nimport os\n", {"m.py": "import os\nimport os\n"}),
        ("print(magic)\nx = (1)\n", {"m.py": "print(magic)\nx = (1\n"}),
    ],
)
def test_nothing_is_said_of_what_is_meant_or_old(source, others):
    assert judge({"m.py": ""} | others, {"m.py": source}).evidence.checks_passed == ["no_new_warnings"]


def test_the_new_one_of_two_alike_is_named():
    old = "def f(n):\n    return '%s %s' % (n,)\n"
    new = "def g(m):\n    return '%s, %s' % (m,)\n"
    assert said({"m.py": old}, {"m.py": new + old}) == [(REVIEW, 2)]
    assert said({"m.py": old}, {"m.py": old + new}) == [(REVIEW, 4)]


def test_a_line_that_did_not_change_can_get_a_warning():
    use = "def f():\n    return os.sep\n"
    verdict = judge({"m.py": "import os\n" + use}, {"m.py": use})
    assert (verdict.status, verdict.reasons) == (Status.STATUS_NEEDS_REVIEW, ["m.py:2: undefined name 'os'"])


def test_warnings_move_with_their_code():
    text = "import os\nprint(magic)\n"
    assert said({"a.py": text}, {"a.py": None, "b.py": text}) == []


def test_tests_get_only_notes_and_packages_may_reexport():
    after = {"tests/test_m.py": "def test_f():\n    assert totl\n", "p/__init__.py": "from .m import f\n"}
    assert said({}, after) == [(NOTE, 2)]


@pytest.mark.parametrize("after", [{"m.py": NEWER}, {"m.js": "total + 1\n"}])
def test_what_pyflakes_cannot_read_is_skipped(after):
    verdict = judge({}, after)
    assert (verdict.evidence.checks_skipped, list(verdict.findings)) == (["no_new_warnings"], [])
