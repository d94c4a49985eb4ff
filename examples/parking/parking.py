"""What a car park charges, in cents."""

import math

HOURLY = 250


def fee(minutes: int) -> int:
    if minutes < 0:
        raise ValueError("a stay cannot be negative")
    hours = math.ceil(minutes / 60)
    return hours * HOURLY
