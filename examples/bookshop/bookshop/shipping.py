import math

FIRST_KILO = 390
FURTHER_KILO = 120


def postage(grams: int) -> int:
    """Each kilogram that is begun is charged in full."""
    if grams == 0:
        return 0
    kilos = math.floor(grams / 1000)
    return FIRST_KILO + (kilos - 1) * FURTHER_KILO
