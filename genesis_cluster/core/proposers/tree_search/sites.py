"""A node that an edit family may change, with what is in scope there."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from tree_sitter import Node

from genesis_cluster.core.languages.source_file import SourceFile, insert_and_replace
from genesis_cluster.core.languages.syntax import ancestors, is_text, parts, walk

COMPARISONS = ("<", "<=", ">", ">=", "==", "!=", "===", "!==")
NUMBERS = ("number", "int_literal", "float_literal", "integer_literal")
MEMBERS = {"member_expression": "property", "selector_expression": "field", "field_expression": "field"}
_DECLARING_FIELDS = ("name", "pattern", "parameter", "left")
_DECLARATIONS = re.compile(
    r"declarat|parameter|_spec$|range_clause|for_in|for_expression|pattern|arrow_function"
)
_OWN_SCOPE = re.compile(r"for_(in_)?(statement|expression)|if_\w+|closure_expression|func_literal|match_arm")
_LENGTH = re.compile(r"len\(.*\)|.*\.(length|len\(\)|size)")


class Change(NamedTuple):
    text: str
    weight: float = 1
    node: Node | None = None
    """What is replaced, if not the site."""
    package: str = ""
    """One of Go's that it uses."""


@dataclass(frozen=True)
class Scope:
    """An outermost function, or an item that holds data."""

    file: SourceFile
    root: Node
    clues: frozenset[str]
    """The literals in the failures."""
    spellings: frozenset[str]
    """The short strings in the failing tests' files."""

    @cached_property
    def nodes(self) -> list[Node]:
        return [node for node in walk(self.root, is_text) if not self.file.is_in_tests(node)]

    @cached_property
    def declarations(self) -> list[Node]:
        return [node for node in self.nodes if node.type == "identifier" and is_declared(node)]

    @cached_property
    def alike(self) -> dict[tuple[str, bytes | None], list[Node]]:
        """The nodes on one line, by their kind and text."""
        found: dict[tuple[str, bytes | None], list[Node]] = {}
        for node in (node for node in self.nodes if node.start_point[0] == node.end_point[0]):
            found.setdefault((node.type, node.text), []).append(node)
        return found

    @cached_property
    def numbers(self) -> list[str]:
        return list(dict.fromkeys(code_of(node) for node in self.nodes if node.type in NUMBERS))

    @cached_property
    def uses(self) -> dict[str, int]:
        names = [code_of(node) for node in self.nodes if node.type == "identifier"]
        return {name: names.count(name) for name in set(names)}

    @cached_property
    def newline(self) -> str:
        """The file's usual line ending."""
        return "\r\n" if 2 * self.file.content.count(b"\r\n") > self.file.content.count(b"\n") else "\n"

    @property
    def dialect(self) -> str:
        return self.file.path.rpartition(".")[2] if self.file.path.endswith((".go", ".rs")) else "js"


