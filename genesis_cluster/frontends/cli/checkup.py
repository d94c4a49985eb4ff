"""What `genesis doctor` looks at. It starts no node and downloads nothing."""

import os
import shlex
import shutil
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Event
from typing import Literal

import psutil

from genesis_cluster.base.home import Home
from genesis_cluster.base.integrity import Manifest
from genesis_cluster.base.storage.checking import check_store, refuse_lost_stores
from genesis_cluster.base.storage.database import refuse_if_newer
from genesis_cluster.client import Client
from genesis_cluster.client.project import Caller
from genesis_cluster.client.upload import freeze
from genesis_cluster.config import MEGABYTE, Settings, load_settings
from genesis_cluster.core.languages.readiness import Readiness, readiness_of_suites
from genesis_cluster.core.models.catalogue import list_models
from genesis_cluster.core.models.servers import reach
from genesis_cluster.core.models.spec import NoModel, Served, Vllm, parse_spec
from genesis_cluster.core.models.vllm.installation import NOT_INSTALLED, find_vllm, is_cpu_build
from genesis_cluster.core.sandbox.isolation.backends import diagnose, open_sandbox
from genesis_cluster.core.workspace.mounts import outside_mounts
from genesis_cluster.core.workspace.programs import installation
from genesis_cluster.core.workspace.project_settings import OWN_FILE
from genesis_cluster.core.workspace.snapshot import find_root, take_snapshot
from genesis_cluster.core.workspace.trees import Tree
from genesis_cluster.errors import GenesisError, from_os_error
from genesis_cluster.faculties.backup.contents import files_of, is_store, store_of
from genesis_cluster.v1.workspace_pb2 import Environment, Workspace

Level = Literal["ok", "note", "fail"]
GIGABYTE = 1 << 30
_SERVE = "from socket import *; s = create_server(('127.0.0.1', 0)); create_connection(s.getsockname())"


@dataclass(frozen=True)
class Finding:
    name: str
    level: Level
    detail: str


@dataclass(frozen=True)
class Checkup:
    findings: list[Finding]
    suites: list[Readiness]


def examine() -> Checkup:
    home = Home.from_environment()
    try:
        settings = load_settings(home)
        findings = [Finding("settings", "ok", str(home.config) if home.config.exists() else "no config.toml")]
    except GenesisError as error:
        settings = Settings.model_construct()
        findings = [Finding("settings", "fail", error.message)]
    for name, check in CHECKS.items():
        try:
            findings.append(Finding(name, *check(home, settings)))
        except GenesisError as error:
            findings.append(Finding(name, "fail", error.message))
        except OSError as error:
            findings.append(Finding(name, "fail", from_os_error(error).message))
    suites = _suites(home, settings)
    return Checkup([*findings, *map(_describe, suites)], suites)


def _home(home: Home, settings: Settings) -> tuple[Level, str]:
    home.create()
    tempfile.TemporaryFile(dir=home.path).close()
    free = shutil.disk_usage(home.path).free / GIGABYTE
    return "ok" if free > 1 else "note" if free > 0.01 else "fail", f"{home.path}, {free:.1f} GB free"


def _stores(home: Home, settings: Settings) -> tuple[Level, str]:
    stores = [store_of(name) for name, _ in files_of(home.path) if is_store(name)]
    records, problems = 0, []
    for store in stores:
        try:
            checked = check_store(home.path, store)
            refuse_if_newer(home.path / store, checked.format)
            refuse_lost_stores(home.path, checked.shards, stores)
            records += checked.records
        except GenesisError as error:
            problems.append(error.message)
    if problems:
        return "fail", "\n".join(dict.fromkeys(problems))
    return "ok", f"{len(stores)} read through, with {records:,} records" if stores else "none yet"


def _memory(home: Home, settings: Settings) -> tuple[Level, str]:
    free = psutil.virtual_memory().available / GIGABYTE
    return "ok" if free > 2 else "note", f"{free:.1f} GB available"


def _git(home: Home, settings: Settings) -> tuple[Level, str]:
    git = shutil.which("git")
    return ("ok", git) if git else ("fail", "git is not on PATH\nInstall it; Genesis reads patches with it.")


def _integrity(home: Home, settings: Settings) -> tuple[Level, str]:
    manifest = Manifest()
    if objection := manifest.objection():
        return "fail", objection
    if not manifest.expected:
        return "note", "this checkout has no manifest; `make install` writes one"
    return "ok", f"{len(manifest.expected)} locked files are as they were installed"


