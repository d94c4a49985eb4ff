"""The parts of an actor that are imported and opened when they are first used."""

from collections.abc import Callable
from threading import Lock
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class on_first_use(Generic[T]):
    """A `cached_property` that opens once, whichever threads ask.

    A part that cannot be opened fails its own callers alone, and is tried again for the next.
    """

    def __init__(self, open_part: Callable[[Any], T]) -> None:
        self._open = open_part
        self._name = open_part.__name__

    def __get__(self, actor: object, owner: type | None = None) -> T:
        if actor is None:
            raise AttributeError(self._name)
        held = vars(actor)
        with held.setdefault(f"_opening_{self._name}", Lock()):
            if self._name not in held:
                held[self._name] = self._open(actor)
        part: T = held[self._name]
        return part


def is_open(actor: object, part: str) -> bool:
    return part in vars(actor)
