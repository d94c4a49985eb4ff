"""All services, with health and reflection: on loopback, and with TLS wherever `listen` says."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from genesis_cluster.actors.team import Team
from genesis_cluster.errors import EnvironmentFault
from genesis_cluster.rpc.chat import ChatService
from genesis_cluster.rpc.dream import DreamService
from genesis_cluster.rpc.evaluator import EvaluatorService
from genesis_cluster.rpc.experiment import ExperimentService
from genesis_cluster.rpc.guard import Guard
from genesis_cluster.rpc.memory import MemoryService
from genesis_cluster.rpc.mind import MindService
from genesis_cluster.rpc.node import NodeService
from genesis_cluster.rpc.peer import PeerService
from genesis_cluster.rpc.planner import MAX_WATCHERS, PlannerService
from genesis_cluster.rpc.sandbox import SandboxService
from genesis_cluster.rpc.tls import server_credentials
from genesis_cluster.rpc.tool import ToolService
from genesis_cluster.rpc.trust import TrustService
from genesis_cluster.rpc.wire import OPTIONS, SERVER_KEEPALIVE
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


def serve(team: Team, guard: Guard, node: NodeService, stopping: Event) -> grpc.Server:
    """A started server. Its addresses are put in the node's status."""
    options = [*OPTIONS, *SERVER_KEEPALIVE, ("grpc.so_reuseport", 0)]
    server = grpc.server(ThreadPoolExecutor(THREADS), interceptors=[guard], options=options)
    node.status.grpc_address = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    if listen := team.outfit.settings.listen:
        try:
            port = server.add_secure_port(listen, server_credentials(team.outfit.home, team.outfit.settings))
        except RuntimeError:
            raise EnvironmentFault(
                "port_taken", f"cannot listen on {listen}: it is taken, or not this machine's"
            ) from None
        node.status.tls_address = f"{listen.rpartition(':')[0]}:{port}"
    planner, experience = team.planner, team.planner.experience
    services: list[tuple[Callable[..., None], object]] = [
        (add_PlannerServiceServicer_to_server, PlannerService(planner, stopping)),
        (add_SandboxServiceServicer_to_server, SandboxService(planner)),
        (add_EvaluatorServiceServicer_to_server, EvaluatorService(team.evaluator)),
        (add_MemoryServiceServicer_to_server, MemoryService(team.memory, team.forgetting())),
        (
            add_DreamServiceServicer_to_server,
            DreamService(team.dreamer, experience, experience.library, stopping),
        ),
        (
            add_ExperimentServiceServicer_to_server,
            ExperimentService(planner.laboratory, planner.breeder, experience.lineage, planner.read_blobs),
        ),
        (add_PeerServiceServicer_to_server, PeerService(team.peers, team.outfit.home)),
        (add_TrustServiceServicer_to_server, TrustService(planner.gate)),
        (add_ToolServiceServicer_to_server, ToolService(team)),
        (add_MindServiceServicer_to_server, MindService(team)),
        (add_ChatServiceServicer_to_server, ChatService(team)),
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
