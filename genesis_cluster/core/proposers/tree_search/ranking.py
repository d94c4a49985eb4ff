"""Single edits in order of suspiciousness times prior."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from random import Random

from tree_sitter import Node

from genesis_cluster.core.languages.syntax import ancestors, line_of
from genesis_cluster.core.ports import Problem
from genesis_cluster.core.proposers.failures import failing_tests
from genesis_cluster.core.proposers.steps import Step
from genesis_cluster.core.proposers.tree_search import expressions, names, statements
from genesis_cluster.core.proposers.tree_search.locating import Place, failing_line, places
from genesis_cluster.core.proposers.tree_search.sites import Change, Scope, Site, encoded, sites
from genesis_cluster.internal.search_pb2 import Edit

Family = Callable[[Site], Iterable[Change]]

# Each with its prior: how often, roughly, one such edit is the real fix.
FAMILIES: list[tuple[Family, float]] = [
    (expressions.change_comparison, 0.9),
    (expressions.swap_and_or, 0.8),
    (expressions.change_range, 0.8),
    (expressions.flip_boolean, 0.7),
    (expressions.change_operator, 0.6),
    (expressions.drop_operand, 0.6),
    (expressions.change_number, 0.55),
    (expressions.shift_by_one, 0.5),
    (expressions.negate, 0.45),
    (expressions.change_assignment, 0.45),
    (expressions.swap_operands, 0.4),
    (expressions.change_string, 0.4),
    (expressions.change_members, 0.3),
    (expressions.change_case, 0.2),
    (expressions.regroup, 0.2),
    (expressions.add_term, 0.03),
    (names.change_variable, 0.6),
    (names.call_sibling, 0.6),
    (names.swap_arguments, 0.3),
    (names.unwrap, 0.3),
    (names.drop_argument, 0.25),
    (names.change_attribute, 0.2),
    (names.swap_variables, 0.2),
    (names.wrap, 0.15),
    (names.unquote, 0.8),
    (names.use_length, 0.12),
    (names.use_variable, 0.1),
    (names.use_constant, 0.04),
    (statements.use_result, 0.9),
    (statements.change_keyword, 0.35),
    (statements.remove_statement, 0.3),
    (statements.sort_first, 0.2),
    (statements.chain_conditions, 0.18),
    (statements.drop_guard, 0.15),
    (statements.swap_statements, 0.1),
    (statements.add_alternative, 0.08),
    (statements.add_condition, 0.05),
    (statements.add_statement, 0.05),
]
MOST_PLACES = 300
MOST_SPELLINGS = 200
# An edit that adds an import needs a build of its own.
_IMPORTING = 0.3
# The same slip, repeated in one function, against that slip made once.
_REPEATED = 0.15
_LITERAL = re.compile(r"""(?<![\w.:/])\d{1,9}(?![\w.:])|"[^"\\\n]{1,40}"|'[^'\\\n]{1,40}'""")


@dataclass(frozen=True)
class TreeStep(Step):
    scope: Scope
    site: Node


