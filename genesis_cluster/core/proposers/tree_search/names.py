"""Edits of variables and calls."""

from collections.abc import Iterator
from itertools import combinations

from genesis_cluster.core.languages.syntax import field_text, is_text, parts
from genesis_cluster.core.proposers.tree_search.sites import (
    MEMBERS,
    NUMBERS,
    Change,
    Site,
    code_of,
    operand,
    operator_of,
)

_SIBLINGS = [
    set(group.split())
    for group in (
        *(
            "min max",
            "Min Max",
            "floor ceil round trunc",
            "Floor Ceil Round Trunc",
            "first last",
            "sum product",
        ),
        *("some every", "any all", "push unshift", "pop shift", "indexOf lastIndexOf", "find rfind"),
        *("toUpperCase toLowerCase", "ToUpper ToLower", "to_uppercase to_lowercase", "IsUpper IsLower"),
        *(
            "to_ascii_uppercase to_ascii_lowercase",
            "is_uppercase is_lowercase",
            "is_some is_none",
            "is_ok is_err",
        ),
        *("is_ascii_uppercase is_ascii_lowercase", "is_alphabetic is_numeric is_alphanumeric", "keys values"),
        *("is_positive is_negative", "min_by max_by", "min_by_key max_by_key", "MinInt MaxInt", "MIN MAX"),
        *("startsWith endsWith includes", "HasPrefix HasSuffix Contains", "starts_with ends_with contains"),
        *(
            "trim trimStart trimEnd",
            "trim trim_start trim_end",
            "TrimLeft TrimRight Trim",
            "TrimPrefix TrimSuffix",
        ),
        *("Index LastIndex", "padStart padEnd", "replace replaceAll", "slice splice substring", "take skip"),
        *("parseInt parseFloat", "find filter findIndex", "IsLetter IsDigit", "take_while skip_while filter"),
    )
]
_WRAPPERS = {
    "js": {
        "Math.abs(%s)": 1,
        "Math.floor(%s)": 0.5,
        "%s.toLowerCase()": 0.5,
        "%s.trim()": 0.3,
        "Math.round(%s)": 0.2,
        "%s.reverse()": 0.3,
        "%s.slice(1)": 0.3,
        "%s.slice(0, -1)": 0.2,
        "%s.sort((a, b) => a - b)": 0.4,
        "[...new Set(%s)]": 0.4,
    },
    "go": {
        "math.Abs(%s)": 1,
        "strings.ToLower(%s)": 0.5,
        "strings.TrimSpace(%s)": 0.3,
        "math.Floor(%s)": 0.2,
    },
    "rs": {"%s.abs()": 1, "%s.to_lowercase()": 0.5, "%s.trim()": 0.2, "%s.rev()": 0.4, "%s.floor()": 0.2},
}
_LENGTHS = {"js": ["%s.length"], "go": ["len(%s)", "float64(len(%s))"], "rs": ["%s.len()", "%s.len() as _"]}
_LISTS = ("arguments", "argument_list", "array", "tuple_expression", "literal_value", "token_tree")
_MOST_VARIABLES = 8


def change_variable(site: Site) -> Iterator[Change]:
    if site.node.type != "identifier" or site.text not in site.variables:
        return
    others = [name for name in site.variables if name != site.text][:_MOST_VARIABLES]
    for rank, name in enumerate(others if site.is_value else others[:3]):
        # A variable that nothing reads is likely the one that was meant.
        unused = 2 if site.scope.uses[name] == 1 else 1
        alike = 1.3 if len(name) == len(site.text) or name[:3] == site.text[:3] else 0.8
        yield Change(name, min(1, unused * alike * 0.6 * 0.88**rank * (1 if site.is_value else 0.4)))


def swap_variables(site: Site) -> Iterator[Change]:
    """In one expression or statement, everywhere."""
    if not (site.is_condition or (site.is_statement and "\n" not in site.text)):
        return
    yield from map(Change, with_variables_swapped(site))


def with_variables_swapped(site: Site) -> Iterator[str]:
    named = [node for node in site.inside if node.type == "identifier" and code_of(node) in site.variables]
    for first, second in list(combinations(dict.fromkeys(map(code_of, named)), 2))[:6]:
        other = {first: second, second: first}
        yield site.rewritten({node: other.get(code_of(node), code_of(node)) for node in named})


def use_variable(site: Site) -> Iterator[Change]:
    if site.node.type in NUMBERS:
        for rank, name in enumerate(site.variables[:4]):
            yield Change(name, 0.8**rank * (3 if site.scope.uses[name] == 1 else 1))


