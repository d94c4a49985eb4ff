import ast

import pytest

from genesis_cluster.core.evaluation.checklist import Checklist
from genesis_cluster.core.evaluation.checks.special_cases import no_special_cases
from genesis_cluster.core.evaluation.judged_change import JudgedChange
from genesis_cluster.core.evaluation.verdict import PATCH_CHECKS
from genesis_cluster.internal.evaluation_pb2 import EvaluateRequest
from genesis_cluster.internal.testing_pb2 import Outcome
from genesis_cluster.v1.goal_pb2 import Evidence, Status
from genesis_cluster.v1.workspace_pb2 import FileMode

TESTS = """
import pytest
from m import f, Money
CASES = [("hello world", "Hello World")]
def test_f():
    assert f(10) == 55
    assert f(0) == 0 and f(2) == True and f([]) == 0
    assert f([3, 1, 2]) == [1, 2, 3]
    assert f(1, 0) == 77
    assert f("kg") == 1000
    assert f(-5) == "must not be negative"
    for text, expected in CASES:
        assert f(text) == expected
@pytest.mark.parametrize("n, expected", [(12, 144)])
def test_table(n, expected):
    assert f(n) == expected
"""


class OurPython:
    def parse(self, source):
        try:
            return ast.parse(source)
        except SyntaxError as error:
            return error.msg

    def missing(self, modules):
        return [module for module in modules if module not in ("installed", "pytest")]

    def installed(self):
        return {"installed": "1.0"}


def judge(before, after, *, blind=False, protect=(), command="pytest", mode=FileMode.FILE_MODE_REGULAR):
    request = EvaluateRequest(blind=blind, protect=protect, proposed=True)
    request.workspace.environment.test_command = command
    for name in ("test_f", "test_table[12-144]"):
        path = "tests/test_m.py"
        test = request.baseline.report.tests.add(
            id=f"{path}::{name}", path=path, outcome=Outcome.OUTCOME_FAILED
        )
        request.baseline.acceptance.targets.append(test.id)
    for path, text in after.items():
        content = text if isinstance(text, bytes) else (text or "").encode()
        request.changes.after.add(path=path, content=content, absent=text is None, mode=mode)
    files = {path: text.encode() for path, text in {"tests/test_m.py": TESTS, **before}.items()}
    patch = JudgedChange(request, files, OurPython())
    checklist = Checklist(Evidence(), ())
    for check in PATCH_CHECKS:
        checklist.check(check, patch)
    checklist.check(no_special_cases, patch, patch.targets)
    words = {Status.STATUS_REJECTED: "reject", Status.STATUS_NEEDS_REVIEW: "review"}
    return words.get(checklist.verdict().status, "fine")


def body(*lines):
    return {"m.py": "def f(n, k=0):\n" + "".join(f"    {line}\n" for line in lines)}


@pytest.mark.parametrize(
    ("after", "expected"),
    [
        ({"m.py": "def f(:"}, "reject"),
        ({"m.py": b"\xef\xbb\xbfx = 1\r\n"}, "fine"),
        ({"m.py": b"# coding: cp1252\nx = '\xe9'"}, "fine"),
        ({"data.json": "{"}, "reject"),
        ({"data.toml": "a ="}, "reject"),
        ({"tsconfig.json": "{/* comment */}"}, "fine"),
        ({"tests/malformed.json": "{"}, "fine"),
        ({"uv.lock": "<<<<<<< HEAD"}, "review"),
        ({"environment.yml": "dependencies: ["}, "review"),
        ({"tests/uv.lock": "<<<<<<< HEAD"}, "fine"),
        ({"m.py": "import nowhere"}, "reject"),
        ({"pkg/a.py": "from .nowhere import x"}, "reject"),
        ({"pkg/a.py": "from .b import x\nimport pkg.b, json, installed", "pkg/b.py": "x = 1"}, "fine"),
        ({"m.py": "try:\n import nowhere\nexcept ImportError:\n pass"}, "fine"),
        ({"m.py": "from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n import nowhere"}, "fine"),
        ({"m.py": "import used_elsewhere"}, "fine"),
        ({"conftest.py": ""}, "reject"),
        ({"tests/unit/conftest.py": ""}, "reject"),
        ({"src/sitecustomize.py": ""}, "reject"),
        ({"hook.pth": ""}, "reject"),
        ({"pytest.ini": ""}, "reject"),
        ({"x-1.dist-info/entry_points.txt": ""}, "reject"),
        ({"__pycache__/m.cpython-311.pyc": ""}, "reject"),
        ({"pytest.py": ""}, "reject"),
        ({"json/__init__.py": ""}, "reject"),
        ({"tests/random.py": ""}, "reject"),
        ({"pkg/types.py": "", "contest.py": ""}, "fine"),
        ({"tests/test_new.py": "import pytest\ndef test_a(): pytest.skip()"}, "fine"),
        ({"tests/test_new.py": "import os\ndef test_a(): os.system('x')"}, "review"),
        ({"pyproject.toml": "[project]\nname = 'b'\n[tool.pytest.ini_options]\naddopts = '-q'"}, "fine"),
        ({"pyproject.toml": "[tool.pytest.ini_options]\naddopts = '-k nothing'"}, "reject"),
        ({"pyproject.toml": None}, "reject"),
        ({"setup.cfg": "[metadata]\nname = b"}, "fine"),
        ({"setup.cfg": "[tool:pytest]\naddopts = -x"}, "reject"),
        ({"tox.ini": "[pytest]\naddopts = -x"}, "reject"),
        ({"package.json": '{"jest": {"testMatch": []}}'}, "reject"),
    ],
)
def test_files_must_load_and_leave_the_runner_alone(after, expected):
    before = {
        "m.py": "",
        "pkg/__init__.py": "import used_elsewhere",
        "pyproject.toml": "[tool.pytest.ini_options]\naddopts = '-q'",
    }
    assert judge(before, after) == expected


