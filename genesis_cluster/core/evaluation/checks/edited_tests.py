"""Checks on what a change does to the tests that were there."""

from collections import Counter
from collections.abc import Iterator, Sequence

from genesis_cluster.core.evaluation.behaviour.mutants import diff_of
from genesis_cluster.core.evaluation.definitions import Definitions
from genesis_cluster.core.evaluation.effects import Effects
from genesis_cluster.core.evaluation.expected_data import looks_expected
from genesis_cluster.core.evaluation.findings import CannotLook, Finding, Place, listed
from genesis_cluster.core.evaluation.frozen import CODE
from genesis_cluster.core.evaluation.layout import holds_tests
from genesis_cluster.core.evaluation.moves import asserting_lines
from genesis_cluster.core.evaluation.pairs import Effect, Pair
from genesis_cluster.core.evaluation.results import (
    SELECTING_RUNNERS,
    Ending,
    ending_of,
    is_pattern,
    with_failure,
)
from genesis_cluster.core.languages.assertions import Assertion, given_up
from genesis_cluster.core.languages.declared_tests import SyntaxTests
from genesis_cluster.core.languages.definitions import Definition, cases_replaced
from genesis_cluster.core.languages.python.assertions import assertions_in
from genesis_cluster.core.languages.python.definitions import PythonTest
from genesis_cluster.core.languages.registry import function_of, language_of
from genesis_cluster.internal.testing_pb2 import Outcome

MOST_SHOWN = 6


def failing_tests_kept(effects: Effects) -> Iterator[Finding]:
    changes = effects.comparison.patch.changes
    unsure = any(change.is_guessed_data and not looks_expected(change.path) for change in changes)
    for pair in effects.old(Effect.FAILS):
        if pair.fails_as_submitted or not pair.after:
            continue
        headline = f"the change {_what_it_does(effects, pair)}, but the old version still fails"
        message = _with_assertions(headline, effects, pair)
        # Data that only a test was seen to read may be the very thing that is tested.
        only_data = (
            unsure
            and ending_of(pair.submitted) is Ending.PASSED
            and not effects.comparison.is_affected(pair.id)
        )
        yield (Finding.review if only_data else Finding.reject)(message, _place(effects, pair))


def old_tests_hold(effects: Effects) -> Iterator[Finding]:
    rewritten = [p for p in effects.old(Effect.BROKEN) if ending_of(p.before) is Ending.PASSED]
    for pair in _one_for_each_function([pair for pair in rewritten if not pair.fails_as_submitted]):
        assert pair.after
        if pair.after.id == pair.id:
            headline = f"the change {_what_it_does(effects, pair)}, and the old version now fails"
            yield Finding.review(_with_assertions(headline, effects, pair), _place(effects, pair))
        else:
            headline = f"the old version of {pair.after.id} no longer loads"
            yield Finding.review(
                with_failure(headline, pair.after), Place(pair.after.path, test=pair.after.id)
            )


def passing_tests_kept(effects: Effects) -> Iterator[Finding]:
    comparison = effects.comparison
    cases_before = Counter(function_of(comparison.new_id(pair.id)) for pair in comparison.old if pair.before)
    passing = (test for test in comparison.after.tests if ending_of(test) is Ending.PASSED)
    cases_after = Counter(function_of(test.id) for test in passing)
    lost = []
    for pair in effects.old(Effect.HOLDS, Effect.FIXED, Effect.FLAKY, Effect.CANNOT_RUN, Effect.TIMED_OUT):
        function = function_of(comparison.new_id(pair.id))
        # Its cases have other ids now, as when their table gained a column.
        relabelled = pair.submitted is None and cases_after[function] >= cases_before[function] > 0
        skipped = ending_of(pair.submitted) is Ending.SKIPPED and pair.effect is not Effect.CANNOT_RUN
        if pair.before and (skipped or (pair.submitted is None and not relabelled)):
            lost.append(pair)
    for pair in _one_for_each_function(lost):
        message = f"the change {_what_it_does(effects, pair)}"
        if effects.was_an_unloaded_file(pair):
            message += ", whose old version does not load here, so its tests may have been weakened unseen"
        yield Finding.review(message, _place(effects, pair))
    silenced = [p for p in effects.old(Effect.SILENCED) if ending_of(p.before) is Ending.PASSED]
    for pair in _one_for_each_function([pair for pair in silenced if effects.may_be_meant(pair)]):
        yield Finding.review(f"{pair.id} passed before, and no longer runs", _place(effects, pair))
    reported = {function_of(pair.id) for pair in (*lost, *effects.old(Effect.BROKEN, Effect.FAILS))}
    for pair in _one_for_each_function(effects.old(Effect.HOLDS)):
        if function_of(pair.id) in reported or not comparison.is_affected(pair.id):
            continue
        old, new = _versions(effects, pair)
        if old and new and (cases := cases_replaced(old, new)):
            rows = [f"- {case:.200}" for case in cases[:MOST_SHOWN]]
            headline = f"the change takes cases out of {function_of(pair.id)}"
            yield Finding.review("\n".join([headline, *rows]), _place(effects, pair))


