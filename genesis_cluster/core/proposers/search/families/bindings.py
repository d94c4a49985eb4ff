"""Edits for a name or an attribute that was read before anything gave it a value."""

import ast
from collections.abc import Iterator

from genesis_cluster.core.proposers.search.families.writing import owns_lines
from genesis_cluster.core.proposers.search.scope import names_in
from genesis_cluster.core.proposers.search.site import Change, Site
from genesis_cluster.core.proposers.source import first_line, is_docstring

_FIRST_VALUES = ["[]", "0", "None", "{}", "''", "set()", "False", "True", "1"]


def use_bound_variable(site: Site) -> Iterator[Change]:
    if isinstance(site.node, ast.Name) and site.is_value and site.node.id in site.module.clues.unknown_names:
        yield from (Change(name, weight) for name, weight in site.variables.items())


def initialise_variable(site: Site) -> Iterator[Change]:
    """Ahead of the function's first statement that mentions it, and so outside any loop or branch."""
    function, node = site.scope.function, site.node
    if not function or not isinstance(node, ast.Name) or node.id not in site.module.clues.unknown_names:
        return
    mentions = (s for s in function.body if node.id in (*names_in(s), *names_in(s, ast.Store)))
    if first := next(mentions, None):
        stored = [f"self.{node.id}"] if node.id in site.module.attributes.get("self", ()) else []
        yield from _assignments(site, first, node.id, [*stored, *_FIRST_VALUES])


def initialise_attribute(site: Site) -> Iterator[Change]:
    """The constructor forgot it. Found from the code that reads it, since that is where tests fail."""
    match site.node, site.scope.function:
        case ast.Attribute(value=ast.Name(id="self"), attr=name), ast.FunctionDef() as method:
            siblings = site.module.holders[method][1] if name in site.module.clues.unknown_names else []
        case _:
            return
    for constructor in siblings:
        if isinstance(constructor, ast.FunctionDef) and constructor.name == "__init__":
            parameters = [node.arg for node in ast.walk(constructor.args) if isinstance(node, ast.arg)]
            given = [parameter for parameter in parameters if parameter == name.lstrip("_")]
            if first := next((s for s in constructor.body if not is_docstring(s)), None):
                yield from _assignments(site, first, f"self.{name}", [*given, *_FIRST_VALUES])


def _assignments(site: Site, before: ast.stmt, target: str, values: list[str]) -> Iterator[Change]:
    if owns_lines(site, before):
        at, indent = site.source.offset(first_line(before)), site.source.indentation(before)
        for rank, value in enumerate(values):
            line = f"{indent}{target} = {value}\n".replace("'", site.source.quote)
            yield Change(line, 0.9**rank, (at, at))
