"""Single edits in order of suspiciousness times prior, generated only as far as they are read."""

import ast
import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from heapq import heappop, heappush
from random import Random

from genesis_cluster.core.ports import Problem
from genesis_cluster.core.proposers.search.breadth import survival
from genesis_cluster.core.proposers.search.families import FAMILIES, Family
from genesis_cluster.core.proposers.search.guided import FROM_THE_DETAIL, FROM_THE_OVERVIEW
from genesis_cluster.core.proposers.search.guided.study import Rewrite
from genesis_cluster.core.proposers.search.naturalness import Naturalness
from genesis_cluster.core.proposers.search.repeats import repeats
from genesis_cluster.core.proposers.search.scope import Module, Scope
from genesis_cluster.core.proposers.search.site import Change, Site
from genesis_cluster.core.proposers.search.suspect_code import SuspectCode
from genesis_cluster.core.proposers.source import Function, Sources
from genesis_cluster.core.proposers.steps import Step
from genesis_cluster.core.proposers.values.observations import Observations

# The same slip, repeated in one function, against that slip made once.
_REPEATED = 0.15
_MOST_TWINS = 4
# A statement with more sites than this, such as a table, shares its suspicion among them.
_ROOMY = 40
_MOST_SITES = 600
# A recording in detail costs as much as dozens of trials, so it comes after edits this likely,
# and later still for each further function.
_DETAIL = 0.2
# Values that tell the failing tests apart are evidence of their own, so coverage counts for less with them.
_GUIDED_FOCUS = 0.5
# In place of naturalness, which a guided family weighs by itself.
_GUIDED = 0.6

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class PythonStep(Step):
    site: Site
    family: Family | None = None
    change: Change | None = None
    """These two are None for a guided edit."""


