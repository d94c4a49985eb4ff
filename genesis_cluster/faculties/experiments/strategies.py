"""The strategies. Each may make the same number of attempts, so they differ only in what goes into one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from threading import Event

from genesis_cluster.base.token_counts import TURN_OVERHEAD, prompt_tokens
from genesis_cluster.core.ports import Model
from genesis_cluster.core.proposers.rewrite.fitting import Priority, Section, fit
from genesis_cluster.core.proposers.rewrite.prompts import LARGE_CONTEXT
from genesis_cluster.core.proposers.rewrite.replies import clean
from genesis_cluster.errors import Interrupted
from genesis_cluster.faculties.experiments.subjects import Subject
from genesis_cluster.internal.model_pb2 import ROLE_SYSTEM, Prompt
from genesis_cluster.v1.experiment_pb2 import Score, Strategy, TrialRecord

ATTEMPTS = 4
TEMPERATURE = 0.5
SYSTEM = "You are an expert programmer. Be brief. Solve the task in general; never special-case its examples."
CODE_TOKENS, PROSE_TOKENS = 500, 120
"""A large model, which may think before it answers, gets ten times these."""
PLAN = "Do not write code yet. In at most three short sentences, say how to solve this and what to watch for."
REVIEW = (
    "Do not write code. In at most three short sentences, say what is wrong with that attempt, if anything."
)
EXPLAIN = (
    "Do not write code. In at most three short sentences, say why that attempt failed and what to change."
)
UNSEEN = "It handles the examples, but fails on other inputs."


@dataclass(frozen=True)
class Attempt:
    reply: str
    artifact: bytes
    score: Score


@dataclass
class Roles:
    """One model plays them all. They return text, and no text can change a score."""

    subject: Subject
    model: Model
    cancel: Event
    record: TrialRecord
    attempts: list[Attempt] = field(default_factory=list)

    def researcher(self) -> Section:
        return Section("A plan:", self._ask("researcher", [], PLAN, PROSE_TOKENS), Priority.GOAL, 1000)

    def builder(self, *notes: Section) -> str:
        return self._ask("builder", notes, self.subject.request(), CODE_TOKENS)

    def reviewer(self, draft: Section) -> Section:
        return Section(
            "A review of it:", self._ask("reviewer", [draft], REVIEW, PROSE_TOKENS), Priority.SETBACK, 1000
        )

    def critic(self, attempt: Attempt) -> list[Section]:
        failures = Section(
            "How it failed:", "\n".join(attempt.score.failures) or UNSEEN, Priority.FAILURE, 500
        )
        notes = [_shown(attempt.reply), failures]
        return [
            *notes,
            Section("Why:", self._ask("critic", notes, EXPLAIN, PROSE_TOKENS), Priority.SETBACK, 1000),
        ]

    def _ask(self, role: str, notes: Sequence[Section], request: str, tokens: int) -> str:
        context = self.model.context_tokens
        prompt = Prompt(
            max_output_tokens=min(tokens * (10 if context >= LARGE_CONTEXT else 1), context // 3),
            temperature=TEMPERATURE,
            seed=(self.record.seed * 100 + len(self.record.remarks)) % 2**31,
        )
        prompt.turns.add(role=ROLE_SYSTEM, text=SYSTEM)
        room = context - prompt.max_output_tokens - prompt_tokens(prompt) - TURN_OVERHEAD
        prompt.turns.add(text=fit([*self.subject.briefing(), *notes, Section("", request)], room))
        completion = self.model.complete(prompt, self.cancel)
        if self.cancel.is_set():
            raise Interrupted
        text = "".join(clean(sample.text) for sample in completion.samples[:1]).strip()
        self.record.remarks.add(role=role, text=text)
        self.record.models[:] = sorted({*self.record.models, completion.model} - {""})
        return text


def single(roles: Roles) -> str:
    return roles.builder()


def self_critique(roles: Roles) -> str:
    draft = _shown(roles.builder())
    return roles.builder(draft, roles.reviewer(draft))


def researcher_builder(roles: Roles) -> str:
    return roles.builder(roles.researcher())


def critic_repair(roles: Roles) -> str:
    return roles.builder(*roles.critic(roles.attempts[-1])) if roles.attempts else researcher_builder(roles)


def _shown(reply: str) -> Section:
    return Section("An attempt:", reply, Priority.ATTEMPT, 4000)


LADDER: dict[Strategy.ValueType, Callable[[Roles], str]] = {
    Strategy.STRATEGY_SINGLE: single,
    Strategy.STRATEGY_SELF_CRITIQUE: self_critique,
    Strategy.STRATEGY_RESEARCHER_BUILDER: researcher_builder,
    Strategy.STRATEGY_CRITIC_REPAIR: critic_repair,
}
