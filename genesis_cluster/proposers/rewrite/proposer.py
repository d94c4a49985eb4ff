"""Asks a model about one suspect after another, and tells it how its last try went."""

from collections import deque
from functools import cached_property
from itertools import product
from threading import Event

from genesis_cluster.errors import CapabilityFault
from genesis_cluster.internal.model_pb2 import Prompt, Sample
from genesis_cluster.internal.search_pb2 import Candidate, Trial
from genesis_cluster.ports import Model, Problem
from genesis_cluster.proposers.rewrite.prompts import LARGE_CONTEXT, Question, Setback, Style, build_prompt
from genesis_cluster.proposers.rewrite.reading import read_reply
from genesis_cluster.proposers.rewrite.regions import Region, find_regions
from genesis_cluster.proposers.rewrite.replies import Unusable, clean, finished_part
from genesis_cluster.proposers.rewrite.syntax import has_docstring

MOST_ROUNDS = 20
MOST_VISITS = 6
"""To one region."""
SAMPLES = 3
TEMPERATURE = 0.7


class Rewriter:
    def __init__(self, problem: Problem, model: Model) -> None:
        self._problem = problem
        self._model = model
        self._calls = 0
        self._reply_scale = 1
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
        if not trial.passed and (origin := self._origins.get(_identity(candidate))):
            region, reply = origin
            outcome = "It broke" if trial.regressed else "It failed"
            self._setbacks[region] = Setback(reply, f"{outcome} {trial.test or 'the tests'}: {trial.message}")

    @cached_property
    def _regions(self) -> list[Region]:
        return find_regions(self._problem)

    @cached_property
    def _rounds(self) -> deque[tuple[Region, int]]:
        """Regions with their visit numbers. The nth likeliest region gets 1/n of the first one's visits."""
        pairs = product(range(len(self._regions)), range(MOST_VISITS))
        order = sorted(pairs, key=lambda pair: (pair[0] + 1) * (pair[1] + 1))
        return deque((self._regions[rank], visit) for rank, visit in order[:MOST_ROUNDS])

    def _next_question(self) -> tuple[Question, Prompt] | None:
        context_tokens = self._model.context_tokens
        while self._rounds:
            region, visit = self._rounds[0]
            style = Style.AFRESH if visit % 2 and has_docstring(region.node) else Style.FIX
            others = [r for r in self._regions if r != region] if context_tokens >= LARGE_CONTEXT else []
            question = Question(region, style, others, self._setbacks.get(region))
            try:
                prompt = build_prompt(self._problem, question, context_tokens, self._reply_scale)
            except CapabilityFault:
                # Smaller suspects may still fit. If none ever did, this model is not up to the goal.
                if len(self._rounds) == 1 and not self._calls:
                    raise
                self._rounds.popleft()
                continue
            # The likeliest answer first; variety once that has failed.
            if visit:
                prompt.temperature = TEMPERATURE
                prompt.samples = min(SAMPLES, context_tokens // prompt.max_output_tokens)
            return question, prompt
        return None

    def _ask(self, question: Question, prompt: Prompt, limit: int, cancel: Event) -> None:
        prompt.samples = max(min(prompt.samples, limit), 1)
        prompt.seed = self._problem.seed + self._calls * SAMPLES
        samples = list(self._model.complete(prompt, cancel).samples)
        # A round that raised or was cut short has not been had, and is asked again.
        if cancel.is_set():
            samples = [sample for sample in samples if not sample.truncated]
            if not samples:
                return
        self._rounds.popleft()
        self._calls += 1
        # Reasoning models can spend the whole allowance before they write any code.
        if samples and all(sample.truncated and not clean(sample.text).strip() for sample in samples):
            self._reply_scale *= 4
        for sample in samples:
            self._read(question, sample)

    def _read(self, question: Question, sample: Sample) -> None:
        region, reply = question.region, clean(sample.text)
        shown = sorted({r.path for r in (region, *question.others)})
        try:
            candidates = read_reply(
                self._problem, region, finished_part(reply) if sample.truncated else reply, shown
            )
        except Unusable as complaint:
            # A fresh start is shown no setback, so it must not displace one that is still to be told.
            if question.style is Style.FIX or not question.setback:
                self._setbacks[region] = Setback(reply, str(complaint))
            return
        for candidate in candidates:
            if _identity(candidate) not in self._origins:
                self._origins[_identity(candidate)] = region, reply
                self._waiting.append(candidate)


def _identity(candidate: Candidate) -> bytes:
    return Candidate(edits=candidate.edits).SerializeToString()
