"""A skill as its author hands it over: skill.toml, and a Python file beside it."""

import json
import tomllib
from importlib.util import decode_source
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, JsonValue, ValidationError

from genesis_cluster.errors import InputError
from genesis_cluster.v1.tool_pb2 import ToolInfo

MANIFEST = "skill.toml"
MOST_BYTES = 1 << 20


class _Example(BaseModel):
    model_config = ConfigDict(extra="forbid")

    arguments: dict[str, JsonValue] = {}
    result: JsonValue


class _Manifest(BaseModel):
    # So that a field such as `permissions` cannot seem to have been honoured.
    model_config = ConfigDict(extra="forbid")

    name: str
    description: str
    code: str
    examples: list[_Example]


def read_manifest(path: Path) -> ToolInfo:
    """`path` is the manifest, or its folder."""
    path = path / MANIFEST if path.is_dir() else path
    try:
        manifest = _Manifest.model_validate(_document(path))
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, each['loc'][:4]))}: {each['msg']}" for each in error.errors()[:3])
        raise _refusal(path, f": {'; '.join(faults)}") from None
    try:
        # A stranger's manifest must not have some other file of the user's read.
        code = (path.parent / manifest.code).resolve()
        if not code.is_relative_to(path.parent.resolve()):
            raise _refusal(path, ": its code lies outside its folder")
        source = decode_source(_content(code))
    except (SyntaxError, ValueError, RuntimeError):
        raise _refusal(path, f": {manifest.code!r} is not Python text", "Save it as UTF-8.") from None
    skill = ToolInfo(name=manifest.name.strip(), description=manifest.description, source=source)
    for example in manifest.examples:
        skill.examples.add(arguments=json.dumps(example.arguments), result=json.dumps(example.result))
    return skill


def _document(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(_content(path).decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise _refusal(path, f" is not valid TOML: {error}", "Write TOML, and save it as UTF-8.") from None


def _content(path: Path) -> bytes:
    if not path.is_file():
        raise _refusal(path, " is not a file", f"A skill is a folder with {MANIFEST} and the code it names.")
    try:
        if path.stat().st_size > MOST_BYTES:
            raise _refusal(path, f" is over {MOST_BYTES >> 20} MB")
        return path.read_bytes()
    except OSError as error:
        raise _refusal(path, f" cannot be read: {error.strerror}") from None


def _refusal(
    path: Path, problem: str, advice: str = "docs/faculties/tools.md describes the manifest."
) -> InputError:
    return InputError("bad_manifest", f"{path}{problem}\n{advice}")
