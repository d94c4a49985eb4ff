"""Edits that put one name, or a nearby expression, in the place of another."""

import ast
import builtins
import sys
from collections.abc import Iterator
from difflib import get_close_matches
from itertools import combinations

from genesis_cluster.core.proposers.definitions import bound_by
from genesis_cluster.core.proposers.search.families.writing import with_import
from genesis_cluster.core.proposers.search.kinds import likeness
from genesis_cluster.core.proposers.search.scope import names_in
from genesis_cluster.core.proposers.search.site import Change, Site
from genesis_cluster.core.proposers.source import Function, own_nodes

_STANDARD = {
    "collections": "Counter OrderedDict defaultdict deque namedtuple",
    "dataclasses": "dataclass field",
    "datetime": "date datetime timedelta timezone",
    "decimal": "Decimal",
    "functools": "cache lru_cache partial reduce wraps",
    "itertools": "accumulate chain combinations groupby islice permutations product",
    "math": "ceil floor gcd inf log pi sqrt",
    "pathlib": "Path",
    "typing": "Any Callable Dict Iterable List Optional Tuple Union",
}
_BUILTIN_ATTRIBUTES = [name for kind in (str, list, dict, set) for name in dir(kind)]
_MOST_BORROWED = 10


def rename(site: Site, old: str, new: str, weight: float) -> Change:
    """Replace the name that ends the site."""
    return Change(new, weight, (site.span[1] - len(old), site.span[1]))


def correct_unknown_name(site: Site) -> Iterator[Change]:
    module, unknown = site.module, site.module.clues.unknown_names
    match site.node:
        case ast.Name(id=old, ctx=ast.Load()) if old in unknown:
            known = [
                *site.variables,
                *module.top.variables,
                *module.functions,
                *module.top.reads,
                *dir(builtins),
            ]
            yield from (Change(new, weight) for new, weight in _closest(old, known))
            if old in module.attributes.get("self", ()):
                yield Change(f"self.{old}")
        case ast.Attribute(attr=old) if old in unknown:
            known = [name for used in module.attributes.values() for name in used]
            known += [*module.functions, *_BUILTIN_ATTRIBUTES, *module.clues.suggestions]
            yield from (rename(site, old, new, weight) for new, weight in _closest(old, known))


def _closest(name: str, known: list[str]) -> Iterator[tuple[str, float]]:
    matches = get_close_matches(name, sorted(set(known) - {name}), n=4, cutoff=0.5)
    return ((match, 0.9 / rank) for rank, match in enumerate(matches, start=1))


def add_import(site: Site) -> Iterator[Change]:
    if not isinstance(site.node, ast.stmt) or not site.module.clues.unknown_names:
        return
    used = {node.id for node in own_nodes(site.node) if isinstance(node, ast.Name)}
    for name in sorted(used & site.module.clues.unknown_names):
        yield from (with_import(site, line) for line in imports_for(site, name))


def imports_for(site: Site, name: str) -> Iterator[str]:
    """The repository's own ways to get at a name, then the standard library's."""
    mentions = (
        each for each in site.module.sources.mentioning(name) if each.path not in site.module.clues.frozen
    )
    # The package's own name for it may not be there yet when this module is imported.
    for source in sorted(mentions, key=lambda each: not any(name in bound_by(s) for s in each.tree.body)):
        parts = source.path.removeprefix("src/").removesuffix(".py").removesuffix("/__init__").split("/")
        importable = source is not site.source and all(map(str.isidentifier, parts))
        for statement in source.tree.body if importable else ():
            if name in bound_by(statement):
                yield f"from {'.'.join(parts)} import {name}"
            elif isinstance(statement, ast.Import | ast.ImportFrom) and not getattr(statement, "level", 0):
                origin = f"from {statement.module} " if isinstance(statement, ast.ImportFrom) else ""
                aliases = (alias for alias in statement.names if (alias.asname or alias.name) == name)
                yield from (f"{origin}import {ast.unparse(alias)}" for alias in aliases)
    if name in sys.stdlib_module_names:
        yield f"import {name}"
    yield from (
        f"from {module} import {name}" for module, names in _STANDARD.items() if name in names.split()
    )


