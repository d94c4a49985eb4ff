"""Admits the calls of named tokens, and puts the rules around each."""

from typing import Any

from genesis_cluster.actors.node_actors import NodeActors
from genesis_cluster.base.callers import is_named_token
from genesis_cluster.node.access.below_admin import BELOW_ADMIN
from genesis_cluster.node.access.caller import Caller, NodeParts, Proceed
from genesis_cluster.node.access.project_limits import PROJECT_LIMITS
from genesis_cluster.node.access.roles import ADMIN, bad_token, needs_all_projects, require_role
from genesis_cluster.node.access.token_store import TokenStore, hash_of
from genesis_cluster.v1.node_pb2 import NamedToken


class NamedTokens:
    """A `method` is written as in "PlannerService/GetGoal"."""

    def __init__(self, actors: NodeActors) -> None:
        self._store = TokenStore(actors.config.home)
        self._node = NodeParts(actors)

    def admit(self, secret: str, method: str) -> NamedToken:
        """Raises unless the token may call the method."""
        if not (token := is_named_token(secret) and self._store.find(secret)):
            raise bad_token()
        require_role(token, method)
        if token.projects and method not in PROJECT_LIMITS:
            raise needs_all_projects(token, f"{method}, which concerns every project,")
        return token

    def is_valid(self, secret: str) -> bool:
        return self._store.find(secret) is not None

    def answer(self, secret: str, method: str, is_local: bool, request: Any, proceed: Proceed) -> Any:
        # Again, since a caller can take its time between opening a call and sending the request.
        token = self.admit(secret, method)
        caller = Caller(token, hash_of(secret), is_local, self._node)

        def within_role(request: Any) -> Any:
            rule = None if token.role == ADMIN else BELOW_ADMIN.get(method)
            return rule(caller, request, proceed) if rule else proceed(request)

        return (
            PROJECT_LIMITS[method](caller, request, within_role) if token.projects else within_role(request)
        )
