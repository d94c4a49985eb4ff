"""Edits that add, remove or move whole statements."""

import ast
from collections.abc import Iterator, Sequence

from genesis_cluster.proposers.search.kinds import called
from genesis_cluster.proposers.search.scope import names_in
from genesis_cluster.proposers.search.site import Change, Site
from genesis_cluster.proposers.source import blocks, is_docstring, last_line, statements

Loop = ast.For | ast.While
Jump = ast.Return | ast.Raise | ast.Break | ast.Continue
Action = ast.Assign | ast.AugAssign | ast.Expr | ast.Delete
_MOST_BORROWED = 6


def owns_lines(site: Site, node: ast.stmt | None = None) -> bool:
    """Whether a statement shares its lines with no other, so that they can be moved whole."""
    if not isinstance(target := node or site.node, ast.stmt):
        return False
    (start, end), (first, last) = site.source.span(target), site.source.line_span(target)
    text = site.source.text
    return (
        not text[first:start].strip()
        and text[end:last].strip()[:1] in ("", "#")
        and not text.startswith("elif", start)
    )


def indented(site: Site, block: Sequence[ast.stmt], indent: str) -> str:
    """The lines of consecutive statements, moved to another indentation."""
    source = site.source
    old = source.indentation(block[0])
    lines = source.text[source.line_span(block[0])[0] : source.line_span(block[-1])[1]].split("\n")
    return "\n".join(
        indent + line.removeprefix(old) if line.startswith(old) and line else line for line in lines
    )


def _after(site: Site, text: str, weight: float) -> Change:
    end = site.source.line_span(site.node)[1]
    return Change(f"\n{site.source.indentation(site.node)}{text}", weight, (end, end))


def _enclosing_loop(site: Site) -> Loop | None:
    node, (holder, block, _) = site.statement, site.module.holders[site.statement]
    while (
        isinstance(holder, ast.stmt)
        and holder is not site.scope.function
        and not isinstance(holder, ast.ClassDef)
    ):
        if isinstance(holder, Loop) and node in holder.body:
            return holder
        node, (holder, block, _) = holder, site.module.holders[holder]
    return None


def add_return(site: Site) -> Iterator[Change]:
    function, node = site.scope.function, site.node
    if not function or not owns_lines(site) or node is not site.block[-1]:
        return
    forgot = 1 if "None" in site.module.clues.text else 0.1
    if isinstance(node, ast.Expr) and not isinstance(node.value, ast.Yield | ast.YieldFrom):
        if site.kind_of(node.value).name != "none":
            raises = called(node.value).endswith(("Error", "Exception"))
            yield Change("raise " if raises else "return ", 1 if raises else forgot, (site.span[0],) * 2)
    if site.block is function.body and not isinstance(node, Jump):
        latest = [name for name in reversed(site.scope.variables) if name != "_"][:_MOST_BORROWED]
        for value in [*latest, "True", "False"]:
            yield _after(site, f"return {value}", forgot * (0.5 if site.scope.reads[value] else 0.7))


def change_keyword(site: Site) -> Iterator[Change]:
    node, start = site.node, site.span[0]
    match node:
        case ast.Break() | ast.Continue():
            yield Change("continue" if isinstance(node, ast.Break) else "break", 1, site.span)
        case ast.Return(value=None) | ast.Pass() if _enclosing_loop(site):
            yield from (Change(word, 0.5, site.span) for word in ("continue", "break"))
        case ast.While(orelse=[]) if not any(
            isinstance(s, ast.Break | ast.Continue) for s in statements(node)
        ):
            yield Change("if", 0.2, (start, start + len("while")))
        case ast.If() if site.text.startswith("elif"):
            yield Change("if", 0.5, (start, start + len("elif")))
        case ast.If(test=test, body=body, orelse=otherwise):
            changed = {name for statement in body for name in names_in(statement, ast.Store)}
            if not otherwise and changed & set(names_in(test)):
                yield Change("while", 0.6, (start, start + len("if")))
            before = last = site.block[site.block.index(node) - 1]
            while (
                isinstance(last, ast.If)
                and last.orelse
                and site.source.segment(last.orelse[0]).startswith("elif")
            ):
                last = last.orelse[0]
            if (
                before.lineno < node.lineno
                and isinstance(last, ast.If)
                and not last.orelse
                and not isinstance(last.body[-1], Jump)
            ):
                yield Change("elif", 0.5, (start, start + len("if")))


