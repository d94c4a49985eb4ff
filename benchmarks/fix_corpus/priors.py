"""How much likelier than its hand-set prior each family turns out to be, and how well priors rank."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import median

from benchmarks.fix_corpus.replay import Offer

Replays = Sequence[Sequence[Offer]]

# The hand-set prior counts as this many fixes.
SMOOTHING = 2
# A replay has no failure to show these.
NEED_CLUES = {
    "correct_unknown_name",
    "add_import",
    "use_bound_variable",
    "initialise_variable",
    "initialise_attribute",
    "use_expected_value",
    "add_return",
    "return_early",
    "default_value",
    "convert",
}


def naturally(replays: Replays) -> Replays:
    """With naturalness in each weight, as the search has it."""
    return [[o._replace(weight=o.weight * o.naturalness) for o in offers] for offers in replays]


def factors(corpora: Sequence[Replays], priors: Mapping[str, float]) -> dict[str, float]:
    """Fixes that a family made, over those that its share of the offered weight promised."""
    made: dict[str, float] = defaultdict(float)
    promised: dict[str, float] = defaultdict(float)
    for replays in corpora:
        offered: dict[str, float] = defaultdict(float)
        hits = 0
        for offers in replays:
            right = {offer.family for offer in offers if offer.is_fix}
            hits += bool(right)
            for family in right:
                made[family] += 1 / len(right)
            for offer in offers:
                offered[offer.family] += priors[offer.family] * offer.weight
        for family, weight in offered.items():
            promised[family] += hits * weight / sum(offered.values())
    return {
        family: round((made[family] + SMOOTHING) / (promised[family] + SMOOTHING), 2)
        for family in sorted(priors.keys() - NEED_CLUES)
    }


def rank(offers: Sequence[Offer], priors: Mapping[str, float]) -> float | None:
    """The fix's place among the distinct edits, in the middle of those that tie with it."""
    best: dict[int, float] = defaultdict(float)
    for offer in offers:
        best[offer.edit] = max(best[offer.edit], priors.get(offer.family, 0) * offer.weight)
    if not (own := max((best[offer.edit] for offer in offers if offer.is_fix), default=0)):
        return None
    return sum(other > own for other in best.values()) + (list(best.values()).count(own) + 1) / 2


def summary(replays: Replays, priors: Mapping[str, float]) -> str:
    ranks = [found for offers in replays if (found := rank(offers, priors))]
    counts = [len(ranks), *(sum(found <= top for found in ranks) for top in (10, 100))]
    shares = " | ".join(f"{count} ({count / len(replays):.1%})" for count in counts)
    sizes = [len({offer.edit for offer in offers if offer.family in priors}) for offers in replays if offers]
    return f"{len(replays)} | {shares} | {median(ranks or [0]):g} | {median(sizes):g}"
