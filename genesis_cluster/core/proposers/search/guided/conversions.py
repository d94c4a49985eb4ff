"""A value is unlike any that the passing tests have there, and is made like them."""

import ast
from collections.abc import Callable, Iterator

from genesis_cluster.core.proposers.search.guided.results import EMPTY
from genesis_cluster.core.proposers.search.guided.spelling import spelling
from genesis_cluster.core.proposers.search.guided.study import Place, Rewrite, Study, insertion, rewrite
from genesis_cluster.core.proposers.search.precedence import Level
from genesis_cluster.core.proposers.search.site import Change, Site
from genesis_cluster.core.proposers.values.value import Value

_Form = tuple[str, float]
"""`{0}` is any expression, and `{1}` the same as an operand."""

_ODDITIES: list[tuple[Callable[[Value], object], list[_Form]]] = [
    (lambda value: (value.number or 0) < 0, [("abs({0})", 1), ("max(0, {0})", 1)]),
    (lambda value: value.number is not None and value.number <= 0, [("max(1, {0})", 0.5)]),
    (lambda value: value.string and value.string != value.string.strip(), [("{1}.strip()", 0.9)]),
    (lambda value: value.string and value.string != value.string.lower(), [("{1}.lower()", 0.8)]),
    (lambda value: value.string and value.string != value.string.upper(), [("{1}.upper()", 0.7)]),
]
_ITERABLES = ("tuple", "set", "frozenset", "generator", "map", "filter", "range", "dict_keys", "dict_values")
# From the class in a failing test, or "" for any other, to that in the passing ones.
_CONVERSIONS: dict[tuple[str, str], list[_Form]] = {
    ("bytes", "str"): [("{1}.decode()", 1)],
    ("str", "bytes"): [("{1}.encode()", 1)],
    ("float", "int"): [("int({0})", 1), ("round({0})", 0.6)],
    ("str", "int"): [("int({0})", 0.9)],
    ("str", "float"): [("float({0})", 0.9)],
    ("", "float"): [("float({0})", 0.6)],
    ("", "str"): [("str({0})", 0.8)],
    ("", "dict"): [("dict({0})", 0.4)],
    ("", "list"): [("[{0}]", 0.6), ("list({0})", 0.4)],
    ("", "tuple"): [("({0},)", 0.5), ("tuple({0})", 0.5)],
    **{(name, "list"): [("list({0})", 1)] for name in _ITERABLES},
}
_NORMAL_FORMS = ("lower", "upper", "strip")


def normalise_value(study: Study) -> Iterator[Rewrite]:
    # What a variable was like at its first use is all that later ones can show.
    offered: set[tuple[str, str]] = set()
    for place, site in study.expressions():
        for form, weight in _forms(place, site, site.text):
            weight *= 1 if (site.text, form) not in offered or place.crashes else 0.5
            weight *= 0.4 if site.is_condition or isinstance(site.parent, ast.Compare | ast.Attribute) else 1
            offered.add((site.text, form))
            text = form.format(site.code(), site.code(at=Level.ATOM))
            twins = [each for each in place.sites if each.text == site.text and each.is_value]
            yield rewrite(site, text, weight)
            if len(twins) > 1 and site is twins[0]:
                yield Rewrite(site, tuple(each.edit(Change(text)) for each in twins), weight)


def normalise_parameter(study: Study) -> Iterator[Rewrite]:
    place = study.places[0]
    site = place.site
    for name in (parameter.arg for parameter in site.scope.parameters if parameter.arg in site.variables):
        for kind, usual, merit in _other_classes(place, name):
            if kind == "NoneType":
                if empty := _empty(site, usual):
                    yield insertion(site, [f"if {name} is None:", f"\t{name} = {empty}"], merit)
            elif spelt := spelling(site, kind):
                for form, weight in _conversions(kind, usual):
                    lines = [f"if isinstance({name}, {spelt.text}):", f"\t{name} = {form.format(name, name)}"]
                    yield insertion(site, lines, merit * weight)
        for form, weight in _forms(place, site, name):
            yield insertion(site, [f"{name} = {form.format(name, name)}"], weight * 0.7)


def match_loosely(study: Study) -> Iterator[Rewrite]:
    """A text would have been equal to a constant, but for its letter case or the space around it."""
    for place, site in study.expressions():
        match site.parent:
            case ast.Compare(left=left, comparators=[right]) if site.node is left:
                known = {node.value for node in ast.walk(right) if isinstance(node, ast.Constant)}
            case _:
                continue
        for method in _NORMAL_FORMS if known else ():
            near = sum(
                mask
                for value, mask in place.values(site.text).items()
                if value.string and value.string not in known and getattr(value.string, method)() in known
            )
            if near & place.blamed:
                yield rewrite(
                    site, f"{site.code(at=Level.ATOM)}.{method}()", max(0.6, place.separation(near))
                )


def _forms(place: Place, site: Site, term: str) -> Iterator[_Form]:
    for is_odd, forms in _ODDITIES if place.values(term) else ():
        odd = place.where(term, is_odd)
        if odd & place.blamed and not odd & place.passing:
            yield from ((form, weight * place.separation(odd)) for form, weight in forms)
    for kind, usual, merit in _other_classes(place, term):
        if kind != "NoneType":
            yield from ((form, weight * merit) for form, weight in _conversions(kind, usual))
        elif empty := _empty(site, usual):
            yield f"{{1}} or {empty.replace('{}', '{{}}')}", merit


def _other_classes(place: Place, term: str) -> Iterator[tuple[str, str, float]]:
    """A class that only failing tests have there, one that passing tests have, and how telling that is."""
    usual = dict.fromkeys(value.kind for value in place.passing_values(term))
    for kind in dict.fromkeys(value.kind for value in place.failing_values(term)):
        if kind not in usual:
            merit = place.separation(sum(mask for v, mask in place.values(term).items() if v.kind == kind))
            yield from ((kind, each, merit / len(usual)) for each in usual)


def _conversions(kind: str, usual: str) -> list[_Form]:
    return _CONVERSIONS.get((kind, usual)) or _CONVERSIONS.get(("", usual), [])


def _empty(site: Site, kind: str) -> str:
    return site.literal("") if kind == "str" else EMPTY.get(kind, "")
