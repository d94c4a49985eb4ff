"""The user's model, opened in this process for a comparison."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from threading import Event

from genesis_cluster.core.models.choice import api_keys, key_names
from genesis_cluster.core.models.engine import Engine
from genesis_cluster.core.models.routing import Breakers, open_model
from genesis_cluster.core.ports import Model
from genesis_cluster.errors import InputError
from genesis_cluster.v1.model_pb2 import ModelChoice, ModelEndpoint, Provider


@contextmanager
def lent(choice: ModelChoice, environ: Mapping[str, str]) -> Iterator[Model | None]:
    """Only the first endpoint, since a failover midway would give the two versions different models."""
    if not choice.endpoints:
        yield None
        return
    endpoint, engine = choice.endpoints[0], None
    if endpoint.provider == Provider.PROVIDER_VLLM:
        raise InputError(
            "no_model",
            "the node's own vLLM cannot be lent to a comparison\n"
            "Name an embedded or served model with --model.",
        )
    with ExitStack() as started:
        if endpoint.provider == Provider.PROVIDER_EMBEDDED:
            engine = Engine(endpoint.weights_path, endpoint.context_tokens)
            started.callback(engine.close)

        def lease(_: ModelEndpoint, cancel: Event) -> AbstractContextManager[tuple[str, str]]:
            assert engine
            return nullcontext((engine.base_url, engine.api_key))

        yield open_model([endpoint], api_keys(key_names(choice), environ), Breakers(), lease)