def change_variable(site: Site) -> Iterator[Change]:
    node, top = site.node, site.module.top
    if not isinstance(node, ast.Name) or (isinstance(node.ctx, ast.Load) and not site.is_value):
        return
    written = not isinstance(node.ctx, ast.Load)
    if node.id in site.variables or (written and node.id in site.scope.variables):
        if written and not isinstance(site.parent, ast.AugAssign | ast.Assign):
            return
        siblings = {site.code(n) for n in ast.iter_child_nodes(site.parent) if isinstance(n, ast.Name)}
        # Replacing a variable's only use leaves it dead.
        scale = 0.5 if written else 0.4 if site.scope.reads[node.id] == 1 else 1
        for name, weight in site.variables.items():
            fit = likeness(site.kind, site.kind_of_variable(name))
            yield Change(name, weight * fit * scale * (0.2 if name in siblings else 1))
        receivers = {parameter.arg for parameter in site.scope.parameters} & {"self", "cls"}
        if isinstance(site.parent, ast.Call | ast.Return | ast.Compare) and not site.kind.name:
            yield from (Change(name, 0.2) for name in receivers)
    elif not written and node.id in top.variables:
        yield from (Change(name, weight / 2) for name, weight in _closest(node.id, list(top.variables)))


def change_attribute(site: Site) -> Iterator[Change]:
    match site.node:
        case ast.Attribute(value=ast.Name(id=receiver), attr=old):
            is_call = site.node is getattr(site.parent, "func", None)
            known = [
                n for n, calls in site.module.attributes[receiver].items() if calls == is_call and n != old
            ]
            local = {node.attr for node in site.scope.nodes if isinstance(node, ast.Attribute)}
            ranked = get_close_matches(old, known, n=_MOST_BORROWED, cutoff=0)
            yield from (rename(site, old, new, 0.8 / (2 + i)) for i, new in enumerate(ranked))
            yield from (rename(site, old, new, 0.6) for new in known if new in local)
            if old in site.variables and site.is_value:
                yield Change(old, 0.5)
        case ast.Name(id=name) if site.is_value and name in site.module.attributes.get("self", ()):
            if site.scope.reads["self"]:
                yield Change(f"self.{name}", 0.4)


def swap_variables(site: Site) -> Iterator[Change]:
    """Two variables have each other's places throughout a statement."""
    if isinstance(site.node, ast.stmt):
        uses = [n for n in own_nodes(site.node) if isinstance(n, ast.Name) and n.id in site.variables]
        uses = [use for use in uses if site.code(use) == use.id]
        for a, b in combinations(list(dict.fromkeys(use.id for use in uses))[:5], 2):
            swaps = [(use, b if use.id == a else a) for use in uses if use.id in (a, b)]
            fit = likeness(site.kind_of_variable(a), site.kind_of_variable(b))
            if not isinstance(site.node, Function | ast.ClassDef):
                yield Change(site.replacing(*swaps), fit * 0.7, site.span)


def _is_replaceable(site: Site) -> bool:
    receiver = isinstance(site.parent, ast.Attribute)
    return site.is_value and bool(site.scope.function) and site.kind.name != "bool" and not receiver


def use_variable(site: Site) -> Iterator[Change]:
    if _is_replaceable(site) and not isinstance(site.node, ast.Name):
        inside = names_in(site.node)
        for name, weight in site.variables.items():
            fit = likeness(site.kind, site.kind_of_variable(name))
            yield Change(name, weight * fit * (0.6 if name in inside else 1))
            if site.kind.name == "number" and fit == weight == 1:
                yield Change(f"-{name}", 0.25)


def reuse_expression(site: Site) -> Iterator[Change]:
    """A simple value gives way to a short expression that the function already holds."""
    simple = isinstance(site.node, ast.Name | ast.Constant | ast.Call | ast.Subscript | ast.Attribute)
    if not simple or not _is_replaceable(site):
        return
    scale = 0.5 if isinstance(site.node, ast.Constant) else 1
    fits = [(likeness(site.kind, kind), text, node) for text, (node, kind) in site.scope.phrases.items()]
    fits.sort(key=lambda fit: (-fit[0], abs(fit[2].lineno - site.node.lineno)))
    for fit, text, node in fits[:_MOST_BORROWED]:
        if site.can_use(node) and site.text not in text:
            yield Change(text, fit * scale)
    if site.kind.name == "number":
        yield from (Change(f"len({name})", 0.7 * scale) for name in site.variables_of("list", "str"))
