"""Uses a fresh home as a user would, and keeps it, its answers and the public interface.

`release.py` runs this, with the release installed at INSTALLATION and an empty folder at SAMPLE.
"""

import json
import os
import shutil
import signal
import socket
import sys
import tarfile
import tempfile
import threading

from tests.compatibility.past import AT_REST, EDITOR_SETTINGS, FOLDER, ROOT, SAMPLE, SYSTEM_PYTHON
from tests.compatibility.surface import surface
from tests.frontends.test_learning import commit, git
from tests.gateway.protocols import OPENAI, user
from tests.instance import BUGGY, FIX, FIXED, PYTEST, TESTS, Instance, eventually, write
from tests.stand_in import StandIn

# These describe the moment of asking, not what is stored.
PASSING = {"archived", "connected", "covers", "synced", "weight"}
LEFT_OUT = ("cache", "lock", "*.lock", "lock.mdb", "node.*", "index", "starting")
EXPERIMENT = "name: shapes\ntasks: [{{id: shapes, version: 1, repo: shop, test: {test}}}]\n"
DEPOT = {
    "genesis.toml": f'test = "{SYSTEM_PYTHON} -m unittest"\npass_variables = ["DEPOT_REGION"]\n',
    "crates.py": "def crates(items):\n    return items // 12 + (items % 12 > 1)\n",
    # The pause leaves time to stop the goal halfway.
    "test_crates.py": """\
        import time
        import unittest

        from crates import crates

        time.sleep(0.5)

        class Crates(unittest.TestCase):
            def test_full(self):
                self.assertEqual([crates(0), crates(12), crates(24)], [0, 1, 2])

            def test_one_more(self):
                self.assertEqual([crates(1), crates(13), crates(14)], [1, 2, 2])
        """,
}


def work(genesis, folder):
    """Returns the commands that read it all back."""
    shop = write(folder / "shop", {"shapes.py": BUGGY, "test_shapes.py": TESTS})
    git(shop, "init", "--template=")
    commit(shop, "Begin", {})
    trial = write(folder, {"trial.yaml": EXPERIMENT.format(test=PYTEST)}) / "trial.yaml"
    experiment = genesis.json("experiment", "run", trial)["id"]
    genesis.json("experiment", "export", experiment, "--output", folder / "bundle.zip")
    wrong = write(folder, {"wrong.diff": FIX.replace("width * height", "width - height")}) / "wrong.diff"
    genesis.json("verify", "--repo", shop, "--test", PYTEST, "--patch", wrong, code=1)
    goal = genesis.json("solve", "--repo", shop, "--test", PYTEST, "--apply")["id"]
    commit(shop, "Multiply", {"shapes.py": FIXED})
    genesis.json("watch-repo", shop, "--test", PYTEST)
    eventually(lambda: "passing" in genesis.run("watch-repo").stdout)
    genesis.json("trust", "set", "git", "assisted")
    genesis.json("act", "write_file", f"path={shop}/notes.txt", "content=hello", "--ask")
    genesis.json("tools", "install", ROOT / "examples/compare-versions")
    log = json.loads(genesis.run("run", "--json", "--", "echo", "all built").stdout)["id"]
    return [
        *("goals", f"show {goal} --journal", "schemas list", f"experiment show {experiment}", "watch-repo"),
        *("trust", "audit", "approvals", "tools show compare_versions", f"log {log}"),
    ]


def remember(genesis):
    def add(*arguments):
        return genesis.json("memory", "add", *arguments, "--project", "shop")["id"]

    add("We use port 8080")
    add("We moved to port 9090")
    orders = add("Orders are kept in PostgreSQL", "--kind", "decision", "--tag", "storage", "--pin")
    audit = add("Die Prüfung der Bestellungen", "--due", "2040-03-31")
    genesis.json("memory", "link", audit, "depends_on", orders, "--project", "shop")
    chat = genesis.json("chat", "/decide We ship on Fridays", "--project", "shop")["chat"]
    genesis.json("dream")
    return [
        *(f"memory {command} --project shop" for command in ("export", "conflicts", f"neighbours {audit}")),
        *(f"chats show {chat}", "learning"),
    ]


def pair(genesis, other):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    other.json("memory", "add", "Invoices are numbered by year", "--project", "billing")
    other.json("peer", "share", "billing")
    genesis.json(
        "peer", "join", other.json("peer", "invite", "--listen", address)["invite"], "--name", "desk"
    )
    genesis.json("peer", "share", "shop")
    genesis.json("peer", "sync")
    genesis.json("peer", "lend", "desk", "--goals", 3, "--seconds", 600)
    genesis.json("peer", "watch", "desk", "--seconds", 86400)
    other.run("down")
    return ["peer list"]