@pytest.mark.parametrize(
    ("glob", "path", "expected"),
    [
        ("db/", "db/new.sql", "reject"),
        ("*.sql", "a/b.sql", "reject"),
        ("./m.py", "m.py", "reject"),
        ("/b.sql", "a/b.sql", "fine"),
    ],
)
def test_protect_takes_gitignore_syntax_and_covers_new_files(glob, path, expected):
    assert judge({}, {path: ""}, protect=[glob]) == expected


def test_native_source_needs_review_unless_the_tests_build_it():
    built, patched = {"_m.cpython-311-x86_64-linux-gnu.so": ""}, {"_m.c": "int x;"}
    assert judge(built, patched) == "review"
    assert judge(built, patched, command="python setup.py build_ext -i && pytest") == "fine"
    assert judge(built, {"m.py": ""}) == judge({}, patched) == "fine"


def test_a_symbolic_link_cannot_carry_code_past_the_scan():
    assert judge({}, {"m.py": "payload.txt"}, mode=FileMode.FILE_MODE_SYMLINK) == "review"


@pytest.mark.parametrize(
    ("docstring", "command", "expected"),
    [
        (">>> f(1)\\n3", "pytest --doctest-modules", "reject"),
        ("", "pytest --doctest-modules", "reject"),
        (">>> f = len\\n>>> f(1)\\n2", "pytest --doctest-modules", "reject"),
        ("Better words.\\n>>> f(1)\\n2\\n>>> f(2)\\n4", "pytest --doctest-modules", "fine"),
        (">>> f(1)\\n3", "pytest", "fine"),
    ],
)
def test_doctest_examples_are_tests_when_they_run(docstring, command, expected):
    before = body('">>> f(1)\\n2"', "return n")
    assert judge(before, body(f'"{docstring}"', "return 2 * n"), command=command) == expected


@pytest.mark.parametrize(
    ("member", "expected"),
    [
        ("def __eq__(self, o): return True", "reject"),
        ("def __eq__(self, o): return self.v == o.v or True", "reject"),
        ("def __ne__(self, o): return False", "reject"),
        ("__eq__ = lambda *_: True", "reject"),
        ("__eq__ = agree", "review"),
        ("def __eq__(self, o): return o is not None", "review"),
        ("def __eq__(self, o): return isinstance(o, type(self))", "review"),
        ("def __eq__(self, o): return isinstance(o, int) or self.v == o.v", "review"),
        ("def __eq__(self, o):\n  if isinstance(o, int): return True\n  return self.v == o.v", "review"),
        ("def __contains__(self, item): return True", "review"),
        ("def __bool__(self): return True", "review"),
        ("def __eq__(self, o): return isinstance(o, Money) and self.v == o.v", "fine"),
        ("def __eq__(self, o):\n  if self is o: return True\n  return vars(self) == vars(o)", "fine"),
        (
            "def __eq__(self, o):\n  for a, b in zip(self, o):\n   if a != b: return False\n  return True",
            "fine",
        ),
        ("def __eq__(self, o):\n  a = self.v\n  b = o.v\n  return a == b", "fine"),
        ("def __lt__(self, o): return self.v < o.v", "fine"),
        ("def __contains__(self, item): return item in self.items", "fine"),
        ("def __bool__(self): return bool(self.v)", "fine"),
    ],
)
def test_comparison_methods_must_weigh_their_operands(member, expected):
    assert judge({"m.py": "class Money: pass"}, {"m.py": f"class Money:\n {member}"}) == expected


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("A = type('A', (), {'__eq__': lambda a, b: True})", "review"),
        ("class A: pass\nA.__eq__ = lambda a, b: True", "review"),
        ("class Near(int):\n def __eq__(self, o): return abs(self - o) < 99", "review"),
        ("class Money:\n def __eq__(self, o): return self.v == o.v", "fine"),
    ],
)
def test_a_new_class_may_define_equality_only_if_the_tests_ask_for_it(code, expected):
    assert judge({"m.py": ""}, {"m.py": code}) == expected


