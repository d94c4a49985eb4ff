"""What a project's outcomes add up to. The same outcomes always give the same insights, under the same ids.

Episodes get tags; episodes that share a failure and a file make a pattern; patterns that share a failure
and a cure make a principle. Failures make lessons, and repeated successes procedures.
"""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from genesis_cluster.base import stages
from genesis_cluster.base.enums import enum_name
from genesis_cluster.base.ids import episode_id
from genesis_cluster.base.project_names import MAX_NAME_BYTES
from genesis_cluster.core.planning.schedule import SCHEMA, SEARCH
from genesis_cluster.faculties.learning.expectation.outcomes import succeeded
from genesis_cluster.faculties.memory.admission import DREAM, tag_of
from genesis_cluster.stored.learning_pb2 import Outcome
from genesis_cluster.v1.dream_pb2 import Stage
from genesis_cluster.v1.memory_pb2 import Kind, Memory, Relation

K = TypeVar("K")
T = TypeVar("T")

REPEATED = 2
MOST_EVIDENCE = 20


@dataclass(frozen=True)
class Insight:
    kind: Kind.ValueType
    subject: tuple[str, ...]
    text: str
    evidence: Sequence[str]
    """The ids of the memories that support it."""
    opposing: int = 0

    @property
    def id(self) -> str:
        return f"dream-{hashlib.sha256(repr((self.kind, self.subject)).encode()).hexdigest()[:12]}"

    @property
    def stage(self) -> Stage.ValueType:
        return stages.stage(len(self.evidence), self.opposing)

    def memory(self) -> Memory:
        memory = Memory(id=self.id, text=self.text, kind=self.kind, source=DREAM)
        memory.tags.append(enum_name(Stage, self.stage))
        memory.confidence = stages.confidence(len(self.evidence), self.opposing)
        for other in self.evidence[-MOST_EVIDENCE:]:
            memory.links.add(id=other, relation=Relation.RELATION_DERIVED_FROM)
        return memory


def tags_of(outcome: Outcome) -> list[str]:
    family = outcome.kind if outcome.proposer == SEARCH else ""
    tags = (outcome.situation.failure, _file(outcome), family, "undone" * outcome.undone)
    return sorted({tag_of(tag) for tag in tags if 0 < len(tag.encode()) < MAX_NAME_BYTES // 2})


def insights_from(outcomes: Sequence[Outcome], schemas: Mapping[str, str]) -> list[Insight]:
    """Evidence comes before what rests on it. `schemas` has each schema's rules in words."""
    cures = {each.goal: _cure(each, schemas) for each in outcomes if succeeded(each)}
    places = _grouped((each for each in outcomes if _file(each)), lambda o: (o.situation.failure, _file(o)))
    repeated = {place: group for place, group in places.items() if len(group) >= REPEATED}
    patterns = {place: _pattern(*place, group, cures) for place, group in repeated.items()}
    return [
        *patterns.values(),
        *_principles({patterns[place].id: group for place, group in repeated.items()}, cures),
        *_lessons(places, cures),
        *_procedures(outcomes, cures),
    ]


def _pattern(failure: str, file: str, group: Sequence[Outcome], cures: Mapping[str, str]) -> Insight:
    text = (
        f"{failure} has led to {file} in {len(group)} goals; a patch was kept in {sum(map(_lasted, group))}."
    )
    if cure := _usual_cure(group, cures):
        text += f" Most often the fix was {cure}."
    return Insight(Kind.KIND_PATTERN, (failure, file), text, _episodes(group))


def _principles(patterns: Mapping[str, Sequence[Outcome]], cures: Mapping[str, str]) -> Iterator[Insight]:
    for failure, ids in _grouped(patterns, lambda name: patterns[name][0].situation.failure).items():
        for cure, agreeing in _grouped(ids, lambda name: _usual_cure(patterns[name], cures)).items():
            if cure and len(agreeing) >= REPEATED:
                where = f"in {len(agreeing)} of the {len(ids)} files where it recurs"
                text = f"For {failure} in this project, try {cure} first: that is the usual fix {where}."
                yield Insight(Kind.KIND_PRINCIPLE, (failure, cure), text, agreeing, len(ids) - len(agreeing))


def _lessons(
    places: Mapping[tuple[str, str], Sequence[Outcome]], cures: Mapping[str, str]
) -> Iterator[Insight]:
    """A success before the first failure says nothing against a lesson."""
    for (failure, file), group in places.items():
        if failed := [each for each in group if not succeeded(each)]:
            since = group[group.index(failed[0]) :]
            solved = [each for each in since if _lasted(each)]
            tried = (
                ", ".join(sorted({effort.proposer for each in failed for effort in each.efforts}))
                or "no search"
            )
            text = f"{failure} in {file} went unsolved in {len(failed)} of {len(since)} goals ({tried})."
            text += (
                f" What worked later was {cures[solved[-1].goal]}."
                if solved
                else " Expect more than a small edit."
            )
            yield Insight(Kind.KIND_LESSON, (failure, file), text, _episodes(failed), len(solved))
        for cure, same in _grouped(filter(succeeded, group), lambda each: cures[each.goal]).items():
            if undone := [each for each in same if each.undone]:
                text = f"For {failure} in {file}, {cure} passed the tests, but the user took it back."
                yield Insight(
                    Kind.KIND_LESSON, (failure, file, cure), text, _episodes(undone), len(same) - len(undone)
                )


def _procedures(outcomes: Sequence[Outcome], cures: Mapping[str, str]) -> Iterator[Insight]:
    groups = _grouped(filter(succeeded, outcomes), lambda each: (each.situation.failure, cures[each.goal]))
    for (failure, cure), group in groups.items():
        if len(kept := list(filter(_lasted, group))) >= REPEATED:
            files = ", ".join(list(dict.fromkeys(map(_file, reversed(kept))))[:3])
            text = f"To fix {failure}, use {cure}. That held in {len(kept)} of {len(group)} goals: {files}."
            yield Insight(Kind.KIND_PROCEDURE, (failure, cure), text, _episodes(kept), len(group) - len(kept))


def _cure(outcome: Outcome, schemas: Mapping[str, str]) -> str:
    if outcome.proposer == SCHEMA:
        return f"the rewrite {schemas.get(outcome.kind, outcome.kind)}"
    if outcome.proposer == SEARCH:
        return f'a small edit of the kind "{outcome.kind.replace("_", " ")}"'
    return f"a patch by the model ({outcome.proposer})"


def _usual_cure(group: Sequence[Outcome], cures: Mapping[str, str]) -> str:
    counts = Counter(cures[each.goal] for each in group if _lasted(each))
    return max(counts, key=counts.__getitem__, default="")


def _lasted(outcome: Outcome) -> bool:
    return succeeded(outcome) and not outcome.undone


def _file(outcome: Outcome) -> str:
    return outcome.patched or outcome.situation.file


def _episodes(outcomes: Iterable[Outcome]) -> list[str]:
    return [episode_id(outcome.goal) for outcome in outcomes]


def _grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups: dict[K, list[T]] = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups
