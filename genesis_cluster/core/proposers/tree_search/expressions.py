"""Edits of operators, constants and bounds."""

import re
from collections.abc import Iterator
from difflib import get_close_matches

from genesis_cluster.core.languages.syntax import is_text, parts
from genesis_cluster.core.proposers.tree_search.sites import (
    COMPARISONS,
    NUMBERS,
    Change,
    Site,
    code_of,
    operand,
    operator_of,
    unwrapped,
)

_NEAREST = {"<": "<= >", "<=": "< >=", ">": ">= <", ">=": "> <=", "==": "!= <=", "!=": "== <"}
_ARITHMETIC = {
    "+": "- * / %",
    "-": "+ * / %",
    "*": "+ / -",
    "/": "* % -",
    "%": "/ * -",
    "**": "*",
    "&": "| ^",
    "|": "& ^",
    "^": "& |",
    "<<": ">>",
    ">>": "<<",
}
_STEPS = {"++": "--", "--": "++"}
_FLIPPED = {"true": "false", "false": "true"}
_MIRRORED = dict(zip("()[]{}<>", ")(][}{><", strict=True))
_NUMBER = re.compile(r"(\d+)(\.\d*)?(_?[iuf]\d+|n)?")
_SHORT = 30


def change_comparison(site: Site) -> Iterator[Change]:
    if site.operator in COMPARISONS:
        strict = "=" * (len(site.operator) == 3)
        nearest = _NEAREST[site.operator[:2]].split()
        for other in (each for each in _NEAREST if each != site.operator[:2]):
            weight = 1 if other == nearest[0] else 0.7 if other in nearest else 0.35
            yield Change(other + strict * (other in ("==", "!=")), weight, site.field("operator"))


def swap_and_or(site: Site) -> Iterator[Change]:
    if site.operator in ("&&", "||", "??"):
        other = "&&" if site.operator == "||" else "||"
        yield Change(other, 1, site.field("operator"))
        chain = [
            node.child_by_field_name("operator") for node in site.inside if operator_of(node) == site.operator
        ]
        if len(chain) > 1 and site.node.parent and operator_of(site.node.parent) != site.operator:
            yield Change(site.rewritten(dict.fromkeys(filter(None, chain), other)), 0.8)


def change_operator(site: Site) -> Iterator[Change]:
    for rank, other in enumerate(_ARITHMETIC.get(site.operator, "").split()):
        yield Change(other, 0.6**rank, site.field("operator"))


def change_assignment(site: Site) -> Iterator[Change]:
    sign = next((child for child in site.node.children if child.type.endswith(("=", *_STEPS))), None)
    if not sign or not re.search("assign|update|inc_|dec_", site.node.type):
        return
    if sign.type in _STEPS:
        yield Change(_STEPS[sign.type], 1, sign)
        return
    others = [f"{each}=" for each in _ARITHMETIC.get(sign.type[:-1], "").split()]
    for rank, other in enumerate([*others[:1], "=", *others[1:]] if others else ["+="]):
        yield Change(other, 0.7**rank * (1 if others else 0.4), sign)


def drop_operand(site: Site) -> Iterator[Change]:
    if site.operator in (*_ARITHMETIC, "&&", "||"):
        yield Change(code_of(site.field("left")))
        yield Change(code_of(site.field("right")), 0.7)
    elif site.node.type == "unary_expression" and site.text[0] in "!-":
        yield Change(code_of(parts(site.node)[-1]))
    elif site.node.type == "ternary_expression":
        yield from (Change(code_of(site.field(side)), 0.4) for side in ("consequence", "alternative"))


def swap_operands(site: Site) -> Iterator[Change]:
    if site.operator in ("-", "/", "%", "**", "+"):
        left, right = operand(site.field("left")), operand(site.field("right"))
        yield Change(f"{right} {site.operator} {left}", 0.2 if site.operator == "+" else 1)
    elif site.node.type == "ternary_expression":
        condition, first, second = map(code_of, parts(site.node))
        yield Change(f"{condition} ? {second} : {first}")


def regroup(site: Site) -> Iterator[Change]:
    if site.operator in _ARITHMETIC and (inner := operator_of(left := site.field("left"))) in _ARITHMETIC:
        first, second = (code_of(left.child_by_field_name(side)) for side in ("left", "right"))
        yield Change(f"{first} {inner} ({second} {site.operator} {code_of(site.field('right'))})")
    if site.operator in ("+", "-") and operator_of(right := site.field("right")) in ("*", "/", "%"):
        first, second = (code_of(right.child_by_field_name(side)) for side in ("left", "right"))
        yield Change(f"({code_of(site.field('left'))} {site.operator} {first}) {operator_of(right)} {second}")
    if site.node.type == "parenthesized_expression" and site.node.parent and operator_of(site.node.parent):
        yield Change(code_of(unwrapped(site.node)), 0.5)


def negate(site: Site) -> Iterator[Change]:
    is_part = bool(site.node.parent and operator_of(site.node.parent) in ("&&", "||"))
    if (site.is_condition or is_part) and site.operator not in COMPARISONS and not site.text.startswith("!"):
        yield Change(f"!{operand(site.node)}")


