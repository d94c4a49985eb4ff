"""Serves a gRPC service from its description. Its module is imported when the first call comes."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from threading import Lock
from typing import Any

import grpc
from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message_factory import GetMessageClass

from genesis_cluster.actors.node_actors import NodeActors
from genesis_cluster.base.faculty_registry import require

CORE_SERVICES = {"PlannerService": "planner", "SandboxService": "sandbox", "EvaluatorService": "evaluator"}
_HANDLERS: dict[tuple[bool, bool], Callable[..., Any]] = {
    (False, False): grpc.unary_unary_rpc_method_handler,
    (False, True): grpc.unary_stream_rpc_method_handler,
    (True, False): grpc.stream_unary_rpc_method_handler,
}


class NamedService:
    """`module` has a class called `name`, which is made from the node's actors."""

    def __init__(self, name: str, module: str, actors: NodeActors, faculty: str | None = None) -> None:
        protos = import_module(f"genesis_cluster.v1.{module}_pb2")
        self._description = protos.DESCRIPTOR.services_by_name[name]
        self.full_name: str = self._description.full_name
        self.is_on = faculty is None or actors.config.settings.has(faculty)
        self._module, self._actors, self._faculty = module, actors, faculty
        self._service: object = None
        self._opening = Lock()

    def handler(self) -> grpc.GenericRpcHandler:
        methods = {method.name: self._handler_of(method) for method in self._description.methods}
        return grpc.method_handlers_generic_handler(self.full_name, methods)

    def _handler_of(self, method: MethodDescriptor) -> Any:
        return _HANDLERS[method.client_streaming, method.server_streaming](
            partial(self._answer, method.name),
            request_deserializer=GetMessageClass(method.input_type).FromString,
            response_serializer=GetMessageClass(method.output_type).SerializeToString,
        )

    def _answer(self, method: str, request: object, context: grpc.ServicerContext) -> object:
        if self._faculty:
            require(self._faculty, self._actors.config.settings.without)
        with self._opening:
            if self._service is None:
                module = import_module(f"{__package__}.{self._module}")
                self._service = getattr(module, self._description.name)(self._actors)
        return getattr(self._service, method)(request, context)
