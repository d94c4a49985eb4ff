"""Asks a model about one suspect after another, and tells it how its last try went."""

from collections import deque
from collections.abc import Callable, Collection
from functools import cached_property
from threading import Event

from genesis_cluster.core.ports import Model, Problem
from genesis_cluster.core.proposers.candidates import identity
from genesis_cluster.core.proposers.rewrite.diffs import hunks_in
from genesis_cluster.core.proposers.rewrite.prefill import prefill_for
from genesis_cluster.core.proposers.rewrite.prompts import LARGE_CONTEXT, Question, Setback, build_prompt
from genesis_cluster.core.proposers.rewrite.reading import read_diff, read_infill, read_reply
from genesis_cluster.core.proposers.rewrite.regions import Region, find_regions
from genesis_cluster.core.proposers.rewrite.replies import Unusable, clean, finished_part, finished_statements
from genesis_cluster.core.proposers.rewrite.rotation import Round, Style, plan_rounds
from genesis_cluster.core.proposers.rewrite.values import Values, is_evident, listed
from genesis_cluster.core.proposers.source import Function
from genesis_cluster.errors import CapabilityFault, DeterministicFault
from genesis_cluster.internal.model_pb2 import Prompt, Sample
from genesis_cluster.internal.search_pb2 import Candidate, Trial

SAMPLES = 3
INFILL_SAMPLES = 4
TEMPERATURE = 0.7

Recorder = Callable[[str, Collection[int]], Values]
"""Runs a failing test, and gives the values that it saw on these lines of this file."""


class Rewriter:
    def __init__(self, problem: Problem, model: Model, record: Recorder | None = None) -> None:
        self._problem = problem
        self._model = model
        self._record = record
        self._values: dict[Region, Values] = {}
        self._calls = 0
        self._reply_scale = 1
        self._can_prefill = True
        self._rewrite_fitted = False
        self._too_long: CapabilityFault | None = None
        self._waiting: deque[Candidate] = deque()
        self._origins: dict[bytes, tuple[Region, str]] = {}
        self._setbacks: dict[Region, Setback] = {}

    def propose(self, limit: int, cancel: Event) -> list[Candidate] | None:
        if not self._waiting:
            if not (upcoming := self._next_question()):
                return None
            self._ask(*upcoming, limit, cancel)
        return [self._waiting.popleft() for _ in range(min(limit, len(self._waiting)))]

    def observe(self, candidate: Candidate, trial: Trial) -> None:
        if not trial.passed and (origin := self._origins.get(identity(candidate))):
            region, reply = origin
            outcome = "It broke" if trial.regressed else "It failed"
            self._setbacks[region] = Setback(reply, f"{outcome} {trial.test or 'the tests'}: {trial.message}")

    @cached_property
    def _regions(self) -> list[Region]:
        return find_regions(self._problem)

    @cached_property
    def _rounds(self) -> deque[Round]:
        small = self._model.context_tokens < LARGE_CONTEXT
        return deque(plan_rounds(self._regions, self._problem.policy.prompts, small=small))

    def _next_question(self) -> tuple[Question, Prompt] | None:
        context_tokens = self._model.context_tokens
        small = context_tokens < LARGE_CONTEXT
        while self._rounds:
            round_ = self._rounds[0]
            others = [] if small else [region for region in self._regions if region != round_.region]
            prefill = prefill_for(round_) if small and self._can_prefill else None
            setback = self._setbacks.get(round_.region)
            question = Question(round_, others, setback, prefill, self._values_in(round_))
            try:
                prompt = build_prompt(self._problem, question, context_tokens, self._reply_scale)
            except CapabilityFault as fault:
                self._too_long = fault
                self._rounds.popleft()
                continue
            self._rewrite_fitted |= not (round_.hole or round_.excerpt)
            # A large model's likeliest fix comes first. A small model's is a copy of the bug.
            if small or round_.visit or round_.style is not Style.FIX:
                genome = self._problem.policy.genome
                samples = INFILL_SAMPLES if round_.hole else genome.samples or SAMPLES
                prompt.temperature = genome.temperature or TEMPERATURE
                prompt.samples = min(samples, context_tokens // prompt.max_output_tokens)
            return question, prompt
        # If nothing larger than an excerpt ever fitted, this model is not up to the goal.
        if self._too_long and not self._rewrite_fitted:
            raise self._too_long
        return None

    def _values_in(self, round_: Round) -> str:
        region = round_.region
        if not (self._record and round_.excerpt) or is_evident(self._problem, region):
            return ""
        if region not in self._values:
            self._values[region] = self._record(region.path, region.suspects)
        return listed(self._values[region], [n for n in region.suspects if n in round_.excerpt.numbers])

    def _ask(self, question: Question, prompt: Prompt, limit: int, cancel: Event) -> None:
        prompt.samples = max(min(prompt.samples, limit), 1)
        prompt.seed = self._problem.seed + self._calls * INFILL_SAMPLES
        try:
            samples = list(self._model.complete(prompt, cancel).samples)
        except DeterministicFault:
            # Some servers refuse a conversation that ends with the model's turn.
            if not question.prefill:
                raise
            self._can_prefill = False
            return
        # A round that raised or was cut short has not been had, and is asked again.
        if cancel.is_set():
            samples = [sample for sample in samples if not sample.truncated]
            if not samples:
                return
        self._rounds.popleft()
        self._calls += 1
        if question.prefill and not any(question.prefill.continued_by(sample.text) for sample in samples):
            self._can_prefill = False
        whole = question.round.style in (Style.FIX, Style.AFRESH)
        # Reasoning models can spend the whole allowance before they write any code.
        if samples and all(sample.truncated and not clean(sample.text).strip() for sample in samples):
            self._reply_scale *= 4
        elif samples and whole and all(sample.truncated for sample in samples):
            # The fix may be much longer than the code that it replaces.
            self._reply_scale *= 2
        for sample in samples:
            self._read(question, sample, kind_of(prompt.name, prompt.temperature))

    def _read(self, question: Question, sample: Sample, kind: str) -> None:
        region, reply = question.round.region, clean(sample.text)
        reply = question.prefill.joined(reply) if question.prefill else reply
        try:
            candidates = self._candidates(question, reply, truncated=sample.truncated)
        except Unusable as complaint:
            # Only a fix is shown a setback, and another style's slips would teach it nothing.
            if question.round.style is Style.FIX:
                self._setbacks[region] = Setback(reply, str(complaint))
            return
        for candidate in candidates:
            if identity(candidate) not in self._origins:
                self._origins[identity(candidate)] = region, reply
                candidate.kind = kind
                self._waiting.append(candidate)

    def _candidates(self, question: Question, reply: str, *, truncated: bool) -> list[Candidate]:
        region, hole = question.round.region, question.round.hole
        if (excerpt := question.round.excerpt) and not hole and (hunks := hunks_in(reply)):
            finished = hunks[:-1] if truncated else hunks
            return read_diff(self._problem, region, excerpt, question.round.line, finished)
        if truncated:
            reply = finished_statements(reply) if isinstance(region.node, Function) else finished_part(reply)
        if hole:
            return read_infill(self._problem, region, hole, reply)
        return read_reply(self._problem, region, reply, sorted({r.path for r in (region, *question.others)}))


def kind_of(prompt: str, temperature: float) -> str:
    """The Candidate.kind of what a model writes when it is asked in this way."""
    return f"{prompt} at {temperature:g}"
