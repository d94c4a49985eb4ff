"""Readies a model that the node runs itself, on behalf of a client. Runs in the node."""

import logging
from collections.abc import Callable

from genesis_cluster.config import NodeSettings
from genesis_cluster.core.models.choice import embedded_endpoint
from genesis_cluster.core.models.limits import thinks_by_name
from genesis_cluster.core.models.servers import UNKNOWN_SERVER_CONTEXT
from genesis_cluster.core.models.spec import Embedded, Vllm, parse_spec
from genesis_cluster.core.models.vllm.installation import is_cpu_build
from genesis_cluster.errors import EnvironmentFault, InputError
from genesis_cluster.v1.model_pb2 import ModelEndpoint, Provider
from genesis_cluster.v1.node_pb2 import PrepareModelRequest

log = logging.getLogger(__name__)


def host_model(
    request: PrepareModelRequest,
    settings: NodeSettings,
    obstacle: Callable[[], str],
    serve: Callable[[str], int],
) -> ModelEndpoint:
    """`obstacle` says why vLLM cannot run. `serve` waits until it does, and gives the size of its context."""
    match parse_spec(request.model):
        case Vllm(name):
            on_cpu = is_cpu_build(settings.vllm)
            if on_cpu and request.only_on_gpu:
                raise EnvironmentFault(
                    "no_vllm", "the node's vLLM is a CPU build\nAsk for it with --model vllm."
                )
            if problem := obstacle():
                raise EnvironmentFault("no_vllm", problem)
            name = name or (settings.vllm_cpu_model if on_cpu else settings.vllm_model)
            context = serve(name) or UNKNOWN_SERVER_CONTEXT
            return ModelEndpoint(
                provider=Provider.PROVIDER_VLLM,
                name=name,
                context_tokens=context,
                thinks=thinks_by_name(name),
                on_cpu=on_cpu,
            )
        case Embedded() as spec:
            return embedded_endpoint(spec, log.info)
    raise InputError("bad_model", "a node runs only embedded and vLLM models itself\nName one of those.")
