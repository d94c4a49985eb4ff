"""The background process behind `genesis watch-repo`: it tests each commit, and performs approved actions.

It never starts a node, and ends when its node does.
"""

import logging
import os
import signal
import sys
from pathlib import Path
from threading import Event

from genesis_cluster.base.home import Home
from genesis_cluster.client.client import Client
from genesis_cluster.client.connection import Services
from genesis_cluster.client.watchers import Watchers
from genesis_cluster.config import load_destination, load_settings
from genesis_cluster.core.models.choice import api_keys
from genesis_cluster.core.workspace.git import query_git
from genesis_cluster.errors import GenesisError, Interrupted, TransientFault, from_os_error
from genesis_cluster.v1 import mind_pb2 as pb
from genesis_cluster.v1.goal_pb2 import GoalSpec
from genesis_cluster.v1.planner_pb2 import SupplyKeysRequest
from genesis_cluster.v1.sandbox_pb2 import RunRequest, RunResponse
from genesis_cluster.v1.workspace_pb2 import Workspace

log = logging.getLogger("genesis_cluster.watcher")

POLL_SECONDS = 2
# Asking the node costs more than asking git, so unless a repair is running it is asked this much less often.
QUIET_POLLS = 5
# While git has one of these, HEAD is only passing through.
UNDER_WAY = ("rebase-merge", "rebase-apply", "BISECT_LOG", "MERGE_HEAD")
ENDINGS = ("node_stopped", "mind_off")


def settled_commit(repo: Path) -> str:
    """HEAD. Empty before the first commit, during a rebase, merge or bisection, and if the folder is gone."""
    answer = query_git(repo, "rev-parse", "--absolute-git-dir", "HEAD") if repo.is_dir() else ""
    folder, _, commit = answer.rstrip("\n").rpartition("\n")
    return "" if any(Path(folder, name).exists() for name in UNDER_WAY) else commit


class Watcher:
    def __init__(self, client: Client, repo: Path) -> None:
        self.stopping = Event()
        self._client = client
        self._node = client.connection
        self._repo = repo

    def run(self) -> None:
        complaint = ""
        while not self.stopping.is_set():
            commit, polls = settled_commit(self._repo), 1
            try:
                polls = 1 if self._round(commit) else QUIET_POLLS
            except Interrupted:
                continue
            except GenesisError as error:
                if error.code in ENDINGS:
                    return
                if error.message != complaint:
                    log.warning("%s", complaint := error.message)
            for _ in range(polls):
                if self.stopping.wait(POLL_SECONDS) or settled_commit(self._repo) != commit:
                    break

    def _round(self, commit: str) -> bool:
        """Says whether more is expected soon."""
        errands = self._node.ask(
            lambda node: node.mind.GetErrands, pb.GetErrandsRequest(repo=str(self._repo))
        )
        if not errands.HasField("watch"):
            Watchers(self._client.home).remove(str(self._repo))
            self.stopping.set()
            return False
        watch = errands.watch
        # A new commit comes first, since it supersedes the errands.
        if commit and (commit != watch.commit or watch.condition == pb.CONDITION_CHECKING):
            watch = self._report(commit, pb.ReportCommitRequest(condition=pb.CONDITION_CHECKING))
            if watch.condition == pb.CONDITION_CHECKING:
                self._report(commit, self._check(watch, commit))
            return True
        keys = api_keys(errands.missing_keys, os.environ)
        if keys and len(keys) == len(errands.missing_keys):
            self._node.ask(
                lambda node: node.planner.SupplyKeys, SupplyKeysRequest(id=watch.goal, api_keys=keys)
            )
        for action in errands.actions:
            if action.name in self._client.actions.effectors:
                self._client.actions.perform(action)
        return watch.condition == pb.CONDITION_REPAIRING or bool(errands.actions)

    def _check(self, watch: pb.WatchedRepo, commit: str) -> pb.ReportCommitRequest:
        client = self._client
        try:
            client.settings = load_settings(client.home, model=watch.model or None)
            spec = client.prepare(self._repo, watch.test or None, commit=commit)
            ran = self._run_tests(spec.workspace, commit)
            if not ran.exit_code and not ran.exceeded:
                return pb.ReportCommitRequest(condition=pb.CONDITION_PASSING)
            return self._failure(spec)
        except (GenesisError, OSError) as caught:
            error = from_os_error(caught) if isinstance(caught, OSError) else caught
            if isinstance(error, TransientFault) or error.code in (*ENDINGS, "repo_changed"):
                raise error from None
            return pb.ReportCommitRequest(condition=pb.CONDITION_UNCHECKED, note=error.message)

    def _run_tests(self, workspace: Workspace, commit: str) -> RunResponse:
        """One plain run, which is no goal. Raises `Interrupted` if HEAD moves on meanwhile."""
        request = RunRequest(workspace=workspace)
        # Tests that outlast a goal's budget are as good as hanging.
        limits = request.workspace.limits
        limits.run_seconds = min(limits.run_seconds, self._client.settings.max_seconds)

        def run(node: Services) -> RunResponse:
            call, ended = node.sandbox.Run.future(request, metadata=node.token), Event()
            call.add_done_callback(lambda _: ended.set())
            while True:
                done = ended.wait(POLL_SECONDS)
                if self.stopping.is_set() or settled_commit(self._repo) != commit:
                    call.cancel()
                    raise Interrupted
                if done:
                    return call.result()

        return self._node.call(run)

    def _failure(self, spec: GoalSpec) -> pb.ReportCommitRequest:
        report = pb.ReportCommitRequest(condition=pb.CONDITION_FAILING, repair=spec)
        try:
            # Only now, so that no model is fetched or reached for a commit that passes.
            report.repair.models.CopyFrom(self._client.choose_models())
        except GenesisError as error:
            if error.code in ENDINGS:
                raise
            report.note = f"no model is used, since {error.message.splitlines()[0]}"
        return report

    def _report(self, commit: str, report: pb.ReportCommitRequest) -> pb.WatchedRepo:
        report.repo, report.commit = str(self._repo), commit
        return self._node.ask(lambda node: node.mind.ReportCommit, report)


def main(home: Home, repo: Path) -> None:
    logging.basicConfig(format="%(asctime)s %(message)s")
    with Client(home.path, load_destination(home), log.warning, starts_node=False) as client:
        watcher = Watcher(client, repo)
        # Not at once, which could leave a patch half written.
        signal.signal(signal.SIGTERM, lambda *_: watcher.stopping.set())
        watcher.run()


if __name__ == "__main__":
    main(Home(Path(sys.argv[1])), Path(sys.argv[2]))
