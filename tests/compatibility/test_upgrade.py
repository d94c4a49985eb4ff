"""This checkout is installed over an earlier release that is at work, as docs/compatibility.md says."""

import io
import json
import subprocess
import tarfile
import threading
import urllib.request
from functools import partial

import psutil
import pytest

from tests.compatibility.editor import capsule, run_hook
from tests.compatibility.installing import install, make_virtualenv
from tests.compatibility.past import AT_REST, COMMITS, ROOT
from tests.frontends.test_learning import commit, git
from tests.gateway.protocols import OPENAI, user
from tests.instance import (
    BEYOND_SEARCH,
    BUGGY,
    FIX,
    FIXED,
    MODEL_FIX,
    NO_PLUGINS,
    PYTEST,
    Instance,
    eventually,
    need,
    shapes,
    write,
)
from tests.stand_in import StandIn

pytestmark = [pytest.mark.long, pytest.mark.timeout(1200)]

BACKGROUND = ("daemons/backup", "daemons/channels", "daemons/dashboard", "daemons/gateway", "watchers/*")


class Installed(Instance):
    """The command of a virtualenv, for a user with a folder of their own."""

    def __init__(self, folder, home="home"):
        super().__init__(folder / home)
        self.command = folder / "venv/bin/genesis"
        self.environment = {"PATH": "/usr/bin:/bin", "HOME": str(folder / "user"), "HF_HUB_OFFLINE": "1"}
        self.environment |= {"GENESIS_HOME": str(self.home), "GENESIS_MODEL": "none", "GENESIS_WORKERS": "2"}
        self.environment |= AT_REST | NO_PLUGINS | {"GENESIS_MAX_SECONDS": "3600"}

    def start(self, *arguments, cwd=None, **variables):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        words, folder = [self.command, *map(str, arguments)], cwd or self.home.parent
        return subprocess.Popen(words, env=self.environment | variables, cwd=folder, text=True, **pipes)

    def json(self, *arguments, code=0, **options):
        ended = self.run(*arguments, "--json", **options)
        assert ended.returncode == code, ended.stdout + ended.stderr
        return json.loads(ended.stdout)

    def background(self):
        locks = (next(self.home.glob(f"{name}.lock")) for name in BACKGROUND)
        return [psutil.Process(int(lock.read_text())) for lock in locks]


class Upgrade:
    def __init__(self, folder):
        self.folder, self.genesis = folder, Installed(folder)
        self.shop, self.user = shapes(folder / "shop"), folder / "user"
        self.servers = self.model, self.upstream, self.webhook = StandIn(), StandIn(), StandIn()
        for server in self.servers:
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

    def store(self):
        genesis, folder, shop = self.genesis, self.folder, self.shop
        git(shop, "init")
        commit(shop, "Begin", {})
        task = f"name: shapes\ntasks: [{{id: shapes, version: 1, repo: shop, test: {PYTEST}}}]\n"
        experiment = genesis.json("experiment", "run", write(folder, {"trial.yaml": task}) / "trial.yaml")
        genesis.json("experiment", "export", experiment["id"], "--output", folder / "bundle.zip")
        self.applied = genesis.json("solve", "--test", PYTEST, "--apply", cwd=shop)
        commit(shop, "Multiply", {})
        genesis.json("memory", "add", "Orders are kept in PostgreSQL", cwd=shop)
        self.user.mkdir(exist_ok=True)
        genesis.json("setup", "claude-code", "--yes")

    def start_background(self):
        genesis = self.genesis
        genesis.json("watch-repo", self.shop, "--test", PYTEST)
        eventually(lambda: "passing" in genesis.run("watch-repo").stdout)
        genesis.json("backup", self.folder / "backups", "--every", 24)
        self.dashboard = genesis.json("dashboard")["url"]
        # No later command has these variables.
        write(genesis.home, {"channels.toml": '[webhook]\nurl = "${WEBHOOK_URL}"\n'})
        genesis.json("channels", "start", WEBHOOK_URL=self.webhook.answers(200, {}).url)
        key = {"OPENAI_BASE_URL": OPENAI.script(self.upstream, stream=False).url, "OPENAI_API_KEY": "sample"}
        self.gateway = genesis.json("gateway", "--model", "openai:gpt-4o", **key)["url"]

    def leave_unfinished(self):
        """A `solve` that waits for its model's reply, and two of `verify` whose tests wait for a file."""
        genesis, asked = self.genesis, threading.Event()
        self.model.hangs(asked.set).routes["/models"] = {"data": [{"id": "scripted"}]}
        polygons, flags = write(self.folder / "polygons", BEYOND_SEARCH), ("--test", PYTEST, "--detach")
        named = {"GENESIS_MODEL": "openai:scripted", "OPENAI_BASE_URL": self.model.url}
        self.solving = genesis.json("solve", *flags, cwd=polygons, **named)["id"]
        assert asked.wait(300)
        self.verifying, self.caught = self.verify_in("yard"), self.verify_in("barn")

    def verify_in(self, name):
        genesis, repo = self.genesis, shapes(self.folder / name)
        gate = write(self.folder / "gate", {"fix.diff": FIX})
        flags = (
            "--patch",
            gate / "fix.diff",
            "--test",
            f"until [ -e {gate}/{name} ]; do sleep 1; done; {PYTEST}",
        )
        with genesis.start("verify", *flags, cwd=repo, GENESIS_MOUNTS=str(gate)) as command:
            eventually(lambda: genesis.json("goals")["goals"][0]["repo"] == str(repo))
            command.kill()
        return genesis.json("goals")["goals"][0]["id"]

    def let_tests_run(self, name):
        write(self.folder / "gate", {name: ""})

    def notices_of(self, goal):
        return [notice for notice in self.webhook.bodies if notice["id"] == goal]

    def close(self):
        self.model.released.set()
        for genesis in (self.genesis, Installed(self.folder, "restored")):
            genesis.run("down")
        for server in self.servers:
            server.shutdown()
            server.server_close()


