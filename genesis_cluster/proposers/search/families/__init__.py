"""The kinds of edit, each with its prior: how often, roughly, one such edit is the real fix."""

from collections.abc import Callable, Iterable

from genesis_cluster.proposers.search.families import (
    bounds,
    calls,
    conditions,
    constants,
    names,
    operators,
    statements,
)
from genesis_cluster.proposers.search.site import Change, Site

Family = Callable[[Site], Iterable[Change]]

FAMILIES: list[tuple[Family, float]] = [
    (names.correct_unknown_name, 1),
    (names.add_import, 1),
    (constants.use_expected_value, 0.8),
    (statements.add_return, 1),
    (operators.change_comparison, 0.9),
    (operators.swap_and_or, 0.8),
    (operators.change_operator, 0.6),
    (operators.drop_operand, 0.6),
    (operators.swap_operands, 0.45),
    (operators.change_assignment, 0.25),
    (operators.regroup, 0.25),
    (constants.flip_boolean, 0.7),
    (constants.change_number, 0.55),
    (constants.change_string, 0.45),
    (constants.change_items, 0.3),
    (names.change_variable, 0.7),
    (names.change_attribute, 0.4),
    (names.swap_variables, 0.25),
    (names.reuse_expression, 0.12),
    (calls.call_sibling, 0.6),
    (calls.swap_arguments, 0.45),
    (calls.unwrap, 0.35),
    (calls.drop_argument, 0.35),
    (calls.add_argument, 0.35),
    (calls.wrap, 0.15),
    (bounds.shift_by_one, 0.45),
    (bounds.change_slice, 0.3),
    (bounds.add_slice, 0.12),
    (bounds.add_term, 0.03),
    (conditions.negate, 0.45),
    (conditions.drop_condition, 0.4),
    (conditions.add_condition, 0.05),
    (conditions.add_guard, 0.04),
    (conditions.return_early, 0.06),
    (statements.change_keyword, 0.35),
    (statements.swap_results, 0.3),
    (statements.change_indentation, 0.25),
    (statements.swap_statements, 0.15),
    (statements.remove_statement, 0.12),
    (statements.insert_statement, 0.1),
]
