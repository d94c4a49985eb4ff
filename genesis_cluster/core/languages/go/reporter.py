"""Reads the events of `go test -json`."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from pydantic import BaseModel, ValidationError

from genesis_cluster.core.languages.reports import (
    ENDED_BY_TIMEOUT,
    EXIT,
    MOST_FRAMES,
    ROUND,
    Paths,
    Reading,
    Reporter,
    Selection,
    interrupted,
    lines_of,
    result_of,
    unbuilt,
)
from genesis_cluster.internal.testing_pb2 import Outcome, TestResult

_OUTCOMES = {"pass": Outcome.OUTCOME_PASSED, "fail": Outcome.OUTCOME_FAILED, "skip": Outcome.OUTCOME_SKIPPED}
_FRAMING = re.compile(r"\s*(=== (RUN|PAUSE|CONT|NAME)|--- (PASS|FAIL|SKIP):|(PASS|FAIL)$|exit status \d+$)")
_SECONDS = re.compile(r"\((\d+\.\d+)s\)$")
_CRASH = re.compile(r"^(panic|fatal error): .*", re.MULTILINE)
_UNBUILT = re.compile(r"FAIL\s+(\S+) \[(?:build|setup) failed\]")
_MODULE = re.compile(rb'^module\s+"?([^\s"]+)', re.MULTILINE)
_DECLARES = re.compile(rb"^func\s+((?:Test|Fuzz|Example)[\w\x80-\xff]*)\s*\(", re.MULTILINE)
_LACKING = re.compile(
    r"(?:go\.sum entry for|cannot find) module providing package ([^\s:;]+)"
    r"|(\S+@\S+): (?:module lookup disabled by GOPROXY|missing go\.sum entry)"
    r"|replacement directory (\S+) does not exist|reading (\S+)/go\.mod: open "
    r"|module lookup disabled by GOPROXY"
)


class GoReporter(Reporter):
    name = "go"
    box_files = Path(__file__).with_name("box")
    starts = re.compile(r"\bgo test\b")

    def orders(self, selection: Selection, root: str) -> str:
        """The scope, and then a line for each package: its folder, the tests to run, and those to skip."""
        chosen, skipped = (_by_package(tests, root) for tests in (selection.only or (), selection.skip))
        scope = "all" if selection.only is None else "some" if chosen else "none"
        packages = chosen or (skipped if scope == "all" else {})
        lines = [f"{each}\t{chosen.get(each, '-')}\t{skipped.get(each, '-')}" for each in packages]
        return "\n".join([scope, *lines, ""])

    def variables(self, folder: Path, cache: Path | None, given: Mapping[str, str]) -> dict[str, str]:
        # The last keeps each new home from starting a process that would upload telemetry.
        variables = {"GENESIS_GO": str(folder), "GOPROXY": "off", "GO_TELEMETRY_CHILD": "2"}
        return variables | ({"GOCACHE": str(cache)} if cache else {})

    def read(self, report: str, output: str, paths: Paths) -> Reading:
        return _Reader(paths).read(report)


def _by_package(tests: Sequence[str], root: str) -> dict[str, str]:
    names: defaultdict[str, set[str]] = defaultdict(set)
    for path, _, name in (test.partition("::") for test in tests):
        if name:
            names[posixpath.normpath(posixpath.join(root, path, ".."))].add(name.partition("/")[0])
    return {package: f"^({'|'.join(sorted(each))})$" for package, each in names.items()}


class _Event(BaseModel):
    Action: str
    Package: str = ""
    Test: str = ""
    Output: str = ""
    Elapsed: float = 0


@dataclass
class _Round:
    """One run of a package's test binary."""

    number: int = 0
    running: dict[str, bool] = field(default_factory=dict)
    """Each is False while it waits for its turn to run in parallel."""
    ended: dict[str, tuple[Outcome.ValueType, float]] = field(default_factory=dict)
    printed: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))


