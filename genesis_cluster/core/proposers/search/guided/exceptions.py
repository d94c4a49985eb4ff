"""Edits for an exception of the wrong class, or one that should have been caught."""

import ast
import re
from collections.abc import Iterator

from genesis_cluster.core.proposers.failures import Failure
from genesis_cluster.core.proposers.search.families.writing import moved, owns_lines
from genesis_cluster.core.proposers.search.guided.results import exits
from genesis_cluster.core.proposers.search.guided.spelling import spelling
from genesis_cluster.core.proposers.search.guided.study import Place, Rewrite, Study, indented
from genesis_cluster.core.proposers.search.kinds import called
from genesis_cluster.core.proposers.search.site import Change, Site
from genesis_cluster.core.proposers.source import Function, last_line, statements
from genesis_cluster.internal.search_pb2 import Edit

_MOST_BORROWED = 3
_RAISING = re.compile("fail|error|abort")
# Each of these is a slip in the code, which catching would only hide.
_SLIPS = ("NameError", "UnboundLocalError", "RecursionError", "AssertionError")

Raise = tuple[str, float, tuple[Edit, ...]]
"""A statement, its weight, and the imports that it needs."""


def raises(study: Study, site: Site, failure: Failure, term: str) -> Iterator[Raise]:
    """Ways to raise what the test waits for. `term` is the value at fault, if one is known."""
    words = failure.wanted_message
    borrowed = [
        text for text in _sibling_raises(study, site) if failure.wanted in text or "Error(" not in text
    ]
    for text in sorted(borrowed, key=lambda text: not (words and words in text))[:_MOST_BORROWED]:
        yield text, 1 if words and words in text else 0.6, ()
    if spelt := spelling(site, failure.wanted, may_import=True):
        yield (
            f"raise {spelt.text}({_message(site, words, term)})",
            0.6 if spelt.imports else 0.9,
            spelt.imports,
        )


def change_exception(study: Study) -> Iterator[Rewrite]:
    for place in study.places:
        match place.statement:
            case ast.Raise(exc=ast.Call(func=old) | (ast.Name() as old)):
                for name in dict.fromkeys(failure.wanted for failure in place.crashes if failure.wanted):
                    if spelt := spelling(place.site, name, may_import=True):
                        change = Change(spelt.text, span=place.site.source.span(old))
                        yield Rewrite(place.site, (*spelt.imports, place.site.edit(change)), 1)


def widen_handler(study: Study) -> Iterator[Rewrite]:
    for place in study.places:
        names, imports = _escaping(place)
        for handler in _handlers_around(place.site) if names else ():
            if caught := handler.type:
                listed = caught.elts if isinstance(caught, ast.Tuple) else [caught]
                text = f"({', '.join([*map(place.site.code, listed), *names])})"
                change = Change(text, span=place.site.source.span(caught))
                yield Rewrite(place.site, (*imports, place.site.edit(change)), _nearness(place) ** 0.5)


def catch_exception(study: Study) -> Iterator[Rewrite]:
    for place in study.places:
        site, (names, imports) = place.site, _escaping(place)
        if not names or not owns_lines(site) or any(statements(place.statement)):
            continue
        caught = names[0] if len(names) == 1 else f"({', '.join(names)})"
        attempt = [indented(site, "try:"), moved(site, [place.statement], indented(site, "\t"))]
        for text, weight, more in _reactions(study, place):
            chained = text.startswith("raise ")
            handler = [f"except {caught}{' as error' * chained}:", f"\t{text}{' from error' * chained}"]
            lines = [*attempt, *(indented(site, line) for line in handler)]
            change = Change("\n".join(lines), span=site.source.line_span(place.statement))
            needed = imports or more
            yield Rewrite(site, (*needed, site.edit(change)), weight * _nearness(place))


def _reactions(study: Study, place: Place) -> Iterator[Raise]:
    site, failure = place.site, place.crashes[0]
    subject = next((each.text for each in place.sites if each.text in site.variables), "")
    if failure.wanted:
        yield from raises(study, site, failure, subject)
        # The function's callers may turn its usual exception into the wanted one.
        for name in dict.fromkeys(
            called(s.exc) for s in site.scope.statements if isinstance(s, ast.Raise) and s.exc
        ):
            if name != failure.wanted and name[:1].isupper() and (spelt := spelling(site, name)):
                yield f"raise {spelt.text}({_message(site, '', subject)})", 0.8, ()
        return
    yield from ((text, 0.3 * weight, ()) for text, weight in exits(study, place, subject).items())
    if isinstance(place.statement, ast.Expr | ast.Delete):
        yield "pass", 0.3, ()


def _escaping(place: Place) -> tuple[list[str], tuple[Edit, ...]]:
    """The classes of the exceptions that came through, unless the statement raises them on purpose."""
    names = sorted({failure.raised for failure in place.crashes}.difference(_SLIPS))
    spelt = [each for name in names if (each := spelling(place.site, name, may_import=len(names) == 1))]
    if isinstance(place.statement, ast.Raise) or not spelt:
        return [], ()
    return [each.text for each in spelt], spelt[0].imports


def _nearness(place: Place) -> float:
    """1 for the innermost of the project's frames, and less further out."""
    test, statement = place.crashes[0].test, place.statement
    frames = [frame for frame in reversed(test.traceback) if frame.path != test.path]
    here = (
        f.path == place.site.source.path and statement.lineno <= f.line <= last_line(statement)
        for f in frames
    )
    return float(0.6 ** next((depth for depth, is_here in enumerate(here) if is_here), 0))


def _handlers_around(site: Site) -> Iterator[ast.ExceptHandler]:
    holder, block = site.holder, site.block
    while isinstance(holder, ast.stmt) and not isinstance(holder, Function):
        if isinstance(holder, ast.Try) and block is holder.body:
            yield from holder.handlers
        holder, block, _ = site.module.holders[holder]


def _sibling_raises(study: Study, site: Site) -> list[str]:
    texts = []
    for statement in study.siblings:
        match statement:
            case ast.Raise(exc=ast.Call() as call) if site.can_borrow(call):
                texts.append(f"raise {site.code(call)}")
            case ast.Expr(value=call) if _RAISING.search(called(call)) and site.can_borrow(call):
                texts.append(site.code(call))
    return [text for text in dict.fromkeys(texts) if "\n" not in text]


def _message(site: Site, words: str, term: str) -> str:
    if words or not term:
        return site.literal(words or "invalid value")
    name = term.rpartition(".")[2].strip("_")
    return "f" + site.literal(f"invalid {name}: {{{term}!r}}")
