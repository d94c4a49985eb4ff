"""A condition gains a clause or a case, so that it goes the other way for the failing tests."""

import ast
from collections.abc import Iterator

from genesis_cluster.core.proposers.search.guided.atoms import Predicate
from genesis_cluster.core.proposers.search.guided.predicates import separating
from genesis_cluster.core.proposers.search.guided.spelling import spelling
from genesis_cluster.core.proposers.search.guided.study import Mask, Place, Rewrite, Study, rewrite
from genesis_cluster.core.proposers.search.precedence import Level
from genesis_cluster.core.proposers.search.site import Site
from genesis_cluster.core.proposers.source import last_line

_MOST_CLAUSES = 6


def add_clause(study: Study) -> Iterator[Rewrite]:
    for place, site in study.expressions():
        if not (site.is_condition or _is_answer(site)) or isinstance(site.node, ast.Constant):
            continue
        true, false = _outcomes(place, site)
        if crashed := place.blamed & ~(true | false) if place.crashes else 0:
            # The new clause goes first, where it protects the old one.
            for predicate, merit in separating(study, place, true | false | crashed, _MOST_CLAUSES):
                yield rewrite(site, f"{_operand(predicate.negated())} and {site.code(at=Level.AND)}", merit)
                yield rewrite(site, f"{predicate.text} or {site.code(at=Level.OR)}", merit * 0.8)
            continue
        for predicate, merit in separating(study, place, true, _MOST_CLAUSES):
            if predicate.text != site.text:
                yield rewrite(site, f"{site.code(at=Level.AND)} and {_operand(predicate.negated())}", merit)
        for predicate, merit in separating(study, place, false, _MOST_CLAUSES):
            if predicate.opposite != site.text:
                yield rewrite(site, f"{site.code(at=Level.OR)} or {predicate.text}", merit * 0.8)


def add_class(study: Study) -> Iterator[Rewrite]:
    """`isinstance` accepts one more."""
    for place, site in study.expressions():
        match site.node:
            case ast.Call(func=ast.Name(id="isinstance"), args=[subject, classes]):
                term, refused = site.source.segment(subject), _outcomes(place, site)[1]
            case _:
                continue
        for name in dict.fromkeys(name for value in place.failing_values(term) for name in value.classes[:2]):
            changed = refused & place.where_instance(term, name)
            if (merit := place.separation(changed)) and (spelt := spelling(site, name, may_import=True)):
                if isinstance(classes, ast.BinOp):
                    wider = f"{site.code(classes)} | {spelt.text}"
                else:
                    listed = classes.elts if isinstance(classes, ast.Tuple) else [classes]
                    wider = f"({', '.join([*map(site.code, listed), spelt.text])})"
                yield rewrite(site, site.replacing((classes, wider)), merit, spelt.imports)


def _is_answer(site: Site) -> bool:
    return isinstance(site.parent, ast.Return | ast.Assign) and (
        site.kind.name == "bool" or isinstance(site.node, ast.Compare)
    )


def _outcomes(place: Place, site: Site) -> tuple[Mask, Mask]:
    """The visits on which it was true, and false."""
    statement = place.statement
    if place.values(site.text) or not (
        site.parent is statement and isinstance(statement, ast.If | ast.While)
    ):
        return place.outcomes(site.text)
    # It is not safe to evaluate twice, but the next statement tells.
    body = range(statement.body[0].lineno, last_line(statement.body[-1]) + 1)
    true = place.mask(lambda visit: visit.next_line in body)
    return true, place.everywhere & ~true & ~(place.blamed if place.crashes else 0)


def _operand(predicate: Predicate) -> str:
    return (
        f"({predicate.text})" if predicate.level < Level.NOT and " or " in predicate.text else predicate.text
    )
