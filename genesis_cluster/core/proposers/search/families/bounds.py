"""Edits to bounds, indexes and slices."""

import ast
from collections.abc import Iterator

from genesis_cluster.core.proposers.search.families.constants import number
from genesis_cluster.core.proposers.search.idioms import last_name, words
from genesis_cluster.core.proposers.search.kinds import called
from genesis_cluster.core.proposers.search.precedence import LEVELS, Level
from genesis_cluster.core.proposers.search.site import Change, Site

_TERMS = {"+": 1, "-": 1, "*": 0.7, "%": 0.4, "/": 0.3, "//": 0.3}
_NUMBERS = words("lineno index idx pos position offset count num len length size width depth level col")
_LAZY = ("range", "zip", "enumerate", "map", "filter", "reversed")


def _is_bound(site: Site) -> bool:
    parent = site.parent
    return (
        isinstance(parent, ast.Slice)
        or called(parent) == "range"
        or site.node is getattr(parent, "slice", None)
    )


def _sounds_like_a_number(site: Site) -> bool:
    return not isinstance(site.parent, ast.Attribute) and bool(words(last_name(site.node)) & _NUMBERS)


def _is_quantity(site: Site) -> bool:
    if not site.is_value or number(site.node) is not None or number(site.parent) is not None:
        return False
    # In a sum, the term goes at the end of the whole.
    if isinstance(site.parent, ast.BinOp) and isinstance(site.parent.op, ast.Add | ast.Sub):
        return False
    in_numbers = _is_bound(site) or isinstance(site.parent, ast.BinOp | ast.Compare | ast.Return | ast.Assign)
    in_numbers = in_numbers or _sounds_like_a_number(site)
    return site.kind.name == "number" or (
        not site.kind.name and in_numbers and not isinstance(site.node, ast.Constant)
    )


def shift_by_one(site: Site) -> Iterator[Change]:
    match site.node:
        case ast.BinOp(op=ast.Add() | ast.Sub(), right=ast.Constant()):
            return  # Changing or dropping that constant says the same more simply.
    if _is_quantity(site):
        weight = 1 if _is_bound(site) else 0.25 if site.kind.name or _sounds_like_a_number(site) else 0.06
        weight *= 0.4 if isinstance(site.parent, ast.Compare | ast.BinOp) else 1
        yield from (Change(f"{site.code(at=Level.SUM)} {sign} 1", weight) for sign in "+-")


def add_term(site: Site) -> Iterator[Change]:
    if _is_quantity(site) and site.kind.name and not isinstance(site.parent, ast.BinOp):
        terms = {name: weight for name, weight in site.variables_of("number").items() if name != site.text}
        for term, weight in (terms | {"2": 0.5}).items():
            for symbol, share in _TERMS.items():
                yield Change(f"{site.code(at=LEVELS[symbol])} {symbol} {term}", weight * share)


def change_slice(site: Site) -> Iterator[Change]:
    match site.node:
        case ast.Slice(lower=lower, upper=upper, step=step):
            start, stop, stride = (site.code(part) if part else "" for part in (lower, upper, step))
            ends = [(stop, start, 0.8), ("", stop, 0.7), (start, "", 0.7)]
            for name, weight in site.variables_of("number").items():
                ends += [(start or name, stop, weight / 3), (start, stop or name, weight / 3)]
            for a, b, share in [*ends, (start or "1", stop, 0.5), (start, stop or "-1", 0.5)]:
                if (a or b or stride) and (a, b) != (start, stop):
                    yield Change(f"{a}:{b}:{stride}".removesuffix(":"), share, site.span)
            if stride and (start or stop):
                yield Change(f"{start}:{stop}", 0.7, site.span)
            elif bool(start) != bool(stop):
                yield Change(start or stop, 0.3, site.span)
        case ast.Subscript(value=value, slice=index) if (
            site.is_value and site.kind_of(index).name == "number"
        ):
            whole, at = site.code(value, Level.ATOM), site.code(index)
            yield from (Change(f"{whole}[{part}]", 0.12) for part in (f"{at}:", f":{at}") if at != "0")


def add_slice(site: Site) -> Iterator[Change]:
    node = site.node
    sliceable = (
        isinstance(node, ast.Name | ast.Attribute | ast.Call | ast.ListComp) and called(node) not in _LAZY
    )
    receiver = isinstance(site.parent, ast.Attribute | ast.Subscript)
    if not site.is_value or not sliceable or receiver or site.kind.name not in ("list", "str", ""):
        return
    parts = {"1:": 0.7, ":-1": 0.7, "::-1": 0.6, "0": 0.2, "-1": 0.15}
    for name, weight in site.variables_of("number").items():
        parts |= {f":{name}": weight, f"{name}:": weight * 0.8}
    scale = 1 if site.kind.name else 0.15
    for part, weight in parts.items():
        yield Change(f"{site.code(at=Level.ATOM)}[{part}]", weight * scale)
