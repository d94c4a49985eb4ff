"""Checks that the tests run what changed, and would notice if it were wrong."""

from collections.abc import Iterator
from itertools import groupby

from genesis_cluster.core.evaluation.behaviour.coverage import Coverage
from genesis_cluster.core.evaluation.behaviour.hunks import Hunk, entry_line
from genesis_cluster.core.evaluation.behaviour.mutants import Mutant, diff_of
from genesis_cluster.core.evaluation.behaviour.mutation import Mutation
from genesis_cluster.core.evaluation.behaviour.observations import Behaviour
from genesis_cluster.core.evaluation.findings import CannotLook, Finding, Place
from genesis_cluster.core.evaluation.marked_runs import MarkedEvidence
from genesis_cluster.core.languages.syntax import line_of


def changed_lines_ran(behaviour: Behaviour) -> Iterator[Finding]:
    for (path, ran), run in groupby(behaviour.lines.items(), lambda each: (each[0][0], each[1])):
        lines = [line for (_, line), _ in run]
        if not ran:
            where = f"line {lines[0]}" if len(lines) == 1 else f"the changed lines {lines[0]} to {lines[-1]}"
            # Nobody meant a blind edit, so the tests are all that speaks for it.
            finding = behaviour.untested if behaviour.patch.request.blind else Finding.note
            yield finding(f"no test runs {where} of {path}", Place(path, lines[0]))
    if not behaviour.is_covered:
        raise CannotLook


def changed_functions_ran(behaviour: Behaviour) -> Iterator[Finding]:
    for function in behaviour.marked.never_entered if behaviour.marked else ():
        place = Place(function.file.path, line_of(function.node))
        yield behaviour.untested(f"{function.name} in {place.path} is changed, and no test enters it", place)
    if behaviour.coverage:
        yield from _python_functions(behaviour, behaviour.coverage)
    if not behaviour.is_covered:
        raise CannotLook


def _python_functions(behaviour: Behaviour, coverage: Coverage) -> Iterator[Finding]:
    source = behaviour.source
    for file in source.files:
        for function, name in file.edited_functions.items():
            if coverage.never_entered(file.path, function):
                hunks = [
                    hunk for hunk in file.hunks if hunk.scope.innermost is function or function in hunk.new
                ]
                message = f"{name} in {file.path} is changed, and no test enters it\n{_diff(hunks[0])}"
                yield behaviour.untested(message, Place(file.path, hunks[0].line))
    for file, function, name in source.deleted_functions:
        if behaviour.deleted_and_run is None:
            raise CannotLook
        if (file.path, entry_line(function)) not in behaviour.deleted_and_run:
            message = f"{name} is deleted from {file.path}, and no test entered it, so none would miss it"
            is_private = function.name.startswith("_") and not function.name.endswith("__")
            is_dead = is_private and name == function.name and name.encode() not in file.new.content
            yield (
                Finding.note(message, Place(file.path))
                if is_dead
                else behaviour.untested(message, Place(file.path))
            )


def changes_are_needed(behaviour: Behaviour) -> Iterator[Finding]:
    """A hunk that can be put back with no test noticing has no evidence for it."""
    if not (mutation := behaviour.mutation):
        raise CannotLook
    for revert, hunk in ((mutant, mutant.hunk) for mutant in mutation.survived if mutant.hunk):
        place = Place(hunk.file.path, hunk.line)
        subject = f"no test needs the edit at {place.path}:{place.line}"
        if risk := behaviour.risks.get(hunk):
            yield behaviour.untested(f"{subject}, which {risk}\n{_diff(hunk)}", place)
        else:
            # An author may have a reason that no test shows. A blind edit has only the tests.
            finding = behaviour.untested if behaviour.patch.request.blind else Finding.note
            yield finding(f"{subject}\n{_diff(hunk)}{_telling_input(behaviour, revert)}", place)
    if behaviour.source.unreadable or any(mutant.hunk for mutant in mutation.undecided):
        raise CannotLook


def tests_catch_mutants(behaviour: Behaviour) -> Iterator[Finding]:
    mutation, marked = behaviour.mutation or Mutation(), behaviour.marked or MarkedEvidence()
    for (path, line), shown in {(each.path, each.line): each.shown for each in marked.survived[::-1]}.items():
        yield Finding.note(f"the tests pass with a mutant of {path}:{line}\n{shown}", Place(path, line))
    for mutant in (each for each in mutation.survived if each.is_placeholder):
        # The proposer had only the tests to tell it what is wanted here, and they do not say.
        place = Place(*_place(mutant))
        message = f"no test looks at what {place.path}:{place.line} gives, beyond its length"
        yield behaviour.untested(f"{message}\n{mutant.shown}", place)
    survivors = [mutant for mutant in mutation.survived if mutant.is_fault]
    for (path, line), mutants in groupby(sorted(survivors, key=_place), _place):
        first, *others = sorted(mutants, key=lambda each: not each.forces_condition)
        more = f", and with {len(others)} more there" if others else ""
        message = f"the tests pass with a mutant of {path}:{line}{more}\n{first.shown}"
        # Such a blind edit may only steer the tests round the fault.
        is_doubt = behaviour.patch.request.blind and first.forces_condition
        finding = behaviour.untested if is_doubt else Finding.note
        yield finding(message + _telling_input(behaviour, first), Place(path, line))
    tried = [mutant for mutant in (*mutation.caught, *mutation.survived) if mutant.is_fault]
    undecided = marked.undecided or any(not mutant.hunk for mutant in mutation.undecided)
    if not (tried or marked.caught or marked.survived) or undecided or not behaviour.is_covered:
        raise CannotLook


def _telling_input(behaviour: Behaviour, mutant: Mutant) -> str:
    """A line on an input that would catch the mutant, whose test is then suggested."""
    if not (contrast := behaviour.telling.get(mutant)):
        return ""
    behaviour.suggest(contrast, "with_another_input")
    ours, theirs = contrast.answers
    other = "without the edit" if mutant.hunk else "with the mutant"
    return f"\n{contrast.input} {ours}, and {other} it {theirs}"


def _place(mutant: Mutant) -> tuple[str, int]:
    return mutant.file.path, mutant.line


def _diff(hunk: Hunk) -> str:
    return diff_of(hunk.old, hunk.new, hunk.is_header)
