"""Edits to literals."""

import ast
from collections.abc import Iterator
from difflib import SequenceMatcher, get_close_matches
from functools import lru_cache
from itertools import pairwise

from genesis_cluster.core.proposers.search.families.operators import is_idle
from genesis_cluster.core.proposers.search.precedence import BINARY
from genesis_cluster.core.proposers.search.site import Change, Site

_MIRROR = str.maketrans("()[]{}<>", ")(][}{><")
_SHORT = 16
_MOST_BORROWED = 8


def number(node: ast.AST) -> int | float | None:
    """The value of a numeric literal that is small enough to do arithmetic on."""
    match node:
        case ast.Constant(value=int() | float() as value) if not isinstance(value, bool) and value < 1e300:
            return value
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant() as operand) if value := number(operand) or 0:
            return -value
    return None


def _string(site: Site) -> str | None:
    """The value of a string that is written on one line."""
    match site.node:
        case ast.Constant(value=str(value)) if "\n" not in site.text:
            return value
    return None


def _rewritten(site: Site, old: str, new: str) -> str:
    # Where the source spells the value out, its prefix and quotes can stay.
    spelt = old and site.text[1:-1].endswith(old) and new.isprintable() and not set(new) & set("'\"")
    if spelt and (site.text[0] in "rR" or "\\" not in new) and not new.endswith("\\"):
        return site.text[: -len(old) - 1] + new + site.text[-1]
    return site.literal(new)


def use_expected_value(site: Site) -> Iterator[Change]:
    """A literal that holds what a failing comparison got is given what it wanted."""
    text, value = _string(site), number(site.node)
    for actual, expected in site.module.clues.mismatches if text or value is not None else ():
        if value == actual and not isinstance(expected, str):
            # Small numbers match by chance, and copying them from a test is how patches overfit.
            yield Change(repr(expected), 0.05 if value in (-1, 0, 1, 2) else 1)
        elif value and actual and not isinstance(actual, str) and not isinstance(expected, str):
            # A rate or a factor is off in proportion. Only a round result is believable.
            scaled = float(f"{value * expected / actual:.9g}")
            if isinstance(value, float) and scaled not in (0, value) and scaled == float(f"{scaled:.3g}"):
                yield Change(repr(scaled), 0.2)
        elif text and isinstance(actual, str) and isinstance(expected, str):
            for new, weight in _corrections(text, actual, expected):
                yield Change(_rewritten(site, text, new), weight)


def _corrections(text: str, actual: str, expected: str) -> Iterator[tuple[str, float]]:
    """What `text` would have to be, as a piece of `actual`, for the whole to be `expected`."""
    if text in actual:
        head, _, tail = actual.partition(text)
        if expected.startswith(head) and expected[len(head) :].endswith(tail):
            yield expected[len(head) : len(expected) - len(tail)], 1 if head or tail or len(text) > 2 else 0.3
        return
    differences = _differences(actual, expected)
    for old, new in differences if len(differences) <= 2 else ():
        if len(old) > 1 and old in text:
            yield text.replace(old, new), 0.5


@lru_cache(maxsize=64)
def _differences(actual: str, expected: str) -> list[tuple[str, str]]:
    """Each stretch that differs, with the character before it as an anchor."""
    return [
        (actual[max(0, start - 1) : end], expected[max(0, new_start - 1) : new_end])
        for tag, start, end, new_start, new_end in SequenceMatcher(None, actual, expected).get_opcodes()
        if tag != "equal"
    ]


def flip_boolean(site: Site) -> Iterator[Change]:
    match site.node:
        case ast.Constant(value=bool(value)) if not (value and site.is_condition):
            returns = [s for s in site.scope.statements if isinstance(s, ast.Return) and s is not site.parent]
            # A predicate that always gives one answer passes many a thin test suite.
            constant = isinstance(site.parent, ast.Return) and {site.code(s) for s in returns} == {
                f"return {not value}"
            }
            yield Change(str(not value), 0.01 if constant else 1)
        case ast.Constant(value=None) if not isinstance(site.parent, ast.Compare):
            yield from (Change(text, 0.05) for text in ("False", "True", "0", "[]", site.literal("")))