def _sandbox(home: Home, settings: Settings) -> tuple[Level, str]:
    chosen = open_sandbox(settings.limits().isolation, home.scratch).name
    unusable = [f"{name} is unusable: {why}" for name, why in diagnose().items() if why]
    return "note" if unusable else "ok", "\n".join([chosen, *unusable])


def _sockets(home: Home, settings: Settings) -> tuple[Level, str]:
    """Tried for real, in an empty box."""
    try:
        sandbox = open_sandbox(settings.limits().isolation, home.scratch)
    except GenesisError:
        return "note", "not tried, for want of a sandbox"
    with tempfile.TemporaryDirectory() as empty:
        python = Path(os.path.realpath(sys.executable))
        mounts = outside_mounts([*installation(python), Path(sys.base_prefix)], Path(empty))
        workspace = Workspace(environment=Environment(root=empty, mounts=map(str, mounts)))
        with sandbox.open(Path(empty), workspace, [], Event()) as box:
            ended = box.run(shlex.join([str(python), "-I", "-S", "-c", _SERVE]), {}, 30)
    if not ended.code:
        return "ok", "tests can start local servers"
    return "note", (
        f"under {sandbox.name}, `services` and tests that start a local server cannot run\n"
        'Install bubblewrap, allow user namespaces, and set sandbox = "auto".'
    )


def _model(home: Home, settings: Settings) -> tuple[Level, str]:
    spec = parse_spec(settings.model or "embedded")
    if isinstance(spec, NoModel):
        return "ok", "none: edit search only"
    if isinstance(spec, Served):
        return "ok", f"{spec} answers at {reach(spec, os.environ).base_url}"
    if settings.node:
        return "ok", f"{settings.model or 'the default'}, on the node"
    if isinstance(spec, Vllm):
        if not (program := find_vllm(settings.vllm)):
            return "fail", NOT_INSTALLED
        return "ok", f"{spec}, with {program}, a {'CPU' if is_cpu_build(settings.vllm) else 'GPU'} build"
    listings = list_models(settings, os.environ)
    chosen = next(listing for listing in listings if listing.default)
    ollama = [f"Ollama offers {listing.spec}" for listing in listings if listing.spec.startswith("ollama:")]
    ready = "is ready" if chosen.downloaded else "will be downloaded on first use"
    return "ok" if chosen.downloaded else "note", "\n".join([f"{chosen.spec} {ready}", *ollama[:3]])


def _node(home: Home, settings: Settings) -> tuple[Level, str]:
    node = Client(home.path, settings).status()
    return (
        "ok",
        f"running at {settings.node or node.grpc_address}"
        if node.running
        else "not running; it starts when needed",
    )


def _tests(home: Home, settings: Settings) -> tuple[Level, str]:
    root = find_root(None)
    if not _is_a_project(root):
        return "ok", "not looked for outside a git repository"
    notes: list[str] = []
    try:
        upload = freeze(home, settings, root, None, None, caller=Caller(notes.append))
    except GenesisError as error:
        return "fail" if error.code == "bad_setting" else "note", error.message
    return "note" if notes else "ok", "\n".join([upload.workspace.environment.test_command, *notes])


def _is_a_project(root: Path) -> bool:
    return (root / ".git").exists() or (root / OWN_FILE).exists()


def _suites(home: Home, settings: Settings) -> list[Readiness]:
    """The check `tests` has said why, if the repository cannot be read."""
    with suppress(GenesisError, OSError):
        if _is_a_project(root := find_root(None)):
            files, size = settings.max_repo_files, settings.max_repo_mb * MEGABYTE
            snapshot = take_snapshot(root, exclude=[home.path], max_files=files, max_bytes=size)
            return readiness_of_suites(Tree(root, snapshot))
    return []


def _describe(suite: Readiness) -> Finding:
    place = "at the root" if suite.folder == "." else f"in {suite.folder}"
    lines = [f"{suite.language} {place}: {suite.command or 'cannot start'}"]
    if suite.toolchain and suite.toolchain not in lines[0]:
        lines.append(f"with {suite.toolchain}")
    lines += [line for obstacle in suite.obstacles for line in (obstacle.cause, obstacle.remedy)]
    return Finding("suite", "note" if suite.obstacles else "ok", "\n".join(lines))


CHECKS: dict[str, Callable[[Home, Settings], tuple[Level, str]]] = {
    "home": _home,
    "stores": _stores,
    "memory": _memory,
    "git": _git,
    "integrity": _integrity,
    "sandbox": _sandbox,
    "sockets": _sockets,
    "model": _model,
    "node": _node,
    "tests": _tests,
}
