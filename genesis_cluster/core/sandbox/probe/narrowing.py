"""Says which of a file's test functions need not be collected. One may have thousands of parameters."""

from __future__ import annotations

from typing import Iterable

from .naming import without_parameters


class Narrowing:
    def __init__(self, wanted: Iterable[str]) -> None:
        """Each entry is a test's id, or a function, class or file that stands for its tests."""
        self._whole = set(map(without_parameters, wanted))
        self._members: dict[str, set[str]] = {}
        for entry in self._whole:
            while "::" in entry:
                entry, _, member = entry.rpartition("::")
                self._members.setdefault(entry, set()).add(member)
        self._kept: dict[str, set[str] | None] = {}

    def leaves_out(self, holder_id: str, holder: object, name: str) -> bool:
        """`holder` is the module or class that has this name."""
        if holder_id not in self._kept:
            self._kept[holder_id] = self._kept_in(holder_id, holder)
        kept = self._kept[holder_id]
        return kept is not None and name not in kept

    def _kept_in(self, holder_id: str, holder: object) -> set[str] | None:
        """None for all."""
        parts = holder_id.split("::")
        if not self._whole or any("::".join(parts[: end + 1]) in self._whole for end in range(len(parts))):
            return None
        members = self._members.get(holder_id, set())
        # A plugin may name tests in its own way, and a generated name may differ from run to run.
        is_plain = all(hasattr(holder, name) for name in members) and (members or len(parts) == 1)
        return members if is_plain else None
