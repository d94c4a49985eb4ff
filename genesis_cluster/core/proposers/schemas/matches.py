"""The places where a rule applies, each with the edit that it makes there."""

import ast
import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, product
from typing import cast

from genesis_cluster.core.proposers.schemas.calls import aliased, fitted
from genesis_cluster.core.proposers.schemas.imports import aliases_of
from genesis_cluster.core.proposers.schemas.pattern import (
    Bindings,
    Pattern,
    form_of,
    hole_of,
    place_of,
    unify,
)
from genesis_cluster.core.proposers.schemas.rendering import Renderer
from genesis_cluster.core.proposers.search.scope import names_in
from genesis_cluster.core.proposers.search.site import Change, Site
from genesis_cluster.core.proposers.source import Function
from genesis_cluster.internal.search_pb2 import Edit
from genesis_cluster.v1.dream_pb2 import FreeHole, Rule

MOST_FILLINGS = 8
# What is left of a match's weight where it stands in another kind of place than the original, or is
# another kind of code. Only a rule that names nothing to look for depends on that.
UNLIKE = 0.4


@dataclass(frozen=True)
class Match:
    site: Site
    pattern: Pattern
    edit: Edit
    weight: float


def matches(rule: Rule, pattern: Pattern, site: Site) -> Iterator[Match]:
    """One for each way of filling the rule's free holes, likeliest first."""
    code: ast.expr | list[ast.stmt]
    if isinstance(site.node, ast.stmt):
        if not isinstance(pattern.before, list) or not _can_be_rewritten(site):
            return
        start = site.block.index(site.node)
        code = site.block[start : start + len(pattern.before)]
    elif isinstance(pattern.before, list) or (pattern.bare and not _can_be_wrapped(site, rule)):
        return
    else:
        code, pattern = site.node, aliased(fitted(pattern, site.node), aliases_of(site.source))
    bindings: Bindings = {}
    if not unify(pattern.before, code, bindings):
        return
    unlike = (place_of(site.node, site.parent) != rule.place) + (form_of(site.node) != rule.form)
    likeness = 1 if pattern.needs else UNLIKE**unlike
    choices = product(*(_fillings(free, site).items() for free in rule.free_holes))
    ranked = sorted(islice(choices, 512), key=lambda choice: -math.prod(weight for _, weight in choice))
    for choice in ranked[:MOST_FILLINGS]:
        texts = {free.hole: text for free, (text, _) in zip(rule.free_holes, choice, strict=True)}
        if edit := _edit(Renderer(site.source, bindings, texts), pattern, site, code):
            yield Match(site, pattern, edit, likeness * math.prod(weight for _, weight in choice))


def _edit(renderer: Renderer, pattern: Pattern, site: Site, code: ast.expr | list[ast.stmt]) -> Edit | None:
    if not isinstance(code, list):
        return site.edit(Change(renderer.expression(pattern, code)))
    source, after = site.source, cast(list[ast.stmt], pattern.after)
    start, end = source.span(code[0])[0], source.span(code[-1])[1]
    if not after:
        if len(code) == len(site.block):
            return source.edit(start, end, "pass")
        return source.edit(
            source.line_span(code[0])[0], min(source.line_span(code[-1])[1] + 1, len(source.text)), ""
        )
    last = cast(list[ast.stmt], pattern.before)[-1]
    # A statement that is moved takes its comment along.
    if any(hole_of(node) for node in ast.walk(last) if isinstance(node, ast.stmt)):
        end = source.line_span(code[-1])[1]
    return site.edit(Change(renderer.statements(after, source.indentation(code[0])), span=(start, end)))


def _can_be_rewritten(site: Site) -> bool:
    line = site.source.lines[site.node.lineno - 1].lstrip()
    begins_its_line = line.startswith(site.text.partition("\n")[0]) and not line.startswith("elif")
    return begins_its_line and not isinstance(site.node, Function | ast.ClassDef)


def _can_be_wrapped(site: Site, rule: Rule) -> bool:
    if place_of(site.node, site.parent) == rule.place and form_of(site.node) == rule.form:
        return True
    return site.is_value and not isinstance(site.node, ast.Constant | ast.Lambda)


def _fillings(free: FreeHole, site: Site) -> dict[str, float]:
    used = set(names_in(site.statement))
    found = {name: weight * (0.8 if name in used else 0.6) for name, weight in site.variables.items()}
    own = site.module.attributes.get("self", {}) if "self" in site.scope.bound else {}
    found |= {
        f"self.{name}": 0.5 if name == free.variable else 0.2 for name, called in own.items() if not called
    }
    found |= {name: 0.3 for name in site.module.top.variables if name not in found}
    if free.constant:
        found[free.constant] = 0.9
    if free.variable in found or (free.variable in ("self", "cls") and free.variable in site.scope.bound):
        found[free.variable] = 1
    return dict(sorted(found.items(), key=lambda item: -item[1])[:MOST_FILLINGS])
