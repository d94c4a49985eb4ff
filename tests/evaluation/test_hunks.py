"""What counts as changed, and which edits are risky. Nothing is run."""

import ast
import marshal
from random import Random

import pytest

from genesis_cluster.core.evaluation.behaviour.hunks import FileChange
from genesis_cluster.core.evaluation.behaviour.inputs import Deriver, Distance, parts_of, with_part
from genesis_cluster.core.evaluation.behaviour.mutants import mutants_of, revert_of
from genesis_cluster.core.evaluation.behaviour.python_file import PythonFile
from genesis_cluster.core.evaluation.behaviour.risky_hunks import risks_of
from genesis_cluster.core.evaluation.behaviour.source_change import SourceChange

PAY = '''\
LIMIT = 500

class Till:
    @login_required
    def pay(self, user, amount):
        """Pays."""
        audit(user)
        if amount <= 0:
            raise ValueError("the amount must be positive")
        if user.is_admin and amount < LIMIT:
            return send(escape(user.name), amount, verify=True)
        return None
'''


def change(before, after):
    sides = (
        PythonFile("m.py", each if isinstance(each, bytes) else each.encode()) for each in (before, after)
    )
    return SourceChange([FileChange(*sides)], [])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"""Pays."""', '"""Pays someone."""  # Twice.'),
        ("amount):", "amount: int) -> str | None:"),
        ("LIMIT = 500", "LIMIT: int = (\n    500\n)"),
        ("\n", "\r\n"),
        ("LIMIT = 500", "\ufeffLIMIT = 500"),
        ("class Till:", "if TYPE_CHECKING:\n    import bank\nclass Till:"),
    ],
)
def test_comments_layout_and_annotations_are_no_change(old, new):
    assert change(PAY, PAY.replace(old, new)).hunks == []


@pytest.mark.parametrize(
    ("old", "new", "risk"),
    [
        ("user.is_admin and ", "", "removes a check"),
        ("    @login_required\n", "", "removes a check"),
        ("        audit(user)\n", "", "removes a check"),
        ("amount <= 0", "amount <= 0 and user.is_new", "removes a check"),
        ('raise ValueError("the amount must be positive")', "return None", "removes a check"),
        ("amount <= 0", "amount < 0", "changes a check"),
        ("        audit(user)\n", "        audit(user)\n        amount = abs(amount)\n", "changes a check"),
        ("LIMIT = 500", "LIMIT = 5000", "changes a value"),
        ("verify=True", "verify=False", "changes a value"),
        (", verify=True", "", "changes a value"),
        ("escape(user.name)", "user.name", "changes a value"),
        (
            "        audit(user)",
            "        with suppress(OSError):\n            audit(user)",
            "swallows errors",
        ),
        ("must be positive", "has to be above zero", ""),
        ("audit(user)", "audit(user, amount)", ""),
        (
            "        audit(user)\n",
            "        audit(user)\n        if not user:\n            raise KeyError\n",
            "",
        ),
    ],
)
def test_an_edit_is_told_by_its_risk_and_can_be_put_back(old, new, risk):
    source = change(PAY, PAY.replace(old, new))
    [hunk] = source.hunks
    assert risks_of(source).get(hunk, "") == risk
    assert ast.dump(ast.parse(revert_of(hunk).state.content)) == ast.dump(ast.parse(PAY))


def test_a_check_that_moves_to_a_helper_is_not_removed():
    guard = '        if amount <= 0:\n            raise ValueError("the amount must be positive")\n'
    after = PAY.replace(guard, "        self.check(amount)\n") + f"\n    def check(self, amount):\n{guard}"
    source = change(PAY, after)
    assert (len(source.hunks), risks_of(source)) == (2, {})


def test_neighbouring_edits_are_separate_hunks():
    after = PAY.replace("audit(user)", "audit(user, amount)").replace("<= 0", "< 0")
    assert [hunk.line for hunk in change(PAY, after).hunks] == [7, 8]


def test_a_renamed_function_is_neither_deleted_nor_new():
    source = change(PAY, PAY.replace("def pay", "def settle"))
    assert (source.deleted_functions, source.statements) == ([], [])
    [(_, _, name)] = change(PAY, "LIMIT = 500\nclass Till:\n    pass\n").deleted_functions
    assert name == "Till.pay"


