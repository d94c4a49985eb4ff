import threading

import pytest

from genesis_cluster.base.storage.database import Database
from genesis_cluster.errors import TransientFault
from genesis_cluster.faculties.learning.dream.dreamer import WAITING, Dreamer, DreamServices
from genesis_cluster.faculties.learning.schemas.library import Library
from genesis_cluster.stored.learning_pb2 import Priors
from genesis_cluster.v1.memory_pb2 import ForgetRequest, Kind, Relation
from tests.instance import eventually
from tests.learning.histories import solved, unsolved
from tests.memories import Mind


class Night:
    """A real dreamer and a real memory, with a past that the test writes."""

    def __init__(self, path):
        self.path, self.mind = path, Mind(path / "memory")
        self.past, self.learned, self.goal_running = [], Priors(), threading.Event()
        self.database = Database(path / "learning")
        self.open()

    def open(self):
        services = DreamServices(self.mind.store, self, Library(self.database), self.goal_running.is_set)
        self.dreamer = Dreamer(self.path / "dreams", services)

    def outcomes(self):
        return self.past

    def priors(self):
        return self.learned

    def set_priors(self, priors):
        self.learned = priors

    def live(self, *outcomes):
        self.past += outcomes
        self.mind.import_(
            *({"id": f"goal-{o.goal}", "text": "a goal", "kind": "KIND_EPISODE"} for o in outcomes)
        )

    def until_end(self, number):
        while not ((dream := self.dreamer.wait(number, 1)).number == number and dream.HasField("ended")):
            pass
        return dream

    def dream(self):
        return self.until_end(self.dreamer.start(True))

    def of_kind(self, name):
        return [memory for memory in self.mind.everything() if memory.kind == Kind.Value(f"KIND_{name}")]


@pytest.fixture
def night(tmp_path):
    night = Night(tmp_path)
    yield night
    for part in (night.dreamer, night.mind.store, night.database):
        part.close()


def evidence(memory):
    return {
        link.id
        for link in memory.links
        if link.relation == Relation.RELATION_DERIVED_FROM and not link.incoming
    }


def test_episodes_climb_to_tags_patterns_and_principles_each_linked_to_its_evidence(night):
    night.live(*(solved(file=name) for name in ("a.py", "a.py", "b.py", "b.py", "c.py")))
    dream = night.dream()
    assert dict(dream.changes) == {"tagged": 5, "patterns": 2, "principles": 1, "procedures": 1}
    assert night.of_kind("EPISODE")[0].tags == ["a.py", "add_guard", "keyerror"]
    patterns, [principle], [procedure] = map(night.of_kind, ("PATTERN", "PRINCIPLE", "PROCEDURE"))
    assert evidence(patterns[0]) == {f"goal-{each.goal}" for each in night.past[:2]}
    assert evidence(principle) == {pattern.id for pattern in patterns}
    assert (procedure.confidence, procedure.tags) == (pytest.approx(6 / 7), ["promoted"])
    assert "add guard" in night.mind.capsule("how to fix a KeyError in a.py?").text
    assert not night.mind.conflicts()


def test_a_dream_names_what_it_changed_without_keeping_its_text(night):
    night.live(*(solved(exposure={"add_guard": 1, "negate": 3}) for _ in range(7)))
    night.mind.add("The staging database is backed up every night")
    kept = night.mind.add("Every night, our staging database gets backed up")
    dream = night.dream()

    def named(change):
        return [each.id for each in dream.memories if (each.change, each.project) == (change, "default")]

    assert (dream.changes["tagged"], named("tagged")) == (7, [f"goal-{o.goal}" for o in night.past[:5]])
    assert named("procedures") == [each.id for each in night.of_kind("PROCEDURE")]
    assert named("merged") == [kept]
    assert dream.priors["add_guard"] > 1 > dream.priors["negate"]
    assert b"staging" not in dream.SerializeToString()


def test_a_second_dream_changes_nothing(night):
    night.live(solved(exposure={"add_guard": 1, "negate": 3}), solved(), unsolved(file="b.py"))
    night.mind.add("The staging database is backed up every night")
    night.mind.add("Every night, our staging database gets backed up")
    night.dream()
    night.mind.catch_up()
    before = night.mind.everything()
    assert night.learned.families["add_guard"] > 1 > night.learned.families["negate"]
    assert not night.dream().changes
    assert night.mind.everything() == before


