"""Edits that make an expression more like others in the file or the project."""

import ast
from collections.abc import Iterator

from genesis_cluster.core.proposers.search.families.names import rename
from genesis_cluster.core.proposers.search.families.writing import likeliest
from genesis_cluster.core.proposers.search.idioms import TOKEN, Idioms, last_name, overlap, words
from genesis_cluster.core.proposers.search.kinds import called
from genesis_cluster.core.proposers.search.precedence import Level, level
from genesis_cluster.core.proposers.search.site import Change, Site

Reference = ast.Name | ast.Attribute | ast.Call | ast.Subscript
_MOST_EXAMPLES = 60
_RELATED_CLASSES = (
    "list tuple set",
    "set frozenset",
    "str bytes",
    "bytes bytearray",
    "int float",
    "dict Mapping",
)
# These say something about a value, and so cannot stand in its place.
_QUESTIONS = {"isinstance", "issubclass", "hasattr", "callable", "startswith", "endswith", "super", "range"}
_OPPOSITES = "min max, start end stop, first last, left right, in out, old new, prev next, stdout stderr, \
width height, open close, key value, src dst, source target, before after, lower upper, read write, \
prefix suffix, head tail, load dump, get set, push pop, parent child, row col, x y, encode decode"
_OPPOSITE = {word: min(group) for group in (words(g) for g in _OPPOSITES.split(",")) for word in group}


def _is_data(site: Site) -> bool:
    """A reference to a value, and not to a module, a class or `self`."""
    if not site.is_value or not isinstance(site.node, Reference) or called(site.parent) in _QUESTIONS:
        return False
    return not isinstance(site.node, ast.Name) or site.node.id in site.variables


def borrow_wrapping(site: Site) -> Iterator[Change]:
    """`x.value` becomes `x.value.upper()`, as some other `.value` is."""
    if _is_data(site):
        scale = 0.3 if isinstance(site.parent, ast.Attribute | ast.Subscript) else 1
        yield from (Change(text, weight * scale) for text, weight in likeliest(_wrappings(site), 5))


def _wrappings(site: Site) -> Iterator[tuple[str, float]]:
    examples = site.idioms.wrappings.get(last_name(site.node), [])
    around = site.outer.text if site.outer else ""
    for outer, inner in sorted(examples, key=lambda e: abs(e.outer.lineno - site.node.lineno))[:20]:
        if inner is site.node or called(outer) in _QUESTIONS or not site.can_borrow(outer, but=inner):
            continue
        first = site.source.span(outer)[0] == site.source.span(inner)[0]
        text = site.replacing((inner, site.code(at=Level.ATOM if first else Level.TEST)), within=outer)
        if text not in around and (not called(outer) or called(outer) != called(site.parent)):
            shape = 1 if isinstance(outer, ast.Call | ast.BoolOp) and called(outer) != "len" else 0.4
            yield text, shape * site.nearness(outer) * (1 if site.code(inner) == site.text else 0.6)


def apply_helper(site: Site) -> Iterator[Change]:
    """A value goes through one of the project's own functions, as values nearby do."""
    whole = site.parent is site.statement or isinstance(site.parent, ast.Call | ast.keyword | ast.Tuple)
    if _is_data(site) and whole and not site.is_condition and site.scope.function:
        options = likeliest(_helpers(site), 3)
        yield from (Change(f"{name}({site.text})", weight) for name, weight in options)


def _helpers(site: Site) -> Iterator[tuple[str, float]]:
    for name, calls in site.idioms.conversions.items():
        if name not in (called(site.node), called(site.parent)) and site.knows(name):
            yield from ((name, site.nearness(call) * 0.7) for call in calls[:_MOST_EXAMPLES])


def borrow_condition(site: Site) -> Iterator[Change]:
    """A condition gains a test that the file makes elsewhere, best of all beside this very one."""
    if site.is_condition and not isinstance(site.node, ast.Constant):
        yield from (Change(text, weight) for text, weight in likeliest(_joined_conditions(site), 8))


def _joined_conditions(site: Site) -> Iterator[tuple[str, float]]:
    own = {site.code(part) for part in _parts(site.node)}
    nearest = sorted(site.idioms.conditions, key=lambda other: abs(other.lineno - site.node.lineno))
    for rank, other in enumerate(nearest):
        parts = {site.code(part): part for part in _parts(other)}
        together = bool(own & parts.keys())
        for text, part in parts.items() if together or rank < 12 else ():
            if text in own or isinstance(part, ast.Constant) or not site.can_borrow(part):
                continue
            if together and isinstance(other, ast.BoolOp):
                word, at = "and" if isinstance(other.op, ast.And) else "or", level(other)
                pair = [site.code(at=at), site.code(part, at)]
                yield f" {word} ".join(pair[::-1] if part is other.values[0] else pair), 1
            else:
                weight = 0.25 * site.nearness(other)
                yield f"{site.code(at=Level.AND)} and {site.code(part, Level.AND)}", weight
                yield f"{site.code(at=Level.OR)} or {site.code(part, Level.OR)}", weight * 0.6


def _parts(condition: ast.AST) -> list[ast.expr]:
    assert isinstance(condition, ast.expr)
    return condition.values if isinstance(condition, ast.BoolOp) else [condition]


def borrow_expression(site: Site) -> Iterator[Change]:
    """A whole condition or value gives way to one elsewhere in the file that reads nearly the same."""
    whole = site.is_condition or site.node is getattr(site.statement, "value", None)
    if whole and isinstance(site.node, ast.expr) and site.scope.function:
        yield from (Change(text, weight) for text, weight in likeliest(_similar(site), 4))


