"""The embedded engine: llama.cpp's server, in this process, on loopback."""

import os
import secrets
from pathlib import Path
from typing import Any

from genesis_cluster.core.models.chat_templates import amended, template_in
from genesis_cluster.core.models.gguf_files import read_header
from genesis_cluster.core.models.machine import usable_cores, usable_memory
from genesis_cluster.errors import EnvironmentFault

SLOTS = 4
PROMPT_CACHE_MEGABYTES = 512
SAMPLE_ROOM_TOKENS = 8192
LEAST_CONTEXT = 4096
# A processor takes minutes to read more. It also keeps to the prompts that suit a small model.
MOST_CONTEXT = 12_288
# The cache of keys and values is taken whole when the model loads.
MEMORY_SHARE = 1 / 6
# How long a thread waits for the others before it sleeps. With OpenMP's 300,000, it holds the core that they
# need whenever another program is busy. It is read when the library loads.
SPINS = 3000
# Where the last few tokens have come before, those that followed are guessed, and checked in one pass.
# The kernels take four tokens at a time, and on a slow processor a longer guess wastes more than it saves.
DRAFT_MATCH, DRAFT_TOKENS = 4, 3


def context_for(header: dict[str, Any]) -> int:
    """The model's own context, as far as its cache fits in a share of this machine's memory."""

    def fact(name: str) -> Any:
        return header[f"{header['general.architecture']}.{name}"]

    def each_layer(name: str, usual: str = "") -> list[int]:
        try:
            value = fact(name)
        except KeyError:
            value = fact(usual)
        return value if isinstance(value, list) else [value] * fact("block_count")

    try:
        own, heads = (
            int(fact("context_length")),
            each_layer("attention.head_count_kv", "attention.head_count"),
        )
        width = header.get(f"{header['general.architecture']}.attention.key_length")
        width = width or fact("embedding_length") // max(each_layer("attention.head_count"))
        # A key and a value, of two bytes for each number.
        tokens = int(usable_memory() * MEMORY_SHARE // (4 * width * sum(heads)))
    except (KeyError, TypeError, ValueError, ZeroDivisionError):
        return LEAST_CONTEXT
    fitting = max(tokens // 2, tokens - SAMPLE_ROOM_TOKENS) // 1024 * 1024
    return min(own or LEAST_CONTEXT, max(fitting, LEAST_CONTEXT), MOST_CONTEXT)


class Engine:
    def __init__(self, weights_path: str | Path, context_tokens: int) -> None:
        os.environ.setdefault("GOMP_SPINCOUNT", str(SPINS))
        import xllamacpp

        self.api_key = secrets.token_urlsafe(32)
        params = xllamacpp.CommonParams()
        params.model.path = str(weights_path)
        # Replies name the model, by default with its path, and the gateway passes them on.
        params.model_alias = {Path(weights_path).stem}
        params.hostnames = ["127.0.0.1"]
        params.port = 0
        params.api_keys = [self.api_key]
        params.ui = False
        params.endpoint_slots = False
        params.endpoint_metrics = True
        params.verbosity = 1
        params.warmup = False
        # The slots share one pool, so a prompt's samples store it once. The rest is their room.
        params.n_parallel = SLOTS
        params.kv_unified = True
        params.n_ctx = context_tokens + min(context_tokens, SAMPLE_ROOM_TOKENS)
        params.cache_ram_mib = PROMPT_CACHE_MEGABYTES
        # A cancelled request is noticed between batches.
        params.n_batch = params.n_ubatch = 128
        params.speculative.types = [xllamacpp.common_speculative_type.COMMON_SPECULATIVE_TYPE_NGRAM_SIMPLE]
        params.speculative.ngram_simple.size_n = DRAFT_MATCH
        params.speculative.ngram_simple.size_m = DRAFT_TOKENS
        params.chat_template = amended(template_in(read_header(weights_path)))
        # Thinking takes minutes on a CPU, so a request has to ask for it.
        params.enable_reasoning = 0
        params.default_template_kwargs = {"enable_thinking": "false"}
        params.cpuparams.n_threads = params.cpuparams_batch.n_threads = usable_cores()
        try:
            self._server = xllamacpp.Server(params)
        except RuntimeError:
            raise EnvironmentFault(
                "model_load_failed",
                f"the embedded engine could not load {weights_path}\n"
                "Free some memory or lower context_tokens; if it is damaged, delete it and pull again.",
            ) from None
        self.base_url = f"{self._server.listening_address}/v1"

    def close(self) -> None:
        # The binding stops the server when its last reference goes.
        self._server = None
