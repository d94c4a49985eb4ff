"""Whether expectations beat the plainest guess: that a goal will go as goals have so far."""

import math
import statistics
from collections import defaultdict
from collections.abc import Sequence

from genesis_cluster.base.stages import confidence
from genesis_cluster.faculties.learning.expectation.outcomes import succeeded
from genesis_cluster.stored.learning_pb2 import Outcome
from genesis_cluster.v1.dream_pb2 import Calibration

BINS = 5


def calibrate(outcomes: Sequence[Outcome]) -> Calibration:
    """`outcomes` are oldest first. Both guesses at a goal use only the goals before it."""
    if not outcomes:
        return Calibration()
    result, successes = Calibration(goals=len(outcomes)), 0
    bins: dict[int, list[tuple[float, bool]]] = defaultdict(list)
    for seen, outcome in enumerate(outcomes):
        expected, success = outcome.expectation.chosen.success, succeeded(outcome)
        result.brier += (expected - success) ** 2 / len(outcomes)
        result.base_brier += (confidence(successes, seen - successes) - success) ** 2 / len(outcomes)
        bins[min(int(expected * BINS), BINS - 1)].append((expected, success))
        successes += success
    result.base_rate = successes / len(outcomes)
    for _, pairs in sorted(bins.items()):
        expected, observed = map(statistics.fmean, zip(*pairs, strict=True))
        result.bins.add(expected=expected, observed=observed, goals=len(pairs))
    ratios = (max(each.expectation.chosen.seconds, 0.01) / max(each.usage.seconds, 0.01) for each in outcomes)
    result.seconds_factor = math.exp(statistics.median(abs(math.log(ratio)) for ratio in ratios))
    return result
