"""The few lines of a region that a small model is shown. On a processor, every token costs it time."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass

from genesis_cluster.base.token_counts import estimate_tokens
from genesis_cluster.core.proposers.rewrite.holes import MASK, Hole
from genesis_cluster.core.proposers.rewrite.regions import Region
from genesis_cluster.core.proposers.rewrite.syntax import (
    bare_signature,
    definitions,
    has_docstring,
    margin,
    parse_lines,
)
from genesis_cluster.core.proposers.source import Function, first_line, is_docstring, last_line, statements

EXCERPT_TOKENS = 260
"""By `estimate_tokens`, which errs high by about half."""
NEIGHBOURS = 2


@dataclass(frozen=True)
class Excerpt:
    lines: list[str]
    """The whole file."""
    heading: dict[int, str]
    """What stands for the function's signature and docstring, under the line where they begin."""
    numbers: list[int]
    """The lines of code that are shown, in order."""
    gaps: list[int]
    """The first of each run of those that are not."""

    def shown(self, hole: Hole | None = None) -> list[str]:
        parts = self.heading | {number: margin(self.lines[number - 1]) + "..." for number in self.gaps}
        parts |= {number: self.lines[number - 1] for number in self.numbers}
        if hole:
            parts = {number: line for number, line in parts.items() if not hole.first <= number <= hole.last}
            parts[hole.first] = f"{hole.lead} {MASK}{hole.colon}"
        return [parts[number] for number in sorted(parts)]


def excerpts_of(region: Region) -> Iterator[Excerpt]:
    """One round the likeliest suspect, the next round the likeliest that it left out, and so on."""
    lines = region.document.lines
    if not region.suspects or not isinstance(tree := parse_lines(lines), ast.Module):
        return
    functions = [node for node in statements(tree) if isinstance(node, Function)]
    prose = {n for s in statements(tree) if is_docstring(s) for n in range(s.lineno, last_line(s) + 1)}
    prose |= {number for number, line in enumerate(lines, 1) if line.lstrip()[:1] in ("", "#")}
    function = next((f for f in functions if first_line(f) <= region.suspects[0] <= last_line(f)), None)
    if function and function.body[0].lineno == function.lineno:
        function = None
    if function:
        first, last = first_line(function.body[0]), last_line(function)
    else:
        holder = next(node for node in tree.body if last_line(node) >= region.suspects[0])
        first, last = (region.first, region.last) if region.node else (first_line(holder), last_line(holder))
    code = [number for number in range(first, last + 1) if number not in prose]
    unseen = [number for number in region.suspects if number in code]
    while unseen:
        numbers = _chosen(lines, code, unseen)
        numbers |= _constants(lines, tree, numbers) if function else set()
        room = EXCERPT_TOKENS - _tokens(lines, numbers)
        before = dict(zip(code[1:], code, strict=False))
        gaps = [n for n in code if n not in numbers and (n not in before or before[n] in numbers)]
        heading = {function.lineno: "\n".join(_heading(lines, function, room))} if function else {}
        yield Excerpt(lines, heading, sorted(numbers), gaps)
        unseen = [number for number in unseen if number not in numbers]


def _chosen(lines: list[str], code: list[int], suspects: list[int]) -> set[int]:
    """The first suspect and its neighbours, then other suspects, then whatever is nearest."""
    place = code.index(suspects[0])
    nearest = [code[index] for index in sorted(range(len(code)), key=lambda index: abs(index - place))]
    chosen: set[int] = set()
    for number in dict.fromkeys([*nearest[: 1 + 2 * NEIGHBOURS], *suspects, *nearest]):
        more = chosen | set(_with_openers(lines, code[: code.index(number) + 1]))
        if chosen and _tokens(lines, more) > EXCERPT_TOKENS:
            break
        chosen = more
    return chosen


def _with_openers(lines: list[str], code: list[int]) -> Iterator[int]:
    """The last of these lines, and those that open the blocks and brackets around it."""
    depth = None
    for number in reversed(code):
        line = lines[number - 1]
        if depth is None or len(margin(line)) < depth:
            # A bracket that closes here was opened at the same depth.
            depth = len(margin(line)) + line.lstrip().startswith((")", "]", "}"))
            yield number


def _constants(lines: list[str], tree: ast.Module, numbers: set[int]) -> set[int]:
    """The module's one-line assignments that these lines read, as far as there is room."""
    words = set(re.findall(r"\w+", "\n".join(lines[number - 1] for number in numbers)))
    found: set[int] = set()
    for name, node in definitions(tree.body):
        if isinstance(node, ast.Assign | ast.AnnAssign) and name[0] in words and not node.col_offset:
            fits = _tokens(lines, {*numbers, *found, node.lineno}) <= EXCERPT_TOKENS
            found |= {node.lineno} if fits and node.lineno == last_line(node) else set()
    return found


def _tokens(lines: list[str], numbers: set[int]) -> int:
    return sum(estimate_tokens(lines[number - 1]) + 1 for number in numbers)


def _heading(lines: list[str], function: Function, room: int) -> list[str]:
    """The signature without its types, and the docstring if there is room, or else its first line."""
    signature = bare_signature(lines, function)
    if not has_docstring(function):
        return [signature]
    docstring = lines[function.body[0].lineno - 1 : last_line(function.body[0])]
    if estimate_tokens("\n".join(docstring)) <= room:
        return [signature, *docstring]
    summary = (ast.get_docstring(function) or "").partition("\n")[0]
    return [signature, f'{margin(docstring[0])}"""{summary}"""']
