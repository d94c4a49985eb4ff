"""Where the schemas match the suspect code, and how promising each match is."""

import ast
import logging
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice, product

from genesis_cluster.core.ports import Problem
from genesis_cluster.core.proposers.locate import locate
from genesis_cluster.core.proposers.schemas.imports import aliases_of
from genesis_cluster.core.proposers.schemas.matches import Match, matches
from genesis_cluster.core.proposers.schemas.pattern import Pattern, words
from genesis_cluster.core.proposers.schemas.referents import Referent, referent_of
from genesis_cluster.core.proposers.search.clues import Clues
from genesis_cluster.core.proposers.search.scope import Module
from genesis_cluster.core.proposers.search.site import Site, sites
from genesis_cluster.core.proposers.source import Sources, first_line
from genesis_cluster.v1.dream_pb2 import Schema, Stage

log = logging.getLogger(__name__)

MOST_CANDIDATES = 48
MOST_SUSPECTS = 200
# A rule that matches anything is tried on the likeliest statements only.
MOST_SUSPECTS_FOR_BARE = 12
MOST_FILES_SWEPT = 200


@dataclass(frozen=True)
class Offer:
    schema: Schema
    matches: Sequence[Match]
    fit: float
    """How suspect the code is, and how like the original."""

    @property
    def promise(self) -> float:
        patterns = [match.pattern for match in self.matches]
        specificity = max(1 if each.needs else 0.25 if each.bare else 0.5 for each in patterns)
        return (
            self.fit
            * specificity
            * self.schema.confidence
            * (self.schema.passed + 2)
            / (self.schema.tried + 2)
        )

    @property
    def commonplace(self) -> bool:
        return self.schema.stage != Stage.STAGE_PROMOTED and all(m.pattern.slight for m in self.matches)


