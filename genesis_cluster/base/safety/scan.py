"""The safety scan: which hazards a patch adds."""

import ast
import re
from bisect import bisect
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache

from genesis_cluster.base.safety.hazards import HAZARDS, Hazard
from genesis_cluster.base.safety.uses import uses

JAVASCRIPT = (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts")
COMPILED = (".go", ".rs", ".java")
SHELL_SHEBANG = re.compile(rb"#!.*\b(ba|da|z)?sh\b")
COMMENT_LINE = re.compile(r"^\s*(#|//|/?\*\s).*", re.MULTILINE)


@dataclass(frozen=True)
class Source:
    path: str
    content: bytes
    module: ast.Module | None = None
    """The syntax tree, if the file is Python."""


@dataclass(frozen=True)
class Sighting:
    path: str
    use: str
    hazard: Hazard
    line: int = field(compare=False)

    def __str__(self) -> str:
        return f"{self.path} {self.hazard.effect} ({self.use.removeprefix('builtins.')})"


def scan(before: Sequence[Source], after: Sequence[Source]) -> list[Sighting]:
    """Uses are counted over the whole patch, so one that moves or gets other arguments is not new."""
    old = Counter(sighting for source in before for sighting in _sightings(source))
    contents = {source.path: source.content for source in before}
    # Of those that are equal, a counter keeps the first.
    new = Counter(each for source in after for each in _newest_first(source, contents.get(source.path, b"")))
    gained = Counter(s.use for s in new.elements()) - Counter(s.use for s in old.elements())
    return [sighting for sighting in new - old if sighting.use in gained]


def is_readable(path: str) -> bool:
    """Whether the scan knows the language of a source file with this name."""
    return path.endswith((".py", ".sh", ".bash", *JAVASCRIPT, *COMPILED))


def _newest_first(source: Source, before: bytes) -> list[Sighting]:
    """Those on a line that the file had before come last."""
    old = {line.strip() for line in before.splitlines()}
    kept = {number for number, line in enumerate(source.content.splitlines(), 1) if line.strip() in old}
    return sorted(_sightings(source), key=lambda sighting: sighting.line in kept)


def _sightings(source: Source) -> list[Sighting]:
    if source.module:
        hazard_of = cache(lambda use: next((hazard for hazard in HAZARDS if hazard.covers(use)), None))
        return [
            Sighting(source.path, use, hazard, line)
            for use, line in uses(source.module)
            if (hazard := hazard_of(use))
        ]
    if source.path.endswith(JAVASCRIPT):
        patterns = {hazard: hazard.javascript for hazard in HAZARDS if hazard.javascript}
    elif source.path.endswith(COMPILED):
        patterns = {hazard: hazard.compiled for hazard in HAZARDS if hazard.compiled}
    elif source.path.endswith((".sh", ".bash")) or SHELL_SHEBANG.match(source.content):
        patterns = {hazard: hazard.shell for hazard in HAZARDS if hazard.shell}
    else:
        return []
    code = COMMENT_LINE.sub(
        lambda match: "\n" * match[0].count("\n"), source.content.decode(errors="replace")
    )
    starts = [0, *(match.end() for match in re.finditer("\n", code))]
    return [
        Sighting(source.path, match[0].strip(), hazard, bisect(starts, match.start()))
        for hazard, pattern in patterns.items()
        for match in re.finditer(pattern, code)
    ]
