"""How long a rewrite takes on the embedded engine, and on llama.cpp's own server at its defaults.

Both get the same weights, and the prompts that the rewriter makes for HumanEvalFix tasks.
"""

import argparse
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from threading import Event

import httpx2

from benchmarks.harness import Ledger, Row
from benchmarks.humanevalfix_tasks import Task, load_tasks
from genesis_cluster.core.models.choice import embedded_endpoint
from genesis_cluster.core.models.engine import MOST_CONTEXT, Engine
from genesis_cluster.core.models.spec import Embedded, parse_spec
from genesis_cluster.core.proposers.rewrite.proposer import Rewriter
from genesis_cluster.core.proposers.rewrite.rotation import Style
from genesis_cluster.faculties.improvement.exercise import Exercise
from genesis_cluster.internal.model_pb2 import Completion, Prompt, Role, Sample
from genesis_cluster.stored.goal_pb2 import Policy
from genesis_cluster.v1.model_pb2 import ModelEndpoint

WAYS = [f"{server}:{style.name.lower()}" for server in ("llama-server", "genesis") for style in Style]
LOADING_SECONDS = 120


class TimedModel:
    """Asks for one greedy sample, so that both servers write the same, and keeps the server's timings."""

    context_tokens = MOST_CONTEXT

    def __init__(self, http: httpx2.Client) -> None:
        self._http = http
        self.row: Row = {}

    def complete(
        self, prompt: Prompt, cancel: Event, on_text: Callable[[str], None] | None = None
    ) -> Completion:
        roles = [Role.Name(turn.role).removeprefix("ROLE_").lower() for turn in prompt.turns]
        request = {
            "messages": [{"role": r, "content": t.text} for r, t in zip(roles, prompt.turns, strict=True)],
            "max_tokens": prompt.max_output_tokens,
            "stop": list(prompt.stop),
            "temperature": 0,
            "chat_template_kwargs": {"enable_thinking": False},
        }
        began = time.monotonic()
        reply = self._http.post("chat/completions", json=request).raise_for_status().json()
        [choice] = reply["choices"]
        # llama.cpp may repeat the start that it was given.
        text = choice["message"]["content"].removeprefix(prompt.turns[-1].text)
        self.row = reply["timings"] | {"seconds": time.monotonic() - began, "reply": text}
        return Completion(samples=[Sample(text=text, truncated=choice["finish_reason"] == "length")])


@contextmanager
def embedded(endpoint: ModelEndpoint) -> Iterator[httpx2.Client]:
    with closing(Engine(endpoint.weights_path, endpoint.context_tokens)) as engine:
        key = {"authorization": f"Bearer {engine.api_key}"}
        with httpx2.Client(base_url=engine.base_url, headers=key, trust_env=False, timeout=None) as http:
            yield http


@contextmanager
def llama_server(program: Path, endpoint: ModelEndpoint) -> Iterator[httpx2.Client]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [str(program), "--model", endpoint.weights_path, "--port", str(port)]
    with (
        subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server,
        httpx2.Client(base_url=f"http://127.0.0.1:{port}/v1", trust_env=False, timeout=None) as http,
    ):
        try:
            deadline = time.monotonic() + LOADING_SECONDS
            while not _is_ready(http):
                if server.poll() is not None or time.monotonic() > deadline:
                    raise SystemExit(f"It did not start: {' '.join(command)}")
                time.sleep(0.1)
            yield http
        finally:
            server.kill()


def _is_ready(http: httpx2.Client) -> bool:
    with suppress(httpx2.TransportError):
        return http.get("health").is_success
    return False


def rewrite(http: httpx2.Client, task: Task, style: str) -> Row:
    tests = task.files()["test_solution.py"].replace("from solution ", "from program ", 1)
    exercise, model = Exercise(task.source, tests), TimedModel(http)
    problem = replace(exercise.problem, policy=Policy(prompts={style: 1000}))
    candidates = Rewriter(problem, model).propose(16, Event()) or []
    return model.row | {"right": any(task.passes(exercise.patched(c.edits).decode()) for c in candidates)}


def summary(way: str, rows: Sequence[Row]) -> str:
    def total(name: str) -> float:
        return float(sum(row[name] for row in rows))

    return (
        f"{way:20} reads {1000 * total('prompt_n') / total('prompt_ms'):5.1f} tokens/s,"
        f" writes {1000 * total('predicted_n') / total('predicted_ms'):5.1f};"
        f" each {total('prompt_n') / len(rows):4.0f} read, {total('predicted_n') / len(rows):4.0f} written,"
        f" {total('seconds') / len(rows):5.1f} s; right {total('right'):.0f} of {len(rows)}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="HumanEvalFix's Python tasks, as JSON lines")
    parser.add_argument("llama_server", type=Path, help="llama.cpp's `llama-server` program")
    parser.add_argument("--model", default="embedded:HuggingFaceTB/SmolLM2-1.7B-Instruct")
    parser.add_argument("--ids", default="16,34,58", help='a slice such as "0::8", or a list')
    usual = ["llama-server:fix", "genesis:fix", "genesis:afresh"]
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=usual, metavar="SERVER:STYLE")
    arguments = parser.parse_args()
    if not isinstance(spec := parse_spec(arguments.model), Embedded):
        parser.error("--model must be an embedded model")
    endpoint, tasks = embedded_endpoint(spec, print), load_tasks(arguments.data, arguments.ids)
    ledger = Ledger(f"model-speed-{Path(endpoint.name).name}")
    for way in arguments.ways:
        server, _, style = way.partition(":")
        if due := [task for task in tasks if f"{way} {task.number}" not in ledger.rows]:
            # Each way has a server of its own, so that none finds its prompts in another's cache.
            own = server == "genesis"
            with embedded(endpoint) if own else llama_server(arguments.llama_server, endpoint) as http:
                for task in due:
                    ledger.keep(f"{way} {task.number}", rewrite(http, task, style))
        print(summary(way, [ledger.rows[f"{way} {task.number}"] for task in tasks]), flush=True)


if __name__ == "__main__":
    main()
