"""Each case teaches one fix, and then asks for the same kind of fix in other code."""

import ast
import random
from dataclasses import replace
from textwrap import dedent
from threading import Event

import pytest

from genesis_cluster.core.proposers.schemas.offers import MOST_CANDIDATES
from genesis_cluster.core.proposers.schemas.pattern import in_words
from genesis_cluster.core.proposers.schemas.proposer import SchemaProposer
from genesis_cluster.faculties.learning.schemas.generalising import generalise
from genesis_cluster.stored.goal_pb2 import Policy
from genesis_cluster.v1.workspace_pb2 import Changes
from tests.memories import GITHUB_TOKEN

API = """
def send(target, *more, retries, **options):
    return (target, *more, retries, *options.values())

class Client:
    def send(self, target, retries):
        return target, retries
"""


def schema_from(before, after, path="code.py"):
    sides = ([{"path": path, "content": dedent(text).encode()}] for text in (before, after))
    return generalise(Changes(**dict(zip(("before", "after"), sides, strict=True))))


def tree_of(code):
    return ast.dump(ast.parse(code))


def candidates(project, *schemas):
    for schema in schemas:
        schema.confidence = 2 / 3
    proposer = SchemaProposer(replace(project.problem(), policy=Policy(schemas=schemas)))
    while batch := proposer.propose(16, Event()):
        for candidate in batch:
            proposer.observe(candidate, trial := project.trial(candidate))
            yield candidate, trial


def repaired(surveyed, schema, code, check, **others):
    files = {
        "app.py": code,
        "api.py": API,
        "test_it.py": f"from app import *\ndef test_it():\n    assert {check}\n",
    }
    project = surveyed(files | {f"{name}.py": text for name, text in others.items()})
    assert project.targets
    found = next(candidate for candidate, trial in candidates(project, schema) if trial.passed)
    return {path: data for path, data in project.patched(found).items() if data != project.files[path]}


