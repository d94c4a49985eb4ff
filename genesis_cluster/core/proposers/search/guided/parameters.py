"""Edits for a parameter that a failing test sets, and that the function ignores."""

import ast
from collections.abc import Iterator

from genesis_cluster.core.proposers.search.families.writing import with_argument
from genesis_cluster.core.proposers.search.guided.study import Rewrite, Study, rewrite
from genesis_cluster.core.proposers.search.kinds import called
from genesis_cluster.core.proposers.search.scope import names_in
from genesis_cluster.core.proposers.search.site import Change, Site, sites
from genesis_cluster.core.proposers.source import Function
from genesis_cluster.core.proposers.values.value import Value
from genesis_cluster.core.proposers.values.watching import defaults_of, own_statements, parameters_of


def use_ignored_parameter(study: Study) -> Iterator[Rewrite]:
    for name, default, given, weight in _ignored(study):
        stand_ins = [site for _, site in study.expressions() if site.text == default]
        if len(everywhere := [*_stand_ins(study, name, default)]) > 1 and stand_ins:
            yield Rewrite(stand_ins[0], tuple(site.edit(Change(name)) for site in everywhere), weight)
        if len(stand_ins) > 1:
            yield Rewrite(stand_ins[0], tuple(site.edit(Change(name)) for site in stand_ins), weight * 0.8)
        for place, site in study.expressions():
            if site.text == default:
                yield rewrite(site, name, weight * 0.7)
            elif isinstance(site.parent, ast.keyword) and site.parent.arg == name:
                yield rewrite(site, name, weight)
            elif isinstance(site.node, ast.Constant) and type(site.node.value).__name__ == given.kind:
                yield rewrite(site, name, weight * 0.4)
            elif _is_variable(site) and any(
                each.kind == given.kind for each in place.failing_values(site.text)
            ):
                yield from _in_place_of(
                    site, name, default, weight * (1 if name in site.text.lower() else 0.25)
                )


def pass_parameter_on(study: Study) -> Iterator[Rewrite]:
    unused = {name: weight for name, _, _, weight in _ignored(study)}
    for name, _, _ in _set_by_the_test(study):
        for site in (site for place in study.places for site in place.sites):
            if isinstance(call := site.node, ast.Call) and name not in names_in(call):
                weight = unused.get(name, 0.5) * would_take(site, call, name)
                if weight and (name in unused or weight >= 0.5):
                    yield Rewrite(site, (site.edit(with_argument(site, call, f"{name}={name}", 1)),), weight)


def _set_by_the_test(study: Study) -> Iterator[tuple[str, str, Value]]:
    """Each parameter that did not have its default: its name, that default's text, and its value."""
    defaults = defaults_of(study.function)
    for name in parameters_of(study.function):
        default = defaults.get(name)
        values = study.places[0].failing_values(name) if name in study.places[0].site.scope.variables else []
        if given := [value for value in values if not default or value.text != ast.unparse(default)]:
            yield name, study.module.source.segment(default) if default else "", given[0]


def _ignored(study: Study) -> Iterator[tuple[str, str, Value, float]]:
    anywhere = {name for statement in study.function.body for name in names_in(statement)}
    on_the_way = {site.text for place in study.places for site in place.sites}
    for name, default, given in _set_by_the_test(study):
        # Callbacks and overriding methods take many parameters that they have no use for.
        is_named = any(failure.words.issuperset(name.lower().split("_")) for failure in study.failures)
        if name not in anywhere:
            yield name, default, given, 1 if default or is_named else 0.2
        elif default and is_named:
            yield name, default, given, 0.6 if name not in on_the_way else 0.3
        elif default and name not in on_the_way:
            yield name, default, given, 0.15


def _stand_ins(study: Study, name: str, default: str) -> Iterator[Site]:
    """The default's text, in each function of the file that ignores a parameter of this name."""
    for function in study.module.holders:
        if (
            isinstance(function, Function)
            and name in parameters_of(function)
            and name not in names_in(function)
        ):
            for statement in own_statements(function):
                yield from (site for site in sites(study.module, statement)[1:] if site.text == default)


def _is_variable(site: Site) -> bool:
    return isinstance(site.node, ast.Name | ast.Attribute) and not isinstance(site.parent, ast.Attribute)


def _in_place_of(site: Site, name: str, default: str, weight: float) -> Iterator[Rewrite]:
    if site.text != name:
        text = f"{site.text} if {name} is None else {name}" if default == "None" else name
        yield rewrite(site, text, weight)


def would_take(site: Site, call: ast.Call, name: str) -> float:
    """How likely it is that the callee has a parameter of this name, which the call leaves out."""
    callee = called(call)
    if not callee or any(keyword.arg == name for keyword in call.keywords):
        return 0
    definitions = [each for file in site.project for each in file.definitions.get(callee, ())]
    for definition in definitions:
        open_ones = [p.arg for p in definition.args.args if p.arg not in ("self", "cls")][len(call.args) :]
        if name in (*open_ones, *(p.arg for p in definition.args.kwonlyargs)):
            return 1
    return 0.3 if not definitions or any(definition.args.kwarg for definition in definitions) else 0
