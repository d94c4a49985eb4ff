"""Every proposer, by the name that results and the journal give it. To add one, add it to `PROPOSERS`.

The state machine reads this table for every goal, so a proposer is imported only when it is opened.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from genesis_cluster.core.ports import ExtraTools, Model, Problem, Proposer, ProposerRuns


@dataclass(frozen=True)
class ProposerInputs:
    """What a goal gives a proposer to work with."""

    problem: Problem
    runs: ProposerRuns
    memo: bytes
    """Where the agent had got to before a restart."""
    model: Model | None = None
    extra_tools: ExtraTools | None = None
    """These two are only for a proposer whose role `waits`."""


@dataclass(frozen=True)
class Role:
    open: Callable[[ProposerInputs], Proposer]
    activity: str = ""
    """What the user is told while it works. By default, its name."""
    waits: tuple[float, float] | None = None
    """Only for one that asks a model: the others' head start in seconds, if that is hosted and if local."""
    always: bool = True
    """Otherwise it takes part only where learning gives it a lane."""
    edits_tests: bool = False
    """It may revise, move and delete tests, and the evaluator weighs that as it would a person's edits."""
    in_parts: bool = False
    """It keeps no memo and reads no clock, and two calls of `propose` give what one for their sum would.

    So a batch's first candidates are tried while it makes the rest, and it hears of them all afterwards.
    """


def _schemas(inputs: ProposerInputs) -> Proposer:
    from genesis_cluster.core.proposers.schemas.proposer import SchemaProposer

    return SchemaProposer(inputs.problem)


def _edit_search(inputs: ProposerInputs) -> Proposer:
    from genesis_cluster.core.proposers.search.proposer import EditSearch
    from genesis_cluster.core.proposers.tree_search.locating import is_for_tree_sitter
    from genesis_cluster.core.proposers.tree_search.ranking import TreeRanking

    rank = TreeRanking if is_for_tree_sitter(inputs.problem) else None
    return EditSearch(inputs.problem, rank, inputs.runs.record)


def _rewriter(inputs: ProposerInputs) -> Proposer:
    from genesis_cluster.core.proposers.near_miss import NearMissSearch
    from genesis_cluster.core.proposers.rewrite.proposer import Rewriter
    from genesis_cluster.core.proposers.values.shown import shown_values

    assert inputs.model
    record = partial(shown_values, inputs.problem, inputs.runs)
    return NearMissSearch(inputs.problem, Rewriter(inputs.problem, inputs.model, record))


def _agent(inputs: ProposerInputs) -> Proposer:
    from genesis_cluster.core.proposers.agent.proposer import Agent

    assert inputs.model
    return Agent(inputs.problem, inputs.model, inputs.runs, inputs.memo, inputs.extra_tools)


PROPOSERS = {
    "schema": Role(_schemas, "trying fixes that worked before", always=False),
    "search": Role(_edit_search, "trying small edits", in_parts=True),
    # One answer from a model on this machine costs as much as thousands of trials, and such a model
    # seldom gets far with tools. A hosted one is quick, and needs tools if its first answer fails.
    # With a capable one, `schedule.py` has these two change places.
    "rewrite": Role(_rewriter, waits=(2, 20)),
    "agent": Role(_agent, waits=(3, 200), edits_tests=True),
}
ASKING = tuple(name for name, role in PROPOSERS.items() if role.waits)
"""Those that ask a model, and so can be handed the larger one."""
