"""What may be said. The client applies this too, so that a secret goes no further than its process."""

import re

from genesis_cluster.base.project_names import project_name
from genesis_cluster.base.secrets.privacy import redact, redact_fields
from genesis_cluster.errors import InputError
from genesis_cluster.v1.chat_pb2 import ChatIntent, ChatMessage

MAX_MESSAGE = 20_000
MAX_PASSAGES = 20

_ID = re.compile(r"[a-z0-9]{1,64}")


def admit(message: ChatMessage) -> None:
    """Check and redact a message in place."""
    check_ids(message.chat, message.id)
    if not message.text.strip():
        raise InputError("bad_message", "the message is empty\nSay something, or send /help.")
    if len(message.text) > MAX_MESSAGE:
        raise InputError(
            "bad_message",
            f"the message has over {MAX_MESSAGE:,} characters\n"
            "Put the text in memory with `genesis memory ingest`, and ask about it.",
        )
    if message.intent not in ChatIntent.values():
        raise InputError("bad_message", f"{message.intent} is not an intent\nLeave it to the router.")
    if len(message.passages) > MAX_PASSAGES:
        raise InputError("bad_message", f"there are over {MAX_PASSAGES} passages\nSend the best ones.")
    message.project = project_name(message.project)
    message.text = redact(message.text.strip())
    for passage in message.passages:
        redact_fields(passage, {"text"})


def check_ids(*ids: str) -> None:
    if not all(map(_ID.fullmatch, ids)):
        raise InputError("bad_message", "an id is missing or malformed\nUse 1 to 64 of a-z and 0-9.")


def held_secret(text: str) -> bool:
    return "[redacted " in text
