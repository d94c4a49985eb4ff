from collections.abc import Iterator
from copy import deepcopy
from threading import BoundedSemaphore

from grpc import ServicerContext

from genesis_cluster.actors.node_actors import NodeActors
from genesis_cluster.base.callers import OWNER
from genesis_cluster.base.ids import new_id
from genesis_cluster.base.logs.store import Spool
from genesis_cluster.errors import PERMISSION_DENIED, EnvironmentFault, InputError
from genesis_cluster.node.rpc.call import asker
from genesis_cluster.v1 import planner_pb2 as pb
from genesis_cluster.v1.goal_pb2 import Goal, State
from genesis_cluster.v1.planner_pb2_grpc import PlannerServiceServicer
from genesis_cluster.v1.workspace_pb2 import Changes

# Each watcher occupies a thread here and one in the planner.
MAX_WATCHERS = 200
POLL_SECONDS = 0.5


class PlannerService(PlannerServiceServicer):
    def __init__(self, actors: NodeActors) -> None:
        self._planner = actors.planner
        self._spool = Spool(actors.config.home)
        self._stopping = actors.stopping
        self._watchers = BoundedSemaphore(MAX_WATCHERS)

    def FindMissingBlobs(
        self, request: pb.FindMissingBlobsRequest, context: ServicerContext
    ) -> pb.FindMissingBlobsResponse:
        return pb.FindMissingBlobsResponse(digests=self._planner.remote.missing_blobs(list(request.digests)))

    def PutBlobs(
        self, requests: Iterator[pb.PutBlobsRequest], context: ServicerContext
    ) -> pb.PutBlobsResponse:
        for request in requests:
            self._planner.remote.put_blobs(list(request.contents))
        return pb.PutBlobsResponse()

    def ReviseSnapshot(
        self, request: pb.ReviseSnapshotRequest, context: ServicerContext
    ) -> pb.ReviseSnapshotResponse:
        return pb.ReviseSnapshotResponse(snapshot=self._planner.remote.revise_snapshot(request))

    def SubmitGoal(self, request: pb.SubmitGoalRequest, context: ServicerContext) -> Goal:
        request.spec.asked_by = asker(context)
        return self._planner.remote.submit(request.id or new_id(), request.spec, dict(request.api_keys))

    def GetGoal(self, request: pb.GetGoalRequest, context: ServicerContext) -> Goal:
        return self._planner.remote.get(request.id)

    def ListGoals(self, request: pb.ListGoalsRequest, context: ServicerContext) -> pb.ListGoalsResponse:
        return self._planner.remote.page(request)

    def WatchGoal(self, request: pb.WatchGoalRequest, context: ServicerContext) -> Iterator[Goal]:
        if not self._watchers.acquire(blocking=False):
            raise EnvironmentFault(
                "too_many_watchers",
                f"{MAX_WATCHERS} clients are watching already\nUse `genesis show` instead.",
            )
        try:
            yield from self._updates(request.id, context)
        finally:
            self._watchers.release()

    def CancelGoal(self, request: pb.CancelGoalRequest, context: ServicerContext) -> Goal:
        return self._planner.remote.cancel(request.id)

    def SupplyKeys(self, request: pb.SupplyKeysRequest, context: ServicerContext) -> Goal:
        goal = self._planner.remote.get(request.id)
        if not _takes_keys_from(goal, context):
            raise InputError(
                PERMISSION_DENIED,
                f"goal {goal.id} takes API keys only from {goal.asked_by or OWNER}, who chose where they go\n"
                "Have them watch it, or cancel it.",
            )
        return self._planner.remote.supply_keys(goal.id, dict(request.api_keys))

    def GetChanges(self, request: pb.GetChangesRequest, context: ServicerContext) -> Changes:
        return self._planner.remote.changes(request.id)

    def ReportUse(self, request: pb.ReportUseRequest, context: ServicerContext) -> pb.ReportUseResponse:
        return pb.ReportUseResponse(schema=self._planner.remote.note_use(request.id, request.undone))

    def GetJournal(self, request: pb.GetJournalRequest, context: ServicerContext) -> pb.GetJournalResponse:
        return self._planner.remote.journal(request.id)

    def GetLog(self, request: pb.GetLogRequest, context: ServicerContext) -> pb.GetLogResponse:
        # Only through a goal, since the spool also has the owner's own commands.
        goal = self._planner.remote.get(request.id)
        if not (kept := goal.evidence.log and self._spool.runs(goal.evidence.log)):
            raise InputError("unknown_log", f"goal {goal.id} has no log\nThe node keeps one for a week.")
        return pb.GetLogResponse(output="".join(f"{line}\n" for _, line in self._spool.lines(kept[0])))

    def _updates(self, goal_id: str, context: ServicerContext) -> Iterator[Goal]:
        seen = -1
        while context.is_active():
            if self._stopping.is_set():
                raise EnvironmentFault(
                    "node_stopped", f"the node was stopped\n`genesis watch {goal_id}` resumes the goal."
                )
            version, goal = self._planner.remote.wait(goal_id, seen, POLL_SECONDS)
            if version > seen:
                seen = version
                if goal.missing_keys and not _takes_keys_from(goal, context):
                    # A client answers these with its own keys, unasked.
                    goal = deepcopy(goal)
                    goal.ClearField("missing_keys")
                yield goal
            if goal.state == State.STATE_DONE:
                return


def _takes_keys_from(goal: Goal, context: ServicerContext) -> bool:
    return (goal.asked_by or OWNER) == asker(context)
