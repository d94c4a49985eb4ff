"""What a function should have given, by its other results and by what the failing test wanted."""

import ast
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from genesis_cluster.core.proposers.search.families.statements import enclosing_loop
from genesis_cluster.core.proposers.search.guided.study import Place, Rewrite, Study, rewrite
from genesis_cluster.core.proposers.search.precedence import Level
from genesis_cluster.core.proposers.values.value import RETURNED

EMPTY = {
    "list": "[]",
    "dict": "{}",
    "tuple": "()",
    "set": "set()",
    "int": "0",
    "float": "0.0",
    "bool": "False",
}
_MOST_RESULTS = 3
# `{0}` is any expression, and `{1}` the same as an operand.
_CORRECTIONS: dict[str, tuple[Callable[[Any], object], float]] = {
    "abs({0})": (abs, 0.8),
    "int({0})": (int, 0.8),
    "float({0})": (float, 0.7),
    "str({0})": (str, 0.7),
    "bool({0})": (bool, 0.7),
    "round({0})": (round, 0.7),
    "round({0}, 1)": (lambda value: round(value, 1), 0.5),
    "round({0}, 2)": (lambda value: round(value, 2), 0.6),
    "list({0})": (list, 0.8),
    "tuple({0})": (tuple, 0.8),
    "set({0})": (set, 0.7),
    "sorted({0})": (sorted, 0.8),
    "sorted({0}, reverse=True)": (lambda value: sorted(value, reverse=True), 0.5),
    "sorted(set({0}))": (lambda value: sorted(set(value)), 0.45),
    "list(dict.fromkeys({0}))": (lambda value: list(dict.fromkeys(value)), 0.5),
    "{1}[::-1]": (lambda value: value[::-1], 0.25),
    "{1}.strip()": (lambda value: value.strip(), 0.6),
    "{1}.rstrip()": (lambda value: value.rstrip(), 0.4),
    "{1}.lower()": (lambda value: value.lower(), 0.6),
    "{1}.upper()": (lambda value: value.upper(), 0.6),
    "{1}.decode()": (lambda value: value.decode(), 0.7),
    "{1}.encode()": (lambda value: value.encode(), 0.7),
}


def correct_result(study: Study) -> Iterator[Rewrite]:
    """The value that the test got passes here, and one step would make it the wanted one."""
    pairs = [
        pair for failure in study.failures if failure.sides for pair in (failure.sides, failure.sides[::-1])
    ]
    for place, site in study.expressions() if pairs else ():
        if not isinstance(site.parent, ast.Return | ast.Assign):
            continue
        term = RETURNED if isinstance(site.parent, ast.Return) else site.text
        seen = {value.text for value in place.failing_values(term)}
        if wrong := [(got, wanted) for got, wanted in pairs if repr(got) in seen]:
            for form, (correct, weight) in _CORRECTIONS.items():
                if all(_gives(correct, *pair) for pair in wrong):
                    yield rewrite(site, form.format(site.code(), site.code(at=Level.ATOM)), weight)


def exits(study: Study, place: Place, term: str) -> dict[str, float]:
    """Statements that leave the loop or the function from here, for a special case of `term`."""
    site, found = place.site, dict[str, float]()
    if enclosing_loop(site):
        found |= {"continue": 1, "break": 0.4}
    returns = [each for each in site.scope.statements if isinstance(each, ast.Return)]
    if not any(each.value for each in returns):
        return {"return": 0.9} | found
    found["return None"] = 0.5
    if term in site.variables:
        found[f"return {term}"] = 0.45
    others = [each for each in returns if each is not place.statement and site.can_borrow(each)]
    texts = [text for each in others if "\n" not in (text := site.code(each))]
    found |= dict.fromkeys(texts[:_MOST_RESULTS], 0.55)
    results = [value for each in study.places for value in each.passing_values(RETURNED)]
    for kind in dict.fromkeys(value.kind for value in results):
        if empty := site.literal("") if kind == "str" else EMPTY.get(kind):
            found[f"return {empty}"] = 0.7
    # Anything but an empty value would be the test's own answer, copied.
    for side in (side for failure in study.failures for side in failure.sides):
        if not side or side is True:
            found[f"return {site.literal(side)}"] = 0.8
    return found


def _gives(correct: Callable[[Any], object], got: object, wanted: object) -> bool:
    with suppress(TypeError, ValueError, AttributeError, ArithmeticError, LookupError):
        return repr(correct(got)) == repr(wanted)
    return False