@dataclass(frozen=True)
class Site:
    scope: Scope
    node: Node

    @cached_property
    def text(self) -> str:
        return code_of(self.node)

    @cached_property
    def operator(self) -> str:
        return operator_of(self.node)

    def field(self, name: str) -> Node:
        found = self.node.child_by_field_name(name)
        assert found, name
        return found

    @cached_property
    def variables(self) -> list[str]:
        """Those that were declared earlier in a block around the site, the nearest first."""
        around = set(ancestors(self.node))
        visible = (
            code_of(node)
            for node in reversed(self.scope.declarations)
            if node.end_byte <= self.node.start_byte and _scope_of(node, self.scope.file) in around
        )
        return [name for name in dict.fromkeys(visible) if name != "_"]

    @cached_property
    def is_value(self) -> bool:
        """Whether it is an expression that is read, and not a name that is called, declared or assigned."""
        parent = self.node.parent
        if not parent or is_declared(self.node) or parent.type in ("expression_statement", "token_tree"):
            return False
        holder = parent.parent if parent.type == "expression_list" and parent.parent else parent
        left = holder.child_by_field_name("left") if re.search("assign|range", holder.type) else None
        if self.node == parent.child_by_field_name("function") or left in (self.node, parent):
            return False
        if re.search("update|inc_|dec_|scoped|macro|type", parent.type) and "cast" not in parent.type:
            return False
        kinds = "identifier|(binary|call|member|selector|field|index|subscript|type_cast|unary)_expression"
        return bool(re.fullmatch(kinds, self.node.type))

    @property
    def is_condition(self) -> bool:
        holder = next(
            (each for each in ancestors(self.node) if each.type != "parenthesized_expression"), None
        )
        if not holder or self.node.type in ("parenthesized_expression", "let_condition"):
            return False
        condition = holder.child_by_field_name("condition")
        is_go_loop = (
            holder.type == "for_statement" and self.scope.dialect == "go" and "expression" in self.node.type
        )
        return is_go_loop or bool(condition and unwrapped(condition) == self.node)

    @property
    def is_length(self) -> bool:
        return bool(_LENGTH.fullmatch(self.text))

    @property
    def is_statement(self) -> bool:
        return bool(self.node.parent and self.node.parent.type in self.scope.file.syntax.blocks)

    @cached_property
    def inside(self) -> list[Node]:
        return list(walk(self.node, is_text))

    def rewritten(self, texts: Mapping[Node, str]) -> str:
        """Its text, with these nodes inside it replaced."""
        start = self.node.start_byte
        splices = [(n.start_byte - start, n.end_byte - start, encoded(text)) for n, text in texts.items()]
        return decoded(insert_and_replace(self.node.text or b"", splices))

    def fitted(self, text: str) -> str:
        """A sum, in brackets if it would otherwise bind differently here."""
        parent = self.node.parent
        if not parent or operator_of(parent) in (*COMPARISONS, "&&", "||"):
            return text
        binds = re.search("binary|unary|cast|reference", parent.type) or (
            re.search("member|selector|field_expr|index|subscript", parent.type)
            and parts(parent)[0] == self.node
        )
        return f"({text})" if binds else text


def sites(scope: Scope, statement: Node, others: set[Node]) -> Iterator[Site]:
    """The statement's own, without those of the `others` inside it."""
    for node in walk(statement, lambda each: each in others or is_text(each)):
        if node == statement or node not in others:
            yield Site(scope, node)


def code_of(node: Node | None) -> str:
    return decoded(node.text or b"") if node else ""


def decoded(code: bytes) -> str:
    """Bytes that are not UTF-8, as in an old comment, come back unchanged from `encoded`."""
    return code.decode(errors="surrogateescape")


def encoded(code: str) -> bytes:
    return code.encode(errors="surrogateescape")


def operator_of(node: Node) -> str:
    operator = node.child_by_field_name("operator")
    return operator.type if operator and node.child_by_field_name("left") else ""


def unwrapped(node: Node) -> Node:
    while node.type == "parenthesized_expression" and parts(node):
        node = parts(node)[0]
    return node


def operand(node: Node) -> str:
    """Its text, in brackets unless it is a single term."""
    loose = re.search("binary|ternary|cast|unary|range|assign|reference", node.type)
    return f"({code_of(node)})" if loose else code_of(node)


def is_declared(node: Node) -> bool:
    parent = node.parent
    if parent and parent.type == "expression_list":
        node, parent = parent, parent.parent
    if not parent or not _DECLARATIONS.search(parent.type) or parent.type.startswith("function_"):
        return False
    if parent.type.endswith(("parameters", "pattern")):
        return node != parent.child_by_field_name("type")
    return any(node in parent.children_by_field_name(field) for field in _DECLARING_FIELDS)


def _scope_of(declared: Node, file: SourceFile) -> Node | None:
    def is_scope(node: Node) -> bool:
        return (
            node.type in file.syntax.blocks or file.is_function(node) or bool(_OWN_SCOPE.fullmatch(node.type))
        )

    is_hoisted = any(node.type == "variable_declaration" for node in ancestors(declared))
    return next(filter(file.is_function if is_hoisted else is_scope, ancestors(declared)), file.root)
