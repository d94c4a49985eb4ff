"""Rust's syntax, with the tests that live among the source: `#[cfg(test)]` items and examples in docs."""

import json
import re
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from tree_sitter import Node

from genesis_cluster.core.languages.syntax import (
    Check,
    DeclaredTest,
    InlineTests,
    Syntax,
    ancestors,
    field_text,
    is_comment,
    is_name,
    parts,
    text_of,
    walk,
)

_IS_TEST = re.compile(r"#\[\s*(\w+::)*(test|rstest|test_case|quickcheck)\b")
_FOR_TESTS = re.compile(rf"{_IS_TEST.pattern}|#\[\s*cfg\s*\(\s*(all\s*\((\s*\w+[^,()]*,)*\s*)?(doc)?test\b")
_UNWRAPS = re.compile(r"([^{}=]*)\.(?:unwrap|unwrap_err|expect)\([^()]*\);")
_FAILS = re.compile(r"(panic|unreachable)!")
_EXAMPLE = re.compile(r"^\s*(?:```|~~~)(.*?)(?:^\s*(?:```|~~~)|\Z)", re.MULTILINE | re.DOTALL)
_INDENTED = re.compile(r"^[ \r]*\n((?: {5}.*\n?)+)", re.MULTILINE)
_OUTER_DOC = re.compile(r'///|/\*\*|#\[\s*doc\s*=\s*r?#*"')
_INNER_DOC = re.compile(r'//!|/\*!|#!\[\s*doc\s*=\s*r?#*"')
_DOC_MARKS = re.compile(r'^[ \t]*(//[/!]|/\*[*!]|\*/?|#!?\[\s*doc\s*=\s*r?#*")|"#*\]$|\*/$', re.MULTILINE)
_ALLOW = "#[allow(warnings, unused)]"
_VARIANT = (
    f"{_ALLOW} let genesis_variant = {{ extern crate std; "
    "use std::sync::atomic::{AtomicU32, Ordering::Relaxed}; "
    "static V: AtomicU32 = AtomicU32::new(!0); if V.load(Relaxed) == !0 { "
    'V.store(std::env::var("GENESIS_VARIANT").ok().and_then(|v| v.parse().ok()).unwrap_or(0), Relaxed) } '
    "V.load(Relaxed) };"
)


class _Item(NamedTuple):
    owner: tuple[str, ...]
    node: Node
    leading: list[Node]
    """Its attributes and comments."""

    @property
    def attributes(self) -> list[Node]:
        return [each for each in self.leading if each.type == "attribute_item"]

    @property
    def label(self) -> str:
        names = (field_text(self.node, field) for field in ("name", "trait", "type", "argument"))
        is_function = self.node.type == "function_item"
        return " ".join(
            [self.node.type, *([field_text(self.node, "name")] if is_function else names)]
        ).strip()


class RustSyntax(Syntax):
    grammar = "tree_sitter_rust:language"
    functions = frozenset({"function_item"})
    blocks = frozenset({"block"})
    lone_statements = {"match_arm": ("value",), "else_clause": ("",)}  # noqa: RUF012
    unmarkable = frozenset(
        {"const_item", "static_item", "const_block", "enum_item", "struct_item", "impl_item", "trait_item"}
        | {"attribute_item", "inner_attribute_item", "label", "use_declaration", "macro_definition"}
        | {"type_item", "mod_item", "empty_statement", "array_type", "type_arguments"}
    )
    imports = frozenset({"use_declaration", "extern_crate_declaration"})
    scopes = frozenset({"source_file", "declaration_list"})
    switches = True

    def can_mark(self, statement: Node) -> bool:
        if statement.type == "function_item":
            modifiers = [text_of(each) for each in parts(statement) if each.type == "function_modifiers"]
            is_nested = bool(statement.parent and statement.parent.type == "block")
            return not is_nested and "const" not in "".join(modifiers)
        earlier = statement.prev_named_sibling
        return super().can_mark(statement) and not (earlier and earlier.type == "attribute_item")

    def name_of(self, function: Node) -> str:
        owners = [field_text(node, "type") for node in ancestors(function) if node.type == "impl_item"]
        return "::".join([*owners, field_text(function, "name")])

    def tests(self, root: Node) -> Iterator[DeclaredTest]:
        items = list(_items(root))
        macros = {field_text(item.node, "name") for item in items if _declares_one_test(item.node)}
        for item in items:
            if found := _test_function(item) or _test_by_macro(item, macros):
                name = "::".join([*(each.split()[-1] for each in item.owner), found[0]])
                # The runner puts the file's own module first, and a macro may add cases.
                pattern = rf"(\w+::)*{re.escape(name)}(::case_\w+)?"
                yield DeclaredTest(name, pattern, item.node, found[1], item.attributes)

    def check(self, node: Node) -> Check | None:
        if node.type == "expression_statement" and (found := _UNWRAPS.fullmatch(text_of(node))):
            return Check("is_ok", [(found[1],)])
        if "assert" not in (name := _macro_called(node)):
            return None
        tree, text = (node, f"{name}!{text_of(node)}") if node.type == "token_tree" else (parts(node)[-1], "")
        arguments: list[list[Node]] = [[]]
        for child in tree.children[1:-1]:
            if child.type == ",":
                arguments.append([])
            else:
                arguments[-1].append(child)
        checked = arguments[: 2 if name.endswith(("_eq", "_ne")) else 1 if name.endswith("assert") else None]
        return Check(name, [self.tokens(*each) for each in checked if each], text)

    def fails(self, statement: Node) -> bool:
        return bool(_FAILS.match(text_of(statement)))

    def inline_tests(self, root: Node) -> list[InlineTests]:
        found, within = [_docs((), "", root.children, _INNER_DOC, 0)], 0
        for item in (item for item in _items(root) if item.node.start_byte >= within):
            start = (item.leading or [item.node])[0].start_byte
            if any(_FOR_TESTS.match(text_of(each)) for each in item.attributes):
                code, within = " ".join(self.tokens(*item.attributes, item.node)), item.node.end_byte
                found.append(InlineTests(item.owner, item.label, start, within, code))
            else:
                found.append(_docs(item.owner, item.label, item.leading, _OUTER_DOC, start))
        return found

    def ends_of_scopes(self, root: Node) -> Mapping[tuple[str, ...], int]:
        bodies = ((item, item.node.child_by_field_name("body")) for item in _items(root))
        ends = {(*item.owner, item.label): body.end_byte - 1 for item, body in bodies if body}
        return {(): root.end_byte, **ends}

    def mark(self, path: str, marks: str, number: int) -> str:
        return (
            f"{_ALLOW} {{ extern crate std; use std::sync::atomic::{{AtomicBool, Ordering::Relaxed}}; "
            "static M: AtomicBool = AtomicBool::new(false); if !M.swap(true, Relaxed) { "
            f"let _ = std::fs::create_dir({json.dumps(f'{marks}/{number}', ensure_ascii=False)}); }} }}"
        ) + ";"

    def switch(self, function: Node, path: str, bodies: Mapping[int, str]) -> list[tuple[int, str]]:
        arms = [(number, f"{_ALLOW} {number} => return {body},") for number, body in bodies.items()]
        return [(0, f"{_VARIANT} match genesis_variant {{"), *arms, (0, "_ => {} }")]


