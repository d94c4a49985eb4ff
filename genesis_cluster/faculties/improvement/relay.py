"""Lends a model to a sandbox, which has no network: prompts and completions pass as files in a folder."""

import os
import stat
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from threading import Event

from google.protobuf.message import DecodeError

from genesis_cluster.core.ports import Model
from genesis_cluster.errors import CapabilityFault, DeterministicFault, GenesisError, from_fault
from genesis_cluster.internal.model_pb2 import Completion, Prompt
from genesis_cluster.v1.goal_pb2 import Fault

POLL_SECONDS = 0.01
MOST_BYTES = 4 << 20
MOST_SAMPLES = 6
COMPLETION, FAULT = b"C", b"F"


class RelayedModel:
    """The sandbox's end."""

    def __init__(self, folder: Path, context_tokens: int) -> None:
        self.context_tokens = context_tokens
        self.calls = 0
        self._folder = folder

    def complete(
        self, prompt: Prompt, cancel: Event, on_text: Callable[[str], None] | None = None
    ) -> Completion:
        _post(self._folder / f"prompt-{self.calls}", prompt.SerializeToString(deterministic=True))
        reply = self._folder / f"reply-{self.calls}"
        self.calls += 1
        while not reply.exists():
            time.sleep(POLL_SECONDS)
        content = reply.read_bytes()
        if content.startswith(FAULT):
            raise from_fault(Fault.FromString(content[1:]))
        return Completion.FromString(content[1:])


class Relay:
    """The host's end. A prompt that both versions send gets one reply, so that luck cannot part them."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._replies: dict[bytes, bytes] = {}

    def answer(self, folder: Path, number: int) -> bool:
        """Says whether that prompt had come."""
        asked = _collect(folder / f"prompt-{number}")
        if asked is None:
            return False
        if asked not in self._replies:
            self._replies[asked] = self._reply(asked)
        # Code that has put something in the reply's way waits until its time is up.
        with suppress(OSError):
            _post(folder / f"reply-{number}", self._replies[asked])
        return True

    def _reply(self, asked: bytes) -> bytes:
        fault: GenesisError
        try:
            prompt = Prompt.FromString(asked)
            prompt.samples = min(prompt.samples, MOST_SAMPLES)
            return COMPLETION + self.model.complete(prompt, Event()).SerializeToString()
        except DecodeError:
            fault = DeterministicFault("bad_request", "that is not a prompt")
        # These are the prompt's doing. Any other fault ends the comparison, since it would skew it.
        except (CapabilityFault, DeterministicFault) as error:
            fault = error
        return FAULT + fault.to_fault().SerializeToString()


def _post(path: Path, content: bytes) -> None:
    with (draft := path.with_suffix(".draft")).open("xb") as file:
        file.write(content)
    draft.replace(path)


def _collect(path: Path) -> bytes | None:
    """The sandbox may have left a link or a pipe there."""
    with suppress(OSError), open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
        if stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            return file.read(MOST_BYTES)
    return None
