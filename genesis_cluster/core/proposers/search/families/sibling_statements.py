"""Edits that add a statement or a decorator that sibling code has."""

import ast
from collections.abc import Iterator

from genesis_cluster.core.proposers.search.families.statements import Action, Jump
from genesis_cluster.core.proposers.search.families.writing import after, before, likeliest, moved, owns_lines
from genesis_cluster.core.proposers.search.idioms import last_name, overlap, words
from genesis_cluster.core.proposers.search.site import Change, Site
from genesis_cluster.core.proposers.source import Function, is_docstring, last_line, statements

_MOST_LINES = 4
_MOST_EXAMPLES = 12
_OF_ONE_FUNCTION = ("setter", "getter", "deleter", "overload", "abstractmethod")


def _is_in_function(site: Site) -> bool:
    return bool(site.scope.function) and owns_lines(site) and not isinstance(site.holder, ast.ClassDef)


def _fits(site: Site, other: ast.stmt) -> bool:
    """A short statement that would run here, and that this block lacks."""
    guard = isinstance(other, ast.If) and all(isinstance(s, Action | Jump) for s in statements(other))
    if not (guard or isinstance(other, Action)) or is_docstring(other) or not owns_lines(site, other):
        return False
    if last_line(other) - other.lineno >= _MOST_LINES or site.code(other) in map(site.code, site.block):
        return False
    if isinstance(other, ast.Assign) and isinstance(target := other.targets[0], ast.Name):
        return target.id in site.variables and site.can_borrow(other)
    if isinstance(other, ast.AugAssign) and isinstance(target := other.target, ast.Name):
        return target.id in site.variables and site.can_borrow(other)
    return site.can_borrow(other)


def _text(site: Site, other: ast.stmt) -> str:
    return moved(site, [other], "") if last_line(other) > other.lineno else site.code(other)


def _sibling_functions(site: Site, function: Function) -> list[tuple[Function, float]]:
    """The nearest of the same class or module, each with how alike the two are."""
    block = site.module.holders[function][1]
    others = [other for other in block if isinstance(other, Function) and other is not function]
    others.sort(key=lambda other: abs(other.lineno - function.lineno))
    return [
        (other, 0.5 * 0.9**rank + overlap(words(function.name), words(other.name)))
        for rank, other in enumerate(others[: 2 * _MOST_EXAMPLES])
    ]


def borrow_neighbour(site: Site) -> Iterator[Change]:
    """Elsewhere, a statement like this one has another before or after it."""
    if not _is_in_function(site):
        return
    alike = site.idioms.by_heading[site.idioms.heading(site.statement)]
    alike = sorted(alike, key=lambda other: abs(other.lineno - site.node.lineno))[:_MOST_EXAMPLES]
    for step, insert in ((-1, before), (1, after))[: 1 if isinstance(site.node, Jump) else 2]:
        options = []
        for twin in alike:
            block = site.module.holders[twin][1]
            for distance in (1, 2):
                at = block.index(twin) + step * distance
                if twin is not site.node and 0 <= at < len(block) and _fits(site, block[at]):
                    options.append((_text(site, block[at]), site.nearness(twin) / distance))
        yield from (insert(site, text, weight) for text, weight in likeliest(options, 3))


def borrow_from_sibling(site: Site) -> Iterator[Change]:
    """A function begins or ends as its siblings do."""
    if not (function := site.scope.function) or site.block is not function.body or not owns_lines(site):
        return
    first, last = site.node is site.scope.statements[0], site.node is function.body[-1]
    openings, endings = [], []
    for other, weight in _sibling_functions(site, function) if first or last else ():
        body = [s for s in other.body if not is_docstring(s)]
        openings += [(_text(site, s), weight) for s in body[:2] if first and _fits(site, s)]
        if last and other.name != "__init__":
            endings += [(_text(site, s), weight * 0.6) for s in body[-2:] if _fits(site, s)]
    yield from (before(site, text, weight) for text, weight in likeliest(openings, 4))
    yield from (_at_end(site, text, weight) for text, weight in likeliest(endings, 3))


