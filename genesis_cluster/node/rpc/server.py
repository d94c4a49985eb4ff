"""All services, with health and reflection: on loopback, and with TLS wherever `listen` says."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from genesis_cluster.actors.node_actors import NodeActors
from genesis_cluster.errors import EnvironmentFault
from genesis_cluster.node.rpc.chat import ChatService
from genesis_cluster.node.rpc.dream import DreamService
from genesis_cluster.node.rpc.evaluator import EvaluatorService
from genesis_cluster.node.rpc.experiment import ExperimentService
from genesis_cluster.node.rpc.guard import Guard
from genesis_cluster.node.rpc.memory import MemoryService
from genesis_cluster.node.rpc.mind import MindService
from genesis_cluster.node.rpc.node import NodeService
from genesis_cluster.node.rpc.peer import PeerService
from genesis_cluster.node.rpc.planner import MAX_WATCHERS, PlannerService
from genesis_cluster.node.rpc.sandbox import SandboxService
from genesis_cluster.node.rpc.tls import server_credentials
from genesis_cluster.node.rpc.tool import ToolService
from genesis_cluster.node.rpc.trust import TrustService
from genesis_cluster.node.rpc.wire import OPTIONS, SERVER_KEEPALIVE
from genesis_cluster.v1.chat_pb2_grpc import add_ChatServiceServicer_to_server
from genesis_cluster.v1.dream_pb2_grpc import add_DreamServiceServicer_to_server
from genesis_cluster.v1.evaluator_pb2_grpc import add_EvaluatorServiceServicer_to_server
from genesis_cluster.v1.experiment_pb2_grpc import add_ExperimentServiceServicer_to_server
from genesis_cluster.v1.memory_pb2_grpc import add_MemoryServiceServicer_to_server
from genesis_cluster.v1.mind_pb2_grpc import add_MindServiceServicer_to_server
from genesis_cluster.v1.node_pb2_grpc import add_NodeServiceServicer_to_server
from genesis_cluster.v1.peer_pb2_grpc import add_PeerServiceServicer_to_server
from genesis_cluster.v1.planner_pb2_grpc import add_PlannerServiceServicer_to_server
from genesis_cluster.v1.sandbox_pb2_grpc import add_SandboxServiceServicer_to_server
from genesis_cluster.v1.tool_pb2_grpc import add_ToolServiceServicer_to_server
from genesis_cluster.v1.trust_pb2_grpc import add_TrustServiceServicer_to_server

THREADS = MAX_WATCHERS + 32


def serve(actors: NodeActors, guard: Guard, node: NodeService, stopping: Event) -> grpc.Server:
    """A started server. Its addresses are put in the node's status."""
    options = [*OPTIONS, *SERVER_KEEPALIVE, ("grpc.so_reuseport", 0)]
    server = grpc.server(ThreadPoolExecutor(THREADS), interceptors=[guard], options=options)
    node.status.grpc_address = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    if listen := actors.node_config.settings.listen:
        try:
            port = server.add_secure_port(
                listen, server_credentials(actors.node_config.home, actors.node_config.settings)
            )
        except RuntimeError:
            raise EnvironmentFault(
                "port_taken", f"cannot listen on {listen}: it is taken, or not this machine's"
            ) from None
        node.status.tls_address = f"{listen.rpartition(':')[0]}:{port}"
    planner, experience = actors.planner, actors.planner.experience
    services: list[tuple[Callable[..., None], object]] = [
        (add_PlannerServiceServicer_to_server, PlannerService(planner, stopping)),
        (add_SandboxServiceServicer_to_server, SandboxService(planner)),
        (add_EvaluatorServiceServicer_to_server, EvaluatorService(actors.evaluator)),
        (
            add_MemoryServiceServicer_to_server,
            MemoryService(actors.memory, actors.forgetting(), actors.merging()),
        ),
        (
            add_DreamServiceServicer_to_server,
            DreamService(actors.dreamer, experience, experience.library, stopping),
        ),
        (
            add_ExperimentServiceServicer_to_server,
            ExperimentService(
                planner.experiments, planner.variant_tester, experience.lineage, planner.read_blobs
            ),
        ),
        (add_PeerServiceServicer_to_server, PeerService(actors.peers, actors.node_config.home)),
        (add_TrustServiceServicer_to_server, TrustService(planner.gate)),
        (add_ToolServiceServicer_to_server, ToolService(actors)),
        (add_MindServiceServicer_to_server, MindService(actors)),
        (add_ChatServiceServicer_to_server, ChatService(actors)),
        (add_NodeServiceServicer_to_server, node),
    ]
    checks = health.HealthServicer()
    health_pb2_grpc.add_HealthServicer_to_server(checks, server)
    names = [health.SERVICE_NAME, reflection.SERVICE_NAME]
    for add, service in services:
        add(service, server)
        names.append(f"genesis_cluster.v1.{type(service).__name__}")
        checks.set(names[-1], health_pb2.HealthCheckResponse.SERVING)
    reflection.enable_server_reflection(names, server)
    server.start()
    return server
