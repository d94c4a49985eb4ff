"""Whether the failing tests have anything to do with a goal in words. They may just be broken anyway."""

import re
from collections.abc import Collection, Iterable, Mapping

from genesis_cluster.internal.testing_pb2 import Baseline, TestResult

_ASKS_FOR_MORE = re.compile(
    r"(?is)\W*(?:(?:please|(?:can|could) you|(?:i|we)(?: would|'d)? (?:want|need|like)(?: you)? to),? )*"
    r"(?:add|implement|create|build|introduce|support|write|allow|enable|offer|provide|expose|rename"
    r"|replace|refactor|migrate|document|feat(?:ure)?|new|(?:i|we)(?: would|'d)? (?:want|need|like))\b(.*)"
)
# What is asked for comes before the first of these; where it goes comes after.
_QUALIFIER = re.compile(r"(?i)[(,;:\n]|\.\s|\b(?:to|in|into|on|at|of|that|which|when|with|from|so|by|as)\b")
_WORD = re.compile(r"[A-Z]{3,}(?![a-z])|[A-Z][a-z]{2,}|[a-z]{3,}")
_STEM_LETTERS = 5
_CODE = re.compile(r".*\.(py|[cm]?[jt]sx?|go|rs|java|rb|c|cpp)")
_DEFINITION = re.compile(r"\b(?:def|class|function|func|fn) +(\w+)")
# They say nothing of what a goal is about.
_EMPTY_WORDS = """
    the and for that with new from into when which this all any are not but its has does should must please
    option flag function method class feature support missing parameter argument way code suite project
    fix repair mend make bug test fail failure pass green break broke broken error wrong crash issue problem
    commit again work return value result after before since them they was were have
"""


def asks_for_something_else(description: str, baseline: Baseline, files: Mapping[str, bytes]) -> bool:
    """The goal asks for something new, and the failing tests name less than half of it."""
    if not (request := _ASKS_FOR_MORE.match(description)) or not (failing := _failing(baseline, files)):
        return False
    asked = next(filter(None, map(_subject, _QUALIFIER.split(request[1]))), set())
    tested = _stems(f"{test.id} {test.message} {_code_of(test, files)}" for test in failing)
    return 2 * len(asked & tested) < len(asked)


def names_other_code(
    description: str, baseline: Baseline, files: Mapping[str, bytes], patched: Collection[str]
) -> bool:
    """The goal names some of the project's code, but neither the failing tests nor the patched files."""
    if not (words := _subject(description)) or not (failing := _failing(baseline, files)):
        return False
    concerned = {*patched, *(test.path for test in failing), *(f.path for t in failing for f in t.traceback)}
    if words & _stems([*(test.message for test in failing), *_texts(concerned, files)]):
        return False
    code = list(filter(_CODE.fullmatch, files))
    names = (name for text in _texts(code, files) for name in _DEFINITION.findall(text))
    return bool(words & _stems([*code, *names]))


def _failing(baseline: Baseline, files: Mapping[str, bytes]) -> list[TestResult]:
    """Empty unless the code of every one can be read."""
    targets = set(baseline.acceptance.targets)
    failing = [test for test in baseline.report.tests if test.id in targets and test.path in files]
    return failing if len(failing) == len(targets) else []


def _code_of(test: TestResult, files: Mapping[str, bytes]) -> str:
    """A Python test's own function, since its neighbours may be about anything; otherwise its file."""
    text = files[test.path].decode(errors="replace")
    name = re.escape(test.id.partition("[")[0].rpartition("::")[2])
    function = re.search(rf"^([ \t]*)(?:async )?def {name}\(.*\n(?:\1[ \t)].*\n?|\s*\n)*", text, re.MULTILINE)
    return function[0] if function else text


def _texts(paths: Iterable[str], files: Mapping[str, bytes]) -> Iterable[str]:
    return (f"{path}\n{files[path].decode(errors='replace')}" for path in paths if path in files)


def _subject(text: str) -> set[str]:
    return _stems([text]) - _stems([_EMPTY_WORDS])


def _stems(texts: Iterable[str]) -> set[str]:
    words = {word.lower() for text in texts for word in _WORD.findall(text)}
    return {re.sub(r"(?<=\w{3})(ing|ed|es|s|e)$", "", word)[:_STEM_LETTERS] for word in words}
