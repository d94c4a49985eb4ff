"""What is sent, and the shield that every word of it passes."""

import unicodedata
from typing import Self

from pydantic import BaseModel

from genesis_cluster.base.secrets.privacy import redact
from genesis_cluster.frontends.channels.settings import Channels

# With its title and commands, a body then fits the 4,096 UTF-16 units of a Telegram message.
BODY_UNITS = 3600
SCANNED_CHARACTERS = 100_000


class Notice(BaseModel):
    event: str = "reply"
    subject: str = ""
    """The id of the goal or the action."""
    title: str
    """In Genesis's own words. Anyone else's go in the body, which is never read as markup."""
    body: str = ""
    commands: list[str] = []
    """What to do next, such as "approve ID". Each channel spells them in its own way."""

    def shielded(self, channels: Channels) -> Self:
        # Redacted before it is cut, since half a secret is not recognised.
        body = redact(channels.scrub(visible(self.body[:SCANNED_CHARACTERS])))
        return self.model_copy(update={"body": shortened(body, BODY_UNITS)})


def shortened(text: str, units: int) -> str:
    start = text.encode("utf-16-le")[: 2 * units].decode("utf-16-le", "ignore")
    return start if start == text else f"{start}\n[cut short]"


def visible(text: str) -> str:
    """Without the characters that hide or reorder text: a person must see what a model would read."""
    return "".join(each for each in text if each in "\n\t" or not _is_hidden(each))


def _is_hidden(character: str) -> bool:
    tag_or_selector = "\U000e0000" <= character <= "\U000e0fff"
    return tag_or_selector or unicodedata.category(character) in ("Cc", "Cf", "Cs")
