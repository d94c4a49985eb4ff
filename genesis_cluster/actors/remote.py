"""Starting actors, and calling them: `planner.remote.submit(...)`."""

import os
import re
import warnings
from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import cache, cached_property, partial
from operator import attrgetter
from threading import Lock
from typing import Any, Generic, TypeVar, cast

import ray
from ray.exceptions import RayActorError, RayError, RayTaskError

from genesis_cluster.base.home import Home
from genesis_cluster.base.telemetry import metrics, traces
from genesis_cluster.base.telemetry.logs import log_as_json
from genesis_cluster.config import NodeSettings
from genesis_cluster.errors import EnvironmentFault, TransientFault
from genesis_cluster.v1.node_pb2 import Actor

T = TypeVar("T", covariant=True)
P = TypeVar("P")

# Ray delivers a call again after a restart, so every method that writes is idempotent.
RESTARTS = {"max_restarts": -1, "max_task_retries": 3}
NODE_LABEL = "ray.io/node-id"

# Ray keeps a copy of a class or a function for each time that it is declared, until the job ends.
declared: Callable[[Any], Any] = cache(ray.remote)


@dataclass(frozen=True)
class NodeConfig:
    """What the node hands to every actor, since on a cluster they do not inherit its environment."""

    home: Home
    settings: NodeSettings
    machine: str
    """The id of the Ray node whose disk holds the home."""
    variables: Mapping[str, str]


class Described:
    """An actor. It can say what and where it is, and what it has measured."""

    kind: str

    def __init__(self, config: NodeConfig) -> None:
        context = ray.get_runtime_context()
        self.config = config
        self._description = Actor(
            name=context.get_actor_name() or "",
            kind=self.kind,
            pid=os.getpid(),
            node=context.get_node_id(),
            host=ray.util.get_node_ip_address(),  # type: ignore[no-untyped-call]
        )
        os.environ.update(config.variables)
        log_as_json(self._description.name)
        traces.export_spans(self.kind)
        # Ray's answer warns of a deprecated call that it makes itself.
        with warnings.catch_warnings(action="ignore"):
            metrics.RESTARTS.note(int(context.was_current_actor_reconstructed), self.kind)

    def describe(self) -> Actor:
        return self._description

    def gauges(self) -> list[metrics.Reading]:
        return []

    def report(self, with_gauges: bool) -> tuple[str, list[metrics.Reading]]:
        return self.kind, (self.gauges() if with_gauges else []) + metrics.take_readings()

    def invoke(self, parent: str, path: str, *arguments: object) -> object:
        with traces.span(f"{self.kind}.{path}", parent) if parent else nullcontext():
            return attrgetter(path)(self)(*arguments)


@dataclass(frozen=True, eq=False)
class Remote(Generic[T]):
    """An object in another process: an actor, or a part of one."""

    _handle: Callable[[], Any]
    _on_loss: Callable[[Exception], None] = lambda cause: None
    _path: tuple[str, ...] = ()

    @cached_property
    def remote(self) -> T:
        """Its methods, and nothing else. A call blocks, and raises what it raised there.

        Logic that is written against `T` can be handed this in place of one.
        """
        return cast(T, _Methods(self))

    def part(self, attribute: Callable[[T], P]) -> "Remote[P]":
        """What it holds, as in `planner.part(lambda actor: actor.engines)`. This makes no call."""
        path = cast(_Path, attribute(cast(T, _Path())))
        return Remote(self._handle, self._on_loss, self._path + path._names)

    def _call(self, method: str, *arguments: object) -> object:
        path = ".".join((*self._path, method))
        try:
            return ray.get(self._handle().invoke.remote(traces.traceparent(), path, *arguments))
        except RayError as error:
            if isinstance(error, RayTaskError) and not isinstance(error, RayActorError):
                raise error.cause from error
            self._on_loss(error)
            if isinstance(error, RayActorError) and error.actor_init_failed:
                raise EnvironmentFault("actor_failed", _without_traceback(str(error))) from error
            raise TransientFault(
                "actor_unavailable", f"an actor died during `{path}`\nSee node.log in GENESIS_HOME."
            ) from error