class TreeRanking:
    def __init__(self, problem: Problem, focus: float) -> None:
        failing = failing_tests(problem)[:5]
        said = [f"{test.message[:300]} {failing_line(test, problem)}" for test in failing]
        self._clues = frozenset(_LITERAL.findall(" ".join(said))[:12])
        tests = (problem.files[path].decode(errors="replace") for path in {t.path for t in failing if t.path})
        strings = (found[1:-1] for text in tests for found in _LITERAL.findall(text) if found[0] in "\"'")
        self._spellings = frozenset(list(strings)[:MOST_SPELLINGS])
        self._scopes: dict[Node, Scope] = {}
        found = places(problem)[:MOST_PLACES]
        scored = [(place, (place.score / found[0].score) ** focus) for place in found]
        self.suspicion = {
            (place.file.path, line): score
            for place, score in reversed(scored)
            for line in range(place.line, place.statement.end_point.row + 2)
        }
        steps = [step for place, score in scored for step in self._at(place, score)]
        steps += [repeated for step in steps if len((repeated := self._repeated(step)).edits) > 1]
        Random(problem.seed).shuffle(steps)
        self._steps = sorted(steps, key=lambda step: -step.urgency)

    def step(self, rank: int) -> Step | None:
        return self._steps[rank] if rank < len(self._steps) else None

    def promote(self, step: Step) -> None:
        """A trial here is too costly to spend on a hunch."""

    def throughout(self, step: Step) -> Step:
        if not isinstance(step, TreeStep):
            return step
        file = step.scope.file
        return self._repeated(step, replace(step.scope, root=file.root))

    def _at(self, place: Place, score: float) -> Iterator[TreeStep]:
        file = place.file
        root = (
            [*filter(file.is_function, ancestors(place.statement))][-1] if place.function else place.statement
        )
        scope = self._scopes.setdefault(root, Scope(file, root, self._clues, self._spellings))
        inner = (
            function
            for function in file.functions
            if root.start_byte <= function.node.start_byte < root.end_byte
        )
        others = {statement.node for function in inner for statement in function.statements}
        for site in sites(scope, place.statement, others):
            for family, prior in FAMILIES:
                changes = (change for change in family(site) if change.weight)
                yield from filter(None, (_step(site, family, change, score * prior) for change in changes))

    def _repeated(self, step: TreeStep, within: Scope | None = None) -> TreeStep:
        """A name or a number reads the same in too many places, so what holds it has to as well."""
        site, edit = step.site, step.edits[0]
        site = site if site.named_child_count or not site.parent else site.parent
        is_plain = len(step.edits) == 1 and site.start_byte <= edit.start <= edit.end <= site.end_byte
        twins = (within or step.scope).alike.get((site.type, site.text), ())
        shifts = [twin.start_byte - site.start_byte for twin in twins] if is_plain else []
        edits = [
            Edit(path=edit.path, start=edit.start + by, end=edit.end + by, replacement=edit.replacement)
            for by in shifts
        ]
        likelihood = step.likelihood * _REPEATED
        return replace(
            step,
            edits=tuple(edits) or step.edits,
            likelihood=likelihood,
            urgency=likelihood,
            summary=f"{step.summary}, and its repeats",
        )


def _step(site: Site, family: Family, change: Change, share: float) -> TreeStep | None:
    node, file = change.node or site.node, site.scope.file
    old, new = node.text or b"", encoded(change.text)
    if old == new:
        return None
    # Only what differs is replaced, so that other edits of the same statement can be joined to this one.
    head = _alike_for(old, new) if b"\n" in old else 0
    tail = _alike_for(old[head:][::-1], new[head:][::-1]) if b"\n" in old else 0
    edits = [
        Edit(
            path=file.path,
            start=node.start_byte + head,
            end=node.end_byte - tail,
            replacement=new[head : len(new) - tail],
        )
    ]
    likelihood = share * change.weight
    if change.package and f'"{change.package}"'.encode() not in file.content:
        edits.append(_import(site.scope, change.package))
        likelihood *= _IMPORTING
    summary = f"{family.__name__.replace('_', ' ')} at {file.path}:{line_of(node)}"
    return TreeStep(
        tuple(edits), likelihood, likelihood, summary, family.__name__, site.scope.root, site.scope, site.node
    )


def _alike_for(first: bytes, second: bytes) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((at for at, (a, b) in pairs if a != b), min(len(first), len(second)))


def _import(scope: Scope, package: str) -> Edit:
    file = scope.file
    clause = next((node for node in file.root.named_children if node.type == "package_clause"), file.root)
    text = f'{2 * scope.newline}import "{package}"'
    return Edit(path=file.path, start=clause.end_byte, end=clause.end_byte, replacement=text.encode())
