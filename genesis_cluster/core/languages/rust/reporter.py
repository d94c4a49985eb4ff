"""Reads the output of `cargo test`. Its per-test JSON is not stable, so results are read from the text."""

import posixpath
import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from pydantic import BaseModel, ValidationError

from genesis_cluster.core.languages.reports import (
    EXIT,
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
from genesis_cluster.internal.testing_pb2 import Location, Outcome, TestResult

EVERY_FILE = "**/*.rs"
DOCTEST = "doctest "

_BINARY = re.compile(r"\s+(?:Running .*?([\w.-]+-[0-9a-f]{16})\b|Doc-tests \S+$)")
_BEGINS = re.compile(r"^running \d+ tests?$", re.MULTILINE)
_TEST = re.compile(r"^test (.+?)(?: - (?:should panic|compile fail|compile))? \.\.\. ", re.MULTILINE)
_ENDING = re.compile(r"(ok|FAILED|ignored)(?:, (.*))?$", re.MULTILINE)
_DOCTEST = re.compile(r"(.+?) - (?:(.*) )?\(line (\d{1,9})\)")
_FAILURE = re.compile(
    r"^---- (.+?) stdout ----\n(.*?)(?=^---- |^(?:failures|successes):$|\Z)", re.MULTILINE | re.DOTALL
)
_FAILED = re.compile(r"^failures:\n((?: {4}.+\n)+)\ntest result: FAILED", re.MULTILINE)
_PANIC = re.compile(r"^thread '.*'(?: \(\d+\))? panicked at (.*?):?\n", re.MULTILINE)
_SUMMARY = re.compile(r"^test result: (ok|FAILED)\.", re.MULTILINE)
_NOISE = re.compile(r"^note: run with `RUST_BACKTRACE.*\n?", re.MULTILINE)
_LACKING = re.compile(
    r"no matching package named `(.+?)`|failed to download `(.+?)`|failed to select a version for .*?`(.+?)`"
    r"|failed to get `(.+?)` as a dependency|failed to load manifest for dependency `(.+?)`"
)


class RustReporter(Reporter):
    name = "rust"
    box_files = Path(__file__).with_name("box")
    starts = re.compile(r"\bcargo (\+\S+ )?test\b")

    def orders(self, selection: Selection, root: str) -> str:
        """The scope, and then the arguments for the test binaries, one to a line."""
        chosen = [test.partition("::") for test in selection.only or ()]
        # rustdoc splits its filters at spaces, so doctests are chosen by their file.
        filters = {posixpath.basename(path) if DOCTEST in name else name for path, _, name in chosen}
        with_docs = any(DOCTEST in name for _, _, name in chosen)
        scope = "all" if selection.only is None else "docs" if with_docs else "some" if chosen else "none"
        skipped = [name for test in selection.skip if DOCTEST not in (name := test.partition("::")[2])]
        words = [*sorted(filters), *(f"--skip={name}" for name in skipped)]
        return "\n".join([scope, *words, *["--exact"] * bool(skipped), ""]) + (
            "--test-threads=1\n" if selection.one_by_one else ""
        )

    def variables(self, folder: Path, cache: Path | None, given: Mapping[str, str]) -> dict[str, str]:
        variables = {"CARGO_NET_OFFLINE": "true", "CARGO_TERM_COLOR": "never"}
        # Debug information doubles the time to link, and a panic names its place without it.
        variables |= {"CARGO_PROFILE_DEV_DEBUG": "0", "CARGO_PROFILE_TEST_DEBUG": "0"}
        return variables | ({"CARGO_TARGET_DIR": str(cache)} if cache else {})

    def read(self, report: str, output: str, paths: Paths) -> Reading:
        return _Reader(paths).read(report)


class _Target(BaseModel):
    src_path: str = ""


class _Span(BaseModel):
    file_name: str
    line_start: int
    is_primary: bool = True
    expansion: "_Expansion | None" = None


class _Expansion(BaseModel):
    span: _Span


class _Diagnostic(BaseModel):
    level: str
    rendered: str = ""
    spans: list[_Span] = []


class _Message(BaseModel):
    reason: str
    target: _Target = _Target()
    executable: str | None = None
    message: _Diagnostic | None = None


class _Reader:
    def __init__(self, paths: Paths) -> None:
        self._paths = paths
        self._reading = Reading()
        self._shown: list[str] = []
        self._start = ""
        self._roots: dict[str, str] = {}
        """The source file that each test binary was built from."""
        self._root = ""
        self._round = 0
        self._errors: list[str] = []
        self._before: list[str] = []
        """What cargo printed before any test binary."""
        self._binaries: list[tuple[str, list[str]]] = []
        """Each one's root, which is empty for doctests, and its output."""

    def read(self, report: str) -> Reading:
        for line in lines_of(report):
            if line.startswith("genesis-start "):
                self._reading.started, self._start = True, self._paths.relative(line.partition(" ")[2])
            elif found := ROUND.match(line):
                self._round = int(found[1])
            elif found := EXIT.match(line):
                self._end_round(int(found[1]))
            elif not (line.startswith('{"reason":') and self._take_message(line)):
                self._shown.append(line)
                if found := _BINARY.match(line):
                    self._root = self._roots.get(found[1], "") if found[1] else ""
                    self._binaries.append((self._root, []))
                elif not self._binaries and _BEGINS.match(line):
                    # The same binary, in another round.
                    self._binaries.append((self._root, [line]))
                else:
                    (self._binaries[-1][1] if self._binaries else self._before).append(line)
        self._end_round(None)
        self._reading.output = "\n".join([*self._shown, ""]) if self._shown else ""
        return self._reading

    def _take_message(self, line: str) -> bool:
        try:
            message = _Message.model_validate_json(line)
        except ValidationError:
            return False
        if message.executable:
            self._roots[posixpath.basename(message.executable)] = self._paths.find(message.target.src_path)
        if message.message and message.message.level == "error":
            self._errors.append(message.message.rendered)
            self._shown.append(message.message.rendered)
            for span in (span for span in message.message.spans if span.is_primary):
                while span.expansion:
                    span = span.expansion.span
                if (path := self._paths.find(span.file_name, self._start)) and 0 < span.line_start < 1 << 31:
                    self._reading.errors.append(Location(path=path, line=span.line_start))
        return True

    def _end_round(self, code: int | None) -> None:
        """`code` is None if cargo has not ended."""
        for number, (root, lines) in enumerate(self._binaries, start=1):
            self._read_binary(root, "\n".join(lines), code if number == len(self._binaries) else 1)
        said = "\n".join(dict.fromkeys(self._errors)) or "\n".join(self._before)
        # Anything else that stops cargo, such as a missing linker, is no fault of a test.
        if code and not self._binaries and (self._errors or _LACKING.search(said) or "Cargo.toml" in said):
            pattern = posixpath.join(self._start, EVERY_FILE)
            result = unbuilt(pattern, self._paths.message(said), self._reading.errors, _LACKING)
            self._reading.results.append((self._round, result))
        self._errors, self._before, self._binaries = [], [], []

    def _read_binary(self, root: str, text: str, code: int | None) -> None:
        failures = dict(_FAILURE.findall(text))
        listing = _FAILURE.sub("", text)
        failed = {line.strip() for names in _FAILED.findall(listing) for line in names.splitlines()}
        begun = list(_TEST.finditer(listing))
        ids = self._ids(root, [each[1] for each in begun])
        is_whole = len(_SUMMARY.findall(listing)) >= len(_BEGINS.findall(listing))
        for each, following in zip(begun, [*begun[1:], None], strict=False):
            rest = listing[each.end() : following.start() if following else None]
            result = result_of(ids[each[1]], Outcome.OUTCOME_PASSED)
            # What a test's child process prints comes between its name and its result.
            if (
                ending := _ENDING.match(rest)
                or [None, *_ENDING.finditer(rest.partition("\ntest result")[0])][-1]
            ):
                if each[1] in failed if is_whole else ending[1] == "FAILED":
                    self._describe(result, failures.get(each[1]) or rest[: ending.start()])
                elif ending[1] == "ignored":
                    result.outcome, result.message = Outcome.OUTCOME_SKIPPED, ending[2] or "ignored"
            elif code is None:
                self._reading.running.append((self._round, result))
                continue
            else:
                interrupted(result, code, self._paths.message(rest.partition("\nerror: ")[0]))
            self._reading.results.append((self._round, result))
        self._reading.is_testing |= not is_whole and code is None
        self._reading.cut_short |= not is_whole and code is not None

    def _describe(self, result: TestResult, printed: str) -> None:
        result.outcome = Outcome.OUTCOME_FAILED
        if panic := _PANIC.search(printed):
            # The panic first, and then what the test printed before it.
            printed = f"{printed[panic.end() :].strip()}\n{printed[: panic.start()]}"
        result.message = self._paths.message(_NOISE.sub("", printed))
        folder = posixpath.dirname(result.path)
        is_doctest = DOCTEST in result.id
        result.traceback.extend(self._paths.places(panic[1], folder)[:1] if panic and not is_doctest else [])

    def _ids(self, root: str, names: list[str]) -> dict[str, str]:
        if root:
            return {name: f"{self._file_of(root, name)}::{name}" for name in names}
        # A doctest is named by its line, which any edit moves. Here it is named by its item instead.
        ids, seen = {name: f"{self._start or '.'}::{name}" for name in names}, Counter[str]()
        for found in sorted(filter(None, map(_DOCTEST.fullmatch, names)), key=lambda each: int(each[3])):
            path = self._paths.find(found[1], self._start) or found[1]
            test = f"{path}::{DOCTEST}{found[2] or 'of the crate'}"
            seen[test] += 1
            ids[found[0]] = test + (f"#{seen[test]}" if seen[test] > 1 else "")
        return ids

    def _file_of(self, root: str, name: str) -> str:
        """That of the innermost module which has a file of its own."""
        modules = name.split("::")[:-1]
        for depth in range(len(modules), 0, -1):
            stem = posixpath.join(posixpath.dirname(root), *modules[:depth])
            if found := next((p for p in (f"{stem}.rs", f"{stem}/mod.rs") if p in self._paths.files), None):
                return found
        return root
