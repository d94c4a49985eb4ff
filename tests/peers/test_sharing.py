import asyncio
import random
from itertools import combinations

import pytest

from genesis_cluster.errors import InputError
from genesis_cluster.peers import connections
from genesis_cluster.peers.protocol.sync import BATCH_ENTRIES, START
from genesis_cluster.peers.wire import Wire
from genesis_cluster.v1.dream_pb2 import RetireSchemaRequest
from genesis_cluster.v1.memory_pb2 import GetDigestRequest, Memory
from genesis_cluster.v1.peer_pb2 import SyncRequest
from tests.peers.teammates import eventually, schema


def test_a_new_instance_has_no_key_and_does_not_listen(ann):
    assert not ann.home.identity.exists()
    assert not (ann.status.listening or ann.status.shared or ann.peers.is_expected())


def test_only_a_shared_project_leaves_and_only_in_that_direction(team, ann):
    (bob := team("bob")).join(ann.invite())
    for each, name in ((ann, "Ann"), (bob, "Bob")):
        each.put("shop", a=f"{name} on the shop")
        each.put("diary", a=f"{name} in private")
    ann.learn(schema(), "shop")
    ann.learn(schema("private", "_e1_.hidden"), "diary")
    bob.sync()
    assert (bob.view_of(ann).held.records, ann.view_of(bob).held.records) == (0, 0)

    shared = ann.share("shop")
    bob.sync()
    assert (shared.memories, shared.schemas) == (1, 1)
    assert bob.texts("shop") == ["Ann on the shop", "Bob on the shop"]
    assert (bob.texts("diary"), ann.texts("shop")) == (["Bob in private"], ["Ann on the shop"])
    assert [each.rules for each in bob.library.all()] == [schema().rules]
    assert not bob.status.listening


def test_additions_edits_and_deletions_arrive_without_being_asked_for(ann, bob):
    ann.put(a="first", b="second")
    eventually(lambda: bob.texts() == ["first", "second"])
    ann.put(a="edited")
    ann.forget("b")
    ann.learn(schema())
    eventually(lambda: bob.texts() == ["edited"] and bob.library.all())
    ann.library.retire(RetireSchemaRequest(id="fix"))
    eventually(lambda: bob.view_of(ann).held.records == 1)
    assert bob.library.all() == []


def test_a_store_of_several_batches_arrives_whole(ann, bob):
    ann.put(**{f"n{number}": f"note {number}" for number in range(BATCH_ENTRIES + 50)})
    ann.sync()
    assert bob.texts() == ann.texts()


def test_unsharing_takes_the_copies_back_and_sharing_again_returns_them(ann, bob):
    ann.put(a="first")
    ann.learn(schema())
    bob.sync()
    ann.share(withdraw=True)
    ann.put(b="second")
    bob.sync()
    assert (bob.texts(), bob.library.all(), bob.view_of(ann).held.bytes) == ([], [], 0)
    ann.share()
    bob.sync()
    assert (bob.texts(), len(bob.library.all())) == (["first", "second"], 1)


def test_a_record_names_its_origin_and_brings_none_of_its_standing(ann, bob):
    ann.import_({"id": "a", "text": "Deploy on Fridays", "tags": ["ops"], "pinned": True, "uses": 9})
    ann.learn(schema(tried=5, passed=5))
    bob.sync()
    [memory], [proposal] = bob.everything(), bob.library.all()
    assert (memory.origin, memory.tags, memory.pinned, memory.uses) == (ann.id, ["ops"], False, 0)
    assert (proposal.origin, proposal.precedents, proposal.passed) == (ann.id, [], 0)


def test_a_peers_memory_is_found_but_reaches_prompts_only_while_the_peer_is_trusted(ann, bob):
    def prompts():
        return [bob.capsule("staging database port").text, bob.store.digest(GetDigestRequest()).text]

    ann.put(a="The staging database port is 5433")
    bob.sync()
    assert bob.ids("staging database port") == [f"a@{ann.id}"]
    assert prompts() == ["", ""]
    bob.update(ann, trusted=True)
    bob.restart()
    assert all("from a peer" in text and "5433" in text for text in prompts())
    bob.revoke(ann)
    assert prompts() == ["", ""]


