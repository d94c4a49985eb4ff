"""A hosted proposer's model, runs and tools. Each use of one is a question, which pauses the proposer."""

from collections.abc import Callable, Sequence
from queue import Empty, SimpleQueue
from threading import Event, Thread
from typing import Any, cast

from genesis_cluster.base.telemetry.traces import carried
from genesis_cluster.core.planning.hosting.messages import (
    AskModel,
    OfferTools,
    Outcome,
    Question,
    RecordValues,
    Reply,
    RunCommand,
    RunTests,
    Status,
    UseTool,
)
from genesis_cluster.core.ports import Exit
from genesis_cluster.errors import Interrupted, from_bug
from genesis_cluster.internal.model_pb2 import Completion, Prompt, Tool, ToolCall
from genesis_cluster.internal.search_pb2 import Edit
from genesis_cluster.internal.testing_pb2 import TestReport
from genesis_cluster.internal.values_pb2 import Recording, RecordRequest
from genesis_cluster.v1.tool_pb2 import ToolOutcome


class Relay:
    """A `Model`, `ProposerRuns` and `ExtraTools` in one, for one task at a time."""

    def __init__(self) -> None:
        self.cancel = Event()
        self.context_tokens = 0
        self._replies: SimpleQueue[Reply] = SimpleQueue()
        self._answers: SimpleQueue[Outcome] = SimpleQueue()
        self._closed = False

    # For the host

    def start(self, task: Callable[[], object]) -> None:
        def run() -> None:
            try:
                self._replies.put(Outcome.of(task))
            except SystemExit as ending:
                self._replies.put(Outcome(error=from_bug(RuntimeError(ending))))

        # One that never ends must not keep the process alive.
        Thread(target=carried(run), name="proposer", daemon=True).start()

    def reply(self, seconds: float) -> Reply:
        try:
            return self._replies.get(timeout=seconds)
        except Empty:
            return Status.WORKING

    def answer(self, outcome: Outcome) -> None:
        self._answers.put(outcome)

    def close(self) -> None:
        self._closed = True
        self.cancel.set()
        self.answer(Outcome(error=Interrupted()))

    # For the proposer

    def complete(
        self, prompt: Prompt, cancel: Event, on_text: Callable[[str], None] | None = None
    ) -> Completion:
        """`on_text` hears the first sample in one piece."""
        completion: Completion = self._ask(AskModel(prompt))
        if on_text and completion.samples:
            on_text(completion.samples[0].text)
        return completion

    def run(self, edits: Sequence[Edit], command: str, seconds: float) -> Exit:
        return cast(Exit, self._ask(RunCommand(list(edits), command, seconds)))

    def test(self, edits: Sequence[Edit], files: Sequence[str] = ()) -> TestReport:
        return cast(TestReport, self._ask(RunTests(list(edits), list(files))))

    def record(self, request: RecordRequest) -> Recording:
        return cast(Recording, self._ask(RecordValues(request)))

    def offer(self, cancel: Event, report: Callable[[str], None]) -> list[Tool]:
        tools, problems = self._ask(OfferTools())
        for problem in problems:
            report(problem)
        return list(tools)

    def use(self, call: ToolCall, cancel: Event) -> ToolOutcome:
        return cast(ToolOutcome, self._ask(UseTool(call)))

    def _ask(self, question: Question) -> Any:
        if self._closed:
            raise Interrupted
        self._replies.put(question)
        return self._answers.get().result()