def _items(scope: Node, owner: tuple[str, ...] = ()) -> Iterator[_Item]:
    leading: list[Node] = []
    for node in scope.named_children:
        if node.type == "inner_attribute_item" or (node.text or b"").startswith((b"//!", b"/*!")):
            leading = []
        elif is_comment(node) or node.type == "attribute_item":
            leading.append(node)
        else:
            yield (item := _Item(owner, node, leading))
            leading = []
            if (body := node.child_by_field_name("body")) and body.type == "declaration_list":
                yield from _items(body, (*owner, item.label))


def _test_function(item: _Item) -> tuple[str, Node] | None:
    """Its name and its body."""
    body = item.node.child_by_field_name("body")
    is_test = any(_IS_TEST.match(text_of(each)) for each in item.attributes)
    if body and is_test and item.node.type == "function_item":
        return field_text(item.node, "name"), body
    return None


def _test_by_macro(item: _Item, macros: Collection[str]) -> tuple[str, Node] | None:
    """For a call of one of these macros, whose first bare word is the test's name."""
    call = parts(item.node)[0] if item.node.type == "expression_statement" else item.node
    if call.type != "macro_invocation" or field_text(call, "macro") not in macros:
        return None
    return next(((text_of(each), call) for each in parts(parts(call)[-1]) if is_name(each)), None)


def _declares_one_test(node: Node) -> bool:
    if node.type != "macro_definition":
        return False
    repeated = (each for each in walk(node) if each.type == "token_repetition")
    return bool(_IS_TEST.search(text_of(node))) and not any(_IS_TEST.search(text_of(r)) for r in repeated)


def _macro_called(node: Node) -> str:
    """Inside a macro nothing is parsed, so a call there is known by what comes before its arguments."""
    if node.type == "token_tree" and (bang := node.prev_sibling) and bang.type == "!":
        return text_of(bang.prev_sibling) if bang.prev_sibling and is_name(bang.prev_sibling) else ""
    return field_text(node, "macro") if node.type == "macro_invocation" else ""


def _docs(
    owner: tuple[str, ...], label: str, nodes: list[Node], opening: re.Pattern[str], start: int
) -> InlineTests:
    docs = [node for node in nodes if opening.match(text_of(node))]
    prose = _DOC_MARKS.sub("", "\n".join(text_of(each).rstrip("\n") for each in docs).replace("\\n", "\n"))
    indented = _INDENTED.findall(_EXAMPLE.sub("", prose))
    examples = [*_EXAMPLE.findall(prose), *(f"\n{each}" for each in indented)]
    code = "\n```".join("\n".join(" ".join(line.split()) for line in each.splitlines()) for each in examples)
    span = (docs[0].start_byte, docs[-1].end_byte) if docs else (start, start)
    return InlineTests(owner, f"docs of {label}", *span, code, is_doc=True)


RUST = RustSyntax()
