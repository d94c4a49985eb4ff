"""Masking one suspect expression, and putting a model's answer in its place."""

import ast
import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass

from genesis_cluster.core.proposers.rewrite.regions import Region
from genesis_cluster.core.proposers.rewrite.syntax import has_docstring, margin, parse_lines, used_names
from genesis_cluster.core.proposers.source import Function, last_line, statements

MASK = "<FILL>"
TALLEST = 4
"""In lines. More than this is no short answer."""
LINES_AROUND = 12


@dataclass(frozen=True)
class Hole:
    lines: list[str]
    """The whole file."""
    function: Function
    first: int
    last: int
    lead: str
    """What stays at the start of the statement, such as `if` or `total +=`, with its indentation."""
    colon: str
    comment: str

    def masked(self) -> list[str]:
        """The function's signature and docstring, and its lines near the hole."""
        start, end = self.function.lineno - 1, last_line(self.function)
        body = self.function.body[has_docstring(self.function)].lineno - 1
        near, far = max(self.first - 1 - LINES_AROUND, body), min(self.last + LINES_AROUND, end)
        gap = [margin(self.lines[body]) + "..."]
        return [
            *self.lines[start:body],
            *gap * (near > body),
            *self.lines[near : self.first - 1],
            f"{self.lead} {MASK}{self.colon}",
            *self.lines[self.last : far],
            *gap * (far < end),
        ]

    def filled(self, answer: list[str]) -> list[str]:
        """The file's new lines. The answer is the masked part, or the whole statement."""
        text = textwrap.dedent("\n".join(answer)).strip()
        if not re.match(rf"{re.escape(self.lead.strip())}[\s(]", text):
            text = f"{self.lead.strip()} {text}"
        text = text.partition("  #")[0].rstrip().removesuffix(self.colon) + self.colon + self.comment
        statement = textwrap.indent(text, margin(self.lead)).split("\n")
        return self.lines[: self.first - 1] + statement + self.lines[self.last :]


def find_holes(region: Region) -> list[Hole]:
    """The likeliest first, except that plain values come last: edit search has been through those."""
    lines = region.document.lines
    if not region.suspects or not isinstance(tree := parse_lines(lines), ast.Module):
        return []
    functions = (node for node in statements(tree) if isinstance(node, Function))
    # An inner function comes after its outer one, and so claims its own statements.
    owners = {statement: function for function in functions for statement in statements(function)}
    ranked = [
        ((not used_names([value]), region.suspects.index(statement.lineno)), hole)
        for statement, function in owners.items()
        if statement.lineno in region.suspects and (value := _value(statement))
        for hole in _hole(lines, function, statement, value)
    ]
    return [hole for _, hole in sorted(ranked, key=lambda pair: pair[0])]


def _value(statement: ast.stmt) -> ast.expr | None:
    match statement:
        case ast.If(test=value) | ast.While(test=value) | ast.For(iter=value):
            return value
        case ast.Return() | ast.Assign() | ast.AugAssign() | ast.AnnAssign() | ast.Expr(ast.Call()):
            return statement.value
    return None


def _hole(lines: list[str], function: Function, statement: ast.stmt, value: ast.expr) -> Iterator[Hole]:
    first, line = statement.lineno, lines[statement.lineno - 1]
    if isinstance(statement, ast.Expr) and isinstance(value, ast.Call):
        row, column = last_line(value.func), value.func.end_col_offset
    else:
        row, column = value.lineno, value.col_offset
    lead = (line.encode()[:column].decode() if row == first else line).rstrip(" (\\")
    last, colon = last_line(statement), ""
    if isinstance(statement, ast.If | ast.While | ast.For):
        header = range(last_line(value), statement.body[0].lineno)
        last, colon = max((n for n in header if lines[n - 1].strip()[:1] not in "#"), default=0), ":"
    if statement.col_offset == len(margin(line)) and 0 <= last - first < TALLEST:
        rest = lines[last - 1].encode()[value.end_col_offset if last == last_line(value) else 0 :].decode()
        comment = re.search(r"\s*#.*", rest)
        yield Hole(lines, function, first, last, lead, colon, comment[0] if comment else "")
