"""Edits that take a part out of an expression, or change several of a statement's parts at once."""

import ast
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from genesis_cluster.core.proposers.search.families.conditions import predicates
from genesis_cluster.core.proposers.search.idioms import TOKEN
from genesis_cluster.core.proposers.search.kinds import likeness
from genesis_cluster.core.proposers.search.precedence import BINARY, Level, level, sides
from genesis_cluster.core.proposers.search.scope import names_in
from genesis_cluster.core.proposers.search.site import Change, Site
from genesis_cluster.core.proposers.source import Function, own_nodes

_MOST = 6


def drop_term(site: Site) -> Iterator[Change]:
    """An operand goes with the operator on its other side: `a - b + c` becomes `a - c`."""
    match site.node:
        case ast.BinOp(left=ast.BinOp(left=first, op=op) as inner, right=last):
            if level(inner) >= level(site.node) and type(op) is not type(site.node.op):
                symbol = BINARY[type(op)][0]
                left, right = sides(symbol)
                yield Change(f"{site.code(first, left)} {symbol} {site.code(last, right)}")
        case ast.Compare(left=first, comparators=[middle, last]):
            (start, _), (left, right), (_, end) = map(site.source.span, (first, middle, last))
            yield from (Change(text) for text in (site.source.text[start:right], site.source.text[left:end]))


def use_inner(site: Site) -> Iterator[Change]:
    """An expression gives way to one that lies two levels inside it."""
    if not site.is_value or not isinstance(site.node, ast.Call | ast.BinOp | ast.Subscript):
        return
    for inner in [part for child in _operands(site.node) for part in _operands(child)][:_MOST]:
        if not isinstance(inner, ast.Constant | ast.Starred | ast.GeneratorExp | ast.Lambda):
            yield Change(site.code(inner), likeness(site.kind, site.kind_of(inner)))


def _operands(node: ast.AST) -> list[ast.expr]:
    match node:
        case ast.Call(func=ast.Attribute(value=receiver), args=arguments):
            return [receiver, *arguments]
        case ast.Call(args=arguments):
            return arguments
        case ast.BinOp(left=left, right=right):
            return [left, right]
        case ast.Subscript(value=value):
            return [value]
    return []


def drop_item(site: Site) -> Iterator[Change]:
    """A short collection loses an entry that is more than a literal."""
    span = site.source.span
    match site.node:
        case ast.Dict(keys=keys, values=values) if all(keys):
            spans = [(span(key)[0], span(value)[1]) for key, value in zip(keys, values, strict=True) if key]
        case ast.List(elts=items) | ast.Tuple(elts=[_, _, _, *_] as items) if site.is_value:
            spans = [] if all(isinstance(item, ast.Constant) for item in items) else list(map(span, items))
        case _:
            return
    gaps = "".join(site.source.text[a[1] : b[0]] for a, b in pairwise(spans))
    if 1 < len(spans) <= 2 * _MOST and not set(gaps) & set("()"):
        yield from (Change("", 1, (a[0], b[0])) for a, b in pairwise(spans))
        yield Change("", 1, (spans[-2][1], spans[-1][1]))


def change_filter(site: Site) -> Iterator[Change]:
    """A comprehension loses its `if`, or gains one."""
    if not isinstance(loop := site.parent, ast.comprehension):
        return
    start, end = site.span
    at = site.source.span(loop.iter)[1]
    if loop.ifs == [site.node] and site.source.text[at:start].strip() == "if":
        yield Change("", 1, (at, end))
    elif site.node is loop.target and not loop.ifs and level(loop.iter) == Level.ATOM:
        own = set(names_in(loop.target, ast.Store))
        tests = [(text, weight) for text, weight in predicates(site) if own.intersection(TOKEN.findall(text))]
        for text, weight in tests[: 2 * _MOST]:
            yield Change(f" if {text}", weight * 0.3, (at, at))


def change_variable_throughout(site: Site) -> Iterator[Change]:
    """Every use of a variable in one statement becomes another variable."""
    if isinstance(site.node, ast.stmt) and not isinstance(site.node, Function | ast.ClassDef):
        uses = [n for n in own_nodes(site.node) if isinstance(n, ast.Name) and n.id in site.variables]
        counts = Counter(use.id for use in uses if site.code(use) == use.id)
        for old in (name for name, count in counts.items() if count > 1):
            for new, weight in site.variables.items():
                if new not in counts:
                    fit = likeness(site.kind_of_variable(old), site.kind_of_variable(new))
                    swaps = ((use, new) for use in uses if use.id == old)
                    yield Change(site.replacing(*swaps), fit * weight, site.span)


def swap_targets(site: Site) -> Iterator[Change]:
    """Two nearby statements each change the other's variable."""
    if isinstance(node := site.node, ast.AugAssign):
        later = (s for s in site.scope.statements if isinstance(s, ast.AugAssign) and s.lineno > node.lineno)
        for other in list(later)[:2]:
            if site.code(other.target) != site.code(node.target) and site.can_use(other):
                yield site.exchange(node.target, other.target, 1)


def change_characters(site: Site) -> Iterator[Change]:
    """A string that is used as a set of characters gains or loses some."""
    if not isinstance(site.node, ast.Constant) or not isinstance(old := site.node.value, str):
        return
    if not _is_character_set(site, old):
        return
    quoted = "".join(text for text in site.module.clues.literals if isinstance(text, str))
    alike = [c for c in dict.fromkeys(quoted) if c not in old and c.isalnum() == old[-1].isalnum()]
    options = [(old + character, 0.4) for character in alike[: 2 * _MOST]]
    if old.islower() or old.isupper():
        options.append((old + old.swapcase(), 1))
    else:
        options += [
            ("".join(c for c in old if c.lower() != gone), 0.5) for gone in dict.fromkeys(old.lower())
        ]
    yield from (Change(site.literal(new), weight) for new, weight in options if new)


def _is_character_set(site: Site, text: str) -> bool:
    if not text or len(set(text)) < len(text) or "\n" in site.text:
        return False
    match site.parent:
        case ast.Call(func=ast.Attribute(attr="strip" | "lstrip" | "rstrip") | ast.Name(id="set")):
            return True
        case ast.Assign(targets=[ast.Name(id=name)]):
            return any(site.code(whole) == name for whole in _searched(site.scope.nodes))
    return site.node in _searched([site.parent])


def _searched(nodes: list[ast.AST]) -> list[ast.expr]:
    """The right-hand sides of `in`."""
    comparisons = (node for node in nodes if isinstance(node, ast.Compare))
    return [node.comparators[0] for node in comparisons if isinstance(node.ops[0], ast.In | ast.NotIn)]
