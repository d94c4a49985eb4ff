"""Paired differences, with 95% intervals."""

import math
from collections.abc import Sequence
from typing import NamedTuple

# Student's t at 97.5%, for 1 to 5 degrees of freedom. Beyond that, two terms of its series are within 1%.
_SMALL_T = (12.706, 4.303, 3.182, 2.776, 2.571)
_Z = 1.96


class Interval(NamedTuple):
    mean: float
    low: float
    high: float


def paired(differences: Sequence[float], *, share: bool = False) -> Interval:
    """With `share`, each difference lies between -1 and 1.

    Then half a pair is added at each extreme, so that a few pairs that happen to agree prove nothing.
    """
    count = len(differences)
    mean = sum(differences) / count
    weight, squares = count + share, sum(each**2 for each in differences) + share
    if weight < 2:
        return Interval(mean, -math.inf, math.inf)
    centre = sum(differences) / weight
    variance = max(0, squares - weight * centre**2) / (weight - 1)
    reach = _t(weight - 1) * math.sqrt(variance / weight)
    low, high = min(mean, centre - reach), max(mean, centre + reach)
    return Interval(mean, max(low, -1), min(high, 1)) if share else Interval(mean, low, high)


def _t(freedom: int) -> float:
    if freedom <= len(_SMALL_T):
        return _SMALL_T[freedom - 1]
    return _Z + (_Z**3 + _Z) / (4 * freedom) + (5 * _Z**5 + 16 * _Z**3 + 3 * _Z) / (96 * freedom**2)