def source_of(commit_id, folder):
    archived = subprocess.run(["git", "archive", commit_id], cwd=ROOT, capture_output=True)
    need(archived.returncode == 0, f"the commit {commit_id}")
    with tarfile.open(fileobj=io.BytesIO(archived.stdout)) as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture(scope="module", params=COMMITS)
def upgraded(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("upgrade")
    virtualenv = make_virtualenv(folder / "venv")
    install(source_of(COMMITS[request.param], folder / "source"), virtualenv)
    upgrade = Upgrade(folder)
    genesis = upgrade.genesis
    try:
        assert genesis.run("--version").stdout == f"genesis {request.param}\n"
        upgrade.store()
        upgrade.start_background()
        upgrade.leave_unfinished()
        upgrade.earlier = genesis.background()
        genesis.json("backup", folder / "before-upgrade.backup")
        install(ROOT, virtualenv)
        upgrade.let_tests_run("barn")
        eventually(lambda: upgrade.notices_of(upgrade.caught), 300)
        upgrade.model.says(MODEL_FIX).replies.pop(0)
        # An editor may get there before its user has run `genesis up`.
        upgrade.early_capsule = eventually(
            lambda: capsule(upgrade.user, upgrade.shop, genesis.environment), 300
        )
        genesis.json("up")
        upgrade.let_tests_run("yard")
        yield upgrade
    finally:
        upgrade.close()


def test_the_hook_answers_though_the_earlier_node_was_still_running(upgraded):
    assert "Orders are kept in PostgreSQL" in upgraded.early_capsule


def test_the_unfinished_goals_finish_and_the_channels_tell_of_each_once(upgraded):
    for goal in (upgraded.solving, upgraded.verifying):
        assert upgraded.genesis.json("watch", goal)["status"] == "verified"
        assert upgraded.genesis.events(goal).count("started") == 2
        assert eventually(partial(upgraded.notices_of, goal))
    told = [notice["id"] for notice in upgraded.webhook.bodies]
    assert len(set(told)) == len(told) and upgraded.applied["id"] not in told


def test_a_goal_whose_tests_run_while_the_files_are_replaced_gets_no_verdict(upgraded):
    caught = upgraded.genesis.json("show", upgraded.caught)
    assert caught["status"] == "failed"


def test_no_background_process_stays_on_the_earlier_code(upgraded):
    assert not any(each.is_running() and each.status() != psutil.STATUS_ZOMBIE for each in upgraded.earlier)
    assert all(each.status() != psutil.STATUS_ZOMBIE for each in upgraded.genesis.background())
    assert upgraded.genesis.json("backup")["schedule"]["running"]


def test_the_gateway_and_the_dashboard_keep_their_addresses_and_the_key(upgraded):
    token = upgraded.genesis.json("token")["token"]
    assert OPENAI.ask(upgraded.gateway, token, [user("Hi")]).text == "Hello"
    assert upgraded.upstream.headers[-1]["authorization"] == "Bearer sample"
    cookies = urllib.request.HTTPCookieProcessor()
    with urllib.request.build_opener(urllib.request.ProxyHandler({}), cookies).open(
        upgraded.dashboard
    ) as page:
        assert b"Genesis" in page.read()


def test_an_applied_patch_is_undone_and_the_watcher_repairs_the_commit_of_that(upgraded):
    genesis, shop = upgraded.genesis, upgraded.shop
    assert genesis.json("show", upgraded.applied["id"])["patch"] == upgraded.applied["patch"]
    assert (shop / "shapes.py").read_text() == FIXED
    genesis.json("undo", upgraded.applied["id"])
    assert (shop / "shapes.py").read_text() == BUGGY
    commit(shop, "Add again", {})
    eventually(lambda: any(notice["event"] == "approval_waiting" for notice in upgraded.webhook.bodies), 300)
    repair = genesis.json("goals")["goals"][0]
    assert (repair["repo"], repair["status"]) == (str(shop), "verified")


def test_the_bundle_replays(upgraded):
    assert upgraded.genesis.json("experiment", "replay", upgraded.folder / "bundle.zip")["reproduced"]


def test_the_backups_restore(upgraded):
    restored, applied = Installed(upgraded.folder, "restored"), upgraded.applied
    [scheduled] = (upgraded.folder / "backups").glob("*.backup")
    assert restored.json("restore", scheduled, "--check")["files"]
    restored.json("restore", upgraded.folder / "before-upgrade.backup")
    assert restored.json("show", applied["id"])["patch"] == applied["patch"]


def test_a_second_set_up_adds_the_stop_hook_and_both_are_taken_out_again(upgraded):
    genesis, repo = upgraded.genesis, write(shapes(upgraded.folder / "stall"), {"shapes.py": FIXED})
    git(repo, "init")
    commit(repo, "Begin", {"genesis.toml": f'test = "{PYTEST}"\n'})
    genesis.json("consent", cwd=repo)
    genesis.json("setup", "claude-code", "--yes")
    # This also fails if there are now two hooks for a prompt.
    capsule(upgraded.user, repo, genesis.environment)
    write(repo, {"shapes.py": BUGGY})
    answer = run_hook(upgraded.user, "Stop", repo, genesis.environment)
    assert answer.get("decision") == "block", answer
    genesis.json("setup", "claude-code", "--revert")
    for file in (upgraded.user / ".claude/settings.json", upgraded.user / ".claude.json"):
        assert not file.exists() or "genesis" not in file.read_text()
