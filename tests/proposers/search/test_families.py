"""Each family offers its fix, written as a maintainer would write it."""

import re
from textwrap import dedent, indent

import pytest

from genesis_cluster.core.ports import Problem
from genesis_cluster.core.proposers.search.clues import Clues
from genesis_cluster.core.proposers.search.families import FAMILIES
from genesis_cluster.core.proposers.search.idioms import project_of
from genesis_cluster.core.proposers.search.scope import Module
from genesis_cluster.core.proposers.search.site import sites
from genesis_cluster.core.proposers.source import Sources
from genesis_cluster.internal.testing_pb2 import Acceptance, TestReport

LIBRARY = "def fetch(url, timeout=None, strict=False):\n    return url\n"
SIBLINGS = """\
    class Box:
        def __init__(self):
            self.cached = None

        @locked
        def put(self, item):
            if self.closed:
                raise ValueError("closed")
            self.items.append(escape(item))
            self.count += 1

        def find(self, token):
            if token.ready and not token.hidden:
                return token.value.upper() == self.last_name
    """
# The family, the correct code, then the slip as (correct text, faulty text).
FUNCTIONS = [
    ("pass_keyword", "return fetch(a, timeout=timeout)", (", timeout=timeout", "")),
    ("pass_keyword", "return fetch(\n    a,\n    strict=True,\n)", ("    strict=True,\n", "")),
    ("pass_keyword", "return fetch((a or b), strict=True)", (", strict=True", "")),
    ("pass_keyword", "return fetch(a, strict=True, **more)", ("strict=True, ", "")),
    ("forward_arguments", "return fetch(a, **more)", (", **more", "")),
    ("borrow_argument", "b.read('x', 1)\nreturn a.read('x', 1)", ("a.read('x', 1)", "a.read('x')")),
    ("change_classes", "return isinstance(a, (set, frozenset))", ("(set, frozenset)", "set")),
    ("change_classes", "return isinstance(a, int | str | float)", (" | float", "")),
    ("drop_attribute", "return len(a)", ("(a)", "(a.parent)")),
    ("use_attribute", "print(a.timeout)\nreturn len(a.timeout)", ("len(a.timeout)", "len(timeout)")),
    ("default_value", "for x in a or ():\n    print(x)", (" or ()", "")),
    ("default_value", "return a.get(b, 0)", (", 0", "")),
    ("keep_false_values", "return a if a is not None else b", ("if a is not None else", "or")),
    ("clamp", "return max(0, a - b)", ("max(0, a - b)", "a - b")),
    ("copy_value", "b.items = a.copy()", (".copy()", "")),
    ("convert", 'return a.decode("utf-8")', ('.decode("utf-8")', "")),
    ("keep_result", "a = a.strip()\nreturn a", ("a = ", "")),
    ("change_order", "a.insert(0, b)", ("insert(0, ", "append(")),
    ("change_order", "return {**b, **a}", ("**b, **a", "**a, **b")),
    ("sort_by_key", "return min(a, key=lambda x: (x.size, x))", ("(x.size, x)", "x.size")),
    (
        "move_statement",
        "b.x()\nb.y()\nb.z()\na.go(b)",
        ("b.x()\nb.y()\nb.z()\na.go(b)", "a.go(b)\nb.x()\nb.y()\nb.z()"),
    ),
    ("move_statement", "a.go()\nif b:\n    b.go()", ("a.go()\nif b:", "if b:\n    a.go()")),
    ("always_clean_up", "try:\n    b()\nfinally:\n    a.close()", ("try:\n    b()\nfinally:\n    ", "b()\n")),
    ("add_f_prefix", "é = a\nreturn f'{é}'", ("f'", "'")),
    ("repeat_statement", "if b:\n    a.close()\n    return\na.close()", ("    a.close()\n", "")),
    ("add_f_prefix", "return f'{a.name} is {b!r}'", ("f'", "'")),
    ("unquote", "return hasattr(a, 'x')", ("(a,", "('a',")),
    ("change_conversion", "return f'got {a!r}'", ("!r", "")),
    ("change_pattern", r"return re.match(r'\d+(\.\d*)?', a)", (r"\d*", r"\d+")),
    ("change_pattern", r"return re.match('[a-z_-]+$', a)", ("_", "")),
    ("change_matching", "return re.sub('x', b, a, flags=re.IGNORECASE)", (", flags=re.IGNORECASE", "")),
    ("change_matching", "return re.match('^' + re.escape(b), a)", ("re.escape(b)", "b")),
    ("drop_branch", "if a:\n    a()\nelse:\n    b()", ("else", "elif b")),
    ("drop_branch", "if b:\n    b()", ("if b", "if a:\n    a()\nelif b")),
    ("remove_statements", "a.go()\nreturn a", ("return", "c = b\na = c\nreturn")),
    ("step_counter", "while a:\n    b.go()\n    a -= 1\n    b.stop()", ("    a -= 1\n", "")),
    ("drop_term", "return a - timeout", ("a - ", "a - b + ")),
    ("drop_term", "return a < b", ("b", "b < 9")),
    ("use_inner", "return a", ("return a", "return abs(a + 1)")),
    ("drop_item", "return {'a': a}", ("a}", "a, 'b': b}")),
    ("change_filter", "return [x for x in a]", ("a]", "a if x > b]")),
    ("change_filter", "return [x for x in a if x is not None]", (" if x is not None", "")),
    ("change_variable_throughout", "return b * b", ("b", "a")),
    ("swap_targets", "a += 1\nb += 2", ("a += 1\nb", "b += 1\na")),
    ("change_characters", "return a in 'xyXY'", ("XY", "")),
    ("change_variable", "for x in a: b += x", ("+= x", "+= a")),
]
METHODS = [
    ("borrow_wrapping", "return item.value.upper()", (".upper()", "")),
    ("apply_helper", "self.name = escape(item.name)", ("escape(item.name)", "item.name")),
    ("borrow_condition", "if token.ready and not token.hidden:\n    return 1", (" and not token.hidden", "")),
    ("borrow_expression", "return token.value.upper() == self.last_name", ("value.upper() ==", "value !=")),
    ("use_near_name", "return self.last_name", ("last", "first")),
    ("borrow_neighbour", "self.items.append(token)\nself.count += 1", ("\nself.count += 1", "")),
    (
        "borrow_from_sibling",
        'if self.closed:\n    raise ValueError("closed")\nreturn item',
        ('if self.closed:\n    raise ValueError("closed")\n', ""),
    ),
    ("reset_attribute", "self.items.clear()\nself.cached = None", ("\nself.cached = None", "")),
]


