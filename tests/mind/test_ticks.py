"""What a tick notices, and what it proposes."""

from collections import Counter
from threading import Event, Thread
from types import SimpleNamespace

import pytest

from genesis_cluster.actors.node_actors import NodeActors
from genesis_cluster.config import NodeSettings
from genesis_cluster.errors import EnvironmentFault
from genesis_cluster.node.rpc.guard import Guard
from genesis_cluster.node.supervision import Supervisor
from genesis_cluster.v1.goal_pb2 import Status
from genesis_cluster.v1.memory_pb2 import Memory
from genesis_cluster.v1.mind_pb2 import Depth
from genesis_cluster.v1.trust_pb2 import Realm
from tests.in_process import HOSTED
from tests.instance import eventually, write
from tests.learning.projects import SECOND
from tests.memories import bytes_under
from tests.mind.world import TICK


def turns(world, ticks):
    """The numbers of the ticks at which the goals agenda had its turn."""
    quiet = [0] + [world.tick().agendas[0].quiet_turns for _ in range(ticks)]
    return [number for number in range(1, ticks + 1) if quiet[number] != quiet[number - 1]]


def test_an_agenda_backs_off_while_nothing_happens_and_a_goal_rouses_it(world):
    assert turns(world, 50) == [1, 2, 4, 8, 16, 32, 48]
    assert not world.actions()
    world.fail()
    assert turns(world, 4) == [1, 2, 4]


def test_satisfaction_lengthens_the_back_off(world):
    world.gauges["satisfaction"] = 1
    assert turns(world, 16) == [1, 2, 5, 12]
    assert set(world.noted) == {"satisfaction"}


def test_an_agenda_that_has_backed_off_does_not_look_unless_it_is_asked_to(world):
    world.tick(8)
    world.gauges["upkeep"] = 0.8
    assert not world.tick().signals
    world.mind.tick(asked=True)
    assert world.planner.tidied == 1


def test_a_due_event_is_announced_once_even_after_a_back_off_and_a_restart(world):
    world.remind("call the bank", 12 * TICK)
    world.remind("long past", -3 * 86400)
    world.tick(10)
    assert not world.actions()
    world.tick(2)
    world.restart()
    world.tick(2)
    assert world.trail() == ["notify waiting"]
    assert "call the bank" in world.actions()[0].summary


def test_a_forgotten_event_leaves_the_mind_and_the_audit_trail(world, caplog):
    caplog.set_level("INFO")
    world.remind("call the Zanzibar office", 0)
    world.tick()
    world.mind.remove_reminders([Memory(text="call the"), Memory(text="call the Zanzibar office")])
    assert world.actions()[0].summary.endswith(": [forgotten]") and "Zanzibar" not in caplog.text
    home = world.in_process.home
    eventually(lambda: b"Zanzibar" not in bytes_under(home.mind) + bytes_under(home.trust))


def test_a_notice_that_nobody_approves_lapses_without_lowering_trust(world):
    world.remind("call the bank", 0)
    world.tick()
    world.ahead += 86400
    world.tick()
    assert world.trail() == ["notify fruitless"]
    assert world.gate.permission(Realm.REALM_DESKTOP).attempts == 0


def test_a_goal_that_sits_for_an_hour_is_pointed_out(world):
    goal_id = world.submit()
    assert not world.tick().signals
    world.tick(16)
    [action] = world.actions()
    assert goal_id in action.summary


def test_a_failed_goal_is_solved_without_a_model_by_what_was_learned_since(world, in_process, tmp_path):
    world.spec = in_process.spec(write(tmp_path / "mailer", SECOND))
    world.fail(models=HOSTED)
    world.planner.close()
    world.planner = in_process.planner
    world.restart()
    world.tick()
    assert not world.actions()

    world.learn()
    world.tick()
    retried = in_process.until(world.goals()[0].id)
    assert (retried.status, retried.proposer) == (Status.STATUS_VERIFIED, "schema")
    assert not world.spec_of(retried).HasField("models")
    world.tick()
    assert world.trail() == ["start_goal succeeded", "apply_patch waiting"]


def test_a_retry_that_fails_is_not_repeated_and_costs_no_trust(world):
    level = world.gate.permission(Realm.REALM_SANDBOX).level
    world.fail()
    world.learn()
    world.mind.tick()
    world.end("failed")
    world.tick(5)
    assert world.trail() == ["start_goal succeeded"]
    assert world.gate.permission(Realm.REALM_SANDBOX).level == level


@pytest.mark.parametrize("why", ["hidden tests", "learned before", "overtaken", "too old", "a teammate's"])
def test_a_failed_goal_is_left_alone(world, why):
    if why == "learned before":
        world.learn()
        world.mind.tick()
    world.fail(hidden_tests="handle" * (why == "hidden tests"), asked_by="ada" * (why == "a teammate's"))
    if why == "overtaken":
        world.planner.end(world.submit(), "verified")
    if why != "learned before":
        world.learn()
    world.ahead += 8 * 86400 * (why == "too old")
    assert not world.tick().signals


