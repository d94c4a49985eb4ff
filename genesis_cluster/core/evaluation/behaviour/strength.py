"""Sums up what was observed, for the result's evidence."""

from genesis_cluster.core.evaluation.behaviour.differences import Contrast, clearest
from genesis_cluster.core.evaluation.behaviour.exploration import ExploredTest
from genesis_cluster.core.evaluation.behaviour.mutation import Mutation
from genesis_cluster.core.evaluation.behaviour.observations import Behaviour
from genesis_cluster.core.evaluation.behaviour.suggestions import suggested_tests
from genesis_cluster.core.evaluation.findings import listed
from genesis_cluster.core.evaluation.marked_runs import MarkedEvidence
from genesis_cluster.internal.testing_pb2 import Runner
from genesis_cluster.v1.goal_pb2 import Evidence, Tally

MOST_DIFFERENCES = 5


def record(behaviour: Behaviour, evidence: Evidence) -> None:
    evidence.cut_short.extend(behaviour.cut_short)
    if lines := behaviour.lines:
        evidence.strength.lines.CopyFrom(Tally(passed=sum(lines.values()), total=len(lines)))
        for path, line in (place for place, ran in lines.items() if not ran):
            evidence.untested.add(path=path, line=line)
    if behaviour.coverage and (unmeasured := behaviour.coverage.unmeasured):
        evidence.cut_short.append(f"the coverage of {listed(unmeasured)}, which could not be measured")
    mutation, marked = behaviour.mutation or Mutation(), behaviour.marked or MarkedEvidence()
    caught = sum(each.is_fault for each in mutation.caught) + marked.caught
    survived = sum(each.is_fault for each in mutation.survived) + len(marked.survived)
    if caught or survived:
        evidence.strength.mutants.CopyFrom(Tally(passed=caught, total=caught + survived))
    if varied := [each for each in behaviour.contrasts if each.case.input]:
        differing = [each for each in varied if each.differs]
        evidence.strength.inputs_compared = len({each.case for each in varied})
        evidence.strength.inputs_differing = len({each.case for each in differing})
        for each in _one_for_each_test(differing)[:MOST_DIFFERENCES]:
            before, after = each.answers
            evidence.differences.add(input=each.input, before=before, after=after, test=each.case.test.id)
    uses_pytest = behaviour.patch.report.runner == Runner.RUNNER_PYTEST
    evidence.suggested_tests = suggested_tests(behaviour.suggestions, behaviour.patch.head, uses_pytest)


def _one_for_each_test(differing: list[Contrast]) -> list[Contrast]:
    """The passing tests' first, since nobody asked for those."""
    by_test: dict[ExploredTest, list[Contrast]] = {}
    for each in sorted(differing, key=lambda each: each.case.test.is_fixed):
        by_test.setdefault(each.case.test, []).append(each)
    telling = (
        [each for each in found if each.plainest is not each or not each.is_as_written] or found
        for found in by_test.values()
    )
    plainest = (clearest(found).plainest for found in telling)
    return list({each.input: each for each in plainest}.values())
