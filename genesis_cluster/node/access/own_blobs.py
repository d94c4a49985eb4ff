"""All projects' files are in one store, by digest. A limited token finds there only what it has sent."""

from collections.abc import Iterable, Iterator
from typing import Any

from genesis_cluster.core.planning.records import snapshots_in
from genesis_cluster.core.workspace.snapshot import digest
from genesis_cluster.errors import InputError
from genesis_cluster.node.access.caller import Caller, Proceed
from genesis_cluster.v1 import planner_pb2 as pb
from genesis_cluster.v1.goal_pb2 import GoalSpec
from genesis_cluster.v1.sandbox_pb2 import RunRequest
from genesis_cluster.v1.workspace_pb2 import Snapshot


def find_missing(caller: Caller, request: pb.FindMissingBlobsRequest, proceed: Proceed) -> Any:
    missing = {*caller.node.uploads.not_sent(caller.token_hash, request.digests), *proceed(request).digests}
    return pb.FindMissingBlobsResponse(digests=[each for each in request.digests if each in missing])


def put(caller: Caller, requests: Iterator[pb.PutBlobsRequest], proceed: Proceed) -> Any:
    def noted() -> Iterator[pb.PutBlobsRequest]:
        for request in requests:
            caller.node.uploads.add(caller.token_hash, map(digest, request.contents))
            yield request

    return proceed(noted())


def revise(caller: Caller, request: pb.ReviseSnapshotRequest, proceed: Proceed) -> Any:
    _require_snapshots(caller, [request.base])
    _require(caller, (file.digest for file in request.changed))
    response = proceed(request)
    caller.node.uploads.add(caller.token_hash, [response.snapshot])
    return response


def run(caller: Caller, request: RunRequest, proceed: Proceed) -> Any:
    _require_snapshots(caller, snapshots_in(request.workspace))
    return proceed(request)


def require_for_goal(caller: Caller, spec: GoalSpec) -> None:
    _require_snapshots(caller, [*snapshots_in(spec.workspace), *filter(None, [spec.head])])
    _require(caller, filter(None, [spec.history]))


def _require_snapshots(caller: Caller, snapshots: list[str]) -> None:
    _require(caller, snapshots)
    for name in snapshots:
        _require(caller, (file.digest for file in caller.node.records.load(Snapshot, name).files))


def _require(caller: Caller, digests: Iterable[str]) -> None:
    if missing := caller.node.uploads.not_sent(caller.token_hash, digests):
        raise InputError(
            "missing_blob",
            f"this token has not sent blob {missing[0][:64]!r}\nSend it with PlannerService/PutBlobs.",
        )
