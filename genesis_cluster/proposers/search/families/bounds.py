"""Edits to bounds, indexes and slices."""

import ast
from collections.abc import Iterator

from genesis_cluster.proposers.search.families.constants import number
from genesis_cluster.proposers.search.kinds import called
from genesis_cluster.proposers.search.precedence import Level
from genesis_cluster.proposers.search.site import Change, Site


def _is_bound(site: Site) -> bool:
    parent = site.parent
    return (
        isinstance(parent, ast.Slice)
        or called(parent) == "range"
        or site.node is getattr(parent, "slice", None)
    )


def _is_quantity(site: Site) -> bool:
    if not site.is_value or number(site.node) is not None or number(site.parent) is not None:
        return False
    # In a sum, the term goes at the end of the whole.
    if isinstance(site.parent, ast.BinOp) and isinstance(site.parent.op, ast.Add | ast.Sub):
        return False
    in_numbers = _is_bound(site) or isinstance(site.parent, ast.BinOp | ast.Compare | ast.Return | ast.Assign)
    return site.kind.name == "number" or (
        not site.kind.name and in_numbers and not isinstance(site.node, ast.Constant)
    )


def shift_by_one(site: Site) -> Iterator[Change]:
    match site.node:
        case ast.BinOp(op=ast.Add() | ast.Sub(), right=ast.Constant()):
            return  # Changing or dropping that constant says the same more simply.
    if _is_quantity(site):
        weight = 1 if _is_bound(site) else 0.3 if site.kind.name else 0.08
        weight *= 0.4 if isinstance(site.parent, ast.Compare | ast.BinOp) else 1
        yield from (Change(f"{site.code(at=Level.SUM)} {sign} 1", weight) for sign in "+-")


def add_term(site: Site) -> Iterator[Change]:
    if _is_quantity(site) and site.kind.name and not isinstance(site.parent, ast.BinOp):
        terms = {name: weight for name, weight in site.variables_of("number").items() if name != site.text}
        for term, weight in (terms | {"2": 0.5}).items():
            for symbol, at, share in (
                ("+", Level.SUM, 1),
                ("-", Level.SUM, 1),
                ("*", Level.PRODUCT, 0.7),
                ("/", Level.PRODUCT, 0.3),
                ("//", Level.PRODUCT, 0.3),
                ("%", Level.PRODUCT, 0.4),
            ):
                yield Change(f"{site.code(at=at)} {symbol} {term}", weight * share)


def change_slice(site: Site) -> Iterator[Change]:
    match site.node:
        case ast.Slice(lower=lower, upper=upper, step=step):
            start, stop, stride = (site.code(part) if part else "" for part in (lower, upper, step))
            options = [
                (stop, start, stride, 0.8),
                ("", stop, stride, 0.7),
                (start, "", stride, 0.7),
                (start, stop, "", 0.7),
            ]
            options += [(start or "1", stop, stride, 0.5), (start, stop or "-1", stride, 0.5)]
            for name, weight in site.variables_of("number").items():
                options += [
                    (start or name, stop, stride, weight / 3),
                    (start, stop or name, stride, weight / 3),
                ]
            for a, b, c, share in options:
                if (a or b or c) and (a, b, c) != (start, stop, stride):
                    yield Change(f"{a}:{b}:{c}" if c else f"{a}:{b}", share, site.span)
            if bool(start) != bool(stop) and not stride:
                yield Change(start or stop, 0.3, site.span)
        case ast.Subscript(value=value, slice=index) if (
            site.is_value and site.kind_of(index).name == "number"
        ):
            whole, at = site.code(value, Level.ATOM), site.code(index)
            yield from (Change(f"{whole}[{part}]", 0.12) for part in (f"{at}:", f":{at}"))


def add_slice(site: Site) -> Iterator[Change]:
    node = site.node
    if (
        not site.is_value
        or site.kind.name not in ("list", "str", "")
        or isinstance(site.parent, ast.Attribute)
    ):
        return
    if isinstance(node, ast.Constant | ast.GeneratorExp | ast.Lambda | ast.List | ast.Tuple | ast.Subscript):
        return
    if (
        called(node) in ("range", "zip", "enumerate", "map", "filter", "reversed")
        or node is getattr(site.parent, "value", None)
        and isinstance(site.parent, ast.Subscript)
    ):
        return
    parts = {"1:": 0.7, ":-1": 0.7, "::-1": 0.6, "0": 0.2, "-1": 0.15}
    for name, weight in site.variables_of("number").items():
        parts |= {f":{name}": weight, f"{name}:": weight * 0.8}
    scale = 1 if site.kind.name else 0.15
    yield from (
        Change(f"{site.code(at=Level.ATOM)}[{part}]", weight * scale) for part, weight in parts.items()
    )
