"""Edits that default, limit, copy or convert a value."""

import ast
from collections.abc import Iterator

from genesis_cluster.core.proposers.search.families.writing import (
    before,
    importing,
    owns_lines,
    with_argument,
)
from genesis_cluster.core.proposers.search.kinds import called
from genesis_cluster.core.proposers.search.precedence import Level
from genesis_cluster.core.proposers.search.scope import names_in
from genesis_cluster.core.proposers.search.site import Change, Site

_EMPTY = {"list": ["[]"], "dict": ["{}"], "set": ["set()"], "str": ["''"], "number": ["0"]}
_ANY_EMPTY = ["''", "[]", "{}", "0"]
_PURE = ("strip", "lstrip", "rstrip", "lower", "upper", "replace", "encode", "decode", "sorted", "abs")


def _is_reference(site: Site) -> bool:
    variable = isinstance(site.node, ast.Name) and site.node.id in site.variables
    return site.is_value and (variable or isinstance(site.node, ast.Attribute | ast.Subscript))


def _is_handed_on(site: Site) -> bool:
    """Assigned, returned, passed or looped over, rather than tested or computed with."""
    takers = ast.Assign | ast.AnnAssign | ast.Return | ast.Call | ast.keyword | ast.For | ast.comprehension
    asked = called(site.parent) in ("isinstance", "hasattr", "getattr", "super", "type")
    return site.is_value and isinstance(site.parent, takers) and not site.is_condition and not asked


def _empty_values(site: Site) -> list[tuple[str, float]]:
    looped = site.node is getattr(site.parent, "iter", None)
    texts = ["()"] if looped else _EMPTY.get(site.kind.name, _ANY_EMPTY)
    return [(text.replace("'", site.source.quote), len(texts) ** -0.7) for text in texts]


def _if_none(site: Site) -> float:
    return 1 if "None" in site.module.clues.text else 0.2


def default_value(site: Site) -> Iterator[Change]:
    """Something stands in for a value that is None or absent."""
    node = site.node
    if (_is_reference(site) or called(node) == "get") and _is_handed_on(site) and site.scope.function:
        for text, weight in _empty_values(site):
            yield Change(f"{site.text} or {text}", weight * _if_none(site) * 0.5)
    match node:
        case ast.Call(func=ast.Attribute(attr="get"), args=[_], keywords=[]):
            yield from (with_argument(site, node, text, weight) for text, weight in _empty_values(site))
        case ast.Attribute(value=owner, attr=name) if site.is_value:
            weight = 1 if name in site.module.clues.unknown_names else 0.02
            yield Change(f"getattr({site.code(owner)}, {site.literal(name)}, None)", weight)
        case ast.Call(args=[ast.Name() | ast.Attribute() as value, *_]) if site.parent is site.statement:
            if site.is_value and not site.is_condition:
                test = f"{site.code(value)} is not None"
                yield Change(f"{site.text} if {test} else None", _if_none(site) * 0.4)


def keep_false_values(site: Site) -> Iterator[Change]:
    """Tell a value that is 0 or empty from one that is missing, or stop doing so."""
    match site.node:
        case ast.BoolOp(op=ast.Or(), values=[ast.Name() | ast.Attribute() as value, default]):
            if not site.is_condition:
                text = site.code(value)
                yield Change(f"{text} if {text} is not None else {site.code(default)}")
        case ast.BoolOp(
            op=ast.Or(), values=[ast.Call(func=ast.Attribute(attr="get") as get, args=[key]), default]
        ):
            yield Change(f"{site.code(get)}({site.code(key)}, {site.code(default)})")
        case ast.Call(func=ast.Attribute(value=table, attr="get") as get, args=[key, *default]):
            if default:
                yield Change(f"{site.code(get)}({site.code(key)}) or {site.code(default[0], Level.OR)}", 0.4)
            elif site.is_condition or isinstance(site.parent, ast.BoolOp):
                yield Change(f"{site.code(key, Level.BIT_OR)} in {site.code(table, Level.BIT_OR)}", 0.8)
                yield Change(f"{site.text} is not None", 0.8)
        case ast.Call(func=ast.Name(id="getattr"), args=[_, _, default]) if site.code(default) != "None":
            yield Change(f"{site.replacing((default, 'None'))} or {site.code(default, Level.OR)}", 0.4)
        case ast.Assign(targets=[ast.Subscript(value=table, slice=key)], value=value):
            if not isinstance(key, ast.Slice | ast.Tuple) and site.kind_of(table).name in ("dict", ""):
                call = f"{site.code(table, Level.ATOM)}.setdefault({site.code(key)}, {site.code(value)})"
                yield Change(call, 0.3, site.span)
        case ast.Expr(value=ast.Call(func=ast.Attribute(value=table, attr="setdefault"), args=[key, value])):
            yield Change(
                f"{site.code(table, Level.ATOM)}[{site.code(key)}] = {site.code(value)}", 0.6, site.span
            )