def test_disagreement_shows_as_a_conflict_and_an_untrusted_peer_changes_no_prompt_by_it(ann, bob):
    own = bob.add("The server port is 8080")
    before = bob.capsule("server port").text
    ann.wait(days=1)
    theirs = ann.add("The server port is 9090")
    bob.sync()
    assert bob.conflicts() == [(f"{theirs}@{ann.id}", own)]
    assert "8080" in before and bob.capsule("server port").text == before
    ann.forget(theirs)
    bob.sync()
    assert bob.conflicts() == []


def test_only_its_origin_changes_a_record(ann, bob):
    bob.share()
    ann.put(a="Ann's")
    bob.put(a="Bob's", **{f"b@{ann.id}": "Bob's, under a name like Ann's"})
    ann.put(b="Ann's other")
    bob.sync()
    with pytest.raises(InputError, match="alone can change it"):
        bob.put(**{f"a@{ann.id}": "forged"})
    bob.forget(f"a@{ann.id}")
    ann.forget("b")
    bob.sync()
    assert ann.texts() == ["Ann's", "Bob's", "Bob's, under a name like Ann's"]
    assert bob.texts() == ["Bob's", "Bob's, under a name like Ann's"]


def test_what_the_user_forgot_does_not_come_back(ann, bob):
    ann.put(a="unwanted")
    bob.sync()
    bob.forget(f"a@{ann.id}")
    ann.put(a="still unwanted", b="wanted")
    bob.sync(from_start=True)
    assert bob.texts() == ["wanted"]


def test_nobody_passes_on_anothers_records(team, ann, bob):
    ann.put(a="Ann's")
    ann.learn(schema())
    bob.put(b="Bob's")
    bob.sync()
    bob.learn(bob.library.all()[0])
    bob.share()
    (cat := team("cat")).join(bob.invite())
    bob.sync()
    assert (cat.texts(), cat.library.all()) == (["Bob's"], [])


def test_a_quota_keeps_records_out_and_raising_it_fetches_them(ann, bob):
    bob.update(ann, quota={"records": 2, "bytes": 1000})
    ann.put(a="large " * 200, b="one", c="two", d="three")
    bob.sync()
    ann.put(b="grown " * 200)
    bob.sync()
    assert (bob.texts(), bob.view_of(ann).over_quota) == (["one", "two"], 3)
    bob.update(ann, quota={"records": 4, "bytes": 10_000})
    bob.sync()
    assert (bob.texts(), bob.view_of(ann).over_quota) == (ann.texts(), 0)


def test_a_purge_removes_all_from_that_peer_until_it_is_fetched_again(team, ann, bob):
    (cat := team("cat")).join(bob.invite())
    cat.share()
    for each in (ann, bob, cat):
        each.put(a=each.home.path.name)
        each.learn(schema())
    bob.sync()
    assert bob.purge(ann) == 2
    bob.sync()
    assert bob.texts() == ["bob", "cat"]
    assert {each.origin for each in bob.library.all()} == {"", cat.id}
    bob.sync(from_start=True)
    assert bob.texts() == ["ann", "bob", "cat"]


def test_taking_a_schema_back_does_not_clear_its_track_record(ann, bob):
    ann.learn(schema())
    bob.sync()
    with bob.learned.write() as transaction:
        bob.library.count_trials([bob.library.all()[0].id], [], transaction)
    for withdraw in (True, False):
        ann.share(withdraw=withdraw)
        bob.sync()
        assert bob.view_of(ann).track_record.tried == 1


def test_after_restarts_peers_find_each_other_and_catch_up(ann, bob):
    ann.put(a="kept", b="deleted")
    bob.sync()
    bob.stop()
    ann.forget("b")
    ann.put(c="added")
    ann.stop()
    bob.open()
    ann.open()
    eventually(lambda: bob.texts() == ["added", "kept"])


def test_a_restored_origin_uses_no_number_again_and_its_peer_follows_it(ann, bob, tmp_path):
    def last_number():
        return ann.peers._outbox.sequence.after(START).end.number

    ann.put(a="before")
    bob.sync()
    ann.back_up(tmp_path / "backup")
    ann.put(a="lost edit", b="lost")
    bob.sync()
    forgotten = last_number()
    ann.restore(tmp_path / "backup")
    ann.put(c="after")
    bob.sync()
    assert last_number() > forgotten
    assert bob.texts() == ["after", "before"]


