"""Puts a goal and its files in the store, as the node does with what a client sends it."""

from contextlib import closing, suppress
from functools import cache

from genesis_cluster.base.home import Home
from genesis_cluster.base.ids import new_id
from genesis_cluster.base.storage.claims import Claim
from genesis_cluster.base.telemetry import traces
from genesis_cluster.client.upload import Upload
from genesis_cluster.core.evaluation.hidden import HiddenTests
from genesis_cluster.core.planning.admission import admit, queue_full
from genesis_cluster.core.planning.records import Records
from genesis_cluster.core.workspace.snapshot import digest
from genesis_cluster.core.workspace.trees import batches
from genesis_cluster.stored.goal_pb2 import GoalState
from genesis_cluster.v1.goal_pb2 import GoalSpec
from genesis_cluster.v1.memory_pb2 import Repository
from genesis_cluster.v1.workspace_pb2 import Snapshot


def admit_goal(
    home: Home, records: Records, spec: GoalSpec, upload: Upload, repository: Repository, max_queue: int
) -> tuple[GoalState, Claim]:
    """The goal is claimed before it is stored, so the node never takes it for its own."""
    if len(records.claims.names()) >= max_queue:
        raise queue_full(max_queue)
    _export_spans()
    with records.sparing_blobs(), traces.span("verify" if upload.change else "solve"):
        _store(records, upload, upload.snapshot)
        if upload.history:
            records.blobs.put([upload.history])
        if upload.change:
            spec.head = _store(records, upload, upload.change.head.snapshot)
        state = admit(new_id(), spec, records)
        state.repository.CopyFrom(repository)
        if upload.hidden_tests:
            with closing(HiddenTests(home.hidden_tests)) as hidden:
                state.spec.hidden_tests = hidden.hold(upload.hidden_tests)
        # Another process may take a new claim for an abandoned one, in the instant before it is locked.
        while not (claim := records.claims.make(state.goal.id)):
            state.goal.id = new_id()
        records.goals.add(state)
    return state, claim


@cache
def _export_spans() -> None:
    # An installation for `verify` alone has no exporter, and a job may set the variables for other programs.
    with suppress(ModuleNotFoundError):
        traces.export_spans("verify")


def _store(records: Records, upload: Upload, snapshot: Snapshot) -> str:
    files, read = {file.digest: file for file in snapshot.files}, upload.reader()
    for batch in batches(files[name] for name in records.blobs.missing(files)):
        records.blobs.put(read(file.digest) for file in batch)
    records.blobs.put([listing := snapshot.SerializeToString()])
    return digest(listing)
