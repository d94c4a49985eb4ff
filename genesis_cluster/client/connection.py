"""A channel that outlasts its node's restarts. The home's own node is started when needed."""

import re
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from threading import Lock, Timer
from typing import TypeVar, cast

import grpc

from genesis_cluster.base.home import Home
from genesis_cluster.client.daemons import Daemons
from genesis_cluster.client.watchers import Watchers
from genesis_cluster.config import Settings
from genesis_cluster.core.models.choice import Host
from genesis_cluster.errors import EnvironmentFault, GenesisError, InputError, TransientFault, from_fault
from genesis_cluster.node.access.token_store import TokenStore
from genesis_cluster.node.launcher import ensure_node, running_node
from genesis_cluster.node.placement import is_elsewhere, named_token, token_in_use
from genesis_cluster.node.record import NodeRecord
from genesis_cluster.node.rpc.wire import FAULT_KEY, KEEPALIVE, MAX_MESSAGE_BYTES, OPTIONS
from genesis_cluster.v1.chat_pb2_grpc import ChatServiceStub
from genesis_cluster.v1.dream_pb2_grpc import DreamServiceStub
from genesis_cluster.v1.evaluator_pb2_grpc import EvaluatorServiceStub
from genesis_cluster.v1.experiment_pb2_grpc import ExperimentServiceStub
from genesis_cluster.v1.goal_pb2 import Fault
from genesis_cluster.v1.memory_pb2_grpc import MemoryServiceStub
from genesis_cluster.v1.mind_pb2_grpc import MindServiceStub
from genesis_cluster.v1.model_pb2 import ModelEndpoint
from genesis_cluster.v1.node_pb2 import PrepareModelRequest
from genesis_cluster.v1.node_pb2_grpc import NodeServiceStub
from genesis_cluster.v1.peer_pb2_grpc import PeerServiceStub
from genesis_cluster.v1.planner_pb2_grpc import PlannerServiceStub
from genesis_cluster.v1.sandbox_pb2_grpc import SandboxServiceStub
from genesis_cluster.v1.tool_pb2_grpc import ToolServiceStub
from genesis_cluster.v1.trust_pb2_grpc import TrustServiceStub

Request = TypeVar("Request")
Response = TypeVar("Response")

SLOW_SECONDS = 3
RETRY_DELAYS = (0.1, 0.5, 1, 2, 4, 8)
CHANNEL_OPTIONS = [
    *OPTIONS,
    # Without this, gRPC would send even loopback calls, token and all, to $http_proxy.
    ("grpc.enable_http_proxy", 0),
    # Or a new channel would share an older one's wait to reconnect, of up to two minutes, and fail meanwhile.
    ("grpc.use_local_subchannel_pool", 1),
]
LOST = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED)


class Services:
    """The node's stubs. Pass `metadata=services.token` with each call."""

    def __init__(self, channel: grpc.Channel, token: str) -> None:
        self.channel = channel
        self.token = (("authorization", f"Bearer {token}"),)
        self.planner = PlannerServiceStub(self.channel)
        self.evaluator = EvaluatorServiceStub(self.channel)
        self.sandbox = SandboxServiceStub(self.channel)
        self.memory = MemoryServiceStub(self.channel)
        self.dream = DreamServiceStub(self.channel)
        self.experiment = ExperimentServiceStub(self.channel)
        self.peer = PeerServiceStub(self.channel)
        self.trust = TrustServiceStub(self.channel)
        self.tool = ToolServiceStub(self.channel)
        self.mind = MindServiceStub(self.channel)
        self.chat = ChatServiceStub(self.channel)
        self.node = NodeServiceStub(self.channel)


