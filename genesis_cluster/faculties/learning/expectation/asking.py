"""Which prompts and which temperature have worked with a model."""

import math
from collections.abc import Iterable, Sequence

from genesis_cluster.core.proposers.rewrite.rotation import Style
from genesis_cluster.stored.learning_pb2 import Outcome
from genesis_cluster.v1.dream_pb2 import Asking

STYLES = [style.name.lower() for style in Style]
MOST_TILT = 3
# How many successes the assumption that all are alike counts as.
TRUST = 2
TEMPERATURE_STEP = 0.3
CALLS_BEFORE_EXPLORING = 30


def tally(outcomes: Iterable[Outcome]) -> list[Asking]:
    totals: dict[tuple[str, str, float], Asking] = {}
    for asking in (asking for outcome in outcomes for asking in outcome.askings if asking.prompt):
        key = asking.model, asking.prompt, asking.temperature
        total = totals.setdefault(key, Asking(model=key[0], prompt=key[1], temperature=key[2]))
        total.calls += asking.calls
        total.successes += asking.successes
    return [totals[key] for key in sorted(totals)]


def tilt(successes: float, expected: float) -> float:
    """How much more often than expected something worked, held near 1 while the counts are small."""
    return min(max((successes + TRUST) / (expected + TRUST), 1 / MOST_TILT), MOST_TILT)


def prompt_weights(askings: Sequence[Asking], model: str) -> dict[str, float]:
    own = [each for each in askings if each.model == model and each.prompt in STYLES]
    calls, successes = _counts(own)
    by_style = {style: _counts(each for each in own if each.prompt == style) for style in STYLES}
    return {style: tilt(won, asked * successes / calls) for style, (asked, won) in by_style.items() if asked}


def temperature(askings: Sequence[Asking], model: str, usual: float) -> float:
    """The usual one or a neighbour, whichever could plausibly be best. So each is tried until it is known."""
    sampled = [each for each in askings if each.model == model and each.prompt in STYLES and each.temperature]
    calls, successes = _counts(sampled)
    if calls < CALLS_BEFORE_EXPLORING or not successes:
        return usual

    def hope(value: float) -> float:
        asked, won = _counts(each for each in sampled if math.isclose(each.temperature, value))
        return (won + TRUST + math.sqrt(won + TRUST)) / (asked * successes / calls + TRUST)

    near = (round(usual + step, 2) for step in (0, -TEMPERATURE_STEP, TEMPERATURE_STEP))
    return max((value for value in near if 0 < value <= 1), key=hope)


def _counts(askings: Iterable[Asking]) -> tuple[int, int]:
    listed = list(askings)
    return sum(each.calls for each in listed), sum(each.successes for each in listed)
