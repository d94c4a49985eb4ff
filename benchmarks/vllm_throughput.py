"""Tokens a second from vLLM, through Genesis's own client, as requests pile up.

It runs one replica on the GPUs in CUDA_VISIBLE_DEVICES, or with a CPU build on the cores, without Ray.
GENESIS_VLLM* settings apply.
"""

import argparse
import inspect
import textwrap
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from threading import Event

from genesis_cluster.config import Settings
from genesis_cluster.core.models.routing import Breakers, open_model
from genesis_cluster.core.models.vllm.installation import is_cpu_build
from genesis_cluster.core.models.vllm.server import Server
from genesis_cluster.internal.model_pb2 import Prompt
from genesis_cluster.v1.model_pb2 import ModelEndpoint, Provider

CODE = inspect.getsource(textwrap.dedent)


def main() -> None:
    settings = Settings().for_node()
    parser = argparse.ArgumentParser(description=__doc__)
    usual = settings.vllm_cpu_model if is_cpu_build(settings.vllm) else settings.vllm_model
    parser.add_argument("--model", default=usual)
    parser.add_argument("--requests", type=int, nargs="+", default=[1, 4, 16, 64], help="at a time")
    parser.add_argument("--samples", type=int, default=4)
    parser.add_argument("--tokens", type=int, default=200, help="of each sample")
    options = parser.parse_args()
    began, server = time.monotonic(), Server(options.model, settings, "127.0.0.1")
    try:
        while not (standing := server.standing()).base_url:
            if standing.problem:
                raise SystemExit(standing.problem)
            time.sleep(1)
        print(f"ready after {time.monotonic() - began:.0f} s")
        endpoint = ModelEndpoint(
            provider=Provider.PROVIDER_VLLM,
            name=options.model,
            context_tokens=standing.context_tokens or 4096,
        )
        model = open_model(
            [endpoint], {}, Breakers(), lambda *_: nullcontext((standing.base_url, standing.api_key))
        )

        def ask(number: int) -> int:
            prompt = Prompt(
                max_output_tokens=options.tokens, temperature=0.7, samples=options.samples, seed=number
            )
            prompt.turns.add(text=f"{CODE}\nWrite version {number} of this function, in another style.")
            return model.complete(prompt, Event()).output_tokens

        ask(0)
        for requests in options.requests:
            began = time.monotonic()
            with ThreadPoolExecutor(requests) as threads:
                tokens = sum(threads.map(ask, range(3 * requests)))
            print(f"{requests} at a time: {tokens / (time.monotonic() - began):,.0f} output tokens a second")
    finally:
        server.stop()


if __name__ == "__main__":
    main()