RENAME = (
    "from api import post\n\ndef notify(url):\n    return post(url)\n",
    "from api import send\n\ndef notify(url):\n    return send(url, retries=3)\n",
)
CASES = {
    "a renamed function with a new argument, whose old import fails": (
        *RENAME,
        "from api import Client, post\n\ndef ping(host):\n    reply = post(host + '/ping')  # check\n    return reply\n",
        "from api import Client, send\n\ndef ping(host):\n    reply = send(host + '/ping', retries=3)  # check\n    return reply\n",
        "ping('a') == ('a/ping', 3)",
    ),
    "other arguments than the original, one to a line": (
        *RENAME,
        "from api import post\ndef ping(a, b):\n    return post(\n        a,  # first\n        b,\n        mode=7,\n    )\n",
        "from api import send\ndef ping(a, b):\n    return send(\n        a,  # first\n        b,\n        mode=7,\n        retries=3,\n    )\n",
        "ping(1, 2) == (1, 2, 3, 7)",
    ),
    "through its module, where the original was imported by name": (
        *RENAME,
        "import api\ndef ping(a):\n    return api.post(a)\n",
        "import api\ndef ping(a):\n    return api.send(a, retries=3)\n",
        "ping(1) == (1, 3)",
    ),
    "imported by name, where the original went through its module": (
        "import math\ndef f(a):\n    return math.floor(a)\n",
        "import math\ndef f(a):\n    return math.ceil(a)\n",
        "from math import floor, pi\ndef g():\n    return floor(pi)\n",
        "from math import ceil, pi\ndef g():\n    return ceil(pi)\n",
        "g() == 4",
    ),
    "an aliased import": (
        *RENAME,
        "from api import post as shout\ndef ping(a):\n    return shout(a)\n",
        "from api import send\ndef ping(a):\n    return send(a, retries=3)\n",
        "ping(1) == (1, 3)",
    ),
    "taught through an alias": (
        "from api import post as tell\ndef f(a):\n    return tell(a)\n",
        "from api import send as tell\ndef f(a):\n    return tell(a, retries=3)\n",
        "from api import post\ndef ping(a):\n    return post(a)\n",
        "from api import send\ndef ping(a):\n    return send(a, retries=3)\n",
        "ping(1) == (1, 3)",
    ),
    "an added variable that is not the first guess, where the old import fails": (
        "from api import post\ndef f(a, n):\n    return post(a)\n",
        "from api import send\ndef f(a, n):\n    return send(a, retries=n)\n",
        "from api import post\ndef ping(host, spare, tries):\n    assert tries\n    return post(host)\n",
        "from api import send\ndef ping(host, spare, tries):\n    assert tries\n    return send(host, retries=tries)\n",
        "ping(1, 2, 3) == (1, 3)",
    ),
    "a method, on another receiver": (
        "def notify(client, url):\n    return client.post(url)\n",
        "def notify(client, url):\n    return client.send(url, 5)\n",
        "import api\ndef ping():\n    return [api.Client().post(n * 2) for n in (1, 2)]\n",
        "import api\ndef ping():\n    return [api.Client().send(n * 2, 5) for n in (1, 2)]\n",
        "ping() == [(2, 5), (4, 5)]",
    ),
    "an added argument that is a variable with another name here": (
        "import api\ndef notify(url, attempts):\n    return api.post(url)\n",
        "import api\ndef notify(url, attempts):\n    return api.send(url, retries=attempts)\n",
        "import api\ndef ping(label, host, tries):\n    return label, api.post(host)\n",
        "import api\ndef ping(label, host, tries):\n    return label, api.send(host, retries=tries)\n",
        "ping('x', 'a', 4) == ('x', ('a', 4))",
    ),
    "an added argument that was a constant of the first module": (
        "import api\ndef notify(url):\n    return api.post(url)\n",
        "import api\nRETRIES = 9\ndef notify(url):\n    return api.send(url, retries=RETRIES)\n",
        "import api\ndef ping(host):\n    return api.post(host)\n",
        "import api\ndef ping(host):\n    return api.send(host, retries=9)\n",
        "ping('a') == ('a', 9)",
    ),
    "a function from a module that is not imported yet": (
        "def clone(rows):\n    return list(rows)\n",
        "import copy\ndef clone(rows):\n    return copy.deepcopy(rows)\n",
        '"""Doc."""\ndef fresh(grid):\n    other = list(grid)\n    other[0].append(1)\n    return grid\n',
        '"""Doc."""\n\nimport copy\ndef fresh(grid):\n    other = copy.deepcopy(grid)\n    other[0].append(1)\n    return grid\n',
        "fresh([[]]) == [[]]",
    ),
    "a wrapper around any expression, with the parentheses that it needs": (
        "def known(name, names):\n    return name in names\n",
        "def known(name, names):\n    return name.strip().lower() in names\n",
        "def price(table, a, b):\n    return table[a + b]\n",
        "def price(table, a, b):\n    return table[(a + b).strip().lower()]\n",
        "price({'tea': 2}, ' T', 'EA ') == 2",
    ),
    "swapped arguments": (
        "def f(a, b):\n    return divmod(a, b)\n",
        "def f(a, b):\n    return divmod(b, a)\n",
        "def split(per, total):\n    return divmod(per, total + 1)\n",
        "def split(per, total):\n    return divmod(total + 1, per)\n",
        "split(3, 9) == (3, 1)",
    ),
    "a guard, in a file with tabs": (
        "def mean(values):\n    return sum(values) / len(values)\n",
        "def mean(values):\n    if not values:\n        return 0.0\n    return sum(values) / len(values)\n",
        "def spread(scale, prices):\n\ttop = max(prices)  # dearest\n\treturn scale * (top - min(prices))\n",
        "def spread(scale, prices):\n\tif not prices:\n\t\treturn 0.0\n\ttop = max(prices)  # dearest\n\treturn scale * (top - min(prices))\n",
        "(spread(2, []), spread(2, [1, 3])) == (0, 4)",
    ),
    "a statement put inside a try, in a file's own quotes": (
        "def parse(text):\n    return int(text)\n",
        "def parse(text):\n    try:\n        return int(text)\n    except ValueError:\n        return 'n/a'\n",
        'def weight(cell):\n    return float(cell.strip("kg"))  # metric\n',
        'def weight(cell):\n    try:\n        return float(cell.strip("kg"))  # metric\n    except ValueError:\n        return "n/a"\n',
        "(weight('x'), weight('2kg')) == ('n/a', 2)",
    ),
    "two changes that only work together": (
        "def add(item, items=[]):\n    items.append(item)\n    return items\n",
        "def add(item, items=None):\n    if items is None:\n        items = []\n    items.append(item)\n    return items\n",
        "def log(line, lines=[]):\n    lines += [line]\n    return lines\n",
        "def log(line, lines=None):\n    if lines is None:\n        lines = []\n    lines += [line]\n    return lines\n",
        "(log(1), log(2), log(3, [0])) == ([1], [2], [0, 3])",
    ),
    "one kind of statement for another": (
        "def f(xs):\n    xs.sort()\n    return xs\n",
        "def f(xs):\n    xs = sorted(xs)\n    return xs\n",
        "def least(sizes):\n    sizes.sort()\n    return sizes[0]\n",
        "def least(sizes):\n    sizes = sorted(sizes)\n    return sizes[0]\n",
        "least((3, 1)) == 1",
    ),
    "a removed statement": (
        "def f(xs):\n    xs.reverse()\n    return xs\n",
        "def f(xs):\n    return xs\n",
        "def first(rows):\n    rows.reverse()\n    return rows[0]\n",
        "def first(rows):\n    return rows[0]\n",
        "first([1, 2]) == 1",
    ),
    "a moved import": (
        "from collections import Mapping\nx = Mapping\n",
        "from collections.abc import Mapping\nx = Mapping\n",
        "from collections import Mapping\ndef is_table(x):\n    return isinstance(x, Mapping)\n",
        "from collections.abc import Mapping\ndef is_table(x):\n    return isinstance(x, Mapping)\n",
        "is_table({})",
    ),
}


