import ast
import os
import pickle
import subprocess
import sys
from textwrap import dedent, indent
from threading import Event

import pytest

from genesis_cluster.core.proposers.search import ranking
from genesis_cluster.core.proposers.search.proposer import EditSearch

# The correct code, then the slip as (correct text, faulty text), then what the test asserts.
SLIPS = {
    "comparison": ("def f(age):\n    return age >= 18\n", (">=", ">"), "f(18) and f(30) and not f(17)"),
    "stray term": (
        "def f(a, b):\n    return a * b\n",
        ("a * b", "(a + 1) * b"),
        "f(2, 3) == 6 and f(5, 1) == 5",
    ),
    "grouping": (
        "def f(a, b):\n    return (a + b) / 2\n",
        ("(a + b)", "a + b"),
        "f(2, 4) == 3 and f(1, 9) == 5",
    ),
    "bound": (
        "def f(n):\n    return list(range(1, n + 1))\n",
        (" + 1", ""),
        "f(3) == [1, 2, 3] and f(1) == [1]",
    ),
    "variable": ("def f(w, h):\n    return w / h\n", ("/ h", "/ w"), "f(8, 2) == 4 and f(9, 3) == 3"),
    "arguments": (
        "def f(a, b):\n    return divmod(a, b)\n",
        ("divmod(a, b)", "divmod(b, a)"),
        "f(7, 2) == (3, 1)",
    ),
    "method": ("def f(s):\n    return s.rstrip()\n", ("rstrip", "lstrip"), "f(' a ') == ' a'"),
    "wrapper": (
        "def f(s: str):\n    return s.strip()\n",
        (".strip()", ""),
        "f(' a ') == 'a' and f('b') == 'b'",
    ),
    "slice": ("def f(xs):\n    return xs[1:]\n", ("1:", ":1"), "f([1, 2, 3]) == [2, 3]"),
    "negation": (
        "def f(xs):\n    return 0 if not xs else xs[0]\n",
        ("not ", ""),
        "f([]) == 0 and f([4]) == 4",
    ),
    "rate": (
        "def f(net):\n    return net * 0.25\n",
        ("0.25", "0.19"),
        "f(100) == 25, f'assert {f(100)} == 25'",
    ),
    "first term": (
        "def f(xs):\n    t = 0\n    for i in range(len(xs)):\n        t += xs[i]\n    return t\n",
        ("range(", "range(1, "),
        "f([1, 2, 3]) == 6",
    ),
    "joining": ("def f(s):\n    return s[0].upper() + s[1:]\n", (" + ", " / "), "f('ab') == 'Ab'"),
    "filling in": ("def f(n):\n    return '%s items' % n\n", ("' % ", "' + "), "f(2) == '2 items'"),
    "receiver": (
        "class A:\n    def name(self, other):\n        return type(self).__name__\n",
        ("type(self)", "type(other)"),
        "A().name(None) == 'A'",
    ),
    "choice on import": (
        "def make(loud):\n    if loud:\n        def say(s):\n            return s.center(9, '*')\n"
        "    else:\n        def say(s):\n            return s\n    return say\n\nf = make(__name__)\n",
        ("if loud", "if not loud"),
        "f('a') == '****a****'",
    ),
    "default": ("def f(n, step=1):\n    return n + step\n", ("=1", "=2"), "f(1) == 2 and f(1, 5) == 6"),
    "f-string": ("def f(a, b):\n    return f'{a}:{b}'\n", ("{b}", "{a}"), "f(1, 2) == '1:2'"),
    "return": ("def f(a):\n    return a * 2\n", ("return ", ""), "f(2) == 4, f(2)"),
    "import": (
        "import math\n\n\ndef f(a):\n    return math.floor(a)\n",
        ("import math\n\n\n", ""),
        "f(2.5) == 2",
    ),
    "typo": ("def f(items):\n    return len(items)\n", ("len(items)", "len(itmes)"), "f([1]) == 1"),
    "text": (
        "def f():\n    return 'Good morning'\n",
        ("morning", "night"),
        "f() == 'Good morning', f'{f()!r} != \"Good morning\"'",
    ),
    "guard": (
        "def f(xs):\n    if not xs:\n        return 0\n    return sum(xs) / len(xs)\n",
        ("    if not xs:\n        return 0\n", ""),
        "f([]) == 0 and f([2, 4]) == 3",
    ),
    "indentation": (
        "def f(xs):\n    n = 0\n    for x in xs:\n        n += x\n    return n\n",
        ("    return", "        return"),
        "f([1, 2]) == 3 and f([]) == 0",
    ),
    "unbound variable": ("def f(a):\n    b = abs(a)\n    return b\n", ("abs(a)", "abs(b)"), "f(-2) == 2"),
    "first value": (
        "def f(xs):\n    seen = []\n    for x in xs:\n        seen.append(-x)\n    return seen\n",
        ("    seen = []\n", ""),
        "f([1, 2]) == [-1, -2] and f([3]) == [-3]",
    ),
    "attribute": (
        "class C:\n    def __init__(self, a):\n        self._a = a\n        self.b = 1\n"
        "    def f(self):\n        return self._a\n",
        ("        self._a = a\n", ""),
        "C(4).f() == 4 and C(7).f() == 7",
    ),
    "loop step": (
        "def f(n):\n    s = ''\n    while n > 0:\n        s += str(n)\n        n -= 1\n    return s\n",
        ("        n -= 1\n", ""),
        "f(3) == '321'",
    ),
}

