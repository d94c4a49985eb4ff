"""Genesis beside Aider and mini-swe-agent, on one model server. Run it again to resume.

The others come from PyPI, in environments of their own, and are told the test command. Tokens are the
server's count, without cached prefixes, and include the unsolved tasks.

Both are built for far stronger models, and on two cores a minute is enough for only a reply or two. The
result shows what each does on a small machine, and says nothing about a large model.
"""

import argparse
import os
import shlex
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import httpx2

from benchmarks.harness import PYTEST, RESULTS, Ledger, Row, fresh_node, write_files
from benchmarks.humanevalfix import attempt
from benchmarks.humanevalfix_tasks import Task, load_tasks
from genesis_cluster.core.models.catalogue import FALLBACK
from genesis_cluster.core.models.engine import Engine
from genesis_cluster.core.models.weights import fetch_weights

MODEL = "local"
CONTEXT_TOKENS = 4096
REQUEST = f"The test in test_solution.py fails. Fix the bug in solution.py. To run the test: {PYTEST} -q"
ARGUMENTS = {
    "aider": [
        *("--model", f"openai/{MODEL}", "--message", REQUEST, "--yes-always", "--no-git"),
        *("--test-cmd", f"{PYTEST} -q", "--auto-test", "--read", "test_solution.py", "solution.py"),
        *shlex.split("--no-check-update --no-analytics --no-show-model-warnings --no-pretty"),
    ],
    # The model has no native tool calls, so the agent uses its text protocol.
    "mini": [
        *("--model", f"openai/{MODEL}", "--task", REQUEST, "--yolo", "--exit-immediately"),
        *shlex.split("--config mini_textbased.yaml --model-class litellm_textbased --cost-limit 0"),
    ],
}
OFFLINE = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "MSWEA_CONFIGURED": "true",
    "MSWEA_COST_TRACKING": "ignore_errors",
}


def tokens_so_far(engine: Engine) -> int:
    """What the server has read and written. A prompt's cached prefix is not counted again."""
    page = httpx2.get(
        engine.base_url.removesuffix("/v1") + "/metrics",
        headers={"authorization": f"Bearer {engine.api_key}"},
        timeout=120,
    ).raise_for_status()
    counters = dict(line.split() for line in page.text.splitlines() if not line.startswith("#"))
    names = ("llamacpp:prompt_tokens_total", "llamacpp:tokens_predicted_total")
    return round(sum(float(counters[name]) for name in names))


def run_agent(name: str, program: Path, seconds: float, task: Task) -> Row:
    """The agent runs the model's commands, so all but its own folder is read-only."""
    with tempfile.TemporaryDirectory() as home, (RESULTS / f"{name}-{task.number}.log").open("w") as log:
        repo = Path(home, "repo")
        repo.mkdir()
        write_files(repo, task.files())
        box = shlex.split("bwrap --ro-bind / / --dev /dev --proc /proc --unshare-pid --die-with-parent")
        variables = {key: os.environ[key] for key in ("PATH", "OPENAI_BASE_URL", "OPENAI_API_KEY")}
        started = time.monotonic()
        try:
            ended = subprocess.run(
                [*box, "--bind", home, home, program, *ARGUMENTS[name]],
                cwd=repo,
                env=variables | OFFLINE | {"HOME": home, "TMPDIR": home, "PYTHONUNBUFFERED": "1"},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                timeout=seconds,
            )
            status = f"exit {ended.returncode}"
        except subprocess.TimeoutExpired:
            status = "out of time"
        elapsed = time.monotonic() - started
        solution = repo / "solution.py"
        solved = solution.is_file() and task.passes(solution.read_text("utf-8", "replace"))
    return {"solved": solved, "status": status, "seconds": elapsed}


def measure(name: str, run: Callable[[Task], Row], tasks: list[Task], engine: Engine) -> None:
    ledger = Ledger(f"beside-{name}")
    for task in tasks:
        if str(task.number) not in ledger.rows:
            before = tokens_so_far(engine)
            row = run(task)
            ledger.add(str(task.number), row | {"served_tokens": tokens_so_far(engine) - before})
    rows = [ledger.rows[str(task.number)] for task in tasks]
    solved, seconds, tokens = (
        sum(row[key] for row in rows) for key in ("solved", "seconds", "served_tokens")
    )
    each = f"; {seconds / solved:.0f} s and {tokens / solved:.0f} tokens per solved task" if solved else ""
    print(f"{name}: {solved} of {len(rows)} solved in {seconds:.0f} s and {tokens} tokens{each}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="humanevalpack.jsonl, for Python")
    for name in ARGUMENTS:
        parser.add_argument(f"--{name}", type=Path, help=f"the `{name}` program; without it, it is left out")
    parser.add_argument("--ids", default="3::14", help='a slice such as "1::4", or a list such as "0,10"')
    parser.add_argument("--seconds", type=float, default=60)
    options = parser.parse_args()
    tasks = load_tasks(options.data, options.ids)
    engine = Engine(fetch_weights(FALLBACK.model, print), CONTEXT_TOKENS)
    os.environ.update(OPENAI_BASE_URL=engine.base_url, OPENAI_API_KEY=engine.api_key)

    for name in ARGUMENTS:
        if program := getattr(options, name):
            measure(name, partial(run_agent, name, program.absolute(), options.seconds), tasks, engine)
    settings = {"model": f"openai:{MODEL}", "context_tokens": CONTEXT_TOKENS, "max_seconds": options.seconds}
    with fresh_node(**settings) as client:
        measure("genesis", lambda task: attempt(client, task, task), tasks, engine)


if __name__ == "__main__":
    main()
