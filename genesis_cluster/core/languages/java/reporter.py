"""Reads the JUnit XML that Maven's Surefire and Gradle write."""

import posixpath
import re
import shlex
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from xml.etree import ElementTree

from genesis_cluster.core.languages.junit import cases_in, seconds_of
from genesis_cluster.core.languages.reports import (
    MOST_FRAMES,
    Paths,
    Reading,
    Reporter,
    Selection,
    result_of,
    unbuilt,
)
from genesis_cluster.internal.testing_pb2 import Location, Outcome, TestResult

EVERY_FILE = "**/*.java"

_PART = re.compile(r"^genesis-(round|file|exit) (.*)\n?", re.MULTILINE)
_ERROR = re.compile(r"^(?:\[ERROR\] (.*\.java:\[\d+,\d+\] .*)|(.*\.java:\d+: error: .*))", re.MULTILINE)
_FRAME = re.compile(r"^\s*at (?:\S*/)?([\w.$]+)\.[\w$<>]+\(\w+\.java:(\d{1,7})\)", re.MULTILINE)
_LACKING = re.compile(
    r"(?:artifact|No cached version of) ([\w.-]+:[\w.:-]+) (?:has not been downloaded|available)"
)
_RAN = re.compile(r"Scanning for projects|BUILD (SUCCESSFUL|FAILED)")
_STANDS_FOR_THE_CLASS = ("", "initializationError", "classMethod", "executionError")
_MAVEN_OPTIONS = (
    # Without the user's mirrors, Maven would refuse the files that it downloaded from them.
    "-Daether.enhancedLocalRepository.trackingFilename=none",
    "-Dmaven.test.failure.ignore=true -Dsurefire.failIfNoSpecifiedTests=false -DfailIfNoTests=false",
    "-DtrimStackTrace=false",
    # Maven starts sooner without the optimising compiler, and its frames are then larger.
    "-XX:TieredStopAtLevel=1 -Xss16m",
)


class JavaReporter(Reporter):
    name = "java"
    box_files = Path(__file__).with_name("box")
    starts = re.compile(r"\b(mvnw?|gradlew?) ")

    def orders(self, selection: Selection, root: str) -> str:
        """The classes to run, with those nested in them. An empty line stands for all."""
        if selection.only is None:
            return "\n"
        classes = {
            posixpath.basename(test.partition("::")[0]).removesuffix(".java") for test in selection.only
        }
        return ",".join(f"{name}*" for name in sorted(classes or {"NoSuchTest"})) + "\n"

    def variables(self, folder: Path, cache: Path | None, given: Mapping[str, str]) -> dict[str, str]:
        options = " ".join([*_MAVEN_OPTIONS, given.get("MAVEN_OPTS", "")])
        return {"GENESIS_JAVA": str(folder), "MAVEN_OPTS": options}

    def wrap(self, command: str) -> str:
        """A wrapper script finds its program without the PATH, so the whole command is run in each round."""
        if not self.starts.search(command):
            return command
        scripts = " ".join(f'sh "$GENESIS_JAVA/{name}.sh"' for name in ("homes", "rounds", "tests"))
        return f'{scripts} "${{BASH:-sh}}" -c {shlex.quote(command)}'

    def read(self, report: str, output: str, paths: Paths) -> Reading:
        reading, classes = Reading(started=bool(_RAN.search(output))), _Classes(paths)
        number, seen, failed = 0, Counter[str](), False
        _, *parts = _PART.split(report)
        for kind, value, text in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
            if kind == "round" and value.isdecimal() and len(value) < 7:
                number, seen = int(value), Counter()
            failed |= kind == "exit" and value != "0"
            for result in _results(text, value.removeprefix("./"), classes, paths) if kind == "file" else ():
                seen[result.id] += 1
                result.id += f"#{seen[result.id]}" if seen[result.id] > 1 else ""
                reading.results.append((number, result))
        errors = "\n".join(dict.fromkeys("".join(found) for found in _ERROR.findall(output)))
        lacking = _LACKING.search(output)
        if failed and (errors or lacking):
            reading.errors = paths.places(errors)
            message = paths.message(errors or (lacking[0] if lacking else ""))
            reading.results.append((0, unbuilt(EVERY_FILE, message, reading.errors, _LACKING)))
        reading.started |= bool(reading.results)
        return reading


class _Classes:
    def __init__(self, paths: Paths) -> None:
        self._by_name: dict[str, list[str]] = {}
        for path in (path for path in paths.files if path.endswith(".java")):
            self._by_name.setdefault(posixpath.basename(path).removesuffix(".java"), []).append(path)

    def file_of(self, name: str, near: str) -> str:
        """Two modules may have a class of one name, so the one `near` its report is taken."""
        outer = name.partition("$")[0]
        namesakes = self._by_name.get(outer.rpartition(".")[2], ())
        fitting = [path for path in namesakes if f"/{path}".endswith(f"/{outer.replace('.', '/')}.java")]
        return max(fitting, key=lambda path: len(posixpath.commonprefix([path, near])), default="")


def _results(document: str, report: str, classes: _Classes, paths: Paths) -> Iterator[TestResult]:
    # A case's class may be a display name. The report's file is named after the real one.
    reported = posixpath.basename(report).removeprefix("TEST-").removesuffix(".xml").replace("#24", "$")
    for _, case in cases_in(document.strip().encode()):
        owner = next(
            (each for each in (case.get("classname", ""), reported) if classes.file_of(each, report)), ""
        )
        name = case.get("name", "").removesuffix("()")
        is_class = name in (*_STANDS_FOR_THE_CLASS, owner)
        place = classes.file_of(owner, report) or f"{reported.replace('.', '/')}.java"
        test = "::".join([place, *owner.split("$")[1:], *([] if is_class else [name])])
        result = result_of(test, Outcome.OUTCOME_PASSED, seconds_of(case))
        if (skipped := case.find("skipped")) is not None:
            result.outcome, result.message = (
                Outcome.OUTCOME_SKIPPED,
                paths.message(skipped.get("message", "")),
            )
        for problem in (child for child in case if child.tag in ("failure", "error")):
            result.outcome = Outcome.OUTCOME_NOT_COLLECTED if is_class else Outcome.OUTCOME_FAILED
            _describe(result, problem, classes, paths)
        yield result


def _describe(result: TestResult, problem: ElementTree.Element, classes: _Classes, paths: Paths) -> None:
    trace = problem.text or problem.get("message", "")
    said = [line for line in trace.splitlines() if not re.match(r"\s*(at |\.\.\. \d+ more)", line)]
    result.message = paths.message(re.sub(r"^(\w+\.)+(?=[A-Z])", "", "\n".join(said).strip()))
    frames = ((classes.file_of(owner, result.path), int(line)) for owner, line in _FRAME.findall(trace))
    result.traceback.extend(
        [Location(path=path, line=line) for path, line in frames if path][:MOST_FRAMES][::-1]
    )
