"""The mind and its watched repositories, as `Client.mind` gives them."""

import os
from pathlib import Path

from genesis_cluster.base.home import StrPath
from genesis_cluster.client.session import Session
from genesis_cluster.client.upload import freeze
from genesis_cluster.client.watchers import Watchers
from genesis_cluster.core.models.choice import parse_spec
from genesis_cluster.core.workspace.git import query_git
from genesis_cluster.errors import InputError
from genesis_cluster.v1 import mind_pb2 as pb
from genesis_cluster.v1.temperament_pb2 import Temperament


class Mind:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._ask = session.connection.ask
        self._watchers = Watchers(session.home)

    def status(self) -> pb.MindStatus:
        return self._ask(lambda node: node.mind.GetMind, pb.GetMindRequest())

    def tick(self) -> pb.MindStatus:
        return self._ask(lambda node: node.mind.Tick, pb.TickRequest())

    def release(self, subject: str) -> Temperament:
        """End a quarantine."""
        return self._ask(lambda node: node.mind.EndQuarantine, pb.EndQuarantineRequest(subject=subject))

    def watches(self) -> list[pb.WatchedRepo]:
        return list(self._ask(lambda node: node.mind.ListWatches, pb.ListWatchesRequest()).watches)

    def watch(self, repo: "StrPath", *, test: str | None = None) -> pb.WatchedRepo:
        """Have each new commit tested and, if need be, repaired with this client's model."""
        settings, root = self._session.settings, Path(os.path.realpath(os.path.expanduser(repo)))
        if not root.is_dir() or query_git(root, "rev-parse", "--is-inside-work-tree").strip() != "true":
            raise InputError("no_repo", f"{root} is not a folder in a git repository\nName one that is.")
        # What is wrong with the model's name or the tests is said now, and not in the background.
        parse_spec(settings.model or "none")
        freeze(self._session.home, settings, root, test, None, caller=self._session.caller)
        request = pb.WatchRepoRequest(repo=str(root), test=test or "", model=settings.model or "")
        watched = self._ask(lambda node: node.mind.WatchRepo, request)
        self._watchers.start(watched.repo)
        return watched

    def unwatch(self, repo: "StrPath") -> list[pb.WatchedRepo]:
        """Returns the watches that are left. The folder need not exist any more."""
        root = os.path.realpath(os.path.expanduser(repo))
        left = self._ask(lambda node: node.mind.Unwatch, pb.UnwatchRequest(repo=root))
        self._watchers.stop(root)
        self._watchers.remove(root)
        return list(left.watches)
