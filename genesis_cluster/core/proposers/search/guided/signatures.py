"""A function comes to accept a keyword that a failing test gives it, and hands it on or keeps it."""

import ast
import re
from collections.abc import Iterator

from genesis_cluster.core.proposers.failures import Failure
from genesis_cluster.core.proposers.search.families.writing import after, with_argument
from genesis_cluster.core.proposers.search.guided.parameters import would_take
from genesis_cluster.core.proposers.search.guided.study import Rewrite
from genesis_cluster.core.proposers.search.kinds import called
from genesis_cluster.core.proposers.search.scope import Module
from genesis_cluster.core.proposers.search.site import Change, Site, sites
from genesis_cluster.core.proposers.source import Function
from genesis_cluster.core.proposers.values.watching import defaults_of, own_statements
from genesis_cluster.internal.search_pb2 import Edit

_UNEXPECTED = re.compile(r"TypeError: (?:\S*?(\w+)\.)?(\w+)\(\) got an unexpected keyword argument '(\w+)'")


def unexpected(failure: Failure) -> tuple[str, str, str] | None:
    """The class if there is one, the function and the keyword."""
    found = _UNEXPECTED.match(failure.test.message)
    return (found[1] or "", found[2], found[3]) if found else None


def accept_keyword(module: Module, function: Function, name: str) -> Iterator[Rewrite]:
    inside = [site for statement in own_statements(function) for site in sites(module, statement)]
    for site in inside:
        if (
            isinstance(site.parent, ast.keyword)
            and site.parent.arg == name
            and isinstance(site.node, ast.Constant)
        ):
            yield Rewrite(site, (_parameter(site, function, name, site.text), site.edit(Change(name))), 1)
        elif isinstance(call := site.node, ast.Call) and (weight := would_take(site, call, name)):
            theirs = (
                defaults_of(each).get(name)
                for file in site.project
                for each in file.definitions.get(called(call), ())
            )
            default = next(
                (site.literal(each.value) for each in theirs if isinstance(each, ast.Constant)), "None"
            )
            edits = (
                _parameter(site, function, name, default),
                site.edit(with_argument(site, call, f"{name}={name}", 1)),
            )
            yield Rewrite(site, edits, weight)
    if function.name == "__init__" and (
        last := next((s for s in inside if s.node is function.body[-1]), None)
    ):
        kept = last.edit(after(last, f"self.{name} = {name}", 1))
        yield Rewrite(last, (_parameter(last, function, name, "None"), kept), 0.5)


def _parameter(site: Site, function: Function, name: str, default: str) -> Edit | None:
    """Last, but before any `**options`."""
    source, signature = site.source, function.args
    parts = [node for node in ast.iter_child_nodes(signature) if isinstance(node, ast.arg | ast.expr)]
    if not (parts := [node for node in parts if node is not signature.kwarg]):
        return None
    last = max(parts, key=source.span)
    end = source.span(last)[1]
    gap = ", " if last.lineno == function.lineno else f",\n{source.indentation(last)}"
    return source.edit(end, end, f"{gap}{name}={default}")
