"""Finds the passages of a repository that match a message. Runs in the client, which has the files."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from genesis_cluster.base.secrets.known_secrets import KnownSecrets
from genesis_cluster.base.secrets.privacy import redact, replaced
from genesis_cluster.base.secrets.secret_files import is_secret_file
from genesis_cluster.core.workspace.listing import list_folder
from genesis_cluster.core.workspace.project_secrets import secrets_in_folder
from genesis_cluster.faculties.memory.ingestion.passages import passages_of
from genesis_cluster.faculties.memory.keywords import KeywordIndex, search_terms
from genesis_cluster.v1.chat_pb2 import ChatSource

MAX_FILE_BYTES = 256_000
MAX_BYTES = 20_000_000
CANDIDATES, MOST_PASSAGES, MOST_DEFINITIONS = 30, 4, 2
PASSAGE_CHARACTERS = 1200
# Of the message's keywords. Weight alone will not do: in a small project, its own words weigh little.
ENOUGH_WEIGHT, ENOUGH_WORDS = 0.25, 0.3
NEAR_THE_BEST = 0.6

_DEFINITION = re.compile(r"(?m)^[ \t]*(?:(?:async|export|pub) )*(?:def|class|function|func|fn|struct) (\w+)")


@dataclass(frozen=True)
class _Span:
    path: str
    first: int
    last: int
    defines: frozenset[str]


class Repository:
    def __init__(self, root: Path, concealed: Path, notify: Callable[[str], None]) -> None:
        self._root = root
        self._concealed = concealed
        self._notify_once = cache(notify)
        self._index = KeywordIndex()
        self._secrets = KnownSecrets()
        self._spans: list[_Span] = []
        self._indexed: dict[str, tuple[tuple[int, int], range]] = {}
        """By path: the file's time and size, and its rows."""

    def search(self, text: str) -> list[ChatSource]:
        self._refresh()
        terms, words = search_terms(text, is_query=True), set(re.findall(r"\w+", text))
        rows, scores = self._index.search(terms, CANDIDATES)
        spans = [self._spans[row] for row in rows]
        # A name is the one word that a question in another language shares with the code.
        found = {
            span: self._source(span) for span in [s for s in spans if s.defines & words][:MOST_DEFINITIONS]
        }
        for span, score in zip(spans[:MOST_PASSAGES], scores, strict=False):
            source = found.get(span) or self._source(span)
            shared = set(terms) & set(search_terms(f"{span.path} {source.text}"))
            enough = score >= ENOUGH_WEIGHT or len(shared) >= ENOUGH_WORDS * len(set(terms))
            if enough and score >= NEAR_THE_BEST * scores[0]:
                found[span] = source
        return list(found.values())[:MOST_PASSAGES]

    def _refresh(self) -> None:
        """Files change during a conversation, not least by its goals."""
        stamps = dict(self._stamps())
        self._secrets = secrets_in_folder(self._root, stamps)
        for path, (stamp, rows) in list(self._indexed.items()):
            if stamps.get(path) != stamp:
                del self._indexed[path]
                for row in rows:
                    self._index.remove(row)
        for path in sorted(stamps.keys() - self._indexed.keys()):
            first_row = len(self._spans)
            for passage in passages_of(self._read(path), path, markdown=path.endswith(".md")):
                numbers = [int(number) for number in re.findall(r"\d+", passage.place)]
                self._index.add(len(self._spans), search_terms(passage.text))
                self._spans.append(
                    _Span(path, numbers[0], numbers[-1], frozenset(_DEFINITION.findall(passage.text)))
                )
            self._indexed[path] = stamps[path], range(first_row, len(self._spans))

    def _stamps(self) -> Iterator[tuple[str, tuple[int, int]]]:
        paths = (entry.path for entry in list_folder(self._root, [self._concealed]) if entry.kept)
        total = 0
        # Those nearest the root say most about a project, should they not all fit.
        for path in sorted(filter(_is_for_reading, paths), key=lambda path: (path.count("/"), path)):
            with suppress(OSError):
                status = os.lstat(self._root / path)
                if status.st_size > MAX_FILE_BYTES or (self._root / path).is_symlink():
                    continue
                if (total := total + status.st_size) > MAX_BYTES:
                    self._notify_once(
                        f"only {MAX_BYTES // 10**6} MB of files are searched; --repo can name a part"
                    )
                    return
                yield path, (status.st_mtime_ns, status.st_size)

    def _read(self, path: str) -> str:
        try:
            content = (self._root / path).read_bytes()
        except OSError:
            return ""
        return "" if b"\0" in content else content.decode("utf-8-sig", "replace")

    def _source(self, span: _Span) -> ChatSource:
        # The whole file is redacted, since the passage may begin in the middle of a key.
        lines = redact(self._read(span.path), keep_lines=True).split("\n")[span.first - 1 : span.last]
        text = "\n".join(map(str.rstrip, lines))
        text = replaced(text, self._secrets.in_code(text))[:PASSAGE_CHARACTERS]
        return ChatSource(reference=f"{span.path}:{span.first}", text=text)


def _is_for_reading(path: str) -> bool:
    hidden = is_secret_file(path) or any(part.startswith(".") for part in path.split("/"))
    return path.isprintable() and not hidden and not path.endswith((".lock", "-lock.json", ".min.js"))
