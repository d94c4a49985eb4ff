"""A node's real gRPC server, with TLS, around real stores and sandboxes in this process."""

import pkgutil
import uuid
from importlib import import_module
from threading import Event
from types import SimpleNamespace

import grpc
import pytest
from google.protobuf.message_factory import GetMessageClass

from genesis_cluster import v1
from genesis_cluster.actors import chat
from genesis_cluster.actors.node_actors import NodeActors
from genesis_cluster.client import Client
from genesis_cluster.client.connection import CHANNEL_OPTIONS, Services
from genesis_cluster.config import NodeSettings, Settings
from genesis_cluster.core.workspace.snapshot import digest
from genesis_cluster.faculties.chat.conversations import Conversations
from genesis_cluster.faculties.chat.reply import ChatServices
from genesis_cluster.node.access import caller
from genesis_cluster.node.access.named_tokens import NamedTokens
from genesis_cluster.node.access.token_store import TokenStore
from genesis_cluster.node.record import token_of
from genesis_cluster.node.rpc import chat as chat_service
from genesis_cluster.node.rpc import memory as memory_service
from genesis_cluster.node.rpc import server
from genesis_cluster.node.rpc.guard import Guard
from genesis_cluster.node.rpc.node import NodeService
from genesis_cluster.stored.goal_pb2 import GoalState
from genesis_cluster.v1.node_pb2 import CreateTokenRequest
from genesis_cluster.v1.workspace_pb2 import File, FileMode, Snapshot, Workspace
from tests.chat.conftest import Scripted
from tests.in_process import InProcess

THREADS = 32
NARRATIVE = "I solved a goal in vault."
METHODS = {
    f"{service.name}/{method.name}": method
    for module in pkgutil.iter_modules(v1.__path__)
    if module.name.endswith("_pb2")
    for service in import_module(f"{v1.__name__}.{module.name}").DESCRIPTOR.services_by_name.values()
    for method in service.methods
}


class Nearby:
    def __init__(self, held):
        self.remote = held

    def part(self, attribute):
        return Nearby(attribute(self.remote))


class Team:
    def __init__(self, folder, patches):
        self.folder = folder
        self.parts = parts = InProcess(folder / "node", tools=True)
        self.home, self.memory, self.gate = parts.home, parts.memory, parts.gate
        self.store = TokenStore(self.home)
        self.model = Scripted()
        services = ChatServices(self.memory, lambda models, keys: self.model, lambda: NARRATIVE)
        self.chats = Conversations(self.home.chats, services)
        for module in (caller, memory_service):
            patches.setattr(module, "lazy_memory", lambda config: self.memory)
        for module in (chat, chat_service):
            patches.setattr(module, "conversations_of", lambda config: Nearby(self.chats))
        patches.setattr(server, "THREADS", THREADS)
        patches.setattr(NodeActors, "describe", lambda actors: [])
        config = SimpleNamespace(home=self.home, settings=NodeSettings(listen="127.0.0.1:0"))
        faculties = SimpleNamespace(
            gate=parts.gate,
            experience=parts.experience,
            tools=parts.tools,
            experiments=parts.experiments,
            variant_tester=None,
            temperament=None,
        )
        planner, evaluator = Nearby(parts.planner), Nearby(parts.services.evaluator)
        actors = NodeActors(config, planner, evaluator, [], Nearby(faculties), None, Event())
        node = NodeService(actors, Event())
        self._server = server.serve(actors, Guard(token_of(self.home), NamedTokens(actors)), node)
        self.status = node.status
        self.channel = grpc.insecure_channel(node.status.grpc_address, CHANNEL_OPTIONS)
        self.owner = Member(self.channel, "owner", token_of(self.home))

    def close(self):
        self.channel.close()
        self._server.stop(0).wait()
        self.chats.close()
        self.parts.close()

    def member(self, role, *projects):
        name = f"{role}-{uuid.uuid4().hex[:6]}"
        request = CreateTokenRequest(name=name, role=f"ROLE_{role.upper()}", projects=projects)
        return Member(self.channel, name, self.store.create(request, "owner").token)

    def client(self, member, **settings):
        """As on another machine."""
        remote = {"node": self.status.tls_address, "cert": str(self.home.certificate), "token": member.secret}
        return Client(self.folder / member.name, Settings(**{"model": "none"} | remote | settings))

    def stored_goal(self, project, **fields):
        """One that no planner runs."""
        goal = {"id": uuid.uuid4().hex[:12], "state": "STATE_DONE"} | fields
        state = GoalState(goal=goal, spec={"project": project})
        state.goal.created.GetCurrentTime()
        self.parts.records.goals.add(state)
        return state.goal.id


class Member:
    def __init__(self, channel, name, secret):
        self.name, self.secret = name, secret
        self.services = Services(channel, secret)

    def call(self, method, requests=None, /, **fields):
        """`method` is as in "PlannerService/GetGoal". A stream of answers is returned unread."""
        service, name = method.split("/")
        function = getattr(getattr(self.services, service.removesuffix("Service").lower()), name)
        if requests is None:
            request = GetMessageClass(METHODS[method].input_type)(**fields)
            requests = iter([request]) if METHODS[method].client_streaming else request
        return function(requests, timeout=300, metadata=self.services.token)

    def refused(self, method, status="PERMISSION_DENIED", /, **fields):
        """The message with which the node refuses."""
        return refusal(lambda: self.call(method, **fields), status)

    def send(self, files, links=()):
        """Returns the snapshot's id. The content of each of `links` is its target."""
        listed = [
            File(path=path, digest=digest(content), size=len(content), mode=_mode(path in links))
            for path, content in sorted(files.items())
        ]
        return self.put(*files.values(), Snapshot(files=listed).SerializeToString())

    def put(self, *contents):
        """Returns the last one's digest."""
        self.call("PlannerService/PutBlobs", contents=contents)
        return digest(contents[-1])

    def workspace(self, **environment):
        told = {"root": "/somewhere/shop", "test_command": "true"} | environment
        return Workspace(snapshot=self.send({"a.txt": b"a"}), environment=told)


def _mode(is_link):
    return FileMode.FILE_MODE_SYMLINK if is_link else FileMode.FILE_MODE_REGULAR


def refusal(attempt, status="PERMISSION_DENIED"):
    """The message with which the node refuses."""
    with pytest.raises(grpc.RpcError) as caught:
        if hasattr(answer := attempt(), "__next__"):
            list(answer)
    assert caught.value.code().name == status, caught.value.details()
    return caught.value.details()
