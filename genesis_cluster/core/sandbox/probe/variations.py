"""Derives further inputs from those that the tests use, without leaving the domain that they show."""

from __future__ import annotations

from collections import defaultdict
from contextlib import suppress
from itertools import chain, permutations
from random import Random
from typing import Any, Callable, Dict, Iterator, Sequence, Tuple, Union

Arguments = Dict[Union[int, str], Any]
"""By position or keyword."""
Slot = Tuple[object, ...]
"""Where a value lies: an argument, and the way into it."""

ATTEMPTS = 6
SEQUENCES = (str, bytes, list, tuple)

# Whatever holds for all of the tests' values may be a precondition, so it holds for derived ones too.
TRAITS: list[Callable[[Any], bool]] = [
    lambda value: list(value) == sorted(value),
    lambda value: list(value) == sorted(value, reverse=True),
    lambda value: len(set(value)) == len(value),
    lambda value: len({len(row) for row in value}) == 1,
    lambda value: all(len(row) == len(value) for row in value),
    lambda value: len(set(chain(*value))) == sum(map(len, value)),
    lambda value: value == value.strip(),
    lambda value: "  " not in value,
    lambda value: all(_balanced(value, *pair) for pair in ("()", "[]", "{}")),
    lambda value: value != 0,
]
RELATIONS: list[Callable[[Any, Any], bool]] = [
    lambda one, other: one + 0 <= other,
    lambda one, other: len(one) == len(other),
    lambda one, other: one < len(other),
    lambda one, other: one <= len(other),
]


def vary(seen: Sequence[Arguments], count: int) -> list[Arguments]:
    """Up to `count` new inputs, the same ones every time. All of `seen` have the same keys."""
    domain = _Domain(seen)
    known = [repr(arguments) for arguments in seen]
    derived: list[Arguments] = []
    for _ in range(count * ATTEMPTS if seen[0] else 0):
        arguments = dict(domain.random.choice(seen))
        for key in domain.random.choices(list(arguments), k=domain.random.randint(1, 3)):
            arguments[key] = domain.near(arguments[key], (key,))
        if len(derived) < count and repr(arguments) not in known and domain.admits(arguments):
            known.append(repr(arguments))
            derived.append(arguments)
    return derived


class _Domain:
    def __init__(self, seen: Sequence[Arguments]) -> None:
        self.random = Random(0)
        self._values: dict[Slot, list[Any]] = defaultdict(list)
        for arguments in seen:
            for slot, value in _parts(arguments):
                self._values[slot].append(value)
        self._traits = {
            slot: [trait for trait in TRAITS if all(_holds(trait, value) for value in values)]
            for slot, values in self._values.items()
        }
        self._relations = [
            (relation, one, other)
            for one, other in permutations(seen[0], 2)
            for relation in RELATIONS
            if all(_holds(relation, arguments[one], arguments[other]) for arguments in seen)
        ]

    def admits(self, arguments: Arguments) -> bool:
        return all(
            _holds(trait, value) for slot, value in _parts(arguments) for trait in self._traits.get(slot, ())
        ) and all(_holds(holds, arguments[one], arguments[other]) for holds, one, other in self._relations)

    def near(self, value: Any, slot: Slot) -> Any:
        alike = [other for other in self._values[slot] if type(other) is type(value)] or [value]
        if self.random.random() < 0.2:
            return self.random.choice(alike)
        if type(value) in (int, float):
            return self._number(value, alike)
        if type(value) is dict and value:
            key = self.random.choice(list(value))
            return {**value, key: self.near(value[key], (*slot, key))}
        if type(value) is tuple and value:
            at = self.random.randrange(len(value))
            return (*value[:at], self.near(value[at], (*slot, at)), *value[at + 1 :])
        if type(value) is list and value:
            return self._edited(value, alike, lambda item: self.near(item, (*slot, None)))
        if type(value) is str and value:
            return self._text(value, alike)
        return self.random.choice(alike)

    def _number(self, value: float, alike: list[float]) -> float:
        moved = round(value + self.random.choice((-3, -2, -1, -1, 1, 1, 2, 3)), 9)
        # Small values are where preconditions lie, and a few distinct ones many times over are codes.
        is_code = len(alike) > 4 * len(set(alike)) or max(map(abs, alike)) <= 1 < len(alike)
        return moved if min(alike) <= moved and (moved <= max(alike) or not is_code) else value

    def _text(self, value: str, alike: list[str]) -> str:
        if " " in value.strip() and self.random.random() < 0.7:
            texts = [text.split(" ") for text in alike]
            words = [word for text in texts for word in text]
            return " ".join(self._edited(value.split(" "), texts, lambda _: self.random.choice(words)))
        letters = "".join(alike)
        if not letters.replace(" ", "").isalnum() and any(map(str.isalnum, letters)):
            # Punctuation among letters or digits is probably a format, so it stays where it is.
            at = self.random.randrange(len(value))
            kin = [c for c in letters if c.isalnum() and c.isdigit() == value[at].isdigit()]
            return value[:at] + self.random.choice(kin) + value[at + 1 :] if value[at].isalnum() else value
        return "".join(self._edited(list(value), alike, lambda _: self.random.choice(letters)))

    def _edited(self, items: list[Any], alike: Sequence[Any], change: Callable[[Any], Any]) -> list[Any]:
        items, lengths = list(items), {len(each) for each in alike}
        at, other = (self.random.randrange(len(items)) for _ in range(2))
        edit = self.random.choice(("change", "change", "swap", "drop", "add"))
        if edit == "swap":
            items[at], items[other] = items[other], items[at]
        elif edit == "drop" and len(items) > max(1, min(lengths)):
            del items[at]
        elif edit == "add" and len(lengths) > 1:
            items.insert(at, change(items[other]))
        else:
            items[at] = change(items[at])
        return items


def _parts(value: Any, slot: Slot = ()) -> Iterator[tuple[Slot, Any]]:
    """A list's items share a slot; a tuple's or a dictionary's each have their own."""
    yield slot, value
    if type(value) in (dict, tuple, list):
        for key, item in value.items() if type(value) is dict else enumerate(value):
            yield from _parts(item, (*slot, None if type(value) is list else key))


def _holds(predicate: Callable[..., bool], *values: Any) -> bool:
    with suppress(Exception):
        return all(type(value) in (int, float, *SEQUENCES) for value in values) and predicate(*values)
    return False


def _balanced(text: str, opening: str, closing: str) -> bool:
    depth = 0
    for character in text:
        depth += (character == opening) - (character == closing)
        if depth < 0:
            return False
    return not depth
