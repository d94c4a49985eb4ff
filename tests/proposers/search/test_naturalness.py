import ast

from genesis_cluster.core.ports import Problem
from genesis_cluster.core.proposers.search.clues import Clues
from genesis_cluster.core.proposers.search.naturalness import Naturalness
from genesis_cluster.core.proposers.search.scope import Module
from genesis_cluster.core.proposers.search.site import Change, sites
from genesis_cluster.core.proposers.source import Sources
from genesis_cluster.internal.testing_pb2 import Acceptance, TestReport

CODE = b"""\
def other(name):
    return name.upper()


def f(name):
    if not name:
        return name.lower()
    return name
"""


def test_code_that_the_function_has_is_more_natural_than_the_files_and_both_than_new_code():
    sources = Sources({"m.py": CODE})
    module = Module(
        sources.get("m.py"), sources, Clues(Problem("", {}, Acceptance(), TestReport(), 0), sources)
    )
    site = next(s for s in sites(module, module.functions["f"].body[-1]) if isinstance(s.node, ast.Name))

    own, files, new = (
        Naturalness(sources).of(site, Change(f"name.{method}()")) for method in ("lower", "upper", "title")
    )

    assert 1 >= own > files > new > 0