def _similar(site: Site) -> Iterator[tuple[str, float]]:
    tokens = frozenset(TOKEN.findall(site.text))
    lists = (site.idioms.phrases.get(token, []) for token in sorted(tokens))
    found = {node: theirs for phrases in lists if len(phrases) <= _MOST_EXAMPLES for node, theirs in phrases}
    for node, theirs in found.items():
        if 0.4 <= (shared := overlap(tokens, theirs)) < 1 and site.can_borrow(node):
            yield site.code(node, Level.STATEMENT), shared * site.nearness(node)


def use_near_name(site: Site) -> Iterator[Change]:
    """Another function, constant or attribute whose name has words in common with this one, or opposites."""
    match site.node:
        case ast.Name(id=old, ctx=ast.Load()) if old not in site.scope.bound and old not in ("self", "cls"):
            known = [(name, 1.0) for name in site.idioms.global_names if name.isupper() == old.isupper()]
        case ast.Attribute(value=receiver, attr=old) if owner := last_name(receiver):
            files = [site.idioms] if owner in ("self", "cls") else site.project
            uses = (use for file in files for use in file.attributes.get(owner, ()))
            known = [(name, 1.0) for name in dict.fromkeys(use.attr for use in uses)]
            if site.node is getattr(site.parent, "func", None):
                known += [(name, 0.6) for file in files for name in _methods_beside(file, old)]
        case _:
            return
    options = ((name, weight * _likeness(old, name)) for name, weight in known if name != old)
    for name, weight in likeliest((option for option in options if option[1] >= 0.2), 4):
        yield rename(site, old, name, weight)


def _methods_beside(file: Idioms, name: str) -> list[str]:
    return list(file.definitions) if name in file.definitions else []


def _likeness(old: str, new: str) -> float:
    a, b = words(old), words(new)
    if not a or not b or old.lstrip("_")[:1].isupper() != new.lstrip("_")[:1].isupper():
        return 0
    if {_OPPOSITE.get(word, word) for word in a} == {_OPPOSITE.get(word, word) for word in b}:
        return 1
    return overlap(a, b)


def use_attribute(site: Site) -> Iterator[Change]:
    """A variable, attribute or constant gives way to an attribute that the function reads."""
    simple = isinstance(site.node, ast.Constant) or (_is_data(site) and not isinstance(site.node, ast.Call))
    if simple and site.is_value and not isinstance(site.parent, ast.Attribute):
        yield from (Change(text, weight) for text, weight in likeliest(_attributes_read(site), 3))


def _attributes_read(site: Site) -> Iterator[tuple[str, float]]:
    own = words(last_name(site.node))
    nodes = site.scope.nodes if site.scope.function else []
    inner = {node.func for node in nodes if isinstance(node, ast.Call)}
    for node in nodes:
        if isinstance(node, ast.Attribute) and node not in inner and site.idioms.is_short(node):
            inner.add(node.value)
            if (text := site.code(node)) not in site.text and site.can_use(node):
                yield text, max(0.15, overlap(own, words(node.attr)))


def drop_attribute(site: Site) -> Iterator[Change]:
    """`path.parent` becomes `path`."""
    if site.outer and site.outer.is_value and isinstance(site.parent, ast.Attribute) and _is_data(site):
        yield Change(site.code(at=Level.ATOM), 1, site.outer.span)


def change_classes(site: Site) -> Iterator[Change]:
    """`isinstance` accepts one class more, or one fewer."""
    match site.node:
        case ast.Call(func=ast.Name(id="isinstance" | "issubclass"), args=[_, classes]):
            members = _classes(classes)
        case _:
            return
    names, span = [site.code(member, Level.BIT_OR) for member in members], site.source.span(classes)

    def accepting(accepted: list[str], weight: float) -> Change:
        if isinstance(classes, ast.BinOp) or len(accepted) == 1:
            return Change(" | ".join(accepted), weight, span)
        return Change(f"({', '.join(accepted)})", weight, span)

    for name, weight in likeliest((o for o in _related_classes(site, names) if o[0] not in names), 6):
        yield accepting([*names, name], weight)
        if len(names) == 1:
            yield accepting([name], weight * 0.3)
    if len(names) > 1 and not any(isinstance(member, ast.Starred) for member in members):
        yield from (accepting([name for name in names if name != dropped], 0.4) for dropped in names)


def _classes(node: ast.expr) -> list[ast.expr]:
    if isinstance(node, ast.BinOp):
        return [*_classes(node.left), *_classes(node.right)]
    return node.elts if isinstance(node, ast.Tuple) else [node]


def _related_classes(site: Site, names: list[str]) -> Iterator[tuple[str, float]]:
    for group in map(str.split, _RELATED_CLASSES):
        if set(group) & set(names):
            yield from ((name, 0.9) for name in group if site.knows(name))
    for call in site.idioms.calls.get("isinstance", [])[:_MOST_EXAMPLES]:
        others = {site.code(member): member for argument in call.args[1:] for member in _classes(argument)}
        weight = 1 if others.keys() & names else 0.3 * site.nearness(call)
        yield from ((text, weight) for text, member in others.items() if site.can_borrow(member))
    for name in site.idioms.global_names:
        if name[0].isupper() and name in site.module.clues.text:
            yield name, 0.6
    for name in dict.fromkeys(" ".join(_RELATED_CLASSES).split()):
        if f"'{name}'" in site.module.clues.text and site.knows(name):
            yield name, 1
