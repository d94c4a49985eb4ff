"""The assertions in a syntax tree from tree-sitter, and how much each asks for."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from genesis_cluster.core.languages.assertions import Assertion, Strength
from genesis_cluster.core.languages.syntax import (
    Check,
    Syntax,
    Tokens,
    field_text,
    line_of,
    parts,
    text_of,
    walk,
)

_OF_A_CONDITION = re.compile(r"(?i)(debug_)?assert|ok|(assert)?true")
_VAGUE = re.compile(
    r"(?i)\bnot\b|not_?(nil|null|empty|zero|same|(deep|strict)*equal)|_ne\b|defined|truthy|falsy|instance"
    r"|exist|called$|typeof|\.an?$|(\b|_)ok$|(assert|assertno|^no)error$|^error$"
)
_PARTIAL = re.compile(
    r"(?i)contain|match(es)?$|include|greater|less|above|below|close|delta|len(gth)?$|with$"
)
_EXPECTS_ERROR = re.compile(r"(?i)throw|reject|panics")
_LITERAL = re.compile(r"""true|false|null|nil|undefined|\W+|[\d"'`].*""", re.DOTALL)
_NUMBER = re.compile(r"\d[\d_]*\.?\d*(e-?\d+)?")
_BRANCHES = {"if_statement", "if_expression"}
_LEAVES = re.compile(r"(return|continue|break)\b|t\.Skip")


def assertions_in(syntax: Syntax, node: Node) -> list[Assertion]:
    """Those that can fail. One that runs only under a condition is a step weaker."""
    return [each for each in _within(syntax, node, conditional=False) if each.strength]


def _within(syntax: Syntax, node: Node, conditional: bool) -> Iterator[Assertion]:
    if check := syntax.check(node):
        yield _assertion(check.text or text_of(node), node, _strength(check), conditional, _slack(check))
        # Assertions in its callbacks count too.
        for inner in walk(node, lambda each: each.type in syntax.functions):
            if inner.type in syntax.functions:
                yield from _within(syntax, inner, conditional)
    elif node.type in _BRANCHES:
        yield from _in_branches(syntax, node, conditional)
    elif node.type == "binary_expression" and field_text(node, "operator") in ("&&", "||"):
        left, right = parts(node)[0], parts(node)[-1]
        yield from _within(syntax, left, conditional)
        yield from () if _is_literal(syntax.tokens(left)) else _within(syntax, right, conditional=True)
    elif node.type == "try_statement":
        yield from _in_attempt(syntax, node, conditional)
    else:
        for child in parts(node):
            yield from _within(syntax, child, conditional)
            if node.type in syntax.blocks and _LEAVES.match(text_of(child)):
                return
            if child.type in _BRANCHES and (last := _statements(syntax, child, "consequence")[-1:]):
                fails = any(map(syntax.fails, _statements(syntax, child, "consequence")))
                conditional |= not fails and bool(_LEAVES.match(text_of(last[0])))


def _in_branches(syntax: Syntax, node: Node, conditional: bool) -> Iterator[Assertion]:
    if not (condition := node.child_by_field_name("condition")):
        return
    words = syntax.tokens(condition)
    never = "false" in words and "||" not in words and not {"==", "!=", "===", "!=="} & set(words)
    if not never and any(map(syntax.fails, _statements(syntax, node, "consequence"))):
        slack = _bound(words, accepts_below=">")
        yield _assertion(f"fail if {text_of(condition)}", node, _of_failure(words), conditional, slack)
    for field in ("alternative",) if never else ("consequence", "alternative"):
        if branch := node.child_by_field_name(field):
            yield from _within(syntax, branch, conditional or field == "consequence")


