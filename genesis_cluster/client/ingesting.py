"""Keeps the knowledge base in step with a file, a folder or a web page."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from genesis_cluster.base.secrets.privacy import redact
from genesis_cluster.client.memory import ProjectMemory
from genesis_cluster.errors import GenesisError
from genesis_cluster.faculties.memory.ingestion import documents
from genesis_cluster.faculties.memory.ingestion.passages import Passage


@dataclass(frozen=True)
class Ingested:
    source: str
    passages: int = 0
    removed: int = 0
    skipped: str = ""
    """Why a folder's file was left out."""


def ingest(
    memory: ProjectMemory, source: str, tags: Sequence[str], speech_model: str, notify: Callable[[str], None]
) -> Iterator[Ingested]:
    def store(name: str, passages: Sequence[Passage]) -> Ingested:
        response = memory.replace_source(name, documents.as_memories(name, passages, tags))
        return Ingested(redact(name), response.imported, response.removed)

    if "://" in source:
        yield store(documents.source_of(source), documents.read_page(source))
        return
    path = Path(os.path.realpath(os.path.expanduser(source)))
    if not path.is_dir():
        yield store(str(path), documents.read_file(path, path.name, speech_model, notify))
        return
    files = {os.fsencode(file).decode(errors="replace"): file for file in documents.files_in(path)}
    read, known = set(), memory.sources()
    for name, file in files.items():
        try:
            passages = documents.read_file(file, name.removeprefix(f"{path}/"), speech_model, notify)
        except GenesisError as error:
            yield Ingested(name, skipped=error.message.splitlines()[0])
        else:
            read.add(redact(name))
            yield store(name, passages)
    for group in known:
        gone = group.name in files or not os.path.lexists(group.name)
        if gone and group.name not in read and Path(group.name).is_relative_to(path):
            yield store(group.name, [])
