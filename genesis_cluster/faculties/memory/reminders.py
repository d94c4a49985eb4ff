"""The words in which a due event is announced, and how a forgotten one is taken out of them again."""

import re
from collections.abc import Sequence
from datetime import datetime

from genesis_cluster.base.storage.quotations import FORGOTTEN
from genesis_cluster.v1.memory_pb2 import Memory
from genesis_cluster.v1.trust_pb2 import Action

# With the time, this fills a notification's title.
QUOTED_CHARACTERS = 186
_OPENING = r"(due at \d\d:\d\d): "


def reminder_of(event: Memory) -> str:
    return f"due at {datetime.fromtimestamp(event.time.seconds):%H:%M}: {_quoted(event)}"


def without_events(text: str, forgotten: Sequence[Memory]) -> str:
    for event in forgotten:
        text = re.sub(rf"{_OPENING}{re.escape(_quoted(event))}(?=$|: )", rf"\1: {FORGOTTEN}", text)
    return text


def without_any_event(text: str) -> str:
    """For what cannot be changed later, such as a log."""
    return re.sub(f"{_OPENING}.*", r"\1", text)


def remove_events(action: Action, forgotten: Sequence[Memory]) -> bool:
    """Says whether it was the notification of one of them."""
    if action.name != "notify" or (summary := without_events(action.summary, forgotten)) == action.summary:
        return False
    action.summary = summary
    action.arguments["title"] = without_events(action.arguments["title"], forgotten)
    return True


def _quoted(event: Memory) -> str:
    return " ".join(event.text.replace("\0", " ").split())[:QUOTED_CHARACTERS].rstrip()
