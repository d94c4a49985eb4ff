"""A program's cases in one batch, against a process for each."""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from genesis_cluster.base.home import Home
from genesis_cluster.client.upload import freeze
from genesis_cluster.config import Settings
from genesis_cluster.core.evaluation.service import Evaluator
from genesis_cluster.core.planning.records import Records
from genesis_cluster.internal.cases_pb2 import CasesRequest

PROGRAM = "import json, sys\nprint(json.dumps(sum(x * x for x in json.load(sys.stdin))))\n"
ROUNDS = 5


def seconds_of(work: Callable[[], object]) -> float:
    times = []
    for _ in range(ROUNDS):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as empty:
        home = Home(Path(folder))
        records, upload = Records(home), freeze(home, Settings(), Path(empty), sys.executable, None)
        records.blobs.put(map(upload.reader(), upload.digests()))
        evaluator = Evaluator(records.trees, home)

        def judge(cases: list[dict[str, str]]) -> None:
            request = CasesRequest(workspace=upload.workspace, program=PROGRAM.encode(), cases=cases)
            assert not any(evaluator.run_cases("benchmark", request).failures)

        def bare(case: dict[str, str]) -> None:
            subprocess.run(
                [sys.executable, "-c", PROGRAM], input=case["input"].encode(), capture_output=True, check=True
            )

        for count in (7, 100):
            cases = [{"input": json.dumps([n, 2]), "output": str(n * n + 4)} for n in range(count)]
            batched = seconds_of(lambda cases=cases: judge(cases))
            boxed = seconds_of(lambda cases=cases: [judge([case]) for case in cases])
            plain = seconds_of(lambda cases=cases: list(map(bare, cases)))
            print(
                f"{count} cases: {batched:.3f} s batched; {boxed / batched:.1f} times that with a sandboxed "
                f"process for each, and {plain / batched:.1f} times with a bare one"
            )


if __name__ == "__main__":
    main()
