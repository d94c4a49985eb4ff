"""Single edits in order of suspiciousness times prior, generated only as far as they are read."""

import ast
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from heapq import heappop, heappush
from random import Random

from genesis_cluster.core.ports import Problem
from genesis_cluster.core.proposers.failures import failures_of
from genesis_cluster.core.proposers.locate import locate
from genesis_cluster.core.proposers.search.clues import Clues
from genesis_cluster.core.proposers.search.families import FAMILIES, Family
from genesis_cluster.core.proposers.search.guided import FROM_THE_DETAIL, FROM_THE_OVERVIEW
from genesis_cluster.core.proposers.search.guided.guide import Guide
from genesis_cluster.core.proposers.search.guided.study import Rewrite
from genesis_cluster.core.proposers.search.repeats import repeats
from genesis_cluster.core.proposers.search.scope import Module, Scope
from genesis_cluster.core.proposers.search.site import Change, Site, sites
from genesis_cluster.core.proposers.search.steps import Step
from genesis_cluster.core.proposers.source import Function, Sources, first_line
from genesis_cluster.core.proposers.values.observations import Observations

# The same slip, repeated in one function, against that slip made once.
_REPEATED = 0.15
_MOST_TWINS = 4
# A statement with more sites than this, such as a table, shares its suspicion among them.
_ROOMY = 40
_MOST_WATCHED = 100
# A recording in detail costs as much as dozens of trials, so it comes after edits this likely,
# and later still for each further function.
_DETAIL = 0.25
# Values that tell the failing tests apart are evidence of their own, so coverage counts for less with them.
_GUIDED_FOCUS = 0.5


@dataclass(frozen=True)
class PythonStep(Step):
    site: Site
    family: Family | None = None
    change: Change | None = None
    """These two are None for a guided edit."""


