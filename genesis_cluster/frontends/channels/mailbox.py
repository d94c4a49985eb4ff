"""Reads an IMAP folder, and changes nothing in it."""

import logging
import ssl
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from imapclient import IMAPClient
from imapclient.exceptions import IMAPClientError

from genesis_cluster.base.enums import enum_name
from genesis_cluster.client import Client
from genesis_cluster.errors import InputError, TransientFault
from genesis_cluster.frontends.channels import names
from genesis_cluster.frontends.channels.ledger import Bookmark, Ledger
from genesis_cluster.frontends.channels.settings import Channels, Imap
from genesis_cluster.frontends.channels.triage import Proposal, triage
from genesis_cluster.v1.trust_pb2 import Phase

log = logging.getLogger(__name__)

SECONDS = 30
# The text comes before the attachments, so a message's start is enough.
READ_BYTES = 256 << 10
# Strangers must not be able to fill the queue that Genesis's own requests share.
MOST_WAITING = 20


@contextmanager
def opened(imap: Imap) -> Iterator[tuple[IMAPClient, dict[bytes, Any]]]:
    """The connection, and what the server says of the folder."""
    context = ssl.create_default_context()
    try:
        with IMAPClient(
            imap.host, imap.port, ssl=imap.security == "tls", ssl_context=context, timeout=SECONDS
        ) as server:
            if imap.security == "starttls":
                server.starttls(context)
            user, password = imap.user, imap.password.get_secret_value()
            # LOGIN is for ASCII alone, but some servers have nothing else.
            (server.login if (user + password).isascii() else server.plain_login)(user, password)
            yield server, server.select_folder(imap.folder, readonly=True)
    except (IMAPClientError, OSError) as error:
        raise TransientFault("imap_failed", f"{imap.host}: {error}") from None


class Mailbox:
    def __init__(
        self, channels: Channels, ledger: Ledger, connect: Callable[[], Client], onlooker: Client
    ) -> None:
        """`connect` may start a node. `onlooker` does not."""
        assert channels.imap
        self._imap = channels.imap
        self._channels = channels
        self._ledger = ledger
        self._connect = connect
        self._onlooker = onlooker
        self._full = False

    def read(self) -> None:
        # Nobody can have made room without a node, so none is started to ask.
        if self._full and not _has_room(self._onlooker):
            return
        with opened(self._imap) as (server, folder):
            for uid in self._untriaged(server, folder):
                verdict = triage(_start_of(server, uid), self._channels)
                outcome = f"skipped, since {verdict}" if isinstance(verdict, str) else self._propose(verdict)
                self._full = outcome is None
                with self._ledger.edit() as entries:
                    if outcome is None:
                        entries.latest[names.IMAP] = f"paused while {MOST_WAITING} proposals wait"
                        return
                    entries.bookmark.last = uid
                    entries.latest[names.IMAP] = f"message {uid}: {outcome}"
                log.info("message %d: %s", uid, outcome)

    def _untriaged(self, server: IMAPClient, folder: dict[bytes, Any]) -> list[int]:
        imap = self._imap
        name = f"{imap.user}@{imap.host}/{imap.folder};{folder[b'UIDVALIDITY']}"
        with self._ledger.edit() as entries:
            if entries.bookmark.folder != name:
                entries.bookmark = Bookmark(folder=name, first_new=max(server.search("ALL"), default=0) + 1)
            mark = entries.bookmark
        start = mark.last + 1
        new = max(start, mark.first_new)
        unread = server.search(f"UNSEEN UID {start}:*") if start < new else []
        # "N:*" includes the last message, even if its number is below N.
        arrived = [uid for uid in server.search(f"UID {new}:*") if uid >= new]
        return sorted({*arrived, *(uid for uid in unread if start <= uid < new)})

    def _propose(self, proposal: Proposal) -> str | None:
        """None if it has to wait for room."""
        with self._connect() as client:
            if not _has_room(client):
                return None
            try:
                action = client.actions.propose(proposal.goal, source=proposal.source, action_id=proposal.id)
            except InputError as error:
                return f"skipped, since {error.message.splitlines()[0]}"
        return f"action {action.id} is {enum_name(Phase, action.phase)}"


def _start_of(server: IMAPClient, uid: int) -> bytes:
    fetched = server.fetch([uid], [f"BODY.PEEK[]<0.{READ_BYTES}>"]).get(uid, {})
    raw: bytes = fetched.get(b"BODY[]<0>") or b""
    # Base64 that ends within a line may not be decoded at all. No line of it is longer than SMTP's 1,000.
    line_end = raw.rfind(b"\n", READ_BYTES - 1000)
    return raw[:line_end] if len(raw) == READ_BYTES and line_end > 0 else raw


def _has_room(client: Client) -> bool:
    return sum(each.always_ask for each in client.actions.audit(only_open=True)) < MOST_WAITING
