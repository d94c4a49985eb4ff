"""The bugs of the packages benchmark: faults seeded into real releases, and bugs that releases had."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from random import Random

from pydantic import TypeAdapter

from benchmarks.mutants import Fault, draw_faults
from benchmarks.releases import Release

WITH_COVERAGE = ("pytest==8.3.4", "pytest-cov==6.0.0")

CACHETOOLS = Release("cachetools", "5.5.0", "src/cachetools/*.py", "unittest", requirements=())
INFLECTION = Release("inflection", "0.5.1", "inflection/*.py")
PARSE = Release("parse", "1.20.2", "parse.py", requirements=WITH_COVERAGE)
SEMVER = Release("semver", "3.0.2", "src/semver/*.py", requirements=WITH_COVERAGE)
SQLPARSE = Release("sqlparse", "0.5.1", "sqlparse/*.py")
TABULATE = Release("tabulate", "0.9.0", "tabulate/__init__.py")
TOOLZ = Release("toolz", "1.0.0", "toolz/[!_]*.py", "pytest --rootdir=. --doctest-modules toolz")

SEEDED = {CACHETOOLS: 3, INFLECTION: 2, PARSE: 3, SEMVER: 3, SQLPARSE: 3, TABULATE: 3, TOOLZ: 3}


@dataclass(frozen=True)
class Regression:
    release: Release
    fixed_in: str
    test: str
    """The id of the test that came with the fix, without parameters."""


REAL = [
    Regression(
        replace(INFLECTION, version="0.3.1", code="inflection.py"),
        "0.4.0",
        "test_inflection.py::test_titleize",
    ),
    Regression(
        replace(PARSE, version="1.20.0"),
        "1.20.1",
        "tests/test_parse.py::test_datetime_with_various_subsecond_precision",
    ),
    Regression(
        replace(SEMVER, version="2.10.0", code="semver.py", runner="pytest --rootdir=. test_semver.py"),
        "2.10.1",
        "test_semver.py::test_next_version_with_versioninfo",
    ),
    Regression(
        replace(SQLPARSE, version="0.5.0"),
        "0.5.1",
        "tests/test_format.py::test_strip_ws_removes_trailing_ws_in_groups",
    ),
    Regression(SQLPARSE, "0.5.2", "tests/test_format.py::TestFormat::test_strip_comments_preserves_hint"),
]


@dataclass(frozen=True)
class Bug:
    name: str
    kind: str
    """The mutation operator, or "real"."""
    release: Release
    changes: dict[str, bytes]
    """The faulty source file, or the next release's test file."""
    arguments: tuple[str, ...] = ()


def releases() -> list[Release]:
    return list(dict.fromkeys([*SEEDED, *(regression.release for regression in REAL)]))


def bugs_in(release: Release, seed: int) -> Iterator[Bug]:
    """The first call for a seed runs the release's suite to choose faults. Later ones read its choice."""
    for number, fault in enumerate(_faults(release, seed) if release in SEEDED else [], start=1):
        changes = {fault.path: fault.put_into(release.files[fault.path])}
        yield Bug(f"{release.repo.name}/{number}", fault.operator, release, changes)
    for regression in REAL:
        if regression.release == release:
            yield _real_bug(regression)


def _faults(release: Release, seed: int) -> list[Fault]:
    cache, codec = release.repo.with_name(f"{release.repo.name}-{seed}.json"), TypeAdapter(list[Fault])
    if not cache.exists():
        cache.write_bytes(codec.dump_json(_first_faults_that_fail(release, seed), indent=1))
    return codec.validate_json(cache.read_bytes())


def _first_faults_that_fail(release: Release, seed: int) -> list[Fault]:
    with release.changed({}):
        if (clean := release.run_suite()).returncode:
            raise SystemExit(f"{release.repo.name} fails its own tests:\n{clean.stdout}{clean.stderr}")
    sources = {
        path: content
        for path, content in release.files.items()
        if fnmatch(path, release.code) and "/tests/" not in path
    }
    drawn = draw_faults(sources, Random(f"{seed} {release.name}"))
    kept: list[Fault] = []
    while len(kept) < SEEDED[release]:
        fault = next(drawn)
        with release.changed({fault.path: fault.put_into(sources[fault.path])}):
            if fault not in kept and release.run_suite().returncode:
                kept.append(fault)
    return kept


def _real_bug(regression: Regression) -> Bug:
    release, path = regression.release, regression.test.partition("::")[0]
    later = replace(release, version=regression.fixed_in)
    later.download()
    changes = {path: later.files[path]}
    with release.changed(changes):
        failing = re.findall(r"^(?:FAILED|ERROR) ([^\s\[]+)", release.run_suite(["-rfE"]).stdout, re.M)
    if regression.test not in failing:
        raise SystemExit(f"{regression.test} does not fail on {release.repo.name}")
    # The next release's file may also test its other changes.
    others = tuple(f"--deselect={test}" for test in sorted(set(failing) - {regression.test}))
    return Bug(f"{release.repo.name}/real", "real", release, changes, others)
