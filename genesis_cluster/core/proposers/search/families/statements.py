"""Edits that add, remove or move whole statements."""

import ast
from collections.abc import Iterator

from genesis_cluster.core.proposers.search.families.writing import after, moved, owns_lines
from genesis_cluster.core.proposers.search.kinds import called
from genesis_cluster.core.proposers.search.scope import names_in
from genesis_cluster.core.proposers.search.site import Change, Site
from genesis_cluster.core.proposers.source import Function, blocks, is_docstring, last_line, statements

Loop = ast.For | ast.While
Jump = ast.Return | ast.Raise | ast.Break | ast.Continue
Action = ast.Assign | ast.AugAssign | ast.Expr | ast.Delete
_MOST_BORROWED = 6


def enclosing_loop(site: Site) -> Loop | None:
    holder, block = site.holder, site.block
    while isinstance(holder, ast.stmt) and not isinstance(holder, Function | ast.ClassDef):
        if isinstance(holder, Loop) and block is holder.body:
            return holder
        holder, block, _ = site.module.holders[holder]
    return None


def _steers_a_loop(node: ast.stmt) -> bool:
    return any(isinstance(statement, ast.Break | ast.Continue) for statement in (node, *statements(node)))


def add_return(site: Site) -> Iterator[Change]:
    function, node, start = site.scope.function, site.node, site.span[0]
    if not function or node is not site.block[-1] or not owns_lines(site):
        return
    forgot = 1 if "None" in site.module.clues.text else 0.1
    if isinstance(node, ast.Expr) and not isinstance(node.value, ast.Yield | ast.YieldFrom):
        if called(node.value).endswith(("Error", "Exception")):
            yield Change("raise ", 1, (start, start))
        elif site.kind_of(node.value).name != "none":
            yield Change("return ", forgot, (start, start))
    if site.block is function.body and not isinstance(node, Jump):
        latest = [name for name in reversed(site.scope.variables) if name != "_"][:_MOST_BORROWED]
        for rank, value in enumerate([*latest, "False", "True"]):
            yield after(site, f"return {value}", forgot * 0.7 * 0.9**rank)


def change_keyword(site: Site) -> Iterator[Change]:
    node, start = site.node, site.span[0]
    match node:
        case ast.Break() | ast.Continue():
            yield Change("continue" if isinstance(node, ast.Break) else "break", 1, site.span)
        case ast.Return(value=None) | ast.Pass() if enclosing_loop(site):
            yield from (Change(word, 0.5, site.span) for word in ("continue", "break"))
        case ast.While(orelse=[]) if not _steers_a_loop(node):
            yield Change("if", 0.2, (start, start + len("while")))
        case ast.If(test=test, body=body, orelse=[]) if owns_lines(site):
            if any(name in names_in(test) for statement in body for name in names_in(statement, ast.Store)):
                yield Change("while", 0.6, (start, start + len("if")))


def chain_conditions(site: Site) -> Iterator[Change]:
    """An `if` joins the one before it as `elif`, or an `elif` leaves its chain."""
    node, start = site.node, site.span[0]
    if not isinstance(node, ast.If):
        return
    if site.text.startswith("elif"):
        yield Change("if", 1, (start, start + len("elif")))
    elif index := site.block.index(node):
        last = site.block[index - 1]
        while isinstance(last, ast.If) and last.orelse and site.code(last.orelse[0]).startswith("elif"):
            last = last.orelse[0]
        if isinstance(last, ast.If) and not last.orelse and not isinstance(last.body[-1], Jump):
            yield Change("elif", 1, (start, start + len("if")))


def swap_results(site: Site) -> Iterator[Change]:
    """Two returned values have each other's places."""
    if isinstance(node := site.node, ast.Return) and node.value and node.lineno == last_line(node):
        returns = [s for s in site.scope.statements if isinstance(s, ast.Return) and s.lineno > node.lineno]
        for other in returns[:2]:
            if other.value and other.lineno == last_line(other) and site.can_use(other):
                yield site.exchange(node.value, other.value, 1)


