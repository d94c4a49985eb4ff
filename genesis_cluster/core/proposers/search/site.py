"""A place in the code that an edit may change, and the means to write the change."""

import ast
import warnings
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple, TypeGuard

from genesis_cluster.base.parsing import parse_python
from genesis_cluster.core.proposers.search.idioms import Idioms, project_of
from genesis_cluster.core.proposers.search.kinds import UNKNOWN, Kind, infer
from genesis_cluster.core.proposers.search.precedence import Level, level, required
from genesis_cluster.core.proposers.search.scope import Comprehension, Module, names_in
from genesis_cluster.core.proposers.source import Span, is_docstring, last_line
from genesis_cluster.internal.search_pb2 import Edit

_MOST_VARIABLES = 12
_PAIRING = ast.BoolOp | ast.Compare | ast.Assign | ast.IfExp
_TIED_TO_ITS_PLACE = ast.Await | ast.Yield | ast.YieldFrom | ast.NamedExpr | ast.Break | ast.Continue
_NOT_CODE = ("annotation", "returns", "pattern", "format_spec", "type_params")


class Change(NamedTuple):
    text: str
    weight: float = 1
    """How likely it is beside the others of its family; at most 1."""
    span: Span | None = None
    """What `text` replaces as it stands. None means the site's expression, with parentheses as needed."""


