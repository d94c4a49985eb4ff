"""A rule's two sides as syntax trees, and matching one against code. A rule is parsed, and never run."""

import ast
import re
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Self

from genesis_cluster.base.parsing import parse_python
from genesis_cluster.v1.dream_pb2 import Rule, Schema

HOLE = re.compile(r"\b_([es])(\d+)_\b")
_IGNORED_FIELDS = ("ctx", "kind", "type_comment")

Side = ast.expr | list[ast.stmt]
Bindings = dict[str, Side]


@dataclass(frozen=True)
class Pattern:
    before: Side
    after: Side

    @classmethod
    def of(cls, rule: Rule) -> Self:
        return cls(_parsed(rule.before, rule.statements), _parsed(rule.after, rule.statements))

    @cached_property
    def needs(self) -> frozenset[str]:
        """The names that code must have in order to match."""
        return frozenset(words(self.before))

    @cached_property
    def slight(self) -> bool:
        """It names nothing, and does little more than change an operator or a constant."""
        before, after = (
            sum(isinstance(n, ast.expr) for n in nodes(side)) for side in (self.before, self.after)
        )
        return not (self.needs or any(words(self.after))) and after - before <= 2

    @property
    def bare(self) -> bool:
        """It matches any expression, or any statement."""
        return all(map(hole_of, self.before if isinstance(self.before, list) else [self.before]))


def unify(pattern: object, code: object, bindings: Bindings) -> bool:
    """Whether the code fits the pattern. What fills each hole is added to `bindings`."""
    if isinstance(pattern, list):
        if not isinstance(code, list):
            return False
        # Alone in a block, a hole stands for all of it.
        if len(pattern) == 1 and isinstance(pattern[0], ast.stmt) and (hole := hole_of(pattern[0])):
            return bool(code) and _bind(hole, code, bindings)
        return len(pattern) == len(code) and all(
            unify(*pair, bindings) for pair in zip(pattern, code, strict=True)
        )
    if hole := hole_of(pattern):
        if isinstance(pattern, ast.stmt):
            return isinstance(code, ast.stmt) and _bind(hole, [code], bindings)
        return isinstance(code, ast.expr) and _bind(hole, code, bindings)
    if isinstance(pattern, ast.AST):
        return type(pattern) is type(code) and all(
            unify(value, getattr(code, name), bindings) for name, value in fields(pattern)
        )
    return type(pattern) is type(code) and pattern == code


def hole_of(node: object) -> str | None:
    match node:
        case ast.Name(id=name) if (found := HOLE.fullmatch(name)) and found[1] == "e":
            return name
        case ast.Expr(value=ast.Name(id=name)) if (found := HOLE.fullmatch(name)) and found[1] == "s":
            return name
    return None


def fields(node: ast.AST) -> list[tuple[str, Any]]:
    return [(name, value) for name, value in ast.iter_fields(node) if name not in _IGNORED_FIELDS]


def nodes(side: Side) -> Iterator[ast.AST]:
    roots: Iterable[ast.AST] = side if isinstance(side, list) else [side]
    return (node for root in roots for node in ast.walk(root))


def text_of(side: Side) -> str:
    return "\n".join(map(ast.unparse, side)) if isinstance(side, list) else ast.unparse(side)


def variables(side: Side) -> list[str]:
    """The names that it reads, apart from its holes and those that it binds itself."""
    names = [node for node in nodes(side) if isinstance(node, ast.Name) and not HOLE.fullmatch(node.id)]
    own = {name.id for name in names if isinstance(getattr(name, "ctx", None), ast.Store)}
    own |= {node.arg for node in nodes(side) if isinstance(node, ast.arg)}
    own |= {node.name for node in nodes(side) if isinstance(node, ast.ExceptHandler) and node.name}
    return [name.id for name in names if name.id not in own]


def words(side: Side) -> Iterator[str]:
    yield from variables(side)
    for node in nodes(side):
        if isinstance(node, ast.Attribute):
            yield node.attr
        elif isinstance(node, ast.keyword) and node.arg:
            yield node.arg
        elif isinstance(node, ast.alias):
            yield from node.name.split(".")


def form_of(node: ast.AST) -> str:
    """What a piece of code is, in a word."""
    match node:
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)):
            return f"{name}()"
        case ast.BinOp(op=operator):
            return type(operator).__name__
    return type(node).__name__


def place_of(node: ast.AST, parent: ast.AST) -> str:
    holding = (
        n for n, value in fields(parent) if value is node or (isinstance(value, list) and node in value)
    )
    return f"{form_of(parent)}.{next(holding, '')}"


def shown(text: str) -> str:
    return HOLE.sub(r"$\2", text)


def in_words(schema: Schema) -> str:
    sides = ((shown(rule.before), shown(rule.after)) for rule in schema.rules)
    return " and ".join(" ".join(f"`{before}` -> `{after}`".split()) for before, after in sides)


def _bind(hole: str, code: Side, bindings: Bindings) -> bool:
    earlier = bindings.setdefault(hole, code)
    return earlier is code or text_of(earlier) == text_of(code)


@lru_cache(maxsize=8192)
def _parsed(text: str, statements: bool) -> Side:
    with warnings.catch_warnings(action="ignore"):
        return parse_python(text).body if statements else parse_python(f"({text})", mode="eval").body
