"""Simple conditions on a statement's values, each with the visits on which it holds."""

import ast
import math
import operator
import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

from genesis_cluster.base.parsing import parse_python
from genesis_cluster.core.proposers.search.families.constants import number
from genesis_cluster.core.proposers.search.guided.spelling import spelling
from genesis_cluster.core.proposers.search.guided.study import Mask, Place, Study
from genesis_cluster.core.proposers.search.precedence import Level
from genesis_cluster.core.proposers.values.value import Value

_ORDERS: dict[str, tuple[str, Callable[[float, float], bool]]] = {
    "<": (">=", operator.lt),
    ">": ("<=", operator.gt),
    "==": ("!=", operator.eq),
}
_OPPOSITES = {ast.Is: b" is not ", ast.In: b" not in ", ast.Eq: b" != "}
_OPPOSITES |= {ast.IsNot: b" is ", ast.NotIn: b" in ", ast.NotEq: b" == "}
_STRING_TESTS = {"isdigit": 0.4, "isspace": 0.35, "isalpha": 0.2, "isupper": 0.15, "islower": 0.15}
_MOST_PAIRED = 8
_BOUNDS = {("<", 0): 0.9, (">", 0): 0.8, ("==", 0): 0.7, ("<", 1): 0.35, (">", 1): 0.35, ("==", 1): 0.3}
_LENGTHS = {("==", 1): 0.3, (">", 1): 0.35, ("<", 2): 0.2, ("==", 2): 0.1, ("<", 3): 0.1}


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


class _Test(NamedTuple):
    text: str
    opposite: str
    answer: Callable[[Value], object]
    """None where it would raise."""
    weight: float


def atoms_at(study: Study, place: Place) -> Iterator[Predicate]:
    values, conditions = study.testable
    read = {site.text for site in place.sites}
    terms = {term: w * (1 if term in read else 0.7) for term, w in values.items() if place.values(term)}
    for term, weight in terms.items():
        for test in _tests_of(study, place, term):
            answers = [(test.answer(value), mask) for value, mask in place.values(term).items()]
            holds = sum(mask for answer, mask in answers if answer)
            valid = sum(mask for answer, mask in answers if answer is not None)
            yield Predicate(test.text, test.opposite, holds, valid, weight * test.weight, term)
    for text, weight in conditions.items():
        true, false = place.outcomes(text)
        if true | false:
            yield Predicate(text, _opposite(text), true, true | false, weight)
    yield from _relations(place, dict(sorted(terms.items(), key=lambda each: -each[1])))


def _tests_of(study: Study, place: Place, term: str) -> Iterator[_Test]:
    values, failing = list(place.values(term)), place.failing_values(term)
    if optional := any(value.is_none for value in values):
        yield _Test(f"{term} is None", f"{term} is not None", lambda value: value.is_none, 1)
    sized = any(value.length is not None or value.kind == "bool" for value in values)
    yield _Test(term, f"not {term}", lambda value: value.truth, 0.9 if sized else 0.6 if optional else 0.3)
    everywhere = set.intersection(*(set(value.classes) for value in values))
    for name in dict.fromkeys(name for value in values for name in value.classes):
        if name not in everywhere and (spelt := spelling(place.site, name)):
            yield _is_instance(term, spelt.text, name)
    if numbers := [value.number for value in values if value.number is not None]:
        yield from _number_tests(place, term, numbers)
    if any(value.length is not None for value in failing):
        yield from (
            _order(f"len({term})", *each, lambda v: v.length, share) for each, share in _LENGTHS.items()
        )
    if strings := [text for value in failing if (text := value.string)]:
        # Any text has some prefix or character that the others lack, so it must be one that is at work here.
        share = 1 if any(site.text == term for site in place.sites) or place is study.places[0] else 0.4
        tests = _string_tests(study, place, term, list(dict.fromkeys(strings))[:4])
        yield from (test._replace(weight=test.weight * share) for test in tests)
    if any(value.members for value in failing):
        yield from (_of_members(term, check) for check in (any, all))


def _of_members(term: str, check: Callable[[Iterable[bool]], bool]) -> _Test:
    def answer(value: Value) -> bool | None:
        return None if value.length is None else check(member not in ("''", "0") for member in value.members)

    return _Test(f"{check.__name__}({term})", f"not {check.__name__}({term})", answer, 0.45)


def _is_instance(term: str, spelt: str, name: str) -> _Test:
    text = f"isinstance({term}, {spelt})"
    return _Test(text, f"not {text}", lambda value: name in value.classes, 0.8)