def _in_attempt(syntax: Syntax, node: Node, conditional: bool) -> Iterator[Assertion]:
    body, *clauses = parts(node)
    handlers = [clause for clause in clauses if clause.type == "catch_clause"]
    if any(map(syntax.fails, parts(body)[-1:])):
        yield _assertion(f"fail after {text_of(parts(body)[0])}", body, Strength.PARTIAL, conditional)
    # Java's failures are errors, which a handler for exceptions lets through.
    catches = re.compile(r"catch\s*(\{|\(\s*\w+\s*(:\s*\w+\s*)?\)|\([^)]*\b(Throwable|(Assertion)?Error)\b)")
    rethrows = re.compile(r"\b(throw|fail|done|reject)\b")
    if not any(catches.match(text) and not rethrows.search(text) for text in map(text_of, handlers)):
        yield from _within(syntax, body, conditional)
    for clause in clauses:
        yield from _within(syntax, clause, conditional)


def _statements(syntax: Syntax, node: Node, field: str) -> list[Node]:
    if not (branch := node.child_by_field_name(field)):
        return []
    block = next((each for each in (branch, *parts(branch)[:1]) if each.type in syntax.blocks), None)
    return parts(block) if block else [branch]


def _assertion(
    text: str, node: Node, strength: Strength, conditional: bool, slack: float | None = None
) -> Assertion:
    if conditional and strength > Strength.VAGUE:
        strength = Strength(strength - 1)
    text = " ".join(text.split())
    if slack is None:
        return Assertion(text, strength, line_of(node))
    return Assertion(text, strength, line_of(node), re.sub(r"[, ]", "", _NUMBER.sub("", text)), slack)


def _strength(check: Check) -> Strength:
    arguments = check.arguments
    if all(map(_is_literal, arguments)) or (len(arguments) > 1 and arguments[0] == arguments[1]):
        return Strength.NONE
    if _OF_A_CONDITION.fullmatch(check.verbs):
        return _of_condition(next(each for each in arguments if not _is_literal(each)))
    matchers = " ".join(word for argument in arguments[1:] for word in argument)
    if _VAGUE.search(check.verbs) or re.match(r"expect \. any", matchers):
        return Strength.VAGUE
    if _EXPECTS_ERROR.search(check.verbs):
        return Strength.PARTIAL if len(arguments) > 1 else Strength.VAGUE
    return Strength.PARTIAL if _PARTIAL.search(check.verbs) or "expect . " in matchers else Strength.EXACT


def _of_condition(words: Tokens) -> Strength:
    if "||" in words:
        return Strength.NONE if "true" in words else Strength.VAGUE
    if {"==", "===", "equals"} & set(words):
        return Strength.EXACT
    return Strength.PARTIAL if {"<", "<=", ">", ">="} & set(words) else Strength.VAGUE


def _of_failure(words: Tokens) -> Strength:
    """Of the condition under which a test fails."""
    if _is_literal(words):
        return Strength.NONE
    if "&&" in words or {"nil", "null"} & set(words):
        return Strength.VAGUE
    if {"!=", "!=="} & set(words) or ("!" in words and any("equal" in word.lower() for word in words)):
        return Strength.EXACT
    return Strength.PARTIAL if {"<", "<=", ">", ">="} & set(words) else Strength.VAGUE


def _is_literal(words: Tokens) -> bool:
    return all(map(_LITERAL.fullmatch, words))


def _slack(check: Check) -> float | None:
    if _OF_A_CONDITION.fullmatch(check.verbs):
        return _bound(check.arguments[-1], accepts_below="<") if check.arguments else None
    if check.verbs.endswith("toBeCloseTo"):
        digits = _number(check.arguments[2]) if len(check.arguments) > 2 else 2
        return None if digits is None else -digits
    if len(check.arguments) < 2 or (number := _number(check.arguments[-1])) is None:
        return None
    if re.search(r"(?i)greater|above", check.verbs):
        return -number
    return number if len(check.arguments) > 2 or re.search(r"(?i)less|below", check.verbs) else None


def _bound(words: Tokens, accepts_below: str) -> float | None:
    """For a condition that ends in a comparison with a number."""
    *rest, last = [word for word in words if word not in "()"] or [""]
    if not rest or rest[-1] not in ("<", "<=", ">", ">=") or (number := _number((last,))) is None:
        return None
    return number if rest[-1].startswith(accepts_below) else -number


def _number(words: Tokens) -> float | None:
    found = _NUMBER.match(words[0]) if len(words) == 1 else None
    return float(found[0].replace("_", "")) if found else None
