"""One declared dependency, whichever file it comes from."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum
from typing import Any


class Role(Enum):
    RUN_TIME = "run time"
    OTHER = "an extra, a group or a tool"
    CONSTRAINT = "binds a package only if something else installs it"


@dataclass(frozen=True)
class Declared:
    name: str
    """A canonical Python name, "npm:NAME", or "python"."""
    text: str
    """As shown to the user."""
    versions: str
    """Equal for two declarations that ask for the same thing."""
    role: Role
    admits: Callable[[str], bool] | None = field(compare=False)
    """None if no version number can confirm it, as with a URL."""
    marker: str = ""
    pythons: str = ""
    """In Poetry's syntax, the interpreters that it applies to."""
    line: int = 0


def table(value: object, *keys: str) -> dict[str, Any]:
    """The table at `keys`. Empty if something else is there."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def strings(value: object) -> list[str]:
    return [item for item in value if isinstance(item, str)] if isinstance(value, list) else []
