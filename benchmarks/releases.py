"""A package's source archive from PyPI, unpacked and installed in a virtualenv of its own."""

import os
import shlex
import subprocess
import sys
import tarfile
import venv
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

DOWNLOADS = Path(__file__).with_name("downloads")
SUITE_SECONDS = 60
SUITE_KILOBYTES = 2 << 20


@dataclass(frozen=True)
class Release:
    name: str
    version: str
    code: str
    """A glob for the files that a fault may go into."""
    runner: str = "pytest --rootdir=."
    requirements: Sequence[str] = ("pytest==8.3.4",)

    @property
    def repo(self) -> Path:
        return DOWNLOADS / f"{self.name}-{self.version}"

    @cached_property
    def files(self) -> dict[str, bytes]:
        archive = DOWNLOADS / f"{self.repo.name}.tar.gz"
        with tarfile.open(archive) as tar:
            members = ((member.name.partition("/")[2], tar.extractfile(member)) for member in tar)
            return {path: file.read() for path, file in members if file}

    def download(self) -> None:
        DOWNLOADS.mkdir(exist_ok=True)
        # Otherwise a package without pytest settings would find Genesis's, further up.
        (DOWNLOADS / "pytest.ini").touch()
        if not (DOWNLOADS / f"{self.repo.name}.tar.gz").exists():
            pin = f"{self.name}=={self.version}"
            _pip("download", "--no-deps", "--no-binary", self.name, "--dest", str(DOWNLOADS), pin)

    def install(self) -> None:
        """Editable, as its developers have it."""
        self.download()
        self._write(self.files)
        venv.create(self.repo / ".venv", symlinks=True)
        _pip("--python", str(self.repo / ".venv"), "install", "-e", str(self.repo), *self.requirements)

    @contextmanager
    def changed(self, changes: Mapping[str, bytes]) -> Iterator[None]:
        """In place, because an editable install points at this one folder."""
        self._write({**self.files, **changes})
        try:
            yield
        finally:
            for path in changes:
                (self.repo / path).unlink(missing_ok=True)
            self._write(self.files)

    def command(self, arguments: Sequence[str] = ()) -> str:
        return f".venv/bin/python -m {self.runner} {shlex.join(arguments)}".strip()

    def run_suite(self, arguments: Sequence[str] = ()) -> subprocess.CompletedProcess[str]:
        """Outside Genesis. A fault may loop or allocate for ever, so time and memory are capped."""
        script = f"ulimit -v {SUITE_KILOBYTES}; timeout -s KILL {SUITE_SECONDS} {self.command(arguments)}"
        variables = os.environ | {"PYTHONDONTWRITEBYTECODE": "1", "PYTHONHASHSEED": "0"}
        return subprocess.run(
            script, shell=True, cwd=self.repo, env=variables, capture_output=True, errors="replace"
        )

    def _write(self, files: Mapping[str, bytes]) -> None:
        for path, content in files.items():
            (self.repo / path).parent.mkdir(parents=True, exist_ok=True)
            (self.repo / path).write_bytes(content)


def _pip(*arguments: str) -> None:
    subprocess.run([sys.executable, "-m", "pip", "--quiet", *arguments], check=True)