def change_indentation(site: Site) -> Iterator[Change]:
    """A block's last statement leaves it, or the statement after a block joins it."""
    node, source, holder = site.node, site.source, site.holder
    if (
        not isinstance(node, ast.stmt)
        or node is site.block[0]
        or not owns_lines(site)
        or _steers_a_loop(node)
    ):
        return
    span = source.line_span(node)
    if isinstance(holder, Loop | ast.If | ast.With) and last_line(holder) == last_line(node):
        yield Change(moved(site, [node], source.indentation(holder)), 1, span)
    if isinstance(before := site.block[site.block.index(node) - 1], Loop | ast.If | ast.With):
        last = list(blocks(before))[-1][-1]
        if owns_lines(site, last) and not isinstance(last, Jump):
            weight = 0.2 if isinstance(node, Jump) else 0.8
            yield Change(moved(site, [node], source.indentation(last)), weight, span)


def swap_statements(site: Site) -> Iterator[Change]:
    node, source = site.node, site.source
    if not isinstance(node, Action | ast.If | Loop) or not owns_lines(site):
        return
    for other in site.block[site.block.index(node) + 1 :][:2]:
        if (
            not isinstance(other, Action | ast.If | Loop)
            or not owns_lines(site, other)
            or is_docstring(other)
        ):
            return
        defined = set(names_in(node, ast.Store)) - set(site.variables)
        shared = {*names_in(node), *names_in(node, ast.Store)} & {
            *names_in(other),
            *names_in(other, ast.Store),
        }
        if shared and not defined & set(names_in(other)):
            (start, end), (other_start, other_end) = source.line_span(node), source.line_span(other)
            text = source.text[other_start:other_end] + source.text[end:other_start] + source.text[start:end]
            yield Change(text, 1 if other_start - end < 3 else 0.5, (start, other_end))


def remove_statement(site: Site) -> Iterator[Change]:
    node = site.node
    if not isinstance(node, Action | Jump | ast.If | Loop) or not owns_lines(site) or len(site.block) == 1:
        return
    if isinstance(node, ast.Return) and site.holder is site.scope.function:
        return
    defined = set(names_in(node, ast.Store)) - set(site.variables)
    if not (isinstance(node, ast.Assign) and defined):
        start, end = site.source.line_span(node)
        yield Change(
            "", 0.5 if isinstance(node, ast.If | Loop) else 1, (max(0, start - 1), end + (start == 0))
        )


def _can_be_followed(site: Site) -> bool:
    return bool(site.scope.function) and owns_lines(site) and not isinstance(site.node, Jump)


def add_loop_step(site: Site) -> Iterator[Change]:
    if site.node is not site.block[-1] or not _can_be_followed(site) or not (loop := enclosing_loop(site)):
        return
    tested = names_in(loop.test) if isinstance(loop, ast.While) else []
    written = names_in(loop, ast.Store)
    for name in site.variables_of("number", ""):
        # A loop that tests a variable and never changes it has lost its step.
        weight = (
            1
            if name in tested and name not in written
            else 0.15
            if name in site.variables_of("number")
            else 0
        )
        yield from (after(site, f"{name} {step}", weight) for step in ("+= 1", "-= 1"))
    if site.holder is not loop:
        yield from (after(site, word, 0.5) for word in ("break", "continue"))


def add_method_call(site: Site) -> Iterator[Change]:
    """A collection was not sorted, or not given an item."""
    if not _can_be_followed(site) or not (
        site.node is site.block[-1] or isinstance(site.node, ast.Assign | Loop)
    ):
        return
    items = list(site.variables_of("number", "str", ""))[-3:]
    for name in site.variables_of("list"):
        yield from (after(site, f"{name}.{method}()", 0.7) for method in ("sort", "reverse"))
    for kind, method in (("list", "append"), ("set", "add")):
        for name in site.variables_of(kind):
            yield from (
                after(site, f"{name}.{method}({item})", 1 if enclosing_loop(site) else 0.5) for item in items
            )


def copy_statement(site: Site) -> Iterator[Change]:
    """One branch lacks what another does, or a reset or final flush is missing."""
    if not _can_be_followed(site):
        return
    elsewhere = [s for s in site.scope.statements if isinstance(s, Action) and s not in site.block]
    for other in sorted(elsewhere, key=lambda s: abs(s.lineno - site.node.lineno))[:_MOST_BORROWED]:
        if other.lineno == last_line(other) and site.can_use(other):
            yield after(site, site.code(other), 1 if site.node is site.block[-1] else 0.5)
