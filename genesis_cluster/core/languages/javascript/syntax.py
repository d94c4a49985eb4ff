"""The syntax of JavaScript and TypeScript, with the ways in which their runners declare tests."""

import json
import re
from collections.abc import Iterator

from tree_sitter import Node

from genesis_cluster.core.languages.syntax import (
    Check,
    DeclaredTest,
    InlineTests,
    Syntax,
    field_text,
    parts,
    text_of,
    walk,
)

_DECLARES = re.compile(r"(?:t\.)?[xf]?(?:(it|test|specify)|describe|context|suite)\b")
_IS_A_HOOK = re.compile(r"test\.(serial\.)?(before|after)")
_PLACEHOLDER = re.compile(r"%[sdifjop#$]|\$[\w.]+")
_ESCAPE = re.compile(r"\\(.)")
_ASSERTS = re.compile(r"(?:t\.)?(expect|assert|should)\w*(?:\.(.*))?|(?:.*\.)?(should|expect)\b\.?(.*)")
_USUAL_NAMES = {"like": "match", "regex": "match", "notRegex": "not", "false": "true"}
# AVA's assertions, and tape's, are methods of the test's argument.
_ON_THE_TEST = re.compile(
    r"t\.(is|not\w*|true|false|truthy|falsy|ok|like|regex|match|snapshot|throws\w*|rejects|\w*(?:[eE]quals?|[sS]ame))"
)
_FAILS = re.compile(r"throw\b|(assert\.|expect\.|t\.)?fail\(")


class JavaScriptSyntax(Syntax):
    functions = frozenset(
        {"function_declaration", "function_expression", "arrow_function", "method_definition"}
        | {"generator_function", "generator_function_declaration"}
    )
    blocks = frozenset({"statement_block", "switch_case", "switch_default"})
    lone_statements = {  # noqa: RUF012
        "if_statement": ("consequence",),
        "else_clause": ("",),
        **dict.fromkeys(
            ("for_statement", "for_in_statement", "while_statement", "arrow_function"), ("body",)
        ),
    }
    unmarkable = frozenset({"type_alias_declaration", "interface_declaration", "empty_statement"})
    imports = frozenset({"import_statement"})
    scopes = frozenset({"program", "statement_block"})
    ignored_tokens = frozenset({",", ";"})

    def __init__(self, grammar: str, global_object: str) -> None:
        self.grammar = grammar
        self._global = global_object

    def is_import(self, node: Node) -> bool:
        if node.type in ("lexical_declaration", "variable_declaration"):
            return all(field_text(each, "value").startswith("require(") for each in parts(node))
        return super().is_import(node)

    def can_mark(self, statement: Node) -> bool:
        # A directive has to come first, and so had a call of super() in older TypeScript.
        is_first = re.match(r"""["']use |super\(""", (statement.text or b"")[:8].decode(errors="replace"))
        return super().can_mark(statement) and not is_first

    def name_of(self, function: Node) -> str:
        holder = function.parent
        given = (field_text(holder, field) for field in ("name", "left", "key")) if holder else ()
        return field_text(function, "name") or next(filter(None, given), "")

    def is_hook(self, item: Node) -> bool:
        return item.type == "expression_statement"

    def tests(self, root: Node) -> Iterator[DeclaredTest]:
        return self._tests_in(root, [], [])

    def _tests_in(
        self, scope: Node, titles: list[tuple[str, str]], marks: list[Node]
    ) -> Iterator[DeclaredTest]:
        for call in walk(scope, lambda node: bool(_declaration(node))):
            if call == scope or not (declares := _declaration(call)):
                continue
            first, *rest = parts(call.child_by_field_name("arguments"))
            callee = call.children[0]
            inner = [*titles, _title(first, from_table=callee.type == "call_expression")]
            body = next((each for each in rest if each.type in self.functions), rest[-1])
            own_marks = [*marks, callee, *(each for each in rest if each != body)]
            if declares[1]:
                name, pattern = ("::".join(each) for each in zip(*inner, strict=True))
                yield DeclaredTest(name, pattern, call, body, own_marks)
            yield from self._tests_in(body, inner, own_marks)

    def check(self, node: Node) -> Check | None:
        if node.type not in ("call_expression", "member_expression"):
            return None
        whole, names = node, list[str]()
        arguments: list[Node] = []
        while node.type in ("call_expression", "member_expression"):
            arguments[:0] = parts(node.child_by_field_name("arguments"))
            names[:0] = filter(None, [field_text(node, "property")])
            node = node.children[0]
        chain = ".".join([text_of(node)[:40], *names])
        if arguments and (found := _ON_THE_TEST.fullmatch(chain)):
            return Check(_USUAL_NAMES.get(found[1], found[1]), list(map(self.tokens, arguments)))
        if not (found := _ASSERTS.fullmatch(chain)):
            return None
        subject = [node] if found[3] else []
        verbs = found[2] or found[4] or found[1] or found[3]
        # A bare `expect(x)` asserts nothing, nor does a matcher that is never called or awaited.
        is_idle = found[1] == "expect" and not found[2] and text_of(node) == "expect"
        is_idle |= whole.type == "member_expression" and bool(re.match(r"to[A-Z]", names[-1]))
        is_dropped = bool(whole.parent and whole.parent.type == "expression_statement")
        is_idle |= is_dropped and not {"rejects", "resolves"}.isdisjoint(names)
        return Check(verbs, [] if is_idle else list(map(self.tokens, [*subject, *arguments])))

    def fails(self, statement: Node) -> bool:
        return bool(_FAILS.match(text_of(statement)))

    def inline_tests(self, root: Node) -> list[InlineTests]:
        branches = (node for node in parts(root) if node.type == "if_statement")
        return [
            InlineTests((), "tests", node.start_byte, node.end_byte, " ".join(self.tokens(node)))
            for node in branches
            if "import.meta.vitest" in field_text(node, "condition")
        ]

    def mark(self, path: str, marks: str, number: int) -> str:
        hook = f"{self._global}.process.genesisMark"
        # The line before may have no semicolon.
        return f";{hook}&&{hook}({json.dumps(f'{marks}/{number}')});"


def _declaration(node: Node) -> re.Match[str] | None:
    """For a call that declares a test, which sets the first group, or a suite."""
    if node.type != "call_expression" or len(parts(node.child_by_field_name("arguments"))) < 2:
        return None
    callee = text_of(node.children[0])
    return None if _IS_A_HOOK.match(callee) else _DECLARES.match(callee)


def _title(node: Node, from_table: bool) -> tuple[str, str]:
    """As it is written, and a pattern for what it becomes."""
    if node.type not in ("string", "template_string"):
        return text_of(node), ".*"
    written = " ".join(_ESCAPE.sub(r"\1", text_of(node)[1:-1]).split())
    fixed = re.split(r"\$\{.*?\}", written) if node.type == "template_string" else [written]
    pieces = [piece for each in fixed for piece in (_PLACEHOLDER.split(each) if from_table else [each])]
    return written, ".*".join(re.escape(piece.strip()) for piece in pieces)


JAVASCRIPT = JavaScriptSyntax("tree_sitter_javascript:language", "globalThis")
TYPESCRIPT = JavaScriptSyntax("tree_sitter_typescript:language_typescript", "(globalThis as any)")
TSX = JavaScriptSyntax("tree_sitter_typescript:language_tsx", "(globalThis as any)")
