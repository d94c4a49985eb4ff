import time
from contextlib import nullcontext
from threading import Thread
from types import SimpleNamespace

import pytest

from genesis_cluster.base.home import Home
from genesis_cluster.base.storage.database import Database
from genesis_cluster.client.actions import Actions
from genesis_cluster.errors import InputError
from genesis_cluster.faculties.trust.effectors.effector import Place
from genesis_cluster.faculties.trust.gate import Gate
from genesis_cluster.frontends.channels import daemon
from genesis_cluster.frontends.channels.settings import file_of, load_channels
from genesis_cluster.v1.goal_pb2 import Goal
from tests.channels.servers import PASSWORD, TOKEN, Imap, Web


def serving(server):
    Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture
def web():
    yield from serving(Web())


@pytest.fixture
def imap():
    yield from serving(Imap())


@pytest.fixture
def sections(web, imap, tmp_path):
    return SimpleNamespace(
        telegram=f'[telegram]\ntoken = "{TOKEN}"\napi = "{web.url}"\nusers = [7]\n',
        webhook=f'[webhook]\nurl = "{web.url}/hook"\n',
        imap=f'[imap]\nhost = "127.0.0.1"\nport = {imap.port}\nsecurity = "none"\nuser = "me"\n'
        f'password = "{PASSWORD}"\nfolder = "Genesis"\n',
        repo=f'[repos.shop]\npath = "{tmp_path}"\n',
    )


class Rig:
    """The channels' jobs, turned by hand. In the client's place it offers a real gate and a list of goals."""

    def __init__(self, home):
        self.home, self.all_goals, self.reads = home, [], 0
        self.peer_events = []
        self.peers = SimpleNamespace(events=lambda: self.peer_events[::-1])
        self.database = Database(home.trust)
        gate = self.gate = Gate(self.database)
        trust = SimpleNamespace(
            SetPermission=gate.set_permission,
            RequestAction=gate.request,
            GetAction=lambda request: gate.get(request.id),
            ListActions=gate.page,
            DecideAction=gate.decide,
            ClaimAction=gate.claim,
            FinishAction=gate.finish,
        )
        node = SimpleNamespace(ask=lambda method, request: method(SimpleNamespace(trust=trust))(request))
        self.actions = Actions(node, Place(home, {}, None, None, self.solve))

    def __enter__(self):
        return self

    __exit__ = nullcontext.__exit__

    def solve(self, description="", repo="/shop", test=None, age=0, **fields):
        goal = Goal(
            id=f"{len(self.all_goals):012x}", description=description, repo=repo, state="STATE_QUEUED"
        )
        goal.MergeFrom(Goal(**fields))
        goal.created.FromNanoseconds(time.time_ns() - age * 10**9)
        self.all_goals.append(goal)
        return goal

    def goals(self, first_page):
        for goal in sorted(self.all_goals, key=lambda goal: -goal.created.ToNanoseconds()):
            self.reads += 1
            yield goal

    def show(self, name):
        self.reads += 1
        if goal := next((each for each in self.all_goals if each.id == name), None):
            return goal
        raise InputError("unknown_goal", f"there is no goal {name}")

    def cancel(self, name):
        self.show(name).MergeFrom(Goal(state="STATE_DONE", status="STATUS_CANCELLED"))
        return self.show(name)

    def start(self, *sections):
        """Without sections, it is a restart."""
        if sections:
            file_of(self.home).write_text("".join(sections))
        self.board = daemon.JobRunner(self.home, load_channels(self.home, {}))

    def turn(self, *names):
        for name in names:
            self.board.turn(next(job for job in self.board.jobs if job.name == name))

    def settle(self, rounds=3):
        for _ in range(rounds):
            self.turn(*(job.name for job in self.board.jobs))
        assert not self.troubles

    @property
    def troubles(self):
        return {name: text for name, text in self.board.ledger.entries.troubles.items() if text}

    def waiting(self):
        return list(self.actions.audit(only_open=True))[::-1]


@pytest.fixture
def rig(tmp_path, monkeypatch):
    rig = Rig(Home(tmp_path / "home"))
    monkeypatch.setattr(daemon, "Client", lambda *_, **__: rig)
    yield rig
    rig.database.close()
