"""Ways of writing a change that several families share."""

import ast
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile

from genesis_cluster.core.proposers.indentation import shifted
from genesis_cluster.core.proposers.search.site import Change, Site
from genesis_cluster.core.proposers.source import Function, first_line, is_docstring, last_line


def likeliest(options: Iterable[tuple[str, float]], most: int) -> Iterator[tuple[str, float]]:
    """The best few distinct texts. One that comes up again gains weight, up to 1."""
    weights: dict[str, float] = {}
    for text, weight in options:
        known = weights.get(text, 0)
        weights[text] = min(1, max(known, weight) + min(known, weight) / 4)
    ranked = sorted(weights.items(), key=lambda option: -option[1])[:most]
    return ((text, weight * 0.85**rank) for rank, (text, weight) in enumerate(ranked))


def owns_lines(site: Site, node: ast.stmt | None = None) -> bool:
    """Whether a statement shares its lines with no other, so that they can be moved whole."""
    if not isinstance(target := node or site.node, ast.stmt):
        return False
    (start, end), (first, last) = site.source.span(target), site.source.line_span(target)
    text = site.source.text
    return (
        not text[first:start].strip()
        and text[end:last].strip()[:1] in ("", "#")
        and not text.startswith("elif", start)
    )


def moved(site: Site, block: Sequence[ast.stmt], indent: str) -> str:
    """The lines of consecutive statements, at another indentation."""
    source = site.source
    lines = source.text[source.line_span(block[0])[0] : source.line_span(block[-1])[1]]
    return shifted(lines, source.indentation(block[0]), indent)


def before(site: Site, code: str, weight: float) -> Change:
    """Put lines, which come without indentation, ahead of the statement and of the comments above it."""
    line = first_line(site.statement)
    while line > 1 and site.source.lines[line - 2].startswith(f"{site.source.indentation(site.node)}#"):
        line -= 1
    at = site.source.offset(line)
    return Change(f"{_at_indentation(site, code)}\n", weight, (at, at))


def after(site: Site, code: str, weight: float) -> Change:
    end = site.source.line_span(site.node)[1]
    return Change(f"\n{_at_indentation(site, code)}", weight, (end, end))


def _at_indentation(site: Site, code: str) -> str:
    return shifted(code, "", site.source.indentation(site.node))


def with_argument(site: Site, call: ast.Call, text: str, weight: float) -> Change:
    """One more argument, as late as it may stand, and on a line of its own if the others are."""
    source = site.source
    given: list[ast.expr | ast.keyword] = [*call.args, *call.keywords]
    if not given:
        return Change(text, weight, (source.span(call)[1] - 1,) * 2)
    last = max(given, key=source.span)
    start, end = source.span(last)
    alone = source.lines[last.lineno - 1].lstrip().startswith(source.segment(last).partition("\n")[0])
    gap = f",\n{source.indentation(last)}" if alone and last.lineno > call.lineno else ", "
    if isinstance(last, ast.keyword) and not last.arg:
        return Change(text + gap, weight, (start, start))
    closing = source.span(call)[1] - 1
    if end > closing:  # A generator that shares the call's parentheses.
        return Change(f"({source.segment(last)}, {text})", weight, (start, end))
    # The last argument may be in parentheses of its own.
    end += source.text[end:closing].partition("#")[0].rfind(")") + 1
    return Change(gap + text, weight, (end, end))


def with_import(site: Site, line: str) -> Change:
    """After the imports that the file begins with."""
    body = site.source.tree.body
    preamble = list(takewhile(lambda s: is_docstring(s) or isinstance(s, ast.Import | ast.ImportFrom), body))
    at = site.source.offset(last_line(preamble[-1]) + 1 if preamble else first_line(body[0]))
    gap = "" if preamble else "\n" * (1 + isinstance(body[0], Function | ast.ClassDef))
    return Change(f"{line}\n{gap}", 1, (at, at))


def importing(site: Site, module: str, name: str, weight: float) -> Iterator[Change]:
    """Call a function of the standard library on the site, and import its module if the file does not."""
    if site.knows(name):
        yield Change(f"{name}({site.code()})", weight)
    elif site.knows(module):
        yield Change(f"{module}.{name}({site.code()})", weight)
    elif module not in site.scope.bound and (place := _place_for_import(site, module))[0] < site.span[0]:
        at, line = place
        call = f"{module}.{name}({site.code()})"
        yield Change(line + site.source.text[at : site.span[0]] + call, weight, (at, site.span[1]))


def _place_for_import(site: Site, module: str) -> tuple[int, str]:
    """In alphabetical order among the first plain imports."""
    line = f"import {module}\n"
    body = [s for s in site.source.tree.body if not is_docstring(s) and not _is_future(s)]
    previous = None
    for statement in body:
        adjacent = not previous or statement.lineno == last_line(previous) + 1
        if not isinstance(statement, ast.Import) or statement.names[0].name > module or not adjacent:
            break
        previous = statement
    if previous:
        return site.source.offset(last_line(previous) + 1), line
    gap = "" if isinstance(body[0], ast.Import | ast.ImportFrom) else "\n\n"
    return site.source.offset(first_line(body[0])), line + gap


def _is_future(node: ast.stmt) -> bool:
    return isinstance(node, ast.ImportFrom) and node.module == "__future__"
