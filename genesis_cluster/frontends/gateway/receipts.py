"""A line for each request, in a file for each day. It holds counts and ids, and nothing that was said."""

import uuid
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError

from genesis_cluster.base.home import Home

Recalled = Literal["added", "nothing", "unavailable", "not_asked"]
COUNTS = ("requests", "input_tokens", "output_tokens", "saved_tokens", "would_save_tokens", "unpriced")


class Receipt(BaseModel):
    id: str = Field(default_factory=lambda: uuid.uuid4().hex[:12])
    time: datetime = Field(default_factory=lambda: datetime.now(UTC))
    protocol: str = ""
    model: str = ""
    project: str = ""
    shadow: bool = False
    """The capsule and the compaction below were only measured."""
    status: int = 0
    seconds: float = 0

    input_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int = 0
    estimated: bool = False
    """The upstream did not count them all."""
    cost: float | None = None
    """In US dollars. None if the price is unknown."""

    memory: Recalled = "not_asked"
    capsule_tokens: int = 0
    saved_tokens: int = 0
    compacted: list[str] = []
    """The logs that hold the tool output which this request was the first to leave out."""


def record(home: Home, receipt: Receipt) -> None:
    _folder(home).mkdir(mode=0o700, parents=True, exist_ok=True)
    with (_folder(home) / f"{receipt.time:%Y-%m-%d}.jsonl").open("ab") as file:
        # The break comes first, so that a line which a crash cut short does not spoil the next.
        file.write(f"\n{receipt.model_dump_json()}".encode())


def receipts(home: Home) -> Iterator[Receipt]:
    """Newest first."""
    for path in sorted(_folder(home).glob("*.jsonl"), reverse=True):
        yield from reversed(list(_read(path)))


def totals(home: Home) -> dict[str, Any]:
    """`cost` leaves out the `unpriced` requests, and is None if nothing else was paid for."""
    days = [_day(path, path.stat().st_size) for path in _folder(home).glob("*.jsonl")]
    counts = {name: sum(day[name] for day, _ in days) for name in COUNTS}
    cost = round(sum(cost for _, cost in days), 9)
    return counts | {"cost": None if counts["unpriced"] and not cost else cost}


@lru_cache(maxsize=4096)
def _day(path: Path, size: int) -> tuple[Counter[str], float]:
    """A file only grows, so with its size in the key a day is read again only if it has changed."""
    counts, cost = Counter[str](), 0.0
    for receipt in _read(path):
        counts.update(requests=1, input_tokens=receipt.input_tokens, output_tokens=receipt.output_tokens)
        counts["would_save_tokens" if receipt.shadow else "saved_tokens"] += receipt.saved_tokens
        counts["unpriced"] += receipt.cost is None
        cost += receipt.cost or 0
    return counts, cost


def _read(path: Path) -> Iterator[Receipt]:
    for line in path.read_bytes().splitlines():
        with suppress(ValidationError):
            yield Receipt.model_validate_json(line)


def _folder(home: Home) -> Path:
    return home.path / "gateway" / "receipts"
