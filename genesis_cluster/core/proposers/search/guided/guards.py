"""A new `if` that raises, leaves or skips for the failing tests alone."""

import ast
import re
from collections.abc import Iterator

from genesis_cluster.core.proposers.search.families.writing import moved, owns_lines
from genesis_cluster.core.proposers.search.guided.atoms import Predicate
from genesis_cluster.core.proposers.search.guided.exceptions import raises
from genesis_cluster.core.proposers.search.guided.predicates import separating
from genesis_cluster.core.proposers.search.guided.results import exits
from genesis_cluster.core.proposers.search.guided.study import Place, Rewrite, Study, indented, insertion
from genesis_cluster.core.proposers.search.site import Change

_MOST_GUARDS = 5
# Methods whose callers expect one exception, and no other, where they have no answer.
_PROTOCOLS = {
    "__getattr__": "raise AttributeError({})",
    "__getitem__": "raise KeyError({})",
    "__next__": "raise StopIteration",
}
_BINARY = re.compile(r"__(eq|ne|[lg][te]|[ri]?(add|sub|mul|truediv|floordiv|mod|and|or|xor))__")


def raise_if(study: Study) -> Iterator[Rewrite]:
    wanting = [failure for failure in study.failures if failure.wanted]
    for place, predicate, merit in _guards(study) if wanting else ():
        for text, weight, imports in raises(study, place.site, wanting[0], predicate.term):
            yield insertion(place.site, [f"if {predicate.text}:", f"\t{text}"], merit * weight, imports)


def leave_if(study: Study) -> Iterator[Rewrite]:
    if all(failure.wanted for failure in study.failures):
        return
    # An exception suggests an unhandled case; a wrong value less often does.
    scale = 1 if any(place.crashes for place in study.places) else 0.35
    for place, predicate, merit in _guards(study):
        ways = {text: weight * scale for text, weight in exits(study, place, predicate.term).items()}
        for text, weight in (ways | dict.fromkeys(_protocol(study), 1)).items():
            yield insertion(place.site, [f"if {predicate.text}:", f"\t{text}"], merit * weight)


def skip_if(study: Study) -> Iterator[Rewrite]:
    for place in study.places:
        site, statement = place.site, place.statement
        if not owns_lines(site) or not _can_be_skipped(place):
            continue
        body = moved(site, [statement], indented(site, "\t"))
        for predicate, merit in separating(study, place, place.everywhere, _MOST_GUARDS - 2):
            text = f"{indented(site, f'if {predicate.opposite}:')}\n{body}"
            change = Change(text, span=site.source.line_span(statement))
            yield Rewrite(site, (site.edit(change),), merit * (1 if place.crashes else 0.5))


def _guards(study: Study) -> Iterator[tuple[Place, Predicate, float]]:
    """Each condition where it first tells the failing tests apart, and again before a crash."""
    best: dict[str, float] = {}
    for place in study.places:
        if owns_lines(place.site):
            for predicate, merit in separating(study, place, place.everywhere, _MOST_GUARDS):
                if merit > 1.5 * best.get(predicate.text, 0):
                    best[predicate.text] = merit
                    yield place, predicate, merit
                elif place.crashes:
                    yield place, predicate, merit * 0.6


def _protocol(study: Study) -> Iterator[str]:
    name, parameters = study.function.name, study.function.args.args
    if name in _PROTOCOLS:
        yield _PROTOCOLS[name].format(parameters[-1].arg if parameters else "")
    elif _BINARY.fullmatch(name):
        yield "return NotImplemented"


def _can_be_skipped(place: Place) -> bool:
    match place.statement:
        case ast.Assign(targets=targets):
            return all(
                not isinstance(t, ast.Name | ast.Tuple) or place.site.code(t) in place.site.variables
                for t in targets
            )
    return isinstance(place.statement, ast.Expr | ast.AugAssign | ast.Delete | ast.For)
