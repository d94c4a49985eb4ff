"""When a proposer succeeds or gives up, as chances for each stretch of its own time.

A proposer that was cut short still shows that it had not succeeded by then. Estimates start from a guess,
and are drawn in turn towards other kinds of failure, this kind elsewhere, and this kind in this project.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from random import Random

from genesis_cluster.core.planning import schedule
from genesis_cluster.stored.learning_pb2 import Effort, Outcome, Situation

STRETCHES = list(pairwise([0, *(2**power for power in range(-1, 13))]))
"""From half a second to over an hour, each as long as all before it."""
# How many goals the estimate of the level above counts as.
TRUST = 3
# For each proposer: the seconds before which it has no answer, then its chances of success and of giving up.
GUESSES = {
    schedule.SCHEMA: (0, 0.3, 0.5),
    schedule.SEARCH: (0, 0.12, 0.08),
    schedule.REWRITE: (4, 0.12, 0.1),
    schedule.AGENT: (16, 0.12, 0.1),
}
GUESSED_TOKENS_A_SECOND = 30


@dataclass(frozen=True)
class Hazards:
    chances: Sequence[tuple[float, float]]
    """For each stretch, given that it is reached: of succeeding in it, and of giving up in it."""
    tokens_a_second: float

    def draw(self, random: Random) -> tuple[float, bool]:
        """How long the proposer works, and whether it ends with a patch."""
        for (start, end), (success, giving_up) in zip(STRETCHES, self.chances, strict=True):
            if (roll := random.random()) < success + giving_up:
                return random.uniform(start, end), roll < success
        return math.inf, False


def hazards_of(
    proposer: str, model: str, situation: Situation, project: str, outcomes: Sequence[Outcome]
) -> Hazards:
    role = proposer.removesuffix(schedule.LARGER)
    levels: tuple[list[Effort], ...] = ([], [], [])
    for outcome in outcomes:
        # Whether a schema works depends on how well it matches, far more than on the failure.
        trait = "familiar" if role == schedule.SCHEMA else "failure"
        alike = getattr(outcome.situation, trait) == getattr(situation, trait)
        levels[alike * (1 + (outcome.project == project))].extend(
            effort
            for effort in outcome.efforts
            if (effort.proposer.removesuffix(schedule.LARGER), effort.model) == (role, model)
        )
    silent, *guess = GUESSES.get(role, GUESSES[schedule.REWRITE if model else schedule.SEARCH])
    chances = []
    for start, end in STRETCHES:
        success, giving_up = guess if end > silent else (0.01, 0.01)
        for efforts in levels:
            reached = [effort for effort in efforts if effort.seconds > start]
            ended = [effort for effort in reached if effort.seconds <= end]
            cut_short = sum((end - e.seconds) / (end - start) for e in ended if not (e.solved or e.spent))
            at_risk = len(reached) - cut_short + TRUST
            success = (sum(effort.solved for effort in ended) + TRUST * success) / at_risk
            giving_up = (sum(effort.spent for effort in ended) + TRUST * giving_up) / at_risk
        chances.append((success, giving_up))
    every = [effort for efforts in levels for effort in efforts]
    tokens = sum(effort.tokens for effort in every) + (GUESSED_TOKENS_A_SECOND if model else 0)
    return Hazards(chances, tokens / (sum(effort.seconds for effort in every) + 1))
