"""The client's methods that start a goal: here, on the node or on a peer."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from genesis_cluster.base.home import StrPath
from genesis_cluster.client.consent import Consents
from genesis_cluster.client.parts import Parts
from genesis_cluster.client.project import grant_consent
from genesis_cluster.client.upload import Upload, freeze, with_history
from genesis_cluster.core.proposers.external.choice import AgentChoice, choose_agents
from genesis_cluster.core.workspace.change import ChangeRequest
from genesis_cluster.core.workspace.identity import identify, provisional_project
from genesis_cluster.core.workspace.snapshot import find_root
from genesis_cluster.errors import InputError
from genesis_cluster.node.placement import is_elsewhere
from genesis_cluster.v1.goal_pb2 import Goal, GoalSpec
from genesis_cluster.v1.memory_pb2 import Repository
from genesis_cluster.v1.model_pb2 import ModelChoice


class Submitting(Parts):
    def solve(
        self,
        description: str = "",
        *,
        repo: StrPath | None = None,
        test: str | None = None,
        hidden_tests: StrPath | None = None,
        protect: Sequence[str] = (),
        targets: Sequence[str] = (),
        allow: Sequence[str] = (),
        agents: Sequence[str] = (),
        attempts: int | None = None,
        agent_writes: Sequence[StrPath] = (),
        on: str | None = None,
    ) -> Goal:
        """Start searching for a patch that makes the failing tests pass. `wait` gives the result.

        Each of `agents` is a known agent's name or a shell command. They take the place of Genesis's own
        models, and the goal then runs in this process, whose variables they get.

        With `on`, that peer searches, and its patch is judged here.
        """
        spec = GoalSpec(description=description, protect=protect, targets=targets, allow=allow)
        spec.MergeFrom(self._search())
        with_agents = agents or attempts is not None or agent_writes
        if on is not None:
            if with_agents:
                raise InputError(
                    "bad_usage", "an agent runs on this machine, not on a peer\nLeave out --agent or --on."
                )
            return self._submit_to(
                on, spec, self._freeze(repo, test, hidden_tests, in_words=bool(description.strip()))
            )
        if with_agents:
            named = [agents] if isinstance(agents, str) else agents
            choice = choose_agents(named, attempts, list(map(Path, agent_writes)))
            return self._solve_here(spec, choice, repo, test, hidden_tests)
        upload = with_history(self._freeze(repo, test, hidden_tests, in_words=bool(description.strip())))
        spec.models.CopyFrom(self.choose_models())
        return self._submit(spec, upload)

    def prepare(self, repo: StrPath, test: str | None = None, *, commit: str = "") -> GoalSpec:
        """Send a working tree, or a commit by its id. Returns the goal that would repair it with no model."""
        return self._send(self._search(), with_history(self._freeze(repo, test, None, commit=commit), commit))

    def choose_models(self) -> ModelChoice:
        """Those that the settings name, fetched or reached."""
        from genesis_cluster.core.models.choice import choose_models

        choice = choose_models(self.settings, os.environ, self._notify, self.connection.host)
        if choice.endpoints:
            # The model will be told what memory holds.
            self._embedder.supply_if_able()
        return choice

    def verify(
        self,
        patch: bytes | str | None = None,
        *,
        repo: StrPath | None = None,
        test: str | None = None,
        hidden_tests: StrPath | None = None,
        protect: Sequence[str] = (),
        base: str | None = None,
        head: str | None = None,
        targets: Sequence[str] = (),
        allow: Sequence[str] = (),
        on: str | None = None,
    ) -> Goal:
        """Start judging a change. `wait` gives the result.

        The change is a unified diff, or else `head` since it left `base`. By default those are the
        working tree and the default branch.

        With `on`, that peer judges it, and the result's `peer.verdict` has its signature.
        """
        request = ChangeRequest(patch.encode() if isinstance(patch, str) else patch, base, head)
        spec = GoalSpec(protect=protect, targets=targets, allow=allow)
        if on is not None:
            if hidden_tests is not None:
                raise InputError(
                    "bad_usage", "hidden tests are never sent to a peer\nLeave out --hidden-tests or --on."
                )
            return self._submit_to(on, spec, self._freeze(repo, test, None, request=request))
        if is_elsewhere(self.home, self._destination):
            return self._submit(spec, self._freeze(repo, test, hidden_tests, request=request))
        root = find_root(None if repo is None else Path(repo))
        with ThreadPoolExecutor(1) as beside:
            # From this, a node finds the goal's project when it stores the episode.
            identity = beside.submit(identify, self.home, root)
            upload = self._freeze(root, test, hidden_tests, request=request)
        repository = identity.result() or Repository()
        upload.describe_in(spec)
        spec.project = provisional_project(repository)
        return self._local.get().verify(spec, upload, repository)

    def consent(self, repo: StrPath | None = None, *, base: str | None = None) -> list[str]:
        """Grant the access that the project's settings ask for, on disk or at `base`. Returns all it has."""
        return grant_consent(self.home, find_root(None if repo is None else Path(repo)), base)

    def revoke_consent(self, repo: StrPath | None = None) -> None:
        Consents(self.home, find_root(None if repo is None else Path(repo))).revoke()

    def _freeze(
        self,
        repo: StrPath | None,
        test: str | None,
        hidden_tests: StrPath | None,
        *,
        in_words: bool = False,
        request: ChangeRequest | None = None,
        commit: str = "",
    ) -> Upload:
        root, hidden = (None if path is None else Path(path) for path in (repo, hidden_tests))
        return freeze(
            self.home,
            self.settings,
            root,
            test,
            hidden,
            in_words=in_words,
            request=request,
            commit=commit,
            caller=self.caller,
        )

    def _solve_here(
        self,
        spec: GoalSpec,
        agents: AgentChoice,
        repo: StrPath | None,
        test: str | None,
        hidden_tests: StrPath | None,
    ) -> Goal:
        if node := self.settings.node:
            raise InputError(
                "remote_node",
                f"an agent runs on this machine, and cannot work for the node at {node}\n"
                "Run this without the `node` setting.",
            )
        upload = with_history(self._freeze(repo, test, hidden_tests, in_words=bool(spec.description.strip())))
        environment = upload.workspace.environment
        agents.check_outside([environment.root, *environment.concealed, *environment.mounts])
        repository = identify(self.home, upload.root) or Repository()
        upload.describe_in(spec)
        spec.project, spec.agents[:] = provisional_project(repository), agents.names
        spec.faculties.schemas &= self.settings.has("learning")
        return self._local.get().solve(spec, upload, repository, agents)

    def _search(self) -> GoalSpec:
        settings = self.settings
        return GoalSpec(budget=settings.budget(), faculties=settings.faculties(), seed=settings.seed)

    def _send(self, spec: GoalSpec, upload: Upload) -> GoalSpec:
        from genesis_cluster.client.sending import Sender

        sender = Sender(self.home, self.connection, self._notify)
        sender.workspace(upload, upload.settings.mounts)
        upload.describe_in(spec)
        if upload.change:
            spec.head = sender.head(upload, upload.change.head.snapshot)
        spec.project = self.projects.for_goal(upload.root)
        return spec

    def _submit(self, spec: GoalSpec, upload: Upload) -> Goal:
        return self._node_goals.submit(self._send(spec, upload), upload)

    def _submit_to(self, peer: str, spec: GoalSpec, upload: Upload) -> Goal:
        from genesis_cluster.client.peer_copy import copy_for_peer
        from genesis_cluster.client.sending import Sender

        lender, copy = self.peers.check_lender(peer), copy_for_peer(upload, spec.targets)
        if withheld := copy.withheld:
            more = f", and {len(withheld) - 5:,} more" if withheld[5:] else ""
            self._notify(f"withheld from the peer, whole or in part: {', '.join(withheld[:5])}{more}")
            self._notify("a test that needs what is withheld fails there; --target names the tests to mend")
        Sender(self.home, self.connection, self._notify).peer_copy(upload, copy)
        spec.description = copy.redact(spec.description)
        spec.on_peer.CopyFrom(copy.on_peer())
        spec.on_peer.id, spec.on_peer.name = lender.id, lender.name
        spec.on_peer.use_model = (self.settings.model or "").strip().lower() != "none"
        return self._submit(spec, upload)
