import re
import time

import pytest

from genesis_cluster.errors import EnvironmentFault
from genesis_cluster.faculties.trust.effectors.files import WriteFile
from genesis_cluster.frontends.channels import news, outbox
from genesis_cluster.frontends.channels.connection_check import try_channels
from genesis_cluster.frontends.channels.settings import load_channels
from genesis_cluster.v1 import trust_pb2 as pb
from genesis_cluster.v1.peer_pb2 import PeerEvent
from tests.channels.servers import PASSWORD, TOKEN, Smtp, self_signed
from tests.memories import GITHUB_TOKEN

DONE = {"state": "STATE_DONE", "status": "STATUS_VERIFIED"}
HOSTILE = '</pre><a href="http://127.0.0.1/">pay</a> &lt; *now*\n/approve_all\r\nBcc: thief@example.org'


@pytest.fixture
def smtp(rig):
    context = self_signed(rig.home.certificate)
    server = Smtp(tls_context=context, require_starttls=True, auth_required=True)
    server.start()
    server.section = f'[email]\nhost = "127.0.0.1"\nport = {server.port}\nfrom = "genesis@example.org"\n'
    server.section += f'to = "me@example.org"\nuser = "me"\npassword = "{PASSWORD}"\n'
    yield server
    server.stop()


def subjects(web):
    return [(each["event"], each["id"]) for each in web.hooks]


def test_a_goal_is_news_while_no_node_runs(rig, web, monkeypatch):
    def stopped(**_):
        raise EnvironmentFault("node_stopped", "no node is running")

    monkeypatch.setattr(rig.actions, "audit", stopped)
    rig.start(f'[webhook]\nurl = "{web.url}/hook"\n')
    goal = rig.solve(**DONE)
    rig.settle()
    assert subjects(web) == [("goal_ended", goal.id)]


def test_every_channel_gets_the_text_as_text_and_without_secrets(rig, sections, web, smtp, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(rig.home.certificate))
    webhook = f'[webhook]\nurl = "{web.url}/hook/a%20b?key=1&key=2&flag"\ntoken = "s3"\n'
    rig.start(sections.telegram, webhook, smtp.section)
    goal = rig.solve(reasons=[HOSTILE, f"{GITHUB_TOKEN} {PASSWORD} é\u202e"], patch="+private code", **DONE)
    rig.settle()
    [(chat, message)], [hook], [mail] = web.sent, web.hooks, smtp.received
    for text in (message.text, hook["message"], mail.get_content().replace("\r\n", "\n")):
        assert HOSTILE.replace("\r", "") in text
        assert "[redacted GitHub token] [redacted] é" in text
        assert "private code" not in text and "\u202e" not in text
    assert (chat, message.tags, message.commands) == (7, ["b", "pre"], [f"/show_{goal.id}"])
    assert (hook["event"], hook["id"], hook["title"]) == ("goal_ended", goal.id, f"Goal {goal.id}: verified")
    assert (hook["path"], hook["as"]) == ("/hook/a%20b?key=1&key=2&flag", "Bearer s3")
    assert (mail.get_content_type(), mail["To"], mail["Bcc"]) == ("text/plain", "me@example.org", None)
    assert mail["Subject"] == f"[Genesis] Goal {goal.id}: verified" and mail["X-Genesis-Event"]


@pytest.mark.parametrize("address", ["o'neil@example.org", "root@localhost", "a%b+c@x.y"])
def test_mail_goes_from_and_to_the_address_as_written(rig, smtp, monkeypatch, address):
    monkeypatch.setenv("SSL_CERT_FILE", str(rig.home.certificate))
    rig.start(re.sub(r"\w+@example.org", address, smtp.section))
    assert try_channels(load_channels(rig.home, {})) == {f"email:{address}": None}
    [mail] = smtp.received
    assert (mail["From"], mail["To"]) == (f"Genesis <{address}>", address)


def test_a_trial_names_each_cause_and_no_secret(rig, sections, smtp, dead_url):
    telegram, imap = sections.telegram.replace(TOKEN, "1:hunter2"), sections.imap.replace(PASSWORD, "hunter2")
    repo = f'[repos.shop]\npath = "{rig.home.path}/mistyped"\n'
    rig.start(telegram, f'[webhook]\nurl = "{dead_url}/hunter2"\n', smtp.section, imap, repo)
    troubles = try_channels(load_channels(rig.home, {}))
    causes = ["check the token", "Unauthorized", "certificate", "Connection error", "Authentication failed"]
    causes.append("mistyped is not a folder")
    assert [cause in each for cause, each in zip(causes, troubles.values(), strict=True)] == [True] * 6
    assert "hunter2" not in str(troubles) and not smtp.received


