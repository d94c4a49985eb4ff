"""Schemas, experiments, the learning curve and dreams."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from statistics import fmean, median

from genesis_cluster.base.enums import enum_name
from genesis_cluster.errors import InputError
from genesis_cluster.frontends.cli.output import document_of
from genesis_cluster.frontends.dashboard.api.memory import excerpt
from genesis_cluster.frontends.dashboard.calls import Area, Document, changes
from genesis_cluster.frontends.dashboard.history import Brief
from genesis_cluster.frontends.dashboard.paging import Cursor, page_of
from genesis_cluster.v1.dream_pb2 import Calibration, Dream, ListSchemasRequest, Schema
from genesis_cluster.v1.experiment_pb2 import Experiment, Strategy
from genesis_cluster.v1.goal_pb2 import Status

CURVE_POINTS = 20
SMALLEST_GROUP = 2
DREAMS = 10
SOLVED = ("verified", "needs_review")
# Conclusions first, and tidying last.
CHANGES = ("principles", "procedures", "lessons", "patterns", "retired", "merged", "faded", "tagged")


def curve_of(goals: Sequence[Brief]) -> list[Document]:
    """Searches that ran their course, oldest first, in groups of about equal size."""
    searches = [goal for goal in reversed(goals) if goal.searched]
    count = min(math.ceil(len(searches) / SMALLEST_GROUP), CURVE_POINTS)
    ends = [len(searches) * (number + 1) // count for number in range(count)]
    return [
        {
            "goals": end,
            "solved": fmean(goal.standing in SOLVED for goal in searches[start:end]),
            "by_schema": fmean(goal.standing in SOLVED and goal.by_schema for goal in searches[start:end]),
            "candidates": median(goal.candidates for goal in searches[start:end]),
        }
        for start, end in zip([0, *ends], ends, strict=False)
    ]


def learned_in(dream: Dream, text_of: Callable[[str, str], str | None]) -> list[Document]:
    """Each kind of change to memory, with those of its memories that have not been forgotten since."""

    def memories(change: str) -> list[Document]:
        named = dict.fromkeys((each.project, each.id) for each in dream.memories if each.change == change)
        return [
            {"project": project, "id": memory_id, "text": text}
            for project, memory_id in named
            if (text := text_of(project, memory_id))
        ]

    return [
        {"change": change, "count": dream.changes[change], "memories": memories(change)}
        for change in CHANGES
        if change in dream.changes
    ]


class Learning(Area):
    def curve(self) -> list[Document]:
        return curve_of(self.context.history.all())

    def calibration(self) -> Calibration:
        return self.client.learning.progress().calibration

    def experiments(self, after: Cursor = "") -> Document:
        experiments, following = page_of(lambda token: (self.client.experiments.all(), ""), after)
        return {"experiments": [_row(each) for each in experiments], "next": following}

    def comparison(self, baseline: str, challenger: str) -> Document:
        try:
            found = self.client.experiments.compare(baseline, challenger)
        except InputError as error:
            # The page compares the latest two unasked, so this is an answer and no error of the user's.
            if error.code != "incomparable":
                raise
            return {"incomparable": error.message}
        measures = [
            {
                "name": name,
                "baseline": measure.baseline,
                "challenger": measure.challenger,
                # One pair gives an endless interval, which JSON cannot hold.
                "difference": [each if math.isfinite(each) else None for each in measure.difference],
            }
            for name, measure in found.measures.items()
        ]
        return {"verdict": found.verdict, "pairs": found.pairs, "tasks": found.tasks, "measures": measures}

    def dreams(self) -> list[Document]:
        """The latest, and those before it that changed something. Their memories are as they are now."""

        @cache
        def text_of(project: str, memory_id: str) -> str | None:
            try:
                return excerpt(self.client.memory(project).get(memory_id).text)
            except InputError:
                return None

        dreams = self.client.learning.dreams()
        shown = [*dreams[:1], *(each for each in dreams[1:] if each.changes)][:DREAMS]
        return [document_of(dream) | {"learned": learned_in(dream, text_of)} for dream in shown]

    def schemas(self, after: Cursor = "") -> Document:
        def fetch(token: str) -> tuple[Sequence[Schema], str]:
            request = ListSchemasRequest(page_token=token)
            page = self.client.connection.ask(lambda node: node.dream.ListSchemas, request)
            return page.schemas, page.next_page_token

        schemas, following = page_of(fetch, after)
        return {"schemas": schemas, "next": following}

    @changes
    def dream(self) -> None:
        self.client.learning.dream()

    @changes
    def retire(self, id: str, restore: bool = False) -> None:
        self.client.learning.retire(id, restore=restore)


def _row(experiment: Experiment) -> Document:
    return {
        "id": experiment.id,
        "name": experiment.spec.name,
        "created": experiment.created.ToJsonString(),
        "strategy": enum_name(Strategy, experiment.spec.strategy),
        "standing": enum_name(Status, experiment.status) if experiment.status else "running",
        "solved": experiment.solved,
    }
