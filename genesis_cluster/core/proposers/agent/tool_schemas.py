"""Reads the top level of a tool's JSON schema."""

from typing import Any


def parameters_of(schema: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """The properties, and the names of those that are required. A server's schema may hold anything."""
    properties, required = schema.get("properties"), schema.get("required")
    return (
        properties if isinstance(properties, dict) else {},
        [name for name in required if isinstance(name, str)] if isinstance(required, list) else [],
    )


def types_of(schema: object) -> list[str]:
    """Empty if anything will do."""
    match schema:
        case {"type": str(name)}:
            return [name]
        case {"type": list(names)}:
            return list(map(str, names))
        case {"anyOf": list(choices)} | {"oneOf": list(choices)}:
            return [name for choice in choices for name in types_of(choice)]
        case {"$ref": _}:
            return ["object"]
    return []
