"""Edits to the order of items, and of statements that are not neighbours."""

import ast
import re
from collections.abc import Iterator
from itertools import pairwise, takewhile

from genesis_cluster.core.proposers.search.families.statements import Action, Jump, Loop
from genesis_cluster.core.proposers.search.families.writing import moved, owns_lines, with_argument
from genesis_cluster.core.proposers.search.idioms import last_name
from genesis_cluster.core.proposers.search.kinds import called
from genesis_cluster.core.proposers.search.precedence import Level, level
from genesis_cluster.core.proposers.search.scope import names_in
from genesis_cluster.core.proposers.search.site import Change, Site
from genesis_cluster.core.proposers.source import is_docstring, last_line, statements

_Compound = ast.If | Loop | ast.Try | ast.With
_FURTHEST = 6
_TIDYING = re.compile(
    r"close|pop|release|restore|reset|remove|clear|clean|stop|^del |-= 1|= (None|False|_?old|_?prev)"
)


def change_order(site: Site) -> Iterator[Change]:
    """Prepend for append, loop backwards, or let the other of two sources win."""
    node = site.node
    match node:
        case ast.Call(func=ast.Attribute(value=whole, attr="append"), args=[item]):
            yield Change(f"{site.code(whole, Level.ATOM)}.insert(0, {site.code(item)})", 0.5)
        case ast.Expr(value=ast.Call(func=ast.Attribute(value=whole, attr="extend"), args=[items])):
            yield Change(f"{site.code(whole, Level.ATOM)}[:0] = {site.code(items)}", 0.5, site.span)
        case ast.Call(func=ast.Attribute(value=whole, attr="insert"), args=[_, item]):
            yield Change(f"{site.code(whole, Level.ATOM)}.append({site.code(item)})")
        case ast.AugAssign(target=target, op=ast.Add(), value=value) if site.kind_of(value).name != "number":
            if site.kind_of(target).name != "number":
                name = site.code(target)
                yield Change(f"{name} = {site.code(value, Level.SUM)} + {name}", 0.6, site.span)
        case ast.Dict(keys=[None, None], values=[first, second]):
            yield site.exchange(first, second, 1)
        case ast.BoolOp(values=values):
            # Between two tests, the order matters only if one of them can raise.
            weight = 0.8 if not site.is_condition else 0.5 if site.module.clues.crashed else 0.05
            pairs = (pair for pair in pairwise(values) if all(level(part) > level(node) for part in pair))
            yield from (site.exchange(first, second, weight) for first, second in pairs)
    if node is getattr(site.parent, "iter", None) and called(node) not in ("reversed", "enumerate", "zip"):
        yield Change(f"reversed({site.code()})", 0.5)


def sort_by_key(site: Site) -> Iterator[Change]:
    """Sort by an item's part, the other way round, or with ties broken by the item itself."""
    if not isinstance(call := site.node, ast.Call) or called(call) not in ("sorted", "sort", "min", "max"):
        return
    match next((keyword.value for keyword in call.keywords if keyword.arg == "key"), None):
        case ast.Lambda(args=ast.arguments(args=[item]), body=body) if not isinstance(body, ast.Tuple):
            yield Change(f"({site.code(body)}, {item.arg})", 1, site.source.span(body))
        case ast.Name(id=name) as key:
            yield Change(f"lambda item: ({name}(item), item)", 1, site.source.span(key))
            yield Change(f"lambda item: (-{name}(item), item)", 0.5, site.source.span(key))
        case None if len(call.args) <= 1:
            yield from (with_argument(site, call, f"key=lambda item: item[{at}]", 0.3) for at in (0, 1))


def move_statement(site: Site) -> Iterator[Change]:
    """Further up or down its block, or out of the start of a branch or loop."""
    node, source, block = site.node, site.source, site.block
    if not isinstance(node, Action | ast.If) or not site.scope.function or not owns_lines(site):
        return
    at, (start, end) = block.index(node), source.line_span(node)
    own, text = source.text[start:end], source.text
    for distance, other in enumerate(_passable(site, block[:at][::-1]), start=1):
        top = source.line_span(other)[0]
        yield Change(f"{own}\n{text[top : start - 1]}", _weight(site, other, distance), (top, end))
    for distance, other in enumerate(_passable(site, block[at + 1 :]), start=1):
        bottom = source.line_span(other)[1]
        if not isinstance(other, Jump):
            yield Change(f"{text[end + 1 : bottom]}\n{own}", _weight(site, other, distance), (start, bottom))
    if isinstance(node, Action):
        yield from _across_a_heading(site, node)


def _across_a_heading(site: Site, node: ast.stmt) -> Iterator[Change]:
    source, block, holder = site.source, site.block, site.holder
    start, end = source.line_span(node)
    if isinstance(holder, _Compound) and node is block[0] and len(block) > 1 and owns_lines(site, holder):
        top = source.line_span(holder)[0]
        lines = moved(site, [node], source.indentation(holder))
        yield Change(f"{lines}\n{source.text[top : start - 1]}", 0.7, (top, end))
    for following in block[block.index(node) + 1 :][:1]:
        if isinstance(following, _Compound) and owns_lines(site, first := following.body[0]):
            top = source.line_span(first)[0]
            lines = moved(site, [node], source.indentation(first))
            yield Change(f"{source.text[end + 1 : top]}{lines}\n", 0.5, (start, top))


def _passable(site: Site, others: list[ast.stmt]) -> Iterator[ast.stmt]:
    """Those that the statement can pass before a variable would be read ahead of its first value."""
    for other in others[:_FURTHEST]:
        first, second = sorted((site.statement, other), key=lambda statement: statement.lineno)
        lines = range(first.lineno, last_line(first) + 2)
        new = {name for name in names_in(first, ast.Store) if site.scope.variables.get(name, 0) in lines}
        if not owns_lines(site, other) or is_docstring(other) or new.intersection(names_in(second)):
            return
        yield other


def _weight(site: Site, other: ast.stmt, distance: int) -> float:
    """Passing a statement matters if it may leave the function, or touches the same things."""
    leaves = any(isinstance(inner, Jump) for inner in statements(other))
    shared = _touched(site.statement) & _touched(other)
    return float((1 if shared or leaves else 0.15) * 0.85**distance)


def _touched(statement: ast.stmt) -> set[str]:
    return {last_name(node) for node in ast.walk(statement)} - {"", "self"}


def always_clean_up(site: Site) -> Iterator[Change]:
    """The tidying after this statement runs even if it raises."""
    node, source = site.node, site.source
    if not isinstance(node, Action | Loop | ast.With) or not site.scope.function or not owns_lines(site):
        return
    rest = site.block[site.block.index(node) + 1 :]
    yields = any(isinstance(part, ast.Yield) for part in ast.walk(node))

    def tidies(other: ast.stmt) -> bool:
        """Any other call is work, which should not go on after an error."""
        restores = yields and not any(isinstance(part, ast.Call) for part in ast.walk(other))
        is_tidy = restores or _TIDYING.search(site.code(other))
        return bool(isinstance(other, Action) and owns_lines(site, other) and is_tidy)

    if not (tidying := list(takewhile(tidies, rest))) or len(tidying) > 3:
        return
    indent = source.indentation(node)
    body, ending = (moved(site, part, indent + source.indent_unit) for part in ([node], tidying))
    span = source.line_span(node)[0], source.line_span(tidying[-1])[1]
    yield Change(f"{indent}try:\n{body}\n{indent}finally:\n{ending}", 1, span)
