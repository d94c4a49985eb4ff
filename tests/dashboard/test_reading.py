"""What the dashboard works out from the node's answers."""

from types import SimpleNamespace

import pytest

from genesis_cluster.base.home import Home
from genesis_cluster.core.planning.progress_text import journal_line
from genesis_cluster.core.proposers.agent.plans import outline
from genesis_cluster.core.workspace.states import read_state
from genesis_cluster.errors import Conflict
from genesis_cluster.faculties.memory import browsing
from genesis_cluster.frontends.dashboard.api.actions import started_by
from genesis_cluster.frontends.dashboard.api.goals import steps_of
from genesis_cluster.frontends.dashboard.api.learning import curve_of, learned_in
from genesis_cluster.frontends.dashboard.history import History, brief_of
from genesis_cluster.frontends.dashboard.paging import PAGE, page_of
from genesis_cluster.frontends.dashboard.saved_model import SavedModel
from genesis_cluster.frontends.dashboard.spending import priced
from genesis_cluster.frontends.dashboard.working_tree import compare
from genesis_cluster.stored.agent_pb2 import Plan
from genesis_cluster.stored.goal_pb2 import Event
from genesis_cluster.v1.dream_pb2 import Dream
from genesis_cluster.v1.goal_pb2 import Goal
from genesis_cluster.v1.planner_pb2 import ListGoalsResponse
from genesis_cluster.v1.trust_pb2 import Action
from genesis_cluster.v1.workspace_pb2 import Changes
from tests.instance import FIX, write
from tests.memories import Mind


def goal(number, status="VERIFIED", **fields):
    ended = {"state": "STATE_DONE", "status": f"STATUS_{status}"} if status else {"state": "STATE_RUNNING"}
    return Goal(id=f"g{number}", created={"seconds": number}, expectation={}, **ended, **fields)


@pytest.mark.parametrize("node_page", [7, PAGE, 500])
def test_pages_hold_each_wanted_item_once(node_page):
    def fetch(token):
        end = int(token or 0) + node_page
        return range(400)[end - node_page : end], str(end) if end < 400 else ""

    found, cursor = page_of(fetch, "", lambda number: number % 3 == 0)
    assert len(found) == PAGE
    while cursor:
        more, cursor = page_of(fetch, cursor, lambda number: number % 3 == 0)
        found += more
    assert found == list(range(0, 400, 3))


def test_the_history_sees_every_change_without_reading_finished_goals_again():
    goals, read = [goal(number, number != 5 and "VERIFIED") for number in reversed(range(300))], []

    def ask(method, request):
        start = int(request.page_token or 0)
        end = start + request.page_size
        read.extend(goals[start:end])
        return ListGoalsResponse(goals=goals[start:end], next_page_token=str(end) * (end < len(goals)))

    history = History(SimpleNamespace(connection=SimpleNamespace(ask=ask)))
    assert history.all()[-6].standing == "running"
    goals[-6] = goal(5, "FAILED")
    assert history.all()[-6].standing == "failed"
    goals.insert(0, goal(300))
    read.clear()
    assert [each.id for each in history.all()] == [each.id for each in goals]
    assert len(read) == PAGE


def test_a_new_plan_replaces_the_steps_that_were_not_verified():
    def planned(*targets):
        plan = Plan(steps=[{"kind": "edit", "target": target, "intent": "a; b"} for target in targets])
        return [f"plan: {line}" for line in outline(plan)]

    notes = [*planned("a.py", "b.py", "c.py"), "step 1 verified: edit a.py", "step 2 failed: no change"]
    line = journal_line(Event(batch_tried={"notes": notes}))
    assert "0 tried" not in line.summary
    assert [step["standing"] for step in steps_of(line.notes)] == ["verified", "failed", "open"]
    assert steps_of([*notes, planned("a.py", "d.py")[1]]) == [
        {"text": "edit a.py: a; b", "standing": "verified"},
        {"text": "edit d.py: a; b", "standing": "open"},
    ]


def test_each_goal_is_priced_by_the_model_that_it_used(tmp_path):
    def spent(*models):
        usages = (
            {"model_tokens": 1_100_000, "input_tokens": {each: 10**6}, "output_tokens": {each: 10**5}}
            for each in models
        )
        total = priced([brief_of(goal(1, usage=usage)).spending for usage in usages], Home(tmp_path))
        return total["cost"], total["unpriced"]

    assert spent() == spent("embedded:a/b") == (0, False)
    assert spent("openai:gpt-4o", "embedded:a/b", "openai:gpt-4o") == (2 * (2.5 + 1), False)
    assert spent("openai:gpt-4o", "openai:unlisted") == (3.5, True)
    assert spent("embedded:a/b", "openai:unlisted") == (None, True)


