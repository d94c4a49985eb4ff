"""Runs the command's `main` in a fork of a process that has imported it, which saves most of a second."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from unittest import mock

PRELOADED = (
    "frontends.cli.app",
    "frontends.cli.solve_and_verify",
    "client.client",
    "client.connection",
    "client.projects",
    "client.actions",
)
FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload([f"genesis_cluster.{name}" for name in PRELOADED])
# `main` sets these before it imports gRPC.
QUIET_GRPC = {"GRPC_ENABLE_FORK_SUPPORT": "0", "GRPC_VERBOSITY": "NONE"}


def run_forked(arguments, environment, folder):
    """Like `subprocess.run`, it waits for all that hold the command's stdout."""
    reading, writing = FORKS.Pipe(duplex=False)
    with reading, tempfile.NamedTemporaryFile("r") as errors:
        child = FORKS.Process(target=_be_command, args=(arguments, environment, folder, writing, errors.name))
        with writing, mock.patch.dict(os.environ, QUIET_GRPC):
            child.start()
        with open(reading.fileno(), closefd=False) as pipe:
            output = pipe.read()
        child.join()
        return subprocess.CompletedProcess(arguments, child.exitcode, output, errors.read())


def _be_command(arguments, environment, folder, output, errors):
    from genesis_cluster.frontends.cli.main import main

    with output, open(errors, "w") as file:
        os.dup2(output.fileno(), 1)
        os.dup2(file.fileno(), 2)
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(folder)
    sys.argv = arguments
    main()
