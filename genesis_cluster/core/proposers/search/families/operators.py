"""Edits to operators and their operands."""

import ast
import re
from collections.abc import Iterator
from itertools import pairwise

from genesis_cluster.core.proposers.search.kinds import COLLECTIONS
from genesis_cluster.core.proposers.search.precedence import BINARY, LEVELS, Level, level, sides
from genesis_cluster.core.proposers.search.scope import names_in
from genesis_cluster.core.proposers.search.site import Change, Site
from genesis_cluster.core.proposers.source import Span

_COMPARISONS: dict[str, dict[str, float]] = {
    "<": {"<=": 1, ">": 0.7, ">=": 0.5, "==": 0.25, "!=": 0.2},
    "<=": {"<": 1, ">=": 0.7, ">": 0.5, "==": 0.25, "!=": 0.1},
    ">": {">=": 1, "<": 0.7, "<=": 0.5, "==": 0.25, "!=": 0.2},
    ">=": {">": 1, "<=": 0.7, "<": 0.5, "==": 0.25, "!=": 0.1},
    "==": {"!=": 1, "<=": 0.25, ">=": 0.25, "<": 0.2, ">": 0.2},
    "!=": {"==": 1, "<": 0.25, ">": 0.25, "<=": 0.15, ">=": 0.15},
    "in": {"not in": 1},
    "not in": {"in": 1},
    "is": {"is not": 1, "==": 0.3},
    "is not": {"is": 1, "!=": 0.3},
}
_ARITHMETIC: dict[str, dict[str, float]] = {
    "+": {"-": 1, "*": 0.5, "//": 0.15, "/": 0.15, "%": 0.1},
    "-": {"+": 1, "*": 0.3, "//": 0.3, "/": 0.25, "%": 0.25},
    "*": {"+": 0.7, "/": 0.6, "//": 0.5, "**": 0.5, "-": 0.3, "%": 0.15},
    "/": {"//": 1, "*": 0.8, "%": 0.4, "-": 0.25, "+": 0.2},
    "//": {"/": 1, "%": 0.8, "*": 0.6, "-": 0.25, "+": 0.2},
    "%": {"//": 0.8, "/": 0.5, "*": 0.3, "-": 0.2, "+": 0.2},
    "**": {"*": 1, "+": 0.2},
    "<<": {">>": 1},
    ">>": {"<<": 1},
    "&": {"|": 1, "^": 0.5, "-": 0.2},
    "|": {"&": 1, "^": 0.5, "-": 0.2},
    "^": {"|": 0.8, "&": 0.8, "**": 0.5},
    "@": {"*": 1},
}
_ON_SETS = {"|": 1, "&": 1, "-": 1, "^": 0.5}
_OPERATOR = re.compile(r"#.*|(not\s+in|is\s+not|[a-z]+|[^\s\w()\\#]+)")


def _operator_between(site: Site, left: ast.expr, right: ast.expr) -> tuple[str, Span]:
    gap = _OPERATOR.finditer(site.source.text, site.source.span(left)[1], site.source.span(right)[0])
    found = next(match for match in gap if match[1])
    return " ".join(found[1].split()), found.span()


def change_comparison(site: Site) -> Iterator[Change]:
    if isinstance(node := site.node, ast.Compare):
        for left, right in pairwise([node.left, *node.comparators]):
            old, span = _operator_between(site, left, right)
            kinds = {site.kind_of(left).name, site.kind_of(right).name}
            singleton = isinstance(right, ast.Constant) and right.value in (None, True, False)
            for new, weight in _COMPARISONS[old].items():
                ordering = old in ("==", "!=") and new[0] in "<>"
                if not (old.startswith("is") and singleton and new[1] == "="):
                    odd = ordering and kinds & {*COLLECTIONS, "bool"}
                    yield Change(new, weight * (0.1 if odd else 1), span)


def swap_and_or(site: Site) -> Iterator[Change]:
    if isinstance(node := site.node, ast.BoolOp):
        new = "or" if isinstance(node.op, ast.And) else "and"
        spans = [_operator_between(site, *pair)[1] for pair in pairwise(node.values)]
        text, base = site.text, site.span[0]
        for start, end in reversed(spans):
            text = text[: start - base] + new + text[end - base :]
            yield Change(new, 0.5, (start, end))
        if new == "or" or all(level(value) >= Level.NOT for value in node.values):
            yield Change(text)


def change_operator(site: Site) -> Iterator[Change]:
    match site.node:
        case ast.BinOp(left=left, op=op, right=right) | ast.AugAssign(target=left, op=op, value=right):
            kinds = {site.kind_of(left).name, site.kind_of(right).name}
        case _:
            return
    old, (start, end) = BINARY[type(op)][0], _operator_between(site, left, right)[1]
    if kinds & {"str", "list"}:
        options = _on_sequences(site, left, old, right).items()
        yield from (Change(new, weight, (start, start + len(old))) for new, weight in options if new != old)
        return
    nested = any(isinstance(node, ast.BinOp) for node in (left, right, site.parent))
    for new, weight in (_ON_SETS if "set" in kinds else _ARITHMETIC[old]).items():
        # `x - x` and `x / x` are constants in disguise.
        if is_idle(new, site.code(right)) or (site.code(left) == site.code(right) and new not in "+*"):
            continue
        yield Change(new, weight, (start, start + len(old)))
        if isinstance(site.node, ast.BinOp) and nested and LEVELS[new] != LEVELS[old]:
            # The bare operator may bind other operands, so also offer it with the same ones.
            yield Change(_binary(site, left, new, right, site.source.text[end] == " "), weight * 0.7)


