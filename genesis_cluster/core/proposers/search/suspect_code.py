"""The suspect statements of one ranking, with their scores, their sites and what was recorded in them."""

import ast
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain

from genesis_cluster.core.ports import Problem
from genesis_cluster.core.proposers.failures import failures_of
from genesis_cluster.core.proposers.locate import locate
from genesis_cluster.core.proposers.search.clues import Clues
from genesis_cluster.core.proposers.search.guided.guide import Guide
from genesis_cluster.core.proposers.search.scope import Module
from genesis_cluster.core.proposers.search.site import Site, sites
from genesis_cluster.core.proposers.source import Function, Sources, first_line
from genesis_cluster.core.proposers.values.observations import Observations

_MOST_WATCHED = 80


class SuspectCode:
    def __init__(self, problem: Problem, sources: Sources, observations: Observations, focus: float) -> None:
        self.sources = sources
        self.failures = failures_of(problem, sources)
        self.scores: dict[str, dict[int, float]] = defaultdict(dict)
        """From 0 to 1, by path and line."""
        self._clues = Clues(problem, sources)
        self._passing: dict[tuple[str, int], int] = {}
        self._modules: dict[str, Module] = {}
        self._sites: dict[ast.stmt, list[Site]] = {}
        for suspect in locate(problem, sources):
            self.scores[suspect.path][suspect.line] = suspect.score
            self._passing[suspect.path, suspect.line] = suspect.passing
        self.watched = self._most_suspect_functions()
        self.guide = Guide(self.failures, observations, self.watched, self.sites)
        self._weigh(focus)

    def score(self, module: Module, statement: ast.stmt) -> float:
        return self.scores.get(module.source.path, {}).get(first_line(statement), 0)

    def best_score(self, module: Module, function: Function) -> float:
        inside = module.holders[function.body[-1]][2].statements
        return max((self.score(module, statement) for statement in inside), default=0)

    def passing(self, module: Module, statement: ast.stmt) -> int:
        return self._passing.get((module.source.path, first_line(statement)), 0)

    def raise_score(self, module: Module, statement: ast.stmt, score: float) -> bool:
        """False if it has as much already."""
        if score <= self.score(module, statement):
            return False
        self.scores[module.source.path][first_line(statement)] = score
        return True

    def module(self, path: str) -> Module:
        if path not in self._modules:
            source = self.sources.get(path)
            assert source
            self._modules[path] = Module(source, self.sources, self._clues)
            self._modules[path].seen_kinds = lambda function: self.guide.kinds(path, function)
        return self._modules[path]

    def sites(self, module: Module, statement: ast.stmt) -> list[Site]:
        if statement not in self._sites:
            self._sites[statement] = sites(module, statement)
        return self._sites[statement]

    def defined(self, name: str) -> Iterator[tuple[Module, ast.stmt]]:
        sources = chain(*(self.sources.mentioning(f"{word} {name}") for word in ("class", "def")))
        paths = dict.fromkeys(source.path for source in sources if source.path not in self._clues.frozen)
        for module in map(self.module, paths):
            yield from ((module, each) for each in module.holders if getattr(each, "name", "") == name)

    def is_mentioned(self, value: object) -> bool:
        """By the failing tests."""
        is_word = isinstance(value, str) and any(value.lower() in failure.words for failure in self.failures)
        return is_word or value in self._clues.literals

    def _most_suspect_functions(self) -> dict[Function, Module]:
        ran = {path for failure in self.failures for path in failure.test.coverage}.intersection(self.scores)
        paths = sorted(ran, key=lambda path: (-max(self.scores[path].values()), path))[:_MOST_WATCHED]
        found = [
            (score, function, module)
            for module in map(self.module, paths)
            for function in module.holders
            if isinstance(function, Function) and (score := self.best_score(module, function))
        ]
        found.sort(key=lambda each: -each[0])
        return {function: module for _, function, module in found[:_MOST_WATCHED]}

    def _weigh(self, focus: float) -> None:
        for path, lines in self.scores.items():
            lines.update({line: score * self.guide.relevance(path, line) for line, score in lines.items()})
        top = max((max(lines.values()) for lines in self.scores.values()), default=1)
        for lines in self.scores.values():
            lines.update({line: (score / top) ** focus for line, score in lines.items()})
