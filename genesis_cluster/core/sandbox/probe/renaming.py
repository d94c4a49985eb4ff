"""Replaces one word throughout a test's inputs and expectations."""

from __future__ import annotations

import re
from typing import Any


def renamed(value: Any, renaming: tuple[str, str] | None) -> Any:
    if not renaming:
        return value
    if type(value) is str:
        return re.sub(rf"(?<![^\W_]){renaming[0]}(?![^\W_])", renaming[1], value)
    if type(value) is dict:
        return {renamed(key, renaming): renamed(item, renaming) for key, item in value.items()}
    return (
        type(value)(renamed(item, renaming) for item in value) if type(value) in (list, tuple, set) else value
    )
