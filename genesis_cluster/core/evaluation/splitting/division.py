"""Which tests of one run are handed out, and which of the parts' results may be believed."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import accumulate, takewhile

from genesis_cluster.core.sandbox.transcript import WENT_WELL
from genesis_cluster.core.workspace.snapshot import digest
from genesis_cluster.internal.testing_pb2 import Outcome, Part, SuiteRecord, TestReport, TestResult

PARTS = 16
"""For the runs that go side by side together. Each part costs a sandbox, and loads every test."""
NEARLY = 0.2
"""A part may be so much longer or shorter in order to hold whole files."""
LEAST_PART_SECONDS = 1.0
# What a runner spends on a test besides the test.
TEST_OVERHEAD_SECONDS = 0.001
# The lead's tests say little of the others until they have taken this long.
SAMPLE_SECONDS = 1.5
# The first time finds the untidy tests, and the second those that tidy up after them.
MOST_ATTEMPTS = 3

Lead = Mapping[str, TestResult]
"""The lead run's results so far, by id."""


class Division:
    def __init__(
        self, tests: Sequence[str], excused: Collection[str], listing: str, snapshot: str, record: SuiteRecord
    ) -> None:
        """`tests` are in their usual order, and the `excused` among them are marked to be skipped or fail."""
        self.tests = tests
        self._excused, self._listing, self._snapshot, self._record = excused, listing, snapshot, record
        self._listed = frozenset(tests)
        self._handed_out = [False] * len(tests)
        self._attempts = [0] * len(tests)
        self._reports: dict[range, TestReport] = {}
        self._outdated: list[range] = []
        """Parts that lacked an untidy test, and wait to be handed out again."""
        self._counted: dict[range, TestReport] = {}
        """Those of the reports whose parts began as the usual order would have left things."""
        self._looked_at: set[str] = set()
        self._tidy: set[str] = set()
        self.untidy = {name: "" for name in record.untidy if name in self._listed}
        """Each test that may be, and what it left, if this run has seen that."""

    def durations(self, lead: Lead) -> list[float] | None:
        """As recorded, and otherwise the mean so far. None while there is too little to go by."""
        recorded = dict(self._record.seconds)
        sample = [recorded[name] for name in self.tests if name in recorded]
        if 2 * len(sample) < len(self.tests):
            # The first test also pays for the session's fixtures.
            sample = [lead[name].seconds for name in self.tests[1:] if name in lead]
            if sum(sample) < SAMPLE_SECONDS:
                return None
        mean = sum(sample) / len(sample)
        return [recorded.get(name, mean) + TEST_OVERHEAD_SECONDS for name in self.tests]

    def plan(
        self, lead: Lead, durations: Sequence[float], start_seconds: float, runs: int = 1
    ) -> Iterator[range]:
        """The parts worth handing out, last first. They shrink, so that all end together with the lead."""
        running = sum(name in lead for name in self.tests)
        results = _results_of(self.tests, self._reports)
        doubted = (
            n for n, name in enumerate(self.tests) if name in results and not self._stands(results[name])
        )
        # The lead has to get that far anyway.
        first = max(running, max(doubted, default=0)) + 1
        totals = [0.0, *accumulate(durations)]
        untidy = (
            seconds * (name in self.untidy) for name, seconds in zip(self.tests, durations, strict=True)
        )
        untidy_totals = [0.0, *accumulate(untidy)]
        end = len(self.tests)
        while end > first:
            if self._handed_out[end - 1]:
                end -= 1
                continue
            ahead = totals[end] - totals[running]
            seconds = min(
                max(totals[-1] * runs / PARTS, 2 * start_seconds, LEAST_PART_SECONDS),
                (ahead - start_seconds - untidy_totals[end]) / 2,
            )
            # A part that mostly repeats the lead's work would only keep a machine from other goals.
            if seconds < LEAST_PART_SECONDS or untidy_totals[end] > ahead / 2:
                return
            start = self._start_of_part(first, end, seconds, totals)
            yield range(start, end)
            end = start

    def hand_out(self, part: range) -> Part:
        for number in part:
            self._handed_out[number] = True
            self._attempts[number] += 1
        untidy = (number for number in range(part.stop) if self.tests[number] in self.untidy)
        return Part(start=part.start, end=part.stop, untidy=untidy)

    def take_back(self, part: range) -> None:
        self._handed_out[part.start : part.stop] = [False] * len(part)

    def add(self, part: range, report: TestReport, lead: Lead) -> bool:
        """Says whether it is an orderly run of these tests and no later ones, of the lead's suite."""
        ran = {test.id for test in report.tests} & self._listed
        # A file may skip itself while it loads, and then does so in every run.
        loading = {name: test.outcome for name, test in lead.items() if name not in self._listed}
        others = {test.id: test.outcome for test in report.tests if test.id not in ran}
        is_as_asked = ran.difference(self.tests[: part.start]) == set(self.tests[part.start : part.stop])
        if not (is_as_asked and report.listing == self._listing and others == loading and is_orderly(report)):
            return False
        self._reports[part] = report
        self._note(report.leftovers)
        return True

    def update(self, leftovers: Mapping[str, str]) -> None:
        """Works out which parts count. `leftovers` are the lead's so far."""
        self._note(leftovers)
        self._clear(leftovers)
        needed: set[str] = set()
        reached = 0
        for part in sorted(self._reports, key=lambda part: part.start):
            needed.update(name for name in self.tests[reached : part.start] if name not in self._tidy)
            reached = part.start
            lacking = needed.difference(test.id for test in self._reports[part].tests)
            if not lacking:
                self._counted[part] = self._reports[part]
                self._clear(self._reports[part].leftovers)
            elif not lacking.isdisjoint(self.untidy):
                del self._reports[part]
                self._outdated.append(part)
        # Until then, it might lack another.
        known = sum(1 for _ in takewhile(self._looked_at.__contains__, self.tests))
        for part in [part for part in self._outdated if part.start <= known]:
            self._outdated.remove(part)
            if self._attempts[part.start] < MOST_ATTEMPTS:
                self.take_back(part)

    def disagrees_with(self, lead: Lead) -> bool:
        """Whether a test ended in two ways all the same. Then it depends on something that no look finds."""
        outcomes = {name: test.outcome for name, test in lead.items()}
        tests = (test for report in self._counted.values() for test in report.tests)
        return any(outcomes.setdefault(test.id, test.outcome) != test.outcome for test in tests)

    def covers_the_rest(self, lead: Lead) -> bool:
        results = _results_of(self.tests, self._counted)
        return all(name in lead or (name in results and self._stands(results[name])) for name in self.tests)

    def merged(self, lead: TestReport) -> TestReport | None:
        """The report that a whole run would have given, or None if that cannot be told."""
        own = {test.id: test for test in lead.tests}
        parts = sorted(self._counted, key=lambda part: part.start)
        used = {part: self._counted[part] for part in parts if self.tests[part[-1]] not in own}
        if (
            not is_orderly(lead)
            or not self.covers_the_rest(own)
            or self.disagrees_with(own)
            or any(set(report.anomalies) != set(lead.anomalies) for report in used.values())
        ):
            return None
        whole = TestReport.FromString(lead.SerializeToString())
        borrowed = [test for name, test in _results_of(self.tests, used).items() if name not in own]
        whole.tests.extend(borrowed)
        whole.seconds += sum(test.seconds for test in borrowed)
        whole.parts = 1 + len(used)
        for part, report in used.items():
            whole.exit_code = whole.exit_code or report.exit_code
            whole.output += f"\n---- tests {part.start + 1} to {part.stop} ran apart\n{report.output}"
            _add_what_it_touched(whole, report)
        return whole

    def still_untidy(self) -> set[str]:
        """With those that the run beside this one has put in the record meanwhile."""
        return {*self._record.untidy, *self.untidy} - self._tidy

    def _note(self, leftovers: Mapping[str, str]) -> None:
        self._looked_at.update(leftovers)
        self.untidy |= {name: left for name, left in leftovers.items() if left and name not in self._tidy}

    def _clear(self, leftovers: Mapping[str, str]) -> None:
        """Only of a run that had the usual order's state: elsewhere a test may have nothing to undo."""
        for name in (name for name, left in leftovers.items() if not left):
            self._tidy.add(name)
            self.untidy.pop(name, None)

    def _stands(self, test: TestResult) -> bool:
        """A failure or a skip may come of the split, unless it is known from the usual order."""
        return (
            test.outcome == Outcome.OUTCOME_PASSED
            or (test.outcome == Outcome.OUTCOME_SKIPPED and test.id in self._excused)
            or self._record.endings.get(test.id) == ending_digest(test, self._snapshot)
        )

    def _start_of_part(self, first: int, end: int, seconds: float, totals: Sequence[float]) -> int:
        misfits = {}
        for start in takewhile(lambda n: not self._handed_out[n], range(end - 1, first - 1, -1)):
            misfits[start] = (totals[end] - totals[start]) / seconds - 1
            if misfits[start] > NEARLY:
                break
        # Tests lean most on those of their own file.
        between_files = [
            n for n, misfit in misfits.items() if abs(misfit) <= NEARLY and self._begins_a_file(n)
        ]
        return min(between_files or misfits, key=lambda start: abs(misfits[start]))

    def _begins_a_file(self, number: int) -> bool:
        earlier, this = (name.partition("::")[0] for name in self.tests[number - 1 : number + 1])
        return earlier != this


