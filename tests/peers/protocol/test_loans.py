import json
import math
import random

import pytest
from nacl.signing import VerifyKey

from genesis_cluster.core.workspace.snapshot import digest
from genesis_cluster.errors import GenesisError, InputError
from genesis_cluster.internal.lending_pb2 import Answer, Order, WorkReply
from genesis_cluster.peers.protocol import borrower as borrowing
from genesis_cluster.peers.protocol.answers import believed
from genesis_cluster.peers.protocol.borrower import CHECK, DONE, ending
from genesis_cluster.peers.protocol.encoding import pack
from genesis_cluster.peers.protocol.identity import Identity
from genesis_cluster.peers.protocol.lender import HOUR, LAPSE_SECONDS
from genesis_cluster.peers.protocol.orders import ROOTS, leaves_tree
from genesis_cluster.v1.goal_pb2 import Severity, Status
from genesis_cluster.v1.peer_pb2 import Lending
from genesis_cluster.v1.workspace_pb2 import Environment, Isolation, Snapshot
from tests.peers.protocol.loans import BORROWER, FILES, LENDER, PARTIES, Link, Loans


@pytest.fixture
def loans():
    return Loans()


def failure(call, *arguments, **options):
    with pytest.raises(GenesisError) as raised:
        call(*arguments, **options)
    return raised.value


def test_whatever_is_lost_repeated_or_restarted_a_goal_runs_once_on_the_right_files(monkeypatch):
    monkeypatch.setattr(borrowing, "PIECE_BYTES", 300)
    for seed in range(20):
        chance, loans = random.Random(seed), Loans()
        order = loans.order(FILES | {f"f{n}": chance.randbytes(chance.randrange(900)) for n in range(3)})
        borrower, requests, news = loans.borrower(order), [], None
        while not (news and news.HasField("answer")):
            requests.append(borrower.request())
            assert len(requests) < 500, seed
            match chance.randrange(14):
                case 0:
                    loans.respond(chance.choice(requests))
                case 1:
                    loans.restart_lender()
                case 2:
                    borrower = loans.borrower(order)
                case 3 if loans.files.whole and len(requests) < 30:
                    loans.files.whole[chance.choice(list(loans.files.whole))] = b"torn"
                case 4:
                    loans.now += chance.uniform(-50, 50)
                    loans.lender.tick(loans.now)
                case 5:
                    loans.goals.end()
                case _:
                    news = borrower.replied(loans.respond(requests[-1]), LENDER.keys[-1], loans.now)
        assert loans.respond(ending("g1")) == DONE
        loans.respond(chance.choice(requests))
        assert (loans.goals.starts, loans.goals.blobs) == (1, loans.blobs), seed
        assert news.answer.goal.status == Status.STATUS_VERIFIED


def test_a_second_goal_sends_only_what_is_new(loans):
    large = {"data": bytes(2 << 20)}
    loans.begin(loans.order(FILES | large))
    assert 2 << 20 < loans.sent < (2 << 20) + 2000
    loans.sent = 0
    loans.begin(loans.order(FILES | large | {"b.py": b"more"}), "g2")
    assert loans.sent < 2000


def test_a_blob_that_the_lender_has_from_elsewhere_is_asked_for_and_cannot_be_named(loans):
    order = loans.order(FILES | {"guess": b"the lender's own"})
    loans.goals.blobs[name := digest(b"the lender's own")] = b"the lender's own"
    loans.blobs[name] = b"sixteen others.."
    borrower = loans.borrower(order)
    for _ in range(5):
        loans.turn(borrower)
    assert [each.digest for each in loans.ask(goal="g1", order=order).wanted] == [name]
    assert not loans.goals.starts


def test_a_lender_gets_no_blob_that_is_not_the_goals(loans):
    borrower, reply = loans.borrower(), WorkReply(wanted=[{"digest": loans.keep(b"another goal's")}])
    assert failure(borrower.replied, reply.SerializeToString(), b"", 0).code == "peer_misbehaved"


