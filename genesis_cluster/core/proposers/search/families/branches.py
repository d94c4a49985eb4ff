"""Edits that remove a branch or a run of statements, or step a counter."""

import ast
from collections.abc import Iterator

from genesis_cluster.core.proposers.search.families.statements import Action, Loop, enclosing_loop
from genesis_cluster.core.proposers.search.families.writing import after, before, moved, owns_lines
from genesis_cluster.core.proposers.search.scope import names_in
from genesis_cluster.core.proposers.search.site import Change, Site
from genesis_cluster.core.proposers.source import last_line


def drop_branch(site: Site) -> Iterator[Change]:
    """An `if` keeps one of its branches, a last `elif` becomes `else`, or a `try` keeps only its body."""
    node, source = site.node, site.source
    if isinstance(node, ast.If) and site.text.startswith("elif"):
        start, end = source.line_span(node)
        if node.orelse:
            yield Change("", 0.5, (start, _start_of_else(site, node)))
        else:
            yield Change("", 0.5, (start - 1, end))
            if source.text[(colon := source.span(node.test)[1])] == ":":
                yield Change("else", 1, (site.span[0], colon))
    elif isinstance(node, ast.If | ast.Try | ast.With) and owns_lines(site):
        indent, (start, end) = source.indentation(node), source.line_span(node)
        other = node.orelse if isinstance(node, ast.If) else []
        for kept in (node.body, other) if other or not isinstance(node, ast.If) else ():
            if kept and owns_lines(site, kept[0]):
                yield Change(moved(site, kept, indent), 0.7 if other else 0.3, (start, end))
        if isinstance(node, ast.If) and other:
            yield Change("", 0.6, (source.line_span(node.body[-1])[1], end))
            if site.code(other[0]).startswith("elif"):
                yield Change("", 0.5, (site.span[0], source.span(other[0])[0] + len("el")))


def _start_of_else(site: Site, node: ast.If) -> int:
    return site.source.offset(last_line(node.body[-1]) + 1)


def remove_statements(site: Site) -> Iterator[Change]:
    """Two or three in a row, if nothing later needs a variable that they introduce."""
    if not isinstance(site.node, ast.stmt) or not site.scope.function:
        return
    at = site.block.index(site.node)
    for count in (2, 3):
        run = site.block[at : at + count]
        if len(run) < count or len(site.block) == count:
            return
        if not all(isinstance(s, Action | ast.If | Loop) and owns_lines(site, s) for s in run):
            return
        new = {name for statement in run for name in names_in(statement, ast.Store) if not site.knows(name)}
        later = (n for n in site.scope.nodes if isinstance(n, ast.Name) and n.lineno > last_line(run[-1]))
        if not any(name.id in new for name in later):
            span = site.source.line_span(run[0])[0] - 1, site.source.line_span(run[-1])[1]
            yield Change("", 1 if count == 2 else 0.4, span)


def step_counter(site: Site) -> Iterator[Change]:
    """A counter or an index moves on after a statement, or before a `continue` skips its step."""
    if not isinstance(site.node, Action | ast.Continue) or not owns_lines(site):
        return
    loop = enclosing_loop(site)
    if not loop or not site.scope.function:
        return
    stepped = {site.code(s.target) for s in site.block if isinstance(s, ast.AugAssign)}
    tests = [s.test for s in (loop, site.holder) if isinstance(s, ast.While | ast.If)]
    indexes = [part.slice for part in ast.walk(loop) if isinstance(part, ast.Subscript)]
    steering = {name for part in tests + indexes for name in names_in(part)}
    looped = names_in(loop.target, ast.Store) if isinstance(loop, ast.For) else []
    insert = before if isinstance(site.node, ast.Continue) else after
    for name in site.variables_of("number", ""):
        counts = site.kind_of_variable(name).name == "number"
        if name not in stepped and name not in looped and (counts or name in steering):
            weight = (1 if name in steering else 0.4) * (1 if site.node is site.block[-1] else 0.4)
            yield from (insert(site, f"{name} {step}", weight) for step in ("+= 1", "-= 1"))