def test_going_back_to_the_start_does_not_hide_that_the_origin_was_restored(ann, bob, tmp_path):
    ann.put(a="before")
    ann.back_up(tmp_path / "backup")
    ann.put(b="lost")
    bob.sync()
    origin = ann.id
    ann.stop()
    bob.peers._inbox.rewind(origin)
    ann.restore(tmp_path / "backup")
    bob.sync()
    assert bob.texts() == ["before"]


def test_a_copy_from_before_a_rotation_can_pair_again_once_it_is_revoked(ann, bob, tmp_path):
    bob.back_up(tmp_path / "backup")
    bob.peers.rotate()
    bob.sync()
    bob.restore(tmp_path / "backup")
    with pytest.raises(InputError, match="revoked there first"):
        bob.join(ann.invite())
    ann.revoke(bob)
    bob.join(ann.invite())
    bob.sync()


def test_a_sync_fills_the_room_that_deletions_made(ann, bob):
    bob.update(ann, quota={"records": 2})
    ann.put(a="one", b="two", c="three")
    bob.sync()
    ann.forget("a")
    bob.sync()
    assert (bob.texts(), bob.view_of(ann).over_quota) == (ann.texts(), 0)


def test_a_schema_from_a_private_project_stays_private_when_a_shared_one_uses_it(ann, bob):
    for project in ("diary", "default"):
        ann.learn(schema(example="- the diary's code"), project)
    ann.learn(schema("oversized", after=repr("word " * 10_000)))
    bob.sync()
    assert (bob.library.all(), ann.share().schemas) == ([], 0)


def test_a_peer_can_neither_date_a_claim_ahead_nor_reuse_a_settled_conflict(ann, bob):
    own = bob.add("The server port is 8080")
    ann.import_(Memory(id="a", text="The server port is 9090", time={"seconds": 1 << 34}))
    bob.sync()
    assert bob.get(f"a@{ann.id}").time.seconds <= bob.now
    bob.link(f"a@{ann.id}", "SUPERSEDES", own)
    ann.put(a="Lunch is at noon")
    bob.sync()
    assert "8080" in bob.capsule("server port").text


def test_a_restored_reader_drops_what_was_deleted_meanwhile(ann, bob, tmp_path):
    ann.put(a="deleted")
    bob.sync()
    bob.back_up(tmp_path / "backup")
    ann.forget("a")
    ann.put(b="added")
    bob.sync()
    bob.restore(tmp_path / "backup")
    bob.sync()
    assert bob.texts() == ["added"]


@pytest.mark.parametrize("ann_invites", [True, False])
def test_pairing_again_with_an_origin_restored_to_before_the_pairing_leaves_no_orphans(
    team, ann, tmp_path, ann_invites
):
    bob = team("bob")
    host, guest = (ann, bob) if ann_invites else (bob, ann)
    ann.share()
    ann.back_up(tmp_path / "backup")
    guest.join(host.invite())
    ann.put(a="lost")
    bob.sync()
    ann.restore(tmp_path / "backup")
    ann.put(b="after")
    guest.join(host.invite())
    bob.sync()
    assert bob.texts() == ["after"]


def test_instances_converge_through_writes_deletions_and_restarts(team):
    chance, mates = random.Random(1), [team(name) for name in ("ann", "bob", "cat")]
    for host, guest in combinations(mates, 2):
        guest.join(host.invite())
    own = {each: {} for each in mates}
    for each in mates:
        each.share()
    for step in range(60):
        each, name = chance.choice(mates), chance.choice("abcd")
        if step % 12 == 11:
            each.restart()
        elif own[each].pop(name, None) and chance.random() < 0.5:
            each.forget(name)
        else:
            own[each][name] = f"step {step}"
            each.put(**{name: own[each][name]})
        if step % 5 == 0:
            each.sync()
    expected = sorted(text for texts in own.values() for text in texts.values())
    for each in mates:
        each.sync()
        assert each.texts() == expected


@pytest.mark.parametrize("by_dialler", [True, False])
def test_a_sync_waits_for_a_handshake_that_is_slower_than_the_wait_for_a_call(
    ann, bob, monkeypatch, by_dialler
):
    async def slowly(wire):
        await asyncio.sleep(0.8)
        return await introduction(wire)

    introduction = Wire.introduction
    monkeypatch.setattr(Wire, "introduction", slowly)
    monkeypatch.setattr(connections, "CALL_SECONDS", 0.3)
    bob.restart()
    ann.put(a="shared just now")
    (bob if by_dialler else ann).peers.sync(SyncRequest())
    assert bob.texts() == ["shared just now"]
