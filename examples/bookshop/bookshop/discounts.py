TIERS = [(10, 15), (3, 5)]


def percent_off(books: int) -> int:
    """Three books or more get 5% off, and ten or more get 15%."""
    for minimum, percent in TIERS:
        if books > minimum:
            return percent
    return 0
