"""Edits to calls and their arguments."""

import ast
from collections.abc import Iterator
from difflib import get_close_matches
from itertools import combinations

from genesis_cluster.core.proposers.search.families.names import rename
from genesis_cluster.core.proposers.search.families.writing import with_argument
from genesis_cluster.core.proposers.search.kinds import COLLECTIONS, called, likeness
from genesis_cluster.core.proposers.search.precedence import Level
from genesis_cluster.core.proposers.search.site import Change, Site


def _siblings(groups: str) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for group in map(str.split, groups.split(",")):
        for name in group:
            found.setdefault(name, []).extend(other for other in group if other != name)
    return found


_FUNCTIONS = _siblings(
    "min max, min max sum len, any all, int float, int round abs, str repr, list set tuple sorted, "
    "sorted reversed, ord chr, bin hex oct, floor ceil, map filter, isinstance issubclass, "
    "ValueError TypeError KeyError IndexError"
)
_METHODS = _siblings(
    "lower upper, lower upper title capitalize swapcase, islower isupper, isdigit isalpha isalnum isspace, "
    "strip lstrip rstrip, startswith endswith, find rfind, index rindex count find, split rsplit, "
    "partition rpartition, ljust rjust center, removeprefix removesuffix, encode decode, append extend, "
    "append appendleft, pop popleft, sort reverse, add remove discard, add update, keys values items, "
    "get pop setdefault, union intersection difference, issubset issuperset, floor ceil, sin cos tan, "
    "match search fullmatch, start end, bisect_left bisect_right, basename dirname"
)
# By the kind of value wrapped. A leading dot makes a method of it.
_WRAPPERS: dict[str, dict[str, float]] = {
    "number": {"abs": 0.9, "-": 0.4, "int": 0.35, "round": 0.25, "float": 0.1, "str": 0.1},
    "str": {".lower": 0.9, ".strip": 0.7, ".upper": 0.3, "int": 0.3, "set": 0.25, "len": 0.2, ".encode": 0.1},
    "list": {"sorted": 0.8, "set": 0.7, "list": 0.3, "len": 0.25, "sum": 0.25, "reversed": 0.15, "max": 0.1},
    "set": {"sorted": 1, "list": 0.7, "len": 0.3},
    "dict": {".items": 0.7, ".values": 0.7, "dict": 0.4, "sorted": 0.2},
    "": dict.fromkeys(
        ["abs", "int", "str", "len", "list", "sorted", "set", ".lower", ".strip", ".items"], 0.2
    ),
}
_FEW_FUNCTIONS = 6
_EXTRA_ARGUMENTS = {
    "sorted": ["reverse=True", "key=len", "key=abs", "key=str.lower"],
    "sort": ["reverse=True", "key=len", "key=abs", "key=str.lower"],
    "min": ["default=None", "default=0", "key=len", "key=abs"],
    "max": ["default=None", "default=0", "key=len", "key=abs"],
    "enumerate": ["1"],
    "round": ["2", "1"],
    "split": ["1"],
    "replace": ["1"],
    "pop": ["0", "None"],
    "get": ["0"],
    "next": ["None"],
    "getattr": ["None"],
    "int": ["2", "16"],
}


def call_sibling(site: Site) -> Iterator[Change]:
    if not isinstance(site.parent, ast.Call) or site.node is not site.parent.func:
        return
    old = called(site.parent)
    table = _FUNCTIONS if isinstance(site.node, ast.Name) else _METHODS
    for rank, new in enumerate(table.get(old, ())):
        yield rename(site, old, new, 0.4 if rank else 1)
    if isinstance(site.node, ast.Name) and (function := site.module.functions.get(old)):
        alike = _free_functions(site, len(function.args.args))
        yield from (Change(new, 0.4) for new in get_close_matches(old, alike, _FEW_FUNCTIONS, cutoff=0))


def swap_arguments(site: Site) -> Iterator[Change]:
    if isinstance(node := site.node, ast.Call) and called(node) not in ("min", "max"):
        positional = [argument for argument in node.args[:5] if not isinstance(argument, ast.Starred)]
        named = [keyword.value for keyword in node.keywords[:4] if keyword.arg]
        for a, b in [*combinations(positional, 2), *combinations(named, 2)]:
            in_order = called(node) == "isinstance" and site.code(b) not in site.variables
            if not in_order:
                yield site.exchange(a, b, max(0.1, likeness(site.kind_of(a), site.kind_of(b))))


def _arguments(site: Site, call: ast.Call) -> list[str]:
    return [site.code(a) for a in call.args] + [site.source.segment(keyword) for keyword in call.keywords]


def drop_argument(site: Site) -> Iterator[Change]:
    if isinstance(node := site.node, ast.Call):
        arguments = _arguments(site, node)
        for index in (
            range(len(arguments)) if len(arguments) > 1 or isinstance(node.func, ast.Attribute) else ()
        ):
            optional = index >= len(node.args) or called(node) == "range"
            weight = 1 if optional else 0.4 if index == len(arguments) - 1 else 0.1
            kept = ", ".join(arguments[:index] + arguments[index + 1 :])
            dropped = node.args[index] if index < len(node.args) else node.keywords[index - len(node.args)]
            yield _without_its_line(site, dropped, weight) or Change(
                f"{site.code(node.func, Level.ATOM)}({kept})", weight
            )


