"""Why the search missed a bug: where the maintainer's fix stands among its suspects and its candidates."""

import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from itertools import chain, islice, repeat, takewhile
from pathlib import Path
from threading import Event

from benchmarks.commits.clone import Clone
from benchmarks.harness import Ledger, Row
from benchmarks.real_bugs.bugs import Bug, lay
from benchmarks.real_bugs.choosing import FAILURES, failures_of
from benchmarks.real_bugs.scoring import normal_form
from genesis_cluster.base.home import Home
from genesis_cluster.client.upload import freeze
from genesis_cluster.config import Settings
from genesis_cluster.core.evaluation.service import Evaluator
from genesis_cluster.core.planning.records import Records
from genesis_cluster.core.ports import Problem
from genesis_cluster.core.proposers.candidates import spliced
from genesis_cluster.core.proposers.locate import locate
from genesis_cluster.core.proposers.search.proposer import EditSearch
from genesis_cluster.core.proposers.values.observations import Record
from genesis_cluster.core.sandbox.worker import SandboxWorker
from genesis_cluster.internal.evaluation_pb2 import BaselineRequest
from genesis_cluster.internal.search_pb2 import Candidate
from genesis_cluster.internal.values_pb2 import Recording

MOST_CANDIDATES = 6000
WITHIN_REACH = 1500
# A line with less of the top score than this gets few candidates.
LEAST_SCORE = 0.25
LEASE = "diagnosis"


def diagnose(clones: Path, bugs: Sequence[Bug], ledger: Ledger) -> None:
    for bug in bugs:
        if bug.name not in ledger.rows:
            ledger.keep(bug.name, _diagnosis(Clone(clones / bug.repository), bug))
        row = ledger.rows[bug.name]
        print(f"{bug.name}: {row['cause']}; its line scores {row['score']:.2f}; rank {row['rank']}")


def _diagnosis(clone: Clone, bug: Bug) -> Row:
    """Only an edit that gives the fix's own syntax tree is recognised."""
    (path,) = clone.changed(bug.commit, clone.source)
    fixed = normal_form(path, clone.git("show", f"{bug.commit}:{path}"))
    hunks = re.findall(
        r"^@@ -(\d+)(?:,(\d+))?", clone.git("diff", "-U0", f"{bug.commit}^", bug.commit, "--", path), re.M
    )
    # Added lines go by those on either side.
    lines = {int(start) + step for start, count in hunks for step in range(int(count or 1) or 2)}
    with _problem(clone, bug) as (problem, record):
        suspects = locate(problem)
        score = max((each.score for each in suspects if each.path == path and each.line in lines), default=0)
        score /= suspects[0].score if suspects else 1
        search, cancel = EditSearch(problem, record=record), Event()
        batches = takewhile(bool, map(search.propose, repeat(256), repeat(cancel)))
        candidates = islice(chain.from_iterable(batch or () for batch in batches), MOST_CANDIDATES)
        found = (n for n, each in enumerate(candidates, 1) if _gives(each, problem.files, path, lines, fixed))
        rank = next(found, None)
    if rank and rank <= WITHIN_REACH:
        cause = "time"
    else:
        cause = "localisation" if score < LEAST_SCORE else "ranking" if rank else "space"
    return {"cause": cause, "score": score, "rank": rank}


def _gives(candidate: Candidate, files: Mapping[str, bytes], path: str, lines: set[int], fixed: str) -> bool:
    line = files[candidate.edits[-1].path].count(b"\n", 0, candidate.edits[-1].start) + 1
    if any(edit.path != path for edit in candidate.edits) or lines.isdisjoint(range(line - 1, line + 2)):
        return False
    try:
        return normal_form(path, spliced(files[path], candidate.edits).decode()) == fixed
    except SyntaxError:
        return False


@contextmanager
def _problem(clone: Clone, bug: Bug) -> Iterator[tuple[Problem, Record]]:
    targets = failures_of(clone, bug.commit, Ledger(FAILURES)).targets
    lay(clone, bug.commit)
    with tempfile.TemporaryDirectory() as folder, closing(Records(home := Home(Path(folder)))) as records:
        upload = freeze(home, Settings(), clone.root, None, None)
        records.blobs.put(list(map(upload.reader(), upload.digests())))
        evaluator, worker = Evaluator(records.trees, home), SandboxWorker(records.trees, home.scratch)
        try:
            baseline = evaluator.take_baseline(
                LEASE, BaselineRequest(workspace=upload.workspace, targets=targets)
            )
            survey = worker.survey(LEASE, upload.workspace, baseline)
            worker.prepare(LEASE, upload.workspace, baseline.acceptance, survey)
            with records.trees.checkout(upload.workspace.snapshot) as tree:
                problem = Problem("", tree.files, baseline.acceptance, survey, 0)
                yield problem, lambda request: worker.record(LEASE, request) or Recording()
        finally:
            evaluator.release_all()
            worker.release_all()