def test_the_curve_counts_only_searches_that_ran_their_course():
    goals = [goal(1, "FAILED"), goal(2), goal(3, "CANCELLED"), goal(4, None), goal(5, schema="s"), goal(6)]
    curve = curve_of([brief_of(each) for each in reversed(goals)])
    assert [(at["goals"], at["solved"], at["by_schema"]) for at in curve] == [(2, 0.5, 0), (4, 1, 0.5)]


def test_memories_are_listed_newest_first_across_pages_and_shards(tmp_path, monkeypatch):
    monkeypatch.setattr(browsing, "PAGE", 4)
    mind = Mind(tmp_path)
    mind.migrate(shards=2, embedder={"spec": "none"})
    for project in ("a", "b", "c"):
        mind.import_(*({"id": f"{project}{n}", "text": f"Note {n}"} for n in range(10)), project=project)
    for project in ("a", "b", "c"):
        listed = mind.everything(project=project, newest_first=True)
        assert [each.id for each in listed] == [f"{project}{n}" for n in reversed(range(10))]
    assert mind.everything(project="unknown", newest_first=True) == []
    mind.store.close()


@pytest.mark.parametrize(
    ("content", "if_written", "otherwise"),
    [("old", "reverted", "unapplied"), ("new", "applied", "present"), ("mine", "edited", "diverged")],
)
def test_a_patchs_state_follows_from_the_files_and_from_who_wrote_them(
    tmp_path, content, if_written, otherwise
):
    before, after, _ = (read_state(write(tmp_path, {"a": each}), "a") for each in ("old", "new", content))
    changes = Changes(before=[before], after=[after])
    assert compare(tmp_path, changes, written=True) == if_written
    assert compare(tmp_path, changes, written=False) == otherwise
    assert compare(tmp_path / "moved", changes, written=True) == "unreadable"


@pytest.mark.parametrize(
    "content", [None, b"", b"\xef\xbb\xbf# mine\r\nModel = 'ollama:a'  # why\r\nseed = 3"]
)
def test_undoing_a_choice_of_model_leaves_the_file_as_it_was(tmp_path, content):
    home = Home(tmp_path)
    if content is not None:
        home.config.write_bytes(content)
    saved = SavedModel(home)
    saved.set("none")
    assert saved.get() == "none"
    saved.undo()
    assert (home.config.read_bytes() if home.config.exists() else None) == content


def test_undoing_a_choice_of_model_keeps_a_later_edit(tmp_path):
    saved = SavedModel(home := Home(tmp_path))
    saved.set("none")
    home.config.write_text("seed = 3\n")
    with pytest.raises(Conflict):
        saved.undo()
    assert home.config.read_text() == "seed = 3\n"


def test_a_verify_is_titled_by_its_change():
    titles = {
        "a patch: shapes.py": {"change": "a patch", "patch": FIX, "evidence": {"fixed": ["t.py::test_a"]}},
        "tidy against main: shapes.py +1": {
            "change": "tidy against main",
            "patch": FIX + FIX.replace("shapes", "b"),
        },
        "tidy against main": {"change": "tidy against main"},
        "a patch": {"proposer": "submitted"},
    }
    assert [brief_of(goal(1, **fields)).title for fields in titles.values()] == list(titles)


def test_only_an_action_that_started_a_goal_is_taken_for_one():
    def action(name, note):
        return Action(name=name, history=[{"note": note}])

    assert started_by(action("start_goal", "started goal 5be1c0")) == "5be1c0"
    assert started_by(action("start_goal", "sandbox is supervised")) == ""
    assert started_by(action("tool:echo", "started goal 5be1c0")) == ""


def test_a_dream_quotes_no_memory_that_was_forgotten():
    named = [{"change": "lessons", "project": "shop", "id": name} for name in ("kept", "forgotten")]
    dream = Dream(changes={"tagged": 1, "lessons": 2, "priors": 8}, memories=named)
    assert learned_in(dream, lambda project, name: "A lesson" if name == "kept" else None) == [
        {
            "change": "lessons",
            "count": 2,
            "memories": [{"project": "shop", "id": "kept", "text": "A lesson"}],
        },
        {"change": "tagged", "count": 1, "memories": []},
    ]
