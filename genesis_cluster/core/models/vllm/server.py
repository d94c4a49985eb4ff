"""Runs `vllm serve`: waits for its health, restarts it if it dies or hangs, and leaves nothing behind."""

import logging
import os
import re
import secrets
import signal
import socket
import subprocess
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Event, Thread

from genesis_cluster.base.secrets.privacy import redact
from genesis_cluster.base.telemetry import metrics
from genesis_cluster.config import NodeSettings
from genesis_cluster.core.models.engine import MOST_CONTEXT
from genesis_cluster.core.models.limits import stated_context
from genesis_cluster.core.models.servers import fetch_json
from genesis_cluster.core.models.vllm.cpu import cpu_arguments, cpu_variables
from genesis_cluster.core.models.vllm.installation import NOT_INSTALLED, find_vllm, is_cpu_build
from genesis_cluster.core.models.vllm.parsers import tool_parser

log = logging.getLogger(__name__)

LOAD_SECONDS = 1800
"""It may have to download the weights."""
POLL_SECONDS = 1.0
HEALTH_SECONDS = 10
UNHEALTHY_POLLS = 3
STOP_SECONDS = 5
# It is given up after this many lives in a row that were shorter than STABLE_SECONDS.
MOST_CRASHES = 4
STABLE_SECONDS = 300
PLUGIN = Path(__file__).with_name("plugin")
KEY_CHECK = "genesis_key.RequireKey"
_LOGGED_ERROR = re.compile(r"\bERROR\b.*?\[[\w./]+:\d+\] +(.*)")
# vLLM's engine processes hold the GPUs, and outlive their parent. So all go in one process group, which this
# kills when the server ends, or when its own input does, as it will if the actor is killed.
_WARDEN = """
trap : TERM
(trap : TERM; "$@" </dev/null; kill -KILL 0) &
while read -r _ || [ $? -gt 128 ]; do :; done
kill -KILL 0
"""


@dataclass(frozen=True)
class Standing:
    base_url: str = ""
    """Empty unless it is healthy."""
    api_key: str = ""
    context_tokens: int = 0
    problem: str = ""
    """Set once it has been given up."""


def arguments_for(
    model: str, settings: NodeSettings, host: str, port: int, on_cpu: bool = False
) -> list[str]:
    parser = tool_parser(model, settings.vllm_tool_parser)
    return [
        *("serve", model, "--host", host, "--port", str(port)),
        *(cpu_arguments() if on_cpu else ("--tensor-parallel-size", str(settings.vllm_gpus))),
        # Left to itself, it might place its workers with Ray, outside the GPUs that were reserved.
        *("--distributed-executor-backend", "mp"),
        *("--max-model-len", "auto", "--enable-prefix-caching"),
        *(("--enable-auto-tool-choice", "--tool-call-parser", parser) if parser else ()),
        *("--middleware", KEY_CHECK, "--disable-uvicorn-access-log"),
        *settings.vllm_arguments,
    ]


