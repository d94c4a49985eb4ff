"""Runs one program on many inputs. Each gets a fork of this interpreter, which costs less than a new one.

This file is run as a script, with the paths of the orders and of the answers.
"""

from __future__ import annotations

import json
import os
import resource
import signal
import sys
from contextlib import suppress
from typing import Any, NoReturn

MOST_TIMEOUTS = 3
ERROR_BYTES = 500


def main(orders_path: str, answers_path: str) -> None:
    with open(orders_path, encoding="utf-8") as file:
        orders = json.load(file)
    timeouts = 0
    with open(answers_path, "w", buffering=1) as answers:
        for given in orders["inputs"]:
            answer = _answer(orders, given, f"{answers_path}.stream")
            print(json.dumps(answer), file=answers)
            timeouts += answer["status"] == -signal.SIGKILL
            if timeouts == MOST_TIMEOUTS:
                return


def _answer(orders: dict[str, Any], given: str, scratch: str) -> dict[str, Any]:
    streams = [_nameless(scratch) for _ in range(3)]
    os.pwrite(streams[0], f"{given}\n".encode(), 0)
    child = os.fork()
    if not child:
        os.setpgid(0, 0)
        for number, stream in enumerate(streams):
            os.dup2(stream, number)
        _run(orders["program"], orders["most_bytes"])
    signal.signal(signal.SIGALRM, lambda *_: os.kill(child, signal.SIGKILL))
    signal.setitimer(signal.ITIMER_REAL, orders["seconds"])
    status = os.waitpid(child, 0)[1]
    signal.setitimer(signal.ITIMER_REAL, 0)
    with suppress(OSError):
        os.killpg(child, signal.SIGKILL)
    output = os.pread(streams[1], os.fstat(streams[1]).st_size, 0)
    error = os.pread(streams[2], ERROR_BYTES, max(0, os.fstat(streams[2]).st_size - ERROR_BYTES))
    for stream in streams:
        os.close(stream)
    return {
        "status": -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status),
        "output": output.decode(errors="replace"),
        "error": error.decode(errors="replace"),
    }


def _nameless(path: str) -> int:
    stream = os.open(path, os.O_RDWR | os.O_CREAT | os.O_TRUNC)
    os.unlink(path)
    return stream


def _run(program: str, most_bytes: int) -> NoReturn:
    status = 1
    try:
        resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes))
        sys.argv = ["program.py"]
        try:
            exec(compile(program, "program.py", "exec"), {"__name__": "__main__"})
        except SystemExit as ending:
            if ending.code not in (None, 0):
                raise
        for thread in sys.modules["threading"].enumerate()[1:] if "threading" in sys.modules else ():
            if not thread.daemon:
                thread.join()
        sys.stdout.flush()
        status = 0
    except BaseException as error:
        os.write(2, f"\n{type(error).__name__}: {error}".encode(errors="replace"))
    finally:
        os._exit(status)


if __name__ == "__main__":
    main(*sys.argv[1:])
