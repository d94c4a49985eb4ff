"""The home's named tokens, by their hashes. Any process may change them, and all see that at once."""

import hashlib
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

from filelock import FileLock
from google.protobuf import json_format

from genesis_cluster.base.callers import OWNER, TOKEN_PREFIX
from genesis_cluster.base.enums import enum_name
from genesis_cluster.base.home import Home
from genesis_cluster.base.project_names import project_name
from genesis_cluster.base.secrets.privacy import refuse_secret
from genesis_cluster.errors import EnvironmentFault, InputError
from genesis_cluster.node.access.audit_entries import enter_in_audit
from genesis_cluster.stored.trust_pb2 import StoredTokens
from genesis_cluster.v1.node_pb2 import CreateTokenRequest, CreateTokenResponse, NamedToken, Role

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._@-]{0,63}")


def hash_of(secret: str) -> str:
    """A secret has 256 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


class TokenStore:
    def __init__(self, home: Home) -> None:
        self._home = home
        self.path = home.path / "tokens.json"

    def find(self, secret: str) -> NamedToken | None:
        return self._read().tokens.get(hash_of(secret))

    def all(self) -> list[NamedToken]:
        return sorted(self._read().tokens.values(), key=lambda token: token.created.ToNanoseconds())

    def create(self, request: CreateTokenRequest, asked_by: str) -> CreateTokenResponse:
        token, secret = _checked(request), TOKEN_PREFIX + secrets.token_hex(32)
        token.created_by = asked_by
        token.created.GetCurrentTime()
        with self._changing() as stored:
            if _key_of(stored, token.name):
                raise InputError(
                    "token_exists",
                    f"there is a token {token.name} already\nChoose another name, or revoke that one first.",
                )
            stored.tokens[hash_of(secret)].CopyFrom(token)
        limit = f", limited to {', '.join(token.projects)}" if token.projects else ""
        role = enum_name(Role, token.role)
        summary = f"create the token {token.name} with the role {role}{limit}"
        enter_in_audit(self._home, "create_token", summary, asked_by)
        return CreateTokenResponse(token=secret, details=token)

    def revoke(self, name: str, asked_by: str) -> NamedToken:
        token = NamedToken()
        with self._changing() as stored:
            if not (key := _key_of(stored, name)):
                raise InputError(
                    "unknown_token", "no token has that name\n`genesis token list` shows their names."
                )
            token.CopyFrom(stored.tokens[key])
            del stored.tokens[key]
        enter_in_audit(self._home, "revoke_token", f"revoke the token {token.name}", asked_by)
        return token

    def _read(self) -> StoredTokens:
        try:
            return _parsed(self.path.read_bytes())
        except (FileNotFoundError, NotADirectoryError):
            return StoredTokens()
        except (json_format.ParseError, ValueError):
            raise EnvironmentFault(
                "damaged_tokens",
                "tokens.json in the node's home is damaged, so no named token is accepted\n"
                "Take it from a backup; or delete it, and create the tokens again.",
            ) from None

    @contextmanager
    def _changing(self) -> Iterator[StoredTokens]:
        self._home.create()
        with FileLock(self._home.path / "token.lock"):
            stored = StoredTokens()
            stored.CopyFrom(self._read())
            yield stored
            self._home.write_private(self.path, json_format.MessageToJson(stored, sort_keys=True))


@lru_cache(1)
def _parsed(content: bytes) -> StoredTokens:
    return json_format.Parse(content, StoredTokens())


def _key_of(stored: StoredTokens, name: str) -> str:
    """Names that differ only in case would be taken for one in the audit trail."""
    return next((key for key, token in stored.tokens.items() if token.name.lower() == name.lower()), "")


def _checked(request: CreateTokenRequest) -> NamedToken:
    if not _NAME.fullmatch(request.name) or request.name.lower() == OWNER:
        raise InputError(
            "bad_token_name",
            f"that cannot name a token\nUse up to 64 letters, digits and . _ @ -, but not `{OWNER}`.",
        )
    refuse_secret("the token's name", request.name, by_entropy=False)
    if not request.role or request.role not in Role.values():
        raise InputError("bad_request", "the token has no role\nGive read, work or admin.")
    if request.projects and request.role == Role.ROLE_ADMIN:
        raise InputError(
            "bad_request",
            "an admin cannot be limited to projects, since it reads the node's files and creates tokens\n"
            "Use the role work, or name no project.",
        )
    if not all(name.strip() for name in request.projects):
        raise InputError("bad_request", "a project's name is empty\n`genesis memory status` lists them.")
    projects = sorted(set(map(project_name, request.projects)))
    return NamedToken(name=request.name, role=request.role, projects=projects)