class _Reader:
    def __init__(self, paths: Paths) -> None:
        self._paths = paths
        self._reading = Reading()
        self._rounds: dict[str, _Round] = {}
        self._start = ""
        self._compiler: list[str] = []
        self._shown: list[str] = []
        self._files: dict[str, dict[str, str]] = {}

    def read(self, report: str) -> Reading:
        for line in lines_of(report):
            if line.startswith("genesis-start "):
                self._start = self._paths.relative(line.partition(" ")[2])
                self._reading.started, self._compiler = True, []
                continue
            try:
                event = _Event.model_validate_json(line)
            except ValidationError:
                event = _Event(Action="build-output", Output=f"{line}\n")
            self._apply(event)
        for package, current in self._rounds.items():
            self._reading.is_testing = True
            self._report(package, current)
            running = [name for name, is_active in current.running.items() if is_active]
            self._reading.running += [(current.number, self._result(package, name)) for name in running]
        self._reading.output = "".join(self._shown)
        return self._reading

    def _apply(self, event: _Event) -> None:
        package, text = event.Package, event.Output.rstrip("\n")
        if found := ROUND.search(text):
            self._rounds[package] = _Round(int(found[1]))
        elif found := EXIT.search(text):
            self._end(package, self._rounds.pop(package, _Round()), int(found[1]))
        elif not event.Test and (found := _UNBUILT.match(text)):
            self._shown.append(event.Output)
            self._unbuilt(found[1])
        elif event.Action == "build-output":
            self._compiler.append(event.Output)
            self._shown.append(event.Output)
        elif event.Action == "output" and not _FRAMING.match(text) and package not in self._rounds:
            self._shown.append(event.Output)
        elif event.Action == "run" or package in self._rounds:
            self._in_round(event, self._rounds.setdefault(package, _Round()))
        if event.Action in _OUTCOMES and not event.Test and package in self._rounds:
            # The command has an -exec of its own, so nothing marked the round.
            self._end(package, self._rounds.pop(package), event.Action == "fail")

    def _in_round(self, event: _Event, current: _Round) -> None:
        if event.Action in ("run", "cont", "pause"):
            current.running[event.Test] = event.Action != "pause"
        elif event.Test in current.running and event.Action in _OUTCOMES:
            del current.running[event.Test]
            current.ended[event.Test] = _OUTCOMES[event.Action], event.Elapsed
        elif event.Test in current.running and event.Output.lstrip().startswith(f"--- FAIL: {event.Test} "):
            # After a panic, the event for this comes only once the round has ended.
            seconds = _SECONDS.search(event.Output)
            del current.running[event.Test]
            current.ended[event.Test] = Outcome.OUTCOME_FAILED, float(seconds[1]) if seconds else 0
        elif event.Output.strip() and not _FRAMING.match(event.Output):
            current.printed[event.Test].append(event.Output)

    def _end(self, package: str, current: _Round, code: int) -> None:
        printed = "".join(line for lines in current.printed.values() for line in lines)
        crash = _CRASH.search(printed) if code else None
        last_words = printed[crash.start() :] if crash else printed[-1000:]
        self._report(package, current)
        blamed = [name for name, is_active in current.running.items() if is_active]
        for name in blamed:
            result = interrupted(self._result(package, name), code, self._paths.message(last_words)[:1500])
            self._add_frames(result, last_words, package)
            self._reading.results.append((current.number, result))
        self._reading.cut_short |= bool(current.running or (crash and current.ended))
        if code and code not in ENDED_BY_TIMEOUT and not (current.ended or current.running):
            folder = self._folder(package)
            places = self._paths.places(last_words, folder)
            result = unbuilt(
                posixpath.join(folder, "*.go"), self._paths.message(last_words), places, _LACKING
            )
            self._reading.results.append((current.number, result))

    def _report(self, package: str, current: _Round) -> None:
        failed = [name for name, (outcome, _) in current.ended.items() if outcome == Outcome.OUTCOME_FAILED]
        for name, (outcome, seconds) in current.ended.items():
            result = self._result(package, name, outcome, seconds)
            if outcome != Outcome.OUTCOME_PASSED:
                # A panic in a subtest is printed under its parent, and a parent fails with its subtests.
                kin = [n for n in failed if n.startswith(f"{name}/") or name.startswith(f"{n}/")]
                texts = ("".join(current.printed[each]) for each in (name, *kin))
                text = next(filter(None, texts), "")
                result.message = self._paths.message(re.sub(r"(?m)^ {4,8}", "", text))
                self._add_frames(result, text, package)
                self._shown.append(f"--- {name}\n{text}" if name in failed else "")
            self._reading.results.append((current.number, result))

    def _add_frames(self, result: TestResult, text: str, package: str) -> None:
        crash = _CRASH.search(text)
        places = self._paths.places(text[crash.start() :] if crash else text, self._folder(package))
        result.traceback.extend(places[:MOST_FRAMES][::-1] if crash else places[:1])

    def _unbuilt(self, package: str) -> None:
        folder = self._folder(package)
        lines = [line for line in "".join(self._compiler).splitlines() if not line.startswith("# ")]
        placed = [(line, self._paths.places(line, self._start)[:1]) for line in lines]
        self._reading.errors += [place for _, places in placed for place in places]
        # Its own errors first. It may also fail for those of a package that it imports.
        placed.sort(key=lambda each: not any(posixpath.dirname(at.path) == folder for at in each[1]))
        message = self._paths.message("\n".join(line.removeprefix("./") for line, _ in placed))
        errors = [place for _, places in placed for place in places]
        self._reading.results.append((0, unbuilt(posixpath.join(folder, "*.go"), message, errors, _LACKING)))

    def _result(
        self,
        package: str,
        name: str,
        outcome: Outcome.ValueType = Outcome.OUTCOME_CRASHED,
        seconds: float = 0,
    ) -> TestResult:
        folder, files = self._folder(package), self._paths.files
        if folder not in self._files:
            paths = (p for p in files if p.endswith("_test.go") and posixpath.dirname(p) == folder)
            declared = ((found, path) for path in paths for found in _DECLARES.findall(files[path]))
            self._files[folder] = {found.decode(errors="replace"): path for found, path in declared}
        path = self._files[folder].get(name.partition("/")[0], posixpath.join(folder, "_test.go"))
        return result_of(f"{path}::{name}", outcome, seconds)

    def _folder(self, package: str) -> str:
        for module, folder in self._modules:
            if f"{package}/".startswith(f"{module}/"):
                return posixpath.join(folder, package[len(module) + 1 :]).rstrip("/")
        return self._start

    @cached_property
    def _modules(self) -> list[tuple[str, str]]:
        """Each one's name and folder, the longest name first."""
        files = self._paths.files
        named = ((_MODULE.search(files[p]), p) for p in files if posixpath.basename(p) == "go.mod")
        found = [(name[1].decode(errors="replace"), posixpath.dirname(path)) for name, path in named if name]
        return sorted(found, key=lambda each: (-len(each[0]), each[1] != self._start))
