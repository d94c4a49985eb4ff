"""Runs the user's own command, with no terminal and no input. It is not sandboxed."""

import os
import select
import shlex
import shutil
import signal
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

from genesis_cluster.base.logs.cleaning import clean
from genesis_cluster.base.logs.store import Run, Spool
from genesis_cluster.base.secrets.privacy import redact
from genesis_cluster.errors import InputError
from genesis_cluster.faculties.command_logs.interactive import commands_in, refuse_interactive
from genesis_cluster.faculties.command_logs.summary import Summary

UNATTENDED = {
    **dict.fromkeys(("PAGER", "GIT_PAGER", "MANPAGER"), "cat"),
    **dict.fromkeys(("EDITOR", "VISUAL", "GIT_EDITOR"), "false"),
    "TERM": "dumb",
    "NO_COLOR": "1",
    "GIT_TERMINAL_PROMPT": "0",
    "DEBIAN_FRONTEND": "noninteractive",
    "PYTHONUNBUFFERED": "1",
}
# How long output is still read once the command has ended, since a daemon may hold the pipe for ever.
LINGER_SECONDS = 1.0
FORWARDED = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def run_headless(command: Sequence[str], spool: Spool) -> Run:
    """A lone argument that names no program is a shell string. Call this on the main thread."""
    if not command or not command[0].strip():
        raise InputError("bad_usage", "there is no command to run\nWrite it after --, as in `run -- make`.")
    script = len(command) == 1 and not shutil.which(command[0])
    for each in commands_in(command[0]) if script else [command]:
        refuse_interactive(each)
    run, log = spool.begin(redact(command[0] if script else shlex.join(command)))
    # The shell gives a program that cannot start its usual message and exit code.
    arguments = ["sh", "-c", command[0]] if script else ["sh", "-c", 'exec "$@"', "genesis", *command]
    summary = Summary()
    with (
        subprocess.Popen(
            arguments,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=os.environ | UNATTENDED,
            start_new_session=True,
        ) as process,
        _forwarding_signals(process.pid),
    ):
        for text in clean(_output(process)):
            log.write(text)
            summary.read(text)
        code = process.wait()
    log.close()
    if log.fault:
        summary.read(f"genesis: the log is incomplete: {log.fault}\n")
    run = replace(
        run,
        exit_code=code if code >= 0 else 128 - code,
        seconds=round(time.time() - run.started, 2),
        lines=summary.lines,
        summary=summary.text(failed=code != 0),
    )
    with suppress(OSError):
        spool.prune(sparing=run.id)
        spool.save(run)
    return run


def _output(process: subprocess.Popen[bytes]) -> Iterator[bytes]:
    assert process.stdout
    pipe, deadline = process.stdout.fileno(), None
    while deadline is None or time.monotonic() < deadline:
        if deadline is None and process.poll() is not None:
            deadline = time.monotonic() + LINGER_SECONDS
        if select.select([pipe], [], [], 0.1)[0]:
            if not (chunk := os.read(pipe, 1 << 20)):
                return
            yield chunk


@contextmanager
def _forwarding_signals(group: int) -> Iterator[None]:
    """The command has a session of its own, so Ctrl-C does not reach it. A second signal kills it."""
    received: list[int] = []

    def forward(number: int, _: object) -> None:
        with suppress(ProcessLookupError):
            os.killpg(group, signal.SIGKILL if received else number)
        received.append(number)

    earlier = {number: signal.signal(number, forward) for number in FORWARDED}
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