def change_number(site: Site) -> Iterator[Change]:
    if (value := number(site.node)) is None or number(site.parent) is not None:
        return
    nearby = [n for n in map(number, site.scope.constants) if n is not None]
    quoted = [n for n in site.module.clues.literals if not isinstance(n, str)]
    options = [(value + 1, 1), (value - 1, 1), (0, 0.5), (1, 0.5), (-value, 0.3), (-1, 0.2), (2, 0.2)]
    options += [(value + 2, 0.2), (value - 2, 0.2), (value * 2, 0.12), (value * 10, 0.08), (10, 0.04)]
    options += [(value // n if isinstance(value, int) else value / n, 0.1) for n in (2, 10)]
    options += [(n, 0.2) for n in nearby[:_MOST_BORROWED]] + [(n, 0.03) for n in quoted[:_MOST_BORROWED]]
    row = [number(item) for item in getattr(site.parent, "elts", ())[:_SHORT]]
    for new, weight in options:
        if new != value and not _is_clumsy(site, new):
            unlikely = new < 0 <= value or (new in row and len(set(row)) == len(row) > 2)
            unlikely = unlikely or _starts_a_total(site, value)
            yield Change(_spelt_like(site.text, value, new), weight * (0.3 if unlikely else 1))


def _starts_a_total(site: Site, value: float) -> bool:
    """A sum of values that starts at 0, or a product at 1, is right. Another start only hides a lost term."""
    match site.parent:
        case ast.Assign(targets=[ast.Name(id=name)]) if value in (0, 1):
            return any(
                isinstance(statement, ast.AugAssign)
                and isinstance(statement.op, ast.Mult if value else ast.Add)
                and site.code(statement.target) == name
                and number(statement.value) is None
                for statement in site.scope.statements
            )
    return False


def _is_clumsy(site: Site, value: float) -> bool:
    """Whether nobody would write this number here: `x + 0`, `x * 1`, `x - -1`, `range(0, n)`, `x[0:n]`."""
    match site.parent:
        case ast.BinOp(op=op, right=right) | ast.AugAssign(op=op, value=right):
            symbol = BINARY[type(op)][0]
            if site.node is right:
                return is_idle(symbol, f"{value:g}") or (symbol in "+-" and value < 0)
            return symbol in "+*" and is_idle(symbol, f"{value:g}")
        case ast.Slice(lower=start) | ast.Call(func=ast.Name(id="range"), args=[start, _]):
            return site.node is start and value == 0
    return False


def _spelt_like(text: str, old: float, new: float) -> str:
    if isinstance(new, int) and text.startswith(("0x", "0o", "0b")):
        return format(new, f"#{text[1]}")
    return repr(float(f"{new:.12g}") if isinstance(old, float) else new)


def change_string(site: Site) -> Iterator[Change]:
    if (old := _string(site)) is None:
        return
    clues = site.module.clues
    quoted = [text for text in clues.literals if isinstance(text, str) and text != old]
    nearby = [c.value for c in site.scope.constants if isinstance(c.value, str) and len(c.value) <= _SHORT]
    options = (
        [(text, 0.7) for text in get_close_matches(old, quoted, n=2, cutoff=0.75)] if len(old) < 200 else []
    )
    if len(old) <= _SHORT:
        options += [
            (old.translate(_MIRROR), 0.8),
            (old.lower(), 0.3),
            (old.upper(), 0.15),
            (old.strip(), 0.4),
        ]
        options += [(text, 0.3) for text in nearby[:_MOST_BORROWED]]
        options += [(old[:i] + old[i + 1 :], 1 / len(old) ** 0.7) for i in range(len(old))]
        options += [(text, 0.05) for text in quoted if len(text) <= _SHORT][:_MOST_BORROWED]
        options += [("", 0.2), (f"{old} ", 0.15 if old else 1), (f" {old}", 0.1)]
    if len(old) <= 1:
        marks = dict.fromkeys(mark for text in quoted for mark in text if not mark.isalnum())
        options += [(mark, 0.35) for mark in list(marks)[:_MOST_BORROWED]]
        options += [(mark, 0.08) for mark in (" ", ",", ", ", "\n", "-", "_", ".", "/", old * 2)]
    # An error's wording is rarely the fault, unless the failure quotes it.
    scale = 0.1 if isinstance(site.statement, ast.Raise) and old not in clues.text else 1
    yield from (Change(_rewritten(site, old, new), weight * scale) for new, weight in options if new != old)


def swap_items(site: Site) -> Iterator[Change]:
    if isinstance(node := site.node, ast.List | ast.Tuple) and not isinstance(site.parent, ast.Compare):
        for a, b in pairwise(node.elts):
            yield site.exchange(a, b, 1 if len(node.elts) < 4 else 0.3)


def change_members(site: Site) -> Iterator[Change]:
    """A collection of literals loses one, or gains one that the failing tests mention."""
    if not isinstance(node := site.node, ast.List | ast.Tuple | ast.Set):
        return
    values = [item.value for item in node.elts if isinstance(item, ast.Constant)]
    if not values or len(values) < len(node.elts):
        return
    spans = [site.source.span(item) for item in node.elts]
    gaps = [site.source.text[a[1] : b[0]] for a, b in pairwise(spans)]
    if any("(" in gap or ")" in gap for gap in gaps):
        return
    end = spans[-1][1]
    if len(values) > 1 + isinstance(node, ast.Tuple):
        yield from (Change("", 1, (a[0], b[0])) for a, b in pairwise(spans))
        yield Change("", 1, (spans[-2][1], end))
    separator = gaps[-1] if gaps and "#" not in gaps[-1] else ", "
    missing = [v for v in site.module.clues.literals if type(v) is type(values[0]) and v not in values]
    yield from (Change(separator + site.literal(v), 0.3, (end, end)) for v in missing[:_MOST_BORROWED])