class Matcher:
    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._sources = Sources(problem.files)
        self._clues = Clues(problem, self._sources)
        self._modules: dict[str, Module] = {}

    def offers(self, schemas: Iterable[Schema]) -> list[Offer]:
        """The most promising first."""
        found: list[Offer] = []
        for schema in schemas:
            try:
                found += list(self._offers_of(schema))
            except Exception:
                # A peer may send rules that no fix would give, and they must not stop the others.
                if not schema.origin:
                    raise
                log.exception("schema %s from peer %s could not be matched", schema.id, schema.origin)
        return sorted(found, key=lambda offer: -offer.promise)[:MOST_CANDIDATES]

    @property
    def likeliest_file(self) -> str:
        return next((places[0].source.path for _, _, places in self._suspects), "")

    def _offers_of(self, schema: Schema) -> Iterator[Offer]:
        patterns = [Pattern.of(rule) for rule in schema.rules]
        # An error that names what the rule takes away says that all its uses are wrong, tested or not.
        if any((pattern.needs - set(words(pattern.after))) & self._complaints for pattern in patterns):
            yield from self._sweeps(schema, patterns)
        by_rule = []
        for rule, pattern in zip(schema.rules, patterns, strict=True):
            suspects = self._suspects[: MOST_SUSPECTS_FOR_BARE if pattern.bare else None]
            found = [
                Offer(schema, [match], score * match.weight)
                for score, vocabulary, places in suspects
                if len(rule.before.splitlines()) > 1 or pattern.needs <= vocabulary
                for site in places
                if pattern.bare or type(site.node) is _root_type(pattern)
                for match in matches(rule, pattern, site)
            ]
            by_rule.append(sorted(found, key=lambda offer: -offer.fit)[:MOST_CANDIDATES])
        # Where all of a fix's rules match, they likely belong together.
        together = len(by_rule) > 1 and all(by_rule)
        for offers in by_rule:
            yield from (replace(offer, fit=offer.fit / 4) if together else offer for offer in offers)
            yield from _repeats(offers)
        if together:
            for parts in islice(product(*(offers[:3] for offers in by_rule)), 16):
                fit = math.prod(part.fit for part in parts) ** (1 / len(parts))
                yield Offer(schema, [part.matches[0] for part in parts], fit)

    def _sweeps(self, schema: Schema, patterns: Sequence[Pattern]) -> Iterator[Offer]:
        """Every use at once: of the module that the error names, or of what the suspect code calls."""
        uses: dict[Referent, list[list[Match]]] = defaultdict(list)
        for choices in self._everywhere(schema, patterns):
            uses[referent_of(choices[0].site)].append(choices)
        suspected = {site.node for _, _, places in self._suspects[:MOST_SUSPECTS_FOR_BARE] for site in places}
        named = [group for referent, group in uses.items() if referent.module in self._complaints]
        groups = named or [
            group for group in uses.values() if any(each[0].site.node in suspected for each in group)
        ]
        together = [choices for group in groups for choices in group]
        for fit, group in [
            *((3, group) for group in groups),
            *([(1.2, together)] if len(groups) > 1 else []),
        ]:
            # The nth sweep fills each free hole with its nth choice.
            for rank in range(max(map(len, group))):
                chosen = [choices[rank if rank < len(choices) else 0] for choices in group]
                yield Offer(schema, chosen, fit * max(match.weight for match in chosen) * 0.9**rank)

    def _everywhere(self, schema: Schema, patterns: Sequence[Pattern]) -> Iterator[list[Match]]:
        """For each site in the project that matches, its matches."""
        frozen, seen = set(self._problem.acceptance.frozen_paths), set[ast.AST]()
        for rule, pattern in zip(schema.rules, patterns, strict=True):
            mentioning = (
                self._sources.mentioning(max(sorted(pattern.needs), key=len)) if pattern.needs else ()
            )
            for source in islice((each for each in mentioning if each.path not in frozen), MOST_FILES_SWEPT):
                module = self._module(source.path)
                for site in (site for statement in module.holders for site in sites(module, statement)):
                    fits = type(site.node) is _root_type(pattern) and site.node not in seen
                    if fits and (found := list(matches(rule, pattern, site))):
                        seen.add(site.node)
                        yield found

    @cached_property
    def _complaints(self) -> set[str]:
        errors = re.findall(
            r"(?m)(?:Attribute|Import|Name|Type|ModuleNotFound)Error\b.*|Deprecat.*", self._clues.text
        )
        return set(re.findall(r"\w+", " ".join(errors)))

    @cached_property
    def _suspects(self) -> list[tuple[float, set[str], list[Site]]]:
        """For each suspect statement: its score, its words and its sites."""
        found = []
        suspects = locate(self._problem, self._sources)
        starts: dict[str, dict[int, list[ast.stmt]]] = {}
        for suspect in suspects:
            module = self._module(suspect.path)
            if suspect.path not in starts:
                starts[suspect.path] = defaultdict(list)
                for statement in module.holders:
                    starts[suspect.path][first_line(statement)].append(statement)
            for statement in starts[suspect.path].get(suspect.line, ()):
                if places := sites(module, statement):
                    score = (suspect.score / suspects[0].score) ** 2
                    vocabulary = {*re.findall(r"\w+", places[0].text), *aliases_of(module.source)}
                    found.append((score, vocabulary, places))
            if len(found) >= MOST_SUSPECTS:
                break
        return found

    def _module(self, path: str) -> Module:
        if path not in self._modules:
            source = self._sources.get(path)
            assert source
            self._modules[path] = Module(source, self._sources, self._clues)
        return self._modules[path]


def _repeats(offers: Sequence[Offer]) -> Iterator[Offer]:
    """The same slip at every suspect place that matches."""
    best = {offer.matches[0].site.node: offer for offer in reversed(offers)}
    if len(best) > 1 and offers[0].matches[0].pattern.needs:
        yield Offer(offers[0].schema, [offer.matches[0] for offer in best.values()], 0.35 * offers[0].fit)


def _root_type(pattern: Pattern) -> type[ast.AST]:
    return type(pattern.before[0] if isinstance(pattern.before, list) else pattern.before)
