"""Single edits in order of suspiciousness times prior, generated only as far as they are read."""

import ast
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from heapq import heappop, heappush
from random import Random

from genesis_cluster.internal.search_pb2 import Edit
from genesis_cluster.ports import Problem
from genesis_cluster.proposers.locate import locate
from genesis_cluster.proposers.search.clues import Clues
from genesis_cluster.proposers.search.families import FAMILIES, Family
from genesis_cluster.proposers.search.scope import Module, Scope
from genesis_cluster.proposers.search.site import Change, Site, sites
from genesis_cluster.proposers.source import Sources, first_line

# The same slip, repeated in one function, against that slip made once.
_REPEATED = 0.15
_MOST_TWINS = 4
# A statement with more sites than this, such as a table, shares its suspicion among them.
_ROOMY = 40


@dataclass(frozen=True)
class Step:
    edits: tuple[Edit, ...]
    likelihood: float
    summary: str
    site: Site
    change: Change


class Ranking:
    def __init__(self, problem: Problem, sources: Sources) -> None:
        self._sources = sources
        self._clues = Clues(problem, sources)
        self._random = Random(problem.seed)
        self._sites: dict[ast.stmt, list[Site]] = {}
        self._alike: dict[Scope, dict[str, list[Site]]] = {}
        self._steps: list[Step] = []
        # Each task's priority bounds those of the tasks that it adds, so steps come out in order.
        self._tasks: list[tuple[float, float, Callable[[], None]]] = []
        scores: dict[str, dict[int, float]] = defaultdict(dict)
        suspects = locate(problem, sources)
        for suspect in suspects:
            scores[suspect.path][suspect.line] = (suspect.score / suspects[0].score) ** 2
        for path, lines in scores.items():
            self._add(max(lines.values()), partial(self._open_file, path, lines))

    def step(self, rank: int) -> Step | None:
        while len(self._steps) <= rank and self._tasks:
            heappop(self._tasks)[2]()
        return self._steps[rank] if rank < len(self._steps) else None

    def repeats(self, step: Step) -> Iterator[Edit]:
        """The step's edit at the other places in its file that read the same."""
        module = step.site.module
        for statement in module.holders:
            if step.site.text in module.source.lines[statement.lineno - 1]:
                yield from _repeated(step.site, step.change, self._sites_of(module, statement))

    def _add(self, priority: float, task: Callable[[], None]) -> None:
        heappush(self._tasks, (-priority, self._random.random(), task))

    def _sites_of(self, module: Module, statement: ast.stmt) -> list[Site]:
        if statement not in self._sites:
            self._sites[statement] = sites(module, statement)
        return self._sites[statement]

    def _open_file(self, path: str, scores: dict[int, float]) -> None:
        source = self._sources.get(path)
        assert source
        module = Module(source, self._sources, self._clues)
        for statement in module.holders:
            if score := scores.get(first_line(statement)):
                self._add(score, partial(self._open_statement, module, statement, score))

    def _open_statement(self, module: Module, statement: ast.stmt, score: float) -> None:
        places = self._sites_of(module, statement)
        score *= (_ROOMY / max(_ROOMY, len(places))) ** 0.5
        for family, prior in FAMILIES:
            self._add(score * prior, partial(self._apply, family, places, score * prior))

    def _apply(self, family: Family, places: list[Site], bound: float) -> None:
        for site in places:
            for change in family(site):
                if likelihood := bound * change.weight:
                    self._add(likelihood, partial(self._write, family, site, change, likelihood))

    def _write(self, family: Family, site: Site, change: Change, likelihood: float) -> None:
        if not (edit := site.edit(change)):
            return
        summary = f"{family.__name__.replace('_', ' ')} at {site.source.path}:{site.node.lineno}"
        self._steps.append(Step((edit,), likelihood, summary, site, change))
        twins = self._twins(site)
        if 1 < len(twins) <= _MOST_TWINS and (more := list(_repeated(site, change, twins))):
            step = Step((edit, *more), likelihood * _REPEATED, f"{summary} and its repeats", site, change)
            self._add(step.likelihood, partial(self._steps.append, step))

    def _twins(self, site: Site) -> list[Site]:
        if not site.scope.function or isinstance(site.node, ast.stmt | ast.Name):
            return []
        if site.scope not in self._alike:
            alike = self._alike[site.scope] = defaultdict(list)
            for statement in site.scope.statements:
                for other in self._sites_of(site.module, statement):
                    alike[other.text].append(other)
        return self._alike[site.scope][site.text]


def _repeated(site: Site, change: Change, others: list[Site]) -> Iterator[Edit]:
    start, end = change.span or site.span
    if isinstance(site.node, ast.stmt) or start < site.span[0] or end > site.span[1]:
        return
    for other in others:
        if other.text == site.text and other.span != site.span and other.is_value == site.is_value:
            shift = other.span[0] - site.span[0]
            if edit := other.edit(change._replace(span=change.span and (start + shift, end + shift))):
                yield edit