class Connection:
    def __init__(
        self, home: Home, settings: Settings, notify: Callable[[str], None], starts_node: bool = True
    ) -> None:
        self._starts_node = starts_node
        self._home = home
        self._settings = settings
        self._notify = notify
        self._services: Services | None = None
        self._connecting = Lock()
        self.host = Host(self._prepare_model, self.elsewhere)

    def elsewhere(self) -> bool:
        return is_elsewhere(self._home, self._settings)

    def call(self, request: Callable[[Services], Response]) -> Response:
        """Make a request that is safe to repeat."""
        [response] = self.stream(lambda services: [request(services)])
        return response

    def ask(
        self,
        method: "Callable[[Services], grpc.UnaryUnaryMultiCallable[Request, Response]]",
        request: Request,
    ) -> Response:
        return self.call(lambda node: method(node)(request, metadata=node.token))

    def call_memory(
        self,
        method: "Callable[[MemoryServiceStub], grpc.UnaryUnaryMultiCallable[Request, Response]]",
        request: Request,
    ) -> Response:
        return self.ask(lambda node: method(node.memory), request)

    def stream(self, request: Callable[[Services], Iterable[Response]]) -> Iterator[Response]:
        """Responses as they come. If the node is lost, the request is made again on a new one."""
        failures = 0
        while True:
            services = self._connect()
            try:
                with self._errors():
                    for count, response in enumerate(request(services)):
                        # The first response only repeats what is known; a second shows progress.
                        failures = 0 if count else failures
                        yield response
                return
            except TransientFault:
                # Not closed, since another thread may be using it.
                self._services = None
                if failures == len(RETRY_DELAYS):
                    raise
                time.sleep(RETRY_DELAYS[failures])
                failures += 1

    def call_if_running(self, request: Callable[[Services], Response]) -> Response | None:
        if self._settings.node:
            with (services := self._remote()).channel, self._errors():
                return request(services)
        record = running_node(self._home)
        if record is None:
            return None
        services = self._local(record)
        try:
            with services.channel, self._errors():
                return request(services)
        except TransientFault:
            # It may have been on its way out.
            time.sleep(1)
            if running_node(self._home) == record:
                raise
            return None

    def close(self) -> None:
        if self._services is not None:
            self._services.channel.close()
        self._services = None

    def _connect(self) -> Services:
        with self._connecting:
            if (services := self._services) is None:
                services = self._services = self._remote() if self.remote else self._local(self._record())
                if self._starts_node:
                    self._resume_background_clients()
            return services

    def _resume_background_clients(self) -> None:
        # In the node's own home they are the owner's, and would come back with this client's token.
        if named_token(self._settings) and TokenStore(self._home).path.exists():
            return
        Daemons(self._home).renew()
        Daemons(self._home).resume()
        if self._settings.mind and self._settings.has("mind"):
            # Watchers end with their node, so they are brought back with the next.
            Watchers(self._home).renew()
            Watchers(self._home).resume()

    def _record(self) -> NodeRecord:
        if self._starts_node:
            return ensure_node(self._home, self._settings, self._notify)
        if record := running_node(self._home):
            return record
        raise EnvironmentFault("node_stopped", "no node is running\n`genesis up` starts one.")

    def _local(self, record: NodeRecord) -> Services:
        token = token_in_use(self._home, self._settings)
        return Services(grpc.insecure_channel(record.address, CHANNEL_OPTIONS), token)

    @property
    def remote(self) -> bool:
        return bool(self._settings.node)

    def _remote(self) -> Services:
        from genesis_cluster.node.rpc.tls import client_credentials

        if not re.fullmatch(r"[ -~]+", token := self._settings.token.get_secret_value().strip()):
            raise InputError(
                "bad_setting",
                f"the node at {self._settings.node} needs its token\n"
                "Set GENESIS_TOKEN to what `genesis token create` or `genesis token` prints there.",
            )
        credentials, options = client_credentials(self._settings.cert)
        return Services(
            grpc.secure_channel(self._settings.node, credentials, [*CHANNEL_OPTIONS, *KEEPALIVE, *options]),
            token,
        )

    def _prepare_model(self, model: str, only_on_gpu: bool) -> ModelEndpoint:
        notice = Timer(
            SLOW_SECONDS,
            self._notify,
            [f"the node is loading {model}; the first time, that can take minutes"],
        )
        notice.daemon = True
        self._connect()
        notice.start()
        try:
            request = PrepareModelRequest(model=model, only_on_gpu=only_on_gpu)
            return self.ask(lambda node: node.node.PrepareModel, request)
        finally:
            notice.cancel()

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except grpc.RpcError as error:
            raise self._explain(error) from None

    def _explain(self, error: grpc.RpcError) -> GenesisError:
        trailers = dict(cast("Iterable[tuple[str, bytes]]", error.trailing_metadata() or ()))
        if FAULT_KEY in trailers:
            return from_fault(Fault.FromString(trailers[FAULT_KEY]))
        if error.code() == grpc.StatusCode.RESOURCE_EXHAUSTED:
            return InputError(
                "too_large", f"a message is over {MAX_MESSAGE_BYTES >> 20} MB\nSend less at once."
            )
        kind = TransientFault if error.code() in LOST else EnvironmentFault
        if remote := self._settings.node:
            if re.search(r"(?i)certificate|peer name|hostname verif|wrong.version", error.details() or ""):
                return EnvironmentFault(
                    "node_untrusted",
                    f"no TLS connection to {remote} could be made: {error.details()}\n"
                    "Set GENESIS_CERT to a copy of the node's tls.crt, and check the port.",
                )
            return kind(
                "node_unreachable",
                f"{remote} does not answer: {error.details()}\nRun `genesis status` there.",
            )
        return kind(
            "node_unreachable",
            f"the node does not answer: {error.details()}\nSee {self._home.log}; `genesis down` stops it.",
        )
