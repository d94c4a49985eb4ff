"""The client. Each part is imported when it is first used, so that `verify` needs few packages."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeVar

from genesis_cluster.base.home import StrPath
from genesis_cluster.base.project_names import project_name
from genesis_cluster.client.applied import (
    check_destination,
    not_applied,
    notice_revert,
    predates_marks,
    record_use,
)
from genesis_cluster.client.consent import Consents
from genesis_cluster.client.local import NeedsNode
from genesis_cluster.client.project import grant_consent
from genesis_cluster.client.session import Session
from genesis_cluster.client.upload import Upload, freeze, with_history
from genesis_cluster.core.planning.patience import answer_or
from genesis_cluster.core.proposers.external.choice import AgentChoice, choose_agents
from genesis_cluster.core.workspace.apply import apply_changes, can_apply, undo_changes
from genesis_cluster.core.workspace.change import ChangeRequest
from genesis_cluster.core.workspace.identity import identify, provisional_project
from genesis_cluster.core.workspace.snapshot import find_root
from genesis_cluster.errors import GenesisError, InputError
from genesis_cluster.node.placement import is_elsewhere, token_in_use
from genesis_cluster.node.record import is_held, is_starting
from genesis_cluster.v1 import node_pb2
from genesis_cluster.v1 import planner_pb2 as pb
from genesis_cluster.v1.goal_pb2 import Goal, GoalSpec, Status
from genesis_cluster.v1.memory_pb2 import Repository
from genesis_cluster.v1.model_pb2 import ModelChoice
from genesis_cluster.v1.workspace_pb2 import Changes

if TYPE_CHECKING:
    from genesis_cluster.client.actions import Actions
    from genesis_cluster.client.chat import Chats
    from genesis_cluster.client.embedder import EmbedderSupply
    from genesis_cluster.client.experiments import Experiments
    from genesis_cluster.client.improvements import Improvements
    from genesis_cluster.client.ingesting import Ingested
    from genesis_cluster.client.learning import Learning
    from genesis_cluster.client.local.goals import LocalGoals
    from genesis_cluster.client.memory import ProjectMemory
    from genesis_cluster.client.mind import Mind
    from genesis_cluster.client.node_goals import NodeGoals
    from genesis_cluster.client.peers import Peers
    from genesis_cluster.client.projects import Projects
    from genesis_cluster.client.shards import MemoryShards
    from genesis_cluster.client.tools import Tools

T = TypeVar("T")

# Enough for the gate's actor to start on a busy machine.
GATE_SECONDS = 30


class Client(Session):
    """A home's node is started on the first call that needs it. Failures raise a `GenesisError`."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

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

    def watch(self, goal_id: str) -> Iterator[Goal]:
        """The goal now and after each change, until it is done. It is given any API key that it waits for."""
        if local := self._without_node(goal_id):
            with suppress(NeedsNode):
                yield from local.watch(goal_id)
                return
        yield from self._node_goals.watch(goal_id)

    def wait(self, goal_id: str) -> Goal:
        *_, goal = self.watch(goal_id)
        return goal

    def show(self, goal_id: str) -> Goal:
        return self._ask(goal_id, lambda goals: goals.get(goal_id))

    def journal(self, goal_id: str) -> list[pb.JournalLine]:
        return self._ask(goal_id, lambda goals: goals.journal(goal_id))

    def goals(self, *, first_page: int = 0) -> Iterator[Goal]:
        """Newest first. A small `first_page` makes a look at the newest few cheap."""
        request = pb.ListGoalsRequest(page_size=first_page)
        while True:
            page = self._ask("", lambda goals: goals.page(request))
            yield from page.goals
            if not page.next_page_token:
                return
            request.page_token, request.page_size = page.next_page_token, 0

    def cancel(self, goal_id: str) -> Goal:
        return self._ask(goal_id, lambda goals: goals.cancel(goal_id))

    def can_apply(self, goal_id: str) -> bool:
        """Whether the files that the goal's patch touches are as they were before it."""
        goal, changes = self._patch_of(goal_id)
        return can_apply(Path(goal.repo), changes)

    def apply(self, goal_id: str) -> Goal:
        """Write the goal's patch to its repository. Raises `Conflict` if a touched file has changed."""
        goal, changes = self._patch_of(goal_id)
        check_destination(self.home, goal)
        apply_changes(Path(goal.repo), changes)
        self._report_use(goal, undone=False)
        # The files have been written, so a trust gate that hangs must not hold the command.
        answer_or(None, "trust", lambda: self._settle_offer(goal), GATE_SECONDS)
        return goal

    def undo(self, goal_id: str) -> Goal:
        """Take back a patch that Genesis wrote. Raises `Conflict` for any other, even if it is there."""
        goal, changes = self._patch_of(goal_id)
        use = notice_revert(self.home, goal, changes)
        if not use and predates_marks(goal) and is_elsewhere(self.home, self._destination):
            from genesis_cluster.client.unmarked_uses import use_at_node

            use = use_at_node(goal, self.learning.schemas(), self.actions.audit())
        if use != "applied":
            raise not_applied(goal, use)
        undo_changes(Path(goal.repo), changes)
        self._report_use(goal, undone=True)
        return goal

    def consent(self, repo: StrPath | None = None, *, base: str | None = None) -> list[str]:
        """Grant the access that the project's settings ask for, on disk or at `base`. Returns all it has."""
        return grant_consent(self.home, find_root(None if repo is None else Path(repo)), base)

    def revoke_consent(self, repo: StrPath | None = None) -> None:
        Consents(self.home, find_root(None if repo is None else Path(repo))).revoke()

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

    def up(self) -> node_pb2.NodeStatus:
        """Start the node if need be, and keep it up until `down`."""
        self.connection.ask(lambda node: node.node.StayUp, node_pb2.StayUpRequest())
        return self.status()

    def attend(self, show: Callable[[str], None]) -> None:
        """Pass on the lines of the node's log until it has stopped."""
        with self.home.log.open(errors="replace") as log:
            log.seek(0, os.SEEK_END)
            # A reload leaves a gap between two nodes.
            while is_held(self.home) or is_starting(self.home):
                time.sleep(0.5)
                if os.fstat(log.fileno()).st_size < log.tell():
                    log.seek(0)
                for line in log:
                    show(line.rstrip())

    def down(self) -> bool:
        """Stop the node, and say whether one was running. Goals and watches resume with the next one."""
        from genesis_cluster.client.daemons import Daemons
        from genesis_cluster.client.local.background import stop_background
        from genesis_cluster.client.watchers import Watchers
        from genesis_cluster.node.launcher import stop_node

        if self.settings.node:
            raise InputError(
                "remote_node",
                f"the node at {self.settings.node} is another machine's\nRun `genesis down` there.",
            )
        self.close()
        Watchers(self.home).stop_all()
        Daemons(self.home).stop_all()
        stop_background(self.home)
        return stop_node(self.home)

    def status(self) -> node_pb2.NodeStatus:
        request = node_pb2.GetStatusRequest()
        status = self.connection.call_if_running(lambda node: node.node.GetStatus(request, 15, node.token))
        return status or node_pb2.NodeStatus(running=False)

    def token(self) -> str:
        return token_in_use(self.home, self.settings)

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
    def actions(self) -> Actions:
        from genesis_cluster.client.actions import Actions
        from genesis_cluster.faculties.trust.effectors.effector import Place

        place = Place(self.home, os.environ, self._patch_of, self._report_use, self._solve_in)
        return Actions(self.connection, place)

    @cached_property
    def tools(self) -> Tools:
        from genesis_cluster.client.tools import Tools

        return Tools(self)

    @cached_property
    def mind(self) -> Mind:
        from genesis_cluster.client.mind import Mind

        return Mind(self)

    @cached_property
    def chats(self) -> Chats:
        from genesis_cluster.client.chat import Chats

        return Chats(self, self.projects, self._solve_in)

    @cached_property
    def improvements(self) -> Improvements:
        from genesis_cluster.client.improvements import Improvements

        return Improvements(self, self.actions, self.wait)

    @cached_property
    def _embedder(self) -> EmbedderSupply:
        from genesis_cluster.client.embedder import EmbedderSupply

        return EmbedderSupply(self.connection, self._notify)

    @cached_property
    def _node_goals(self) -> NodeGoals:
        from genesis_cluster.client.node_goals import NodeGoals

        return NodeGoals(self.connection)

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

        lender, copy = self.peers.check_lender(peer), copy_for_peer(upload)
        if withheld := copy.withheld:
            more = f", and {len(withheld) - 5:,} more" if withheld[5:] else ""
            self._notify(f"withheld from the peer, whole or in part: {', '.join(withheld[:5])}{more}")
        Sender(self.home, self.connection, self._notify).peer_copy(upload, copy)
        spec.description = copy.redact(spec.description)
        spec.on_peer.CopyFrom(copy.on_peer())
        spec.on_peer.id, spec.on_peer.name = lender.id, lender.name
        spec.on_peer.use_model = (self.settings.model or "").strip().lower() != "none"
        return self._submit(spec, upload)

    def _without_node(self, goal_id: str) -> LocalGoals | None:
        """The home's store is read directly while no node runs, and for a goal that this client runs."""
        if (local := self._local.made) and goal_id in local.started:
            return local
        return None if is_elsewhere(self.home, self._destination) or is_held(self.home) else self._local.get()

    def _ask(self, goal_id: str, question: Callable[[LocalGoals | NodeGoals], T]) -> T:
        if local := self._without_node(goal_id):
            with suppress(NeedsNode):
                return question(local)
        return question(self._node_goals)

    def _settle_offer(self, applied: Goal) -> None:
        from genesis_cluster.faculties.trust.effectors.files import ApplyPatch

        done = ApplyPatch(goal=applied.id)
        with suppress(GenesisError):
            if not self._without_node(""):
                self.actions.settle_offer(done)
            elif self.home.trust.exists():
                from genesis_cluster.client.local.offers import settle_offer

                settle_offer(self.home, done.action())

    def _solve_in(self, description: str, repo: str, test: str | None) -> Goal:
        return self.solve(description, repo=repo, test=test)

    def _report_use(self, goal: Goal, undone: bool) -> None:
        record_use(self.home, goal, undone=undone)
        try:
            if schema := self._ask("", lambda goals: goals.report_use(goal, undone)):
                readily = "less" if undone else "more"
                self._notify(f"Genesis will try this kind of fix {readily} readily (schema {schema}).")
        except GenesisError as error:
            # The files have been written, and that must not look like a failure.
            self._notify(f"nothing was learned from this: {error.message}")

    def _patch_of(self, goal_id: str) -> tuple[Goal, Changes]:
        goal = self.show(goal_id)
        if goal.status not in (Status.STATUS_VERIFIED, Status.STATUS_NEEDS_REVIEW):
            raise InputError(
                "no_patch", f"goal {goal.id} has no patch that passed\n`genesis show {goal.id}` says why."
            )
        return goal, self._ask(goal.id, lambda goals: goals.changes(goal.id))
