"""The instance's recent work in a paragraph, for chat's prompt."""

from collections import Counter
from collections.abc import Iterator, Sequence

from genesis_cluster.base.token_counts import estimate_tokens
from genesis_cluster.core.planning.schedule import SCHEMA, SEARCH
from genesis_cluster.faculties.mind.temperament.gauges import APPLIED, SOLVED, UNDONE, UNSOLVED
from genesis_cluster.faculties.mind.temperament.roles import AILING
from genesis_cluster.stored.temperament_pb2 import Impression
from genesis_cluster.v1.temperament_pb2 import Temperament

MOST_TOKENS = 200
NAMES = 3
_MEANS = {SCHEMA: "a learned schema", SEARCH: "edit search"}


def narrate(past: Sequence[Impression], temperament: Temperament, now: float) -> str:
    """Whole sentences, the most telling first, for as long as they fit."""
    told: list[str] = []
    for sentence in _sentences(past, temperament, now):
        if estimate_tokens(" ".join([*told, sentence])) <= MOST_TOKENS:
            told.append(sentence)
    return " ".join(told)


def _sentences(past: Sequence[Impression], temperament: Temperament, now: float) -> Iterator[str]:
    searches = [each for each in past if each.kind in (SOLVED, UNSOLVED)]
    kinds = Counter(each.kind for each in past)
    if len(searches) > 1:
        projects = [name for name, _ in Counter(each.project for each in searches).most_common(NAMES)]
        yield f"I solved {kinds[SOLVED]} of my last {len(searches)} goals, mostly in {', '.join(projects)}."
    elif not searches:
        yield "I have no finished search for a patch on record."
    if means := Counter(_means_of(each) for each in searches if each.kind == SOLVED):
        yield f"Patches came from {', '.join(f'{name} ({count})' for name, count in means.most_common())}."
    if kinds[APPLIED] or kinds[UNDONE]:
        yield f"The user kept {kinds[APPLIED]} and undid {kinds[UNDONE]}."
    if ailing := [vital.name for vital in temperament.vitals if vital.value < AILING]:
        yield f"These vitals are low: {', '.join(ailing)}."
    if subjects := [each.subject for each in temperament.quarantined[:NAMES]]:
        yield f"I have quarantined {', '.join(subjects)}."
    for each in reversed(searches[-2 * NAMES :]):
        what = f'"{each.title}"' if each.title else "failing tests"
        end = f"solved with {_means_of(each)}" if each.kind == SOLVED else "unsolved"
        yield f"Goal {each.goal[:6]}, {_ago(now - each.time)}, {what} in {each.project}: {end}."


def _means_of(impression: Impression) -> str:
    return _MEANS.get(impression.proposer, "a model")


def _ago(seconds: float) -> str:
    for unit, length in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds // length:.0f} {unit} ago"
    return "just now"
