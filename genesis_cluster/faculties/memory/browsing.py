"""Reading memories by id, in order, or by group."""

from collections.abc import Callable

from genesis_cluster.errors import InputError
from genesis_cluster.faculties.memory import listings
from genesis_cluster.faculties.memory.admission import TIME_RANGE
from genesis_cluster.faculties.memory.decay import weighed
from genesis_cluster.faculties.memory.shards import Shards
from genesis_cluster.v1 import memory_pb2 as pb

PAGE = 500
# Within the 4 MB that a gRPC client takes by default.
PAGE_BYTES = 3 << 20


class Browser:
    def __init__(self, shards: Shards, clock: Callable[[], float]) -> None:
        self._shards = shards
        self._clock = clock

    def get(self, request: pb.GetMemoryRequest) -> pb.Memory:
        return weighed(
            self._shards.require(self._shards.project(request.project), request.id).memory, self._clock()
        )

    def page(self, request: pb.ListMemoriesRequest) -> pb.ListMemoriesResponse:
        project, start = self._shards.project(request.project), b""
        prefix = project + listings.ALL
        if request.HasField("thread"):
            prefix = project + listings.THREAD + listings.hashed(request.thread)
        elif request.HasField("events_from"):
            prefix = project + listings.EVENT
            start = listings.sortable(max(request.events_from.seconds, TIME_RANGE.start))
        elif request.newest_first:
            start = b"\xff"
        try:
            after = prefix + (bytes.fromhex(request.page_token[:700]) or start)
        except ValueError:
            raise InputError("bad_request", "the page token is not one of ours\nStart without one.") from None
        if request.newest_first:
            entries = self._shards.latest(prefix, after, PAGE + 1)
        else:
            entries = self._shards.entries(prefix, after=after, limit=PAGE + 1)
        response, size, now = pb.ListMemoriesResponse(), 0, self._clock()
        for entry, record in entries:
            if len(response.memories) == PAGE or size > PAGE_BYTES:
                response.next_page_token = after.removeprefix(prefix).hex()
                break
            response.memories.append(weighed(record.memory, now))
            after, size = entry, size + record.memory.ByteSize()
        return response

    def groups(self, request: pb.ListGroupsRequest) -> pb.ListGroupsResponse:
        by_source = request.by == pb.ListGroupsRequest.BY_SOURCE
        prefix = self._shards.project(request.project) + (listings.SOURCE if by_source else listings.THREAD)
        groups: dict[str, pb.Group] = {}
        for answer in self._shards.ask_all(lambda shard: shard.groups(prefix)):
            for count, record in answer:
                name = record.memory.source if by_source else record.memory.thread
                groups.setdefault(name, pb.Group(name=name, latest=record.memory.time)).memories += count
        return pb.ListGroupsResponse(groups=sorted(groups.values(), key=lambda g: -g.latest.ToNanoseconds()))
