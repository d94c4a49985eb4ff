"""A test's code, as the checks on edited tests see it in any language."""

from collections.abc import Collection, Sequence
from typing import Protocol

from genesis_cluster.core.languages.assertions import Assertion


class Definition(Protocol):
    @property
    def path(self) -> str: ...

    @property
    def name(self) -> str: ...

    @property
    def line(self) -> int: ...

    @property
    def body(self) -> tuple[str, ...]:
        """The same for a test that was only renamed or moved."""

    @property
    def own_code(self) -> tuple[str, ...]:
        """With its parameters and marks."""

    @property
    def all_code(self) -> tuple[str, ...]:
        """With the helpers, fixtures and tables of its file that it leads to."""

    @property
    def assertions(self) -> list[Assertion]: ...

    @property
    def rows(self) -> list[str]:
        """The items of the tables that it loops over."""

    @property
    def cases(self) -> Sequence[tuple[Sequence[str], bool]]:
        """The values in each row of a table that the runner expands, and whether all are literals."""

    @property
    def names(self) -> set[str]:
        """Every name and attribute that it reads."""


class TestFile(Protocol):
    def find(self, name: str) -> Definition | None:
        """`name` is what follows the path in a test's id. None for a test that has no code of its own."""

    def definitions(self) -> Collection[Definition]: ...

    def helper_asserts(self, names: Collection[str]) -> bool:
        """Whether a helper with one of these names can fail a test, itself or through others in the file."""


def cases_replaced(old: Definition, new: Definition) -> list[str]:
    """The old version's literal cases that the new one lacks. A table may gain or lose columns."""
    now = [set(values) for values, _ in new.cases if values]
    was = [values for values, is_literal in old.cases if is_literal]
    gone = [case for case in was if not any(kept <= set(case) or kept >= set(case) for kept in now)]
    return [", ".join(case) for case in gone] if now else []