def test_a_lesson_is_promoted_by_failures_and_demoted_by_successes(night):
    for added, confidence, stage in (
        (unsolved(), 2 / 3, "candidate"),
        (unsolved(), 3 / 4, "promoted"),
        (solved(), 3 / 5, "trial"),
    ):
        night.live(added)
        night.dream()
        [lesson] = night.of_kind("LESSON")
        assert (lesson.confidence, lesson.tags) == (pytest.approx(confidence), [stage])
    assert "What worked later" in lesson.text
    night.live(solved(), solved())
    assert night.dream().changes["retired"] == 1
    assert not night.of_kind("LESSON")


def test_an_undone_patch_is_a_lesson_and_counts_against_its_procedure(night):
    night.live(solved(), solved(), solved(undone=True, file="b.py"))
    night.dream()
    assert "took it back" in night.of_kind("LESSON")[0].text
    assert night.of_kind("PROCEDURE")[0].confidence == pytest.approx(3 / 5)


def test_what_the_user_forgets_stays_forgotten_and_is_no_evidence(night):
    night.live(solved(), solved())
    night.dream()
    night.mind.store.forget(ForgetRequest(id=night.of_kind("PATTERN")[0].id))
    night.live(solved())
    night.dream()
    assert not night.of_kind("PATTERN")
    for episode in night.of_kind("EPISODE")[:2]:
        night.mind.store.forget(ForgetRequest(id=episode.id))
    night.dream()
    assert len(night.mind.everything()) == 1


def test_rewordings_merge_but_records_with_ids_and_real_differences_do_not(night):
    mind = night.mind
    old = mind.add("The staging database is backed up every night", tags=["ops"], pinned=True)
    new = mind.add("Every night, our staging database gets backed up")
    mind.import_(
        {"id": "a", "text": "Invoices are sent on Mondays"},
        {"id": "b", "text": "The invoices are sent on Mondays!"},
    )
    mind.import_({"id": "c", "text": "We use port 8080"}, {"id": "d", "text": "We moved to port 9090"})
    for text in (
        "Billing calls the mail service",
        "The mail service calls billing",
        "Run with -v",
        "Run with -V",
        "Run migrations, restart the server",
        "Restart the server, run migrations",
        "Use the get method",
        "Use the method",
    ):
        mind.add(text)
    dream = night.dream()
    assert dict(dream.changes) == {"merged": 1}
    assert ("d", "c") in mind.conflicts() and dream.conflicts == len(mind.conflicts())
    assert (mind.get(new).tags, mind.get(new).pinned, mind.get(new).uses) == (["ops"], True, 1)
    assert mind.capsule("when is the staging database backed up?").ids == [new]
    assert mind.get(old).text


def test_a_faded_memory_loses_its_associations_and_tagging_does_not_refresh_it(night):
    night.live(solved(), solved(file="b.py", failure="TypeError"))
    night.mind.ids("a goal")
    night.mind.catch_up()
    assert night.of_kind("EPISODE")[0].links
    night.mind.wait(days=400)
    assert night.dream().changes["faded"] == 1
    assert all(each.archived and each.tags and not each.links for each in night.of_kind("EPISODE"))


def test_it_waits_for_goals_and_goes_on_after_a_restart(night):
    night.live(solved(), solved())
    night.goal_running.set()
    number = night.dreamer.start(True)
    eventually(lambda: night.dreamer.wait(number, 0.1).activity == WAITING)
    night.dreamer.close()
    assert not night.of_kind("PATTERN")
    night.goal_running.clear()
    night.open()
    night.dreamer.resume()
    eventually(lambda: night.dreamer.history().dreams[0].HasField("ended"))
    assert len(night.dreamer.history().dreams) == len(night.of_kind("PATTERN")) == 1


@pytest.mark.parametrize("method", ["annotate", "import_", "consolidate"])
def test_a_crash_just_after_a_write_loses_and_repeats_nothing(night, monkeypatch, method):
    night.live(solved(), solved(), unsolved(file="b.py"))
    write = getattr(night.mind.store, method)

    def crash(request):
        write(request)
        raise TransientFault("actor_unavailable", "gone")

    with monkeypatch.context() as patch:
        patch.setattr(night.mind.store, method, crash)
        with pytest.raises(TransientFault):
            night.dream()
    assert night.until_end(night.dreamer.start(False)).number == 1
    assert [len(night.of_kind(kind)) for kind in ("PATTERN", "PROCEDURE", "LESSON")] == [1, 1, 1]
    assert not night.dream().changes
