"""Edits of conditions and whole statements."""

import re
from collections.abc import Iterator
from itertools import pairwise

from tree_sitter import Node

from genesis_cluster.core.languages.syntax import is_comment, parts
from genesis_cluster.core.proposers.tree_search.names import with_variables_swapped
from genesis_cluster.core.proposers.tree_search.sites import (
    COMPARISONS,
    Change,
    Site,
    code_of,
    decoded,
    operator_of,
)

_BRANCHES = ("if_statement", "if_expression")
_SIMPLE = re.compile(r"(expression|assignment|inc|dec|break|continue|return)_statement")
_SORTS = {"js": ("%s.sort((a, b) => a - b);",), "go": ("sort.Ints(%s)",), "rs": ("%s.sort();", "%s.dedup();")}


def remove_statement(site: Site) -> Iterator[Change]:
    if site.is_statement and (_SIMPLE.fullmatch(site.node.type) or site.node.type in _BRANCHES):
        yield Change("", 0.3 if site.text.startswith("return") else 1)


def drop_guard(site: Site) -> Iterator[Change]:
    """An `if` gives way to one of its branches, or loses its `else`."""
    if site.node.type not in _BRANCHES:
        return
    consequence, alternative = site.field("consequence"), site.node.child_by_field_name("alternative")
    yield Change(_inside(consequence) if site.is_statement else code_of(consequence))
    if alternative:
        other = parts(alternative)[-1] if alternative.type == "else_clause" else alternative
        yield Change(_inside(other) if site.is_statement else code_of(other))
        yield Change(decoded((site.node.text or b"")[: consequence.end_byte - site.node.start_byte]))


def change_keyword(site: Site) -> Iterator[Change]:
    if site.node.type.startswith(("break_", "continue_")):
        keyword = site.node.children[0]
        yield Change("continue" if keyword.type == "break" else "break", 1, keyword)
    elif site.node.type == "if_statement" and site.scope.dialect == "js" and _is_plain_branch(site.node):
        yield Change("while", 0.1, site.node.children[0])


def chain_conditions(site: Site) -> Iterator[Change]:
    """Splits an `else if` in two."""
    alternative = site.node.child_by_field_name("alternative") if site.node.type in _BRANCHES else None
    inner = parts(alternative)[-1] if alternative and alternative.type == "else_clause" else alternative
    if inner and inner.type in _BRANCHES:
        head = (site.node.text or b"")[: site.field("consequence").end_byte - site.node.start_byte]
        yield Change(f"{decoded(head)}{_next_line(site)}{code_of(inner)}")


def swap_statements(site: Site) -> Iterator[Change]:
    if site.node.type in site.scope.file.syntax.blocks:
        statements, whole = parts(site.node), site.node.text or b""
        for first, second in pairwise(statements):
            if "decl" not in first.type and not code_of(second).startswith("return"):
                a, b, c, d = (at - site.node.start_byte for each in (first, second) for at in each.byte_range)
                swapped = whole[:a] + whole[c:d] + whole[b:c] + whole[a:b] + whole[d:]
                yield Change(decoded(swapped))


def add_condition(site: Site) -> Iterator[Change]:
    """One more clause: another test from the same function, or a variable against zero."""
    if not site.is_condition:
        return
    tests = (node for node in site.scope.nodes if operator_of(node) in COMPARISONS)
    borrowed = [text for text in dict.fromkeys(map(code_of, tests)) if text not in site.text][:4]
    names = [name for name in site.variables if re.search(rf"\b{re.escape(name)}\b", site.text)][:2]
    own = f"({site.text})" if site.operator == "||" else site.text
    for clause in [*borrowed, *(f"{name} {sign} 0" for name in names for sign in (">", "!="))]:
        yield from (Change(f"{own} && {clause}"), Change(f"{site.text} || {clause}", 0.6))
    if site.operator in ("==", "===", "!=", "!=="):
        subject, joint = code_of(site.field("left")), "&&" if "!" in site.operator else "||"
        value = code_of(site.field("right"))
        for other in [*[value.swapcase()] * (value[0] in "\"'"), *sorted(site.scope.clues)[:4]]:
            if other != value and other[0].isdigit() == value[0].isdigit():
                yield Change(f"{site.text} {joint} {subject} {site.operator} {other}", 2)


def add_statement(site: Site) -> Iterator[Change]:
    """At the end of a block: a jump, a step of a variable, or a copy of a statement from elsewhere."""
    holder = site.node.parent
    if not (site.is_statement and holder and parts(holder)[-1] == site.node):
        return
    if re.match(r"return|break|continue", site.text) or not _is_nested(holder, site):
        return
    end = "" if site.scope.dialect == "go" else ";"
    simple = (
        n for n in site.scope.nodes if re.fullmatch(r"(expression|assignment|inc|dec)_statement", n.type)
    )
    copies = [text for text in dict.fromkeys(map(code_of, simple)) if "\n" not in text and text != site.text]
    additions = {f"break{end}": 2.0, **dict.fromkeys(copies[:8], 1.0)}
    additions |= {f"{name} {sign} 1{end}": 0.5 for name in site.variables[:3] for sign in ("+=", "-=")}
    ended = site.text if site.text.endswith((";", "}")) else site.text + end
    for text, weight in additions.items():
        yield Change(f"{ended}{_next_line(site)}{text}", weight)


def sort_first(site: Site) -> Iterator[Change]:
    """Before a function's last statement."""
    holder = site.node.parent
    if site.is_statement and holder and parts(holder)[-1] == site.node and not _is_nested(holder, site):
        package = "sort" * (site.scope.dialect == "go")
        for name in (name for name in site.variables if re.search(rf"\b{re.escape(name)}\b", site.text)):
            for template in _SORTS[site.scope.dialect]:
                yield Change(f"{template.replace('%s', name)}{_next_line(site)}{site.text}", package=package)


def use_result(site: Site) -> Iterator[Change]:
    """A method's result is dropped, as if the method changed its receiver."""
    found = re.match(r"(\w+)\.(filter|map|slice|concat|trim\w*|replace\w*|to[A-Z_]\w+)\(", site.text)
    if site.is_statement and found and found[1] in site.variables:
        yield Change(f"{found[1]} = {site.text}")


def add_alternative(site: Site) -> Iterator[Change]:
    """One more clause like those of a chain, with two of its variables swapped."""
    parent = site.node.parent
    if site.operator in COMPARISONS and parent and operator_of(parent) in ("&&", "||"):
        for swapped in with_variables_swapped(site):
            yield Change(f"{site.text} {operator_of(parent)} {swapped}")


def _is_nested(block: Node, site: Site) -> bool:
    owner = block.parent.parent if block.parent and block.parent.type == "block" else block.parent
    return bool(owner and not site.scope.file.is_function(owner))


def _is_plain_branch(node: Node) -> bool:
    return not node.child_by_field_name("alternative") and "return" not in code_of(node)


def _inside(block: Node) -> str:
    has_braces = block.type.endswith("block") and not any(map(is_comment, block.children))
    return code_of(block)[1:-1].strip() if has_braces else code_of(block)


def _next_line(site: Site) -> str:
    """A line break, and the site's indentation."""
    start = site.scope.file.content.rfind(b"\n", 0, site.node.start_byte) + 1
    line = decoded(site.scope.file.content[start : site.node.start_byte])
    return site.scope.newline + line[: len(line) - len(line.lstrip())]
