"""Which project a repository has: real repositories, the client and the store, without a node between."""

import shutil
from types import SimpleNamespace

import lmdb
import pytest

from genesis_cluster.actors.merging import Merging
from genesis_cluster.client import Client
from genesis_cluster.client.connection import Connection
from genesis_cluster.client.embedder import EmbedderSupply
from genesis_cluster.core.workspace import identity
from genesis_cluster.errors import EnvironmentFault, InputError
from genesis_cluster.node.rpc.memory import MemoryCalls
from genesis_cluster.v1.goal_pb2 import Goal
from genesis_cluster.v1.peer_pb2 import ListPeersResponse
from tests.memories import Mind
from tests.repositories import clone, commit, git, repository

URL = "https://token@Example.invalid/north/app.git"


@pytest.fixture
def home(tmp_path, monkeypatch):
    home = Mind(tmp_path / "home" / "memory")
    home.restart(open_encoder=lambda *_: None)
    home.said, home.goals, home.shared = [], [], []
    monkeypatch.setattr(EmbedderSupply, "supply", lambda _: None)
    monkeypatch.setattr(Connection, "call", lambda _, request: request(services()))

    def services():
        def stub(method):
            return lambda request, *_, **__: method(request, None)

        shared = ListPeersResponse(shared=[{"project": name} for name in home.shared])
        merging = Merging(home.client.home, home.store, pytest.fail)
        service = MemoryCalls(home.store, SimpleNamespace(forget=pytest.fail), merging)
        memory = SimpleNamespace(**{name: stub(each) for name, each in vars(service).items()})
        return SimpleNamespace(
            memory=memory, peer=SimpleNamespace(ListPeers=stub(lambda *_: shared)), token=()
        )

    home.client = Client(tmp_path / "home", notify=home.said.append)
    home.client.goals = lambda: home.goals
    home.projects, home.of = home.client.projects, home.client.projects.of
    home.texts = lambda project: sorted(each.text for each in home.everything(project=project))
    yield home
    home.store.close()


def upgrade(home):
    """The catalogue as release 0.1.0 left it."""
    home.store.close()
    with lmdb.open(str(home.path / "catalogue"), max_dbs=8) as store, store.begin(write=True) as writing:
        assert writing.delete(b"registry")
    home.open(open_encoder=lambda *_: None)


def ran_goal(home, project, repo):
    home.goals.append(goal := Goal(id=f"goal{len(home.goals)}", repo=str(repo)))
    episode = {"id": f"goal-{goal.id}", "text": f"fixed {repo.parent.name}", "kind": "KIND_EPISODE"}
    home.import_(episode, project=project)


def test_clones_worktrees_and_forks_share_a_project(home, tmp_path):
    app = repository(tmp_path / "app", origin=URL)
    git(app, "worktree", "add", tmp_path / "feature")
    git(tmp_path / "feature", "checkout", "--orphan", "pages")
    shallow = ("--depth", "1")
    relatives = [
        tmp_path / "feature",
        app,
        clone(app, tmp_path / "copy"),
        clone(app, tmp_path / "local-shallow", *shallow),
        clone(app, tmp_path / "shallow", *shallow, origin="git@example.invalid:north/app"),
        clone(app, tmp_path / "port", *shallow, origin="ssh://git@example.invalid:2222/north/app.git/"),
        clone(app, tmp_path / "fork", origin="https://example.invalid/me/mine.git"),
    ]
    assert [home.of(each) for each in relatives] == ["app"] * len(relatives)


def test_a_shallow_clone_that_comes_first_is_joined_by_a_full_one(home, tmp_path):
    app = repository(tmp_path / "app", origin=URL)
    assert (home.of(clone(app, tmp_path / "ci", "--depth", "1", origin=URL)), home.of(app)) == ("ci", "ci")


def test_unrelated_repositories_never_share_one(home, tmp_path, monkeypatch):
    for name in ("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"):
        monkeypatch.setenv(name, "2026-01-01T00:00:00Z")
    folders = [repository(tmp_path / f"{number}" / "app", commits=0) for number in range(4)]
    for scripted in folders[2:]:
        git(scripted, "commit", "--allow-empty", "-m", "Initial commit")
        commit(scripted)
    folders += [repository(tmp_path / owner / "app", origin=URL) for owner in ("old", "new")]
    (plain := tmp_path / "plain" / "app").mkdir(parents=True)
    names = ["app", *(f"app-{number}" for number in range(2, 8))]
    assert [home.of(each) for each in (*folders, plain)] == names
    home.restart()
    assert [home.of(each) for each in (*folders, plain)] == names
    shutil.rmtree(folders[0])
    assert home.of(repository(folders[0], commits=0)) == "app-8"
    assert home.of(repository(tmp_path / "default")) == "default-2"


