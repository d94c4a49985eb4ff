"""Which edit families have worked more often than the search expected of them."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from genesis_cluster.core.planning.schedule import SEARCH
from genesis_cluster.faculties.learning.expectation.asking import tilt
from genesis_cluster.stored.learning_pb2 import Outcome, Priors
from genesis_cluster.v1.goal_pb2 import Status


def priors_from(outcomes: Iterable[Outcome]) -> Priors:
    """A goal that the search won was expected to go to each family in proportion to what was tried of it."""
    wins = Counter[str]()
    expected: dict[str, float] = defaultdict(float)
    for outcome in outcomes:
        if outcome.proposer == SEARCH and outcome.status == Status.STATUS_VERIFIED and not outcome.undone:
            wins[outcome.kind] += 1
            total = sum(sorted(outcome.exposure.values())) or 1
            for family, likelihood in outcome.exposure.items():
                expected[family] += likelihood / total
    tilts = {family: round(tilt(wins[family], share), 2) for family, share in expected.items()}
    return Priors(families={family: factor for family, factor in tilts.items() if factor != 1})
