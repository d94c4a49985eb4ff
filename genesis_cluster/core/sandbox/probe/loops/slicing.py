"""Finds all the values that decide some expressions of a loop: their backward slice."""

from __future__ import annotations

import ast
from inspect import CO_OPTIMIZED
from types import FrameType
from typing import Iterable, Iterator

from .effects import GROWS, OUTPUT, PURE, UNKNOWN, effect_of
from .syntax import Loop, Path, Statement, path_of, paths_in
from .values import SCALARS, State, look_up


class Dependencies:
    """Which of a loop's statements change which values, going by what its names hold now."""

    def __init__(self, loop: Loop, frame: FrameType) -> None:
        self._loop = loop
        self._frame = frame
        self._writes = [(statement, list(self._written_by(statement.node))) for statement in loop.statements]

    def effects(self, node: ast.AST) -> set[str]:
        calls = (inner for inner in ast.walk(node) if isinstance(inner, ast.Call))
        return {effect_of(self._frame, path_of(call.func)) for call in calls}

    def reads(self, node: ast.AST) -> set[Path]:
        return {look_up(self._frame, path)[0] for path in paths_in(node)}

    def writers(self, paths: set[Path]) -> list[Statement]:
        held = State(look_up(self._frame, path)[1] for path in paths).numbers
        return [
            statement
            for statement, writes in self._writes
            if any(self._affects(written, in_place, paths, held) for written, in_place in writes)
        ]

    def slice(self, nodes: Iterable[ast.AST]) -> set[Path]:
        paths = {path for node in nodes for path in self.reads(node)}
        while True:
            statements = self.writers(paths)
            if not all(map(self.is_plain, paths)):
                # A function or an object's method may read any variable that is not local.
                statements += [
                    statement
                    for statement, writes in self._writes
                    if any(not self.is_local(written[0]) for written, _ in writes)
                ]
            deciding = [node for statement in statements for node in (statement.node, *statement.guards)]
            deciding += self._loop.shortcuts if statements else ()
            found = {path for node in deciding for path in self.reads(node)}
            if found <= paths:
                return paths
            paths |= found

    def hazards(self) -> Iterator[ast.AST]:
        """What decides whether a statement raises an error, or does something that cannot be foreseen."""
        harmless = {OUTPUT, GROWS, PURE} if self._loop.has_exit else {OUTPUT, GROWS}
        for node, guards in self._loop.statements:
            is_unknown = isinstance(node, ast.Delete) or self.effects(node) - harmless
            found = (
                [node] if is_unknown else [part for inner in ast.walk(node) for part in self._risks(inner)]
            )
            if found:
                yield from (*found, *guards, *self._loop.shortcuts)

    def is_local(self, name: str) -> bool:
        code = self._frame.f_code
        return (
            bool(code.co_flags & CO_OPTIMIZED) and name in code.co_varnames and name not in code.co_cellvars
        )

    def is_plain(self, path: Path) -> bool:
        """Using it runs none of the project's code."""
        value = look_up(self._frame, path)[1]
        return type(value).__module__ == "builtins" and (
            not callable(value) or effect_of(self._frame, path) != UNKNOWN
        )

    def is_private(self, path: Path) -> bool:
        """No other thread can change it."""
        value = look_up(self._frame, path)[1]
        if callable(value):
            return effect_of(self._frame, path) != UNKNOWN
        return len(path) == 1 and self.is_local(path[0]) and type(value) in SCALARS

    def _risks(self, node: ast.AST) -> Iterator[ast.AST]:
        if isinstance(node, ast.Subscript) and not isinstance(node.slice, ast.Slice):
            owner = path_of(node.value)
            is_dict = owner and isinstance(look_up(self._frame, owner)[1], dict)
            if not (is_dict and isinstance(node.ctx, ast.Store)):
                yield node.slice
            if self._is_rebound(owner):
                yield node.value
        elif isinstance(node, (ast.BinOp, ast.AugAssign)):
            divisor = node.right if isinstance(node, ast.BinOp) else node.value
            if isinstance(node.op, (ast.Div, ast.FloorDiv, ast.Mod)) and not isinstance(
                divisor, ast.Constant
            ):
                yield divisor
        elif isinstance(node, ast.Attribute) and self._is_rebound(path_of(node.value)):
            yield node.value
        elif isinstance(node, ast.Assign) and not isinstance(node.value, ast.Tuple):
            yield from (node.value for target in node.targets if isinstance(target, (ast.Tuple, ast.List)))

    def _is_rebound(self, path: Path) -> bool:
        return any((path, False) in writes for _, writes in self._writes)

    def _written_by(self, statement: ast.AST) -> Iterator[tuple[Path, bool]]:
        """Each path, and whether its object is changed in place."""
        for node in ast.walk(statement):
            if isinstance(getattr(node, "ctx", None), (ast.Store, ast.Del)) and path_of(node):
                yield path_of(node), False
                if isinstance(statement, ast.AugAssign):
                    yield path_of(node), True
            elif isinstance(node, (ast.Subscript, ast.Attribute)) and not isinstance(node.ctx, ast.Load):
                yield from ((path, True) for path in self.reads(node.value))
            elif isinstance(node, ast.Call) and effect_of(self._frame, path_of(node.func)) == GROWS:
                yield path_of(node.func)[:-1], True

    def _affects(self, written: Path, in_place: bool, paths: set[Path], held: dict[int, int]) -> bool:
        if any(written[: len(path)] == path[: len(written)] for path in paths):
            return True
        # The same object may go by another name.
        if in_place:
            return id(look_up(self._frame, written)[1]) in held
        if len(written) == 1:
            return False
        return id(look_up(self._frame, written[:-1])[1]) in held or any(
            written[-1] in path[1:] for path in paths
        )