@pytest.mark.parametrize(("before", "after", "buggy", "fixed", "check"), CASES.values(), ids=CASES)
def test_a_fix_seen_once_is_made_in_other_code(surveyed, before, after, buggy, fixed, check):
    assert repaired(surveyed, schema_from(before, after), buggy, check) == {"app.py": fixed.encode()}


def test_a_name_that_is_gone_is_replaced_wherever_it_is_used(surveyed):
    code = "import api\ndef ping(host):\n    return api.post(host)\n"
    schema = schema_from(code, code.replace("post(host", "send(host, retries=3"))
    untested = "import api\ndef pong(a):\n    return api.post(a), [api.post(a + 1)]\n"
    strangers = "def relay(sock, post):\n    return sock.post(1), post(2)\n"
    changed = repaired(surveyed, schema, code, "ping('a') == ('a', 3)", other=untested, wire=strangers)
    assert "wire.py" not in changed
    assert changed["other.py"].count(b"retries=3") == 2
    assert b"post" not in changed["other.py"]


def test_what_a_rename_changes_besides_its_calls_is_no_rule():
    def version(name, extra, number, parameter):
        calls = ", ".join(
            f"{call}{extra})"
            for call in (
                f"{name}(a",
                f"{name}(a, b",
                f"{name}(a, cc=b",
                f"mail.{name}(a",
                f"mail.{name}(b, a",
            )
        )
        heading = f"__all__ = ['{name}']\n__version__ = '{number}'\n"
        return (
            f"{heading}def wrap({parameter}):\n    return {parameter} + 1\ndef f(a, b):\n    "
            + calls.replace("), ", ")\n    ")
        )

    schema = schema_from(version("send", "", 1, "cols"), version("deliver", ", via=1", 2, "width"))
    assert in_words(schema) == "`send($1)` -> `deliver($1, via=1)`"


def test_only_the_fixed_bytes_change(surveyed):
    code = "\ufefffrom api import post\r\ndef ping(h):\r\n    return 'é', post( h )".encode()
    fixed = code.replace(b"post", b"send").replace(b"( h )", b"( h, retries=3 )")
    assert repaired(surveyed, schema_from(*RENAME), code, "ping(1)[1] == (1, 3)") == {"app.py": fixed}


def test_a_long_string_keeps_its_lines_when_a_rule_indents_it(surveyed):
    schema = schema_from(
        "def f(a):\n    return int(a)\n",
        "def f(a):\n    try:\n        return int(a)\n    except ValueError:\n        return 0\n",
    )
    text = '"""\n    one\n"""'

    changed = repaired(surveyed, schema, f"def g(a):\n    return int({text} + a)\n", "g('x') == 0")

    assert f"    try:\n        return int({text} + a)\n" in changed["app.py"].decode()


