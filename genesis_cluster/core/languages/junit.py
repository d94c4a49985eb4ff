"""Per-test results from JUnit XML, which most runners in most languages can write."""

import math
import re
from collections import Counter
from collections.abc import Container, Iterable, Iterator
from xml.etree import ElementTree

from genesis_cluster.internal.testing_pb2 import Location, Outcome, TestResult

MAX_BYTES = 64 << 20
REPORT = re.compile(r"<testsuites\b.*</testsuites>|<testsuite\b.*</testsuite>", re.DOTALL)
PLACE = re.compile(r"(?<![\w./@-])([\w./@-]{1,300}\.\w{1,8})(?::|\", line )(\d{1,7})")
# Only this can declare entities. Further on, the same words are only something that a test printed.
_DOCTYPE = re.compile(rb"(?:[^<]++|<\?.*?\?>|<!--.*?-->)*+<!DOCTYPE", re.DOTALL)


def report_in(output: str) -> bytes:
    """The report among a command's other output, if there is one."""
    start = output.find("<testsuite")
    match = REPORT.match(output, start) if start >= 0 else None
    return match[0].encode() if match else b""


def read_junit(documents: Iterable[bytes], root: str, files: Container[str]) -> list[TestResult]:
    """Documents that are not JUnit reports are passed over."""
    results = []
    seen: Counter[str] = Counter()
    for document in documents:
        for suites, case in cases_in(document.replace(f"{root}/".encode(), b"")):
            result = _result(suites, case, files)
            seen[result.id] += 1
            if seen[result.id] > 1:
                result.id += f"#{seen[result.id]}"
            results.append(result)
    return results


def cases_in(document: bytes) -> Iterator[tuple[tuple[str, ...], ElementTree.Element]]:
    narrow = document.replace(b"\0", b"")
    if len(document) > MAX_BYTES or (b"<!ENTITY" in narrow and _DOCTYPE.match(narrow)):
        return
    try:
        top = ElementTree.fromstring(document)
    except (ElementTree.ParseError, LookupError, ValueError):
        return
    # Walked here because node puts cases outside any suite, where JUnit libraries do not look.
    pending: list[tuple[tuple[str, ...], ElementTree.Element]] = [((), top)]
    while pending:
        suites, element = pending.pop()
        if element.tag == "testcase":
            yield suites, element
        elif element.tag in ("testsuites", "testsuite") and len(suites) < 32:
            inner = (*suites, element.get("name", "")) if element.tag == "testsuite" else suites
            pending += [(inner, child) for child in reversed(element)]


def _result(suites: tuple[str, ...], case: ElementTree.Element, files: Container[str]) -> TestResult:
    names = dict.fromkeys([*suites, case.get("classname", ""), case.get("name", "")])
    path = case.get("file", "").removeprefix("./")
    result = TestResult(
        id="::".join(filter(None, names))[:1000] or "test",
        outcome=Outcome.OUTCOME_PASSED,
        path=path if path in files else "",
        seconds=seconds_of(case),
    )
    problem = next((child for child in case if child.tag in ("failure", "error")), None)
    if (skipped := case.find("skipped")) is not None:
        result.outcome, result.message = Outcome.OUTCOME_SKIPPED, _skip_reason(skipped)[:2000]
    elif case.get("status") in ("notrun", "disabled"):
        result.outcome, result.message = Outcome.OUTCOME_SKIPPED, case.get("status", "")
    if problem is not None:
        text = (problem.text or "").strip()[:20_000]
        unloaded = problem.get("message") == "collection failure"
        result.outcome = Outcome.OUTCOME_NOT_COLLECTED if unloaded else Outcome.OUTCOME_FAILED
        result.message = (text[-2000:] if unloaded else problem.get("message") or text)[:2000]
        places = [
            (path.removeprefix("./"), int(line)) for path, line in PLACE.findall(text.replace("file://", ""))
        ]
        frames = [Location(path=path, line=line) for path, line in places if path in files][:30]
        # Python lists the innermost frame last; most other languages list it first.
        result.traceback.extend(frames if frames and frames[0].path.endswith(".py") else frames[::-1])
    return result


def _skip_reason(skipped: ElementTree.Element) -> str:
    reason = skipped.get("message") or (skipped.text or "").strip()
    if skipped.get("type") == "pytest.xfail":
        return f"expected failure: {reason}" if reason else "expected failure"
    return reason


def seconds_of(case: ElementTree.Element) -> float:
    try:
        seconds = float(case.get("time", ""))
    except ValueError:
        return 0
    return seconds if math.isfinite(seconds) and seconds > 0 else 0
