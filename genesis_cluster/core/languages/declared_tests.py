"""The tests in a file that tree-sitter reads, each with the helpers that it uses and what it asserts."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

from tree_sitter import Node

from genesis_cluster.core.languages.assertions import Assertion, Strength
from genesis_cluster.core.languages.checks_in_code import assertions_in
from genesis_cluster.core.languages.helper_use import reached
from genesis_cluster.core.languages.syntax import (
    DeclaredTest,
    Syntax,
    ancestors,
    field_text,
    is_name,
    is_text,
    line_of,
    parts,
    text_of,
    walk,
)

_LISTS = {"array", "array_expression", "array_initializer", "element_value_array_initializer"}
_LOOPS = {"range_clause", "for_in_statement", "for_expression", "enhanced_for_statement"}
_ITERATES = (".each", ".forEach", ".for_each")
_DECLARES = re.compile(r"declarat(or|ion)$|^var_spec$|^(const|static)_item$")
_EXPECTS_FAILURE = re.compile(r"should_panic.*|\bexpected\s*=[^,)]*")
_ATTRIBUTES = {"attribute_item", "package_clause", "package_declaration"}


@dataclass(frozen=True)
class SyntaxTest:
    path: str
    syntax: Syntax
    declared: DeclaredTest
    used: Sequence[Node]

    @property
    def name(self) -> str:
        return self.declared.name

    @property
    def line(self) -> int:
        return line_of(self.declared.node)

    @cached_property
    def body(self) -> tuple[str, ...]:
        return self.syntax.tokens(self.declared.body)

    @cached_property
    def own_code(self) -> tuple[str, ...]:
        return self.body + self.syntax.tokens(*self.declared.marks)

    @cached_property
    def all_code(self) -> tuple[str, ...]:
        return *self.own_code, *sorted(" ".join(self.syntax.tokens(node)) for node in self.used)

    @cached_property
    def assertions(self) -> list[Assertion]:
        found = [
            each for node in (self.declared.body, *self.used) for each in assertions_in(self.syntax, node)
        ]
        for text in _EXPECTS_FAILURE.findall("\n".join(map(text_of, self.declared.marks))):
            found.append(Assertion(text, Strength.EXACT if "=" in text else Strength.VAGUE, self.line))
        return found

    @cached_property
    def rows(self) -> list[str]:
        return [" ".join(" ".join(map(text_of, row)).split()) for row in self._rows]

    @cached_property
    def cases(self) -> list[tuple[list[str], bool]]:
        return [(["".join(self.syntax.tokens(value)) for value in _values(row)], True) for row in self._rows]

    @cached_property
    def _rows(self) -> list[list[Node]]:
        looped = list(filter(None, map(_looped_over, self._nodes)))
        names = set(_mentioned(*looped))
        for node in (node for node in self._nodes if _DECLARES.search(node.type)):
            declared = (node.child_by_field_name(field) for field in ("name", "left", "pattern"))
            if not names.isdisjoint(map(text_of, declared)):
                looped.append(node)

        def is_list(node: Node) -> bool:
            return _rows_of(node) is not None or node.type in self.syntax.functions

        tables = dict.fromkeys(
            n for root in looped for n in ([root] if is_list(root) else walk(root, is_list))
        )
        return [row for table in tables for row in _rows_of(table) or ()]

    @cached_property
    def names(self) -> set[str]:
        return {text_of(node) for node in self._nodes if is_name(node)}

    @cached_property
    def _nodes(self) -> list[Node]:
        roots = (self.declared.body, *self.declared.marks, *self.used)
        return [node for root in roots for node in walk(root)]


class SyntaxTests:
    def __init__(self, path: str, syntax: Syntax, content: bytes) -> None:
        self._path, self._syntax = path, syntax
        self._root = syntax.parse(content)
        self._declared = list(syntax.tests(self._root))
        self._holding = {node for test in self._declared for node in (test.node, *ancestors(test.node))}
        self._helpers: dict[Node, dict[str, list[Node]]] = {}

    def find(self, name: str) -> SyntaxTest | None:
        name, _, number = re.sub(r"#(\d+)$", "\0\\1", name).partition("\0")
        found = [test for test in self._declared if test.name == name]
        if found:
            return self._definition(found[min(int(number or 1), len(found)) - 1])
        fitting = [test for test in self._declared if re.fullmatch(test.pattern, name, re.DOTALL)]
        return self._definition(max(fitting, key=lambda test: len(test.pattern))) if fitting else None

    def definitions(self) -> list[SyntaxTest]:
        return list(map(self._definition, self._declared))

    def helper_asserts(self, names: Collection[str]) -> bool:
        scopes = [self._helpers_in(self._root)]
        functions = (node for node in walk(self._root) if node.type in self._syntax.functions)
        named = [node for node in functions if self._syntax.name_of(node).rpartition(".")[2] in names]
        used = reached([*names, *_mentioned(*named)], scopes, _mentioned)
        return any(assertions_in(self._syntax, node) for node in (*named, *used))

    @property
    def helpers(self) -> set[tuple[str, ...]]:
        """The code of all that is neither a test nor an import."""
        scopes = {self._root, *(node for node in self._holding if node.type in self._syntax.scopes)}
        items = (item for scope in scopes for group in self._helpers_in(scope).values() for item in group)
        return set(map(self._syntax.tokens, items))

    @property
    def outer_hooks(self) -> set[tuple[str, ...]]:
        """The code that may act on the tests of other files."""
        return set(map(self._syntax.tokens, self._helpers_in(self._root).get("", ())))

    @property
    def shared_inline_code(self) -> set[str]:
        """The inline parts that belong to the tests, and hold none themselves."""
        starts = [test.node.start_byte for test in self._declared]
        inline = (part for part in self._syntax.inline_tests(self._root) if not part.is_doc)
        return {part.code for part in inline if not any(part.start <= start < part.end for start in starts)}

    @property
    def assertions(self) -> list[Assertion]:
        return assertions_in(self._syntax, self._root)

    def _definition(self, test: DeclaredTest) -> SyntaxTest:
        scopes = [self._helpers_in(n) for n in ancestors(test.node) if n.type in self._syntax.scopes]
        used = reached(["", *_mentioned(test.body, *test.marks)], scopes, _mentioned)
        return SyntaxTest(self._path, self._syntax, test, used)

    def _helpers_in(self, scope: Node) -> dict[str, list[Node]]:
        """By the names that they define. Those that apply to every test are under ""."""
        if scope not in self._helpers:
            found = self._helpers[scope] = dict[str, list[Node]]()
            for item in parts(scope):
                if not (item in self._holding or item.type in _ATTRIBUTES or self._syntax.is_import(item)):
                    for name in [""] if self._syntax.is_hook(item) else _defined(item):
                        found.setdefault(name, []).append(item)
        return self._helpers[scope]


def _defined(item: Node) -> list[str]:
    named = (node for node in walk(item, _has_a_name) if _has_a_name(node))
    first = [item] if _has_a_name(item) else named
    names = (name for node in first for name in node.children_by_field_name("name"))
    # A method comes along with its type.
    owners = (item.child_by_field_name(field) for field in ("receiver", "type") if "decl" not in item.type)
    return list(_mentioned(*names, *filter(None, owners)))


def _has_a_name(node: Node) -> bool:
    return node.child_by_field_name("name") is not None


def _mentioned(*roots: Node) -> Iterator[str]:
    return (text_of(node) for root in roots for node in walk(root) if is_name(node))


def _rows_of(node: Node) -> list[list[Node]] | None:
    """For a list that is written out."""
    if node.type == "macro_invocation" and field_text(node, "macro") == "vec":
        inside = parts(node)[-1].children[1:-1]
        return [list(row) for is_comma, row in groupby(inside, lambda each: each.type == ",") if not is_comma]
    if node.type == "composite_literal" and re.match(r"\[|map\b", field_text(node, "type")):
        return [[row] for row in parts(node.child_by_field_name("body"))]
    return [[row] for row in parts(node)] if node.type in _LISTS else None


def _looped_over(node: Node) -> Node | None:
    if node.type in _LOOPS:
        return node.child_by_field_name("right") or node.child_by_field_name("value")
    if node.type == "call_expression" and (callee := field_text(node, "function")).endswith(_ITERATES):
        return node.child_by_field_name("arguments" if callee.endswith(".each") else "function")
    return node.child_by_field_name("arguments") if node.type == "annotation" else None


def _values(row: list[Node]) -> list[Node]:
    while len(row) == 1 and not is_text(row[0]) and (inner := parts(row[0])):
        row = inner
    return row
