"""Where the evaluator takes requests, for any number of goals at once."""

import warnings
from collections.abc import Callable, Sequence
from pathlib import Path

from genesis_cluster.base.home import Home
from genesis_cluster.base.integrity import Manifest
from genesis_cluster.base.logs.cleaning import plain
from genesis_cluster.base.secrets.privacy import redact
from genesis_cluster.core.evaluation.baseline import take_baseline
from genesis_cluster.core.evaluation.baseline_cache import BaselineCache, Baselines
from genesis_cluster.core.evaluation.cases import run_cases
from genesis_cluster.core.evaluation.checklist import check_allowed
from genesis_cluster.core.evaluation.hidden import HiddenStore, HiddenTests
from genesis_cluster.core.evaluation.redaction import redact_verdict
from genesis_cluster.core.evaluation.rivals.comparison import compare
from genesis_cluster.core.evaluation.runs import Runs
from genesis_cluster.core.evaluation.splitting.splitter import Splitter
from genesis_cluster.core.evaluation.verdict import CHECK_NAMES, Evaluation
from genesis_cluster.core.evaluation.verdict_logs import VerdictLogs
from genesis_cluster.core.sandbox.leases import Leases
from genesis_cluster.core.sandbox.suite import Suite
from genesis_cluster.core.workspace.trees import Trees
from genesis_cluster.errors import EnvironmentFault
from genesis_cluster.internal.cases_pb2 import CasesRequest, CasesResult
from genesis_cluster.internal.evaluation_pb2 import (
    BaselineRequest,
    CompareRequest,
    Comparison,
    EvaluateRequest,
    Verdict,
)
from genesis_cluster.internal.testing_pb2 import Baseline
from genesis_cluster.v1.workspace_pb2 import FileState, Workspace

UNUSED_TESTS_SECONDS = 86400


class BaseEvaluator(Leases):
    """Runs tests and judges on this machine, wherever the things that last are kept."""

    def __init__(
        self,
        trees: Trees,
        scratch: Path,
        hidden: HiddenStore,
        cache: Baselines,
        keep_log: Callable[[str, str], str],
    ) -> None:
        super().__init__(trees, scratch)
        self._hidden, self._cache, self._keep_log = hidden, cache, keep_log
        self._manifest = Manifest()
        # `ast.parse` warns of a project's code under this name, and the caller's filters could make it raise.
        warnings.filterwarnings("ignore", module="<unknown>")

    def take_baseline(self, lease_id: str, request: BaselineRequest) -> Baseline:
        check_allowed(request.allow, CHECK_NAMES)
        with self.suite(lease_id, request.workspace) as suite:
            return take_baseline(suite, request, self._splitter(suite, request.workspace))

    def compare(self, lease_id: str, request: CompareRequest) -> Comparison:
        with self.suite(lease_id, request.workspace) as suite:
            return compare(suite, request)

    def evaluate(self, lease_id: str, request: EvaluateRequest) -> Verdict:
        with self.suite(lease_id, request.workspace) as suite:
            runs = Runs(suite, self._splitter(suite, request.workspace))
            verdict = Evaluation(runs, request, self._hidden, self._cache).verdict()
            redact_verdict(verdict, suite.secrets.known)
        self._refuse_if_changed()
        if output := runs.transcript():
            verdict.evidence.log = self._keep_log(verdict.evidence.test_command, redact(plain(output)))
        return verdict

    def run_cases(self, lease_id: str, request: CasesRequest) -> CasesResult:
        with self.suite(lease_id, request.workspace) as suite:
            result = run_cases(suite, request)
        self._refuse_if_changed()
        return result

    def _splitter(self, suite: Suite, workspace: Workspace) -> Splitter | None:
        """An evaluator that is alone has nobody to share a suite with."""
        return None

    def _refuse_if_changed(self) -> None:
        """After the run, since each sandbox reads its probe from disk anew."""
        refuse_if_changed(self._manifest)


class Evaluator(BaseEvaluator):
    """The only one, on the machine that has the home."""

    def __init__(self, trees: Trees, home: Home) -> None:
        self._held = HiddenTests(home.hidden_tests)
        super().__init__(
            trees, home.scratch, self._held, BaselineCache(home.baselines), VerdictLogs(home).keep
        )

    def hold_tests(self, files: Sequence[FileState]) -> str:
        return self._held.hold(files)

    def release_tests(self, handle: str) -> None:
        self._held.release(handle)

    def release_unused_tests(self, in_use: Sequence[str]) -> None:
        self._held.release_older_than(UNUSED_TESTS_SECONDS, in_use)

    def close(self) -> None:
        self._held.close()


def refuse_if_changed(manifest: Manifest, where: str = "") -> None:
    if objection := manifest.objection():
        raise EnvironmentFault("not_intact", f"on {where}, {objection}" if where else objection)
