"""A language's syntax, as tree-sitter parses it: which nodes are functions, statements and tests."""

import importlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import tree_sitter
from tree_sitter import Node

Tokens = tuple[str, ...]

_LITERALS = ("string", "regex", "char_literal", "character_literal", "rune_literal", "string_literal")


@dataclass(frozen=True)
class DeclaredTest:
    name: str
    pattern: str
    """Matches the names that its runner reports for it."""
    node: Node
    body: Node
    marks: Sequence[Node] = ()
    """Attributes, modifiers and tables that belong to it, outside its body."""


@dataclass(frozen=True)
class Check:
    """A call that asserts something."""

    verbs: str
    """The names in it that say what is asserted, such as `not.toBe`."""
    arguments: Sequence[Tokens]
    text: str = ""
    """As it is written, where that is more than its node."""


@dataclass(frozen=True)
class InlineTests:
    """A part of a source file that belongs to the tests."""

    owner: tuple[str, ...]
    """The items around it."""
    label: str
    start: int
    end: int
    code: str
    """Without layout and prose."""
    is_doc: bool = False


class Syntax(ABC):
    grammar: str
    """The function, as module:name, that gives tree-sitter's grammar."""
    functions: frozenset[str]
    blocks: frozenset[str]
    """The nodes whose children are statements."""
    lone_statements: Mapping[str, tuple[str, ...]]
    """For each node, the fields that may hold one statement without braces. "" is its last child."""
    unmarkable: frozenset[str] = frozenset()
    """Statements that no mark may come before, and code that runs while compiling."""
    imports: frozenset[str]
    scopes: frozenset[str]
    """The nodes whose children may be tests, and their helpers."""
    ignored_tokens: frozenset[str] = frozenset({","})
    has_mutants = True
    switches = False
    """Several versions of a function can be built into one program: see `switch`."""

    def parse(self, content: bytes) -> Node:
        return tree_sitter.Parser(self._language).parse(content).root_node

    @cached_property
    def _language(self) -> tree_sitter.Language:
        module, _, name = self.grammar.partition(":")
        return tree_sitter.Language(getattr(importlib.import_module(module), name)())

    def tokens(self, *nodes: Node) -> Tokens:
        """The same for code that differs only in layout and comments."""
        return tuple(word for node in nodes for _, word in self.leaves(node))

    def leaves(self, root: Node, skip: Callable[[Node], bool] | None = None) -> Iterator[tuple[Node, str]]:
        pending = [root]
        while pending:
            node = pending.pop()
            if is_comment(node) or (skip and node != root and skip(node)):
                continue
            if node.child_count and not is_text(node):
                pending += reversed(node.children)
            elif (word := text_of(node)).strip() and word not in self.ignored_tokens:
                yield node, f'"{word[1:-1]}"' if node.type == "string" else word

    def is_import(self, node: Node) -> bool:
        return node.type in self.imports

    def can_mark(self, statement: Node) -> bool:
        return statement.type not in self.unmarkable

    def name_of(self, function: Node) -> str:
        """Empty for one that has none, such as a callback."""
        return field_text(function, "name")

    def is_hook(self, item: Node) -> bool:
        """Whether this helper takes part in tests that do not name it."""
        return False

    def inline_tests(self, root: Node) -> list[InlineTests]:
        return []

    def ends_of_scopes(self, root: Node) -> Mapping[tuple[str, ...], int]:
        """For each owner of inline tests, where more can be put."""
        return {(): root.end_byte}

    def preamble(self, root: Node, path: str, marks: str) -> list[tuple[int, str]]:
        """What a file needs once it holds marks or switches, as insertions that move no line."""
        return []

    def switch(self, function: Node, path: str, bodies: Mapping[int, str]) -> Sequence[tuple[int, str]]:
        """Code for the start of a function, which runs the body that GENESIS_VARIANT names instead.

        It comes in pieces, each with the number of its variant, or 0.
        """
        raise NotImplementedError

    @abstractmethod
    def tests(self, root: Node) -> Iterator[DeclaredTest]: ...

    @abstractmethod
    def check(self, node: Node) -> Check | None: ...

    @abstractmethod
    def fails(self, statement: Node) -> bool:
        """Whether it fails the test outright."""

    @abstractmethod
    def mark(self, path: str, marks: str, number: int) -> str:
        """A statement on one line. It makes a folder named `number` in `marks` when it first runs."""


def walk(root: Node, prune: Callable[[Node], bool] | None = None) -> Iterator[Node]:
    """The named nodes, in order. One that `prune` accepts is given, but not entered."""
    pending = [root]
    while pending:
        yield (node := pending.pop())
        if not (prune and node != root and prune(node)):
            pending += reversed(node.named_children)


def ancestors(node: Node) -> Iterator[Node]:
    while parent := node.parent:
        yield (node := parent)


def parts(node: Node | None) -> list[Node]:
    return [child for child in node.named_children if not is_comment(child)] if node else []


def text_of(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def field_text(node: Node, name: str) -> str:
    return text_of(node.child_by_field_name(name))


def line_of(node: Node) -> int:
    return node.start_point[0] + 1


def is_comment(node: Node) -> bool:
    return node.type.endswith("comment")


def is_text(node: Node) -> bool:
    return node.is_named and node.type != "template_string" and node.type.endswith(_LITERALS)


def is_name(node: Node) -> bool:
    return "identifier" in node.type and not node.child_count
