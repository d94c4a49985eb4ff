import os
import signal
import sys
import time

import pytest

from genesis_cluster.base.home import Home
from genesis_cluster.base.logs.cleaning import clean
from genesis_cluster.base.logs.store import KEEP_SECONDS, Spool
from genesis_cluster.errors import InputError
from genesis_cluster.faculties.command_logs.headless import run_headless
from genesis_cluster.faculties.command_logs.interactive import refuse_interactive
from genesis_cluster.faculties.command_logs.summary import Summary
from tests.instance import eventually
from tests.memories import GITHUB_TOKEN, bytes_under

NOISY = "seq 3000; echo 'main.c:7: error: no such type' >&2; seq 3001 6000; exit 7"


@pytest.fixture
def spool(tmp_path):
    return Spool(Home(tmp_path / "home"), limit=100_000)


def kept(spool, run):
    return [line for _, line in spool.lines(run)]


def test_run_shows_the_lines_that_matter_and_keeps_the_rest_and_the_exit_code(own_genesis):
    ended = own_genesis.run("run", "--", "sh", "-c", NOISY)
    *summary, pointer = ended.stdout.splitlines()
    assert (ended.returncode, len(summary)) == (7, 10)
    assert "main.c:7: error: no such type" in summary
    run_id = pointer.rpartition("genesis log ")[2]
    assert len(own_genesis.run("log", run_id).stdout.splitlines()) == 6001
    assert own_genesis.json("log", run_id, "--grep", "^59.9$")["output"][0] == {"line": 5910, "text": "5909"}
    assert own_genesis.json("log", run_id, "--grep", "(", code=2)["error"]["code"] == "bad_pattern"
    assert own_genesis.json("log", "../token", code=2)["error"]["code"] == "unknown_log"
    assert not (own_genesis.home / "node.log").exists()


def test_ctrl_c_reaches_the_command_and_its_log_stays(own_genesis):
    process = own_genesis.start("run", "--json", "--", "sh", "-c", "echo begun; exec sleep 100")
    eventually(lambda: any(path.read_text() for path in own_genesis.home.glob("logs/*.log")))
    process.send_signal(signal.SIGINT)
    assert '"summary": "begun"' in process.communicate()[0]
    assert process.returncode == 130


def test_arguments_stay_text_and_input_is_empty(spool):
    run = run_headless(
        [sys.executable, "-c", "import sys; print(sys.argv[1], sys.stdin.read())", "$(id); *"], spool
    )
    assert run.summary.strip() == "$(id); *"


@pytest.mark.parametrize(
    ("output", "wanted"),
    [
        (
            "error[E0308]: mismatched\n --> m.rs:1:5\n  |\nerror[E0308]: mismatched\n --> m.rs:9:5",
            ["m.rs:1", "m.rs:9"],
        ),
        ("assertion `left == right` failed\n  left: 1\n right: 2", ["left: 1", "right: 2"]),
        (
            '  File "app.py", line 3\n  File "/usr/lib/python3/json.py", line 9\nValueError: no',
            ["app.py", "ValueError"],
        ),
        ("x" * 500 + " error: far to the right", ["error: far"]),
    ],
    ids=["compiler", "assertion", "traceback", "wide"],
)
def test_a_summary_says_where_an_error_was(output, wanted):
    summary = Summary()
    for line in (*output.splitlines(), *["working"] * 30):
        summary.read(f"{line}\n")
    assert [text for text in wanted if text not in summary.text(failed=True)] == []


def test_each_command_of_a_shell_string_is_checked(spool):
    with pytest.raises(InputError, match="vim x"):
        run_headless(["cd / && vim x"], spool)
    assert run_headless(["echo 'a; vim x' | cat; echo 'echo b' | sh"], spool).summary == "a; vim x\nb"


def test_a_missing_program_exits_as_in_a_shell(spool):
    run = run_headless(["no-such-program", "x"], spool)
    assert (run.exit_code, "not found" in run.summary) == (127, True)


def test_secrets_reach_neither_the_log_nor_the_record_of_the_command(spool, tmp_path):
    assert run_headless(["echo", GITHUB_TOKEN], spool).summary == "[redacted GitHub token]"
    assert GITHUB_TOKEN.encode() not in bytes_under(tmp_path)


def test_a_secret_is_found_however_the_output_is_chunked():
    key = f"-----BEGIN {'PRIVATE'} KEY-----\nabc\ndef\n-----END PRIVATE KEY-----"
    output = f"\x1b[31mé {GITHUB_TOKEN}\x1b[0m\n{key}\n".encode()
    assert (
        "".join(clean(bytes([byte]) for byte in output))
        == "é [redacted GitHub token]\n[redacted private key]\n"
    )


def test_the_spool_drops_old_logs_and_then_the_oldest(spool, tmp_path):
    stale = run_headless(["true"], spool)
    os.utime(tmp_path / f"home/logs/{stale.id}.log", (0, time.time() - KEEP_SECONDS - 1))
    runs = [run_headless(["seq", "9000"], spool) for _ in range(3)]
    assert [run.id for run in spool.runs()] == [runs[2].id, runs[1].id]


def test_a_run_larger_than_the_spool_keeps_both_ends(spool):
    script = "for i in $(seq 60); do seq ${i}000 ${i}999; sleep 0.01; done"
    lines = kept(spool, run_headless([script], spool))
    assert (lines[0], lines[-1]) == ("1000", "60999")
    assert any("did not fit" in line for line in lines)


@pytest.mark.parametrize(
    "command", ["vim a.py", "/usr/bin/python3", "git rebase -i HEAD~2", "git commit", "top"]
)
def test_a_command_that_waits_for_a_person_is_refused(command):
    with pytest.raises(InputError, match="is interactive"):
        refuse_interactive(command.split())


@pytest.mark.parametrize(
    "command", ["python3 -c 1", "git commit -am x", "sed -i s/a/b/ f", "top -b -n 1", "vitest"]
)
def test_its_unattended_form_is_not(command):
    assert refuse_interactive(command.split()) is None