def _on_sequences(site: Site, left: ast.expr, old: str, right: ast.expr) -> dict[str, float]:
    """Text and lists can only be joined, repeated or filled in, and the operands say which is meant."""
    if isinstance(left, ast.Constant) and isinstance(left.value, str) and re.search(r"%[-#(.\w]", left.value):
        return {"%": 1, "+": 0.1}
    if "number" in (site.kind_of(left).name, site.kind_of(right).name):
        return {"*": 1 if old != "%" else 0.1}
    return {"+": 0.5 if old in ("%", "*") else 1, "%": 0.2} if old != "+" else {}


def is_idle(symbol: str, right: str) -> bool:
    """Whether applying the operator with this right operand does nothing useful."""
    return right == "0" or (right == "1" and symbol in ("*", "/", "//", "**", "%"))


def _binary(site: Site, left: ast.expr, symbol: str, right: ast.expr, spaced: bool = True) -> str:
    needs = sides(symbol)
    return (" " * spaced).join([site.code(left, needs[0]), symbol, site.code(right, needs[1])])


def swap_operands(site: Site) -> Iterator[Change]:
    match site.node:
        case ast.BinOp(left=left, op=op, right=right):
            commutes = isinstance(op, ast.Mult | ast.BitAnd | ast.BitOr | ast.BitXor)
            if not commutes and (isinstance(op, ast.Add) != (site.kind.name == "number")):
                symbol, (_, end) = _operator_between(site, left, right)
                text = _binary(site, right, symbol, left, site.source.text[end] == " ")
                yield Change(text, 0.3 if isinstance(right, ast.Constant) else 1)
        case ast.Compare(left=left, ops=[ast.In() | ast.NotIn()], comparators=[right]):
            if site.kind_of(right).name in ("", "str"):
                yield Change(site.replacing((left, site.code(right)), (right, site.code(left))), 0.5)
        case ast.IfExp(body=body, orelse=other):
            yield Change(site.replacing((body, site.code(other, Level.OR)), (other, site.code(body))), 0.6)


def drop_operand(site: Site) -> Iterator[Change]:
    match site.node:
        case ast.BinOp(left=left, right=right):
            for kept, dropped in ((left, right), (right, left)):
                # Losing a variable's only use removes behaviour; losing a stray constant seldom does.
                orphans = any(
                    site.scope.reads[name] == 1 for name in names_in(dropped) if name in site.variables
                )
                weight = 0.25 if orphans else 0.65 if names_in(dropped) else 1
                yield Change(site.code(kept), 0.1 if isinstance(kept, ast.Constant) else weight)
        case ast.UnaryOp(op=ast.USub() | ast.Invert(), operand=operand):
            if not (
                isinstance(site.parent, ast.BinOp)
                and is_idle(BINARY[type(site.parent.op)][0], site.code(operand))
            ):
                yield Change(site.code(operand), 0.7)
        case ast.IfExp(body=body, orelse=other):
            yield from (Change(site.code(branch), 0.15) for branch in (body, other))


def change_assignment(site: Site) -> Iterator[Change]:
    match site.node:
        case ast.AugAssign(target=target, value=value):
            yield Change("=", 1, _operator_between(site, target, value)[1])
        case ast.Assign(targets=[ast.Name() | ast.Attribute() | ast.Subscript() as target], value=value):
            has_value = not isinstance(target, ast.Name) or target.id in site.variables
            if has_value and site.code(target) not in site.code(value) and site.code(value) != "0":
                span = _operator_between(site, target, value)[1]
                if site.kind_of(value).name in ("number", "str", "list", ""):
                    yield Change("+=", 1 if site.kind_of(value).name else 0.4, span)
                if site.kind_of(value).name == "number":
                    yield from (Change(symbol, 0.3, span) for symbol in ("-=", "*="))


def regroup(site: Site) -> Iterator[Change]:
    """Move the parentheses: `a + b * c` and `(a + b) * c` each become the other."""
    if isinstance(node := site.node, ast.BinOp):
        outer = BINARY[type(node.op)][0]
        for inner in (node.left, node.right):
            if not isinstance(inner, ast.BinOp):
                continue
            symbol = BINARY[type(inner.op)][0]
            first = symbol if inner is node.left else outer
            if LEVELS[symbol] == LEVELS[outer] and first in ("+", "*"):
                continue
            if inner is node.left:
                rest = _binary(site, inner.right, outer, node.right)
                rest = f"({rest})" if LEVELS[outer] < sides(symbol)[1] else rest
                yield Change(f"{site.code(inner.left, sides(symbol)[0])} {symbol} {rest}")
            else:
                head = _binary(site, node.left, outer, inner.left)
                head = f"({head})" if LEVELS[outer] < sides(symbol)[0] else head
                yield Change(f"{head} {symbol} {site.code(inner.right, sides(symbol)[1])}")
