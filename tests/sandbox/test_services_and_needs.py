"""Whole runs of a test command, with services and with what a back end refuses."""

import shutil

import pytest

from genesis_cluster.config import Settings
from genesis_cluster.core.evaluation.withheld import Withheld
from genesis_cluster.core.languages.environment import detect_environment
from genesis_cluster.core.sandbox.variant_runs import VariantRuns
from genesis_cluster.core.workspace.trees import Tree
from genesis_cluster.errors import EnvironmentFault
from genesis_cluster.internal import testing_pb2
from genesis_cluster.internal.search_pb2 import Edit
from genesis_cluster.internal.testing_pb2 import TestReport
from genesis_cluster.v1.workspace_pb2 import Environment, FileState
from tests.instance import need

COUNTS = """
    import socket
    def test_count():
        with socket.create_connection(("localhost", 6379)) as redis:
            redis.sendall(b"incr runs\\r\\n")
            assert redis.recv(9) == b":1\\r\\n"
"""
NEEDY = """
    import os, pty, socket, tempfile
    def test_tmp(): tempfile.mkstemp(dir="/tmp")
    def test_udp(): socket.socket(type=socket.SOCK_DGRAM).bind(("127.0.0.1", 0))
    def test_terminal(): pty.openpty()
    def test_absent(): open("/tmp/no-such-file-anywhere")
    def test_locked(tmp_path):
        tmp_path.chmod(0o500)
        (tmp_path / "file").touch()
"""


def cures_of(suite):
    withheld = Withheld(suite.workspace.environment, suite.tree.files)
    failed = (test for test in suite.run().tests if test.failures)
    return {test.id.rpartition("_")[2]: withheld.proven_cure(test) for test in failed}


def test_a_refused_connection_is_cured_by_a_service(make_suite, each_isolation):
    need(shutil.which("redis-server"), "redis-server")
    suite = make_suite({"test_a.py": COUNTS}, isolation=each_isolation)
    assert "`services`" in cures_of(suite)["count"]
    suite.workspace.environment.services.append("redis-server")
    report = suite.run()
    assert [test.passes for test in report.tests] == [1] and "Redis" not in report.output


def test_what_landlock_refuses_has_a_cure_and_other_failures_have_none(make_suite, each_isolation):
    cures = cures_of(make_suite({"test_a.py": NEEDY}, isolation=each_isolation))
    assert (cures.pop("absent"), cures.pop("locked")) == ("", "")
    expected = {"tmp": "$TMPDIR", "udp": "UDP", "terminal": "pseudo-terminal"}
    assert cures.keys() == (expected.keys() if each_isolation == "LANDLOCK" else set())
    assert all(expected[name] in cure and "bubblewrap" in cure for name, cure in cures.items())


def test_a_variant_that_breaks_a_service_is_unbuilt_but_a_whole_run_is_a_fault(make_suite):
    suite = make_suite({"migrate.sh": 'mkdir "$TMPDIR/data"'}, "echo began")
    suite.workspace.environment.services.append("sh migrate.sh")
    broken = [FileState(path="migrate.sh", content=b"exit 9")]
    breaking = Edit(path="migrate.sh", start=0, end=0, replacement=b"exit 9;")
    runs = VariantRuns(suite, [], TestReport(seconds=10))
    try:
        told = [runs.try_alone(edits, ()).unbuilt for edits in ([], [breaking], [])]
    finally:
        runs.close()
    assert told[0] == told[2] == "began" and "exited with 9" in told[1]
    with pytest.raises(EnvironmentFault, match="exited with 9"):
        suite.run(broken)


def test_the_program_of_a_service_is_mounted(tmp_path, monkeypatch):
    server, root = tmp_path / "server", tmp_path / "repo"
    server.touch(0o755)
    root.mkdir()
    monkeypatch.setenv("GENESIS_SERVICES", f"{server} --keys a,b\ntrue")
    snapshot = Tree.of_folder(root).snapshot
    environment = detect_environment(root, snapshot, Settings(), test_command="true", concealed=[])
    assert environment.services == [f"{server} --keys a,b", "true"]
    assert str(server) in environment.mounts


def test_a_peers_test_is_not_told_which_files_this_machine_has():
    result = testing_pb2.TestResult(needs=[{"kind": "KIND_FILE", "name": __file__}])
    cures = [
        Withheld(Environment(root=root), ()).cure(result) for root in ("/shop", "/genesis-lent/ann/shop")
    ]
    assert "outside the repository" in cures[0] and not cures[1]
