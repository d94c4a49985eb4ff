"""The smallest natural conditions that tell a statement's failing visits from its passing ones."""

import ast
import math
import operator
import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import combinations, permutations
from typing import NamedTuple

from genesis_cluster.core.proposers.search.guided.spelling import spelling
from genesis_cluster.core.proposers.search.guided.study import MOST_PLACES, Mask, Place, Study
from genesis_cluster.core.proposers.search.precedence import Level
from genesis_cluster.core.proposers.values.value import Value

_ORDERS: dict[str, tuple[str, Callable[[float, float], bool]]] = {
    "<": (">=", operator.lt),
    ">": ("<=", operator.gt),
    "==": ("!=", operator.eq),
}
_OPPOSITES = {" is not ": " is ", " not in ": " in ", " is ": " is not ", " in ": " not in "}
_OPPOSITES |= {" == ": " != ", " != ": " == "}
_STRING_TESTS = {"isdigit": 0.4, "isspace": 0.35, "isalpha": 0.2, "isupper": 0.15, "islower": 0.15}
_MOST_PAIRED = 8
_MOST_JOINED = 10
# Of conditions that agree on every visit, each further one counts for this much of the last.
_REPEAT = 0.5


class Predicate(NamedTuple):
    text: str
    opposite: str
    holds: Mask
    valid: Mask
    """Where it can be evaluated."""
    weight: float
    """How natural it is."""
    term: str = ""
    level: int = Level.NOT

    def negated(self) -> "Predicate":
        return self._replace(text=self.opposite, opposite=self.text, holds=self.valid & ~self.holds)


def separating(study: Study, place: Place, within: Mask, most: int) -> list[tuple[Predicate, float]]:
    """Conditions that pick failing visits out of those `within`, each with its merit, best first."""
    if not within & place.blamed:
        return []

    def merit(predicate: Predicate) -> float:
        # Where it cannot be evaluated, it would raise.
        if within & ~predicate.valid & (place.blamed | place.passing):
            return 0
        return predicate.weight * place.separation(predicate.holds & within)

    atoms = [atom for atom in _both_ways(study, place) if atom.holds & within & place.blamed]
    scored = [(each, merit(each)) for each in (*atoms, *_joined(place, atoms, within))]
    seen: Counter[Mask] = Counter()
    found = []
    for predicate, worth in sorted(scored, key=lambda each: -each[1]):
        if worth:
            found.append((predicate, worth * _REPEAT ** seen[predicate.holds & within]))
            seen[predicate.holds & within] += 1
    return sorted(found, key=lambda each: -each[1])[:most]


def _joined(place: Place, atoms: list[Predicate], within: Mask) -> Iterator[Predicate]:
    passing = place.passing & within
    ranked = sorted(atoms, key=lambda atom: -atom.weight)
    covering = [atom for atom in ranked if all(atom.holds & mask for mask in place.failing)]
    too_wide = [atom for atom in covering if passing & (atom.holds | ~atom.valid) and passing & ~atom.holds]
    for a, b in permutations(too_wide[:_MOST_JOINED], 2):
        protects = within & ~b.valid
        if not a.holds & b.holds & passing and (protects or too_wide.index(a) < too_wide.index(b)):
            valid = a.valid & (b.valid | ~a.holds)
            text, opposite = f"{a.text} and {b.text}", f"{a.opposite} or {b.opposite}"
            yield Predicate(
                text, opposite, a.holds & b.holds, valid, 0.4 * a.weight * b.weight, a.term, Level.OR
            )
    too_narrow = [atom for atom in ranked if not atom.holds & passing and atom not in covering]
    for a, b in combinations(too_narrow[:_MOST_JOINED], 2):
        if all((a.holds | b.holds) & mask for mask in place.failing):
            valid, weight = a.valid & (b.valid | a.holds), 0.7 * min(a.weight, b.weight)
            text, opposite = f"{a.text} or {b.text}", f"{a.opposite} and {b.opposite}"
            yield Predicate(text, opposite, a.holds | b.holds, valid, weight, a.term, Level.OR)


