"""The mechanical edits that spoil a commit. Each leaves the rest of the file's text alone."""

import ast
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from benchmarks.commits.functions import tests_in

OPPOSITES: dict[type[ast.AST], type[ast.cmpop]] = {
    ast.Eq: ast.NotEq,
    ast.NotEq: ast.Eq,
    ast.Lt: ast.GtE,
    ast.GtE: ast.Lt,
    ast.Gt: ast.LtE,
    ast.LtE: ast.Gt,
    ast.Is: ast.IsNot,
    ast.IsNot: ast.Is,
    ast.In: ast.NotIn,
    ast.NotIn: ast.In,
}


@dataclass(frozen=True, order=True)
class Edit:
    start: tuple[int, int]  # A line from 1 and a byte from 0, as `ast` counts them.
    end: tuple[int, int]
    text: str

    @property
    def line(self) -> int:
        return self.start[0]


def apply(code: str, edits: Collection[Edit]) -> str:
    lines = code.encode().splitlines(keepends=True)
    for edit in sorted(edits, reverse=True):
        (first, start), (last, end) = edit.start, edit.end
        lines[first - 1 : last] = [lines[first - 1][:start] + edit.text.encode() + lines[last - 1][end:]]
    return b"".join(lines).decode()


def mutations(code: str) -> Iterator[Edit]:
    """Slips that leave the code running: an opposite condition, truth value or sign, a number off by one."""
    for node in _outside_f_strings(ast.parse(code)):
        match node:
            case ast.Compare(left, [operator], right):
                yield _replace([node], ast.unparse(ast.Compare(left, [OPPOSITES[type(operator)]()], right)))
            case ast.If(test) | ast.IfExp(test) if isinstance(test, ast.Name | ast.Attribute | ast.Call):
                yield _replace([test], f"not {ast.unparse(test)}")
            case ast.UnaryOp(ast.Not(), operand):
                yield _replace([node], f"({ast.unparse(operand)})")
            case ast.BinOp(left, ast.Sub(), right):
                yield _replace([node], ast.unparse(ast.BinOp(left, ast.Add(), right)))
            case ast.Constant(bool(value)):
                yield _replace([node], repr(not value))
            case ast.Constant(int(value)):
                yield _replace([node], repr(value + 1))


def emptyings(code: str, path: str, functions: Collection[str]) -> list[Edit]:
    tests = tests_in(ast.parse(code), path)
    return [_replace(function.body, "pass") for test, function in tests if test in functions]


def weakening(code: str, line: int) -> Edit | None:
    """If an assertion is there: `a == b` becomes `a is not None`, and any other is taken out."""
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.Assert) and node.lineno <= line <= (node.end_lineno or 0):
            match node.test:
                case ast.Compare(left, [ast.Eq()]) if not isinstance(left, ast.Constant):
                    weaker = ast.Compare(left, [ast.IsNot()], [ast.Constant(None)])
                    return _replace([node], f"assert {ast.unparse(weaker)}")
            return _replace([node], "pass")
    return None


def _replace(nodes: Sequence[ast.stmt | ast.expr], text: str) -> Edit:
    first, last = nodes[0], nodes[-1]
    decorators = getattr(first, "decorator_list", [])
    start = (decorators[0].lineno if decorators else first.lineno, first.col_offset)
    return Edit(start, (last.end_lineno or 0, last.end_col_offset or 0), text)


def _outside_f_strings(node: ast.AST) -> Iterator[ast.AST]:
    """Before Python 3.12, positions inside them are wrong."""
    yield node
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.JoinedStr):
            yield from _outside_f_strings(child)
