"""The embedded engine: llama.cpp's server, in this process, on loopback."""

import os
import secrets
from pathlib import Path

import psutil

from genesis_cluster.errors import EnvironmentFault

SLOTS = 4
PROMPT_CACHE_MEGABYTES = 512


class Engine:
    def __init__(self, weights_path: str | Path, context_tokens: int) -> None:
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
        # The slots share one pool, so a prompt's samples store it once. The second half is their room.
        params.n_parallel = SLOTS
        params.kv_unified = True
        params.n_ctx = 2 * context_tokens
        params.cache_ram_mib = PROMPT_CACHE_MEGABYTES
        # A cancelled request is noticed between batches.
        params.n_batch = params.n_ubatch = 128
        cores = min(psutil.cpu_count(logical=False) or 1, len(os.sched_getaffinity(0)))
        params.cpuparams.n_threads = params.cpuparams_batch.n_threads = cores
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
