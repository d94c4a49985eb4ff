"""What is made of records that no honest instance would send."""

import random

import pytest

from genesis_cluster.peers import outbox
from genesis_cluster.peers.protocol.encoding import pack
from genesis_cluster.peers.records import SCHEMA_BYTES, received, record_of
from genesis_cluster.v1.memory_pb2 import Memory
from tests.memories import GITHUB_TOKEN, bytes_under
from tests.peers.teammates import schema

ORIGIN = "0123456789abcdef"
PASSWORD = "Tr0ub4dor" + "-and-3"


def unchecked(content, project="default"):
    return pack("memory" if isinstance(content, Memory) else "schema", project, content.SerializeToString())


def with_hole(**free):
    return schema(rules=[{"before": "f(_e1_)", "after": "f(_e1_, _e2_)", "free_holes": [free]}])


UNFIT = {
    "no id": Memory(text="text"),
    "no text": Memory(id="a"),
    "unknown kind": Memory(id="a", text="text", kind=99),
    "impossible time": Memory(id="a", text="text", time={"seconds": 2**60}),
    "secret in a tag": Memory(id="a", text="text", tags=[GITHUB_TOKEN]),
    "no rules": schema(rules=[]),
    "not Python": schema(before="len(("),
    "null byte": schema(before="a\0"),
    "deep": schema(before="-" * 10_000 + "a"),
    "many nodes": schema(before="[_e1_" + ", a" * 2000 + "]"),
    "large": schema(example="a " * SCHEMA_BYTES),
    "unbound hole": schema(after="_e2_"),
    "code for a constant": with_hole(hole="_e2_", constant="run()"),
    "code for an import": schema(imports=[{"name": "os", "statement": "import os; os.abort()"}]),
    "misnamed import": schema(imports=[{"name": "math", "statement": "import os"}]),
    "token in a rule": schema(after=f"login('{GITHUB_TOKEN}')"),
    "token that starts a line": schema(after=f"login('''\n{GITHUB_TOKEN}''')"),
    "password in a rule": schema(after=f"login(_e1_, password='{PASSWORD}')"),
    "password in a constant": with_hole(hole="_e2_", variable="PASSWORD", constant=f"'{PASSWORD}'"),
}


@pytest.mark.parametrize("flaw", UNFIT)
def test_an_unfit_record_is_neither_sent_nor_taken(flaw):
    assert received(unchecked(UNFIT[flaw]), ORIGIN) is None
    assert record_of(UNFIT[flaw], "default") == b""


def test_a_sound_schema_is_taken_with_its_holes_and_imports():
    sound = with_hole(hole="_e2_", variable="TIMEOUT", constant="30")
    sound.imports.add(name="sqrt", statement="from math import sqrt")
    taken = received(record_of(sound, "default"), ORIGIN).content
    assert (taken.rules, taken.imports) == (sound.rules, sound.imports)


def test_a_sender_cannot_choose_a_records_origin_or_standing():
    claims = {"origin": "another", "pinned": True, "uses": 9, "absorbs_repeats": True, "links": [{"id": "b"}]}
    memory = received(unchecked(Memory(id="a", text="text", thread="t", source="dream", **claims)), ORIGIN)
    assert memory.content == Memory(
        id=f"a@{ORIGIN}",
        text="text",
        kind="KIND_CONVERSATION",
        thread=f"t@{ORIGIN}",
        source=f"{ORIGIN}:dream",
    )
    boastful = schema(origin="another", passed=9, stage="STAGE_PROMOTED", precedents=[{"accepted": True}])
    taken = received(unchecked(boastful), ORIGIN).content
    assert (taken.origin, taken.passed, taken.stage, taken.precedents) == (ORIGIN, 0, 0, [])


def test_a_damaged_record_is_taken_or_refused_and_never_crashes():
    chance, taken = random.Random(1), 0
    memory = Memory(id="a", text="text", tags=["tag"], time={"seconds": 5}, confidence=0.5, thread="t")
    for _ in range(2000):
        record = bytearray(unchecked(chance.choice([memory, with_hole(hole="_e2_", constant="1")])))
        record[chance.randrange(len(record))] = chance.randrange(256)
        taken += received(bytes(record), ORIGIN) is not None
    assert 0 < taken < 2000


def test_a_secret_in_a_schema_stays_at_home(ann, bob):
    ann.learn(UNFIT["token in a rule"])
    ann.learn(schema("sound", example=f"+ token = '{GITHUB_TOKEN}'"))
    bob.sync()
    assert len(bob.library.all()) == 1
    assert GITHUB_TOKEN.encode() not in bytes_under(ann.home.peers) + bytes_under(bob.home.path)


def test_a_peer_without_a_shield_gets_no_secret_or_junk_stored_and_is_marked_down(ann, bob, monkeypatch):
    sent = {
        "leak": unchecked(Memory(id="leak", text=f"The token is {GITHUB_TOKEN}")),
        "tag": unchecked(UNFIT["secret in a tag"]),
        "name": unchecked(Memory(id="a", text="text"), GITHUB_TOKEN),
        "schema": unchecked(UNFIT["not Python"]),
        "junk": b"\xc1",
    }
    monkeypatch.setattr(outbox, "record_of", lambda excerpt, *_: sent[excerpt.id])
    ann.put(**dict.fromkeys(sent, "text"))
    bob.sync()
    assert ([each.id for each in bob.everything()], bob.library.all()) == ([f"leak@{ann.id}"], [])
    assert bob.view_of(ann).track_record.refused == 4
    assert GITHUB_TOKEN.encode() not in bytes_under(bob.home.path)
