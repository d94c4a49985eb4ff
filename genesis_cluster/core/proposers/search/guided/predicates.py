"""The smallest natural conditions that tell a statement's failing visits from its passing ones."""

from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import combinations, permutations

from genesis_cluster.core.proposers.search.guided.atoms import Predicate, atoms_at
from genesis_cluster.core.proposers.search.guided.study import MOST_PLACES, Mask, Place, Study
from genesis_cluster.core.proposers.search.precedence import Level

_MOST_JOINED = 10
# Of conditions that agree on every visit, each further one counts for this much of the last.
_REPEAT = 0.5


def separating(study: Study, place: Place, within: Mask, most: int) -> list[tuple[Predicate, float]]:
    """Conditions that pick failing visits out of those `within`, each with its merit, best first."""
    if not within & place.blamed:
        return []

    def merit(predicate: Predicate) -> float:
        # Where it cannot be evaluated, it would raise.
        if within & ~predicate.valid & (place.blamed | place.passing):
            return 0
        return predicate.weight * place.separation(predicate.holds & within)

    atoms = [atom for atom in _both_ways(study, place) if atom.holds & within & place.blamed]
    scored = [(each, merit(each)) for each in (*atoms, *_joined(place, atoms, within))]
    seen: Counter[Mask] = Counter()
    found = []
    for predicate, worth in sorted(scored, key=lambda each: -each[1]):
        if worth:
            found.append((predicate, worth * _REPEAT ** seen[predicate.holds & within]))
            seen[predicate.holds & within] += 1
    return sorted(found, key=lambda each: -each[1])[:most]


def _joined(place: Place, atoms: list[Predicate], within: Mask) -> Iterator[Predicate]:
    passing = place.passing & within
    ranked = sorted(atoms, key=lambda atom: -atom.weight)
    covering = [atom for atom in ranked if all(atom.holds & mask for mask in place.failing)]
    too_wide = [atom for atom in covering if passing & (atom.holds | ~atom.valid) and passing & ~atom.holds]
    for a, b in permutations(too_wide[:_MOST_JOINED], 2):
        protects = within & ~b.valid
        if not a.holds & b.holds & passing and (protects or too_wide.index(a) < too_wide.index(b)):
            valid = a.valid & (b.valid | ~a.holds)
            text, opposite = f"{a.text} and {b.text}", f"{a.opposite} or {b.opposite}"
            yield Predicate(
                text, opposite, a.holds & b.holds, valid, 0.4 * a.weight * b.weight, a.term, Level.OR
            )
    too_narrow = [atom for atom in ranked if not atom.holds & passing and atom not in covering]
    for a, b in combinations(too_narrow[:_MOST_JOINED], 2):
        if all((a.holds | b.holds) & mask for mask in place.failing):
            valid, weight = a.valid & (b.valid | a.holds), 0.7 * min(a.weight, b.weight)
            text, opposite = f"{a.text} or {b.text}", f"{a.opposite} and {b.opposite}"
            yield Predicate(text, opposite, a.holds | b.holds, valid, weight, a.term, Level.OR)


@lru_cache(maxsize=MOST_PLACES)
def _both_ways(study: Study, place: Place) -> list[Predicate]:
    return [each for atom in atoms_at(study, place) for each in (atom, atom.negated())]
