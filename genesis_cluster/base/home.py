"""Where an instance keeps its files."""

import os
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import platformdirs

from genesis_cluster.base.syncing import sync, sync_names
from genesis_cluster.errors import InputError

StrPath = str | os.PathLike[str]


@dataclass(frozen=True)
class Home:
    path: Path

    @classmethod
    def from_environment(cls) -> Self:
        named = os.environ.get("GENESIS_HOME") or platformdirs.user_data_dir("genesis")
        return cls(Path(named).expanduser().resolve())

    @property
    def config(self) -> Path:
        return self.path / "config.toml"

    @property
    def goals(self) -> Path:
        """Goals, checkpoints, the journal and snapshots."""
        return self.path / "goals"

    @property
    def claims(self) -> Path:
        """A locked file for each goal that a client is running itself."""
        return self.goals / "claims"

    @property
    def hidden_tests(self) -> Path:
        """The evaluator's store."""
        return self.path / "hidden-tests"

    @property
    def memory(self) -> Path:
        """The catalogue, and a folder for each shard."""
        return self.path / "memory"

    @property
    def learning(self) -> Path:
        """Outcomes, schemas, priors, experiments and genomes."""
        return self.path / "learning"

    @property
    def dreams(self) -> Path:
        """The dream actor's store."""
        return self.path / "dreams"

    @property
    def peers(self) -> Path:
        """The peer actor's store."""
        return self.path / "peers"

    @property
    def identity(self) -> Path:
        """The key by which peers know this instance."""
        return self.path / "identity.key"

    @property
    def trust(self) -> Path:
        """Permissions, and the audit trail."""
        return self.path / "trust"

    @property
    def replaced(self) -> Path:
        """The files that `write_file` replaced, for rollbacks."""
        return self.path / "replaced"

    @property
    def consents(self) -> Path:
        """What each repository's settings may reach outside it."""
        return self.path / "consents"

    @property
    def applied(self) -> Path:
        """A mark for each patch that Genesis wrote or took back."""
        return self.path / "applied"

    @property
    def mind(self) -> Path:
        """The mind actor's store."""
        return self.path / "mind"

    @property
    def chats(self) -> Path:
        """Conversations."""
        return self.path / "chats"

    @property
    def gateway_decisions(self) -> Path:
        """The gateway's store: capsules and stubs."""
        return self.path / "gateway" / "decisions"

    @property
    def tools(self) -> Path:
        """Forged tools and skills."""
        return self.path / "tools"

    @property
    def servers(self) -> Path:
        """The MCP servers that goals may use."""
        return self.path / "mcp.json"

    @property
    def versions(self) -> Path:
        """The changes to Genesis that were installed."""
        return self.path / "versions"

    @property
    def signing_key(self) -> Path:
        """Signs tools and versions."""
        return self.path / "signing.key"

    @property
    def pages(self) -> Path:
        """Web pages that were read. Safe to delete."""
        return self.path / "cache" / "pages"

    @property
    def logs(self) -> Path:
        """What `genesis run` kept."""
        return self.path / "logs"

    @property
    def trees(self) -> Path:
        """Snapshots laid out as folders. Safe to delete while no goal runs."""
        return self.path / "cache" / "trees"

    @property
    def scratch(self) -> Path:
        """The sandboxes' writable copies. What a killed process left there is deleted later."""
        return self.path / "cache" / "scratch"

    @property
    def baselines(self) -> Path:
        """The last runs of unchanged snapshots. Safe to delete."""
        return self.path / "cache" / "baselines"

    @property
    def durations(self) -> Path:
        """How long the tests of long suites took, by which a cluster splits them. Safe to delete."""
        return self.path / "cache" / "durations"

    @property
    def cpu_request(self) -> Path:
        """It exists while the node has asked its cluster to grow, so that the next node can withdraw that."""
        return self.path / "cache" / "cpu-request"

    @property
    def listings(self) -> Path:
        """The last snapshot that the client sent of each folder. Safe to delete."""
        return self.path / "cache" / "listings"

    @property
    def lent_files(self) -> Path:
        """What each peer has sent for its goals here. Safe to delete."""
        return self.path / "cache" / "lent"

    @property
    def first_commits(self) -> Path:
        """Those of repositories with long histories. Safe to delete."""
        return self.path / "cache" / "first-commits"

    @property
    def certificate(self) -> Path:
        return self.path / "tls.crt"

    @property
    def token(self) -> Path:
        return self.path / "token"

    @property
    def log(self) -> Path:
        return self.path / "node.log"

    def create(self) -> None:
        if self.path.exists() and not self.path.is_dir():
            raise InputError("bad_home", f"GENESIS_HOME is {self.path}, which is a file\nName a folder.")
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        # A folder that was there already may be open to others, and the cache has repositories' files.
        (self.path / "cache").mkdir(mode=0o700, exist_ok=True)

    def write_private(self, path: Path, text: str) -> None:
        """Replace a file in one step, readable by its owner alone."""
        with tempfile.TemporaryDirectory(dir=self.path) as folder:
            draft = Path(folder, "draft")
            draft.touch(mode=0o600)
            draft.write_text(text, "utf-8")
            # Or a power cut could leave the name with neither the old content nor the new.
            sync(draft)
            draft.replace(path)
        sync_names(path.parent)
