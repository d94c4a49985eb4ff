"""Finds the `while` loops around a line, and lists their statements with the conditions that guard them."""

from __future__ import annotations

import ast
import sys
from functools import lru_cache
from io import FileIO
from types import FrameType
from typing import Iterator, NamedTuple, Tuple

Path = Tuple[str, ...]
"""A name and its attributes, such as `self.count`."""

SIMPLE = (ast.Assign, ast.AugAssign, ast.AnnAssign, ast.Expr, ast.Delete, ast.Pass, ast.Global, ast.Nonlocal)
# From Python 3.12 a comprehension loops in its function's own frame.
INLINED = (ast.ListComp, ast.SetComp, ast.DictComp) if sys.version_info >= (3, 12) else ()
SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


class NoProof(Exception):
    """The loop may end, for all that can be seen."""


class Statement(NamedTuple):
    node: ast.AST
    guards: tuple[ast.AST, ...]
    """What decides whether it runs."""


class Loop:
    def __init__(self, node: ast.While) -> None:
        self.line = node.lineno
        self.last_line = _last_line(node.body[-1])
        self.statements = [Statement(node.test, ())]
        self.exits: list[ast.AST] = [node.test]
        self.shortcuts: list[ast.AST] = []
        """The guards of `continue`, and of an inner loop's `break`. Any statement may depend on them."""
        inside = [inner for part in (node.test, *node.body) for inner in ast.walk(part)]
        if any(isinstance(inner, (ast.Yield, ast.YieldFrom, ast.Await)) for inner in inside):
            raise NoProof
        self._inner = [
            range(_first_line(inner), _last_line(inner) + 1)
            for inner in inside
            if isinstance(inner, (ast.For, ast.While, *INLINED))
        ]
        first = node.body[0]
        while isinstance(first, ast.Try):
            first = first.body[0]
        self._top = range(node.lineno, _last_line(getattr(first, "test", getattr(first, "iter", first))) + 1)
        self._read(node.body, (), nested=False)
        self.has_exit = len(self.exits) > 1 or not isinstance(node.test, ast.Constant)

    def repeats_by(self, source: int, target: int) -> bool:
        """Whether a backward jump between these lines begins an iteration of this loop."""
        return target in self._top and not any(source in inner and target in inner for inner in self._inner)

    def _read(self, body: list[ast.stmt], guards: tuple[ast.AST, ...], nested: bool) -> None:
        for node in body:
            if isinstance(node, SIMPLE):
                self.statements.append(Statement(node, guards))
            elif isinstance(node, (ast.If, ast.While, ast.For)):
                head = _binding(node) if isinstance(node, ast.For) else node.test
                self.statements.append(Statement(head, guards))
                self._read(node.body, (*guards, head), nested or not isinstance(node, ast.If))
                self._read(node.orelse, (*guards, head), nested)
            elif isinstance(node, ast.Try):
                # Whether each part runs depends on what the body raises.
                handlers = [statement for handler in node.handlers for statement in handler.body]
                self._read([*node.body, *handlers, *node.orelse], (*guards, *node.body), nested)
                self._read(node.finalbody, guards, nested)
            elif isinstance(node, ast.Continue) or (isinstance(node, ast.Break) and nested):
                self.shortcuts += guards
            elif isinstance(node, (ast.Break, ast.Return, ast.Raise)):
                self.exits += [*guards, ast.Constant(True)]
            elif isinstance(node, ast.Assert):
                self.statements.append(Statement(node.test, guards))
                self.exits += [*guards, node.test]
            else:
                raise NoProof


def loops_around(frame: FrameType) -> Iterator[ast.While]:
    """Those of the frame's own function, innermost first."""
    around: list[ast.While] = []
    line = frame.f_lineno or _line_before(frame)
    for node in _parsed(frame.f_code.co_filename):
        if isinstance(node, ast.While) and node.lineno <= line <= _last_line(node.body[-1]):
            around.append(node)
        elif isinstance(node, SCOPES) and node.lineno < line <= _last_line(node):
            around.clear()
    # A lambda or a comprehension shares its lines with the function around it.
    is_expression = frame.f_code.co_name.startswith("<") and frame.f_code.co_name != "<module>"
    return reversed([] if is_expression else around)


def path_of(node: ast.AST) -> Path:
    """Empty for any other kind of expression."""
    if isinstance(node, ast.Attribute):
        owner = path_of(node.value)
        return (*owner, node.attr) if owner else ()
    return (node.id,) if isinstance(node, ast.Name) else ()


def paths_in(node: ast.AST) -> Iterator[Path]:
    path = path_of(node)
    if path:
        yield path
    else:
        for child in ast.iter_child_nodes(node):
            yield from paths_in(child)


def atoms(condition: ast.AST) -> Iterator[ast.AST]:
    if isinstance(condition, ast.BoolOp):
        for part in condition.values:
            yield from atoms(part)
    elif isinstance(condition, ast.UnaryOp) and isinstance(condition.op, ast.Not):
        yield from atoms(condition.operand)
    elif isinstance(condition, ast.Compare):
        sides = [condition.left, *condition.comparators]
        for left, operator, right in zip(sides, condition.ops, sides[1:]):
            yield ast.Compare(left, [operator], [right])
    else:
        yield condition


def _binding(loop: ast.For) -> ast.AST:
    return ast.Assign([loop.target], loop.iter)


def _first_line(node: ast.AST) -> int:
    return int(getattr(node, "lineno", 0))


def _last_line(node: ast.AST) -> int:
    return int(getattr(node, "end_lineno", 0))


def _line_before(frame: FrameType) -> int:
    """A loop's closing jump may have no line, and signals are often handled there."""
    from dis import findlinestarts

    lines = [line for offset, line in findlinestarts(frame.f_code) if line and offset <= frame.f_lasti]
    return lines[-1] if lines else 0


@lru_cache(maxsize=None)
def _parsed(filename: str) -> list[ast.AST]:
    """Outer nodes come before those that they hold."""
    with FileIO(filename) as file:
        tree = ast.parse(file.readall())
    return [node for node in ast.walk(tree) if isinstance(node, (ast.While, *SCOPES))]