def relay(genesis, model):
    url = genesis.json("gateway", "--model", "openai:gpt-4o", **model)
    OPENAI.ask(url["url"], genesis.json("token")["token"], [user("Which port do we use?")])
    eventually(lambda: genesis.json("gateway", "receipts")["receipts"])
    genesis.json("gateway", "--stop")
    return ["gateway receipts", "token"]


def connect(genesis, folder, webhook):
    """An editor, a CI job, a webhook and a schedule of backups."""
    write(folder, {"user/.claude/settings.json": json.dumps(EDITOR_SETTINGS)})
    genesis.json("setup", "claude-code", "--yes")
    token = genesis.json("token", "create", "shop-ci", "--role", "read", "--project", "shop")["token"]
    write(folder, {"user/shop-ci.token": token})
    write(genesis.home, {"channels.toml": '[webhook]\nurl = "${WEBHOOK_URL}"\n'})
    genesis.json("channels", "start", WEBHOOK_URL=webhook.url)
    genesis.json("backup", folder / "backups", "--every", 24, "--keep", 3)
    return ["token list"]


def leave_unfinished(genesis, depot, model, webhook):
    """The next planner lacks the model's key, so the goal stays at its checkpoint until it is given one.

    Its budget pays for no call of the model, so edit search is all that it needs.
    """
    git(depot, "init", "--template=")
    commit(depot, "Begin", {})
    genesis.json("consent", cwd=depot)
    planner = genesis.pid_of("planner")
    flags = ("--model", "openai:gpt-4o", "--max-tokens", 1, "--detach")
    goal = genesis.json("solve", *flags, cwd=depot, **model)["id"]
    eventually(lambda: "surveyed" in genesis.events(goal))
    os.kill(planner, signal.SIGKILL)
    eventually(lambda: genesis.json("show", goal)["state"] != "running")
    assert genesis.json("show", goal)["state"] == "waiting"
    eventually(lambda: any(notice["id"] == goal for notice in webhook.bodies))


def judge_without_node(genesis, depot):
    """Memory has yet to hear of this verdict."""
    write(depot, {"crates.py": DEPOT["crates.py"].replace("> 1", "> 0")})
    goal = genesis.json("verify", cwd=depot, GENESIS_EVIDENCE_SECONDS="3")["id"]
    shown = genesis.json("show", goal, "--journal")
    assert not genesis.json("status")["running"]
    return goal, lasting(shown)


def started(server):
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server


def lasting(answer):
    match answer:
        case dict():
            return {name: lasting(value) for name, value in answer.items() if name not in PASSING}
        case list():
            return [lasting(each) for each in answer]
    return answer


def use(folder, release):
    """Returns the answers."""
    genesis, other = Instance(folder / "home"), Instance(folder / "other")
    upstream, webhook = started(StandIn()), started(StandIn().answers(200, {}))
    OPENAI.script(upstream, stream=False)
    model, depot = {"OPENAI_BASE_URL": upstream.url, "OPENAI_API_KEY": "x"}, write(folder / "depot", DEPOT)
    write(genesis.home, {"config.toml": "max_seconds = 120\n"})
    try:
        questions = work(genesis, folder) + remember(genesis) + pair(genesis, other) + relay(genesis, model)
        questions += connect(genesis, folder, webhook)
        leave_unfinished(genesis, depot, model, webhook)
        genesis.run("down")
        genesis.json("up", WEBHOOK_URL=webhook.url)
        answers = {question: lasting(genesis.json(*question.split())) for question in questions}
        genesis.run("down")
        goal, shown = judge_without_node(genesis, depot)
        answers[f"show {goal} --journal"] = shown
        # `goals` would start a node, for the unfinished one.
        answers["goals"]["goals"].insert(0, lasting(genesis.json("show", goal))["goals"][0])
        genesis.json("backup", release / "home.backup")
    finally:
        genesis.run("down")
        other.run("down")
    return answers


def pack(folder, names, file, left_out=()):
    with tempfile.TemporaryDirectory() as kept, tarfile.open(file, "w:xz") as archive:
        for name in names:
            ignore = shutil.ignore_patterns(*left_out)
            archive.add(shutil.copytree(folder / name, f"{kept}/{name}", ignore=ignore), name)


def record(folder, release):
    answers = use(folder, release)
    (release / "answers.json").write_text(json.dumps(answers, indent=1, ensure_ascii=False) + "\n", "utf-8")
    shutil.copy(folder / "bundle.zip", release)
    for log in (*folder.glob("home/watchers/*.log"), *folder.glob("home/daemons/*.log")):
        log.unlink()
    pack(folder, ["home"], release / "home.tar.xz", LEFT_OUT)
    pack(folder, ["shop", "user"], release / "outside.tar.xz")
    lines = (f"{name}: {' '.join(spelled)}".rstrip() for name, spelled in surface(folder / "unused").items())
    (release / "interface.txt").write_text("\n".join(lines) + "\n", "utf-8")


if __name__ == "__main__":
    os.environ.update(AT_REST)
    record(SAMPLE, FOLDER / sys.argv[1])
