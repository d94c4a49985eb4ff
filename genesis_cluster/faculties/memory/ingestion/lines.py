"""Reads the JSON lines of `genesis memory import`."""

import io
import json
from collections.abc import Callable
from typing import Annotated, Any, BinaryIO

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from genesis_cluster.errors import InputError
from genesis_cluster.faculties.memory.admission import check
from genesis_cluster.faculties.memory.ingestion.fields import kind_named, relation_named, time_named
from genesis_cluster.faculties.memory.listings import hashed
from genesis_cluster.v1.memory_pb2 import Kind, Link, Memory

MAX_LINE = 2_000_000
MAX_FILE = 10**9
# `export` writes these, and Genesis works them out afresh.
DERIVED = {"origin", "weight", "archived"}


class _Link(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    id: str
    relation: str
    incoming: bool = False
    inferred: bool = False


class _Line(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    text: str
    id: str = ""
    time: str = ""
    thread: str = ""
    kind: str = ""
    tags: Annotated[list[str], BeforeValidator(lambda v: v.split(",") if isinstance(v, str) else v)] = []
    source: str = ""
    place: str = ""
    confidence: float | None = None
    pinned: bool | None = None
    surprise: float = 0
    uses: Annotated[int, Field(ge=0, lt=1 << 32)] = 0
    absorbs_repeats: bool = False
    links: list[_Link] = []


def read_lines(file: BinaryIO, name: str, notify: Callable[[str], None]) -> list[Memory]:
    """All of them, or an error that names the first bad line."""
    if _bytes_left(file) > MAX_FILE:
        raise _bad(f"{name} is over 1 GB", "Split it. Nothing was stored.")
    text = io.TextIOWrapper(file, "utf-8-sig", "surrogateescape")
    memories, ignored, size = [], set[str](), 0
    for number, line in enumerate(iter(lambda: text.readline(MAX_LINE + 1), ""), 1):
        size += len(line)
        try:
            if len(line) > MAX_LINE or size > MAX_FILE:
                raise _bad("a line may have 2 million characters, and a file 1 GB", "Split it.")
            if line.strip():
                fields = _fields(line)
                ignored |= fields.keys() - _Line.model_fields.keys() - DERIVED
                memories.append(_memory(fields))
        except InputError as error:
            problem, _, advice = error.message.partition("\n")
            raise InputError(
                error.code, f"{name}, line {number}: {problem}\n{advice} Nothing was stored."
            ) from None
    if ignored:
        notify(f"left out fields that a memory does not have: {', '.join(sorted(ignored)[:10])}")
    _name_lines(memories)
    return memories


def _bytes_left(file: BinaryIO) -> int:
    """Zero for a pipe, whose size shows only as it is read."""
    if not file.seekable():
        return 0
    start = file.tell()
    return file.seek(0, io.SEEK_END) - file.seek(start)


def _fields(line: str) -> dict[str, Any]:
    try:
        line.encode()
        # Files that were joined have a byte order mark in the middle.
        fields = json.loads(line.lstrip("\ufeff"))
    except UnicodeError:
        raise _bad("this is not UTF-8", "Save the file as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise _bad(f"this is not JSON ({getattr(error, 'msg', 'too large or deep')})") from None
    if not isinstance(fields, dict):
        raise _bad("this is not a JSON object")
    return {name.strip().lower(): value for name, value in fields.items() if value is not None}


def _memory(fields: dict[str, Any]) -> Memory:
    try:
        line = _Line.model_validate(fields)
        memory = Memory(
            **line.model_dump(exclude={"time", "kind", "links"}),
            time=time_named(line.time) if line.time.strip() else None,
            kind=kind_named(line.kind) if line.kind else Kind.KIND_UNSPECIFIED,
            links=[
                Link(**link.model_dump(exclude={"relation"}), relation=relation_named(link.relation))
                for link in line.links
            ],
        )
    except ValidationError as error:
        problem = error.errors()[0]
        raise _bad(f"{'.'.join(map(str, problem['loc']))}: {problem['msg'].lower()}") from None
    except UnicodeError:
        raise _bad("a \\u escape stands for half of a character", "Remove it.") from None
    check(memory)
    return memory


def _name_lines(memories: list[Memory]) -> None:
    """Saying "yes" twice is no repeat, but importing a conversation twice is."""
    last: dict[tuple[str, int], str] = {}
    for memory in memories:
        if memory.thread:
            moment = memory.thread, memory.time.seconds
            derived = hashed(f"{moment}\n{last.get(moment)}\n{memory.text}").hex()[:12]
            last[moment] = memory.id = memory.id or derived


def _bad(problem: str, advice: str = 'Write one object on each line, as in {"text": "..."}.') -> InputError:
    return InputError("bad_import", f"{problem}\n{advice}")