def is_orderly(report: TestReport) -> bool:
    """It ran in one piece, and its tests explain its exit code. No part meets a coverage threshold."""
    failed = any(test.outcome not in WENT_WELL for test in report.tests)
    return report.finished and report.runs == 1 and not report.lingered and bool(report.exit_code) == failed


def ending_digest(test: TestResult, snapshot: str) -> str:
    """A failure is known only for one snapshot, unless it comes of something that the sandbox withholds."""
    lasts = test.outcome == Outcome.OUTCOME_SKIPPED or test.needs
    return digest(ascii((test.outcome, test.message, "" if lasts else snapshot)).encode())[:16]


def _results_of(tests: Sequence[str], reports: Mapping[range, TestReport]) -> dict[str, TestResult]:
    """Without those of the earlier tests that each part ran first."""
    results: dict[str, TestResult] = {}
    for part, report in reports.items():
        own = set(tests[part.start : part.stop])
        results |= {test.id: test for test in report.tests if test.id in own}
    return results


def _add_what_it_touched(whole: TestReport, part: TestReport) -> None:
    whole.loaded[:] = sorted({*whole.loaded, *part.loaded})
    whole.unmarked[:] = sorted({*whole.unmarked, *part.unmarked})
    whole.shadowed.update(part.shadowed)
    reads = {(read.path, read.reader) for read in whole.reads}
    whole.reads.extend(read for read in part.reads if (read.path, read.reader) not in reads)
    for path, lines in part.import_coverage.items():
        known = whole.import_coverage[path].numbers
        known[:] = sorted({*known, *lines.numbers})
