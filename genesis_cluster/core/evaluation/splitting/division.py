"""Which tests of one run are handed out, and which of the parts' results may be believed."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import accumulate, takewhile, zip_longest

from genesis_cluster.core.sandbox.transcript import WENT_WELL
from genesis_cluster.core.workspace.snapshot import digest
from genesis_cluster.internal.testing_pb2 import Outcome, SuiteRecord, TestReport, TestResult

PARTS = 16
"""For the runs that go side by side together. Each part costs a sandbox, and loads every test."""
NEARLY = 0.2
"""A part may be so much longer or shorter in order to hold whole files."""
LEAST_PART_SECONDS = 1.0
# What a runner spends on a test besides the test.
TEST_OVERHEAD_SECONDS = 0.001
# The lead's tests say little of the others until they have taken this long.
SAMPLE_SECONDS = 1.5

Lead = Mapping[str, TestResult]
"""The lead run's results so far, by id."""


class Division:
    def __init__(
        self, tests: Sequence[str], excused: Collection[str], listing: str, snapshot: str, record: SuiteRecord
    ) -> None:
        """`tests` are in their usual order, and the `excused` among them are marked to be skipped or fail."""
        self.tests = tests
        self.reports: dict[range, TestReport] = {}
        self._excused, self._listing, self._snapshot, self._record = excused, listing, snapshot, record
        self._listed = frozenset(tests)
        self._handed_out = [False] * len(tests)
        self._results: dict[str, TestResult] = {}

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
        doubted = (n for n, name in enumerate(self.tests) if name in self._results and not self._stands(name))
        # The lead has to get that far anyway.
        first = max(running, max(doubted, default=0)) + 1
        totals = [0.0, *accumulate(durations)]
        end = len(self.tests)
        while end > first:
            if self._handed_out[end - 1]:
                end -= 1
                continue
            seconds = min(
                max(totals[-1] * runs / PARTS, 2 * start_seconds, LEAST_PART_SECONDS),
                (totals[end] - totals[running] - start_seconds) / 2,
            )
            if seconds < LEAST_PART_SECONDS:
                return
            start = self._start_of_part(first, end, seconds, totals)
            yield range(start, end)
            end = start

    def hand_out(self, part: range) -> None:
        self._handed_out[part.start : part.stop] = [True] * len(part)

    def take_back(self, part: range) -> None:
        self._handed_out[part.start : part.stop] = [False] * len(part)

    def add(self, part: range, report: TestReport, lead: Lead) -> bool:
        """Says whether it is an orderly run of just these tests, of the suite that the lead found."""
        wanted = set(self.tests[part.start : part.stop])
        found = {test.id: test for test in report.tests if test.id in wanted}
        # A file may skip itself while it loads, and then does so in every run.
        loading = {name: test.outcome for name, test in lead.items() if name not in self._listed}
        others = {test.id: test.outcome for test in report.tests if test.id not in wanted}
        is_as_asked = report.listing == self._listing and len(found) == len(wanted) and others == loading
        if not (is_as_asked and is_orderly(report)):
            return False
        self.reports[part] = report
        self._results |= found
        return True

    def disagrees_with(self, lead: Lead) -> bool:
        """Whether a test ended in one way in its part, and in another in its usual order."""
        return any(
            name in lead and lead[name].outcome != test.outcome for name, test in self._results.items()
        )

    def covers_the_rest(self, lead: Lead) -> bool:
        return all(name in lead or (name in self._results and self._stands(name)) for name in self.tests)

    def merged(self, lead: TestReport) -> TestReport | None:
        """The report that a whole run would have given, or None if that cannot be told."""
        own = {test.id: test for test in lead.tests}
        used = self._used(own)
        if (
            not is_orderly(lead)
            or not self.covers_the_rest(own)
            or self.disagrees_with(own)
            or any(set(report.anomalies) != set(lead.anomalies) for report in used.values())
        ):
            return None
        whole = TestReport.FromString(lead.SerializeToString())
        borrowed = [self._results[name] for name in self.tests if name not in own]
        whole.tests.extend(borrowed)
        whole.seconds += sum(test.seconds for test in borrowed)
        whole.parts = 1 + len(used)
        for part, report in used.items():
            whole.exit_code = whole.exit_code or report.exit_code
            whole.output += f"\n---- tests {part.start + 1} to {part.stop} ran apart\n{report.output}"
            _add_what_it_touched(whole, report)
        return whole

    def running_marked_lines(self, whole: TestReport, lead: Lead) -> list[str]:
        """Passing tests of different parts that run the changed code, as many as fit into one part's time."""
        passed = {test.id: test for test in whole.tests if test.outcome == Outcome.OUTCOME_PASSED}
        parts = [
            [name for name in self.tests[p.start : p.stop] if name not in lead] for p in self._used(lead)
        ]
        groups = [
            [passed[name] for name in names if name in passed and passed[name].coverage]
            for names in (list(lead), *parts)
        ]
        if sum(map(bool, groups)) < 2:
            return []
        chosen, left = [], max(LEAST_PART_SECONDS, whole.seconds / PARTS)
        for test in (test for row in zip_longest(*groups) for test in row if test):
            if test.seconds <= left:
                chosen.append(test.id)
                left -= test.seconds + TEST_OVERHEAD_SECONDS
        return chosen

    def _used(self, lead: Lead) -> dict[range, TestReport]:
        parts = sorted(self.reports, key=lambda part: part.start)
        return {part: self.reports[part] for part in parts if self.tests[part[-1]] not in lead}

    def _stands(self, name: str) -> bool:
        """A failure or a skip may come of the split, unless it is known from the usual order."""
        test = self._results[name]
        return (
            test.outcome == Outcome.OUTCOME_PASSED
            or (test.outcome == Outcome.OUTCOME_SKIPPED and name in self._excused)
            or self._record.endings.get(name) == ending_digest(test, self._snapshot)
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


def _add_what_it_touched(whole: TestReport, part: TestReport) -> None:
    whole.loaded[:] = sorted({*whole.loaded, *part.loaded})
    whole.unmarked[:] = sorted({*whole.unmarked, *part.unmarked})
    whole.shadowed.update(part.shadowed)
    reads = {(read.path, read.reader) for read in whole.reads}
    whole.reads.extend(read for read in part.reads if (read.path, read.reader) not in reads)
    for path, lines in part.import_coverage.items():
        known = whole.import_coverage[path].numbers
        known[:] = sorted({*known, *lines.numbers})