def _at_end(site: Site, text: str, weight: float) -> Change:
    return (before if isinstance(site.node, Jump) else after)(site, text, weight)


def reset_attribute(site: Site) -> Iterator[Change]:
    """A method gives an attribute the value that it starts with, or that another method gives it."""
    if not (function := site.scope.function) or site.node is not site.block[-1] or not owns_lines(site):
        return
    used = {node.attr for node in site.scope.nodes if isinstance(node, ast.Attribute)}
    options = []
    for other, _ in _sibling_functions(site, function):
        for statement in statements(other):
            match statement:
                case (
                    ast.Assign(targets=[ast.Attribute(value=ast.Name(id="self")) as target], value=value)
                    | ast.AnnAssign(target=ast.Attribute(value=ast.Name(id="self")) as target, value=value)
                ) if value and _is_plain(value) and site.knows("self"):
                    text = f"{site.code(target)} = {site.code(value)}"
                    if text not in map(site.code, site.block):
                        options.append((text, 1 if target.attr in used else 0.4))
    scale = 1 if site.block is function.body else 0.5
    yield from (_at_end(site, text, weight * scale) for text, weight in likeliest(options, 4))


def _is_plain(value: ast.expr) -> bool:
    """A constant or an empty collection."""
    return isinstance(value, ast.Constant) or ast.unparse(value) in ("[]", "{}", "set()", "()")


def repeat_statement(site: Site) -> Iterator[Change]:
    """An early exit, a handler or a missing `else` does what another path through the function does."""
    if not _is_in_function(site):
        return
    node = site.node
    leaves = isinstance(node, Jump) or (node is site.block[0] and site.holder is not site.scope.function)
    lacks_else = isinstance(node, ast.If) and not node.orelse and not isinstance(node.body[-1], Jump)
    if not leaves and not lacks_else:
        return
    nearest = sorted(site.scope.statements, key=lambda other: abs(other.lineno - node.lineno))
    fitting = [other for other in nearest[1 : 2 * _MOST_EXAMPLES] if _fits(site, other)]
    if leaves:
        options = ((_text(site, s), 1 if isinstance(node, Jump) else 0.5) for s in fitting)
        yield from (before(site, text, weight) for text, weight in likeliest(options, 4))
    if isinstance(node, ast.If) and lacks_else:
        unit = site.source.indent_unit
        options = ((moved(site, [s], unit), 0.5) for s in fitting if s not in statements(node))
        yield from (after(site, f"else:\n{text}", weight) for text, weight in likeliest(options, 3))


def change_decorators(site: Site) -> Iterator[Change]:
    """A function gains a decorator that its siblings have, or loses one."""
    if not isinstance(node := site.node, Function):
        return
    source, own = site.source, [site.code(decorator) for decorator in node.decorator_list]
    options = [
        (site.code(decorator), weight)
        for other, weight in _sibling_functions(site, node)
        for decorator in other.decorator_list
        if last_name(decorator) not in _OF_ONE_FUNCTION and site.idioms.is_short(decorator)
    ]
    if isinstance(site.holder, ast.ClassDef):
        first = next((parameter.arg for parameter in node.args.args), "")
        binding = {"self": "property" * (len(node.args.args) == 1), "cls": "classmethod"}
        options += [(text, 0.5) for text in [binding.get(first, "staticmethod")] if text and not own]
    calls = {last_name(call.func) for call in ast.walk(node) if isinstance(call, ast.Call)}
    for name in (parameter.arg for parameter in site.scope.parameters if parameter.arg in calls):
        spellings = (text for text in ("wraps", "functools.wraps") if site.knows(text.partition(".")[0]))
        options += [(f"{text}({name})", 1) for text in spellings]
    at = source.offset(node.lineno)
    for text, weight in likeliest((option for option in options if option[0] not in own), 4):
        yield Change(f"{source.indentation(node)}@{text}\n", weight, (at, at))
    for decorator in filter(site.idioms.is_short, node.decorator_list):
        if source.lines[decorator.lineno - 1].strip() == f"@{site.code(decorator)}":
            yield Change("", 0.4, (source.offset(decorator.lineno), source.offset(decorator.lineno + 1)))
