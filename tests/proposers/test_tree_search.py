"""Edits in other languages are the same however the file was saved, and keep its form."""

import pytest

from genesis_cluster.core.ports import Problem
from genesis_cluster.core.proposers.candidates import spliced
from genesis_cluster.core.proposers.tree_search.ranking import TreeRanking
from genesis_cluster.internal import testing_pb2 as pb

FILES = {
    "f.js": """\
function f(a, b) {
  if (a > b) {
    a = g(a, "5°"); // déjà vu
    b += 1;
  } else if (b) {
    b = a;
  }
  return a - b;
}
""",
    "f.go": "package f\n\nfunc f(a []int) int {\n\treturn a[0]\n}\n",
}


def patched(path, content):
    failing = pb.TestResult(id="t", coverage={path: pb.Lines(numbers=range(1, 10))})
    problem = Problem("", {path: content}, pb.Acceptance(targets=["t"]), pb.TestReport(tests=[failing]), 0)
    ranking, results = TreeRanking(problem, 2), []
    while step := ranking.step(len(results)):
        results.append(spliced(content, sorted(step.edits, key=lambda edit: edit.start)))
    return results


@pytest.mark.parametrize(
    ("path", "ending", "encoding"),
    [("f.js", "\r\n", "utf-8"), ("f.js", "\n", "latin-1"), ("f.go", "\r\n", "utf-8")],
)
def test_every_edit_keeps_the_files_endings_and_encoding(path, ending, encoding):
    def saved(content):
        return content.decode().replace("\n", ending).encode(encoding)

    plain = patched(path, FILES[path].encode())

    assert len(plain) > 10
    assert set(patched(path, saved(FILES[path].encode()))) == set(map(saved, plain))