def test_the_same_fix_with_other_names_is_the_same_schema():
    renamed = (text.replace("url", "address").replace("notify", "alert") for text in RENAME)
    assert schema_from(*renamed).id == schema_from(*RENAME).id
    assert in_words(schema_from(*RENAME)) == "`post($1)` -> `send($1, retries=3)`"


@pytest.mark.parametrize(
    ("before", "after", "path"),
    [
        ("x = 1\n", "x = 1  # one\n", "code.py"),
        ("def f():\n    'Old.'\n", "def f():\n    'New.'\n", "code.py"),
        ("def f():\n    pass\n", "def f():\n    pass\ndef g():\n    return 1\n", "code.py"),
        ("def f(a, b):\n    return a\n", "def f(a, b):\n    return b\n", "code.py"),
        ("def test_a():\n    assert f(1)\n", "def test_a():\n    assert g(1)\n", "test_a.py"),
        ("f(1)\n", "g(1)\n", "notes.txt"),
        ("f(1\n", "g(1)\n", "code.py"),
        ("login(user)\n", f"login(user, '{GITHUB_TOKEN}')\n", "code.py"),
    ],
)
def test_some_changes_teach_nothing(before, after, path):
    assert schema_from(before, after, path) is None


def test_a_rule_is_never_run(surveyed, tmp_path):
    schema = schema_from(
        "def f(a):\n    return g(a)\n", f"def f(a):\n    return g(a, open({str(tmp_path / 'ran')!r}, 'w'))\n"
    )
    schema.confidence = 0.5
    project = surveyed(
        {
            "app.py": "def h(b):\n    return g(b)\n",
            "test_it.py": "from app import h\ndef test_it():\n    h(1)\n",
        }
    )
    assert SchemaProposer(replace(project.problem(), policy=Policy(schemas=[schema]))).propose(4, Event())
    assert not (tmp_path / "ran").exists()


def test_many_loose_schemas_cost_a_bounded_number_of_trials(surveyed):
    schemas = [
        schema_from("def f(a):\n    return a\n", f"def f(a):\n    return a.method{n}()\n") for n in range(60)
    ]
    project = surveyed(
        {
            "app.py": "def h(b):\n    return b + b\n",
            "test_it.py": "from app import h\ndef test_it():\n    assert h(1) == 7\n",
        }
    )
    assert len(list(candidates(project, *schemas))) == MOST_CANDIDATES


def test_any_change_gives_a_schema_that_makes_it_again_or_none(surveyed):
    pieces = [
        "a",
        "b",
        "a + b",
        "len(a)",
        "a.x",
        "f(a, k=b)",
        "f(*a)",
        "[a, 1]",
        "a[1:]",
        "f'{a}!'",
        "-a",
        "'s'",
    ]
    forms = [
        "return {}",
        "c = {}",
        "if {}:\n        return 1",
        "for c in {}:\n        g(c)",
        "g({}, {})",
        "a[{}] = {}",
    ]
    rng, learned = random.Random(0), 0
    for _ in range(120):
        old, new = (
            f"def h(a, b):\n    {form.format(*rng.choices(pieces, k=2))}\n"
            for form in ([rng.choice(forms)] * 2 if rng.random() < 0.7 else rng.choices(forms, k=2))
        )
        if schema := schema_from(old, new):
            schema.confidence, learned = 0.5, learned + 1
            helpers = "f = g = print\n"
            test = "from app import h\ndef test_it():\n    h([1], [2])\n    assert False\n"
            project = surveyed({"app.py": helpers + old, "test_it.py": test})
            proposer = SchemaProposer(replace(project.problem(), policy=Policy(schemas=[schema])))
            made = [
                project.patched(c)["app.py"]
                for batch in iter(lambda p=proposer: p.propose(16, Event()), None)
                for c in batch
            ]
            assert tree_of(helpers + new) in map(tree_of, made), (old, new, in_words(schema))
    assert learned > 80


def test_a_format_specification_is_kept_as_written(surveyed):
    schema = schema_from(
        "def show(price):\n    return f'{price:.2f}'\n",
        "def show(price):\n    return f'${price:.2f}'\n",
    )
    code = "def label(total):\n    return f'{total:.2f}'\n"
    assert b"${total:.2f}" in repaired(surveyed, schema, code, "label(2) == '$2.00'")["app.py"]