def clamp(site: Site) -> Iterator[Change]:
    """A computed number is kept from going below 0 or 1, or past another number."""
    node = site.node
    computed = isinstance(node, ast.BinOp) or called(node) in ("int", "round", "len")
    if not computed or not site.is_value or site.kind.name != "number":
        return
    if isinstance(site.parent, ast.Compare) or called(site.parent) in ("min", "max"):
        return
    scale = 0.3 if isinstance(site.parent, ast.BinOp) else 1
    falls = isinstance(node, ast.BinOp) and isinstance(node.op, ast.Sub)
    if called(node) != "len":
        yield Change(f"max(0, {site.text})", scale * (1 if falls else 0.2))
    yield Change(f"max(1, {site.text})", scale * 0.3)
    for name in list(site.variables_of("number"))[-3:] if scale == 1 else ():
        yield from (Change(f"{limit}({site.text}, {name})", 0.2) for limit in ("min", "max"))


def copy_value(site: Site) -> Iterator[Change]:
    """A collection is copied before it is kept, changed or looped over."""
    kind = site.kind.name
    if site.node is getattr(site.parent, "iter", None) and isinstance(site.parent, ast.For):
        if _is_reference(site) or called(site.node) in ("items", "keys", "values"):
            yield Change(f"list({site.text})", 1 if "during iteration" in site.module.clues.text else 0.2)
    elif _is_reference(site) and _is_handed_on(site) and kind in ("list", "dict", "set", "object", ""):
        scale = (1 if site.parent is site.statement else 0.15) * (1 if kind in _EMPTY else 0.5)
        yield Change(f"{site.text}.copy()", scale)
        if kind in ("dict", "") and site.parent is site.statement:
            yield Change(f"dict({site.text})", scale * 0.4)
        if site.parent is site.statement:
            yield from importing(site, "copy", "copy", scale * 0.2)
            yield from importing(site, "copy", "deepcopy", scale * 0.2)
    match site.node:
        case ast.Call(func=ast.Attribute(attr="copy") | ast.Name(id="copy"), args=[_]):
            if isinstance(site.node.func, ast.Attribute):
                yield Change(site.text.replace(".copy(", ".deepcopy(", 1))
        case ast.Expr(value=ast.Call(func=ast.Attribute(value=ast.Name(id=name), attr=method))):
            changes = method in ("append", "extend", "insert", "update", "setdefault", "pop", "sort", "add")
            if changes and owns_lines(site) and site.scope.variables.get(name) == 0:
                yield before(site, f"{name} = {name}.copy()", 0.6)


def convert(site: Site) -> Iterator[Change]:
    """Between text and bytes, or to a tuple or a truth value."""
    if not _is_handed_on(site) or not (_is_reference(site) or isinstance(site.node, ast.Call)):
        return
    kind, said = site.kind.name, site.module.clues.text
    if kind in ("str", "object", "") and called(site.node) not in ("encode", "decode"):
        weight = 1 if "bytes" in said or "b'" in said or "encod" in said else 0.04
        for method in ("encode", "decode"):
            yield Change(f"{site.text}.{method}({site.literal('utf-8')})", weight)
    if kind in ("list", "set", "") and called(site.node) != "tuple":
        yield Change(f"tuple({site.text})", 1 if "unhashable" in said or "tuple" in said else 0.1)
    if isinstance(site.parent, ast.Return) and kind != "bool":
        yield Change(f"bool({site.text})", 0.5 if "True" in said or "False" in said else 0.05)
    if "Path" in said and kind in ("object", ""):
        yield from importing(site, "os", "fspath", 0.5)


def keep_result(site: Site) -> Iterator[Change]:
    """`text.strip()` on a line of its own was meant to be assigned."""
    if isinstance(site.node, ast.Expr) and isinstance(call := site.node.value, ast.Call):
        subjects = [name for name in names_in(call) if name in site.variables]
        if subjects and site.kind_of(call).name != "none":
            yield Change(f"{subjects[0]} = ", 1 if called(call) in _PURE else 0.1, (site.span[0],) * 2)
