"""A folder of messages that only save time: the latest few, each for a while."""

import os
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from google.protobuf.message import DecodeError, Message

M = TypeVar("M", bound=Message)


@dataclass(frozen=True)
class MessageFiles(Generic[M]):
    kind: type[M]
    folder: Path
    keep_seconds: float
    most_kept: int

    def get(self, name: str) -> M | None:
        path = self.folder / name
        with suppress(OSError, DecodeError):
            if time.time() - path.stat().st_mtime < self.keep_seconds:
                return self.kind.FromString(path.read_bytes())
        return None

    def put(self, name: str, message: M) -> None:
        with suppress(OSError):
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=self.folder, delete=False) as draft:
                draft.write(message.SerializeToString())
                draft.flush()
                os.fsync(draft.fileno())
            os.replace(draft.name, self.folder / name)
            for old in sorted(self.folder.iterdir(), key=lambda path: -path.stat().st_mtime)[
                self.most_kept :
            ]:
                old.unlink()