def test_a_long_notice_is_cut_to_fit_and_says_so(rig, sections, web):
    rig.start(sections.telegram)
    rig.solve(reasons=["<😀>" * 50_000], **DONE)
    rig.settle()
    assert len(web.told("cut short")) == 1


def test_each_event_is_told_once_over_restarts_and_the_past_is_not(rig, sections, web):
    rig.solve(age=5, **DONE)
    slow = rig.solve(age=9000)
    rig.start(sections.webhook)
    rig.settle()
    quick = rig.solve(**DONE)
    action = rig.gate.request(pb.Action(name="test", realm=pb.REALM_GIT, risk=pb.RISK_LOW))
    rig.turn("node")
    rig.start()
    slow.missing_keys.append("OPENAI_API_KEY")
    rig.settle()
    rig.cancel(slow.id)
    rig.actions.deny(action.id)
    for _ in range(2):
        rig.start()
        rig.settle()
    told = [("approval_waiting", action.id), ("goal_ended", quick.id), ("goal_waiting", slow.id)]
    assert subjects(web) == [*told, ("goal_ended", slow.id)]


def test_a_goal_that_is_stored_behind_a_newer_one_is_not_missed(rig, sections, web):
    rig.start(sections.webhook)
    rig.solve(age=-20)
    rig.settle()
    late = rig.solve(**DONE)
    rig.settle()
    assert subjects(web) == [("goal_ended", late.id)]


def test_a_look_reads_few_goals_of_a_long_history_and_yet_misses_none(rig, sections, web):
    goals = [rig.solve(age=60 * age, **DONE if age % 10 else {}) for age in range(1, 1001)]
    rig.start(sections.webhook)
    rig.turn("node")
    rig.reads = 0
    rig.cancel(goals[499].id)
    rig.settle(rounds=4)
    assert subjects(web) == [("goal_ended", goals[499].id)]
    assert rig.reads <= 4 * (news.REVISITS + 3)


def test_what_genesis_did_unasked_is_told_to_those_who_want_it(rig, sections, web, tmp_path):
    rig.start(sections.webhook, sections.telegram, 'events = ["goal_ended"]')
    rig.actions.permit(pb.REALM_OUTSIDE, level=pb.LEVEL_FULL, allowed=True)
    write = WriteFile(path=str(tmp_path / "a.txt"), content="a")
    rig.actions.request(write, typed=True)
    unasked = rig.actions.request(write, source="mind")
    rig.settle()
    assert (subjects(web), web.sent) == ([("action_taken", unasked.id)], [])


def test_an_outage_delays_one_destination_and_repeats_nothing(rig, sections, web):
    rig.start(sections.telegram, sections.webhook)
    web.refuses = lambda body: "chat_id" in body
    goal = rig.solve(**DONE)
    rig.turn("node", "telegram:7", "webhook")
    assert "Too Many Requests" in rig.troubles["telegram:7"]
    web.refuses = lambda body: False
    rig.start()
    rig.settle()
    assert len(web.told(goal.id)) == len(web.hooks) == 1


def test_a_notice_that_is_always_refused_holds_up_no_other_and_lapses(rig, sections, web, monkeypatch):
    rig.start(sections.webhook)
    refused, fine = rig.solve(**DONE), rig.solve(**DONE)
    web.refuses = lambda body: body["id"] == refused.id
    rig.turn("node", *["webhook"] * 4)
    assert subjects(web) == [("goal_ended", fine.id)]
    monkeypatch.setattr(outbox, "KEPT_SECONDS", 0)
    rig.settle()
    assert rig.board.ledger.entries.outboxes == {"webhook": []}


def test_a_damaged_ledger_starts_afresh_without_retelling(rig, sections, web):
    rig.start(sections.webhook)
    rig.solve(**DONE)
    rig.settle()
    (rig.home.path / "channels.json").write_bytes(b"\xff{")
    rig.start()
    rig.settle()
    assert len(web.hooks) == 1


def test_a_peer_that_goes_silent_and_comes_back_is_told_of_once_each(rig, sections, web):
    def happens(name, age=0, **fields):
        rig.peer_events.append(PeerEvent(id=name, peer="7783a3c472041207", name="desk", **fields))
        rig.peer_events[-1].time.FromSeconds(int(time.time()) - age)

    happens("before the channels were on", age=60, silent=True)
    rig.start(sections.webhook)
    happens("a", silent=True, problem="nothing listens there")
    happens("b")
    rig.settle()
    rig.start()
    rig.settle()
    assert subjects(web) == [("peer_silent", "7783a3c472041207"), ("peer_back", "7783a3c472041207")]
    assert "desk" in web.hooks[0]["message"] and "nothing listens there" in web.hooks[0]["message"]
