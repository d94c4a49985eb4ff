"""An edit that changes what a statement nearly always does is unlikely where many passing tests ran it."""

from genesis_cluster.core.proposers.search.families import (
    Family,
    bounds,
    branches,
    calls,
    conditions,
    constants,
    names,
    operators,
    statements,
)

_POWER = 0.45
_BROAD: set[Family] = {
    statements.add_return,
    statements.swap_results,
    operators.swap_operands,
    operators.change_assignment,
    constants.flip_boolean,
    constants.swap_items,
    names.change_variable,
    names.swap_variables,
    calls.swap_arguments,
    conditions.negate,
}
# About half of what these offer is broad.
_MIXED: set[Family] = {
    operators.change_comparison,
    operators.swap_and_or,
    operators.change_operator,
    operators.drop_operand,
    constants.change_number,
    constants.change_string,
    constants.change_members,
    names.change_attribute,
    names.use_variable,
    names.reuse_expression,
    calls.call_sibling,
    calls.unwrap,
    calls.drop_argument,
    calls.add_argument,
    bounds.shift_by_one,
    bounds.change_slice,
    bounds.add_slice,
    bounds.add_term,
    conditions.drop_guard,
    statements.change_keyword,
    statements.change_indentation,
    statements.remove_statement,
    branches.drop_branch,
}


def survival(family: Family, passing: int) -> float:
    """From 0 to 1: the chance that a fault of the kind that the family mends would let so many tests pass."""
    return float((1 + passing) ** -(_POWER * (1 if family in _BROAD else 0.5 if family in _MIXED else 0)))
