import uuid
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from grpc import ServicerContext

from genesis_cluster.actors.forgetting import Forgetting
from genesis_cluster.actors.memory import lazy_memory
from genesis_cluster.actors.merging import Merging
from genesis_cluster.actors.node_actors import NodeActors

if TYPE_CHECKING:
    from genesis_cluster.faculties.chat.conversations import Conversations
    from genesis_cluster.faculties.memory.store import MemoryStore


class MemoryCalls:
    """Each call but Forget and MergeProjects goes as it is to one method of the store."""

    def __init__(self, memory: "MemoryStore", forgetting: Forgetting, merging: Merging) -> None:
        self.Remember = _keyed(memory.remember)
        self.Import = _keyed(memory.import_)
        self.Reinforce = _keyed(memory.reinforce)
        self.Forget = _plain(forgetting.forget)
        self.Recall = _plain(memory.recall)
        self.GetCapsule = _plain(memory.capsule)
        self.GetDigest = _plain(memory.digest)
        self.GetMemory = _plain(memory.get)
        self.ListMemories = _plain(memory.page)
        self.ListGroups = _plain(memory.groups)
        self.SetLink = _plain(memory.set_link)
        self.Explore = _plain(memory.explore)
        self.ListConflicts = _plain(memory.conflicts)
        self.ResolveConflict = _plain(memory.resolve)
        self.FindProject = _plain(memory.find_project)
        self.AssignProject = _plain(memory.assign_project)
        self.MergeProjects = _plain(merging.merge)
        self.PrepareEmbedder = _plain(memory.prepare_embedder)
        self.GetOverview = _plain(memory.overview)
        self.Migrate = _plain(memory.migrate)
        self.Rebuild = _plain(memory.rebuild)


class MemoryService(MemoryCalls):
    def __init__(self, actors: NodeActors) -> None:
        def conversations() -> "Conversations":
            from genesis_cluster.actors.chat import conversations_of

            return conversations_of(actors.config).remote

        memory = lazy_memory(actors.config)
        forgetting = Forgetting(
            actors.config.home,
            memory,
            actors.planner.part(lambda actor: actor.records).remote,
            conversations,
            lambda: actors.peers.remote if actors.is_paired() else None,
            lambda: actors.faculties.part(lambda actor: actor.mind).remote,
        )
        super().__init__(memory, forgetting, Merging(actors.config.home, memory, conversations))


def _plain(method: Callable[[Any], object]) -> Callable[[Any, ServicerContext], object]:
    return lambda request, context: method(request)


def _keyed(method: Callable[[Any], object]) -> Callable[[Any, ServicerContext], object]:
    """Ray may deliver a call twice, and the second must not count as a repeat."""

    def call(request: Any, context: ServicerContext) -> object:
        request.request_id = request.request_id or uuid.uuid4().hex
        return method(request)

    return call
