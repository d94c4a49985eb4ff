"""Writing a rule's right side in a file's own style, with as much of the old text kept as can be."""

import ast
import copy
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import cast

from genesis_cluster.core.proposers.indentation import reindented, shifted
from genesis_cluster.core.proposers.schemas.pattern import (
    HOLE,
    Bindings,
    Pattern,
    Side,
    fields,
    hole_of,
    text_of,
)
from genesis_cluster.core.proposers.search.precedence import level, required
from genesis_cluster.core.proposers.source import Placed, Source, Span, parse

_Swap = tuple[Span, str]


class _Unaligned(Exception):
    """The two sides differ in more than parts that can be swapped one by one."""


@dataclass(frozen=True)
class Renderer:
    source: Source
    bindings: Bindings
    fillings: Mapping[str, str]
    """The text for each free hole."""

    def expression(self, pattern: Pattern, code: ast.expr) -> str:
        """The text that replaces `code`. Its line breaks and comments stay where the rule leaves room."""
        whole = self._written(cast(ast.expr, pattern.after))
        start, end = self.source.span(code)
        text = self.source.text[start:end]
        with suppress(_Unaligned):
            for (first, last), new in sorted(self._swaps(pattern.before, pattern.after, code), reverse=True):
                text = text[: first - start] + new + text[last - start :]
            if _meaning(text) == _meaning(whole):
                return text
        return whole

    def statements(self, template: list[ast.stmt], indentation: str) -> str:
        """The first line is not indented, since it begins where the old code did."""

        def placed(line: str) -> str:
            code = line.lstrip(" ")
            margin = indentation + self.source.indent_unit * ((len(line) - len(code)) // 4)
            if HOLE.fullmatch(code):
                return self._moved(cast(list[ast.stmt], self.bindings[code]), margin)
            return margin + code

        return reindented("\n".join(map(self._written, template)), placed).removeprefix(indentation)

    def _moved(self, block: list[ast.stmt], margin: str) -> str:
        start, end = self.source.span(block[0])[0], self.source.line_span(block[-1])[1]
        old = self.source.indentation(block[0])
        return shifted(old + self.source.text[start:end], old, margin)

    def _written(self, template: ast.AST, parent: ast.AST | None = None) -> str:
        return ast.unparse(self._filled(template, parent))

    def _filled(self, node: ast.AST, parent: ast.AST | None) -> ast.AST:
        """`ast.unparse` prints a name as it is, so names carry the text that must not be reformatted."""
        if isinstance(node, ast.expr) and (hole := hole_of(node)):
            if hole in self.fillings:
                return ast.Name(self.fillings[hole])
            bound = cast(ast.expr, self.bindings[hole])
            text = self.source.segment(bound)
            loose = parent is not None and level(bound) < required(parent, node)
            broken = "\n" in text and not parse("", text.encode())
            return ast.Name(f"({text})" if loose or broken else text)
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            plain = not isinstance(parent, ast.JoinedStr) and not re.search("['\"]", node.value)
            return ast.Name(repr(node.value).replace("'", self.source.quote)) if plain else node
        filled = copy.copy(node)
        for name, value in fields(node):
            if isinstance(value, list):
                setattr(filled, name, [self._filled(v, node) if isinstance(v, ast.AST) else v for v in value])
            elif isinstance(value, ast.expr | ast.arguments):
                setattr(filled, name, self._filled(value, node))
        return filled

    def _swaps(self, before: object, after: object, code: object) -> Iterator[_Swap]:
        match before, after, code:
            case ast.Call(), ast.Call(), ast.Call() if not _wraps(after, before):
                yield from self._part(before.func, after.func, code.func, after)
                old, new, given = ([*call.args, *call.keywords] for call in (before, after, code))
                if len(new) < len(old):
                    raise _Unaligned
                for parts in zip(old, new, given, strict=False):
                    yield from self._part(*parts, after)
                if added := [self._written(argument, after) for argument in new[len(old) :]]:
                    yield self._appended(code, added)
            case ast.Attribute(), ast.Attribute(), ast.Attribute():
                yield from self._part(before.value, after.value, code.value, after)
                end = self.source.span(code)[1]
                yield (end - len(code.attr), end), after.attr
            case _:
                raise _Unaligned

    def _part(self, before: ast.AST, after: ast.AST, code: ast.AST, parent: ast.AST) -> list[_Swap]:
        if ast.unparse(before) == ast.unparse(after):
            return []
        try:
            return list(self._swaps(before, after, code))
        except _Unaligned:
            return [(self.source.span(cast(Placed, code)), self._written(after, parent))]

    def _appended(self, call: ast.Call, added: list[str]) -> _Swap:
        closing = self.source.span(call)[1] - 1
        given: list[Placed] = [*call.args, *call.keywords]
        given.sort(key=self.source.span)
        if not given:
            return (closing, closing), ", ".join(added)
        end = self.source.span(given[-1])[1]
        rest = self.source.text[end:closing]
        if rest.startswith(",") and "\n" in rest:
            # One argument to a line.
            at, margin = end + rest.rindex("\n"), self.source.indentation(given[-1])
            return (at, at), "".join(f"\n{margin}{argument}," for argument in added)
        return (end, end), "".join(f", {argument}" for argument in added)


def _wraps(outer: ast.Call, inner: Side) -> bool:
    return text_of(inner) in map(ast.unparse, outer.args)


def _meaning(expression: str) -> str | None:
    source = parse("", f"({expression}\n)".encode())
    return ast.dump(source.tree) if source else None
