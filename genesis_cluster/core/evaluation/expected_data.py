"""Tells data that tests compare results with from data that the code works on, outside the test folders."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

from genesis_cluster.core.evaluation.frozen import CODE
from genesis_cluster.core.evaluation.layout import Layout
from genesis_cluster.internal.testing_pb2 import TestReport

_LOOKS_EXPECTED = re.compile(
    r"(?i)(?<![a-z])(expected|golden|approved|snapshots?|baselines?|fixtures?|answers?)(?![a-z])"
    r"|\.(out|output|stdout|stderr|ok|want|ref|exp)$"
)
_EXPECTED_MODULE = re.compile(r"(?i)(.*/)?[^/]*(expect(ed|ations)|golden)[^/]*")


def looks_expected(path: str) -> bool:
    return bool(_LOOKS_EXPECTED.search(path))


@dataclass(frozen=True)
class DataReaders:
    files: Mapping[str, bytes]
    layout: Layout
    report: TestReport
    """A run in which the changed data files were watched."""

    def is_for_tests(self, path: str) -> bool:
        if CODE.fullmatch(path):
            stem = re.compile(rb"\b%s\b" % re.escape(PurePosixPath(path).stem.encode()))
            is_table = _EXPECTED_MODULE.fullmatch(path) and self._any_has(self._tests, stem)
            return bool(is_table) and not self._any_has(self._sources - {path}, stem)
        readers = {read.reader for read in self.report.reads if read.path == path}
        if readers and readers.isdisjoint(self._sources):
            return True
        packages = {PurePosixPath(reader).parent for reader in readers & self._sources if "/" in reader}
        if not packages.isdisjoint(PurePosixPath(path).parents):
            return False
        # The source may only read what a test hands it, and another program's reads are not seen.
        name = _quoted(PurePosixPath(path))
        return self._any_has(self._tests, name) and not self._any_has(self._sources, name)

    @cached_property
    def _tests(self) -> set[str]:
        code = filter(CODE.fullmatch, self.files)
        return {p for p in code if p.endswith("conftest.py") or self.layout.is_test(p, self.files[p])}

    @cached_property
    def _sources(self) -> set[str]:
        """The code under test. Python that the run never loaded, such as setup.py, is not."""
        loaded = set(self.report.loaded)
        code = (path for path in filter(CODE.fullmatch, self.files) if path not in self._tests)
        return {path for path in code if path in loaded or not (loaded and path.endswith(".py"))}

    def _any_has(self, paths: Collection[str], pattern: re.Pattern[bytes]) -> bool:
        return any(pattern.search(self.files[path]) for path in paths)


def _quoted(path: PurePosixPath) -> re.Pattern[bytes]:
    """Matches a string literal that names the file or its folder."""
    names = filter(None, (path.name, path.parent.name))
    return re.compile(rb"""["'`/](%s)["'`/]""" % b"|".join(re.escape(name.encode()) for name in names))
