"""From a model's reply to candidates."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain

from genesis_cluster.core.ports import Problem
from genesis_cluster.core.proposers.rewrite.diffs import Hunk, as_written, variations
from genesis_cluster.core.proposers.rewrite.document import Document
from genesis_cluster.core.proposers.rewrite.excerpts import Excerpt
from genesis_cluster.core.proposers.rewrite.grafting import graft, read_code
from genesis_cluster.core.proposers.rewrite.holes import Hole
from genesis_cluster.core.proposers.rewrite.regions import Region
from genesis_cluster.core.proposers.rewrite.replacing import apply_replacements
from genesis_cluster.core.proposers.rewrite.replies import Unusable, code_blocks, replacements
from genesis_cluster.core.proposers.rewrite.syntax import parse_lines
from genesis_cluster.internal.search_pb2 import Candidate

MOST_READINGS = 3


def read_reply(problem: Problem, region: Region, reply: str, shown: Sequence[str]) -> list[Candidate]:
    """One candidate for each thing that the reply may mean. Raises Unusable if there is none."""
    if edits := replacements(reply):
        changed = apply_replacements(problem, edits, shown)
        return [_candidate(problem, changed, f"edited {', '.join(sorted(changed))}")]
    candidates: list[Candidate] = []
    complaints = []
    blocks = code_blocks(reply)
    # An answer follows any quotation of the faulty code, and may have its imports in a block of their own.
    together = [list(chain.from_iterable(blocks))] if len(blocks) > 1 else []
    for block in [*reversed(blocks), *together] or [reply.strip("\n").split("\n")]:
        try:
            for lines in _readings(region, block, bare=not blocks):
                try:
                    candidate = _candidate(problem, {region.path: lines}, f"rewrote {region.title}")
                    candidates += [] if candidate in candidates else [candidate]
                except Unusable as complaint:
                    complaints.append(complaint)
        except Unusable as complaint:
            complaints.append(complaint)
    if not candidates:
        raise complaints[0] if complaints else Unusable(f"That holds no new version of {region.title}.")
    return candidates[:MOST_READINGS]


def read_infill(problem: Problem, region: Region, hole: Hole, reply: str) -> list[Candidate]:
    """Like `read_reply`, on which it falls back when the model wrote more than it was asked for."""
    answer = (code_blocks(reply) or [reply.strip(" `\n").split("\n")])[-1]
    if any(answer) and not any(line.lstrip().startswith(("def ", "async def ")) for line in answer):
        summary = f"rewrote line {hole.first} of {region.path}"
        return [_candidate(problem, {region.path: hole.filled(answer)}, summary)]
    return read_reply(problem, region, reply, [region.path])


def read_diff(
    problem: Problem, region: Region, excerpt: Excerpt, asked: int, hunks: list[Hunk]
) -> list[Candidate]:
    """The diff as it was written, and then its variations, which only the tests can speak for."""
    candidates: list[Candidate] = []
    for blind, read in ((False, as_written), (True, variations)):
        for lines in read(excerpt, asked, hunks):
            with suppress(Unusable):
                candidate = _candidate(problem, {region.path: lines}, f"edited {region.title}")
                candidate.blind = blind
                candidates.append(candidate)
    return candidates


def _readings(region: Region, block: list[str], *, bare: bool) -> Iterator[list[str]]:
    lines = region.document.lines
    if region.syntax_error:
        block = read_code(block, bare=True).lines if bare else block
        # The whole file, if it begins as the file does; otherwise the part that was shown.
        whole = block[:1] == lines[:1] and len(block) > (len(lines) + len(region.lines)) / 2
        yield block if whole else lines[: region.first - 1] + block + lines[region.last :]
    elif region.path.endswith(".py"):
        yield from graft(region, read_code(block, bare=bare))
    elif not bare and len(region.lines) == len(lines) and 2 * len(block) >= len(lines):
        yield block
    else:
        raise Unusable("That holds no SEARCH/REPLACE edit.")


def _candidate(problem: Problem, changed: dict[str, list[str]], summary: str) -> Candidate:
    candidate = Candidate(summary=summary)
    for path, lines in sorted(changed.items()):
        if path.endswith(".py") and isinstance(error := parse_lines(lines), SyntaxError):
            raise Unusable(f"With that, {path} is not valid Python: {error.msg} (line {error.lineno}).")
        candidate.edits.extend(Document(path, problem.files.get(path, b"")).edits(lines))
    if not candidate.edits:
        raise Unusable("That is the same code as before. Something in it must change.")
    return candidate
