"""vLLM's own environment. Its pins clash with ours, so it is never imported."""

import os
import re
import subprocess
import sys
from collections.abc import Callable
from importlib.metadata import distributions, requires
from pathlib import Path

import platformdirs
from filelock import FileLock

from genesis_cluster.errors import EnvironmentFault

NOT_INSTALLED = (
    "vLLM is not installed\nRun `genesis models install-vllm` on each machine that has a GPU, "
    "or set `vllm` to the environment of a CPU build."
)


def pinned() -> str:
    """The requirement in pyproject.toml, such as "vllm==1.2.3"."""
    return next(
        found[0] for each in requires("genesis_cluster") or () if (found := re.match(r"vllm==[\w.]+", each))
    )


def default_folder() -> Path:
    return platformdirs.user_cache_path("genesis") / pinned().replace("==", "-")


def find_vllm(named: str) -> str:
    """The program on this machine, or nothing. `named` is a program or the folder of an environment."""
    place = Path(os.path.expanduser(named or os.environ.get("GENESIS_VLLM") or default_folder()))
    program = place / "bin/vllm" if place.is_dir() else place
    return str(program.absolute()) if os.access(program, os.X_OK) else ""


def is_cpu_build(named: str) -> bool:
    """vLLM tells by its version too, as in 0.35.0+cpu. Asking the program would take many seconds."""
    if not (program := find_vllm(named)):
        return False
    folders = Path(program).resolve().parent.parent.glob("lib*/python*/*-packages")
    found = distributions(name="vllm", path=list(map(str, folders)))
    return any("cpu" in (each.version or "") for each in found)


def has_gpu_build(named: str) -> bool:
    return bool(find_vllm(named)) and not is_cpu_build(named)


def install_vllm(folder: Path, notify: Callable[[str], None]) -> str:
    """Doing it again finishes an interrupted installation, and otherwise changes nothing."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    notify(f"installing {pinned()} in {folder}; with PyTorch and CUDA's libraries, that is several GB")
    with FileLock(f"{folder}.lock"):
        for command in (
            [sys.executable, "-m", "venv", str(folder)],
            [f"{folder}/bin/python", "-m", "pip", "install", pinned()],
        ):
            if subprocess.run(command, stdout=sys.stderr).returncode:
                raise EnvironmentFault(
                    "install_failed", f"`{' '.join(command)}` failed\nIts output above says why."
                )
    return find_vllm(str(folder))
