"""What the instance learns: dreams, schemas and the record of its expectations."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from genesis_cluster.base.home import StrPath
from genesis_cluster.base.project_names import project_name
from genesis_cluster.client.connection import Connection
from genesis_cluster.core.workspace.commits import fixes, small_commits
from genesis_cluster.core.workspace.snapshot import find_root
from genesis_cluster.v1 import dream_pb2 as pb

COMMITS = 2000
BATCH_BYTES = 2 << 20
BATCH_FIXES = 50


@dataclass
class Mined:
    project: str
    commits: int
    """How many were small enough to look at."""
    schemas: list[str] = field(default_factory=list)
    """One id for each commit that could be generalised."""
    added: list[str] = field(default_factory=list)


class Learning:
    def __init__(self, node: Connection, project_of: Callable[[Path], str]) -> None:
        self._node = node
        self._project_of = project_of

    def dream(self, progress: Callable[[pb.Dream], None] = lambda dream: None) -> pb.Dream:
        """Dream now, and wait for the end. Running goals go first."""
        for dream in self._node.stream(
            lambda node: node.dream.StartDream(pb.StartDreamRequest(), metadata=node.token)
        ):
            progress(dream)
        return dream

    def dreams(self) -> list[pb.Dream]:
        """Newest first."""
        return list(self._node.ask(lambda node: node.dream.ListDreams, pb.ListDreamsRequest()).dreams)

    def from_git(
        self,
        repo: StrPath,
        *,
        project: str | None = None,
        commits: int = COMMITS,
        progress: Callable[[int, int], None] = lambda done, total: None,
    ) -> Mined:
        """Generalise the small fixes among a repository's latest commits."""
        root = find_root(Path(repo))
        small = small_commits(root, commits)
        mined = Mined(project_name(project or self._project_of(root)), len(small))
        request = pb.LearnRequest(project=mined.project)
        for done, fix in enumerate(fixes(root, small), start=1):
            request.fixes.append(fix)
            if done == len(small) or len(request.fixes) == BATCH_FIXES or request.ByteSize() > BATCH_BYTES:
                learned = self._node.ask(lambda node: node.dream.Learn, request)
                mined.schemas += learned.schemas
                mined.added += learned.added
                request.ClearField("fixes")
                progress(done, len(small))
        return mined

    def schemas(self, project: str | None = None) -> Iterator[pb.Schema]:
        """Most trusted first; by default those of all projects."""
        request = pb.ListSchemasRequest(project=project or "")
        while True:
            page = self._node.ask(lambda node: node.dream.ListSchemas, request)
            yield from page.schemas
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token

    def schema(self, schema_id: str) -> pb.Schema:
        return self._node.ask(lambda node: node.dream.GetSchema, pb.GetSchemaRequest(id=schema_id))

    def retire(self, schema_id: str, *, restore: bool = False) -> pb.Schema:
        return self._node.ask(
            lambda node: node.dream.RetireSchema, pb.RetireSchemaRequest(id=schema_id, restore=restore)
        )

    def progress(self) -> pb.Progress:
        return self._node.ask(lambda node: node.dream.GetProgress, pb.GetProgressRequest())
