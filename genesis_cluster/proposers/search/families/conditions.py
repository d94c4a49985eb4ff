"""Edits that change, add or remove a condition."""

import ast
from collections.abc import Iterator
from itertools import combinations

from genesis_cluster.proposers.search.families.statements import indented, owns_lines
from genesis_cluster.proposers.search.kinds import COLLECTIONS, UNKNOWN, annotated, likeness
from genesis_cluster.proposers.search.precedence import Level
from genesis_cluster.proposers.search.scope import names_in
from genesis_cluster.proposers.search.site import Change, Site
from genesis_cluster.proposers.source import is_docstring

_EMPTY = {"number": "0", "list": "[]", "dict": "{}", "bool": "False"}
_MOST_PREDICATES = 40


def negate(site: Site) -> Iterator[Change]:
    tested = site.is_condition or isinstance(site.parent, ast.BoolOp)
    match site.node:
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            yield Change(site.code(operand))
            if tested and isinstance(operand, ast.Name | ast.Attribute):
                yield Change(f"{site.code(operand)} is None", 0.5)
        case ast.Compare(
            left=left, ops=[ast.Is() | ast.IsNot() as op], comparators=[ast.Constant(value=None)]
        ):
            yield Change("not " * isinstance(op, ast.Is) + site.code(left, Level.NOT), 0.4)
        case ast.Compare(ops=[_]) | ast.Constant():
            return  # The opposite operator or constant reads better than `not`.
        case _ if (
            site.is_value
            and (tested or site.kind.name == "bool")
            and not isinstance(site.parent, ast.UnaryOp)
        ):
            yield Change(f"not {site.code(at=Level.NOT)}", 0.5 if isinstance(site.node, ast.BoolOp) else 1)
            if tested and isinstance(site.node, ast.Name | ast.Attribute):
                yield Change(f"{site.text} is not None", 0.5)


def drop_condition(site: Site) -> Iterator[Change]:
    match site.node:
        case ast.BoolOp(op=op, values=values):
            word, at = (" and ", Level.AND) if isinstance(op, ast.And) else (" or ", Level.OR)
            for dropped in values:
                kept = [
                    site.code(v, at if len(values) > 2 else Level.TEST) for v in values if v is not dropped
                ]
                yield Change(word.join(kept), 0.8)
        case ast.If(
            body=[
                first,
                *_,
            ] as body,
            orelse=[],
        ) if owns_lines(site) and owns_lines(site, first) and site.text.startswith("if"):
            if (
                not isinstance(body[-1], ast.Return | ast.Raise | ast.Continue | ast.Break)
                or site.node is site.block[-1]
            ):
                yield Change(
                    indented(site, body, site.source.indentation(site.node)),
                    0.25,
                    site.source.line_span(site.node),
                )


def _predicates(site: Site) -> list[tuple[str, float]]:
    """Tests that make sense here, likeliest first. Each binds at least as tightly as `not`."""
    kinds, mentioned = site.scope.kinds, names_in(site.node)
    weights = {n: 1 if n in mentioned or w == 1 else 0.4 for n, w in site.variables.items()}
    found = []
    for name, weight in weights.items():
        kind = kinds.get(name, UNKNOWN).name
        tests = (
            {"{} > 0": 0.6, "{} == 0": 0.4, "{} != 0": 0.4, "{} < 0": 0.4, "{} >= 0": 0.4}
            if kind == "number"
            else {"{}": 0.8, "not {}": 0.8}
        )
        tests |= {} if kind else {"{} is not None": 0.8, "{} is None": 0.6}
        found += [(test.format(name), weight * share) for test, share in tests.items()]
    for (a, first), (b, second) in combinations(weights.items(), 2):
        one, other = kinds.get(a, UNKNOWN), kinds.get(b, UNKNOWN)
        fit = likeness(one, other) * first * second
        symbols = ("==", "!=", "<", ">") if one.name in ("number", "") else ("==", "!=")
        found += [(f"{a} {symbol} {b}", fit * 0.6) for symbol in symbols]
        for item, whole in ((a, b), (b, a)):
            if (
                kinds.get(whole, UNKNOWN).name in COLLECTIONS[1:]
                and kinds.get(item, UNKNOWN).name not in COLLECTIONS[1:]
            ):
                found += [(f"{item} {word} {whole}", first * second * 0.5) for word in ("in", "not in")]
                found += [(f"{item} < len({whole})", first * second * 0.4)] * (
                    kinds.get(item, UNKNOWN).name == "number"
                )
    for node in site.scope.nodes:
        if isinstance(node, ast.Compare) and node.lineno == node.end_lineno and site.can_use(node):
            found.append((site.code(node), 0.4))
    fresh = [
        (text, weight)
        for text, weight in found
        if weight and text != site.text and (" " not in text or text not in site.text)
    ]
    return sorted(fresh, key=lambda predicate: -predicate[1])[:_MOST_PREDICATES]