class Ranking:
    def __init__(self, problem: Problem, sources: Sources, observations: Observations, focus: float) -> None:
        self._files = problem.files
        self._sources = sources
        self._clues = Clues(problem, sources)
        self._power = problem.policy.genome.focus or 1
        self._learned = problem.policy.priors
        tilted = (
            (family, prior, prior * self._learned.get(family.__name__, 1)) for family, prior in FAMILIES
        )
        self._families = sorted(tilted, key=lambda entry: -entry[2])
        self._bound = max(1, self._families[0][2])
        self._random = Random(problem.seed)
        self._modules: dict[str, Module] = {}
        self._sites: dict[ast.stmt, list[Site]] = {}
        self._alike: dict[Scope, dict[str, list[Site]]] = {}
        self._promoted: set[ast.stmt] = set()
        self._steps: list[Step] = []
        # Each task's priority bounds those of the tasks that it adds, so steps come out in order.
        self._tasks: list[tuple[float, float, Callable[[], None]]] = []
        self._scores: dict[str, dict[int, float]] = defaultdict(dict)
        for suspect in locate(problem, sources):
            self._scores[suspect.path][suspect.line] = suspect.score
        self._failures = failures_of(problem, sources)
        self._watched = self._most_suspect_functions()
        self._guide = Guide(self._failures, observations, self._watched, self._sites_of)
        self._weigh(focus)
        for path, lines in self._scores.items():
            self._add(self._ceiling(max(lines.values())), partial(self._open_file, path))
        scores = {function: self._suspicion(module, function) for function, module in self._watched.items()}
        for rank, function in enumerate(sorted(scores, key=lambda each: -scores[each])):
            self._plan_studies(function, scores[function] ** _GUIDED_FOCUS, 1 / (1 + rank / 2))
        self._offer("supply_member", 1, self._guide.missing_members(sources, self._module), least=1)

    @property
    def suspicion(self) -> dict[tuple[str, int], float]:
        return {(path, line): score for path, lines in self._scores.items() for line, score in lines.items()}

    def step(self, rank: int) -> Step | None:
        while len(self._steps) <= rank and self._tasks:
            heappop(self._tasks)[2]()
        return self._steps[rank] if rank < len(self._steps) else None

    def throughout(self, step: Step) -> Step:
        if not isinstance(step, PythonStep):
            return step
        module = step.site.module
        holding = [s for s in module.holders if step.site.text in module.source.lines[s.lineno - 1]]
        repeated = _throughout(step, [site for s in holding for site in self._sites_of(module, s)])
        # Elsewhere, and for a guided edit, it takes whole lines that read the same.
        paths = [path for path in self._scores if path != module.source.path or not step.family]
        copies = repeats(step.edits[0], self._files, paths) if len(step.edits) == 1 else []
        return replace(repeated, edits=(*repeated.edits, *copies))

    def promote(self, step: Step) -> None:
        if not isinstance(step, PythonStep) or step.site.statement in self._promoted:
            return
        site, score = step.site, 4 / (4 + len(self._promoted))
        self._promoted.add(site.statement)
        scores = self._scores[site.source.path]
        for statement, share in ((site.statement, 1), (site.holder, 0.7)):
            if not isinstance(statement, ast.stmt) or isinstance(statement, Function | ast.ClassDef):
                continue
            if score * share > scores.get(first_line(statement), 0):
                scores[first_line(statement)] = score * share
                self._add(self._ceiling(score), partial(self._open_statement, site.module, statement))
        if site.scope.function in self._watched:
            self._plan_studies(site.scope.function, score, 2)

    def _most_suspect_functions(self) -> dict[Function, Module]:
        ran = {path for failure in self._failures for path in failure.test.coverage}
        paths = sorted(
            ran.intersection(self._scores), key=lambda path: (-max(self._scores[path].values()), path)
        )
        found = [
            (function, module)
            for module in map(self._module, paths[:_MOST_WATCHED])
            for function in module.holders
            if isinstance(function, Function) and self._suspicion(module, function)
        ]
        return dict(sorted(found, key=lambda each: -self._suspicion(each[1], each[0]))[:_MOST_WATCHED])

    def _weigh(self, focus: float) -> None:
        for path, lines in self._scores.items():
            lines.update({line: score * self._guide.relevance(path, line) for line, score in lines.items()})
        top = max((max(lines.values()) for lines in self._scores.values()), default=1)
        for lines in self._scores.values():
            lines.update({line: (score / top) ** focus for line, score in lines.items()})

    def _score(self, module: Module, statement: ast.stmt) -> float:
        return self._scores.get(module.source.path, {}).get(first_line(statement), 0)

    def _suspicion(self, module: Module, function: Function) -> float:
        inside = module.holders[function.body[-1]][2].statements
        return max((self._score(module, statement) for statement in inside), default=0)

    def _ceiling(self, score: float) -> float:
        return float(score**self._power * self._bound)

    def _add(self, priority: float, task: Callable[[], None]) -> None:
        heappush(self._tasks, (-priority, self._random.random(), task))

    def _module(self, path: str) -> Module:
        if path not in self._modules:
            source = self._sources.get(path)
            assert source
            self._modules[path] = Module(source, self._sources, self._clues)
            self._modules[path].seen_kinds = lambda function: self._guide.kinds(path, function)
        return self._modules[path]

    def _sites_of(self, module: Module, statement: ast.stmt) -> list[Site]:
        if statement not in self._sites:
            self._sites[statement] = sites(module, statement)
        return self._sites[statement]

    # Edits that the failure and the recorded values choose

    def _plan_studies(self, function: Function, score: float, share: float) -> None:
        waits_for_an_exception = any(failure.wanted for failure in self._failures)
        self._add(self._ceiling(score), partial(self._study, function, detailed=False))
        self._add(
            self._ceiling(score) * share * (1 if waits_for_an_exception else _DETAIL),
            partial(self._study, function, detailed=True),
        )

    def _study(self, function: Function, *, detailed: bool) -> None:
        if study := self._guide.study(function, partial(self._score, self._watched[function]), detailed):
            for family, prior in FROM_THE_DETAIL if detailed else FROM_THE_OVERVIEW:
                self._offer(family.__name__, prior, family(study))

    def _offer(self, kind: str, prior: float, rewrites: Iterable[Rewrite], least: float = 0) -> None:
        for site, edits, weight in rewrites:
            score = max(least, self._score(site.module, site.statement)) ** _GUIDED_FOCUS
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
        module = self._module(path)
        for statement in module.holders:
            if score := self._score(module, statement):
                self._add(self._ceiling(score), partial(self._open_statement, module, statement))

    def _open_statement(self, module: Module, statement: ast.stmt) -> None:
        places, score = self._sites_of(module, statement), self._score(module, statement)
        if len(places) > _ROOMY:
            # The rows of a table that hold a value from the failing tests keep their full score.
            constants = (site.node for site in places if isinstance(site.node, ast.Constant))
            rows = {constant.lineno for constant in constants if self._is_mentioned(constant.value)}
            self._schedule([site for site in places if site.node.lineno in rows], score, 0)
            score *= _ROOMY / len(places)
            places = [site for site in places if site.node.lineno not in rows]
        self._schedule(places, score, 0)

    def _is_mentioned(self, value: object) -> bool:
        is_word = isinstance(value, str) and any(value.lower() in failure.words for failure in self._failures)
        return is_word or value in self._clues.literals

    def _schedule(self, places: list[Site], score: float, index: int) -> None:
        if index < len(self._families):
            urgency = score**self._power * self._families[index][2]
            self._add(urgency, partial(self._apply, places, score, index))

    def _apply(self, places: list[Site], score: float, index: int) -> None:
        family, prior, tilted = self._families[index]
        for site in places:
            for change in family(site):
                if likelihood := score * prior * change.weight:
                    urgency = score**self._power * tilted * change.weight
                    self._add(urgency, partial(self._write, family, site, change, likelihood, urgency))
        self._schedule(places, score, index + 1)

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
                for other in self._sites_of(site.module, statement):
                    alike[other.text].append(other)
        return self._alike[site.scope][site.text]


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
