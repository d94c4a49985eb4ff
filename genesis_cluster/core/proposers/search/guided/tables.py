"""A key that the failing test looked for in vain is added to the table or the list of cases."""

import ast
from bisect import bisect
from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from functools import lru_cache
from itertools import pairwise

from genesis_cluster.core.proposers.failures import Failure
from genesis_cluster.core.proposers.search.guided.spelling import spelling
from genesis_cluster.core.proposers.search.guided.study import Mask, Place, Rewrite, Study, rewrite
from genesis_cluster.core.proposers.search.site import Site
from genesis_cluster.core.proposers.source import Source, last_line
from genesis_cluster.core.proposers.values.terms import lookup_in, membership
from genesis_cluster.core.proposers.values.value import NO_LITERAL, Value
from genesis_cluster.internal.search_pb2 import Edit

Table = ast.Dict | ast.Set | ast.List | ast.Tuple
_MOST_KEYS = 3
_MOST_TABLES = 3
_MOST_VALUES = 4


def add_entry(study: Study) -> Iterator[Rewrite]:
    for place, site in study.expressions():
        if not (lookup := lookup_in(site.node)):
            continue
        key, collection = lookup
        found, missed = place.outcomes(membership(site.source, key, collection))
        for value, changed, merit in _missing(study, place, site.source.segment(key), missed, found):
            for rank, (source, table) in enumerate(_tables(study, place, collection, changed)):
                if text := _written(site, source, value):
                    weight = merit * _fit(value, table) * 0.4**rank
                    for entry, share in _entries(source, table, text, study.failures):
                        yield Rewrite(site, (_insert(source, table, text, entry),), weight * share)


def add_alternative(study: Study) -> Iterator[Rewrite]:
    """`x == a` becomes `x in (a, b)`."""
    for place, site in study.expressions():
        match site.node:
            case ast.Compare(
                left=key, ops=[ast.Eq() | ast.NotEq() as op], comparators=[ast.Constant() as old]
            ):
                term, word = site.code(key), "in" if isinstance(op, ast.Eq) else "not in"
            case _:
                continue
        missed = place.everywhere & ~place.where_equal(term, old.value)
        for value, _, merit in _missing(study, place, term, missed, 0) if isinstance(old.value, str) else ():
            if value.string:
                text = f"{term} {word} ({site.code(old)}, {site.literal(value.string)})"
                yield rewrite(site, text, merit * _fit(value, ast.Tuple([old])))


def _missing(
    study: Study, place: Place, term: str, missed: Mask, found: Mask
) -> list[tuple[Value, Mask, float]]:
    """The keys that no lookup here ever found, the likeliest first."""
    words = frozenset().union(*(failure.words for failure in study.failures))
    names = " ".join(failure.test.id for failure in study.failures).lower()
    keys = []
    for value, mask in place.values(term).items():
        may_quote = (
            study.may_quote(value.string) if value.string else not {"bytes", "str"} & set(value.classes)
        )
        if mask & missed & place.blamed and not mask & found and may_quote:
            word = (value.string or value.text).lower()
            mention = 1 if len(word) > 2 and word in names else 0.6 if word in words else 0.45
            keys.append((value, mask & missed, mention * place.separation(mask & missed)))
    return sorted(keys, key=lambda each: -each[2])[:_MOST_KEYS]


def _tables(study: Study, place: Place, collection: ast.expr, changed: Mask) -> list[tuple[Source, Table]]:
    """Where the collections that lacked the key are written, the largest first."""
    source, frozen = place.site.source, study.module.clues.frozen
    if isinstance(collection, Table):
        return [(source, collection)]
    found = {}
    for value, mask in place.values(source.segment(collection)).items():
        for holder in (
            (file.source for file in place.site.project) if value.members and mask & changed else ()
        ):
            is_there = holder.path not in frozen and value.members[0].strip("'\"") in holder.text
            for table in _literals(holder) if is_there else ():
                if set(value.members) <= {
                    repr(key.value) for key in _keys(table) if isinstance(key, ast.Constant)
                }:
                    found[table] = holder
    largest = sorted(found, key=lambda table: -len(_keys(table)))
    return [(found[table], table) for table in largest[:_MOST_TABLES]]


@lru_cache(maxsize=64)
def _literals(source: Source) -> list[Table]:
    return [node for node in ast.walk(source.tree) if isinstance(node, Table)]


def _keys(table: Table) -> Sequence[ast.expr]:
    return [key for key in table.keys if key] if isinstance(table, ast.Dict) else table.elts


def _written(site: Site, source: Source, value: Value) -> str:
    if value.string is not None:
        plain = not set("'\"") & set(value.string)
        return f"{source.quote}{value.text[1:-1]}{source.quote}" if plain else value.text
    if value.literal is not NO_LITERAL:
        return value.text if value.text not in ("nan", "inf", "-inf") else ""
    # A class, or a member of an enumeration.
    head, dot, member = value.text.partition(".")
    nameable = source is site.source and {"type", "Enum"}.intersection(value.classes)
    return f"{spelt.text}{dot}{member}" if nameable and (spelt := spelling(site, head)) else ""


def _fit(value: Value, table: Table) -> float:
    """How much the key looks like those that are there."""

    def look(key: object) -> object:
        return (key.isupper(), key.islower(), len(key) > 1) if isinstance(key, str) else type(key)

    looks = {look(key.value) if isinstance(key, ast.Constant) else look(NO_LITERAL) for key in _keys(table)}
    return 1 if look(value.literal) in looks else 0.15


def _entries(
    source: Source, table: Table, key: str, failures: Sequence[Failure]
) -> Iterator[tuple[str, float]]:
    if not isinstance(table, ast.Dict):
        yield key, 1
        return
    rows = {source.segment(k): source.segment(v) for k, v in zip(table.keys, table.values, strict=True) if k}
    common = Counter(value for value in rows.values() if "\n" not in value).most_common(_MOST_VALUES)
    options = {
        value: 0.9 * 0.5**rank * (1 if count > 1 else 0.4) for rank, (value, count) in enumerate(common)
    }
    for near in get_close_matches(key, rows, n=1, cutoff=0.7):
        options[rows[near]] = max(0.6, options.get(rows[near], 0))
    kinds = {type(value.value) for value in table.values if isinstance(value, ast.Constant)}
    for side in (side for failure in failures for side in failure.sides if type(side) in kinds):
        options.setdefault(repr(side).replace("'", source.quote), 0.7)
    yield from ((f"{key}: {value}", weight) for value, weight in options.items())


def _insert(source: Source, table: Table, key: str, entry: str) -> Edit | None:
    """In its alphabetical place if the table keeps one, and otherwise last."""
    keys = _keys(table)
    if not keys:
        return None
    texts = [source.segment(each) for each in keys]
    in_order = len(texts) > 4 and sum(a < b for a, b in pairwise(texts)) > 0.9 * (len(texts) - 1)
    before = max(1, bisect(texts, key) if in_order else len(keys)) - 1
    last = table.values[table.keys.index(keys[before])] if isinstance(table, ast.Dict) else keys[before]
    start, end = source.span(keys[before])[0], source.span(last)[1]
    rest = source.text[end : source.line_span(last)[1]]
    if not source.text[source.offset(keys[before].lineno) : start].strip() and rest.startswith(","):
        at = source.offset(last_line(last) + 1)
        if rest.partition("#")[0].strip() == ",":
            return source.edit(at, at, f"{source.indentation(keys[before])}{entry},\n")
    return source.edit(end, end, f", {entry}")
