"""Kinds of edit that the failure and the recorded values choose, each with its prior."""

from collections.abc import Callable, Iterable

from genesis_cluster.core.proposers.search.guided import (
    clauses,
    conversions,
    exceptions,
    guards,
    members,
    parameters,
    results,
    tables,
)
from genesis_cluster.core.proposers.search.guided.study import Rewrite, Study

GuidedFamily = Callable[[Study], Iterable[Rewrite]]

FROM_THE_OVERVIEW: list[tuple[GuidedFamily, float]] = [
    (exceptions.change_exception, 1),
    (exceptions.widen_handler, 1),
    (exceptions.catch_exception, 0.7),
    (parameters.use_ignored_parameter, 1),
    (parameters.pass_parameter_on, 1),
    (conversions.match_loosely, 1),
    (conversions.normalise_value, 0.5),
    (conversions.normalise_parameter, 0.45),
    (tables.add_entry, 1),
    (tables.add_alternative, 0.35),
    (clauses.add_class, 0.8),
    (results.correct_result, 0.5),
    (members.allow_missing_attribute, 0.3),
    (members.call_method, 0.5),
]
# These write new conditions, for which a function has to be recorded in detail.
FROM_THE_DETAIL: list[tuple[GuidedFamily, float]] = [
    (guards.raise_if, 1),
    (clauses.add_clause, 0.4),
    (guards.leave_if, 0.4),
    (guards.skip_if, 0.25),
]
