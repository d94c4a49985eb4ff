"""Reads a store through: every page, and every record whose table says what it must be."""

import hashlib
import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

import msgpack
from google.protobuf.message import DecodeError, Message

from genesis_cluster.base.storage.database import FORMAT, FORMAT_KEY, format_in
from genesis_cluster.base.storage.environment import open_lmdb
from genesis_cluster.base.storage.faults import Damage, catalogue_lost, explained, shard_lost
from genesis_cluster.base.storage.pages import STORE_FILE, Pages, Unused
from genesis_cluster.internal.evaluation_pb2 import HeldTests
from genesis_cluster.stored import (
    goal_pb2,
    learning_pb2,
    memory_pb2,
    mind_pb2,
    peers_pb2,
    temperament_pb2,
    trust_pb2,
)
from genesis_cluster.v1 import chat_pb2, dream_pb2, evolution_pb2, experiment_pb2, peer_pb2
from genesis_cluster.v1.trust_pb2 import Action

CATALOGUE = "memory/catalogue"
SHARD = "memory/[0-9a-f]{32}"

Decode = Callable[[bytes, bytes], object]
"""Takes a key and its value, and raises if they cannot belong together."""


def _message(kind: type[Message]) -> Decode:
    return lambda key, value: kind.FromString(value)


def _blob(key: bytes, value: bytes) -> None:
    if hashlib.sha256(value).hexdigest().encode() != key:
        raise ValueError("the content does not have its digest")


# By a pattern for the store's name within the home, and then by table.
TABLES: dict[str, dict[str, Decode]] = {
    "goals": {"goals": _message(goal_pb2.GoalState), "journal": _message(goal_pb2.Event), "blobs": _blob},
    "hidden-tests": {"held": _message(HeldTests)},
    SHARD: {"records": _message(memory_pb2.Record)},
    "chats": {
        "chats": _message(chat_pb2.Chat),
        "turns": _message(chat_pb2.ChatTurn),
        "examples": _message(chat_pb2.ChatTurn),
    },
    "learning": {
        "outcomes": _message(learning_pb2.Outcome),
        "priors": _message(learning_pb2.Priors),
        "schemas": _message(dream_pb2.Schema),
        "withdrawn": _message(dream_pb2.Schema),
        "variants": _message(evolution_pb2.Variant),
        "experiment-designs": _message(experiment_pb2.Experiment),
        "experiments": _message(experiment_pb2.Experiment),
        "trials": _message(experiment_pb2.TrialRecord),
        "scores": _message(experiment_pb2.Score),
        "temperament": _message(temperament_pb2.Diary),
    },
    "dreams": {"dreams": _message(learning_pb2.DreamState), "insights": _message(learning_pb2.Insights)},
    "trust": {"actions": _message(Action), "standings": _message(trust_pb2.Standing)},
    "mind": {
        "state": _message(mind_pb2.MindState),
        "watches": _message(mind_pb2.Watch),
        "undertakings": _message(mind_pb2.Undertaking),
    },
    "peers": {
        "pairings": _message(peers_pb2.Pairing),
        "invitations": _message(peers_pb2.OpenInvitation),
        "choices": _message(peers_pb2.SharingChoices),
        "intakes": _message(peers_pb2.Intake),
        "accounts": _message(peers_pb2.Account),
        "borrowed": _message(peers_pb2.Borrowed),
        "events": _message(peer_pb2.ListPeerEventsResponse),
    },
    "gateway/decisions": {"decisions": lambda key, value: msgpack.unpackb(value)},
}


@dataclass(frozen=True)
class Checked:
    format: int
    records: int
    """In its tables."""
    unused: Unused
    shards: list[str]
    """The stores that this one names, if it is memory's catalogue."""


def check_pages(pages: Pages, store: str) -> Checked:
    """`store` is the folder's name within the home. Raises `Damage`."""
    tables = next((each for pattern, each in TABLES.items() if re.fullmatch(pattern, store)), {})
    version = records = 0
    shards: list[str] = []

    def is_layout(table: str, key: bytes) -> bool:
        return (store, table, key) == (CATALOGUE, "", b"layout")

    def note_shards(key: bytes, value: bytes) -> None:
        shards.extend(f"memory/{name}" for name in memory_pb2.Layout.FromString(value).shards)

    def check_record(table: str, key: bytes, value: bytes) -> None:
        nonlocal version, records
        records += bool(table)
        # The store's own keys come before its tables.
        if not table and key == FORMAT_KEY:
            version = format_in(value)
        elif version <= FORMAT and (decode := note_shards if is_layout(table, key) else tables.get(table)):
            try:
                decode(key, value)
            except (DecodeError, ValueError, msgpack.UnpackException):
                raise Damage(f"a record in its table {table!r} is damaged") from None

    unused = pages.check(check_record)
    return Checked(version, records, unused, shards)


def lost_stores(named: Iterable[str], stores: Collection[str]) -> list[str]:
    """The catalogue needs the shards that it has `named`, and any shard needs the catalogue."""
    needed = [CATALOGUE] if any(re.fullmatch(SHARD, store) for store in stores) else []
    return [store for store in (*needed, *named) if store not in stores]


def refuse_lost_stores(home: Path, named: Iterable[str], stores: Collection[str]) -> None:
    for store in lost_stores(named, stores):
        raise catalogue_lost(home / store) if store == CATALOGUE else shard_lost(home / store)


def check_store(home: Path, store: str) -> Checked:
    """Another process may be writing to it, and does not wait."""
    path = home / store
    with (
        explained(path),
        open_lmdb(path, readonly=True) as environment,
        environment.begin(),
        (path / STORE_FILE).open("rb") as file,
    ):
        return check_pages(Pages(file), store)
