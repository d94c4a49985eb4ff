"""Old tool output gives way to a stub that says where it is kept. Calls and results all stay.

A provider reads a prompt again from its first changed byte. So output goes in rare, large steps, and
each step is written down and repeated on every later turn.
"""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from genesis_cluster.base.logs.cleaning import clean
from genesis_cluster.base.logs.store import Spool
from genesis_cluster.faculties.command_logs.summary import Summary
from genesis_cluster.frontends.gateway.conversation import (
    Json,
    Turn,
    blocks_of,
    encode,
    replace_output,
    text_of,
    texts_of,
    tokens_in,
)
from genesis_cluster.frontends.gateway.decisions import Decisions

RECENT_REPLIES = 3
SHORTEST_OUTPUT = 1000
HEAD_CHARACTERS = 120
SUMMARY_CHARACTERS = 240
# A step must remove this many tokens, or a quarter of a small context; and this share of the messages.
STEP_TOKENS = 8000
STEP_SHARE = 0.4


@dataclass(frozen=True)
class Compacted:
    characters: int
    new_logs: list[str]


@dataclass
class _Output:
    result: Json
    text: str
    position: int
    """Of its turn."""

    @cached_property
    def log_id(self) -> str:
        return hashlib.sha256(self.text.encode(errors="replace")).hexdigest()[:12]

    @property
    def name(self) -> str:
        """The same text may come again later, when the model asks for it again."""
        return f"{self.position}:{self.log_id}"

    @cached_property
    def cleaned(self) -> str:
        return "".join(clean([self.text.encode(errors="replace")]))


class Compactor:
    def __init__(self, decisions: Decisions, spool: Spool | None, context_tokens: int) -> None:
        """Without a spool nothing is kept, so the result is only fit to be measured."""
        self._decisions = decisions
        self._spool = spool
        self._step_tokens = min(STEP_TOKENS, context_tokens // 4)

    def compact(self, turns: Sequence[Turn], *, stepping: bool) -> Compacted:
        """Unless `stepping`, only earlier steps are repeated."""
        replies = [position for position, turn in enumerate(turns) if turn.is_reply]
        outputs = list(_long_outputs(turns))
        stubs: dict[str, str] = {}
        for position in replies:
            stubs |= self._decisions.get(b"step" + turns[position].key) or {}
        removed = self._replace(outputs, stubs)
        if not stepping or len(replies) <= RECENT_REPLIES:
            return Compacted(removed, [])
        signed = max((position for position in replies if turns[position].is_signed), default=-1)
        old = [o for o in outputs if signed < o.position < replies[-RECENT_REPLIES] and o.name not in stubs]
        gain, whole = sum(len(o.text) for o in old), len(encode([turn.message for turn in turns]))
        if tokens_in(gain) < self._step_tokens or gain < STEP_SHARE * whole:
            return Compacted(removed, [])
        step, key = {output.name: _stub(output) for output in old}, b"step" + turns[replies[-1]].key
        removed += self._replace(old, step)
        self._decisions.put(key, (self._decisions.get(key) or {}) | step)
        if not self._spool:
            return Compacted(removed, [])
        self._spool.prune(sparing=old[-1].log_id)
        return Compacted(removed, list(dict.fromkeys(output.log_id for output in old)))

    def _replace(self, outputs: Sequence[_Output], stubs: dict[str, str]) -> int:
        removed = 0
        for output in outputs:
            if stub := stubs.get(output.name):
                # The caller sends it all each time, so a log that has expired is simply written again.
                if self._spool and not self._spool.renew(output.log_id):
                    self._spool.keep(output.log_id, "(tool output that the gateway removed)", output.cleaned)
                replace_output(output.result, stub)
                removed += len(output.text) - len(stub)
        return removed


def _long_outputs(turns: Sequence[Turn]) -> Iterator[_Output]:
    for position, turn in enumerate(turns):
        for result in turn.results:
            # A log could not give back an image.
            all_text = len(texts_of(result)) == len(blocks_of(result))
            if all_text and len(text := text_of(result)) >= SHORTEST_OUTPUT:
                yield _Output(result, text, position)


def _stub(output: _Output) -> str:
    summary = Summary()
    summary.read(output.cleaned)
    return (
        f"[Old output, {summary.lines:,} lines, was removed to save room. To read it, run "
        f"`genesis log {output.log_id}` or call look_up_log.]\n"
        f"{output.cleaned[:HEAD_CHARACTERS]}\n...\n{summary.text(failed=False)[-SUMMARY_CHARACTERS:]}"
    )
