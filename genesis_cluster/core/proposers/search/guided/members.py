"""Edits for a method that should have been called, or an attribute that an object lacks."""

import ast
import re
from collections.abc import Iterator

from genesis_cluster.core.proposers.failures import Failure
from genesis_cluster.core.proposers.indentation import shifted, with_unit
from genesis_cluster.core.proposers.search.families.statements import Jump
from genesis_cluster.core.proposers.search.families.writing import after, moved, owns_lines
from genesis_cluster.core.proposers.search.guided.study import (
    Place,
    Rewrite,
    Study,
    indented,
    insertion,
    rewrite,
)
from genesis_cluster.core.proposers.search.precedence import Level
from genesis_cluster.core.proposers.search.scope import Module
from genesis_cluster.core.proposers.search.site import Site
from genesis_cluster.core.proposers.source import Function, statements

_LACKING = re.compile(r"AttributeError: (?:type object )?'(\w+)'(?: object)? has no attribute '(\w+)'")
# Forgotten often enough to try though the test does not name them.
_HOUSEKEEPING = ("close", "flush")
# These change nothing, so a call whose result is dropped would be idle.
_IMMUTABLE = ("str", "bytes", "int", "float", "tuple", "frozenset")
_MOST_MODELS = 3


def lacking(failure: Failure) -> tuple[str, str] | None:
    """The class and the attribute."""
    found = _LACKING.match(failure.test.message)
    return (found[1], found[2]) if found else None


def call_method(study: Study) -> Iterator[Rewrite]:
    for place in study.places:
        site = place.site
        if not owns_lines(site) or any(statements(place.statement)):
            continue
        for receiver, method, weight in _idle_methods(study, place):
            call = f"{receiver}.{method}()"
            if not isinstance(place.statement, Jump):
                yield Rewrite(site, (site.edit(after(site, call, 1)),), weight)
            yield insertion(site, [call], weight * 0.7)


def allow_missing_attribute(study: Study) -> Iterator[Rewrite]:
    for place, site in study.expressions():
        names = {each[1] for each in map(lacking, place.crashes) if each}
        if isinstance(node := site.node, ast.Attribute) and node.attr in names:
            receiver = site.code(node.value, Level.TEST)
            yield rewrite(site, f"getattr({receiver}, {site.literal(node.attr)}, None)", 1)
            yield rewrite(site, f"getattr({receiver}, {site.literal(node.attr)}, {receiver})", 0.3)


def supply_member(module: Module, definition: ast.ClassDef, name: str) -> Iterator[Rewrite]:
    """From a private attribute of that name, or from a class that has the member."""
    site = Site(module, definition.body[-1], definition.body[-1], definition, None)
    end = module.source.line_span(definition)[1]
    texts = []
    if f"self._{name} " in module.source.segment(definition):
        lines = ["@property", f"def {name}(self):", f"\treturn self._{name}"]
        texts += [("\n".join(indented(site, line) for line in each), 1.0) for each in (lines, lines[1:])]
    for source in module.sources.mentioning(f"def {name}("):
        other = module if source is module.source else Module(source, module.sources, module.clues)
        for method in other.holders if source.path not in module.clues.frozen else ():
            holder = other.holders[method][0]
            if isinstance(method, Function) and method.name == name and isinstance(holder, ast.ClassDef):
                bases = [set(map(ast.unparse, each.bases)) for each in (holder, definition)]
                weight = 0.9 if bases[0] & bases[1] else 0.5 if other is module else 0.3
                code = moved(Site(other, method, method, holder, None), [method], "")
                code = with_unit(code, source.indent_unit, module.source.indent_unit)
                texts.append((shifted(code, "", indented(site, "")), weight))
    for text, weight in (
        sorted(texts, key=lambda each: -each[1])[: _MOST_MODELS + 2] if owns_lines(site) else ()
    ):
        yield Rewrite(site, (module.source.edit(end, end, f"\n\n{text}"),), weight)


def _idle_methods(study: Study, place: Place) -> Iterator[tuple[str, str, float]]:
    """Of the objects whose attributes the statement uses."""
    words = frozenset().union(*(failure.words for failure in study.failures))
    used = {
        (site.code(site.node.value), site.node.attr)
        for site in place.sites
        if isinstance(site.node, ast.Attribute)
    }
    for receiver in sorted({receiver for receiver, _ in used}):
        for value in place.failing_values(receiver)[:1]:
            changeable = not set(_IMMUTABLE).intersection(value.classes)
            methods = study.observations.methods.get(value.kind, ()) if changeable else ()
            # A proxy has whatever stands behind it.
            for method in dict.fromkeys([*methods, *_HOUSEKEEPING * ("__getattr__" in methods)]):
                named, usual = words.issuperset(method.lower().split("_")), method in _HOUSEKEEPING
                # One that the test calls to look at the outcome is not the one that was forgotten.
                named &= usual or not any(method in failure.called for failure in study.failures)
                if (named or usual) and (receiver, method) not in used:
                    yield receiver, method, 1 if named and usual else 0.12
