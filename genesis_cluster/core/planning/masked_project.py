"""A project as a model sees it: no secret files, no history, and placeholders for the secrets in its code.

Files are masked whole, before anything is searched or cut out of them, since half a secret is not
recognised. Placeholders are turned back here and nowhere else, and only in edits to files.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby

from genesis_cluster.base.secrets.known_secrets import common_length
from genesis_cluster.base.secrets.placeholders import PLACEHOLDER, mask, secrets_in_code
from genesis_cluster.base.secrets.privacy import REDACTION, Secret
from genesis_cluster.core.planning.masking import Masking
from genesis_cluster.core.ports import Problem
from genesis_cluster.core.proposers.candidates import spliced
from genesis_cluster.core.proposers.rewrite.document import LARGEST_BYTES
from genesis_cluster.core.proposers.rewrite.replies import Unusable
from genesis_cluster.core.workspace.project_secrets import ProjectSecrets
from genesis_cluster.internal.search_pb2 import Edit
from genesis_cluster.internal.testing_pb2 import Acceptance
from genesis_cluster.v1.workspace_pb2 import History

NOT_SHOWN = b"# This file holds secrets, so it is not shown, and cannot be changed.\n"
SHORTEST_REMEMBERED = 8
SETTINGS = (".toml", ".ini", ".cfg", ".conf", ".yaml", ".yml", ".properties", "config.json", "settings.json")
MOST_SETTINGS = 200


class MaskedProject(Mapping[str, bytes]):
    """The files by path. The same `key` gives the same placeholders, also after a restart."""

    def __init__(self, files: Mapping[str, bytes], secrets: ProjectSecrets | Masking, key: bytes) -> None:
        self._files = files
        self._secrets = secrets
        self._key = key
        self._masked: dict[str, bytes | None] = {}
        """None for a file that holds no secret."""
        self._values: dict[str, str] = {}
        """By placeholder, for the files that have been read."""
        settings = (path for path in files if path.lower().endswith(SETTINGS))
        self._unread_settings = sorted(settings, key=lambda path: (path.count("/"), path))[:MOST_SETTINGS]

    def __getitem__(self, path: str) -> bytes:
        if path in self._secrets.files:
            return NOT_SHOWN
        content = self._files[path]
        if path not in self._masked:
            self._masked[path] = self._mask_file(content)
        return self._masked[path] or content

    def __contains__(self, path: object) -> bool:
        return path in self._files

    def __iter__(self) -> Iterator[str]:
        return iter(self._files)

    def __len__(self) -> int:
        return len(self._files)

    def problem(self, real: Problem) -> Problem:
        acceptance = Acceptance()
        acceptance.CopyFrom(real.acceptance)
        acceptance.frozen_paths.extend(sorted(self._secrets.files - set(acceptance.frozen_paths)))
        return replace(real, files=self, acceptance=acceptance, history=History())

    def mask_known(self, text: str) -> str:
        return mask(text, self._secrets.known.in_code(text), self._key)[0]

    def mask_output(self, text: str) -> str:
        """What a program printed may hold a secret from the code, without the name that marked it there."""
        self._read_settings()
        found = self._secrets_in(text)
        for value in list(self._values.values()):
            if len(value) >= SHORTEST_REMEMBERED and value in text:
                found += [Secret("value of code", *m.span()) for m in re.finditer(re.escape(value), text)]
        return mask(text, found, self._key)[0]

    def real_edits(self, edits: Sequence[Edit]) -> list[Edit]:
        """From edits to these files to edits to the real ones. Raises Unusable with the reason if not."""
        by_path = groupby(edits, key=lambda edit: edit.path)
        return [edit for path, group in by_path for edit in self._real_edits(path, list(group))]

    def _read_settings(self) -> None:
        """Programs print what they read from these, whether or not a model has been shown them."""
        settings, self._unread_settings = self._unread_settings, []
        for path in settings:
            self.get(path)

    def _real_edits(self, path: str, edits: list[Edit]) -> list[Edit]:
        if path in self._secrets.files:
            raise Unusable(f"{path} holds secrets, and may not be changed.")
        real, shown = self._files.get(path, b""), self.get(path, b"")
        if any(edit.deletes for edit in edits):
            return edits
        before, written = _decoded(real), _decoded(spliced(shown, edits))
        after = PLACEHOLDER.sub(lambda match: self._restored(match[0], before), written)
        for mark in (*PLACEHOLDER.findall(after), *REDACTION.findall(after)):
            if mark not in before:
                raise Unusable(
                    f"{mark} stands for a secret that cannot be written into {path}. Have the code get "
                    "the value from where it is kept, or copy a placeholder from a file exactly as it reads."
                )
        if shown == real and after == written:
            return edits
        whole = _difference(path, real, after.encode(errors="surrogateescape"))
        for edit in (edit for edit in edits if edit.HasField("executable")):
            whole.executable = edit.executable
        return [whole]

    def _restored(self, name: str, before: str) -> str:
        """A secret may move within the code, but one from a secret file must not spread through it."""
        value = self._values.get(name, name)
        return name if value not in before and self._secrets.known.in_code(value) else value

    def _mask_file(self, content: bytes) -> bytes | None:
        # No model is shown these.
        if len(content) > LARGEST_BYTES or b"\0" in content:
            return None
        text = _decoded(content)
        masked, values = mask(text, self._secrets_in(text), self._key)
        self._values.update(values)
        return masked.encode(errors="surrogateescape") if values else None

    def _secrets_in(self, text: str) -> list[Secret]:
        return [*self._secrets.known.in_code(text), *secrets_in_code(text)]


def _decoded(content: bytes) -> str:
    return content.decode(errors="surrogateescape")


def _difference(path: str, old: bytes, new: bytes) -> Edit:
    start = common_length(old, new)
    kept = common_length(old[start:][::-1], new[start:][::-1])
    return Edit(path=path, start=start, end=len(old) - kept, replacement=new[start : len(new) - kept])
