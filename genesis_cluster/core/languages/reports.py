"""How a language's runners are made to report on each test, and what is read from that.

A reporter's files go into the box, where `bin/` comes first on the PATH. They append to one report. Code
under test can write there too, so all of it is read as untrusted text.
"""

import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from genesis_cluster.internal.testing_pb2 import Location, Need, Outcome, TestResult

SHARED_BOX_FILES = Path(__file__).with_name("box")
ROUND = re.compile(r"genesis-round (\d{1,6})$")
EXIT = re.compile(r"genesis-exit (\d{1,3})$")
"""`rounds.sh` prints these around each round."""
MOST_FRAMES = 30
MESSAGE_LENGTH = 2000

_PLACE = re.compile(r"((?:/|(?<![\w./@-]))[\w@.][\w ./@+~-]{0,300}?\.\w{1,4}):\[?(\d{1,7})")
COLOUR = re.compile(r"\x1b\[[\d;]*m")
ENDED_BY_TIMEOUT = (124, 137)


@dataclass(frozen=True)
class Selection:
    only: Sequence[str] | None = None
    """Ids of this language's tests. A reporter may run more."""
    skip: Sequence[str] = ()
    one_by_one: bool = False
    """So that a crash can be put down to a test."""


@dataclass
class Reading:
    started: bool = False
    """A runner did."""
    results: list[tuple[int, TestResult]] = field(default_factory=list)
    """Each with its round."""
    is_testing: bool = False
    """The report ends in the midst of tests, rather than of a build."""
    running: list[tuple[int, TestResult]] = field(default_factory=list)
    """The tests that had then begun and not ended, as far as the runner tells."""
    cut_short: bool = False
    """A process ended before all its tests had run."""
    errors: list[Location] = field(default_factory=list)
    """The compiler's."""
    output: str = ""
    """For people, where the runner's own went into the report."""

    def add(self, other: "Reading") -> None:
        self.started |= other.started
        self.results += other.results
        self.is_testing |= other.is_testing
        self.running += other.running
        self.cut_short |= other.cut_short
        self.errors += other.errors
        self.output += other.output


@dataclass(frozen=True)
class Paths:
    """Turns the paths that tools print into the repository's."""

    root: str
    files: Mapping[str, bytes]

    def relative(self, path: str) -> str:
        return "" if path == self.root else path.removeprefix(f"{self.root}/")

    def find(self, path: str, folder: str = "") -> str:
        """The file that `path` names from `folder` or one above it. Empty if there is none."""
        path = path.removeprefix("file://")
        while True:
            found = self.relative(posixpath.normpath(posixpath.join(folder, path)))
            if found in self.files:
                return found
            if not folder.strip("/"):
                return ""
            folder = posixpath.dirname(folder)

    def places(self, text: str, folder: str = "") -> list[Location]:
        """Those in the repository, in the order printed."""
        found = []
        for words, line in _PLACE.findall(text.replace("file://", " ").replace(f"{self.root}/", " /@/")):
            # A path may hold spaces, and so may the words before it.
            tails = [words, *(words[space.end() :] for space in re.finditer(" ", words))]
            paths = (self.find(t.removeprefix("/@/"), "" if t.startswith("/@/") else folder) for t in tails)
            if path := next(filter(None, paths), ""):
                found.append(Location(path=path, line=int(line)))
        return found

    def message(self, text: str) -> str:
        return COLOUR.sub("", text).replace(f"{self.root}/", "").strip()[:MESSAGE_LENGTH]


class Reporter(Protocol):
    name: str
    box_files: Path
    starts: re.Pattern[str]
    """Matches a command that ought to report."""

    def orders(self, selection: Selection, root: str) -> str:
        """The text of the file that tells the reporter's scripts what to run."""

    def variables(self, folder: Path, cache: Path | None, given: Mapping[str, str]) -> dict[str, str]:
        """`folder` holds the reporter's files, and `cache` what its language's prebuild made."""

    def wrap(self, command: str) -> str:
        return command

    def read(self, report: str, output: str, paths: Paths) -> Reading: ...


def lines_of(report: str) -> list[str]:
    """Unlike `splitlines`, this leaves whole a line of JSON that holds a separator such as U+0085."""
    return report.removesuffix("\n").split("\n") if report else []


def result_of(test: str, outcome: Outcome.ValueType, seconds: float = 0) -> TestResult:
    path = test.partition("::")[0]
    sane = seconds if 0 <= seconds < 1e9 else 0
    return TestResult(id=test[:2000], outcome=outcome, path="" if "*" in path else path, seconds=sane)


def unbuilt(pattern: str, message: str, errors: Sequence[Location], lacking: re.Pattern[str]) -> TestResult:
    """Stands for the tests of the files that match a pattern. `lacking` finds a package that is not here."""
    result = result_of(pattern, Outcome.OUTCOME_NOT_COLLECTED)
    result.message = message
    result.traceback.extend(errors[:1])
    if found := lacking.search(message):
        result.needs.add(kind=Need.KIND_PACKAGE, name=next(filter(None, found.groups()), "")[:500])
    return result


def interrupted(result: TestResult, code: int, last_words: str) -> TestResult:
    """For a test whose process ended while it ran."""
    if code in ENDED_BY_TIMEOUT:
        result.outcome, result.message = Outcome.OUTCOME_TIMED_OUT, "did not finish within its time limit"
    else:
        result.outcome = Outcome.OUTCOME_CRASHED
        result.message = f"{last_words}\nended its process, with exit code {code}".strip()
    return result