def test_the_lender_builds_the_spec_from_a_list_of_what_is_allowed(loans):
    order = loans.order(verify=False)
    order.use_model, order.budget.max_seconds = True, math.inf
    order.workspace.limits.MergeFrom(
        type(order.workspace.limits)(
            isolation="ISOLATION_LANDLOCK", memory_bytes=1 << 50, run_seconds=math.nan, test_seconds=3
        )
    )
    variables = {"LANG": "C", "PATH": "/x", "GENESIS_GO_CACHE": "/home", "GOFLAGS": "-toolexec=./x"}
    told = Environment(mounts=["/home"], concealed=["/x"], interpreter="/x/python", variables=variables)
    told.withheld_paths.append("/home/ann/notes")
    told.test_command, told.bypassed_virtualenv, told.fingerprint = (
        f"{ROOTS}shop/test.sh",
        "/x",
        "the lender's",
    )
    order.workspace.environment.MergeFrom(told)
    loans.begin(order)
    spec = loans.goals.last.spec
    environment, limits = spec.workspace.environment, spec.workspace.limits
    assert (environment.root, environment.interpreter) == (f"/genesis-lent/{BORROWER.id}/shop", "python")
    assert environment.test_command == f"{environment.root}/test.sh" and dict(environment.variables) == {
        "LANG": "C"
    }
    assert not (environment.mounts or environment.concealed or environment.bypassed_virtualenv)
    assert not environment.withheld_paths and environment.fingerprint != told.fingerprint
    assert (limits.isolation, limits.test_seconds) == (Isolation.ISOLATION_AUTO, 3)
    assert limits.memory_bytes < 1 << 40 and limits.run_seconds < HOUR and spec.budget.max_seconds == 800
    assert not spec.models.endpoints and [on for _, on in spec.faculties.ListFields()] == [False] * 8


@pytest.mark.parametrize(
    "told",
    [
        {"root": "/home/ann"},
        {"root": f"{ROOTS}../../home"},
        {"import_paths": ["/home"]},
        {"kit": {"outputs": ["../x"]}},
        {"kit": {"python": "/../x"}},
        {"kit": {"snapshot": "../x"}},
    ],
)
def test_an_order_that_names_a_path_of_the_lenders_is_refused(loans, told):
    order = loans.order()
    order.workspace.environment.MergeFrom(Environment(**told))
    assert loans.ask(goal="g1", order=order).HasField("refusal") and not loans.files.whole


@pytest.mark.parametrize("where", ["files", "kit"])
def test_a_link_out_of_a_snapshot_is_refused(loans, where):
    order = loans.order(**{where: {"root/.env": Link(b"../../../../token")}})
    assert "may lead out" in failure(loans.begin, order).message
    assert not loans.goals.starts


def test_which_links_stay_inside():
    assert not any(leaves_tree("a/b/link", each) for each in (b"x", b"./x/y", b"../../x", b"..//x/."))
    assert all(leaves_tree("a/b/link", each) for each in (b"/x", b"../../../x", b"x/../y", b".././../.."))


def test_the_quota_counts_a_file_at_each_of_its_paths_and_at_its_true_size():
    loans = Loans(bytes=1 << 20)
    assert (
        failure(loans.begin, loans.order({str(n): bytes(100_000) for n in range(20)})).code
        == "peer_over_quota"
    )
    loans.begin(order := loans.order({"big": bytes(100_000)}))
    understated = Snapshot(
        files=[{"path": str(n), "digest": digest(bytes(100_000)), "size": 1} for n in range(20)]
    )
    order.workspace.snapshot, order.head = loans.keep(understated.SerializeToString()), ""
    assert "size" in failure(loans.begin, order, "g2").message


def test_the_days_bytes_come_back_after_a_day():
    loans = Loans(bytes=1 << 20)
    loans.begin(loans.order({"one": b"1" * 600_000}))
    loans.goals.end()
    second = loans.order({"two": b"2" * 600_000})
    assert "in 24 hours" in failure(loans.begin, second, "g2").message
    loans.now += 25 * HOUR
    loans.begin(second, "g2")


def test_a_place_is_free_again_when_a_goal_ends_or_its_files_stop_coming():
    loans = Loans(goals=1)
    loans.turn(loans.borrower(goal="stalled"))
    refusal = failure(PARTIES.reply_in, loans.respond(CHECK))
    assert refusal.code == "peer_over_quota" and f"genesis peer lend {BORROWER.id}" in refusal.message
    loans.wait(LAPSE_SECONDS + 20)
    loans.begin()
    assert failure(loans.begin, goal="g2").code == "peer_over_quota"
    loans.goals.end()
    loans.begin(goal="g2")


def test_a_goal_is_ended_when_the_days_seconds_are_used_up_and_restarts_free_none():
    loans = Loans(seconds=100)
    borrower = loans.begin()
    loans.wait(60)
    loans.restart_lender()
    loans.now += 2 * HOUR
    loans.wait(30)
    assert loans.turn(borrower).activity
    loans.wait(30)
    assert loans.goals.last.goal.status == Status.STATUS_CANCELLED
    assert failure(loans.turn, borrower).code == "peer_over_quota"
    loans.now -= 3 * HOUR
    assert failure(loans.begin, goal="g2").code == "peer_over_quota"
    loans.now += 27 * HOUR
    loans.begin(goal="g2")


def test_stopping_ends_the_goals_and_deletes_the_files(loans):
    borrower = loans.begin()
    loans.lender.stop()
    assert loans.goals.last.goal.status == Status.STATUS_CANCELLED and not loans.files.whole
    assert failure(loans.turn, borrower).code == "peer_not_lending"