@lru_cache(maxsize=MOST_PLACES)
def _both_ways(study: Study, place: Place) -> list[Predicate]:
    return [each for atom in _atoms(study, place) for each in (atom, atom.negated())]


def _atoms(study: Study, place: Place) -> Iterator[Predicate]:
    values, conditions = study.testable
    read = {site.text for site in place.sites}
    terms = {term: w * (1 if term in read else 0.7) for term, w in values.items() if place.values(term)}
    for term, weight in terms.items():
        for text, opposite, test, share in _tests_of(place, term):
            answers = {value: test(value) for value in place.values(term)}
            valid = place.where(term, lambda value, answers=answers: answers[value] is not None)  # type: ignore[misc]
            yield Predicate(
                text, opposite, place.where(term, answers.__getitem__), valid, weight * share, term
            )
    for text, weight in conditions.items():
        valid = place.where(text, lambda value: value.truth is not None)
        yield Predicate(text, _opposite(text), place.where(text, lambda value: value.truth), valid, weight)
    yield from _relations(place, dict(sorted(terms.items(), key=lambda each: -each[1])))


_Test = tuple[str, str, Callable[[Value], object], float]
"""A condition, its opposite, its answer for a value or None if it would raise, and how natural it is."""


def _tests_of(place: Place, term: str) -> Iterator[_Test]:
    values, failing = list(place.values(term)), place.failing_values(term)
    numbers = [value.number for value in values if value.number is not None]
    if optional := any(value.is_none for value in values):
        yield f"{term} is None", f"{term} is not None", lambda value: value.is_none, 1
    sized = any(value.length is not None or value.kind == "bool" for value in values)
    yield term, f"not {term}", lambda value: value.truth, 0.9 if sized else 0.6 if optional else 0.3
    yield from _class_tests(place, term, values)
    if numbers:
        yield from _number_tests(place, term, numbers)
    if any(value.length is not None for value in failing):
        for symbol, bound, share in (
            ("==", 1, 0.3),
            (">", 1, 0.35),
            ("<", 2, 0.2),
            ("==", 2, 0.1),
            ("<", 3, 0.1),
        ):
            yield _order(f"len({term})", symbol, bound, lambda value: value.length, share)
    strings = [text for value in failing if (text := value.string)]
    yield from _string_tests(place, term, list(dict.fromkeys(strings))[:4])


def _class_tests(place: Place, term: str, values: list[Value]) -> Iterator[_Test]:
    everywhere = set.intersection(*(set(value.classes) for value in values))
    for name in dict.fromkeys(name for value in values for name in value.classes):
        if name not in everywhere and (spelt := spelling(place.site, name)):
            text = f"isinstance({term}, {spelt.text})"
            yield text, f"not {text}", lambda value, name=name: name in value.classes, 0.8  # type: ignore[misc]


def _order(
    text: str, symbol: str, bound: float, read: Callable[[Value], float | None], share: float
) -> _Test:
    opposite, compare = _ORDERS[symbol]

    def test(value: Value) -> bool | None:
        number = read(value)
        return compare(number, bound) if number is not None else False if symbol == "==" else None

    return f"{text} {symbol} {bound!r}", f"{text} {opposite} {bound!r}", test, share


