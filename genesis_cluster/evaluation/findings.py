"""What a rule has against a patch."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

NAMED = 5


@dataclass(frozen=True)
class Finding:
    reason: str
    rejects: bool = False
    in_patch: bool = True
    """Another patch might avoid it."""

    @classmethod
    def reject(cls, reason: str) -> Self:
        return cls(reason, rejects=True)

    @classmethod
    def review(cls, reason: str) -> Self:
        return cls(reason)

    @classmethod
    def weak_tests(cls, reason: str) -> Self:
        return cls(reason, in_patch=False)


def listed(names: Iterable[str]) -> str:
    ordered = sorted(names)
    more = f" and {len(ordered) - NAMED} more" if len(ordered) > NAMED else ""
    return ", ".join(ordered[:NAMED]) + more
