"""A node's named tokens. In the node's own home they are changed on the disk, whether or not it runs."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeVar

from genesis_cluster.base.callers import OWNER
from genesis_cluster.client.session import Session
from genesis_cluster.node.access.roles import ADMIN, bad_token, needs_role
from genesis_cluster.node.access.token_store import TokenStore
from genesis_cluster.node.placement import named_token
from genesis_cluster.v1 import node_pb2 as pb

if TYPE_CHECKING:
    from genesis_cluster.client.connection import Services

T = TypeVar("T")

SECONDS = 60


class Tokens:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._store = TokenStore(session.home)

    def create(
        self, name: str, role: pb.Role.ValueType, projects: Sequence[str] = ()
    ) -> pb.CreateTokenResponse:
        """The secret is in this answer alone."""
        request = pb.CreateTokenRequest(name=name, role=role, projects=projects)
        if self._session.settings.node:
            return self._once(lambda node: node.node.CreateToken(request, SECONDS, node.token))
        return self._store.create(request, self.admin_here("creating a token"))

    def revoke(self, name: str) -> pb.NamedToken:
        request = pb.RevokeTokenRequest(name=name)
        if self._session.settings.node:
            return self._once(lambda node: node.node.RevokeToken(request, SECONDS, node.token))
        return self._store.revoke(name, self.admin_here("revoking a token"))

    def all(self) -> list[pb.NamedToken]:
        """Oldest first, and without the owner's."""
        if self._session.settings.node:
            connection = self._session.connection
            return list(connection.ask(lambda node: node.node.ListTokens, pb.ListTokensRequest()).tokens)
        self.admin_here("listing the tokens")
        return self._store.all()

    def admin_here(self, what: str) -> str:
        """Who does this in the node's own home: the owner, unless an admin's named token is set."""
        if not (secret := named_token(self._session.settings)):
            return OWNER
        if (token := self._store.find(secret)) is None:
            raise bad_token()
        if token.role != ADMIN:
            raise needs_role(ADMIN, token, what)
        return token.name

    def _once(self, request: "Callable[[Services], T]") -> T:
        """After a lost answer, a second try would find the name taken, or gone."""
        answer = self._session.connection.call_if_running(request)
        assert answer is not None
        return answer