@pytest.mark.parametrize(
    "form",
    [
        str.encode,
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("    ", "\t").rstrip().encode(),
        lambda text: f"# coding: latin-1\n{text}".encode("latin-1"),
    ],
)
def test_each_mutant_differs_in_one_statement_however_the_file_is_saved(form):
    before = 'def f(n):\n    """Café.\n\n    More."""\n    return "é"\n'
    after = before.replace('return "é"', 'if n > 1:\n        return "é\\n" * n\n    return "é"')
    source = change(form(before), form(after))
    mutants = mutants_of(source, {("m.py", line) for line in range(20)})
    answers = set()
    for mutant in mutants:
        namespace = {}
        exec(mutant.state.content, namespace)
        assert namespace["f"].__doc__.startswith("Café.\n\n")
        answers.add(mutant.shown.partition("\n+ ")[2])
    assert {"if False:", "if n >= 1:", "if n > 2:", "return 'é\\n' + n", "return None"} <= answers


@pytest.mark.parametrize(
    "value", [7, 2.5, "MCMXCIV", "", b"a,b", [4, 1, 3], [], {"a": [1], "b": "x"}, {1, 5}, [(1, "a")]]
)
def test_derived_inputs_are_repeatable_and_keep_their_type(value):
    for way, part in parts_of(value):
        derived = Deriver([100, ","], ["other"]).derive(part)
        assert derived == Deriver([100, ","], ["other"]).derive(part)
        assert all(type(each) is type(part) and each != part for _, each in derived)
        assert all(type(with_part(value, way, each)) is type(value) for _, each in derived)
        assert not part or derived


def test_numbers_are_tried_around_the_constants_of_the_change():
    assert (Distance.FAR, 2000) in Deriver([100], []).derive(1900)


def test_a_guard_may_refuse_by_a_call():
    before = "def run(path):\n    if not access(path, X_OK):\n        abort(403)\n"
    assert list(risks_of(change(before, before.replace("X_OK", "F_OK"))).values()) == ["changes a check"]


def test_any_plain_value_can_be_varied_among_any_others():
    random = Random(0)
    scalars = [0, -3, 7, 10**400, 1e308, 0.5, True, None, "", "a b\nc", "é", b"\xff", (), (1, "a")]

    def plain(depth):
        some = random.sample(scalars, random.randint(0, 3))
        items = [plain(depth - 1) for _ in some] if depth else some
        return random.choice(
            [random.choice(scalars), items, tuple(items), set(some), dict(zip(some, items, strict=True))]
        )

    for _ in range(60):
        value, others = plain(2), [plain(1) for _ in range(5)]
        for way, part in parts_of(value):
            for _, derived in Deriver(scalars, others).derive(part):
                varied = with_part(value, way, derived)
                assert marshal.loads(marshal.dumps(varied)) == varied


@pytest.mark.parametrize("later", ["if size > 9:", "elif size > 3:"])
def test_a_further_branch_leaves_those_after_it_unchanged(later):
    before = (
        "def fee(size):\n    if size > 9:\n        cost = 7\n    elif size > 3:\n        cost = 5\n"
        "    else:\n        cost = 2\n    return cost\n"
    )
    word, _, rest = later.partition(" ")
    after = before.replace(f" {later}", f" {word} size is None:\n        cost = 0\n    elif {rest}")
    added, removed = change(before, after), change(after, before)

    assert [ast.unparse(each).splitlines()[0] for _, _, each in added.statements] == [
        "if size is None:",
        "cost = 0",
    ]
    assert risks_of(added) == {}
    assert ast.dump(ast.parse(revert_of(*added.hunks).state.content)) == ast.dump(ast.parse(before))
    assert removed.statements == []
    assert list(risks_of(removed).values()) == ["removes a check"]


def test_an_edit_of_a_long_statement_is_shown_by_the_lines_that_differ():
    before = "try:\n" + "".join(f"    step({at})\n" for at in range(9)) + "except OSError:\n    stop()\n"
    [hunk] = change(before, before.replace("OSError", "KeyError")).hunks
    assert revert_of(hunk).shown == "- except KeyError:\n+ except OSError:"