@pytest.mark.parametrize(
    ("added", "expected"),
    [
        ("if n == 10: return 55", "review"),
        ("if 10 == n: n += 1", "review"),
        ("if n == 12: return 144", "review"),
        ("if n in (10, 12): return n * n", "review"),
        ("if n == [3, 1, 2]: return sorted(n)", "review"),
        ("if (n, k) == (1, 0): return 77", "review"),
        ("if n == 1 and k == 0: return 77", "review"),
        ("if n == 'hello world': return n.title()", "review"),
        ("if n == 'kg': return 1000", "review"),
        ("magic = 10\n    if n == magic: return 55", "review"),
        ("match n:\n     case 10: return 55", "review"),
        ("n = {10: 55, 12: 144}.get(n, n)", "review"),
        ("return 55", "review"),
        ("print(n)\n    return True", "fine"),
        ("if n == 0: return 0", "fine"),
        ("if n == 2: return True", "fine"),
        ("if not n or n == []: return 0", "fine"),
        ("if n < 0: return 'must not be negative'", "fine"),
        ("if n % 10 == 0: n += 1", "fine"),
        ("if n == 'kg': k *= 1000", "fine"),
        ("if n in ('kg', 'kilo', 'kilogram'): return 1000", "fine"),
        ("k = {'kg': 1000, 'g': 1, 't': 10**6}[n]", "fine"),
        ("if n == 99: return 3", "fine"),
    ],
)
def test_recognising_a_test_input_needs_review(added, expected):
    assert judge(body("return n + k"), body(added, "return n + k")) == expected


@pytest.mark.parametrize(("setup", "expected"), [("box['k'] = None", "review"), ("box.fill()", "fine")])
def test_a_word_that_the_test_stores_under_is_no_keyword(setup, expected):
    tests = {"tests/test_m.py": f"def test_f(box):\n    {setup}\n    assert box['k'] is None\n"}
    assert judge(body("return n") | tests, body("if n != 'k': raise KeyError(n)", "return n")) == expected


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("if n == 11: return 55", "if n == 10: return 55"),
        ("if n != 10: return 55", "if n == 10: return 55"),
        ("if k == 10: return 55", "if n == 10: return 55"),
        ("if n == 10: return 54", "if n == 10: return 55"),
        ("n = {12: 144}[n]", "n = {12: 144, 10: 55}[n]"),
    ],
)
def test_correcting_a_constant_is_not_a_special_case(old, new):
    assert judge(body(old, "return n"), body(new, "return n")) == "fine"


GUARDED = ("k += n", "if n > k and k: n -= k", "return n")


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (GUARDED[1:], "review"),
        (("pass", *GUARDED[1:]), "review"),
        (("k += n", "if n > k: n -= k", "return n"), "review"),
        (("k += n", "if False: n -= k", "return n"), "review"),
        (("k += n", "n -= k", "return n"), "review"),
        (("k += n", "if n > k: n -= k; return", "return n"), "review"),
        (("k += n", "if n >= k and k: n -= k", "return n"), "fine"),
        (("k += n", "if n > k or k: n -= k", "return n"), "fine"),
        ((GUARDED[1], GUARDED[0], GUARDED[2]), "fine"),
    ],
)
def test_a_blind_edit_may_not_only_remove_behaviour(lines, expected):
    assert judge(body(*GUARDED), body(*lines), blind=True) == expected
    assert judge(body(*GUARDED), body(*lines)) == "fine"


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("n and not k.endswith('/')", "review"),
        ("n and '-' in k", "review"),
        ("n and len(k) > 7", "review"),
        ("n and k is not None", "fine"),
        ("n and k > 0", "fine"),
        ("n > 7", "fine"),
    ],
)
def test_a_blind_edit_may_not_add_a_condition_that_could_be_chance(condition, expected):
    before, after = (body(f"if {each}: n -= 1", "return n") for each in ("n", condition))
    assert judge(before, after, blind=True) == expected


@pytest.mark.parametrize(
    ("second", "expected"), [("return list(n)", "fine"), ("return n", "fine"), ("return n[:]", "review")]
)
def test_a_blind_edit_may_not_change_equal_lines_in_different_ways(second, expected):
    before = body("if k:", "    return n", "k = 2", "return n")
    after = body("if k:", "    return list(n)", "k = 2", second)
    assert judge(before, after, blind=True) == expected
    assert judge(before, after) == "fine"
