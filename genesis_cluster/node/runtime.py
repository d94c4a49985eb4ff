"""The private folder and environment that a node runs in.

Left to itself, Ray listens on every interface, probes cloud metadata addresses and reports usage.
"""

import os
import secrets
import shutil
import site
import sys
import tempfile
from pathlib import Path

# Ray's socket paths overflow under a long folder, so this is neither the home nor $TMPDIR.
RUNTIME_PARENT = Path("/tmp")
PREFIX = "genesis-"


def make_runtime() -> Path:
    runtime = Path(tempfile.mkdtemp(prefix=PREFIX, dir=RUNTIME_PARENT))
    # Where this file is in $HOME, Ray does not ask metadata services which cloud it runs on.
    (runtime / "ray_bootstrap_config.yaml").write_text("{}\n")
    return runtime


def remove_runtime(runtime: Path) -> None:
    if runtime.name.startswith(PREFIX):
        shutil.rmtree(runtime, ignore_errors=True)


def node_environment(runtime: Path) -> dict[str, str]:
    """Built from nothing: the node serves later clients too, so it keeps nothing of the first."""
    from huggingface_hub.constants import HF_HUB_CACHE

    tools = [str(Path(found).parent) for name in ("git", "bwrap") if (found := shutil.which(name))]
    folders = [str(Path(sys.executable).parent), *tools, "/usr/local/bin", "/usr/bin", "/bin"]
    return {
        "PATH": os.pathsep.join(dict.fromkeys(folders)),
        "HOME": str(runtime),
        "TMPDIR": str(runtime),
        "LANG": "C.UTF-8",
        "PYTHONUSERBASE": site.getuserbase(),
        # The node reads its embedder from where clients download to.
        "HF_HUB_CACHE": os.path.abspath(HF_HUB_CACHE),
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        # Despite its name, this is what keeps a single node on loopback.
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:1/",
        "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
        "RAY_DEDUP_LOGS": "0",
        "RAY_COLOR_PREFIX": "0",
        # Ray's own logs would otherwise grow to gigabytes on a node that stays up.
        "RAY_ROTATION_MAX_BYTES": str(16 << 20),
        "RAY_ROTATION_BACKUP_COUNT": "1",
        # Sandboxes have their own memory limits; Ray's monitor would kill an actor in their place.
        "RAY_memory_monitor_refresh_ms": "0",
        # Tests inherit an actor's priority, and at Ray's default a busy machine makes them time out.
        "RAY_worker_niceness": "0",
        "RAY_enable_worker_prestart": "0",
        "RAY_enable_metrics_collection": "0",
        "RAY_task_events_report_interval_ms": "0",
        "GRPC_ENABLE_FORK_SUPPORT": "0",
    }
