"""The goal's answers to a hosted proposer's questions. The keys and the budget are behind this."""

from dataclasses import dataclass
from threading import Event

from genesis_cluster.core.planning.hosting.messages import (
    AskModel,
    OfferTools,
    Question,
    RecordValues,
    RunCommand,
    RunTests,
    UseTool,
)
from genesis_cluster.core.ports import ExtraTools, Model, ProposerRuns
from genesis_cluster.errors import DeterministicFault


@dataclass(frozen=True)
class Port:
    runs: ProposerRuns
    model: Model | None = None
    extra_tools: ExtraTools | None = None

    def answer(self, question: Question, cancel: Event) -> object:
        match question:
            case RunCommand(edits, command, seconds):
                return self.runs.run(edits, command, seconds)
            case RunTests(edits, files):
                return self.runs.test(edits, files)
            case RecordValues(request):
                return self.runs.record(request)
            case AskModel(prompt) if self.model:
                return self.model.complete(prompt, cancel)
            case OfferTools() if self.extra_tools:
                problems: list[str] = []
                return self.extra_tools.offer(cancel, problems.append), problems
            case UseTool(call) if self.extra_tools:
                return self.extra_tools.use(call, cancel)
        raise DeterministicFault(
            "internal_error",
            f"a proposer asked for what it was not given ({type(question).__name__})\n"
            "If it is a self-made version, run `genesis self rollback`.",
        )
