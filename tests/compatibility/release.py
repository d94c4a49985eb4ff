"""usage: .venv/bin/python -m tests.compatibility.release

Records the checkout's version in `releases/` and in `tests/peers/releases/`, in place of an earlier attempt.

A home stores paths, variables and the machine's name. So the checkout is installed and used in namespaces
that have plain ones, and no network but loopback.
"""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

import platformdirs

from tests.compatibility.installing import PACKAGES, install, make_virtualenv
from tests.compatibility.past import COMMITS, FOLDER, INSTALLATION, ROOT, SAMPLE

VERSION = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["version"]
VIRTUALENV = INSTALLATION / ".venv"
ENVIRONMENT = {
    "PATH": "/usr/bin:/bin",
    "LANG": "C.UTF-8",
    "HOME": str(SAMPLE / "user"),
    "XDG_CACHE_HOME": "/opt/cache",
    "HF_HUB_OFFLINE": "1",
    "PYTHONDONTWRITEBYTECODE": "1",
}


def begin():
    if VERSION in COMMITS:
        sys.exit(f"{VERSION} is out already. Raise the version in pyproject.toml.")
    if not (buf := shutil.which("buf") or shutil.which("buf", path=f"{sys.prefix}/buf/bin")):
        sys.exit("This needs buf. .ci/run shows how to install it.")
    release = FOLDER / VERSION
    shutil.rmtree(release, ignore_errors=True)
    release.mkdir()
    run(buf, "build", ROOT / "proto", "--exclude-source-info", "--output", release / "protos.binpb")
    namespaces = (ROOT / "scripts/loopback-only", "unshare", "--mount", "--uts")
    with tempfile.TemporaryDirectory() as stage:
        run(*namespaces, sys.executable, "-m", __spec__.name, stage, cwd=ROOT)
    print(f"Recorded {VERSION}. Run tests/compatibility with and without `-m long`.")


def record_in(stage):
    """In the namespaces."""
    socket.sethostname("sample")
    lay_out(stage)
    python = f"/opt/python/bin/python3.{sys.version_info.minor}"
    install("/opt/checkout", make_virtualenv(VIRTUALENV, python, "/opt/packages"))
    for module, *arguments in (
        ("tests.compatibility.record", VERSION),
        ("tests.peers.record", VIRTUALENV / "bin/genesis", VERSION, SAMPLE / "peers"),
    ):
        run(VIRTUALENV / "bin/python", "-m", module, *arguments, cwd=INSTALLATION, env=ENVIRONMENT)


def lay_out(stage):
    """It is put together aside, since the checkout or its Python may be under /opt."""
    run("mount", "-t", "tmpfs", "stage", stage)
    borrowed = {
        "/opt/checkout": (ROOT, "ro"),
        "/opt/python": (sys.base_prefix, "ro"),
        "/opt/packages": (PACKAGES, "ro"),
        INSTALLATION / "examples": (ROOT / "examples", "ro"),
        INSTALLATION / "tests": (ROOT / "tests", "rw"),
        # With memory's embedder in it, the recorded memories have vectors.
        "/opt/cache": (platformdirs.user_cache_path(ensure_exists=True), "rw"),
    }
    for place, (source, mode) in borrowed.items():
        os.makedirs(f"{stage}{place}")
        run("mount", "--bind", "-o", mode, source, f"{stage}{place}")
    os.makedirs(f"{stage}{SAMPLE}")
    for top in ("/srv", "/opt"):
        run("mount", "--rbind", f"{stage}{top}", top)


def run(*command, **options):
    if code := subprocess.run(command, **options).returncode:
        sys.exit(code)


if __name__ == "__main__":
    match sys.argv[1:]:
        case []:
            begin()
        case [stage] if os.getppid() == 1 and Path(stage).is_dir():
            record_in(stage)
        case _:
            sys.exit(__doc__)
