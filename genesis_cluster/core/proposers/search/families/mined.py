"""What each hand-set prior is multiplied by. Written by `benchmarks.fix_corpus --write`."""

FACTORS: dict[str, float] = {}