def test_a_project_lasts_from_a_plain_folder_through_a_first_commit_a_move_and_a_rewrite(home, tmp_path):
    (app := tmp_path / "app").mkdir()
    assert home.of(app) == home.of(repository(app, commits=0)) == "app"
    commit(app)
    assert home.of(clone(app, tmp_path / "early")) == "app"
    git(moved := app.rename(tmp_path / "moved"), "commit", "--amend", "-m", "Another beginning")
    assert home.of(moved) == home.of(clone(moved, tmp_path / "late", origin=URL)) == "app"


def test_an_empty_repository_that_pulls_a_history_joins_its_project(home, tmp_path):
    app, empty = repository(tmp_path / "app"), repository(tmp_path / "empty", commits=0)
    assert (home.of(app), home.of(empty)) == ("app", "empty")
    git(empty, "pull", app)
    assert home.of(empty) == "app"


def test_a_long_history_is_walked_once(home, tmp_path, monkeypatch):
    monkeypatch.setattr(identity, "LONG_HISTORY", 2)
    first = home.projects.identify(app := repository(tmp_path / "app")).first_commit
    git(app, "update-ref", "-d", "refs/heads/main")
    assert first and home.projects.identify(app).first_commit == first


def test_assigning_takes_clones_along_and_leaves_forks(home, tmp_path):
    template = repository(tmp_path / "template", origin=URL)
    mine, again = (clone(template, tmp_path / name, origin="host:me/mine") for name in ("mine", "again"))
    assert {home.of(each) for each in (template, mine, again)} == {"template"}
    home.projects.assign("mine", mine)
    later = clone(template, tmp_path / "later", origin="host:me/mine")
    assert [home.of(each) for each in (template, mine, again, later)] == ["template", "mine", "mine", "mine"]


def test_a_home_from_before_keeps_each_folders_memories_in_reach(home, tmp_path):
    app = repository(tmp_path / "app")
    copy, namesake = clone(app, tmp_path / "copy"), repository(tmp_path / "other" / "app")
    home.import_({"id": "m1", "text": "from app"}, project="app")
    linked = {"id": "m2", "text": "rests on it", "links": [{"id": "m1", "relation": "RELATION_DEPENDS_ON"}]}
    home.import_({"id": "m1", "text": "from copy", "pinned": True}, linked, project="copy")
    upgrade(home)
    assert home.overview().unassigned == ["app", "copy"]
    assert (home.of(app), home.of(copy), home.overview().unassigned) == ("app", "app", [])
    assert home.texts("app") == home.texts("copy") == ["from app", "from copy", "rests on it"]
    by_text = {each.text: each for each in home.everything(project="app")}
    assert by_text["from copy"].pinned and by_text["rests on it"].links[0].id == by_text["from copy"].id
    assert home.overview().projects == {"app": 3}

    assert (home.of(namesake), home.texts("app-2")) == ("app-2", [])
    assert "genesis memory merge app" in home.said[-1]


def test_goals_tell_whose_an_earlier_project_is(home, tmp_path):
    north, south = (repository(tmp_path / owner / "app") for owner in ("north", "south"))
    ran_goal(home, "app", north)
    upgrade(home)
    assert (home.of(south), home.of(north), home.texts("app")) == ("app-2", "app", ["fixed north"])


def test_what_two_repositories_stored_under_one_name_is_kept_and_can_be_assigned(home, tmp_path):
    north, south = (repository(tmp_path / owner / "app") for owner in ("north", "south"))
    home.add("whose is this", project="app")
    for each in (north, south):
        ran_goal(home, "app", each)
    upgrade(home)
    assert home.texts(home.of(south)) == ["fixed south"]
    assert "genesis memory merge app" in home.said[-1]
    assert home.texts(home.of(north)) == ["fixed north"]
    assert (home.texts("app"), home.overview().unassigned) == (["whose is this"], ["app"])
    assert home.projects.merge("app", home.of(south)) == 1
    assert home.texts(home.of(south)) == ["fixed south", "whose is this"]


@pytest.mark.parametrize("shared", ["app", "copy"])
def test_no_merge_offers_private_memories_to_peers(home, tmp_path, shared):
    app = repository(tmp_path / "app")
    for name in ("app", "copy"):
        home.add(f"from {name}", project=name)
    home.shared.append(shared)
    upgrade(home)
    assert home.of(app) == home.of(clone(app, tmp_path / "copy")) == "app"
    assert (home.texts("app"), home.texts("copy")) == (["from app"], ["from copy"])
    assert "genesis memory merge copy" in home.said[-1]
    with pytest.raises(InputError, match="unshare"):
        home.projects.merge(shared, "another")


def test_a_goal_goes_on_apart_while_memory_is_damaged(home, tmp_path, monkeypatch):
    def damaged(request):
        raise EnvironmentFault("damaged_store", "memory cannot be read")

    monkeypatch.setattr(home.store, "find_project", damaged)
    names = {home.projects.for_goal(repository(tmp_path / owner / "app")) for owner in ("north", "south")}
    assert len(names) == 2 and all(name.startswith("app-") for name in names)