def _number_tests(place: Place, term: str, numbers: list[float]) -> Iterator[_Test]:
    bounds = {("<", 0): 0.9, (">", 0): 0.8, ("==", 0): 0.7, ("<", 1): 0.35, (">", 1): 0.35, ("==", 1): 0.3}
    for constant in place.site.scope.constants:
        if isinstance(constant.value, int | float) and not isinstance(constant.value, bool):
            bounds = {(symbol, constant.value): 0.2 for symbol in _ORDERS} | bounds  # type: ignore[assignment]
    # A limit that the tests approach from both sides.
    passing = {value.number for value in place.passing_values(term)}
    for failing in (value.number for value in place.failing_values(term)):
        for symbol, step in ((">", -1), ("<", 1)) if isinstance(failing, int) else ():
            if failing is not None and failing + step in passing:
                bounds.setdefault((symbol, failing + step), 0.25)
    for (symbol, bound), share in bounds.items():
        yield _order(term, symbol, bound, lambda value: value.number, share)
    if not all(isinstance(n, int) or math.isfinite(n) for n in numbers) and spelling(place.site, "math"):
        for check in (math.isfinite, math.isnan, math.isinf):
            text = f"math.{check.__name__}({term})"
            yield (
                text,
                f"not {text}",
                lambda v, check=check: None if v.number is None else check(v.number),
                0.7,
            )  # type: ignore[misc]


def _string_tests(place: Place, term: str, failing: list[str]) -> Iterator[_Test]:
    def on_text(text: str, opposite: str, test: Callable[[str], object], share: float) -> _Test:
        return text, opposite, lambda value: None if value.string is None else bool(test(value.string)), share

    literal = place.site.literal
    for method, share in _STRING_TESTS.items() if failing else ():
        yield on_text(f"{term}.{method}()", f"not {term}.{method}()", operator.methodcaller(method), share)
    known = {constant.value for constant in place.site.scope.constants}
    for text in failing:
        # Equality with a test's own word fits that test alone.
        share = 0.5 if text in known else 0.25 if not re.search(r"\w", text) else 0.04
        yield (
            f"{term} == {literal(text)}",
            f"{term} != {literal(text)}",
            lambda v, t=text: v.string == t,
            share,
        )  # type: ignore[misc]
        for method, pattern in (("startswith", r"^([^a-zA-Z0-9])\1?"), ("endswith", r"([^a-zA-Z0-9])\1?\Z")):
            if mark := re.search(pattern, text):
                call = f"{term}.{method}({literal(mark[0])})"
                yield on_text(call, f"not {call}", operator.methodcaller(method, mark[0]), 0.5)
        for character in list(dict.fromkeys(re.findall(r"[^\w]", text)))[:4]:
            inside, outside = f"{literal(character)} in {term}", f"{literal(character)} not in {term}"
            yield on_text(inside, outside, operator.methodcaller("count", character), 0.3)


def _relations(place: Place, terms: dict[str, float]) -> Iterator[Predicate]:
    quantities: dict[str, tuple[list[float | None], float, str]] = {}
    for term, weight in terms.items():
        seen = [visit.values.get(term) for visit in place.visits]
        for text, column, share in (
            (term, [value and value.number for value in seen], 1),
            (f"len({term})", [value and value.length for value in seen], 0.8),
        ):
            if len(quantities) < _MOST_PAIRED and any(each is not None for each in column):
                quantities[text] = column, weight * share, term  # type: ignore[assignment]
    for (a, (left, first, term)), (b, (right, second, _)) in combinations(quantities.items(), 2):
        pairs = [
            (1 << at, x, y) for at, (x, y) in enumerate(zip(left, right, strict=True)) if None not in (x, y)
        ]
        valid = sum(bit for bit, _, _ in pairs)
        for symbol, (opposite, compare) in _ORDERS.items():
            holds = sum(bit for bit, x, y in pairs if compare(x, y))  # type: ignore[arg-type]
            yield Predicate(
                f"{a} {symbol} {b}", f"{a} {opposite} {b}", holds, valid, 0.55 * first * second, term
            )


def _opposite(condition: str) -> str:
    match ast.parse(condition, mode="eval").body:
        case ast.Compare(ops=[_]):
            for old, new in _OPPOSITES.items():
                if condition.count(old) == 1:
                    return condition.replace(old, new)
    return f"not {condition}"
