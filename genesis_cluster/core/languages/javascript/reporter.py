"""Reads the events that the scripts in box/ write for vitest, jest, mocha, AVA and `node --test`."""

import json
import posixpath
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from genesis_cluster.core.languages.reports import (
    MOST_FRAMES,
    Paths,
    Reading,
    Reporter,
    Selection,
    lines_of,
    result_of,
)
from genesis_cluster.internal.testing_pb2 import Need, Outcome, TestResult

LONGEST_PATTERN = 30_000

_SPECIAL = re.compile(r"[\\^$.*+?()[\]{}|/]")
_LACKING = re.compile(
    r"""(?:Cannot find (?:module|package)|Failed to (?:resolve import|load url)) """
    r"""['"]?((?:@[\w.-]+/)?\w[\w.-]*)"""
)
_ESCAPE = re.compile(r"\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)")
_VARIABLES = {
    "npm_config_offline": "true",
    "npm_config_update_notifier": "false",
    "COREPACK_ENABLE_NETWORK": "0",
    "YARN_ENABLE_TELEMETRY": "0",
    "NO_COLOR": "1",
}


class _Event(BaseModel):
    round: int = 0
    runner: Literal["", "started", "ended"] = ""
    file: str = ""
    names: list[str] = []
    repeat: int = 1
    running: bool | None = None
    outcome: Literal["", "PASSED", "FAILED", "SKIPPED", "NOT_COLLECTED"] = ""
    seconds: float = 0
    message: str = ""
    stack: str = ""


class JavaScriptReporter(Reporter):
    name = "javascript"
    box_files = Path(__file__).with_name("box")
    starts = re.compile(r"\b(vitest|jest|_?mocha|ava)\b(?![.-])|\bnode\b[^&;|]* --test\b")

    def orders(self, selection: Selection, root: str) -> str:
        """A pattern for the chosen tests' titles, and then their files as JSON.

        Runners report the tests that a pattern leaves out as skipped, so only quick runs use it.
        """
        only, skip = (
            sorted({posixpath.join(root, test.partition("::")[0]) for test in tests})
            for tests in (selection.only or (), selection.skip)
        )
        titles = {
            re.sub(r"#\d+$", "", test.partition("::")[2].rpartition("::")[2]) for test in selection.only or ()
        }
        escaped = (_SPECIAL.sub(r"\\\g<0>", title).replace(" ", r"\s+") for title in sorted(titles))
        names = f"({'|'.join(escaped)})\\s*$" if titles and all(titles) else ""
        orders = json.dumps({"only": None if selection.only is None else only, "skip": skip})
        return f"{names if len(names) < LONGEST_PATTERN else ''}\n{orders}\n"

    def variables(self, folder: Path, cache: Path | None, given: Mapping[str, str]) -> dict[str, str]:
        hook = f'--require "{folder}/hook.cjs"'
        options = f"{hook} {given.get('NODE_OPTIONS', '')}"
        return _VARIABLES | {"NODE_OPTIONS": options, "NPM_CONFIG_USERCONFIG": str(folder / "npmrc")}

    def read(self, report: str, output: str, paths: Paths) -> Reading:
        reading = Reading()
        running: dict[str, tuple[int, TestResult]] = {}
        for line in lines_of(_ESCAPE.sub(_well_formed, report)):
            try:
                event = _Event.model_validate_json(line)
            except ValidationError:
                continue
            reading.started |= bool(event.runner)
            if event.runner == "ended":
                running.clear()
            if not event.file:
                continue
            test = "::".join([paths.relative(event.file), *(" ".join(name.split()) for name in event.names)])
            if event.running:
                running[test] = event.round, result_of(test, Outcome.OUTCOME_CRASHED)
            else:
                running.pop(test, None)
            if event.outcome:
                reading.results.append((event.round, _result(test, event, paths)))
        reading.running, reading.is_testing = list(running.values()), bool(running)
        return reading


def _well_formed(escape: re.Match[str]) -> str:
    """A JavaScript string may hold half of a surrogate pair, as when it was cut. That is spelled out."""
    return f"\\{escape[0]}" if escape[1] else escape[0]


def _result(test: str, event: _Event, paths: Paths) -> TestResult:
    outcome = Outcome.Value(f"OUTCOME_{event.outcome}")
    result = result_of(test + (f"#{event.repeat}" if event.repeat > 1 else ""), outcome, event.seconds)
    if outcome != Outcome.OUTCOME_PASSED:
        result.message = paths.message(event.message)
        places = paths.places(event.stack, posixpath.dirname(result.path))
        result.traceback.extend(places[:MOST_FRAMES][::-1])
    found = _LACKING.search(result.message) if outcome == Outcome.OUTCOME_NOT_COLLECTED else None
    # A bare name may also be an alias for a folder of the project.
    if found and not any(f"/{found[1]}/" in f"/{path}" for path in paths.files):
        result.needs.add(kind=Need.KIND_PACKAGE, name=found[1])
    return result