class Site:
    def __init__(
        self,
        module: Module,
        statement: ast.stmt,
        node: ast.stmt | ast.expr,
        parent: ast.AST,
        outer: "Site | None",
    ) -> None:
        self.module = module
        self.source = module.source
        self.statement = statement
        self.holder, self.block, self.scope = module.holders[statement]
        self.node = node
        self.parent = parent
        self.outer = outer
        self.span = self.source.span(node)
        self.text = self.source.text[self.span[0] : self.span[1]]
        self.in_fstring: bool = bool(outer and (outer.in_fstring or isinstance(outer.node, ast.JoinedStr)))

    @cached_property
    def kind(self) -> Kind:
        return self.kind_of(self.node)

    def kind_of(self, node: ast.AST) -> Kind:
        return infer(node, self.scope.kinds)

    @cached_property
    def is_value(self) -> bool:
        """An expression that is read for its value, so that another could stand in its place."""
        node, parent = self.node, self.parent
        return (
            isinstance(node, ast.expr)
            and isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
            and not isinstance(node, ast.Slice | ast.Starred | ast.FormattedValue)
            and not isinstance(parent, ast.Expr | ast.ExceptHandler | ast.ClassDef | ast.Raise)
            and node is not getattr(parent, "func", None)
        )

    @property
    def is_condition(self) -> bool:
        return self.node is getattr(self.parent, "test", None) or self.node in getattr(self.parent, "ifs", ())

    @cached_property
    def variables(self) -> dict[str, float]:
        """The nearest variables that have a value here. One that nothing reads was likely meant to be."""
        names = [name for name, line in self.scope.variables.items() if line <= self.statement.lineno]
        if isinstance(self.holder, ast.For) and self.holder.lineno == self.statement.lineno:
            names += names_in(self.holder.target, ast.Store)
        site: Site = self
        while site.outer:
            around = site.outer.node
            if isinstance(around, ast.Lambda):
                names += [parameter.arg for parameter in around.args.args]
            elif isinstance(around, Comprehension) and site.node is not around.generators[0].iter:
                names += [name for loop in around.generators for name in names_in(loop.target, ast.Store)]
            site = site.outer
        nearest = names[: _MOST_VARIABLES // 2] + names[-_MOST_VARIABLES:]
        return {name: 0.5 if self.scope.reads[name] else 1 for name in nearest if name != "_"}

    def kind_of_variable(self, name: str) -> Kind:
        return self.scope.kinds.get(name, UNKNOWN)

    def variables_of(self, *kinds: str) -> dict[str, float]:
        return {name: w for name, w in self.variables.items() if self.kind_of_variable(name).name in kinds}

    def can_use(self, node: ast.AST) -> bool:
        """Whether code from elsewhere in the scope would find its variables here."""
        return all(name in self.variables or name not in self.scope.bound for name in names_in(node))

    @cached_property
    def idioms(self) -> Idioms:
        return project_of(self.module.sources).of(self.source)

    @property
    def project(self) -> list[Idioms]:
        """This file's idioms, then those of the files near it."""
        return project_of(self.module.sources).around(self.source, self.module.sources)

    def knows(self, name: str) -> bool:
        """Whether the name has a value here."""
        scope = self.scope
        if name in self.variables or any(parameter.arg == name for parameter in scope.parameters):
            return True
        if name in scope.variables:
            return scope.variables[name] <= self.statement.lineno
        return name not in scope.bound and self.idioms.is_global(name)

    def can_borrow(self, node: ast.AST, but: ast.AST | None = None) -> bool:
        """Whether code from any function would run here, leaving aside one part of it."""
        left_out = set(ast.walk(but)) if but else set()
        own = names_in(node, ast.Store) if isinstance(node, ast.expr) else []
        return not any(
            isinstance(part, _TIED_TO_ITS_PLACE)
            or (_is_read(part) and part.id not in own and not self.knows(part.id))
            for part in ast.walk(node)
            if part not in left_out
        )

    def nearness(self, node: ast.expr | ast.stmt) -> float:
        """How much code elsewhere in the file counts as an example: 1 in this function, less further off."""
        home = self.scope.function
        if home and home.lineno <= node.lineno <= last_line(home):
            return 1
        return 0.3 + 15 / (30 + abs(node.lineno - self.node.lineno))

    def code(self, node: ast.expr | ast.stmt | None = None, at: int = Level.TEST) -> str:
        """The text of `node`, or of the site, fit to be an operand that must bind as tightly as `at`."""
        node = node or self.node
        text = self.source.segment(node)
        return f"({text})" if level(node) < at else text

    def replacing(self, *swaps: tuple[ast.expr, str], within: ast.expr | None = None) -> str:
        """The text of the site, or of `within`, with some nodes inside it replaced."""
        text, base = self.source.segment(within or self.node), self.source.span(within or self.node)[0]
        for node, new in sorted(swaps, key=lambda swap: self.source.span(swap[0]), reverse=True):
            start, end = self.source.span(node)
            text = text[: start - base] + new + text[end - base :]
        return text

    def exchange(self, first: ast.expr, second: ast.expr, weight: float) -> Change:
        """Two expressions, in source order, take each other's places."""
        (start, gap), (resume, end) = self.source.span(first), self.source.span(second)
        text = (
            self.code(second, Level.STATEMENT)
            + self.source.text[gap:resume]
            + self.code(first, Level.STATEMENT)
        )
        return Change(text, weight, (start, end))

    def literal(self, value: object) -> str:
        text = repr(value)
        quote = self.text[0] if self.text[0] in "'\"" else self.source.quote
        plain = isinstance(value, str) and "'" not in value and '"' not in value
        return f"{quote}{text[1:-1]}{quote}" if plain else text

    def edit(self, change: Change) -> Edit | None:
        """None if the change alters nothing or cannot be written here."""
        if self.in_fstring and any(character in change.text for character in "'\"\\\n{}:!"):
            return None
        placed = (change.span, change.text) if change.span else self._fit(change.text)
        if not placed:
            return None
        (start, end), new = placed
        text = self.source.text
        if text[start:end] == new or self._repeats_a_sibling((start, end), new):
            return None
        # Widened to whole lines before it is narrowed, one result always gives one edit.
        first = text.rfind("\n", 0, start) + 1
        last = stop if (stop := text.find("\n", end)) >= 0 else len(text)
        return self.source.edit(first, last, text[first:start] + new + text[end:last])

    def _repeats_a_sibling(self, span: Span, new: str) -> bool:
        """Whether the edit would give the likes of `a and a`, `x < x` or `x = x`."""
        site: Site = self
        while site.outer:
            start, end = site.span
            if isinstance(site.parent, _PAIRING) and start <= span[0] and span[1] <= end:
                result = _squeezed(self.source.text[start : span[0]] + new + self.source.text[span[1] : end])
                siblings = (n for n in ast.iter_child_nodes(site.parent) if isinstance(n, ast.expr))
                if any(
                    _squeezed(self.source.segment(sibling)) == result
                    for sibling in siblings
                    if sibling is not site.node
                ):
                    return True
            site = site.outer
        return False

    def _fit(self, new: str) -> tuple[Span, str] | None:
        start, end = self.span
        text, needed = self.source.text, required(self.parent, self.node)
        bare = _parse(new)
        parsed = bare or _parse(f"({new})")
        if not parsed or new == self.text:
            return None
        enclosed = text[start - 1 : start] == "(" and text[end : end + 1] == ")"
        if isinstance(self.node, ast.GeneratorExp) and text[end - 1] == ")" and self._shares_parentheses():
            return self.span, new if isinstance(parsed, ast.GeneratorExp) and bare else f"({new})"
        grouped = enclosed and level(self.node) < needed
        if level(parsed) < needed or (not bare and _parse(self.text)):
            return self.span, new if grouped else f"({new})"
        if grouped and "\n" not in new:
            start, end = start - 1, end + 1
        # `not(a)` and `1if a` leave no room for a word.
        before = " " * (text[start - 1 : start].isalnum() and new[0].isalnum())
        return (start, end), before + new + " " * text[end : end + 1].isalpha()

    def _shares_parentheses(self) -> bool:
        return isinstance(self.parent, ast.Call) and self.source.span(self.parent)[1] == self.span[1]


def sites(module: Module, statement: ast.stmt) -> list[Site]:
    """The statement, then each expression in it that no inner statement holds."""
    if is_docstring(statement):
        return []
    root = Site(module, statement, statement, module.holders[statement][0], None)
    return [root, *_inner(root, statement)]


def _inner(outer: Site, parent: ast.AST) -> Iterator[Site]:
    for field, value in ast.iter_fields(parent):
        for child in () if field in _NOT_CODE else value if isinstance(value, list) else [value]:
            if isinstance(child, ast.expr) and not isinstance(parent, ast.JoinedStr):
                site = Site(outer.module, outer.statement, child, parent, outer)
                # Before Python 3.12, positions inside an f-string can be wrong.
                if not site.in_fstring or ast.dump(_parse(site.text) or parent) == ast.dump(child):
                    yield site
                    yield from _inner(site, child)
            elif isinstance(child, ast.AST) and not isinstance(child, ast.stmt):
                yield from _inner(outer, child)


def _is_read(node: ast.AST) -> TypeGuard[ast.Name]:
    return isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)


def _squeezed(code: str) -> str:
    return code if "'" in code or '"' in code else "".join(code.split())


def _parse(text: str) -> ast.expr | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return parse_python(text, mode="eval").body
    except (SyntaxError, ValueError):
        return None