class Ranking:
    def __init__(self, problem: Problem, sources: Sources, observations: Observations, focus: float) -> None:
        self._files = problem.files
        self._code = code = SuspectCode(problem, sources, observations, focus)
        self._naturalness = Naturalness(sources)
        self._power = problem.policy.genome.focus or 1
        self._learned = problem.policy.priors
        self._bound = max(1, *(prior * self._learned.get(family.__name__, 1) for family, prior in FAMILIES))
        self._orders: dict[int, list[tuple[Family, float, float]]] = {}
        self._random = Random(problem.seed)
        self._alike: dict[Scope, dict[str, list[Site]]] = {}
        self._promoted: set[ast.stmt] = set()
        self._steps: list[Step] = []
        # Each task's priority bounds those of the tasks that it adds, so steps come out in order.
        self._tasks: list[tuple[float, float, Callable[[], None]]] = []
        for path, lines in code.scores.items():
            self._add(self._ceiling(max(lines.values())), partial(self._open_file, path))
        scores = {function: code.best_score(module, function) for function, module in code.watched.items()}
        for rank, function in enumerate(sorted(scores, key=lambda each: -scores[each])):
            self._plan_studies(function, scores[function] ** _GUIDED_FOCUS, 1 / (1 + rank))
        self._offer("supply_member", 1, code.guide.missing_members(code.defined), least=1)
        self._offer("accept_keyword", 1, code.guide.missing_parameters(code.defined), least=1)

    @property
    def suspicion(self) -> dict[tuple[str, int], float]:
        return {
            (path, line): score for path, lines in self._code.scores.items() for line, score in lines.items()
        }

    def step(self, rank: int) -> Step | None:
        while len(self._steps) <= rank and self._tasks:
            with _contained():
                heappop(self._tasks)[2]()
        return self._steps[rank] if rank < len(self._steps) else None

    def throughout(self, step: Step) -> Step:
        if not isinstance(step, PythonStep):
            return step
        module = step.site.module
        holding = [s for s in module.holders if step.site.text in module.source.lines[s.lineno - 1]]
        repeated = _throughout(step, [site for s in holding for site in self._code.sites(module, s)])
        # Elsewhere, and for a guided edit, it takes whole lines that read the same.
        paths = [path for path in self._code.scores if path != module.source.path or not step.family]
        copies = repeats(step.edits[0], self._files, paths) if len(step.edits) == 1 else []
        return replace(repeated, edits=(*repeated.edits, *copies))

    def promote(self, step: Step) -> None:
        if not isinstance(step, PythonStep) or step.site.statement in self._promoted:
            return
        site, score = step.site, 4 / (4 + len(self._promoted))
        self._promoted.add(site.statement)
        for statement, share in ((site.statement, 1), (site.holder, 0.7)):
            if not isinstance(statement, ast.stmt) or isinstance(statement, Function | ast.ClassDef):
                continue
            if self._code.raise_score(site.module, statement, score * share):
                self._add(self._ceiling(score), partial(self._open_statement, site.module, statement))
        if site.scope.function in self._code.watched:
            self._plan_studies(site.scope.function, score, 2)

    def _ceiling(self, score: float) -> float:
        return float(score**self._power * self._bound)

    def _add(self, priority: float, task: Callable[[], None]) -> None:
        heappush(self._tasks, (-priority, self._random.random(), task))

    # Edits that the failure and the recorded values choose

    def _plan_studies(self, function: Function, score: float, share: float) -> None:
        waits_for_an_exception = any(failure.wanted for failure in self._code.failures)
        self._add(self._ceiling(score) * _GUIDED, partial(self._study, function, detailed=False))
        self._add(
            self._ceiling(score) * _GUIDED * share * (1 if waits_for_an_exception else _DETAIL),
            partial(self._study, function, detailed=True),
        )

    def _study(self, function: Function, *, detailed: bool) -> None:
        if study := self._code.guide.study(
            function, partial(self._code.score, self._code.watched[function]), detailed
        ):
            for family, prior in FROM_THE_DETAIL if detailed else FROM_THE_OVERVIEW:
                self._offer(family.__name__, prior, family(study))

    def _offer(self, kind: str, prior: float, rewrites: Iterable[Rewrite], least: float = 0) -> None:
        offered: list[Rewrite] = []
        with _contained():
            offered += rewrites
        for site, edits, share in offered:
            weight = share * _GUIDED
            score = max(least, self._code.score(site.module, site.statement)) ** _GUIDED_FOCUS
            if all(edits) and (likelihood := score * prior * weight):
                urgency = score**self._power * prior * self._learned.get(kind, 1) * weight
                step = PythonStep(
                    tuple(filter(None, edits)),
                    likelihood,
                    urgency,
                    _summary(kind, site),
                    kind,
                    _home(site),
                    site,
                )
                self._add(urgency, partial(self._steps.append, step))

    # Edits that only the code's shape suggests

    def _open_file(self, path: str) -> None:
        module = self._code.module(path)
        for statement in module.holders:
            if score := self._code.score(module, statement):
                self._add(self._ceiling(score), partial(self._open_statement, module, statement))

    def _open_statement(self, module: Module, statement: ast.stmt) -> None:
        places, score = self._code.sites(module, statement), self._code.score(module, statement)
        passing = self._code.passing(module, statement)
        if len(places) > _ROOMY:
            # The rows of a table that hold a value from the failing tests keep their full score.
            constants = (site.node for site in places if isinstance(site.node, ast.Constant))
            rows = {constant.lineno for constant in constants if self._code.is_mentioned(constant.value)}
            self._schedule([site for site in places if site.node.lineno in rows], score, passing, 0)
            score *= _ROOMY / len(places)
            places = [site for site in places if site.node.lineno not in rows][:_MOST_SITES]
        self._schedule(places, score, passing, 0)

    def _schedule(self, places: list[Site], score: float, passing: int, index: int) -> None:
        """Each family in turn. `index` counts in the order that suits so many passing tests."""
        if passing not in self._orders:
            scaled = ((family, prior * survival(family, passing)) for family, prior in FAMILIES)
            tilted = (
                (family, prior, prior * self._learned.get(family.__name__, 1)) for family, prior in scaled
            )
            self._orders[passing] = sorted(tilted, key=lambda entry: -entry[2])
        if index < len(FAMILIES):
            urgency = score**self._power * self._orders[passing][index][2]
            self._add(urgency, partial(self._apply, places, score, passing, index))

    def _apply(self, places: list[Site], score: float, passing: int, index: int) -> None:
        family, prior, tilted = self._orders[passing][index]
        self._schedule(places, score, passing, index + 1)
        for site in places:
            for change in family(site):
                if weight := change.weight and change.weight * self._naturalness.of(site, change):
                    likelihood, urgency = score * prior * weight, score**self._power * tilted * weight
                    self._add(urgency, partial(self._write, family, site, change, likelihood, urgency))

    def _write(self, family: Family, site: Site, change: Change, likelihood: float, urgency: float) -> None:
        if edit := site.edit(change):
            kind = family.__name__
            step = PythonStep(
                (edit,), likelihood, urgency, _summary(kind, site), kind, _home(site), site, family, change
            )
            self._steps.append(step)
            self._add(urgency * _REPEATED, partial(self._write_repeated, step))

    def _write_repeated(self, step: PythonStep) -> None:
        twins = self._twins(step.site)
        if 1 < len(twins) <= _MOST_TWINS:
            self._steps.append(_throughout(step, twins))

    def _twins(self, site: Site) -> list[Site]:
        if not site.scope.function or isinstance(site.node, ast.stmt | ast.Name):
            return []
        if site.scope not in self._alike:
            alike = self._alike[site.scope] = defaultdict(list)
            for statement in site.scope.statements:
                for other in self._code.sites(site.module, statement):
                    alike[other.text].append(other)
        return self._alike[site.scope][site.text]


@contextmanager
def _contained() -> Iterator[None]:
    """Some code will surprise one of the many families, and the others should still get their turn."""
    try:
        yield
    except (ArithmeticError, AttributeError, LookupError, RecursionError, SyntaxError, TypeError, ValueError):
        log.exception("a family of edits failed")


def _summary(kind: str, site: Site) -> str:
    return f"{kind.replace('_', ' ')} at {site.source.path}:{site.node.lineno}"


def _home(site: Site) -> ast.stmt:
    return site.scope.function or site.statement


def _throughout(step: PythonStep, places: list[Site]) -> Step:
    site, edits = step.site, list(step.edits)
    for other in places:
        if (
            step.family
            and step.change
            and other.text == site.text
            and other.span != site.span
            and isinstance(other.node, ast.expr)
        ):
            text, span, shift = step.change.text, step.change.span, other.span[0] - site.span[0]
            wanted = (text, span and (span[0] + shift, span[1] + shift))
            # Asking the family again keeps out a change that suits only the first place.
            change = next((c for c in step.family(other) if c.weight and (c.text, c.span) == wanted), None)
            if change and (edit := other.edit(change)):
                edits.append(edit)
    summary = f"{step.summary}, and its repeats"
    likelihood, urgency = step.likelihood * _REPEATED, step.urgency * _REPEATED
    return replace(step, edits=tuple(edits), likelihood=likelihood, urgency=urgency, summary=summary)
