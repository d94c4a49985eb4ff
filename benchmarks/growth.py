"""At ten times the usual size, does CPU time grow faster than the input?

Ratios vary by a factor of nearly two between runs, so they can rule out quadratic cost, and no more.
"""

import argparse
import gc
import io
import json
import resource
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.harness import PYTEST, cpu_seconds, fresh_node, write_files
from genesis_cluster.base.logs.cleaning import clean
from genesis_cluster.base.secrets.privacy import redact
from genesis_cluster.client import Client
from genesis_cluster.core.languages.junit import read_junit
from genesis_cluster.core.workspace.patch import parse_patch, render_patch
from genesis_cluster.core.workspace.snapshot import take_snapshot
from genesis_cluster.core.workspace.trees import Tree
from genesis_cluster.faculties import introspection
from genesis_cluster.faculties.chat.repository import Repository
from genesis_cluster.faculties.command_logs.summary import Summary
from genesis_cluster.faculties.experiments.task_file import read_task_file
from genesis_cluster.faculties.memory.ingestion.documents import as_memories, read_content
from genesis_cluster.faculties.memory.ingestion.lines import read_lines
from genesis_cluster.frontends.gateway import conversation
from genesis_cluster.frontends.gateway.translation import translate
from genesis_cluster.frontends.setup.document import Document
from genesis_cluster.v1.goal_pb2 import Status
from genesis_cluster.v1.workspace_pb2 import Changes, FileState
from tests.instance import BUGGY, TESTS

ROUNDS = 3

Work = Callable[[], object]


def functions(count: int, changed_every: int = 0) -> str:
    def sign(number: int) -> str:
        return "-" if changed_every and number % changed_every == 0 else "+"

    return "".join(f"def step_{n}(a):\n    b = a {sign(n)} {n}\n    return b\n\n\n" for n in range(count))


def modules(folder: Path, count: int) -> Path:
    """Each imports two others, which makes one large cycle."""
    sources = (f"import m{(n + 1) % count}, m{n // 2}\n\n{functions(3)}" for n in range(count))
    return write_files(folder, {f"m{number}.py": source for number, source in enumerate(sources)})


def snapshot(folder: Path, files: int) -> Work:
    return partial(take_snapshot, modules(folder, files))


def patch_of_many_files(folder: Path, files: int) -> Work:
    names = [f"m{number}.py" for number in range(files)]
    return _patch(folder, dict.fromkeys(names, functions(9)), dict.fromkeys(names, functions(9, 4)))