def use_length(site: Site) -> Iterator[Change]:
    """A collection's length for a number, and a number for a length."""
    parent = site.node.parent
    if site.is_length:
        for rank, name in enumerate(name for name in site.variables[:6] if name not in site.text):
            yield Change(name, 0.8**rank * (5 if site.scope.uses[name] == 1 else 1))
    elif site.node.type == "identifier" and parent and operator_of(parent) in ("/", "<", "<=", "%"):
        for name in site.variables[-2:] if parent.child_by_field_name("right") == site.node else ():
            yield from (
                Change(site.fitted(each % name) if " " in each else each % name)
                for each in _LENGTHS[site.scope.dialect]
            )


def unquote(site: Site) -> Iterator[Change]:
    if is_text(site.node) and site.text[1:-1] in site.variables:
        yield Change(site.text[1:-1])


def use_constant(site: Site) -> Iterator[Change]:
    if site.node.type == "identifier" and site.is_value and site.text in site.variables:
        yield from (Change(number) for number in ("0", "1"))


def call_sibling(site: Site) -> Iterator[Change]:
    if site.node.type == "call_expression":
        function = site.field("function")
        name = function.child_by_field_name(MEMBERS.get(function.type, "name")) or function
        for other in sorted({each for group in _SIBLINGS if code_of(name) in group for each in group}):
            yield Change(other, float(other != code_of(name)), name)


def change_attribute(site: Site) -> Iterator[Change]:
    if field := MEMBERS.get(site.node.type):
        owner, name = code_of(parts(site.node)[0]), site.field(field)
        alike = (n for n in site.scope.nodes if n.type == site.node.type and code_of(parts(n)[0]) == owner)
        for other in list(dict.fromkeys(field_text(node, field) for node in alike))[:_MOST_VARIABLES]:
            yield Change(other, float(other != code_of(name)), name)


def swap_arguments(site: Site) -> Iterator[Change]:
    items = list(map(code_of, parts(site.node)))
    if site.node.type == "token_tree" and site.text.startswith("["):
        # The items of a macro such as vec! are not parsed.
        items = [item.strip() for item in site.text[1:-1].split(",")]
    if site.node.type in _LISTS and 1 < len(items) <= 3:
        for first, second in combinations(range(len(items)), 2):
            swapped = list(items)
            swapped[first], swapped[second] = items[second], items[first]
            yield Change(site.text[0] + ", ".join(swapped) + site.text[-1])


def drop_argument(site: Site) -> Iterator[Change]:
    if site.node.type == "arguments" and site.scope.dialect == "js" and (items := parts(site.node)):
        yield Change(f"({', '.join(map(code_of, items[:-1]))})", 1 if len(items) > 1 else 0.2)


def unwrap(site: Site) -> Iterator[Change]:
    """A call gives way to its receiver, or to one of its arguments."""
    if (
        site.node.type == "call_expression"
        and site.node.parent
        and site.node.parent.type != "expression_statement"
    ):
        if (function := site.field("function")).type in MEMBERS:
            receiver = code_of(parts(function)[0])
            yield Change(receiver, 0 if receiver in ("Math", "math", "strings", "strconv", "fmt") else 1)
        for argument in parts(site.node.child_by_field_name("arguments"))[:2]:
            is_code = "function" in argument.type or "closure" in argument.type
            yield Change(operand(argument), 0 if is_code else 0.6)


def wrap(site: Site) -> Iterator[Change]:
    parent = site.node.parent
    if not (site.is_value and parent) or site.is_length or site.is_condition or site.operator in ("&&", "||"):
        return
    is_result = parent.type.startswith(
        ("return", "block", "variable_decl", "let_decl", "assignment", "expression_l")
    )
    for template, weight in _WRAPPERS[site.scope.dialect].items():
        subject = operand(site.node) if template.startswith("%s") else site.text
        is_difference = site.operator == "-" and "abs" in template.lower()
        fit = 4 if is_difference else 1 if is_result else 0.3
        package = template.partition(".")[0] if site.scope.dialect == "go" else ""
        yield Change(template.replace("%s", subject), weight * fit, package=package)
    if site.node.type == "call_expression" and len(parts(site.node.child_by_field_name("arguments"))) == 1:
        function = site.field("function")
        yield Change(f"{code_of(function)}({site.text})", 0.3 * (function.type == "identifier"))