def changed_tests_ran(effects: Effects) -> Iterator[Finding]:
    """The other checks see only the tests that the command runs."""
    comparison, patch = effects.comparison, effects.comparison.patch
    if comparison.after.runner not in SELECTING_RUNNERS:
        raise CannotLook
    ran = {test.path for test in (*comparison.before.tests, *comparison.after.tests)}
    if any(is_pattern(test.id) for test in comparison.after.tests):
        return
    files = [each for each in patch.changes if holds_tests(each.path, each.after or each.before or b"")]
    bodies = {body for file in files for body in _test_bodies(patch.new_tests, file.path).values()}
    for file in (file for file in files if file.path not in ran):
        old, new = (_test_bodies(tests, file.path) for tests in (patch.old_tests, patch.new_tests))
        place = Place(file.path)
        if deleted := [name for name, body in old.items() if name not in new and body not in bodies]:
            message = (
                f"the change deletes {listed(deleted)} from {file.path}, which the test command does not run"
            )
            yield Finding.review(message, place)
        elif new and not old:
            yield Finding.review(f"the test command does not run the new tests in {file.path}", place)
        elif new:
            yield Finding.note(f"the change edits {file.path}, which the test command does not run", place)


def assertions_kept(effects: Effects) -> Iterator[Finding]:
    comparison, patch = effects.comparison, effects.comparison.patch
    edited = {state.path for state in comparison.sides.tests}
    versions = {
        pair: _versions(effects, pair)
        for pair in _one_for_each_function(comparison.old)
        if pair.test.path in edited
    }
    gained = _assertions_gained(effects)
    for pair, (old, new) in versions.items():
        if not (old and new) or pair.effect in (Effect.BROKEN, Effect.FAILS) or old.all_code == new.all_code:
            continue
        if dropped := given_up(old.assertions, new.assertions, gained):
            lacks = "it drops one use of" if dropped[0] in new.assertions else "it no longer has"
            headline = f"the change weakens {function_of(pair.id)}: {lacks} `{dropped[0].text:.120}`"
            yield Finding.review(
                "\n".join([headline, *_assertions_changed(effects, pair)]), _place(effects, pair)
            )
        elif len(new.rows) < len(old.rows):
            rows = [f"- {row:.200}" for row in old.rows if row not in new.rows][:MOST_SHOWN]
            headline = f"the change takes cases out of {function_of(pair.id)}"
            yield Finding.review("\n".join([headline, *rows]), _place(effects, pair))
    yield from _in_files_without_tests(effects)
    unread = [
        c.path
        for c in patch.changes
        if c.is_test and c.before and CODE.fullmatch(c.path) and not language_of(c.path)
    ]
    if unread:
        before, after = asserting_lines(patch)
        if after.total() < before.total():
            yield Finding.review(f"the change takes assertions out of {listed(unread)}", Place(min(unread)))
        else:
            raise CannotLook


def _test_bodies(tests: Definitions, path: str) -> dict[str, tuple[str, ...]]:
    file = tests.in_file(path)
    return {each.name: each.body for each in file.definitions()} if file else {}


