"""All services, with health and reflection: on loopback, and with TLS wherever `listen` says."""

from concurrent.futures import ThreadPoolExecutor

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from genesis_cluster.actors.node_actors import NodeActors
from genesis_cluster.base.faculty_registry import FACULTIES
from genesis_cluster.errors import EnvironmentFault
from genesis_cluster.node.rpc.guard import Guard
from genesis_cluster.node.rpc.node import NodeService
from genesis_cluster.node.rpc.planner import MAX_WATCHERS
from genesis_cluster.node.rpc.services import CORE_SERVICES, NamedService
from genesis_cluster.node.rpc.tls import server_credentials
from genesis_cluster.node.rpc.wire import OPTIONS, SERVER_KEEPALIVE
from genesis_cluster.v1.node_pb2_grpc import add_NodeServiceServicer_to_server

THREADS = MAX_WATCHERS + 32
NODE_SERVICE = "genesis_cluster.v1.NodeService"


def serve(actors: NodeActors, guard: Guard, node: NodeService) -> grpc.Server:
    """A started server. Its addresses are put in the node's status."""
    options = [*OPTIONS, *SERVER_KEEPALIVE, ("grpc.so_reuseport", 0)]
    server = grpc.server(ThreadPoolExecutor(THREADS), interceptors=[guard], options=options)
    node.status.grpc_address = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    if listen := actors.config.settings.listen:
        try:
            port = server.add_secure_port(
                listen, server_credentials(actors.config.home, actors.config.settings)
            )
        except RuntimeError:
            raise EnvironmentFault(
                "port_taken", f"cannot listen on {listen}: it is taken, or not this machine's"
            ) from None
        node.status.tls_address = f"{listen.rpartition(':')[0]}:{port}"
    services = [NamedService(name, module, actors) for name, module in CORE_SERVICES.items()]
    for faculty, entry in FACULTIES.items():
        services += [NamedService(name, module, actors, faculty) for name, module in entry.services.items()]
    server.add_generic_rpc_handlers([service.handler() for service in services])
    add_NodeServiceServicer_to_server(node, server)
    is_on = {service.full_name: service.is_on for service in services} | {NODE_SERVICE: True}
    checks, states = health.HealthServicer(), health_pb2.HealthCheckResponse
    health_pb2_grpc.add_HealthServicer_to_server(checks, server)
    for name, on in is_on.items():
        checks.set(name, states.SERVING if on else states.NOT_SERVING)
    reflection.enable_server_reflection([health.SERVICE_NAME, reflection.SERVICE_NAME, *is_on], server)
    server.start()
    return server