def results(code, *names):
    files = {"pkg/m.py": code.encode(), "pkg/library.py": LIBRARY.encode()}
    sources = Sources(files)
    source = sources.get("pkg/m.py")
    module = Module(source, sources, Clues(Problem("", files, Acceptance(), TestReport(), 0), sources))
    families = [family for family, _ in FAMILIES if family.__name__ in names]
    places = [site for statement in module.holders for site in sites(module, statement)]
    edits = (site.edit(change) for site in places for family in families for change in family(site))
    return {(source.data[: e.start] + e.replacement + source.data[e.end :]).decode() for e in edits if e}


def function(body):
    return "import re\n\n\ndef f(a, b, timeout, **more):\n" + indent(body, "    ") + "\n"


def method(body, decorator=""):
    heading = f"from text import escape, locked\n\n\n{dedent(SIBLINGS)}\n{decorator}"
    return heading + "    def f(self, item, token):\n" + indent(body, " " * 8) + "\n"


@pytest.mark.parametrize(
    ("around", "family", "correct", "slip"),
    [(function, *case) for case in FUNCTIONS] + [(method, *case) for case in METHODS],
    ids=[case[0] for case in FUNCTIONS + METHODS],
)
def test_a_family_offers_the_fix_and_only_code_that_compiles(around, family, correct, slip):
    offered = results(around(correct.replace(*slip)), family)

    assert around(correct) in offered
    for result in offered:
        compile(result, "m.py", "exec")


def test_a_method_gains_the_decorator_of_its_sibling():
    assert method("return item", "    @locked\n") in results(method("return item"), "change_decorators")


@pytest.mark.parametrize("family", ["always_clean_up", "add_guard", "repeat_statement"])
def test_a_long_string_keeps_its_lines_when_its_statement_is_indented(family):
    text = '"""\n        one\n    two"""'
    code = f"def f(a, b):\n    a.send({text})\n    a.close()\n    if b:\n        return\n    a.go({text})\n"
    offered = results(code, family)

    assert any(re.search(r"\n {8}a\.(send|go)", result) for result in offered)
    assert all(2 * result.count(text) == result.count('"""') for result in offered)


def test_a_module_is_imported_in_alphabetical_order():
    faulty = '"""Text."""\nimport ast\nimport re\n\n\ndef f(a):\n    return a\n'
    correct = faulty.replace("import re", "import copy\nimport re").replace("n a", "n copy.deepcopy(a)")

    assert correct in results(faulty, "copy_value")


def test_nothing_is_borrowed_whose_variables_are_missing_here():
    code = "def f(a):\n    a.go()\n\n\ndef g(a, log):\n    a.go()\n    log.write(a)\n    a.stop()\n"
    changed = [result.partition("def g")[0] for result in results(code, "borrow_neighbour")]

    assert any("a.stop()" in result for result in changed)
    assert not any("log" in result for result in changed)


def test_a_huge_project_is_read_only_near_the_file():
    class Files(dict):
        def __getitem__(self, path):
            read.add(path)
            return super().__getitem__(path)

    read = set()
    sources = Sources(Files({f"p{n // 10}/m{n}.py": b"x = 1\n" for n in range(500)}))
    project_of(sources).around(sources.get("p7/m75.py"), sources)

    assert {f"p7/m{n}.py" for n in range(70, 80)} <= read
    assert len(read) <= 40