def _without_its_line(site: Site, argument: ast.expr | ast.keyword, weight: float) -> Change | None:
    """If it has one to itself, so that the others keep theirs."""
    start, end = site.source.line_span(argument)
    is_alone = site.source.text[start:end].strip() == f"{site.source.segment(argument)},"
    return Change("", weight, (start - 1, end)) if is_alone else None


def add_argument(site: Site) -> Iterator[Change]:
    if not isinstance(node := site.node, ast.Call):
        return
    name, given = called(node), {keyword.arg for keyword in node.keywords}
    extras = [(text, 0.8 / rank) for rank, text in enumerate(_EXTRA_ARGUMENTS.get(name, ()), start=1)]
    if function := site.module.functions.get(name):
        parameters = [p.arg for p in function.args.args if p.arg not in ("self", "cls")][len(node.args) :]
        for parameter in parameters + [p.arg for p in function.args.kwonlyargs]:
            extras += [(f"{parameter}={parameter}", 1)] if parameter in site.variables else []
            extras += [(f"{parameter}={value}", 0.1) for value in ("True", "False")]
    extras += [(variable, 0.3) for variable, weight in site.variables.items() if weight == 1]
    arguments = _arguments(site, node)
    for text, weight in extras:
        if text.partition("=")[0] not in given:
            if "=" in text or not node.keywords:
                yield with_argument(site, node, text, weight)
            else:
                at = site.source.span(node.keywords[0])[0]
                yield Change(f"{text}, ", weight, (at, at))
    if name == "range" and len(arguments) == 1:
        yield Change(f"range(1, {arguments[0]})")


def unwrap(site: Site) -> Iterator[Change]:
    if not site.is_value:
        return
    match site.node:
        case ast.Call(func=function, args=arguments):
            inner = [function.value] if isinstance(function, ast.Attribute) else []
            for value in inner + arguments[:2]:
                if not isinstance(value, ast.Starred | ast.GeneratorExp | ast.Constant | ast.Lambda):
                    fit = 1 if site.kind.name == "none" else likeness(site.kind, site.kind_of(value))
                    yield Change(site.code(value), max(fit, 0.15) / len(inner + arguments) ** 0.5)
        case ast.Subscript(value=value, slice=index):
            yield Change(site.code(value), 1 if isinstance(index, ast.Slice) else 0.15)
            if site.kind_of(value).name in ("dict", "") and not isinstance(index, ast.Slice | ast.Tuple):
                if site.kind_of(index).name != "number" or site.kind_of(value).name:
                    yield Change(f"{site.code(value, Level.ATOM)}.get({site.code(index)})", 0.3)
            elif site.kind_of(value).name == "list" and isinstance(index, ast.Constant | ast.UnaryOp):
                yield from (Change(f"{total}({site.code(value)})", 0.1) for total in ("sum", "max", "min"))
        case ast.List(elts=[value]) if not isinstance(value, ast.Starred):
            yield Change(site.code(value), 0.4)


def wrap(site: Site) -> Iterator[Change]:
    node = site.node
    computed = isinstance(node, ast.Call | ast.BinOp | ast.Subscript | ast.Attribute | ast.ListComp)
    variable = isinstance(node, ast.Name) and node.id in site.variables
    if not isinstance(node, ast.expr) or not site.is_value or not (computed or variable):
        return
    # A forgotten conversion is most often one of a whole result.
    scale = 1 if site.parent is site.statement else 0.25 if isinstance(site.parent, ast.Attribute) else 0.5
    for wrapper, weight in _WRAPPERS.get(site.kind.name, {}).items():
        if wrapper.lstrip(".") not in (called(node), called(site.parent)):
            yield Change(_wrapped(site, node, wrapper), weight * scale)
    local = _free_functions(site, arity=1)
    for name in local if len(local) <= _FEW_FUNCTIONS else ():
        yield Change(_wrapped(site, node, name), 0.25 * scale)
    if isinstance(node, ast.Attribute):
        yield Change(f"{site.text}()", 0.3)


def normalise_both_sides(site: Site) -> Iterator[Change]:
    """Converting one side of an equality is no use without the other."""
    match site.node:
        case ast.Compare(left=left, ops=[ast.Eq() | ast.NotEq()], comparators=[right]):
            kinds = {site.kind_of(side).name for side in (left, right)}
            if kinds <= {*COLLECTIONS, ""} and not isinstance(right, ast.Constant):
                for wrapper in (".lower", "set", "sorted", "len"):
                    yield Change(
                        site.replacing(*((side, _wrapped(site, side, wrapper)) for side in (left, right)))
                    )


def _free_functions(site: Site, arity: int) -> list[str]:
    """The file's other top-level functions that take this many arguments."""
    return [
        name
        for name, function in site.module.functions.items()
        if not function.col_offset
        and len(function.args.args) == arity
        and function is not site.scope.function
    ]


def _wrapped(site: Site, node: ast.expr, wrapper: str) -> str:
    if wrapper == "-":
        return f"-{site.code(node, Level.SIGN)}"
    if wrapper.startswith("."):
        return f"{site.code(node, Level.ATOM)}{wrapper}()"
    return f"{wrapper}({site.code(node)})"
