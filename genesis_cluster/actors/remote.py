"""Calling an actor as if it were the object inside it."""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from operator import attrgetter
from typing import Any, TypeVar, cast

import ray
from ray.exceptions import RayError, RayTaskError

from genesis_cluster.errors import TransientFault
from genesis_cluster.v1.node_pb2 import Actor

T = TypeVar("T")

# Ray delivers a call again after a restart, so every method that writes is idempotent.
RESTARTS = {"max_restarts": -1, "max_task_retries": 3}


class Described:
    """An actor that can say what and where it is."""

    kind: str

    def describe(self) -> Actor:
        context = ray.get_runtime_context()
        return Actor(
            name=context.get_actor_name() or "", kind=self.kind, pid=os.getpid(), node=context.get_node_id()
        )

    def call_part(self, path: str, *arguments: object) -> object:
        return attrgetter(path)(self)(*arguments)


class _Remote:
    def __init__(self, handle: Any) -> None:
        self.handle = handle

    def __getattr__(self, method: str) -> Callable[..., Any]:
        if method.startswith("_"):
            raise AttributeError(method)

        def call(*arguments: Any) -> Any:
            try:
                return ray.get(getattr(self.handle, method).remote(*arguments))
            except RayTaskError as error:
                raise error.cause from error
            except RayError as error:
                raise TransientFault(
                    "actor_unavailable", f"an actor died during `{method}`\nSee node.log in GENESIS_HOME."
                ) from error

        return call


def spawn(actor: type[T], name: str, threads: int, *arguments: object, shared: bool = False) -> T:
    """Start an actor. Calls on the result block, and raise what the actor raised.

    A `shared` actor may be running already, and does not end with whoever started it.
    """
    options: dict[str, Any] = {"name": name, "num_cpus": 0, "max_concurrency": threads, **RESTARTS}
    if shared:
        options |= {"get_if_exists": True, "lifetime": "detached"}
    return cast(T, _Remote(ray.remote(actor).options(**options).remote(*arguments)))


def find(name: str) -> Any:
    return _Remote(ray.get_actor(name))


class _Part:
    def __init__(self, actor: Described, path: str) -> None:
        self._actor = actor
        self._path = path

    def __getattr__(self, method: str) -> Callable[..., Any]:
        return partial(self._actor.call_part, f"{self._path}.{method}")


def part_of(actor: Described, path: str) -> Any:
    """Stands for the object that the actor holds at this dotted path."""
    return _Part(actor, path)


def kill(actor: object) -> None:
    ray.kill(cast(_Remote, actor).handle)


def kill_self() -> None:
    ray.kill(ray.get_runtime_context().current_actor)


def describe_all(seconds: float) -> list[Actor]:
    """The actors that answer in time."""
    calls: list[ray.ObjectRef[Actor]] = []
    for name in ray.util.list_named_actors():
        with suppress(ValueError):
            calls.append(ray.get_actor(name).describe.remote())
    described = []
    for answered in ray.wait(calls, num_returns=len(calls), timeout=seconds)[0]:
        with suppress(RayError):
            described.append(ray.get(answered))
    return sorted(described, key=lambda actor: actor.name)