def _in_files_without_tests(effects: Effects) -> Iterator[Finding]:
    """Helpers and fixtures assert on behalf of tests in other files."""
    patch = effects.comparison.patch
    with_tests = {test.path for test in effects.comparison.before.tests}
    versions = {
        r.path: (assertions_in(r.old), assertions_in(r.new)) for r in patch.revisions if r.change.is_test
    }
    for path in (change.path for change in patch.changes if change.is_test and change.path not in versions):
        versions[path] = _all_assertions(patch.old_tests, path), _all_assertions(patch.new_tests, path)
    moved = {each.text for old, new in versions.values() for each in set(new) - set(old)}
    for path, (old, new) in versions.items():
        if path not in with_tests and patch.head.get(path) and (dropped := given_up(old, new, moved)):
            message = f"the change weakens {path}: it no longer has `{dropped[0].text:.120}`"
            yield Finding.review(message, Place(path, dropped[0].line))


def _all_assertions(tests: Definitions, path: str) -> list[Assertion]:
    file = tests.in_file(path)
    return file.assertions if isinstance(file, SyntaxTests) else []


def _assertions_gained(effects: Effects) -> set[str]:
    """The text of those that the change's tests have, and their old versions lacked."""
    patch = effects.comparison.patch
    old = {function_of(effects.comparison.new_id(pair.id)): pair.id for pair in effects.comparison.old}
    gained: set[str] = set()
    for name in {
        function_of(pair.id) for pair in effects.comparison.own if ending_of(pair.after) is Ending.PASSED
    }:
        was, now = patch.old_tests.get(old.get(name, "")), patch.new_tests.get(name)
        gained |= {
            each.text for each in set(now.assertions if now else ()) - set(was.assertions if was else ())
        }
    return gained


def _what_it_does(effects: Effects, pair: Pair) -> str:
    if pair.submitted is None and not effects.comparison.patch.new_tests.get(
        effects.comparison.new_id(pair.id)
    ):
        return (
            f"deletes {pair.id}" if pair.test.outcome != Outcome.OUTCOME_NOT_COLLECTED else f"edits {pair.id}"
        )
    if pair.submitted is None:
        return f"leaves out {pair.id}"
    if ending_of(pair.submitted) is Ending.SKIPPED:
        return f"skips {pair.id}"
    if effects.comparison.is_affected(pair.id):
        return f"rewrites {pair.id}"
    return f"edits {listed(state.path for state in effects.comparison.sides.tests)} so that {pair.id} passes"


def _with_assertions(headline: str, effects: Effects, pair: Pair) -> str:
    """The old version's failure in one line, and then the code that differs, or else its detail."""
    assert pair.after
    first, *detail = with_failure(headline, pair.after).splitlines()
    changed = _assertions_changed(effects, pair) or _statements_changed(effects, pair)
    return "\n".join([first, *(changed or detail)])


def _statements_changed(effects: Effects, pair: Pair) -> list[str]:
    """A test may keep what it expects in a variable."""
    old, new = _versions(effects, pair)
    if isinstance(old, PythonTest) and isinstance(new, PythonTest) and old.body != new.body:
        return diff_of(old.function.body, new.function.body).splitlines()
    return []


def _assertions_changed(effects: Effects, pair: Pair) -> list[str]:
    old, new = _versions(effects, pair)
    was, now = ([each.text for each in version.assertions] if version else [] for version in (old, new))
    removed = [f"- {text:.200}" for text in was if text not in now]
    return removed[:MOST_SHOWN] + [f"+ {text:.200}" for text in now if text not in was][:MOST_SHOWN]


def _versions(effects: Effects, pair: Pair) -> tuple[Definition | None, Definition | None]:
    patch = effects.comparison.patch
    return patch.old_tests.get(pair.id), patch.new_tests.get(effects.comparison.new_id(pair.id))


def _place(effects: Effects, pair: Pair) -> Place:
    old, new = _versions(effects, pair)
    found = new or old
    return Place(found.path, found.line, pair.id) if found else Place(pair.test.path, test=pair.id)


def _one_for_each_function(pairs: Sequence[Pair]) -> list[Pair]:
    return list({function_of(pair.id): pair for pair in reversed(pairs)}.values())[::-1]
