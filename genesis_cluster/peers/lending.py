"""Runs goals for peers. Each borrower has a thread, so one that sends much holds up no other."""

import asyncio
import logging
import math
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from threading import Lock
from typing import TypeVar

from genesis_cluster.base.home import Home
from genesis_cluster.base.storage.database import Database
from genesis_cluster.base.storage.table import Table
from genesis_cluster.core.sandbox.isolation.limits import with_defaults
from genesis_cluster.core.workspace.mounts import is_system, outside_mounts
from genesis_cluster.errors import EnvironmentFault, InputError
from genesis_cluster.internal.lending_pb2 import WorkReply
from genesis_cluster.peers.directory import Directory
from genesis_cluster.peers.goal_access import GoalAccess, python_folders
from genesis_cluster.peers.lent_files import LentFiles
from genesis_cluster.peers.protocol.identity import Identity
from genesis_cluster.peers.protocol.lender import HOUR, MEGABYTE, Lender, lent_id, used_of
from genesis_cluster.stored.peers_pb2 import Account
from genesis_cluster.v1 import peer_pb2 as pb
from genesis_cluster.v1.model_pb2 import Provider

log = logging.getLogger(__name__)
T = TypeVar("T")

DEFAULT_QUOTA = pb.WorkAmount(goals=2, seconds=2 * HOUR, bytes=2048 * MEGABYTE)
OWN_MODELS = (Provider.PROVIDER_EMBEDDED, Provider.PROVIDER_VLLM)


class Lending:
    def __init__(
        self, home: Home, database: Database, directory: Directory, goals: GoalAccess | None
    ) -> None:
        self._home = home
        self._directory = directory
        self._goals = goals
        self._accounts = Table(database, "accounts", Account)
        self._lenders: dict[str, tuple[Lender, ThreadPoolExecutor]] = {}
        self._ticks: dict[str, Future[None]] = {}
        self._lock = Lock()

    def lend(self, peer: str, request: pb.LendRequest) -> None:
        _check(request, self._home)
        lending = pb.Lending(quota=DEFAULT_QUOTA)
        lending.MergeFrom((self._accounts.get(peer) or Account()).lending)
        lending.quota.MergeFrom(request.quota)
        lending.limits.CopyFrom(
            with_defaults(request.limits if request.HasField("limits") else lending.limits)
        )
        if request.model.provider:
            lending.model.CopyFrom(request.model)
        elif request.HasField("model"):
            lending.ClearField("model")
        self._submit(peer, lambda lender: lender.lend(lending)).result()

    def stop(self, peer: str) -> None:
        if self._accounts.has(peer):
            self._submit(peer, Lender.stop).result()

    def drop_goals(self, peer: str) -> None:
        """It will never ask for their answers. Returns at once."""
        if self._accounts.has(peer):
            self._submit(peer, Lender.drop_goals)

    def describe(self, peer: str) -> pb.Lending | None:
        account = self._accounts.get(peer)
        if not (account and account.HasField("lending")):
            return None
        account.lending.used.CopyFrom(used_of(account, time.time()))
        unended = (goal for goal, loan in account.loans.items() if not loan.ended)
        account.lending.goals.extend(sorted(lent_id(peer, goal) for goal in unended))
        return account.lending

    async def serve(self, peer: str, identity: Identity, request: bytes) -> bytes:
        try:
            responding = self._submit(peer, lambda lender: lender.respond(request, identity, time.time()))
            return await asyncio.wrap_future(responding)
        except Exception:
            # The cause may name this machine's files.
            log.exception("a request of peer %s failed", peer)
            refusal = EnvironmentFault("peer_failed", "it has a fault of its own, which its node.log names")
            return WorkReply(refusal=refusal.to_fault()).SerializeToString()

    def tick(self) -> None:
        """Returns at once."""
        for pairing in self._directory.pairings():
            account, last = self._accounts.get(pairing.id), self._ticks.get(pairing.id)
            if not account or (last and not last.done()):
                continue
            if last and (error := last.exception()):
                log.warning("the goals of peer %s were not looked after: %s", pairing.id, error)
            self._ticks.pop(pairing.id, None)
            # After a crash in the middle of `revoke`.
            if pairing.revoked and account.HasField("lending"):
                self._ticks[pairing.id] = self._submit(pairing.id, Lender.stop)
            elif account.loans:
                self._ticks[pairing.id] = self._submit(pairing.id, lambda lender: lender.tick(time.time()))

    def close(self) -> None:
        for _, thread in self._lenders.values():
            thread.shutdown(cancel_futures=True)

    def _submit(self, peer: str, work: Callable[[Lender], T]) -> Future[T]:
        if not self._goals:
            raise EnvironmentFault("no_planner", "this instance runs no goals\nUse a node.")
        with self._lock:
            if peer not in self._lenders:
                account, save = self._accounts.get(peer) or Account(), partial(self._accounts.put, peer)
                lender = Lender(peer, account, save, LentFiles(self._home.lent_files / peer), self._goals)
                self._lenders[peer] = lender, ThreadPoolExecutor(1, "lender")
            lender, thread = self._lenders[peer]
        return thread.submit(work, lender)


def _check(request: pb.LendRequest, home: Home) -> None:
    seconds = [request.quota.seconds, *(value for _, value in request.limits.ListFields())]
    if not all(0 <= each < math.inf for each in seconds):
        raise InputError("bad_request", "a quota or a limit is negative or endless\nGive a positive number.")
    model = request.model
    if model.provider and (model.provider not in OWN_MODELS or model.base_url or model.key_name):
        raise InputError(
            "bad_model",
            "only a model that the node runs itself can be lent\nName an embedded or a vLLM model.",
        )
    folders = python_folders()
    if is_system(home.path) or any(map(home.path.is_relative_to, folders)):
        cause, advice = (
            f"a peer's tests could read {home.path}",
            "Move GENESIS_HOME out of /usr and Python's folders.",
        )
    elif wide := [f for f in folders if not (is_system(f) or outside_mounts([f], Path("/genesis-lent")))]:
        cause, advice = (
            f"a peer's tests could read {wide[0]}",
            "Run Genesis on a Python in a folder of its own.",
        )
    else:
        return
    raise EnvironmentFault("unsafe_to_lend", f"{cause}\n{advice}")
