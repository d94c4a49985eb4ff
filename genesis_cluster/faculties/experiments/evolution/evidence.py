"""A sequential sign test, which stays valid however often it is looked at.

Only pairs in which exactly one arm succeeds count. If the variant is no better, it wins each with a chance of
at most a half. The evidence is the wealth of a gambler who bets that it is better, and by Ville's inequality
that ever reaches 1/ALPHA with a chance of at most ALPHA.
"""

from genesis_cluster.v1.evolution_pb2 import Variant

ALPHA = 0.05
LEAST_PAIRS = 25
MOST_PAIRS = 200
# The stake is spread over these chances of a win.
CHANCES = (0.62, 0.7, 0.78, 0.9)
HOPELESS = 0.05


def evidence(wins: int, losses: int) -> float:
    return sum((2 * chance) ** wins * (2 - 2 * chance) ** losses for chance in CHANCES) / len(CHANCES)


def decide(pairs: int, wins: int, losses: int, available: int) -> Variant.Fate.ValueType:
    if pairs >= LEAST_PAIRS:
        if evidence(wins, losses) >= 1 / ALPHA:
            return Variant.FATE_PROMOTED
        best_case = evidence(wins + min(available, MOST_PAIRS) - pairs, losses)
        if evidence(wins, losses) < HOPELESS or best_case < 1 / ALPHA:
            return Variant.FATE_NO_BETTER
    return Variant.FATE_TESTING