AWKWARD = '''\
    """A module."""
    import os
    TABLE = {"a": (1), **{}}; PAIR = 1, -2.5, 0x1F
    class Box:
        size: int = 1
        @property
        def area(self): return self.size ** -2
    def f(a, b=1, *rest, key=None, **more):
        global TABLE
        total = sum(x * b for x in rest if not(x))
        label = f"{a!r:>{b}} {more['k'] if more else b + 1}" "tail"
        if (n := len(rest)) > 1 and (a or
                                     b):  # and this
            total += (a  # + b
                      - b) * n
        elif a is not None: total -= 1; b = 2
        for i, (p, q) in enumerate(zip(rest, rest[1:])):
            if p < q <= 3:
                continue
            try:
                del more[p]
            except KeyError:
                break
        match a:
            case 1 | "x" if b:
                total = [*rest, -1][::-1]
        print(*rest, sep=r"\\d", **more)
        return (lambda v: v + total)((a)if a else 2), label
    '''


def calling(assertion):
    return f"from m import *\ndef test_f():\n    assert {assertion}\n"


def first_fix(project, budget=1500):
    search = EditSearch(project.problem())
    for _ in range(budget // 16):
        for candidate in search.propose(16, Event()) or ():
            if (trial := project.trial(candidate)).passed:
                return project.patched(candidate)
            search.observe(candidate, trial)
    pytest.fail("no candidate passed")


def everything(problem):
    search, candidates = EditSearch(problem), []
    while (batch := search.propose(256, Event())) is not None:
        candidates += batch
    return candidates


@pytest.mark.parametrize(("correct", "slip", "assertion"), SLIPS.values(), ids=SLIPS)
def test_the_first_passing_candidate_is_the_natural_fix(surveyed, correct, slip, assertion):
    project = surveyed({"m.py": correct.replace(*slip), "test_it.py": calling(assertion)})

    assert first_fix(project)["m.py"].decode() == correct


def test_an_inserted_line_follows_the_files_own_style(surveyed):
    faulty = b"\xef\xbb\xbfdef f(a):\r\n\tb = a * 2"
    project = surveyed({"m.py": faulty, "test_it.py": calling("f(2) == 4, f(2)")})

    assert first_fix(project)["m.py"] == faulty + b"\r\n\treturn b"


def test_a_wrong_row_in_another_modules_long_table_is_found_early(surveyed):
    table = "CODES = {\n" + "".join(f'    "k{n}": {n * 7},\n' for n in range(400)) + "}\n"
    files = {
        "data.py": table.replace(": 2100,", ": 2101,"),
        "m.py": "from data import CODES\ndef f(key):\n    return CODES[key]\n",
        "test_it.py": calling("f('k300') == 2100 and f('k2') == 14"),
    }

    assert first_fix(surveyed(files), budget=32)["data.py"].decode() == table


def test_independent_faults_in_three_files_are_fixed_together(surveyed):
    correct = {
        "a.py": "def area(w, h):\n    return w * h\n",
        "b.py": "def adult(age):\n    return age >= 18\n",
        "c.py": "def best(xs):\n    return max(xs)\n",
    }
    faulty = {p: t.replace("*", "+").replace(">=", ">").replace("max", "min") for p, t in correct.items()}
    tests = """\
        import a, b, c
        def test_area(): assert a.area(3, 5) == 15
        def test_adult(): assert b.adult(18) and b.adult(19) and not b.adult(17)
        def test_best(): assert c.best([1, 9, 4]) == 9
        """

    fixed = first_fix(surveyed({**faulty, "test_it.py": tests}), budget=64)

    assert {path: fixed[path].decode() for path in correct} == correct


def test_two_faults_under_one_test_are_fixed_by_following_its_progress(surveyed):
    correct = "def f(a, b):\n    if a > 0:\n        return a * b\n    return min(a, b)\n"
    tests = calling("f(3, 5) == 15\n    assert f(-1, 4) == -1 and f(-1, -6) == -6")
    project = surveyed({"m.py": correct.replace("*", "+").replace("min", "max"), "test_it.py": tests})

    assert first_fix(project)["m.py"].decode() == correct


def test_a_slip_that_was_copied_is_fixed_at_each_copy(surveyed):
    correct = "def f(xs, ys):\n    a = xs[-1]\n    b = ys[-1]\n    return a, b\n"
    project = surveyed(
        {"m.py": correct.replace("-1", "-2"), "test_it.py": calling("f([1, 2], [3, 4]) == (2, 4)")}
    )

    assert first_fix(project)["m.py"].decode() == correct


def test_candidates_are_valid_distinct_and_finite(surveyed):
    project = surveyed({"m.py": AWKWARD, "test_it.py": calling("f(1, 2, 3, 4, 5) is None")})
    candidates = everything(project.problem())
    results = [project.patched(candidate)["m.py"] for candidate in candidates]

    assert 500 < len(results) < 5000
    assert len({*results, project.files["m.py"]}) == len(results) + 1
    assert all(c.blind and c.summary and {e.path for e in c.edits} == {"m.py"} for c in candidates)
    for result in results:
        compile(result, "m.py", "exec")


def test_no_candidate_holds_idle_code(surveyed):
    body = "if a > 1 and a >= 1:\n    return a * 2 + 1\nreturn b[1:]\n"
    project = surveyed(
        {"m.py": f"def f(a, b):\n{indent(body, '    ')}", "test_it.py": calling("f(2, []) == 0")}
    )
    results = [ast.unparse(ast.parse(project.patched(c)["m.py"])) for c in everything(project.problem())]

    for idle in ("+ 0", "* 1 ", "[0:]", "a > 1 and a > 1", "a > a and"):
        assert not [result for result in results if idle in result]


def test_the_order_depends_on_the_seed_and_not_on_string_hashing(surveyed):
    project = surveyed({"m.py": AWKWARD, "test_it.py": calling("f(1, 2, 3, 4, 5) is None")})
    script = dedent("""\
        import pickle, sys, threading
        from genesis_cluster.internal.search_pb2 import Trial
        from genesis_cluster.core.proposers.search.proposer import EditSearch
        search = EditSearch(pickle.load(sys.stdin.buffer))
        for _ in range(8):
            for index, candidate in enumerate(search.propose(64, threading.Event())):
                search.observe(candidate, Trial(progress=index % 5))
                print(candidate.SerializeToString())
        """)

    def order(seed, hash_seed):
        return subprocess.check_output(
            [sys.executable, "-c", script],
            input=pickle.dumps(project.problem(seed)),
            env={**os.environ, "PYTHONHASHSEED": hash_seed},
        )

    assert order(0, "1") == order(0, "2") != order(1, "1")


def test_a_cancelled_search_proposes_nothing_and_can_go_on(surveyed):
    project = surveyed({"m.py": "def f(a):\n    return a + 1\n", "test_it.py": calling("f(1) == 0")})
    search, cancel = EditSearch(project.problem()), Event()
    cancel.set()

    assert search.propose(16, cancel) == []
    assert search.propose(16, Event()) == everything(project.problem())[:16]


def test_a_family_that_fails_does_not_end_the_search(surveyed, monkeypatch, caplog):
    monkeypatch.setattr(ranking, "FAMILIES", [(lambda site: [][0], 1), *ranking.FAMILIES])
    project = surveyed(
        {"m.py": "def f(a):\n    return a + 1\n", "test_it.py": calling("f(3) == 2 and f(9) == 8")}
    )

    assert first_fix(project)["m.py"] == b"def f(a):\n    return a - 1\n"
    assert "IndexError" in caplog.text
    caplog.clear()


def test_there_are_no_ideas_for_an_unparsable_file(surveyed):
    project = surveyed({"m.py": "def f(:\n", "test_it.py": calling("f()")})

    assert EditSearch(project.problem()).propose(16, Event()) is None
