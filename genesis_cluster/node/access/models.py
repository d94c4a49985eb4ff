"""The models that a caller below `admin` may use: the node's own, and servers that they can reach too."""

import ipaddress
import socket
from contextlib import suppress

from genesis_cluster.core.models.spec import Embedded, HubModel, Vllm, parse_spec
from genesis_cluster.core.models.vllm.installation import is_cpu_build
from genesis_cluster.core.models.weights import cached_hub_models, cached_weights
from genesis_cluster.errors import InputError
from genesis_cluster.node.access.caller import Caller
from genesis_cluster.node.access.roles import ADMIN, needs_role
from genesis_cluster.v1.model_pb2 import ModelChoice, ModelEndpoint, Provider

_PULL = "Use `embedded`, or a model that `genesis models pull` has fetched on the node's machine."


def check_model_name(caller: Caller, text: str) -> None:
    """Any other download would be made with the node's login at the hub."""
    match parse_spec(text):
        case Embedded(None) | Vllm(""):
            pass
        case Embedded(source) if not (isinstance(source, HubModel) and cached_weights(source)):
            raise needs_role(ADMIN, caller.token, "having the node load or fetch that model", _PULL)
        case Vllm(name):
            _check_vllm(caller, name)


def confine_models(caller: Caller, choice: ModelChoice) -> None:
    for endpoint in (*choice.endpoints, *([choice.larger] if choice.HasField("larger") else [])):
        confine_endpoint(caller, endpoint)


def confine_endpoint(caller: Caller, endpoint: ModelEndpoint) -> None:
    # As for any client on another machine, the node's own proxy and authorities count.
    endpoint.proxy_name = endpoint.certificates = ""
    if endpoint.provider == Provider.PROVIDER_EMBEDDED:
        if endpoint.weights_path not in {str(cached_weights(model)) for model in cached_hub_models()}:
            raise needs_role(ADMIN, caller.token, "loading weights from a path on the node", _PULL)
    elif endpoint.provider == Provider.PROVIDER_VLLM:
        _check_vllm(caller, endpoint.name)
    elif not caller.is_local and _only_the_node_reaches(endpoint.base_url):
        # Such a server often needs no key, and may hold the owner's.
        advice = "Name a server that your own machine reaches at the same address."
        raise needs_role(ADMIN, caller.token, "a model server on the node's own loopback or link", advice)


def _check_vllm(caller: Caller, name: str) -> None:
    settings = caller.node.settings
    if name != (usual := settings.vllm_cpu_model if is_cpu_build(settings.vllm) else settings.vllm_model):
        raise needs_role(ADMIN, caller.token, f"starting vLLM with another model than {usual}", "Use `vllm`.")


def _only_the_node_reaches(url: str) -> bool:
    import httpx2

    try:
        host = httpx2.URL(url).raw_host
    except (httpx2.InvalidURL, ValueError):
        raise InputError("bad_model", "a model's base_url is no URL\nCorrect it.") from None
    # A name that is unknown here may be known to the node's proxy.
    with suppress(OSError):
        for *_, found in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM):
            address = ipaddress.ip_address(found[0])
            address = getattr(address, "ipv4_mapped", None) or address
            if address.is_loopback or address.is_link_local or address.is_unspecified:
                return True
    return False
