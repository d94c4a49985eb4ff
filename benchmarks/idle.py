"""What the mind costs an idle node: CPU seconds and model tokens, side by side with a node without it."""

import argparse
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import psutil
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.harness import PYTEST, write_files
from genesis_cluster.client import Client
from genesis_cluster.config import NodeSettings, Settings

DEFAULTS = NodeSettings()
SETTLE_SECONDS = 30
TARGET = 1.2


def cpu_seconds(roots: list[psutil.Process]) -> float:
    """With their descendants, those that have ended included."""
    processes = {each for root in roots for each in (root, *root.children(recursive=True))}
    return sum(sum(process.cpu_times()[:4]) for process in processes)


def model_tokens(client: Client) -> float:
    page = build_opener(ProxyHandler({})).open(client.status().metrics_url).read().decode()
    [tokens] = (each for each in text_string_to_metric_families(page) if each.name == "genesis_model_tokens")
    return sum(sample.value for sample in tokens.samples)


def watch_a_repository(client: Client, repo: Path) -> psutil.Process:
    write_files(repo, {"test_nothing.py": "def test_nothing():\n    pass\n"})
    git = ["git", "-C", str(repo), "-c", "user.name=benchmark", "-c", "user.email=benchmark@localhost"]
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "Begin"]):
        subprocess.run([*git, *command], check=True)
    before = set(psutil.Process().children())
    client.mind.watch(repo, test=PYTEST)
    [watcher] = set(psutil.Process().children()) - before
    return watcher


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=DEFAULTS.mind_seconds + 20)
    parser.add_argument(
        "--dreams", action="store_true", help="measure after the idle dream, which starts further actors"
    )
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        nodes = {
            name: Client(folder / name, Settings(mind=name != "off", dreams=options.dreams))
            for name in ("off", "on", "watching")
        }
        for client in nodes.values():
            stack.callback(client.down)
        roots = {name: [psutil.Process(client.up().pid)] for name, client in nodes.items()}
        roots["watching"].append(watch_a_repository(nodes["watching"], folder / "repo"))
        # This starts the mind.
        nodes["on"].mind.status()
        time.sleep(SETTLE_SECONDS + DEFAULTS.dream_seconds * options.dreams)
        before = {name: cpu_seconds(processes) for name, processes in roots.items()}
        time.sleep(options.seconds)
        used = {name: cpu_seconds(processes) - before[name] for name, processes in roots.items()}
        print(f"Idle for {options.seconds:g} s. The target for `on` is {TARGET}x.")
        for name, client in nodes.items():
            print(
                f"{name:<9} {used[name]:5.2f} CPU s  {used[name] / used['off']:.2f}x  "
                f"{model_tokens(client):g} model tokens  {len(client.status().actors)} actors  "
                f"{client.mind.status().ticks} ticks in all"
            )


if __name__ == "__main__":
    main()
