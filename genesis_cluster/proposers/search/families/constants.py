"""Edits to literals."""

import ast
from collections.abc import Iterator
from difflib import SequenceMatcher, get_close_matches
from itertools import pairwise

from genesis_cluster.proposers.search.families.operators import is_idle
from genesis_cluster.proposers.search.kinds import called
from genesis_cluster.proposers.search.precedence import BINARY
from genesis_cluster.proposers.search.site import Change, Site

_MIRROR = str.maketrans("()[]{}<>", ")(][}{><")
_SHORT = 16
_MOST_BORROWED = 8


def number(node: ast.AST) -> int | float | None:
    match node:
        case ast.Constant(value=int() | float() as value) if not isinstance(value, bool):
            return value
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float() as value)):
            return -value
    return None


def _string(site: Site) -> str | None:
    """The value of a string that is written in one piece."""
    value = getattr(site.node, "value", None)
    return (
        value
        if isinstance(site.node, ast.Constant) and isinstance(value, str) and "\n" not in site.text
        else None
    )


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
        elif (
            text and isinstance(actual, str) and isinstance(expected, str) and (at := actual.find(text)) >= 0
        ):
            head, tail = actual[:at], actual[at + len(text) :]
            if expected.startswith(head) and expected.endswith(tail) and len(expected) >= len(head + tail):
                new = expected[len(head) : len(expected) - len(tail)]
                yield Change(_rewritten(site, text, new), 1 if head or tail or len(text) > 2 else 0.3)
        elif text and isinstance(actual, str) and isinstance(expected, str):
            differences = [
                op for op in SequenceMatcher(None, actual, expected).get_opcodes() if op[0] != "equal"
            ]
            for _, start, end, new_start, new_end in differences if len(differences) <= 2 else ():
                before = actual[max(0, start - 1) : start]
                if len(old := before + actual[start:end]) > 1 and old in text:
                    yield Change(
                        _rewritten(site, text, text.replace(old, before + expected[new_start:new_end])), 0.5
                    )


def flip_boolean(site: Site) -> Iterator[Change]:
    match site.node:
        case ast.Constant(value=bool(value)) if not site.is_condition:
            yield Change(str(not value))
        case ast.Constant(value=None) if not isinstance(site.parent, ast.Compare):
            yield from (Change(text, 0.05) for text in ("False", "True", "0", "[]", site.literal("")))


def change_number(site: Site) -> Iterator[Change]:
    if (value := number(site.node)) is None or number(site.parent) is not None:
        return
    nearby = [n for n in site.scope.constants if type(n) in (int, float)][:_MOST_BORROWED]
    quoted = [n for n in site.module.clues.literals if not isinstance(n, str)][:_MOST_BORROWED]
    options = [(value + 1, 1), (value - 1, 1), (0, 0.5), (1, 0.5), (-value, 0.3), (-1, 0.2), (2, 0.2)]
    options += [(value + 2, 0.2), (value - 2, 0.2), (value * 2, 0.12), (value * 10, 0.08), (10, 0.04)]
    options += [(value // n if isinstance(value, int) else value / n, 0.1) for n in (2, 10)]
    symbol = BINARY[type(site.parent.op)][0] if isinstance(site.parent, ast.BinOp | ast.AugAssign) else ""
    on_left = site.node is getattr(site.parent, "left", None)
    for new, weight in [*options, *((n, 0.2) for n in nearby), *((n, 0.03) for n in quoted)]:
        assert isinstance(new, int | float)
        if symbol and (is_idle(symbol, str(new)) and (not on_left or symbol in "+*")):
            continue
        if symbol in ("+", "-") and not on_left and new < 0:
            continue
        # A leading zero bound is dropped rather than written.
        starts_range = called(site.parent) == "range" and getattr(site.parent, "args", [])[:-1] == [site.node]
        if new == value or (new == 0 and (starts_range or site.node is getattr(site.parent, "lower", None))):
            continue
        hexadecimal = site.text.startswith("0x") and isinstance(new, int)
        text = (
            f"{new:#x}" if hexadecimal else repr(round(float(new), 12) if isinstance(value, float) else new)
        )
        yield Change(text, weight * (0.4 if new < 0 <= value else 1))


def change_string(site: Site) -> Iterator[Change]:
    if (old := _string(site)) is None:
        return
    clues = site.module.clues
    quoted = [text for text in clues.literals if isinstance(text, str) and text != old]
    nearby = [text for text in site.scope.constants if isinstance(text, str) and len(text) <= _SHORT]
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


def change_items(site: Site) -> Iterator[Change]:
    node = site.node
    if not isinstance(node, ast.List | ast.Tuple | ast.Set) or not node.elts:
        return
    items, span = node.elts, site.source.span
    for a, b in pairwise(items):
        if not isinstance(node, ast.Set) and not isinstance(site.parent, ast.Compare):
            yield Change(
                f"{site.code(b)}{site.source.text[span(a)[1] : span(b)[0]]}{site.code(a)}",
                1 if len(items) < 4 else 0.3,
                (span(a)[0], span(b)[1]),
            )
    if site.is_value and all(isinstance(item, ast.Constant) for item in items):
        if len(items) > 1 + isinstance(node, ast.Tuple) and "(" not in site.text[1:]:
            yield from (Change("", 0.7, (span(a)[0], span(b)[0])) for a, b in pairwise(items))
            yield Change("", 0.7, (span(items[-2])[1], span(items[-1])[1]))
        values = [getattr(item, "value", None) for item in items]
        missing = [v for v in site.module.clues.literals if type(v) is type(values[0]) and v not in values]
        end = span(items[-1])[1]
        yield from (Change(f", {site.literal(value)}", 0.2, (end, end)) for value in missing[:_MOST_BORROWED])
