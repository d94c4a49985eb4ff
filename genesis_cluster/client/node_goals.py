"""What a client asks about goals, answered by the node."""

import os
from collections.abc import Iterator

from genesis_cluster.base.ids import new_id
from genesis_cluster.client.connection import Connection, Services
from genesis_cluster.client.upload import Upload
from genesis_cluster.core.models.choice import api_keys, key_names
from genesis_cluster.v1 import planner_pb2 as pb
from genesis_cluster.v1.evaluator_pb2 import HoldTestsRequest
from genesis_cluster.v1.goal_pb2 import Goal, GoalSpec
from genesis_cluster.v1.workspace_pb2 import Changes


class NodeGoals:
    def __init__(self, node: Connection) -> None:
        self._node = node

    def submit(self, spec: GoalSpec, upload: Upload) -> Goal:
        # With an id of our own, sending the goal again after a lost answer cannot start it twice.
        request = pb.SubmitGoalRequest(
            id=new_id(), spec=spec, api_keys=api_keys(key_names(spec.models), os.environ)
        )

        def send(node: Services) -> Goal:
            if upload.hidden_tests and not request.spec.hidden_tests:
                tests = HoldTestsRequest(files=upload.hidden_tests)
                request.spec.hidden_tests = node.evaluator.HoldTests(tests, metadata=node.token).handle
            return node.planner.SubmitGoal(request, metadata=node.token)

        return self._node.call(send)

    def get(self, goal_id: str) -> Goal:
        return self._node.ask(lambda node: node.planner.GetGoal, pb.GetGoalRequest(id=goal_id))

    def page(self, request: pb.ListGoalsRequest) -> pb.ListGoalsResponse:
        return self._node.ask(lambda node: node.planner.ListGoals, request)

    def journal(self, goal_id: str) -> list[pb.JournalLine]:
        return list(
            self._node.ask(lambda node: node.planner.GetJournal, pb.GetJournalRequest(id=goal_id)).lines
        )

    def changes(self, goal_id: str) -> Changes:
        return self._node.ask(lambda node: node.planner.GetChanges, pb.GetChangesRequest(id=goal_id))

    def watch(self, goal_id: str) -> Iterator[Goal]:
        def updates(node: Services) -> Iterator[Goal]:
            for goal in node.planner.WatchGoal(pb.WatchGoalRequest(id=goal_id), metadata=node.token):
                keys = api_keys(goal.missing_keys, os.environ)
                if keys and len(keys) == len(goal.missing_keys):
                    node.planner.SupplyKeys(
                        pb.SupplyKeysRequest(id=goal.id, api_keys=keys), metadata=node.token
                    )
                else:
                    yield goal

        return self._node.stream(updates)

    def cancel(self, goal_id: str) -> Goal:
        return self._node.ask(lambda node: node.planner.CancelGoal, pb.CancelGoalRequest(id=goal_id))

    def report_use(self, goal: Goal, undone: bool) -> str:
        """Returns the schema that this counted for or against, if any."""
        request = pb.ReportUseRequest(id=goal.id, undone=undone)
        return self._node.ask(lambda node: node.planner.ReportUse, request).schema
