"""Finding the model servers that the user's environment names, and checking that they answer."""

import ipaddress
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import urlsplit

from genesis_cluster.core.models.providers.service import SERVED, service_of
from genesis_cluster.core.models.spec import Served
from genesis_cluster.errors import EnvironmentFault, InputError
from genesis_cluster.v1.model_pb2 import ModelEndpoint, Provider

PREFLIGHT_SECONDS = 5.0
OLLAMA_PORT = 11434
UNKNOWN_SERVER_CONTEXT = 8192


def api_keys(names: Iterable[str], environ: Mapping[str, str]) -> dict[str, str]:
    """Those of the named keys that are set. A name that is not a provider's key is never read."""
    known = {service_of(provider).key_name for provider in SERVED.values()}
    keys = {name: key for name in names if name in known and (key := environ.get(name, "").strip())}
    for name, key in keys.items():
        if not (key.isascii() and key.isprintable()):
            raise InputError("bad_setting", f"{name} holds characters that no key has\nCopy the key again.")
    return keys


def credentials(provider: Provider.ValueType, key: str) -> dict[str, str]:
    """The headers that admit a request."""
    return service_of(provider).credentials(key)


def reach(spec: Served, environ: Mapping[str, str]) -> ModelEndpoint:
    provider = SERVED[spec.provider]
    service, url = service_of(provider), base_url_of(provider, environ)
    key = api_keys([service.key_name], environ).get(service.key_name, "")
    if url == service.default_url and not key:
        raise EnvironmentFault(
            "model_key_missing",
            f"{spec} needs a key\nSet {service.key_name}, or {service.url_name} for a server of your own.",
        )
    status, body = fetch_json(url + service.listing, service.credentials(key), PREFLIGHT_SECONDS)
    if status is None:
        raise EnvironmentFault(
            "model_unreachable",
            f"{spec} does not answer at {url}\nStart the server, or correct {service.url_name}.",
        )
    if status in (401, 403):
        raise EnvironmentFault(
            "model_key_refused",
            f"{url} refused access to {spec} ({status})\nCheck {service.key_name or service.url_name}.",
        )
    unknown = spec.provider == "openai" and url != service.default_url
    guess = UNKNOWN_SERVER_CONTEXT if unknown else service.context_tokens
    return ModelEndpoint(
        provider=provider,
        name=spec.name,
        base_url=url,
        context_tokens=stated_context(body, spec.name) or guess,
        key_name=service.key_name if key else "",
    )


def local_ollama_models(environ: Mapping[str, str]) -> dict[str, int]:
    """Sizes by name, from an Ollama on loopback. Nobody asked for it, so its faults are not reported."""
    try:
        url = base_url_of(Provider.PROVIDER_OLLAMA, environ)
        host = urlsplit(url).hostname or ""
        if host != "localhost" and not ipaddress.ip_address(host).is_loopback:
            return {}
        _, body = fetch_json(url.removesuffix("/v1") + "/api/tags", {}, seconds=1)
        return {model["name"]: int(model.get("size", 0)) for model in body["models"]}
    except (InputError, ValueError, LookupError, TypeError):
        return {}


def base_url_of(provider: Provider.ValueType, environ: Mapping[str, str]) -> str:
    service = service_of(provider)
    text = environ.get(service.url_name, "").strip() or service.default_url
    ollama = provider == Provider.PROVIDER_OLLAMA
    bare = ollama and "://" not in text
    try:
        url = urlsplit(f"http://{text}" if bare else text)
        port = url.port
        valid = url.scheme in ("http", "https") and (url.hostname or bare) and text.isprintable()
    except ValueError:
        valid = False
    # The value is not quoted, since it may hold a secret.
    if not valid:
        raise InputError(
            "bad_setting", f"{service.url_name} is not a URL\nWrite it as in http://127.0.0.1:8000."
        )
    if "@" in url.netloc or url.query or url.fragment:
        advice = f"; a key belongs in {service.key_name}" if service.key_name else ""
        raise InputError(
            "bad_setting",
            f"{service.url_name} holds a user name or a query, which would be stored\nRemove it{advice}.",
        )
    if not ollama:
        return url.geturl().rstrip("/")
    # Ollama's server reads the same variable, so it often names every interface.
    host = "127.0.0.1" if url.hostname in (None, "0.0.0.0", "::") else str(url.hostname)
    host = f"[{host}]" if ":" in host else host
    address = f"{host}:{port or OLLAMA_PORT}" if port or bare else host
    return f"{url.scheme}://{address}{url.path.rstrip('/').removesuffix('/v1')}/v1"


def fetch_json(url: str, headers: Mapping[str, str], seconds: float) -> tuple[int | None, Any]:
    import httpx2

    try:
        # No proxy, because the node will use none.
        response = httpx2.get(url, headers=headers, timeout=seconds, trust_env=False)
    except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError):
        return None, None
    try:
        return response.status_code, response.json()
    except ValueError:
        return response.status_code, None


def stated_context(listing: Any, name: str) -> int | None:
    """Under the names that vLLM, OpenRouter and Anthropic give it."""
    try:
        model = next(model for model in listing["data"] if model["id"] == name)
        stated = int(model.get("max_model_len") or model.get("context_length") or model["max_input_tokens"])
    except (StopIteration, LookupError, TypeError, ValueError):
        return None
    return stated if 0 < stated < 1 << 32 else None