class Server:
    def __init__(self, model: str, settings: NodeSettings, host: str) -> None:
        self._model, self._settings, self._host = model, settings, host
        self._on_cpu = is_cpu_build(settings.vllm)
        self._key = secrets.token_urlsafe(32)
        self._standing = Standing()
        self._output: deque[str] = deque(maxlen=500)
        self._stopping = Event()
        self._thread = Thread(target=self._supervise, name="vllm", daemon=True)
        self._thread.start()

    def standing(self) -> Standing:
        return self._standing

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()

    def _supervise(self) -> None:
        if not (program := find_vllm(self._settings.vllm)):
            self._standing = Standing(problem=NOT_INSTALLED)
            return
        crashes = 0
        while crashes < MOST_CRASHES:
            healthy_for = self._live_once(program)
            if self._stopping.is_set():
                return
            # What stops it from loading at all, such as too little memory, would only do so again.
            if healthy_for is None and not crashes:
                break
            crashes = 1 if (healthy_for or 0) > STABLE_SECONDS else crashes + 1
            metrics.RESTARTS.note(label="model")
            log.warning("vLLM stopped serving %s: %s", self._model, self._last_words())
        log.error("vLLM's last output:\n%s", redact("".join(self._output)))
        problem = (
            f"vLLM could not serve {self._model}: {self._last_words()}\nnode.log has more of its output."
        )
        self._standing = Standing(problem=problem)

    def _live_once(self, program: str) -> float | None:
        """For how long it was healthy, if it ever was."""
        with socket.create_server((self._host, 0)) as probe:
            port = probe.getsockname()[1]
        # The key goes in a variable, since a command line is public.
        variables = {"VLLM_API_KEY": self._key, "VLLM_NO_USAGE_STATS": "1", "VLLM_HOST_IP": "127.0.0.1"}
        # PyTorch's Gloo asks for no key, and would listen on the address of the host's name.
        variables["GLOO_SOCKET_IFNAME"] = "lo"
        variables["PATH"] = os.pathsep.join([os.path.dirname(program), *os.get_exec_path()])
        # vLLM has a limit of its own on loading, of ten minutes.
        variables |= {"VLLM_ENGINE_READY_TIMEOUT_S": str(LOAD_SECONDS), "PYTHONPATH": str(PLUGIN)}
        self._output.clear()
        with subprocess.Popen(
            [
                "bash",
                "-c",
                _WARDEN,
                "vllm",
                program,
                *arguments_for(self._model, self._settings, self._host, port, self._on_cpu),
            ],
            env=(cpu_variables() if self._on_cpu else {}) | os.environ | variables,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
            errors="replace",
        ) as process:
            reader = Thread(target=self._output.extend, args=[process.stdout], daemon=True)
            reader.start()
            try:
                return self._watch(process, f"http://{self._host}:{port}")
            finally:
                self._standing = Standing()
                for ending in (signal.SIGTERM, signal.SIGKILL):
                    with suppress(ProcessLookupError, subprocess.TimeoutExpired):
                        os.killpg(process.pid, ending)
                        process.wait(STOP_SECONDS)
                reader.join(STOP_SECONDS)

    def _watch(self, process: "subprocess.Popen[str]", url: str) -> float | None:
        deadline, since, misses = time.monotonic() + LOAD_SECONDS, None, 0
        key = {"authorization": f"Bearer {self._key}"}
        while process.poll() is None and misses < UNHEALTHY_POLLS and not self._stopping.wait(POLL_SECONDS):
            earlier = len(self._output)
            healthy = fetch_json(f"{url}/health", key, HEALTH_SECONDS)[0] == 200
            # An error that it outlived, such as a request's, is not the cause of its end.
            for _ in range(earlier if healthy else 0):
                self._output.popleft()
            if healthy and since is None:
                status, models = fetch_json(f"{url}/v1/models", key, HEALTH_SECONDS)
                if status == 200:
                    since = time.monotonic()
                    context = stated_context(models, self._model)
                    context = min(context, MOST_CONTEXT) if self._on_cpu else context
                    self._standing = Standing(f"{url}/v1", self._key, context)
            misses = 0 if healthy or (since is None and time.monotonic() < deadline) else misses + 1
        if misses == UNHEALTHY_POLLS:
            self._output.append("Error: it does not pass its health check\n")
        return None if since is None else time.monotonic() - since

    def _last_words(self) -> str:
        """The first error that it logs is the cause; those after it only say that start-up failed.

        If it logs none, it is the last that it prints, since it also prints those of optional imports.
        """
        lines = [line.strip() for line in list(self._output) if line.strip()]
        errors = [line for line in lines if "Error:" in line or "error:" in line]
        logged = [found[1] for line in errors if (found := _LOGGED_ERROR.search(line))]
        return redact((logged or errors[-1:] or lines[-1:] or ["it exited"])[0])[-300:]