@pytest.mark.parametrize(
    ("profile", "curiosity", "seeds"), [("full", 0.8, [8, 7]), ("full", 0.7, [7]), ("cognitive", 0.8, [7])]
)
def test_curiosity_tries_one_other_seed(world, profile, curiosity, seeds):
    world.restart(profile=profile)
    world.gauges["curiosity"] = curiosity
    world.fail(seed=7)
    for _ in range(4):
        world.tick()
        if world.planner.busy():
            world.end("failed")
    assert [world.spec_of(goal).seed for goal in world.goals()] == seeds
    assert world.noted.count("curiosity") == len(seeds) - 1


def test_a_retry_gives_way_to_the_users_goals(world, in_process, tmp_path):
    world.fail()
    world.learn()
    world.spec = in_process.spec(write(tmp_path / "other", SECOND))
    world.submit()
    assert "put off" in world.tick().signals[0].outcome
    world.end("verified")
    world.tick()
    assert world.trail() == ["start_goal succeeded"]


def test_a_shallow_tick_acts_on_one_signal_and_the_other_gains_salience(world):
    world.gauges |= {"upkeep": 0.8, "knowledge": 0.8}
    status = world.tick()
    assert (status.depth, world.planner.tidied, world.dreams) == (Depth.DEPTH_SHALLOW, 1, [])
    status = world.tick()
    assert (status.depth, len(world.dreams)) == (Depth.DEPTH_ORDINARY, 1)
    assert world.noted == ["upkeep", "knowledge"]


def test_an_agenda_does_not_back_off_from_a_signal_that_was_passed_over(world):
    world.tick(7)
    world.gauges |= {"upkeep": 0.8, "knowledge": 0.8}
    world.tick(2)
    assert world.trail() == ["tidy succeeded", "dream succeeded"]


def test_without_attention_every_signal_is_acted_on(world):
    world.restart(mind_without=["attention"])
    world.gauges |= {"upkeep": 0.8, "knowledge": 0.8}
    world.tick()
    assert world.trail() == ["tidy succeeded", "dream succeeded"]


@pytest.mark.parametrize(("event", "seconds"), [(False, 30), (True, 120)])
def test_the_most_salient_signal_sets_how_long_a_retry_may_search(world, event, seconds):
    world.fail()
    world.learn()
    if event:
        world.remind("call the bank", 0)
    world.tick()
    assert world.spec_of(world.goals()[0]).budget.max_seconds == seconds


@pytest.mark.parametrize(("dreams", "count"), [(True, 1), (False, 0)])
def test_an_idle_mind_does_not_dream_again_and_again(world, dreams, count):
    world.restart(dreams=dreams)
    world.gauges["knowledge"] = 0.9
    world.tick(40)
    assert len(world.dreams) == count


def test_a_low_vital_is_tidied_for_and_reported_although_rest_is_needed(world):
    world.gauges |= {"ram": 0.1, "rest": 0.9, "disk": 0.3}
    world.tick(3)
    assert world.trail() == ["tidy succeeded", "notify waiting"]
    assert set(world.noted) == {"ram"}


@pytest.mark.parametrize(("need", "trail"), [("rest", ["notify waiting"]), ("guidance", [])])
def test_a_need_puts_work_off_until_it_has_passed(world, need, trail):
    world.gauges |= {need: 0.8, "upkeep": 0.8}
    world.remind("call the bank", 0)
    world.tick()
    assert (world.trail(), set(world.noted)) == (trail, {need})
    world.gauges[need] = 0.7
    world.tick()
    assert Counter(world.trail()) == {"notify waiting": 1, "tidy succeeded": 1}


@pytest.mark.parametrize(("off", "trail"), [("goals", ["tidy succeeded"]), ("health", ["notify waiting"])])
def test_an_agenda_that_is_off_proposes_nothing(world, off, trail):
    world.restart(mind_without=[off])
    world.gauges["upkeep"] = 0.8
    world.remind("call the bank", 0)
    assert off not in [agenda.name for agenda in world.tick().agendas]
    assert world.trail() == trail


def test_a_memory_that_cannot_be_read_does_not_stop_the_tick(world, monkeypatch):
    def damaged(request):
        raise EnvironmentFault("damaged_store", "unreadable")

    monkeypatch.setattr(world.in_process.memory, "overview", damaged)
    world.gauges["upkeep"] = 0.8
    world.tick()
    assert world.planner.tidied == 1


class Nearby:
    """A `Remote` whose object is in this process."""

    def __init__(self, held):
        self.remote = held

    def part(self, attribute):
        return Nearby(attribute(self.remote))


def test_a_watch_keeps_an_idle_node_up_and_ticks_do_not(world):
    beats, stopping = [], Event()
    settings = NodeSettings(idle_seconds=0.1, mind_seconds=0.1, dreams=False)
    thread = SimpleNamespace(beat=lambda: beats.append(world.mind.tick()))
    faculties = Nearby(SimpleNamespace(tick_thread=thread, running_mind=world.mind))
    config = SimpleNamespace(home=world.in_process.home, settings=settings)
    actors = NodeActors(config, Nearby(world.planner), None, [], faculties, None, stopping)
    world.watch()
    Thread(target=Supervisor(actors, Guard("token"), None, Event(), stopping, []).run, daemon=True).start()
    eventually(lambda: len(beats) >= 2 or stopping.is_set())
    assert not stopping.is_set()
    world.mind.unwatch(str(world.repo))
    eventually(stopping.is_set)
