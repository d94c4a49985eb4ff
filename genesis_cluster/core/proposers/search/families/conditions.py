"""Edits that change, add or remove a condition."""

import ast
from collections.abc import Iterator
from itertools import combinations

from genesis_cluster.core.proposers.search.families.statements import Jump
from genesis_cluster.core.proposers.search.families.writing import moved, owns_lines
from genesis_cluster.core.proposers.search.kinds import annotated, likeness
from genesis_cluster.core.proposers.search.precedence import Level, level
from genesis_cluster.core.proposers.search.scope import names_in
from genesis_cluster.core.proposers.search.site import Change, Site
from genesis_cluster.core.proposers.source import Function

_NEUTRAL = {"number": ["0"], "list": ["[]"], "dict": ["{}"], "set": ["set()"], "bool": ["False", "True"]}
_TESTS = {
    "number": {"{} > 0": 0.6, "{} == 0": 0.4, "{} != 0": 0.4, "{} < 0": 0.4, "{} >= 0": 0.4}
    | {"{} % 2 == 0": 0.3, "{} % 2 == 1": 0.3},
    "str": {"{}": 0.8, "not {}": 0.8},
    "": {"{}": 0.8, "not {}": 0.8, "{} is not None": 0.8, "{} is None": 0.6},
}
_MOST_PREDICATES = 40


def negate(site: Site) -> Iterator[Change]:
    tested = site.is_condition or isinstance(site.parent, ast.BoolOp)
    match site.node:
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            yield Change(site.code(operand), 1.5)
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
    if isinstance(node := site.node, ast.BoolOp):
        word = " and " if isinstance(node.op, ast.And) else " or "
        needed = level(node) if len(node.values) > 2 else Level.TEST
        for dropped in node.values:
            yield Change(word.join(site.code(v, needed) for v in node.values if v is not dropped), 0.8)


def drop_guard(site: Site) -> Iterator[Change]:
    node = site.node
    if isinstance(node, ast.If) and not node.orelse and owns_lines(site) and owns_lines(site, node.body[0]):
        leaves_dead_code = isinstance(node.body[-1], Jump) and node is not site.block[-1]
        if not leaves_dead_code:
            body = moved(site, node.body, site.source.indentation(node))
            yield Change(body, 1, site.source.line_span(node))


def predicates(site: Site) -> list[tuple[str, float]]:
    """New tests that make sense here, likeliest first. Each binds at least as tightly as `not`."""
    mentioned = names_in(site.node) or names_in(site.node, ast.Store)
    weights = {name: 1 if name in mentioned or w == 1 else 0.4 for name, w in site.variables.items()}
    found = []
    for name, weight in weights.items():
        tests = _TESTS.get(site.kind_of_variable(name).name, _TESTS["str"])
        found += [(test.format(name), weight * share) for test, share in tests.items()]
    for a, b in combinations(weights, 2):
        found += [(text, weights[a] * weights[b] * share) for text, share in _relations(site, a, b)]
    comparisons = [site.code(n) for n in site.scope.nodes if isinstance(n, ast.Compare) and site.can_use(n)]
    found += [(text, 0.4) for text in comparisons if "\n" not in text]
    present = {site.text, *(site.code(n) for n in ast.walk(site.node) if isinstance(n, ast.Compare))}
    fresh = [(text, weight) for text, weight in found if weight and text not in present]
    return sorted(fresh, key=lambda predicate: -predicate[1])[:_MOST_PREDICATES]


def _relations(site: Site, a: str, b: str) -> Iterator[tuple[str, float]]:
    kinds = {name: site.kind_of_variable(name) for name in (a, b)}
    symbols = ("==", "!=", "<", ">") if kinds[a].name in ("number", "") else ("==", "!=")
    yield from ((f"{a} {symbol} {b}", 0.6 * likeness(kinds[a], kinds[b])) for symbol in symbols)
    for item, whole in ((a, b), (b, a)):
        if kinds[whole].name in ("list", "set", "dict") and kinds[item].name in ("number", "str", ""):
            yield from ((f"{item} {word} {whole}", 0.5) for word in ("in", "not in"))
        if kinds[whole].name in ("list", "str") and kinds[item].name == "number":
            yield f"{item} < len({whole})", 0.4


def add_condition(site: Site) -> Iterator[Change]:
    returned = isinstance(site.parent, ast.Return) and site.kind.name == "bool"
    if (site.is_condition or returned) and not isinstance(site.node, ast.Constant):
        for text, weight in predicates(site):
            # The new test goes first, where it can protect the old one.
            if text not in (f"not {site.text}", site.text.removeprefix("not ")):
                yield Change(f"{text} and {site.code(at=Level.AND)}", weight)
                yield Change(f"{text} or {site.code(at=Level.OR)}", weight * 0.7)


def add_case(site: Site) -> Iterator[Change]:
    """A list of symmetric cases gains another: the last one, with two variables exchanged."""
    if isinstance(node := site.node, ast.BoolOp) and isinstance(last := node.values[-1], ast.Compare):
        word = "and" if isinstance(node.op, ast.And) else "or"
        uses = [n for n in ast.walk(last) if isinstance(n, ast.Name) and n.id in site.variables]
        for a, b in combinations(list(dict.fromkeys(use.id for use in uses))[:4], 2):
            swaps = [(use, b if use.id == a else a) for use in uses if use.id in (a, b)]
            yield Change(f"{site.text} {word} {site.replacing(*swaps, within=last)}")


def add_guard(site: Site) -> Iterator[Change]:
    node = site.node
    if not isinstance(node, ast.stmt) or not site.scope.function or not owns_lines(site):
        return
    overwrites = isinstance(node, ast.Assign) and all(
        name in site.variables for name in names_in(node, ast.Store)
    )
    if overwrites or isinstance(node, ast.Expr | ast.AugAssign | ast.Delete | ast.Break):
        indent = site.source.indentation(node)
        body = moved(site, [node], indent + site.source.indent_unit)
        for text, weight in predicates(site):
            yield Change(f"{indent}if {text}:\n{body}", weight, site.source.line_span(node))


def return_early(site: Site) -> Iterator[Change]:
    """Handle an empty, zero or missing argument before the function's first statement."""
    if not site.scope.function or site.node is not site.scope.statements[0] or not owns_lines(site):
        return
    values = _neutral_results(site, site.scope.function)
    indent, at = site.source.indentation(site.node), site.source.line_span(site.node)[0]
    # An exception suggests an unhandled case; a wrong value seldom does.
    scale = 1 if site.module.clues.crashed else 0.3
    for name in site.variables:
        numeric = site.kind_of_variable(name).name == "number"
        for test in ("{} == 0", "{} < 0", "{} <= 1") if numeric else ("not {}", "{} is None"):
            for value in dict.fromkeys([*values, name]):
                guard = f"{indent}if {test.format(name)}:\n{indent}{site.source.indent_unit}return {value}\n"
                yield Change(guard, scale * (1 if value == values[0] else 0.6), (at, at))


def _neutral_results(site: Site, function: Function) -> list[str]:
    returned = [s.value for s in site.scope.statements if isinstance(s, ast.Return) and s.value]
    kinds = [annotated(function.returns), *map(site.kind_of, returned)]
    neutral = _NEUTRAL | {"str": [site.literal("")]}
    known = [value for kind in kinds for value in neutral.get(kind.name, ())]
    return [*known, "None"] if known else ["None", "0", "[]"]
