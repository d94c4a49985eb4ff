"""From the user's settings to the endpoints that a goal carries. Runs in the client."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from genesis_cluster.config import Settings
from genesis_cluster.core.models.catalogue import fetch_default
from genesis_cluster.core.models.chat_templates import takes_tools, template_in
from genesis_cluster.core.models.engine import context_for
from genesis_cluster.core.models.gguf_files import read_header
from genesis_cluster.core.models.servers import api_keys, local_ollama_models, reach
from genesis_cluster.core.models.spec import Embedded, NoModel, Served, Spec, Vllm, parse_spec
from genesis_cluster.core.models.vllm.installation import NOT_INSTALLED, find_vllm, has_gpu_build
from genesis_cluster.core.models.weights import fetch_weights
from genesis_cluster.errors import EnvironmentFault
from genesis_cluster.v1.model_pb2 import ModelChoice, ModelEndpoint, Provider

__all__ = ["api_keys", "choose_models", "key_names", "parse_spec"]


@dataclass(frozen=True)
class Host:
    """The node, where the models that Genesis runs itself are loaded."""

    prepare: Callable[[str, bool], ModelEndpoint]
    """Takes the model, and whether vLLM's CPU build is to be refused."""
    elsewhere: Callable[[], bool]
    """Whether it has other machines than this one."""


def choose_models(
    settings: Settings, environ: Mapping[str, str], notify: Callable[[str], None], host: Host | None = None
) -> ModelChoice:
    first = parse_spec(settings.model or "embedded")
    if isinstance(first, NoModel):
        return ModelChoice()
    # Parse them all first, so that a typing error does not wait behind a download.
    specs = dict.fromkeys([first, *map(parse_spec, settings.fallback_models)])
    larger = parse_spec(settings.larger_model or "none")
    sizes = _named_sizes(settings, first)
    if not settings.model:
        _offer_ollama(environ, notify)

    def served(spec: Served) -> ModelEndpoint:
        def on_guess(tokens: int) -> None:
            # A gateway that leaves the model to each request has no one size.
            if spec not in sizes and spec.name != "*":
                notify(
                    f"{spec} does not state its context; assuming {tokens:,} tokens, or set context_tokens"
                )

        endpoint = reach(spec, environ, on_guess, may_load=spec is first and spec not in sizes)
        if spec.provider == "openai" and settings.openai_protocol != "auto":
            endpoint.responses_api = settings.openai_protocol == "responses"
        if settings.node:
            # They are this machine's, and the node is on another.
            endpoint.proxy_name = endpoint.certificates = ""
        return endpoint

    def ready(spec: Embedded | Served | Vllm) -> ModelEndpoint:
        if isinstance(spec, Served):
            return served(spec)
        if isinstance(spec, Vllm):
            if not (host and (find_vllm(settings.vllm) or host.elsewhere())):
                raise EnvironmentFault("no_vllm", NOT_INSTALLED)
            return host.prepare(str(spec), False)
        if (
            spec is first
            and not settings.model
            and host
            and (has_gpu_build(settings.vllm) or host.elsewhere())
        ):
            try:
                return host.prepare(str(Vllm()), True)
            except EnvironmentFault as fault:
                if fault.code != "no_vllm":
                    notify(f"{fault.message.splitlines()[0]}; going on with the embedded model")
        return host.prepare(str(spec), False) if host and settings.node else embedded_endpoint(spec, notify)

    def resolve(spec: Embedded | Served | Vllm) -> ModelEndpoint:
        endpoint = ready(spec)
        endpoint.context_tokens = sizes.get(spec) or endpoint.context_tokens
        if endpoint.provider == Provider.PROVIDER_EMBEDDED:
            endpoint.thinks = settings.embedded_thinking
        return endpoint

    choice = ModelChoice(required=bool(settings.model))
    faults = []
    for spec in specs:
        if not isinstance(spec, NoModel):
            try:
                choice.endpoints.append(resolve(spec))
            except EnvironmentFault as fault:
                faults.append(fault)
    causes = [fault.message.splitlines()[0] for fault in faults]
    if not choice.endpoints:
        if choice.required:
            advice = faults[0].message.partition("\n")[2]
            raise EnvironmentFault(faults[0].code, f"{'; '.join(causes)}\n{advice}")
        notify(f"{'; '.join(causes)}; going on without a model, with edit search only")
        return choice
    for cause in causes:
        notify(f"{cause}; going on with {choice.endpoints[0].name}")
    if not isinstance(larger, NoModel):
        try:
            choice.larger.CopyFrom(resolve(larger))
        except EnvironmentFault as fault:
            notify(f"{fault.message.splitlines()[0]}; going on without the larger model")
    return choice


def key_names(choice: ModelChoice) -> list[str]:
    """The variables whose values travel with a request, and are never stored."""
    endpoints = (*choice.endpoints, choice.larger)
    return sorted({name for each in endpoints for name in (each.key_name, each.proxy_name)} - {""})


def embedded_endpoint(spec: Embedded, notify: Callable[[str], None]) -> ModelEndpoint:
    source, weights = (
        (spec.source, fetch_weights(spec.source, notify)) if spec.source else fetch_default(notify)
    )
    header = read_header(weights)
    return ModelEndpoint(
        provider=Provider.PROVIDER_EMBEDDED,
        name=source.name if isinstance(source, Path) else str(source),
        weights_path=str(weights),
        context_tokens=context_for(header),
        no_tools=not takes_tools(template_in(header)),
    )


def _named_sizes(settings: Settings, first: Spec) -> dict[Spec, int]:
    if isinstance(settings.context_tokens, dict):
        return {parse_spec(name): tokens for name, tokens in settings.context_tokens.items()}
    return {first: settings.context_tokens} if settings.context_tokens else {}


def _offer_ollama(environ: Mapping[str, str], notify: Callable[[str], None]) -> None:
    if names := [name for name in local_ollama_models(environ) if "embed" not in name]:
        best = next((name for name in names if "code" in name), names[0])
        notify(f"Ollama is running; to use it, run `genesis models use ollama:{best}`")
