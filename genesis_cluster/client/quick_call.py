"""One question to a node that is already running, for callers that cannot wait for `Client` to load."""

import os

from genesis_cluster.base.callers import is_named_token
from genesis_cluster.base.home import Home
from genesis_cluster.errors import EnvironmentFault
from genesis_cluster.node.record import is_held, read_record, token_of
from genesis_cluster.v1.memory_pb2 import FindProjectRequest, GetCapsuleRequest, Repository

SECONDS = 60


def capsule_if_running(home: Home, repository: Repository | None, query: str) -> str | None:
    """None if it takes a `Client`: to start or replace the node, or to settle the repository's project."""
    if not ((record := read_record(home)) and record.address and is_held(home)):
        return None
    import grpc

    from genesis_cluster.v1.memory_pb2_grpc import MemoryServiceStub

    request = GetCapsuleRequest(query=query)
    secret = os.environ.get("GENESIS_TOKEN", "").strip()
    token = (("authorization", f"Bearer {secret if is_named_token(secret) else token_of(home)}"),)
    with grpc.insecure_channel(record.address, [("grpc.enable_http_proxy", 0)]) as channel:
        memory = MemoryServiceStub(channel)
        try:
            if repository is not None:
                found = memory.FindProject(FindProjectRequest(repository=repository), SECONDS, token)
                if found.unassigned:
                    return None
                request.project = found.project
            return memory.GetCapsule(request, SECONDS, token).text
        except grpc.RpcError as error:
            if error.code() == grpc.StatusCode.UNIMPLEMENTED:
                # The node is from before an upgrade.
                return None
            raise EnvironmentFault(
                "no_capsule", f"the node gave no capsule: {error.details()}\nSee {home.log}."
            ) from None
