"""A web page as it arrived."""

from dataclasses import dataclass

PAGE_BYTES = 5_000_000


@dataclass(frozen=True)
class Fetched:
    url: str
    media: str
    content: bytes
    """In UTF-8, if the server named its character set."""