def patch_of_one_file(folder: Path, lines: int) -> Work:
    return _patch(folder, {"m.py": functions(lines // 5)}, {"m.py": functions(lines // 5, 4)})


def _patch(folder: Path, *sides: dict[str, str]) -> Work:
    before, after = ([FileState(path=path, content=side[path].encode()) for path in side] for side in sides)
    tree = Tree.of_folder(write_files(folder, sides[0]))
    return lambda: parse_patch(render_patch(Changes(before=before, after=after)).encode(), tree)


def import_graph(folder: Path, count: int) -> Work:
    return partial(introspection.ask, "cycles", modules(folder, count))


def chat_search(folder: Path, files: int) -> Work:
    modules(folder, files)
    return lambda: Repository(folder, folder / "home", print).search("What does step_1 return?")


def memory_lines(folder: Path, lines: int) -> Work:
    rows = ({"text": f"Parcel {n} has left.", "thread": "t", "time": "2024-03-01"} for n in range(lines))
    content = "\n".join(map(json.dumps, rows)).encode()
    return lambda: read_lines(io.BytesIO(content), "lines", print)


def document(folder: Path, sections: int) -> Work:
    content = "".join(f"## Part {n}\n\n{'A sentence of prose. ' * 30}\n\n" for n in range(sections)).encode()
    return lambda: as_memories("a.md", read_content(content, "text/markdown", "a.md", "a"), [])


def shield(folder: Path, secrets: int) -> Work:
    return partial(redact, "".join(f"password = 'hunter{n}'\n{functions(1)}" for n in range(secrets)))


def command_output(folder: Path, lines: int) -> Work:
    content = "".join(f"\x1b[31mwarning:\x1b[0m step {n} was slow\r\n" for n in range(lines)).encode()

    def work() -> str:
        summary = Summary()
        for text in clean(iter(partial(io.BytesIO(content).read, 1 << 16), b"")):
            summary.read(text)
        return summary.text(failed=True)

    return work


def junit_report(folder: Path, tests: int) -> Work:
    cases = "".join(f'<testcase name="t{n}"><failure>a.js:{n}</failure></testcase>' for n in range(tests))
    return partial(read_junit, [f"<testsuite>{cases}</testsuite>".encode()], "/repo", {"a.js"})


def experiment_file(folder: Path, tasks: int) -> Work:
    task = {"version": 1, "goal": "g", "hidden": [{"input": [1, 2], "output": 3}]}
    content = json.dumps({"tasks": [task | {"id": number} for number in range(tasks)]})
    return partial(read_task_file, write_files(folder, {"a.json": content}) / "a.json")


def gateway_request(folder: Path, turns: int) -> Work:
    messages = []
    for number in range(turns):
        call = {"type": "tool_use", "id": f"c{number}", "name": "read", "input": {"line": number}}
        result = {"type": "tool_result", "tool_use_id": f"c{number}", "content": functions(20)}
        messages += [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]
    content = json.dumps({"messages": messages}).encode()

    def work() -> object:
        body = conversation.parse(content)
        return list(conversation.turns_of(body, "project")), conversation.encode(translate(body, to="openai"))

    return work


def editor_settings(folder: Path, entries: int) -> Work:
    content = json.dumps({f"key{n}": {"history": [n, "text"]} for n in range(entries)}, indent=2).encode()
    return lambda: Document(Path("a.json"), content).put(("servers", "genesis"), {"command": "genesis"})


def many_tests(tests: int) -> dict[str, str]:
    passing = "".join(f"\ndef test_{n}():\n    assert area(0, 0) < {n + 1}\n" for n in range(tests))
    return {"shapes.py": BUGGY, "test_shapes.py": TESTS + passing}


def long_module(lines: int) -> dict[str, str]:
    return {"shapes.py": functions(lines // 5) + BUGGY, "test_shapes.py": TESTS}


# Each with its usual size.
IN_PROCESS: dict[Callable[[Path, int], Work], int] = {
    snapshot: 1000,
    patch_of_many_files: 50,
    patch_of_one_file: 1000,
    import_graph: 200,
    chat_search: 200,
    memory_lines: 1000,
    document: 100,
    shield: 1000,
    command_output: 5000,
    junit_report: 1000,
    experiment_file: 100,
    gateway_request: 100,
    editor_settings: 1000,
}
GOALS = {many_tests: 200, long_module: 1000}


def _own_seconds() -> float:
    return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))


def seconds_in_process(prepare: Callable[[Path, int], Work], size: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        work, rounds = prepare(Path(folder), size), []
        for _ in range(ROUNDS):
            # Or a collection would cost what the imports and earlier cases left, at any size.
            gc.freeze()
            began = _own_seconds()
            work()
            rounds.append(_own_seconds() - began)
    return min(rounds)


def seconds_to_solve(client: Client, files: Callable[[int], dict[str, str]], size: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        repo, began = write_files(Path(folder), files(size)), cpu_seconds(client)
        goal = client.wait(client.solve(repo=repo, test=PYTEST).id)
        assert goal.status == Status.STATUS_VERIFIED, goal
        return cpu_seconds(client) - began


def compare(name: str, usual: int, seconds: Callable[[int], float]) -> None:
    small, large = seconds(usual), seconds(10 * usual)
    print(
        f"{name:20} {usual:5} {small * 1000:8.1f} ms {large * 1000:8.1f} ms {large / small:5.1f}x", flush=True
    )


def main() -> None:
    names = [case.__name__ for case in (*IN_PROCESS, *GOALS)]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--case", choices=names, nargs="+", default=names)
    chosen = parser.parse_args().case
    for prepare, usual in IN_PROCESS.items():
        if prepare.__name__ in chosen:
            compare(prepare.__name__, usual, partial(seconds_in_process, prepare))
    if goals := [files for files in GOALS if files.__name__ in chosen]:
        with fresh_node(model="none") as client:
            # The first goal starts the actors.
            seconds_to_solve(client, many_tests, 0)
            for files in goals:
                compare(files.__name__, GOALS[files], partial(seconds_to_solve, client, files))


if __name__ == "__main__":
    main()
