"""Ctrl-C while a command runs."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from genesis_cluster.errors import GenesisError
from genesis_cluster.frontends.cli.output import INTERRUPTED


@contextmanager
def interruptible() -> Iterator[None]:
    """Ctrl-C raises KeyboardInterrupt in here, so that a goal can be cancelled, and leaves as INTERRUPTED."""
    pressed = False

    def interrupt(*_: object) -> None:
        nonlocal pressed
        pressed = True
        raise KeyboardInterrupt

    def unraisable(report: "sys.UnraisableHookArgs") -> None:
        if report.exc_type is KeyboardInterrupt:
            # It was raised in a finalizer, where Python would print it and go on. So it is sent again.
            signal.signal(signal.SIGALRM, interrupt)
            signal.setitimer(signal.ITIMER_REAL, 0.01)
        else:
            usual_hook(report)

    usual_hook, sys.unraisablehook = sys.unraisablehook, unraisable
    try:
        try:
            signal.signal(signal.SIGINT, interrupt)
            yield
        finally:
            # The command has its result, and only its threads may still hold up the exit.
            signal.signal(signal.SIGINT, lambda *_: os._exit(INTERRUPTED.exit_code))
            signal.setitimer(signal.ITIMER_REAL, 0) if pressed else None
            sys.unraisablehook = usual_hook
    except KeyboardInterrupt:
        raise INTERRUPTED from None
    except Exception as error:
        # A library that is interrupted while it loads may raise another error in its place.
        if pressed and not isinstance(error, GenesisError):
            raise INTERRUPTED from None
        raise