def add_condition(site: Site) -> Iterator[Change]:
    returned = isinstance(site.parent, ast.Return) and site.kind.name == "bool"
    if not (site.is_condition or returned) or isinstance(site.node, ast.Constant):
        return
    for text, weight in _predicates(site):
        # A new test goes first, where it can protect the old one.
        yield Change(f"{text} and {site.code(at=Level.AND)}", weight)
        yield Change(f"{text} or {site.code(at=Level.OR)}", weight * 0.7)
    if isinstance(node := site.node, ast.BoolOp):
        # A list of cases with one missing: the same test, with two variables exchanged.
        word, last = ("and" if isinstance(node.op, ast.And) else "or"), node.values[-1]
        uses = [n for n in ast.walk(last) if isinstance(n, ast.Name) and n.id in site.variables]
        for a, b in combinations(list(dict.fromkeys(use.id for use in uses))[:4], 2):
            swaps = [(use, b if use.id == a else a) for use in uses if use.id in (a, b)]
            yield Change(f"{site.text} {word} {site.replacing(*swaps, within=last)}", 1)


def add_guard(site: Site) -> Iterator[Change]:
    node = site.node
    if not isinstance(node, ast.stmt) or not site.scope.function or not owns_lines(site):
        return
    overwrites = isinstance(node, ast.Assign) and all(
        name in site.variables for name in names_in(node, ast.Store)
    )
    if overwrites or isinstance(node, ast.Expr | ast.AugAssign | ast.Delete | ast.Break):
        indent = site.source.indentation(node)
        body = indented(site, [node], indent + site.source.indent_unit)
        for text, weight in _predicates(site):
            yield Change(f"{indent}if {text}:\n{body}", weight, site.source.line_span(node))


def return_early(site: Site) -> Iterator[Change]:
    """Handle an empty, zero or missing argument before the function's first statement."""
    function, kinds = site.scope.function, site.scope.kinds
    if (
        not function
        or site.node is not next((s for s in function.body if not is_docstring(s)), None)
        or not owns_lines(site)
    ):
        return
    returned = [s.value for s in site.scope.statements if isinstance(s, ast.Return) and s.value]
    results = [annotated(function.returns).name, *(site.kind_of(value).name for value in returned)]
    values = [(_EMPTY | {"str": site.literal("")}).get(kind, "None") for kind in results if kind]
    values += ["None", *(["True"] if "bool" in results else [] if any(results) else ["0", "[]"])]
    indent, at = site.source.indentation(site.node), site.source.line_span(site.node)[0]
    # An exception suggests an unhandled case; a wrong value seldom does.
    scale = 1 if site.module.clues.crashed else 0.3
    for name in site.variables:
        kind = kinds.get(name, UNKNOWN).name
        for test in ("{} == 0", "{} < 0", "{} <= 1") if kind == "number" else ("not {}", "{} is None"):
            for value in dict.fromkeys([*values, name]):
                guard = f"{indent}if {test.format(name)}:\n{indent}{site.source.indent_unit}return {value}\n"
                yield Change(guard, scale * (1 if value == values[0] else 0.6), (at, at))
