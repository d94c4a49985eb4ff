"""Takes a tool's arguments as models write them, where that has only one meaning."""

import json
from contextlib import suppress
from typing import Any

Schema = dict[str, Any]

# A test's id may hold a comma, so `targets` is not among them.
COMMA_SEPARATED = {"tags", "kinds"}


def conformed(arguments: dict[str, Any], schema: Schema) -> dict[str, Any]:
    """What cannot be made to fit stays as it is, for validation to refuse."""
    result = {}
    for name, value in arguments.items():
        wanted = _without_null(schema["properties"].get(name, {}))
        takes_text = wanted.get("type") == "string" and "enum" not in wanted
        if value is None or (value in ("", "null") and not takes_text):
            continue
        if wanted.get("type") == "array":
            result[name] = [_single(item, wanted.get("items", {})) for item in _items(name, value)]
        else:
            result[name] = _single(value, wanted)
    return result


def _without_null(schema: Schema) -> Schema:
    return next((each for each in schema.get("anyOf", ()) if each.get("type") != "null"), schema)


def _items(name: str, value: Any) -> list[Any]:
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            if isinstance(parsed := json.loads(value), list):
                return _items(name, parsed)
        if name in COMMA_SEPARATED:
            return [part.strip() for part in value.split(",") if part.strip()]
    return [item for item in value if item is not None] if isinstance(value, list) else [value]


def _single(value: Any, wanted: Schema) -> Any:
    if isinstance(value, list) and len(value) == 1:
        [value] = value
    if wanted.get("type") == "string" and type(value) in (int, float):
        return str(value)
    if isinstance(value, str) and "enum" in wanted:
        word = value.strip().lower()
        return next((each for each in wanted["enum"] if word in (each, f"{each}s")), value)
    return value
