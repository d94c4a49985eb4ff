"""All services on one loopback address, with health and reflection."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from genesis_cluster.actors.remote import part_of
from genesis_cluster.actors.team import Team
from genesis_cluster.rpc.dream import DreamService
from genesis_cluster.rpc.evaluator import EvaluatorService
from genesis_cluster.rpc.experiment import ExperimentService
from genesis_cluster.rpc.guard import Guard
from genesis_cluster.rpc.memory import MemoryService
from genesis_cluster.rpc.node import NodeService
from genesis_cluster.rpc.planner import MAX_WATCHERS, PlannerService
from genesis_cluster.rpc.sandbox import SandboxService
from genesis_cluster.rpc.wire import OPTIONS
from genesis_cluster.v1.dream_pb2_grpc import add_DreamServiceServicer_to_server
from genesis_cluster.v1.evaluator_pb2_grpc import add_EvaluatorServiceServicer_to_server
from genesis_cluster.v1.experiment_pb2_grpc import add_ExperimentServiceServicer_to_server
from genesis_cluster.v1.memory_pb2_grpc import add_MemoryServiceServicer_to_server
from genesis_cluster.v1.node_pb2_grpc import add_NodeServiceServicer_to_server
from genesis_cluster.v1.planner_pb2_grpc import add_PlannerServiceServicer_to_server
from genesis_cluster.v1.sandbox_pb2_grpc import add_SandboxServiceServicer_to_server

THREADS = MAX_WATCHERS + 32


def serve(team: Team, guard: Guard, staying_up: Event, stopping: Event) -> tuple[grpc.Server, str]:
    """A started server, and its address."""
    options = [*OPTIONS, ("grpc.so_reuseport", 0)]
    server = grpc.server(ThreadPoolExecutor(THREADS), interceptors=[guard], options=options)
    address = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    experience, library, lineage, laboratory, breeder = (
        part_of(team.planner, path)
        for path in ("experience", "experience.library", "experience.lineage", "laboratory", "breeder")
    )
    services: list[tuple[Callable[..., None], object]] = [
        (add_PlannerServiceServicer_to_server, PlannerService(team.planner, stopping)),
        (add_SandboxServiceServicer_to_server, SandboxService(team.planner, team.workers)),
        (add_EvaluatorServiceServicer_to_server, EvaluatorService(team.evaluator)),
        (add_MemoryServiceServicer_to_server, MemoryService(team.memory)),
        (add_DreamServiceServicer_to_server, DreamService(team.dreamer, experience, library, stopping)),
        (
            add_ExperimentServiceServicer_to_server,
            ExperimentService(laboratory, breeder, lineage, team.planner.read_blobs),
        ),
        (add_NodeServiceServicer_to_server, NodeService(address, team.describe, staying_up, stopping)),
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
    return server, address
