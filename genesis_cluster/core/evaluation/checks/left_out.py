"""The check on the project's tests that the test command does not run."""

from collections.abc import Iterator

from genesis_cluster.core.evaluation.effects import Effects
from genesis_cluster.core.evaluation.findings import CannotLook, Finding, Place
from genesis_cluster.core.evaluation.left_out.outcome import run_left_out
from genesis_cluster.core.evaluation.pairs import Effect
from genesis_cluster.core.evaluation.results import PYTHON_RUNNERS, Ending, ending_of, place_of, with_failure
from genesis_cluster.core.evaluation.runs import Runs
from genesis_cluster.core.evaluation.withheld import Withheld
from genesis_cluster.v1.goal_pb2 import Evidence


def left_out_tests_pass(
    runs: Runs, effects: Effects, withheld: Withheld, evidence: Evidence
) -> Iterator[Finding]:
    """Adds to the evidence's `broken`, `flaky` and `cut_short`."""
    patch = effects.comparison.patch
    if effects.comparison.after.runner not in PYTHON_RUNNERS:
        raise CannotLook
    outcome = run_left_out(runs, effects)
    evidence.cut_short.extend(outcome.cut_short)
    lacks_dependencies = any(not unmet.installed for unmet in patch.unmet_requirements)
    broken = set(evidence.broken)
    for pair in (*outcome.submitted, *outcome.rewritten):
        assert pair.after
        failure, before = pair.after, ending_of(pair.before)
        name, place = f"{failure.id}, which the test command leaves out,", place_of(failure)
        if lacks_dependencies and "No module named" in failure.message:
            continue
        if pair.flaky:
            evidence.flaky.append(pair.id)
            objection = Finding.review if pair.less_steady else Finding.note
            yield objection(f"{name} is unreliable: {pair.flaky}", Place(pair.test.path, test=pair.id))
        elif before is Ending.MISSING and pair.effect is Effect.BROKEN and failure.path in patch.paths:
            if pair in outcome.submitted and not withheld.cure(failure):
                yield Finding.review(with_failure(f"{name} fails as the change has it", failure), place)
        elif before is not Ending.PASSED:
            continue
        elif pair.effect is Effect.TIMED_OUT:
            yield Finding.review(
                f"{name} passed before, and did not finish in {failure.seconds:.0f} s", place
            )
        elif pair in outcome.rewritten:
            headline = f"{name} is rewritten or gone, and its old version fails now"
            yield Finding.review(with_failure(headline, failure), place)
        elif outcome.is_settled or pair.confirmed:
            broken.add(pair.id)
            yield Finding.reject(with_failure(f"{name} passed before, and fails now", failure), place)
        else:
            headline = f"{name} passed before, and failed now, with no time to rule out chance"
            yield Finding.review(with_failure(headline, failure), place)
    evidence.broken[:] = sorted(broken)
    if not outcome.is_complete:
        raise CannotLook
