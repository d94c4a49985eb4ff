"""An experiment in one zip file: its record as JSON, and each blob under its SHA-256.

A bundle is untrusted. Nothing is ever extracted by name, and everything is checked before any of it is used.
"""

import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from google.protobuf import json_format
from google.protobuf.message import DecodeError

from genesis_cluster.core.workspace.snapshot import MAX_FILE_BYTES, digest
from genesis_cluster.core.workspace.trees import check_snapshot
from genesis_cluster.errors import InputError
from genesis_cluster.faculties.experiments.admission import blobs_of, check_spec, portable, snapshots_of
from genesis_cluster.v1.experiment_pb2 import Experiment
from genesis_cluster.v1.workspace_pb2 import Snapshot

FORMAT = 1
MOST_BYTES = 1 << 30
"""Of the file, of its members unpacked, and of any one snapshot laid out."""
MOST_MEMBERS = 250_000
MANIFEST, SEAL = "experiment.json", "experiment.sha256"
_BLOB = re.compile(r"blobs/[0-9a-f]{64}")
_SEAL = re.compile(rb"genesis-bundle (\d{1,6}) ([0-9a-f]{64})\s*")
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, ValueError, OSError)


def write_bundle(path: Path, experiment: Experiment, blobs: Iterable[bytes]) -> None:
    shared = Experiment.FromString(experiment.SerializeToString())
    for task in shared.spec.tasks:
        task.workspace.environment.CopyFrom(portable(task.workspace.environment))
    for endpoint in (*shared.spec.models.endpoints, shared.spec.models.larger):
        endpoint.ClearField("base_url")
        endpoint.ClearField("weights_path")
    manifest = json_format.MessageToJson(shared, preserving_proto_field_name=True).encode()
    draft = path.with_name(f".{path.name}.part")
    try:
        with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(SEAL, f"genesis-bundle {FORMAT} {digest(manifest)}\n")
            archive.writestr(MANIFEST, manifest)
            for name, content in _distinct(blobs):
                archive.writestr(f"blobs/{name}", content)
            if sum(member.file_size for member in archive.infolist()) > MOST_BYTES:
                raise InputError(
                    "too_large", f"the bundle would hold over {MOST_BYTES >> 20:,} MB\nUse smaller tasks."
                )
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def is_bundle(path: Path) -> bool:
    with suppress(*_DAMAGE), zipfile.ZipFile(path) as archive:
        return SEAL in archive.namelist()
    return False


def _distinct(blobs: Iterable[bytes]) -> Iterator[tuple[str, bytes]]:
    seen = set()
    for content in blobs:
        if (name := digest(content)) not in seen:
            seen.add(name)
            yield name, content


class Bundle:
    def __init__(self, path: Path, archive: zipfile.ZipFile) -> None:
        self._path = path
        self._archive = archive
        self._check_members()
        self.experiment = self._read_manifest()
        spec, trials = self.experiment.spec, self.experiment.trials
        if not trials or not all(task.hash for task in spec.tasks):
            raise _refusal(path, "it has no trials, or a task without a hash")
        check_spec(spec, trials)
        self.digests = blobs_of(spec, trials, self._snapshot)
        sizes = {name: len(self.blob(name)) for name in self.digests}
        for snapshot in map(self._snapshot, snapshots_of(spec)):
            # One small blob could be listed under a great many paths.
            if sum(sizes[file.digest] + 4096 for file in snapshot.files) > MOST_BYTES:
                raise _refusal(path, f"a repository in it holds over {MOST_BYTES >> 20:,} MB")

    def blob(self, name: str) -> bytes:
        if digest(content := self._member(f"blobs/{name}")) != name:
            raise _refusal(self._path, f"blob {name} does not match its hash")
        return content

    def _check_members(self) -> None:
        members = self._archive.infolist()
        if len(members) > MOST_MEMBERS or sum(member.file_size for member in members) > MOST_BYTES:
            raise _refusal(self._path, f"it holds over {MOST_MEMBERS:,} files or {MOST_BYTES >> 20:,} MB")
        for member in members:
            name = member.filename
            if name not in (MANIFEST, SEAL, "blobs/") and not _BLOB.fullmatch(name):
                raise _refusal(self._path, f"{name[:100]!r} has no place in a bundle")
            # The other methods cannot be stopped at the size that a member declares.
            if member.file_size > MAX_FILE_BYTES or member.compress_type not in (
                zipfile.ZIP_STORED,
                zipfile.ZIP_DEFLATED,
            ):
                raise _refusal(self._path, f"{name} is over {MAX_FILE_BYTES >> 20} MB, or is not deflated")

    def _read_manifest(self) -> Experiment:
        if not (seal := _SEAL.fullmatch(self._member(SEAL))):
            raise _refusal(self._path, f"{SEAL} is not valid")
        if int(seal[1]) != FORMAT:
            raise InputError(
                "newer_format", f"{self._path} has format {int(seal[1])}, not {FORMAT}\nUpgrade Genesis."
            )
        if digest(manifest := self._member(MANIFEST)).encode() != seal[2]:
            raise _refusal(self._path, f"{MANIFEST} does not match its hash")
        try:
            return json_format.Parse(manifest, Experiment(), ignore_unknown_fields=True)
        except (json_format.ParseError, ValueError, RecursionError) as error:
            raise _refusal(self._path, f"{MANIFEST} is not an experiment: {error!s:.200}") from None

    def _snapshot(self, name: str) -> Snapshot:
        try:
            snapshot = Snapshot.FromString(self.blob(name))
        except DecodeError:
            raise _refusal(self._path, f"blob {name} is not a snapshot") from None
        check_snapshot(snapshot)
        return snapshot

    def _member(self, name: str) -> bytes:
        try:
            with self._archive.open(name) as member:
                return member.read(MAX_FILE_BYTES + 1)
        except KeyError:
            raise _refusal(self._path, f"it lacks {name[:100]}") from None
        except _DAMAGE as error:
            raise _refusal(self._path, f"{name} is damaged: {error}") from None


@contextmanager
def open_bundle(path: Path) -> Iterator[Bundle]:
    try:
        if path.stat().st_size > MOST_BYTES or not path.is_file():
            raise _refusal(path, f"it is not a file of at most {MOST_BYTES >> 20:,} MB")
        archive = zipfile.ZipFile(path)
    except _DAMAGE as error:
        raise _refusal(path, getattr(error, "strerror", None) or str(error)) from None
    with archive:
        yield Bundle(path, archive)


def _refusal(path: Path, problem: str) -> InputError:
    return InputError(
        "bad_bundle", f"{path} cannot be replayed: {problem}\nName a file from `genesis experiment export`."
    )