def _order(
    text: str, symbol: str, bound: float, read: Callable[[Value], float | None], weight: float
) -> _Test:
    opposite, compare = _ORDERS[symbol]

    def answer(value: Value) -> bool | None:
        amount = read(value)
        return compare(amount, bound) if amount is not None else False if symbol == "==" else None

    return _Test(f"{text} {symbol} {bound!r}", f"{text} {opposite} {bound!r}", answer, weight)


def _number_tests(place: Place, term: str, numbers: list[float]) -> Iterator[_Test]:
    bounds: dict[tuple[str, float], float] = {}
    for constant in place.site.scope.constants:
        if (bound := number(constant)) is not None:
            bounds.update(((symbol, bound), 0.2) for symbol in _ORDERS)
    # A limit that the tests approach from both sides.
    passing = {value.number for value in place.passing_values(term)}
    for failing in (value.literal for value in place.failing_values(term) if isinstance(value.number, int)):
        bounds.update(
            ((s, failing + step), 0.25) for s, step in ((">", -1), ("<", 1)) if failing + step in passing
        )
    bounds.update(_BOUNDS.items())
    yield from (_order(term, *each, lambda value: value.number, weight) for each, weight in bounds.items())
    if not all(isinstance(n, int) or math.isfinite(n) for n in numbers) and spelling(place.site, "math"):
        yield from (_of_number(term, check) for check in (math.isfinite, math.isnan, math.isinf))


def _of_number(term: str, check: Callable[[float], bool]) -> _Test:
    text = f"math.{check.__name__}({term})"

    def answer(value: Value) -> bool | None:
        # An integer is finite, and may be too large to ask.
        return None if value.number is None else check(0 if isinstance(value.number, int) else value.number)

    return _Test(text, f"not {text}", answer, 0.7)


def _string_tests(study: Study, place: Place, term: str, failing: list[str]) -> Iterator[_Test]:
    literal, known = place.site.literal, {constant.value for constant in place.site.scope.constants}
    for method, weight in _STRING_TESTS.items():
        yield _of_text(f"{term}.{method}()", operator.methodcaller(method), weight)
    for text in failing:
        # Equality with a test's own word fits that test alone.
        weight = 0.5 if text in known else 0.25 if not re.search(r"\w", text) else 0.04
        if study.may_quote(text):
            yield _of_text(f"{term} == {literal(text)}", text.__eq__, weight, otherwise=False)
        for method, pattern in (("startswith", r"^([^a-zA-Z0-9])\1?"), ("endswith", r"([^a-zA-Z0-9])\1?\Z")):
            if mark := re.search(pattern, text):
                yield _of_text(
                    f"{term}.{method}({literal(mark[0])})", operator.methodcaller(method, mark[0]), 0.5
                )
        for character in list(dict.fromkeys(re.findall(r"\W", text)))[:4]:
            yield _of_text(f"{literal(character)} in {term}", operator.methodcaller("count", character), 0.3)


def _of_text(text: str, test: Callable[[str], object], weight: float, otherwise: bool | None = None) -> _Test:
    return _Test(
        text, _opposite(text), lambda v: otherwise if v.string is None else bool(test(v.string)), weight
    )


def _relations(place: Place, terms: dict[str, float]) -> Iterator[Predicate]:
    quantities: list[tuple[str, dict[int, float], float, str]] = []
    for term, weight in terms.items():
        seen = {1 << at: visit.values[term] for at, visit in enumerate(place.visits) if term in visit.values}
        numbers = {bit: value.number for bit, value in seen.items() if value.number is not None}
        lengths = {bit: float(value.length) for bit, value in seen.items() if value.length is not None}
        both = ((term, numbers, weight, term), (f"len({term})", lengths, weight * 0.8, term))
        quantities += [each for each in both if each[1]]
    for (a, left, first, term), (b, right, second, _) in combinations(quantities[:_MOST_PAIRED], 2):
        bits, weight = left.keys() & right.keys(), 0.55 * first * second
        for symbol, (opposite, compare) in _ORDERS.items():
            holds = sum(bit for bit in bits if compare(left[bit], right[bit]))
            yield Predicate(f"{a} {symbol} {b}", f"{a} {opposite} {b}", holds, sum(bits), weight, term)


@lru_cache(maxsize=1024)
def _opposite(condition: str) -> str:
    match parse_python(f"({condition})", mode="eval").body:
        case ast.Compare(left=left, ops=[op], comparators=[right]) if type(op) in _OPPOSITES:
            code = f"({condition})".encode()
            between = slice(left.end_col_offset, right.col_offset)
            if not re.search(rb"[()]", code[between]):
                return (code[: between.start] + _OPPOSITES[type(op)] + code[between.stop :]).decode()[1:-1]
    return f"not {condition}"