def flip_boolean(site: Site) -> Iterator[Change]:
    if site.text in _FLIPPED and not site.node.named_child_count:
        yield Change(_FLIPPED[site.text])
        flags = [
            node for node in site.scope.nodes if code_of(node) in _FLIPPED and not node.named_child_count
        ]
        if site.node == flags[0] and len(flags) > 1:
            whole = Site(site.scope, site.scope.root.child_by_field_name("body") or site.scope.root)
            inner = [node for node in flags if node.start_byte > whole.node.start_byte]
            text = whole.rewritten({node: _FLIPPED[code_of(node)] for node in inner})
            yield Change(text, 0.6, whole.node)


def change_number(site: Site) -> Iterator[Change]:
    if site.node.type not in NUMBERS or not (found := _NUMBER.fullmatch(site.text)):
        return
    value, suffix = int(found[1]), site.text[len(found[1]) :]
    weights = {2: 0.25, 10: 0.1, value * 2: 0.2, value // 2: 0.2, value + 2: 0.25, value - 2: 0.25}
    weights |= {int(each): 0.3 for each in (*site.scope.numbers, *site.scope.clues) if each.isdecimal()}
    weights |= {0: 0.6, 1: 0.6, value + 1: 1, value - 1: 1 if value else 0.4}
    for other, weight in weights.items():
        if other != value and abs(other) < 1 << 31:
            yield Change(f"{other}{suffix}" if other >= 0 else site.fitted(f"{other}{suffix}"), weight)


def change_string(site: Site) -> Iterator[Change]:
    if not is_text(site.node) or site.node.type == "regex" or len(site.text) > _SHORT * 2:
        return
    quote, inside = site.text[0], site.text[1:-1]
    nearby = (code_of(node)[1:-1] for node in site.scope.nodes if is_text(node) and node.type != "regex")
    clues = (clue[1:-1] for clue in site.scope.clues if clue[0] in "\"'")
    weights = {"": 0.5, " ": 0.5, inside.swapcase(): 0.2, inside.strip(): 0.5, f"{inside} ": 0.2}
    weights |= dict.fromkeys(nearby, 0.4) | dict.fromkeys(clues, 0.5)
    weights |= dict.fromkeys(get_close_matches(inside, site.scope.spellings - {inside}, 2, 0.8), 1)
    if inside in _MIRRORED:
        # Any bracket that the tests hold may be the one that was meant.
        weights |= {each: 0.6 for each in _MIRRORED if any(each in text for text in site.scope.spellings)}
        weights[_MIRRORED[inside]] = 1
    if inside.isalpha() and len(inside) > 2:
        weights[inside + inside.swapcase()] = 0.5
    if 1 < len(inside) < _SHORT and "\\" not in inside:
        weights |= {inside[:at] + inside[at + 1 :]: 0.6 / len(inside) for at in range(len(inside))}
    for other, weight in weights.items():
        if other != inside and quote in "\"'" and quote not in other and len(other) < _SHORT * 2:
            yield Change(f"{quote}{other}{quote}", weight)


def change_case(site: Site) -> Iterator[Change]:
    """Of all the letters that a condition compares with."""
    letters = [n for n in site.inside if is_text(n) and len(code_of(n)) == 3] if site.is_condition else []
    if len(letters) > 1:
        yield Change(site.rewritten({node: code_of(node).swapcase() for node in letters}))


def change_members(site: Site) -> Iterator[Change]:
    """Drops one item of a short list."""
    items = parts(site.node)
    if site.node.type in ("array", "literal_value", "array_expression") and 1 < len(items) <= 12:
        for dropped in items:
            kept = ", ".join(code_of(item) for item in items if item != dropped)
            yield Change(f"{site.text[0]}{kept}{site.text[-1]}", 2 / len(items))


def shift_by_one(site: Site) -> Iterator[Change]:
    parent = site.node.parent
    if not (site.is_value and parent) or site.operator in (*COMPARISONS, "&&", "||"):
        return
    if parent.type in ("member_expression", "selector_expression", "field_expression"):
        return
    is_bound = (
        bool(re.search("index|subscript|slice|range_expr", parent.type)) and parts(parent)[0] != site.node
    )
    is_bound |= parent.type == "range_expression" or operator_of(parent) in ("<", "<=", ">", ">=")
    is_number = site.is_length or site.operator in _ARITHMETIC or operator_of(parent) in _ARITHMETIC
    weight = 0.8 if is_bound and is_number else 0.5 if is_bound else 0.3 if is_number else 0.1
    yield from (Change(site.fitted(f"{site.text} {sign} 1"), weight) for sign in "+-")


def change_range(site: Site) -> Iterator[Change]:
    if site.node.type == "range_expression" and len(parts(site.node)) == 2:
        dots = site.node.children[1]
        yield Change("..=" if dots.type == ".." else "..", 1, dots)


def add_term(site: Site) -> Iterator[Change]:
    if site.operator in _ARITHMETIC or (
        site.is_value and site.node.parent and "return" in site.node.parent.type
    ):
        for other in ("2", *site.variables[:4]):
            for sign in "+-*/%":
                yield Change(
                    site.fitted(f"{operand(site.node) if sign in '*/%' else site.text} {sign} {other}")
                )
