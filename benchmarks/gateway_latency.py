"""Time to the first token through the gateway, beside the same final prompt sent straight to the engine.

The two alternate in order, the engine's prompt cache is off, and the gateway's time includes asking memory.
"""

import argparse
import json
import os
import time
from statistics import fmean, median

import httpx2

from benchmarks.harness import fresh_node
from genesis_cluster.core.models.choice import choose_models
from genesis_cluster.faculties.learning.intervals import paired
from genesis_cluster.frontends.gateway import launching
from genesis_cluster.frontends.gateway.capsules import FRAME
from genesis_cluster.v1.node_pb2 import BorrowModelRequest

PROJECT = "shop"
SERVICES = ("billing", "search", "mail", "images", "orders", "stock", "login", "reports")
RULE = "Answer briefly, name the file that you mean, and say so when you do not know. "
SYSTEM_PROMPTS = {"a bare question": 0, "with instructions": 25}


def first_token(http: httpx2.Client, root: str, key: str, system: str, question: str) -> tuple[float, int]:
    """Seconds, and the prompt's tokens."""
    body = {
        "messages": [{"role": "system", "content": system}, {"role": "user", "content": question}],
        "max_tokens": 1,
        "temperature": 0,
        "stream": True,
        "stream_options": {"include_usage": True},
        # Or the second of each pair would find the first's work done.
        "cache_prompt": False,
    }
    began, seconds = time.perf_counter(), 0.0
    headers = {"authorization": f"Bearer {key}"}
    with http.stream("POST", f"{root}/chat/completions", json=body, headers=headers) as response:
        for line in response.raise_for_status().iter_lines():
            if line.startswith("data: {"):
                chunk = json.loads(line.removeprefix("data: "))
                if not seconds and any(choice["delta"].get("content") for choice in chunk["choices"]):
                    seconds = time.perf_counter() - began
    assert seconds, "the model wrote nothing"
    return seconds, chunk["usage"]["prompt_tokens"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="embedded:HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--pairs", type=int, default=20)
    options = parser.parse_args()
    with fresh_node(model=options.model) as client, httpx2.Client(trust_env=False, timeout=600) as http:
        memory = client.memory(PROJECT)
        for port, service in enumerate(SERVICES, 7000):
            memory.remember(f"The {service} service listens on port {port}.")
        gateway = launching.start(client, PROJECT, None, False, print)
        [endpoint] = choose_models(client.settings, os.environ, print).endpoints
        borrowing = BorrowModelRequest(loan="benchmark", endpoint=endpoint)
        engine = client.connection.ask(lambda node: node.node.BorrowModel, borrowing)
        for name, rules in SYSTEM_PROMPTS.items():
            system, pairs = RULE * rules or "Be brief.", []
            for number in range(options.pairs + 1):
                # Each is new, so the gateway asks memory and writes its decision down every time.
                question = f"Ticket {rules}-{number}: which port does {SERVICES[number % 8]} listen on?"
                final = FRAME.format(memory.capsule(question).text.rstrip("\n")) + question
                ways = {
                    "direct": (engine.base_url, engine.api_key, system, final),
                    "gateway": (f"{gateway.url}/v1", client.token(), system, question),
                }
                timed = {way: first_token(http, *ways[way]) for way in sorted(ways, reverse=number % 2 == 1)}
                (direct, tokens), (through, same) = timed["direct"], timed["gateway"]
                assert tokens == same, f"the prompts differ: {tokens} and {same} tokens"
                pairs.append((direct, through))
            # The first pair warms both up.
            directs, throughs = zip(*pairs[1:], strict=True)
            added = paired([1000 * (through - direct) for direct, through in pairs[1:]], share=False)
            print(
                f"{name}, {tokens} tokens: medians {median(directs) * 1000:.0f} ms direct and "
                f"{median(throughs) * 1000:.0f} ms through; {added.mean:+.1f} ms "
                f"[{added.low:+.1f}, {added.high:+.1f}], or {added.mean / fmean(directs) / 1000:+.1%}; "
                f"load {os.getloadavg()[0]:.1f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
