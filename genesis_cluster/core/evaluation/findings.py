"""What a check has to say of a change."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from genesis_cluster.v1 import goal_pb2 as pb
from genesis_cluster.v1.goal_pb2 import Severity

NAMED = 5


class CannotLook(Exception):
    """Raised by a check that lacks the means to judge this change. It is then listed as skipped."""


@dataclass(frozen=True)
class Place:
    path: str = ""
    line: int = 0
    test: str = ""


NOWHERE = Place()


@dataclass(frozen=True)
class Finding:
    severity: Severity.ValueType
    message: str
    """The first line stands alone; further lines give detail."""
    place: Place = NOWHERE
    in_patch: bool = True
    """Another patch might avoid it."""

    @classmethod
    def reject(cls, message: str, place: Place = NOWHERE) -> Self:
        return cls(Severity.SEVERITY_REJECT, message, place)

    @classmethod
    def review(cls, message: str, place: Place = NOWHERE) -> Self:
        return cls(Severity.SEVERITY_REVIEW, message, place)

    @classmethod
    def weak_tests(cls, message: str, place: Place = NOWHERE) -> Self:
        return cls(Severity.SEVERITY_REVIEW, message, place, in_patch=False)

    @classmethod
    def note(cls, message: str, place: Place = NOWHERE) -> Self:
        return cls(Severity.SEVERITY_NOTE, message, place, in_patch=False)

    @property
    def rejects(self) -> bool:
        return self.severity == Severity.SEVERITY_REJECT

    def to_message(self, check: str) -> pb.Finding:
        return pb.Finding(check=check, severity=self.severity, message=self.message, **vars(self.place))


def listed(names: Iterable[str]) -> str:
    ordered = sorted(names)
    more = f" and {len(ordered) - NAMED} more" if len(ordered) > NAMED else ""
    return ", ".join(ordered[:NAMED]) + more
