"""The background process: `python -m genesis_cluster.frontends.dashboard HOME REPO`."""

import os
import socket
import sys
from threading import Thread

import uvicorn

from genesis_cluster.frontends.dashboard.app import build_app
from genesis_cluster.frontends.dashboard.context import Context


def main(home: str, repo: str) -> None:
    # Stdin is the listening socket. A child process that inherited it would keep the port.
    listener = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    context = Context(home, repo)
    Thread(target=context.start_node, daemon=True).start()
    # No access log, since the first request's address holds the token.
    config = uvicorn.Config(
        build_app(context), log_level="warning", access_log=False, ws="none", timeout_graceful_shutdown=1
    )
    uvicorn.Server(config).run([listener])


if __name__ == "__main__":
    main(*sys.argv[1:])
