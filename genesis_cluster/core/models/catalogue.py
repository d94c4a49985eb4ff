"""The embedded models that Genesis recommends, and what is on this machine."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import psutil

from genesis_cluster.config import Settings
from genesis_cluster.core.models.embedding import DEFAULT_EMBEDDER, FORMER_EMBEDDER, fetch_embedder
from genesis_cluster.core.models.machine import usable_memory
from genesis_cluster.core.models.servers import local_ollama_models
from genesis_cluster.core.models.spec import Embedded, HubModel, Served, parse_spec
from genesis_cluster.core.models.weights import cached_hub_models, cached_weights, fetch_weights
from genesis_cluster.errors import EnvironmentFault, InputError
from genesis_cluster.v1.memory_pb2 import Embedder

GIGABYTE = 10**9


@dataclass(frozen=True)
class Entry:
    model: HubModel
    gigabytes: float
    memory_gigabytes: int
    """The machine's memory that leaves room for the node, the tests and the user's own work."""
    note: str


# Best first.
RECOMMENDED = (
    Entry(HubModel("Qwen/Qwen2.5-Coder-7B-Instruct-GGUF"), 4.7, 15, "trained on code; for 16 GB of memory"),
    Entry(HubModel("Qwen/Qwen2.5-Coder-1.5B-Instruct-GGUF"), 1.1, 0, "trained on code; for less memory"),
)
FALLBACK = Entry(HubModel("HuggingFaceTB/SmolLM2-1.7B-Instruct"), 1.0, 0, "the fallback for less memory")
LARGER_FALLBACK = Entry(HubModel("HuggingFaceTB/SmolLM3-3B"), 1.9, 7, "the fallback; weaker at code")


@dataclass(frozen=True)
class ModelListing:
    spec: str
    size: int
    """In bytes; approximate until it is downloaded, and zero if unknown."""
    downloaded: bool
    default: bool
    """`solve` would use it."""
    note: str


def recommend(memory_bytes: int) -> HubModel:
    return next(entry.model for entry in RECOMMENDED if memory_bytes >= entry.memory_gigabytes * GIGABYTE)


def fallback() -> HubModel:
    """The one that suits this machine, unless only the other is here already."""
    roomy = usable_memory() >= LARGER_FALLBACK.memory_gigabytes * GIGABYTE
    suited = LARGER_FALLBACK if roomy else FALLBACK
    cached = (entry for entry in (suited, FALLBACK, LARGER_FALLBACK) if cached_weights(entry.model))
    return next(cached, suited).model


def fetch_default(notify: Callable[[str], None], *, retry: bool = False) -> tuple[HubModel, Path]:
    """The best model that can be had. Only `retry` asks the hub again once the fallback is cached."""
    best, weaker = recommend(psutil.virtual_memory().total), fallback()
    if not retry and _default() != best:
        notify(f"using {weaker}; `genesis models pull` tries for the stronger {best}")
    else:
        try:
            return best, fetch_weights(best, notify)
        except EnvironmentFault as fault:
            notify(f"{fault.message.splitlines()[0]}; falling back to {weaker}")
    return weaker, fetch_weights(weaker, notify)


def pull(spec: str | None, notify: Callable[[str], None]) -> list[str]:
    """Fetch one model, or the default chat and embedding models. Returns what is now ready."""
    match parse_spec("embedded" if spec is None else spec):
        case Embedded(None):
            chat = str(Embedded(fetch_default(notify, retry=True)[0]))
            return [chat, _pull_embedder(DEFAULT_EMBEDDER, notify)] if spec is None else [chat]
        case Embedded(DEFAULT_EMBEDDER.source | FORMER_EMBEDDER.source) as embedder:
            return [_pull_embedder(embedder, notify)]
        case Embedded(HubModel() | Path() as source) as named:
            fetch_weights(source, notify)
            return [str(named)]
        case Served("ollama", name):
            raise InputError("bad_model", f"only Ollama can download its models\nRun `ollama pull {name}`.")
        case other:
            raise InputError("bad_model", f"{other} has nothing to download\nName an embedded model.")


def list_models(settings: Settings, environ: Mapping[str, str]) -> list[ModelListing]:
    chosen = parse_spec(settings.model or "embedded")
    chosen = Embedded(_default()) if chosen == Embedded() else chosen
    entries = {entry.model: entry for entry in (*RECOMMENDED, LARGER_FALLBACK, FALLBACK)}
    sources: list[HubModel | Path] = [*entries, *cached_hub_models()]
    if isinstance(chosen, Embedded) and chosen.source:
        sources.append(chosen.source)
    listings = []
    for source in dict.fromkeys(sources):
        entry = entries.get(source) if isinstance(source, HubModel) else None
        weights = cached_weights(source)
        size = weights.stat().st_size if weights else int(entry.gigabytes * GIGABYTE) if entry else 0
        spec = Embedded(source)
        listings.append(
            ModelListing(str(spec), size, bool(weights), spec == chosen, entry.note if entry else "")
        )
    for name, size in local_ollama_models(environ).items():
        default = chosen in (Served("ollama", name), Served("ollama", name.removesuffix(":latest")))
        listings.append(ModelListing(f"ollama:{name}", size, True, default, "served by Ollama"))
    if not any(listing.default for listing in listings):
        listings.append(ModelListing(str(chosen), 0, False, True, "from your settings"))
    return listings


def _default() -> HubModel:
    best = recommend(psutil.virtual_memory().total)
    return fallback() if not cached_weights(best) and cached_weights(fallback()) else best


def _pull_embedder(embedder: Embedded, notify: Callable[[str], None]) -> str:
    fetch_embedder(Embedder(spec=str(embedder)), notify)
    return str(embedder.source)
