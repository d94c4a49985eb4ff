"""Replaces a node whose folder under /tmp was cleaned. Without its sockets, Ray can start no more actors."""

import os
import subprocess
import sys
from pathlib import Path

from genesis_cluster.base.home import Home
from genesis_cluster.core import VERSION_VARIABLE
from genesis_cluster.errors import GenesisError


def ask_for_replacement(home: Home, stays: bool) -> None:
    """Called by the node, which is then killed."""
    subprocess.run(
        [sys.executable, "-m", __name__, str(home.path), str(os.getpid()), str(stays)],
        cwd="/",
        env={name: value for name, value in os.environ.items() if name != VERSION_VARIABLE},
        start_new_session=True,
    )


# The fork is no descendant of the node, and so does not end with it.
if __name__ == "__main__" and os.fork() == 0:
    from genesis_cluster.node.launcher import replace_node

    _, path, pid, staying = sys.argv
    try:
        replace_node(Home(Path(path)), int(pid), stays=staying == "True")
    except (GenesisError, OSError) as error:
        sys.exit(" ".join(str(error).split()))
