import os
import select
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Timer

import pytest

from genesis_cluster.config import MEGABYTE
from genesis_cluster.core.sandbox.isolation import limits, process
from genesis_cluster.errors import Interrupted

# The daemon leaves its parent and its session, and holds a FIFO open for as long as it lives.
DAEMON = 'exec 3> "$FIFO"; (setsid sleep 60 > /dev/null 2>&1 &); echo up >&3; '

OWNER = """
import os, sys, threading
from pathlib import Path
from genesis_cluster.core.sandbox.isolation.backends import open_sandbox
from genesis_cluster.v1.workspace_pb2 import Environment, Isolation, Workspace
name, scratch, tree, command = sys.argv[1:]
sandbox = open_sandbox(Isolation.Value("ISOLATION_" + name.upper()), Path(scratch))
with sandbox.open(Path(tree), Workspace(environment=Environment(root=tree)), [], threading.Event()) as box:
    os.mkfifo(box.exchange / "fifo")
    print(box.exchange / "fifo", flush=True)
    box.run(command, {"FIFO": str(box.exchange / "fifo")}, 60)
"""


def hung_up(fifo, seconds=0):
    return bool(select.select([fifo], [], [], seconds)[0]) and fifo.read(1) == b""


@pytest.mark.parametrize("ending", ["exit", "stop", "close", "cancel"])
def test_no_process_is_left(project, ending):
    with project.open() as box:
        os.mkfifo(path := box.exchange / "fifo")
        running = box.start(DAEMON + ("true" if ending == "exit" else "sleep 60"), {"FIFO": str(path)})
        fifo = path.open("rb", buffering=0)
        assert fifo.read(3) == b"up\n"
        if ending == "exit":
            assert running.wait(60).code == 0
        elif ending == "stop":
            assert running.stop().code == 137
        elif ending == "cancel":
            Timer(0.01, project.cancel.set).start()
            with pytest.raises(Interrupted):
                running.wait(600)
        assert hung_up(fifo) == (ending != "close")
    with fifo:
        assert hung_up(fifo)


def test_no_process_outlives_a_killed_owner(project):
    sandbox = project.sandbox
    command = [sys.executable, "-c", OWNER, sandbox.name, sandbox.scratch, project.tree, DAEMON + "sleep 60"]
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as owner,
        open(owner.stdout.readline().strip(), "rb", buffering=0) as fifo,
    ):
        assert fifo.read(3) == b"up\n"
        owner.kill()
        assert hung_up(fifo, 30)


def test_a_process_outlives_the_thread_that_started_it(project):
    def start(box):
        running = box.start('read word < "$FIFO"; read word < "$FIFO"2; echo $word', {"FIFO": str(fifo)})
        fifo.write_text("started\n")
        return running

    with project.open() as box:
        os.mkfifo(fifo := box.exchange / "fifo")
        os.mkfifo(box.exchange / "fifo2")
        with ThreadPoolExecutor(1) as pool:
            running = pool.submit(start, box).result()
        assert running.wait(0.1) is None
        (box.exchange / "fifo2").write_text("alive\n")
        assert running.wait(60).output == "alive\n"


def test_a_hanging_command_is_ended(project):
    with project.open() as box:
        result = box.run("sleep 60", {}, 0.05)
    assert (result.code, result.exceeded) == (137, "time")


def test_long_output_keeps_its_head_and_tail(project):
    result = project.run("seq 100000", limits={"output_bytes": 200})
    assert result.output.startswith("1\n2\n")
    assert result.output.endswith("99999\n100000\n")
    assert "cut from 588895 bytes" in result.output
    assert (len(result.output) <= 200, result.exceeded) == (True, "")


def test_endless_output_is_ended(project, monkeypatch):
    monkeypatch.setattr(process, "MAX_PRINTED_BYTES", MEGABYTE)
    assert project.run("yes").exceeded == "output"


def test_one_process_cannot_allocate_beyond_the_limit(project):
    result = project.run(project.python("bytearray(100 << 20)"), limits={"memory_bytes": 64 * MEGABYTE})
    assert "MemoryError" in result.output


def test_memory_is_counted_across_processes(project):
    hog = project.python("import time; held = b'x' * (35 << 20); time.sleep(60)")
    assert project.run(f"{hog} & {hog}", limits={"memory_bytes": 64 * MEGABYTE}).exceeded == "memory"


@pytest.mark.parametrize(
    "command",
    [
        "head -c 3000000 /dev/zero > big",
        'for f in a "$TMPDIR/b" "$HOME/c"; do head -c 400000 /dev/zero > "$f"; done; sleep 60',
    ],
)
def test_writes_are_limited(project, command):
    assert project.run(command, limits={"disk_bytes": MEGABYTE}).exceeded == "disk"


def test_the_snapshot_does_not_count_as_written(project):
    project.write(project.tree / "data", "x" * 2 * MEGABYTE)
    assert project.run("echo a > a", limits={"disk_bytes": MEGABYTE}).exceeded == ""


def test_the_number_of_processes_is_limited(project, monkeypatch):
    monkeypatch.setattr(limits, "MAX_PROCESSES", 10)
    assert project.run("for i in $(seq 12); do sleep 60 & done; wait").exceeded == "processes"
