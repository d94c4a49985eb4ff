"""Schemas, experiments, the learning curve and dreams."""

import math
from collections.abc import Sequence
from statistics import fmean, median

from genesis_cluster.base.enums import enum_name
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


class Learning(Area):
    def curve(self) -> list[Document]:
        return curve_of(self.context.history.all())

    def calibration(self) -> Calibration:
        return self.client.learning.progress().calibration

    def experiments(self, after: Cursor = "") -> Document:
        experiments, following = page_of(lambda token: (self.client.experiments.all(), ""), after)
        return {"experiments": [_row(each) for each in experiments], "next": following}

    def comparison(self, baseline: str, challenger: str) -> Document:
        found = self.client.experiments.compare(baseline, challenger)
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

    def dreams(self) -> list[Dream]:
        return self.client.learning.dreams()[:DREAMS]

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