def swap_results(site: Site) -> Iterator[Change]:
    """Two returned values have each other's places."""
    node, source = site.node, site.source
    if isinstance(node, ast.Return) and node.value:
        later = [
            s.value
            for s in site.scope.statements
            if isinstance(s, ast.Return) and s.value and s.lineno > last_line(node)
        ]
        for other in later[:2]:
            if site.can_use(other) and "\n" not in site.code(other) + site.code(node.value):
                (start, end), (other_start, other_end) = source.span(node.value), source.span(other)
                text = source.segment(other) + source.text[end:other_start] + source.segment(node.value)
                yield Change(text, 1, (start, other_end))


def change_indentation(site: Site) -> Iterator[Change]:
    node, source, holder = site.node, site.source, site.holder
    if not isinstance(node, ast.stmt) or not owns_lines(site) or isinstance(node, ast.Break | ast.Continue):
        return
    span, index = source.line_span(node), site.block.index(node)
    if index and isinstance(holder, Loop | ast.If | ast.With) and last_line(holder) == last_line(node):
        if node is site.block[-1] and not any(
            isinstance(s, ast.Break | ast.Continue) for s in statements(node)
        ):
            yield Change(indented(site, [node], source.indentation(holder)), 1, span)
    if index and isinstance(before := site.block[index - 1], Loop | ast.If | ast.With):
        last = list(blocks(before))[-1][-1]
        if owns_lines(site, last) and not isinstance(last, Jump):
            yield Change(
                indented(site, [node], source.indentation(last)), 0.2 if isinstance(node, Jump) else 0.8, span
            )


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


def insert_statement(site: Site) -> Iterator[Change]:
    node = site.node
    if not site.scope.function or not owns_lines(site) or isinstance(node, Jump):
        return
    loop = _enclosing_loop(site)
    if loop and node is site.block[-1]:
        tested = names_in(loop.test) if isinstance(loop, ast.While) else []
        written = {name for statement in loop.body for name in names_in(statement, ast.Store)}
        for name in site.variables_of("number", ""):
            # A loop that tests a variable and never changes it has lost its step.
            weight = (
                1
                if name in tested and name not in written
                else 0.15
                if name in site.variables_of("number")
                else 0
            )
            yield from (_after(site, f"{name} {step}", weight) for step in ("+= 1", "-= 1"))
        if site.holder is not loop:
            yield from (_after(site, word, 0.5) for word in ("break", "continue"))
    if node is site.block[-1] or isinstance(node, ast.Assign | Loop):
        for name in site.variables_of("list"):
            yield from (_after(site, f"{name}.{method}()", 0.15) for method in ("sort", "reverse"))
        for kind, method in (("list", "append"), ("set", "add")):
            for name in site.variables_of(kind):
                items = list(site.variables_of("number", "str", ""))[-3:]
                yield from (_after(site, f"{name}.{method}({item})", 0.2 if loop else 0.08) for item in items)
    nearby = [
        s
        for s in site.scope.statements
        if isinstance(s, Action)
        and s not in site.block
        or isinstance(s, ast.Assign)
        and s.lineno < node.lineno
        and loop
        and s.lineno < loop.lineno
    ]
    for other in sorted(nearby, key=lambda s: abs(s.lineno - node.lineno))[:_MOST_BORROWED]:
        if other.lineno == last_line(other) and site.can_use(other) and site.code(other) != site.text:
            yield _after(site, site.code(other), 0.4 if node is site.block[-1] else 0.15)
