"""Peers agree on a project by its repository, whatever each calls it."""

import time

import pytest

from genesis_cluster.peers import peers
from genesis_cluster.v1 import memory_pb2 as pb
from tests.peers.teammates import eventually


def checkout(teammate, name, first_commit, origin=""):
    folder = f"{teammate.home.path.name} {name} {first_commit}"
    return {"name": name, "checkout": folder, "first_commit": first_commit, "origin": origin}


def seen(teammate, name, first_commit, origin=""):
    """The project that a new checkout gets."""
    repository = checkout(teammate, name, first_commit, origin)
    return teammate.store.find_project(pb.FindProjectRequest(repository=repository)).project


@pytest.fixture
def offered(ann, bob):
    def offer():
        ann.put(seen(ann, "app", "north"), a="rounded half to even", b="numbered by year")
        ann.share("app")
        bob.sync()

    return offer


def test_memories_reach_the_same_repository_under_another_name_and_not_a_namesake(ann, bob, offered):
    assert (seen(bob, "app", "south"), seen(bob, "work", "north")) == ("app", "work")
    offered()
    assert (bob.texts("app"), len(bob.texts("work"))) == ([], 2)
    ann.share("app", withdraw=True)
    bob.sync()
    assert bob.texts("work") == []


def test_a_clone_made_later_gets_them_and_a_namesake_does_not(bob, offered):
    offered()
    assert (seen(bob, "app", "south"), seen(bob, "work", "north")) == ("app-2", "app")
    assert len(bob.texts("app")) == 2


def test_they_move_once_the_repositories_are_known_and_what_was_forgotten_stays_so(ann, bob):
    ann.put("app", a="rounded half to even", b="numbered by year")
    ann.share("app")
    bob.sync()
    bob.store.forget(pb.ForgetRequest(project="app", id=f"a@{ann.id}"))
    assert seen(ann, "app", "north") == "app"
    bob.sync()
    assert bob.texts("app") == ["numbered by year"]

    assert seen(bob, "app", "south") == "app"
    eventually(lambda: bob.texts("app-2") == ["numbered by year"])
    bob.sync()
    assert (bob.texts("app"), seen(bob, "work", "north")) == ([], "app-2")
    assert (bob.view_of(ann).held.records, bob.view_of(ann).track_record.refused) == (2, 0)


def test_a_peer_cannot_join_two_repositories(ann, bob):
    ann.put(seen(ann, "both", "north", origin="south's address"), a="text")
    ann.share("both")
    bob.sync()
    assert seen(bob, "north", "north") != seen(bob, "south", "", origin="south's address")


def test_a_merge_takes_a_peer_s_memories_along_and_the_peer_can_still_withdraw_them(ann, bob):
    ann.put("app", a="rounded half to even", b="numbered by year", c="sent by post")
    ann.share("app")
    bob.sync()
    bob.store.forget(pb.ForgetRequest(project="app", id=f"c@{ann.id}"))
    assert bob.store.merge_projects(pb.MergeProjectsRequest(source="app", target="work")).moved == 2
    ann.store.forget(pb.ForgetRequest(project="app", id="a"))
    bob.sync()
    assert bob.texts("work") == ["numbered by year"]
    bob.sync(from_start=True)
    assert bob.texts("work") == bob.texts("app") == ["numbered by year"]


def test_a_sync_by_the_sender_also_waits_for_memories_that_the_receiver_has_yet_to_move(
    ann, bob, offered, monkeypatch
):
    offered()
    # As on a busy machine, the receiver's next look at its projects is late.
    monkeypatch.setattr(peers, "TICK_SECONDS", 60)
    time.sleep(0.2)
    bob.store.assign_project(
        pb.AssignProjectRequest(project="mine", repository=checkout(bob, "app", "north"))
    )
    ann.sync()
    assert len(bob.texts("mine")) == 2
