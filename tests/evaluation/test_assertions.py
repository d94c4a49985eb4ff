import ast
import textwrap

import pytest

from genesis_cluster.core.evaluation.definitions import Definitions
from genesis_cluster.core.languages.assertions import given_up


def loop(rows, function="f"):
    return f"for n in [{rows}]:\n    got = {function}(n)\n    assert got == 0\n"


def definition(body, around=""):
    code = f"{around}\nclass TestIt:\n    def test_it(self):\n{textwrap.indent(body, ' ' * 8)}\n"
    return Definitions({"t.py": code.encode()}, ast.parse).get("t.py::TestIt::test_it[case]")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("assert f(1) == 2", "pass"),
        ("assert f(1) == 2", "assert True"),
        ("assert f(1) == 2", "assert f(1)"),
        ("assert f(1) == 2", "assert f(1) >= 2"),
        ("assert f(1) == 2", "assert f(1) in (2, 3)"),
        ("assert f(1) == 2", "assert f(1) == f(1)"),
        ("assert f(1) == 2", "assert f(1) == 2 or f"),
        ("assert f(1) == 2", "return\nassert f(1) == 2"),
        ("assert f(1) == 2", "if f(1) != 2:\n    return\nassert f(1) == 2"),
        ("assert f(1) == 2", "if f(1) == 2:\n    assert f(1) == 2"),
        ("assert f(1) == 2", "try:\n    assert f(1) == 2\nexcept AssertionError:\n    pass"),
        ("assert f(1) == [2]", "assert len(f(1)) == 1"),
        ("assert f(1) == 2 and f(2) == 3", "assert f(1) == 2"),
        ("assert f(1) < 5", "assert f(1) < 500"),
        ("assert f(1) == approx(2, abs=0.1)", "assert f(1) == approx(2, abs=9)"),
        ("self.assertEqual(f(1), 2)", "self.assertIsNotNone(f(1))"),
        ("with raises(KeyError, match='x'):\n    f(1)", "with raises(KeyError):\n    f(1)"),
        ("with raises(KeyError):\n    f(1)", "with raises(Exception):\n    f(1)"),
        (loop("1") + loop("2"), loop("1, 3")),
        (loop("1") + loop("2", "g"), loop("1, 2")),
        (loop("1") + "got = g(1)\nassert got == 0", loop("1")),
    ],
)
def test_a_weaker_test_gives_an_assertion_up(old, new):
    assert given_up(definition(old).assertions, definition(new).assertions, ())


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("assert f(1) == 2", "assert f(1) == 2, 'why'\nassert f(2)"),
        ("assert f(1) == 2", "got = f(1)\nassert got == 2"),
        ("assert f(1)", "assert f(1) == 2"),
        ("assert f(1) < 5", "assert f(1) < 4"),
        ("self.assertEqual(f(1), 2)", "assert f(1) == 2"),
        ("assert f(1) == 2 and f(2) == 3", "assert f(2) == 3\nassert f(1) == 2"),
        ("assert f(1) == 2", "helper()"),
        (loop("1, 3") + loop("2"), loop("1, 2, 3")),
        ("try:\n    f(1)\n    assert False\nexcept KeyError:\n    pass", "with raises(KeyError):\n    f(1)"),
    ],
)
def test_a_test_that_is_only_reworded_gives_none_up(old, new):
    helper = "def helper():\n    assert f(1) == 2"
    assert given_up(definition(old).assertions, definition(new, helper).assertions, ()) == []


def test_a_test_depends_on_what_it_uses_from_its_file_and_on_nothing_else():
    loop = "for n in CASES:\n    assert f(n)"
    old, unused, fewer = (
        definition(loop, text) for text in ("CASES = [1, 2]", "CASES = [1, 2]\nX = 1", "CASES = [1]")
    )
    assert old.all_code == unused.all_code != fewer.all_code
    assert (old.rows, fewer.rows) == (["1", "2"], ["1"])