@dataclass(frozen=True)
class _Methods:
    _of: Remote[object]

    def __getattr__(self, name: str) -> Callable[..., object]:
        if name.startswith("_"):
            raise AttributeError(name)
        return partial(self._of._call, name)


@dataclass(frozen=True)
class _Path:
    _names: tuple[str, ...] = ()

    def __getattr__(self, name: str) -> "_Path":
        return _Path((*self._names, name))


def _without_traceback(report: str) -> str:
    cause = re.split(r"(?m)^  .*\n", report)[-1].strip()
    return re.sub(r"^genesis_cluster\.errors\.\w+: ", "", cause)


def spawn(actor: type[P], name: str, threads: int, config: NodeConfig, *arguments: object) -> Remote[P]:
    """Start an actor beside the home, and nowhere else. It ends with whoever started it."""
    handle = _start(actor, name, threads, _beside_home(config), config, *arguments)
    return Remote(lambda: handle)


def shared(actor: type[P], name: str, threads: int, config: NodeConfig) -> Remote[P]:
    """The node's one actor of this name, beside the home. It starts with the first call from anywhere."""
    options = _beside_home(config) | {"get_if_exists": True, "lifetime": "detached"}
    handle = cache(lambda: _start(actor, name, threads, options, config))
    # Ray never restarts an actor whose constructor raised. The next call starts another.
    return Remote(handle, lambda cause: handle.cache_clear())


def spawn_anywhere(
    actor: type[P],
    name: str,
    threads: int,
    needs: Mapping[str, object],
    *arguments: object,
    on_loss: Callable[[P, Exception], None] = lambda lost, cause: None,
) -> Remote[P]:
    """Start one wherever Ray has room. It is not restarted, or callers would wait for a lost machine."""
    handle = _start(actor, name, threads, needs, *arguments)
    started: Remote[P] = Remote(lambda: handle, lambda cause: on_loss(started.remote, cause))
    return started


def _beside_home(config: NodeConfig) -> dict[str, Any]:
    return {"num_cpus": 0, "label_selector": {NODE_LABEL: config.machine}, **RESTARTS}


def _start(actor: type[Any], name: str, threads: int, options: Mapping[str, Any], *arguments: object) -> Any:
    return declared(actor).options(name=name, max_concurrency=threads, **options).remote(*arguments)


def find(name: str) -> Remote[P]:
    handle = ray.get_actor(name)
    return Remote(lambda: handle)


def kill(actor: object) -> None:
    """Takes an actor's `remote`."""
    ray.kill(cast(_Methods, actor)._of._handle())


def kill_self() -> None:
    ray.kill(ray.get_runtime_context().current_actor)


def kill_all() -> None:
    for handle in _handles().values():
        ray.kill(handle)


def not_running(names: Iterable[str]) -> list[str]:
    """Those of these actors that were never started, or that Ray will not start again."""
    return sorted(set(names) - set(ray.util.list_named_actors()))


def machine_is_alive(machine: str) -> bool:
    return any(node["Alive"] and node["NodeID"] == machine for node in ray.nodes())  # type: ignore[no-untyped-call]


class Poll:
    """Asks every actor the same question, again and again. An answer that is late is taken the next time."""

    def __init__(self, method: str, seconds: float) -> None:
        self._method, self._seconds = method, seconds
        self._awaited: dict[str, Any] = {}
        self._lock = Lock()

    def answers(self, *arguments: object) -> list[Any]:
        with self._lock:
            for name, handle in _handles().items():
                if name not in self._awaited:
                    self._awaited[name] = getattr(handle, self._method).remote(*arguments)
            calls = list(self._awaited.values())
            answered = ray.wait(calls, num_returns=len(calls), timeout=self._seconds)[0] if calls else []
            self._awaited = {name: call for name, call in self._awaited.items() if call not in answered}
        answers = []
        for call in answered:
            with suppress(RayError):
                answers.append(ray.get(call))
        return answers


def _handles() -> dict[str, Any]:
    handles = {}
    for name in ray.util.list_named_actors():
        with suppress(ValueError):
            handles[name] = ray.get_actor(name)
    return handles
