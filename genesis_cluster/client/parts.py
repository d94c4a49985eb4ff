"""The parts of a client that start no goal. Each is imported when it is first used."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from genesis_cluster.base.home import StrPath
from genesis_cluster.base.project_names import project_name
from genesis_cluster.client.goal_queries import GoalQueries

if TYPE_CHECKING:
    from genesis_cluster.client.embedder import EmbedderSupply
    from genesis_cluster.client.experiments import Experiments
    from genesis_cluster.client.ingesting import Ingested
    from genesis_cluster.client.learning import Learning
    from genesis_cluster.client.memory import ProjectMemory
    from genesis_cluster.client.mind import Mind
    from genesis_cluster.client.peers import Peers
    from genesis_cluster.client.projects import Projects
    from genesis_cluster.client.shards import MemoryShards
    from genesis_cluster.client.tokens import Tokens
    from genesis_cluster.client.tools import Tools


class Parts(GoalQueries):
    def memory(self, project: str | None = None) -> ProjectMemory:
        """By default that of the repository around the current folder, or else `default`."""
        from genesis_cluster.client.memory import ProjectMemory

        if project:
            name = project_name(project)
            return ProjectMemory(lambda: name, self.connection, self._embedder)
        here = self.projects.identify()
        return ProjectMemory(
            lambda: self.projects.find_identified(here).project, self.connection, self._embedder
        )

    def ingest(
        self, source: StrPath, *, project: str | None = None, tags: Sequence[str] = ()
    ) -> list[Ingested]:
        """Put a file, a folder or a URL in the knowledge base, or bring it up to date."""
        from genesis_cluster.client.ingesting import ingest

        return list(
            ingest(self.memory(project), os.fspath(source), tags, self.settings.speech_model, self._notify)
        )

    @cached_property
    def projects(self) -> Projects:
        from genesis_cluster.client.projects import Projects

        return Projects(self, lambda: self.goals(), self._notify)

    @cached_property
    def learning(self) -> Learning:
        from genesis_cluster.client.learning import Learning

        return Learning(self.connection, self.projects.of)

    @cached_property
    def experiments(self) -> Experiments:
        from genesis_cluster.client.experiments import Experiments

        return Experiments(self.home, lambda: self.settings, self.connection, self._notify)

    @cached_property
    def peers(self) -> Peers:
        from genesis_cluster.client.peers import Peers

        return Peers(self.connection, self._embedder, self._notify, lambda: self.settings)

    @cached_property
    def shards(self) -> MemoryShards:
        from genesis_cluster.client.shards import MemoryShards

        return MemoryShards(self.connection, self._embedder, self._notify)

    @cached_property
    def tokens(self) -> Tokens:
        from genesis_cluster.client.tokens import Tokens

        return Tokens(self)

    @cached_property
    def tools(self) -> Tools:
        from genesis_cluster.client.tools import Tools

        return Tools(self)

    @cached_property
    def mind(self) -> Mind:
        from genesis_cluster.client.mind import Mind

        return Mind(self)

    @cached_property
    def _embedder(self) -> EmbedderSupply:
        from genesis_cluster.client.embedder import EmbedderSupply

        return EmbedderSupply(self.connection, self._notify)
