"""From a message to a proposal, or to the reason why it makes none. Rules decide, not a model."""

import codecs
import hashlib
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from email import message_from_bytes, policy
from email.message import EmailMessage
from email.utils import parseaddr

from genesis_cluster.base.logs.cleaning import plain
from genesis_cluster.base.secrets.privacy import redact
from genesis_cluster.faculties.trust.effectors.goals import Solve
from genesis_cluster.frontends.channels.names import OWN_HEADER
from genesis_cluster.frontends.channels.notice import SCANNED_CHARACTERS, shortened, visible
from genesis_cluster.frontends.channels.settings import Channels, Repo

# So that the notice which asks for approval can show all of it.
GOAL_UNITS = 2500
SIGNATURE = re.compile(r"^-- $", re.M)
BRACKETED = re.compile(r"<([^<>\s]+)>\s*$")


@dataclass(frozen=True)
class Proposal:
    id: str
    """The same for each copy of a message."""
    source: str
    goal: Solve


def _says(header: str, pattern: str) -> Callable[[EmailMessage], bool]:
    return lambda message: bool(re.match(pattern, str(message.get(header, "")).strip(), re.I))


# Mail that is merely auto-generated is kept: a failed build's report is worth a goal.
NOISE: dict[str, Callable[[EmailMessage], bool]] = {
    "Genesis sent it": _says(OWN_HEADER, "."),
    "it is a bounce or a receipt": _says("Content-Type", "multipart/report"),
    "it is an automatic reply": _says("Auto-Submitted", "auto-replied"),
    "it is bulk mail": _says("Precedence", "bulk|junk"),
    "it is marked as spam": _says("X-Spam-Flag", "yes"),
}


def triage(raw: bytes, channels: Channels) -> Proposal | str:
    try:
        message = message_from_bytes(raw, EmailMessage, policy=policy.default)
        if noise := next((reason for reason, applies in NOISE.items() if applies(message)), None):
            return noise
        # As they were written: the strict parser fails on many a mailer's ids, and misreads "Doe, J <j@x>".
        written = {name.lower(): value.strip() for name, value in message.raw_items()}
        sender = visible(_address_in(written.get("from", ""))).lower()[:100]
        subject, body = " ".join(str(message.get("Subject", "")).split()), _text_of(message)
        identity = written.get("message-id") or written.get("date", "")
    except Exception as error:
        # Malformed mail raises errors of many kinds, and must not hold up the next message.
        return f"it cannot be read ({type(error).__name__})"
    if not _is_admitted(sender, channels.imap.senders if channels.imap else ()):
        return "its sender is not listed"
    text = visible(f"{subject}\n\n{body}"[:SCANNED_CHARACTERS])
    if not (text := redact(channels.scrub(text)).strip()):
        return "it has no text"
    if not (repo := _repo_for(subject, text, channels.repos)):
        return "it does not name one repository"
    return Proposal(
        id=hashlib.sha256(ascii((identity, sender, text)).encode()).hexdigest()[:12],
        source=f"mail:{sender}",
        goal=Solve(repo=repo.path, description=shortened(text, GOAL_UNITS), test=repo.test),
    )


def _address_in(header: str) -> str:
    return bracketed[1] if (bracketed := BRACKETED.search(header)) else parseaddr(header)[1]


def _text_of(message: EmailMessage) -> str:
    """Attachments are never opened."""
    if not (part := message.get_body(("plain", "html"))):
        return ""
    # Scripts and cron send UTF-8 under no name, or under one of ASCII's.
    if codecs.lookup(part.get_content_charset("ascii")).name == "ascii":
        part.set_param("charset", "utf-8")
    text = plain(part.get_content())
    if part.get_content_subtype() == "html":
        from trafilatura import html2txt  # It takes a second to load, and most mail has a plain part.

        text = html2txt(f"<html><body>{text}</body></html>")
    return SIGNATURE.split(text, maxsplit=1)[0].strip()


def _is_admitted(sender: str, senders: Sequence[str]) -> bool:
    listed = {each.lower() for each in senders}
    return not listed or bool(listed & {sender, f"@{sender.rpartition('@')[2]}"})


def _repo_for(subject: str, text: str, repos: Mapping[str, Repo]) -> Repo | None:
    """The one that the subject names, or else the text; or the only one there is."""
    for place in (subject, text):
        if named := [
            name for name in repos if re.search(rf"(?i)(?<![\w-]){re.escape(name)}(?![\w-])", place)
        ]:
            return repos[named[0]] if len(named) == 1 else None
    return next(iter(repos.values())) if len(repos) == 1 else None
