"""Runs an MCP server so that none of its processes outlives the client, even if that is killed.

This file is run as a script, with the longest message in bytes and then the server's command. The SDK alone
would read a line of any length, and leave the children of a server that exits.
"""

import ctypes
import os
import select
import signal
import subprocess
import sys
from collections import deque
from contextlib import suppress
from threading import Thread
from typing import IO

import psutil

PR_SET_CHILD_SUBREAPER = 36
GRACE_SECONDS = 1
LAST_WORDS_LINES = 20


def main(longest: int, command: list[str]) -> None:
    # A daemon that the server starts then stays a descendant.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    signal.signal(signal.SIGTERM, lambda *_: None)
    try:
        server = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    except OSError as error:
        sys.exit(f"{command[0]}: {error.strerror}")
    words: deque[bytes] = deque(maxlen=LAST_WORDS_LINES)
    readers = [
        Thread(target=_listen, args=[server.stderr, words], daemon=True),
        Thread(target=_relay, args=[server.stdout, longest, words], daemon=True),
    ]
    for reader in readers:
        reader.start()
    hangup = select.poll()
    hangup.register(sys.stdin, select.POLLHUP)
    while server.poll() is None and readers[1].is_alive() and not hangup.poll(200):
        pass
    with suppress(subprocess.TimeoutExpired):
        server.wait(GRACE_SECONDS)
    _end_descendants()
    for reader in readers:
        reader.join(GRACE_SECONDS)
    os.write(2, b"".join(words))
    # A reader may still be stuck on a client that has gone.
    os._exit(0)


def _listen(errors: IO[bytes], words: deque[bytes]) -> None:
    while line := errors.readline(500):
        words.append(line)


def _relay(output: IO[bytes], longest: int, words: deque[bytes]) -> None:
    with suppress(BrokenPipeError):
        while line := output.readline(longest + 1):
            if len(line) > longest:
                words.append(f"\nit sent a message of over {longest >> 20} MB\n".encode())
                return
            # Many servers print banners, for each of which the SDK would log a traceback.
            if line.lstrip().startswith(b"{"):
                sys.stdout.buffer.write(line)
                sys.stdout.buffer.flush()


def _end_descendants() -> None:
    for ending in (signal.SIGTERM, signal.SIGKILL, signal.SIGKILL):
        descendants = psutil.Process().children(recursive=True)
        for process in descendants:
            with suppress(psutil.Error):
                process.send_signal(ending)
        psutil.wait_procs(descendants, GRACE_SECONDS / 2)


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2:])