def test_a_verdict_is_signed_over_the_change_the_settings_and_the_status(loans):
    order = loans.order()
    order.allow.append("some_check")
    borrower = loans.begin(order)
    loans.goals.end(status="STATUS_REJECTED")
    signed = loans.turn(borrower).verdict
    VerifyKey(bytes.fromhex(signed.key)).verify(
        pack("genesis", "verdict", signed.statement), bytes.fromhex(signed.signature)
    )
    said = json.loads(signed.statement)
    assert (said["lender"], said["base"], said["head"]) == (LENDER.id, order.workspace.snapshot, order.head)
    assert (said["status"], said["allow"], said["test_command"]) == ("rejected", ["some_check"], "pytest")

    reply, key = loans.respond(borrower.request()), LENDER.keys[-1]
    improved = WorkReply.FromString(reply)
    improved.answer = Answer(goal={"status": "STATUS_VERIFIED"}).SerializeToString()
    unsigned = WorkReply(answer=improved.answer)
    stricter = Order.FromString(order.SerializeToString())
    stricter.ClearField("allow")
    for hearer, sent, signer in (
        (borrower, improved.SerializeToString(), key),
        (borrower, unsigned.SerializeToString(), key),
        (borrower, reply, Identity.generate().keys[0]),
        (loans.borrower(stricter), reply, key),
        (loans.borrower(order, "g2"), reply, key),
    ):
        assert failure(hearer.replied, sent, signer, 0).code == "peer_misbehaved"
    # Nor does the lender sign for what it did not run.
    assert loans.ask(goal="g1", order=stricter).HasField("refusal")


def test_a_peers_words_are_made_safe_and_its_other_fields_dropped():
    finding = {
        "check": "x; rm -r",
        "severity": 9,
        "path": "../../x",
        "message": "a\x1b[2J\u202e\nb",
        "test": "t\nu",
    }
    evidence = {"log": "x", "suggested_tests": "+evil", "fixed": ["one\nverified"]}
    goal = {
        "status": "STATUS_REJECTED",
        "repo": "/",
        "recalled": "x",
        "findings": [finding],
        "evidence": evidence,
    }
    told = believed(Answer(goal=goal).SerializeToString()).goal
    [finding] = told.findings
    assert (finding.check, finding.severity, finding.path) == ("unknown", Severity.SEVERITY_NOTE, "")
    assert (finding.message, finding.test, told.evidence.fixed) == ("a[2J\nb", "t u", ["one verified"])
    assert not (told.repo or told.recalled or told.evidence.log or told.evidence.suggested_tests)


def test_a_fault_at_the_peer_keeps_its_exit_code_and_names_the_peer(loans):
    borrower = loans.begin()
    loans.goals.end(status="STATUS_FAILED", fault=InputError("bad_check", "there is no check x").to_fault())
    fault = failure(loans.turn, borrower)
    assert (fault.exit_code, fault.code, fault.message) == (
        2,
        "bad_check",
        "at peer desk: there is no check x",
    )


@pytest.mark.parametrize("use_model", [False, True])
def test_a_search_gets_the_model_that_is_lent_only_if_it_asks(loans, use_model):
    loans.lender.lend(Lending(quota={"goals": 1, "seconds": 99, "bytes": 1 << 20}, model={"name": "local"}))
    order = loans.order(verify=False)
    order.use_model = use_model
    loans.begin(order)
    assert [each.name for each in loans.goals.last.spec.models.endpoints] == ["local"] * use_model


def test_a_borrower_waits_long_only_for_a_peer_that_has_its_goal(loans):
    later = loans.now + 60
    assert "away" in loans.borrower(accepted=True).unreachable("cut", later).activity
    assert failure(loans.borrower().unreachable, "cut", later).code == "peer_away"
    (refused := loans.borrower(accepted=True)).unreachable("cut", later)
    assert refused.unreachable("refused", later + 1, refused=True).activity
    assert failure(refused.unreachable, "refused", later + 60, refused=True).code == "peer_away"
    assert failure(loans.borrower(accepted=True).unreachable, "cut", later + HOUR).code == "peer_away"


def test_any_bytes_get_a_reply_or_a_typed_error(loans):
    chance, borrower = random.Random(0), loans.begin()
    loans.goals.end(findings=[{"check": "c", "message": "m"}])
    request = borrower.request()
    reply = loans.respond(request)

    def damaged(sent):
        at = chance.randrange(len(sent))
        return sent[:at] + chance.randbytes(1) + sent[at + 1 :]

    refusals = 0
    for _ in range(100):
        refusals += WorkReply.FromString(loans.lender.respond(damaged(request), LENDER, loans.now)).HasField(
            "refusal"
        )
        try:
            news = borrower.replied(sent := damaged(reply), LENDER.keys[-1], 0)
        except GenesisError:
            continue
        assert sent == reply or not news.HasField("answer")
    assert refusals > 60
