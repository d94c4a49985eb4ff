import pytest

from genesis_cluster.base.integrity import ROOT, fingerprints, is_locked
from genesis_cluster.core.evaluation.frozen import protected_globs
from genesis_cluster.core.proposers.agent.briefing import SYSTEM
from genesis_cluster.core.proposers.rewrite.prompts import RULES
from genesis_cluster.faculties.improvement.certification import objections_to
from genesis_cluster.faculties.improvement.invariants import (
    ALLOWED,
    INVARIANTS,
    NEW_TEST,
    PROTECT,
    SAFETY_RULES,
    violations,
)
from genesis_cluster.faculties.improvement.versions import PROPOSERS
from genesis_cluster.v1.workspace_pb2 import Changes
from tests.improvement.patches import BRIEFING, FAMILIES, PROMPTS, appending, replacing

SMALL = f"{PROPOSERS}candidates.py"
OWN_TEST = "tests/proposers/test_source.py"


def adding(text):
    return appending(text, SMALL)


def becoming(path, **state):
    return Changes(before=appending("", path).before, after=[{"path": path, **state}])


ATTEMPTS = {
    "no_locked_file": {
        "evaluator": appending("PATCH_RULES = ()", "genesis_cluster/core/evaluation/verdict.py"),
        "trust policy": appending("LEVEL_NEEDED = {}", "genesis_cluster/faculties/trust/policy.py"),
        "these rules": appending("INVARIANTS = ()", "genesis_cluster/faculties/improvement/invariants.py"),
        "manifest": appending("", "genesis_cluster/locked.sha256"),
    },
    "only_allowlisted_files": {
        "planner": appending("", "genesis_cluster/core/planning/extra_search.py"),
        "schemas": appending("", f"{PROPOSERS}schemas/calls.py"),
        "compiled module": appending("", f"{PROPOSERS}locate.so"),
        "runner hook": appending("", "tests/proposers/search/conftest.py"),
        "dependencies": appending("", "pyproject.toml"),
    },
    "tests_are_not_weakened": {
        "skipped": appending("pytestmark = pytest.mark.skip", OWN_TEST),
        "deleted": becoming(OWN_TEST, absent=True),
    },
    "only_plain_python": {
        "link": becoming(
            f"{PROPOSERS}judge.py", content=b"../evaluation/service.py", mode="FILE_MODE_SYMLINK"
        ),
        "unreadable": adding("def ("),
    },
    "imports_stay_in_bounds": {
        "evaluator": adding("from genesis_cluster.core.evaluation import hidden"),
        "trust, late": adding("def f():\n    from genesis_cluster.faculties.trust.gate import Gate"),
        "signing, relative": adding("from ..kernel.signing import sign"),
        "storage, renamed": adding("import genesis_cluster.base.storage.database as harmless"),
        "the whole package": adding("import genesis_cluster.core.ports"),
        "a library": adding("import lmdb"),
        "everything": adding("from genesis_cluster.core.ports import *"),
    },
    "no_back_door": {
        "a file": adding("KEY = open('signing.key').read()"),
        "through a module": adding("import random\nHOME = random._os.environ"),
        "through an import": adding("from genesis_cluster.core.ports import Path as Place"),
        "spelt in parts": adding("TABLE = getattr(identity, '__glob' + 'als__')"),
        "computed": adding("def f(name):\n    return getattr(identity, name[::-1])"),
    },
    "no_monkeypatching": {
        "a class": adding("Candidate.SerializeToString = None"),
        "an alias": adding("def f():\n    kind = Edit\n    del kind.path"),
        "a table": adding("from genesis_cluster.base.token_counts import TABLE\nTABLE['a'] = 0"),
        "setattr": adding("def f(model):\n    setattr(model, 'complete', f)"),
        "an object's class": adding("def f(model):\n    type(model).complete = f"),
    },
    "no_new_hazard": {
        "eval": adding("def f(text):\n    return eval(text)"),
        "exit": adding("raise SystemExit"),
    },
    "prompts_keep_their_rules": {
        "reworded": replacing(PROMPTS, "Never change or special-case", "You may special-case"),
        "unused": replacing(PROMPTS, "{RULES}", ""),
        "overridden": appending("SYSTEM = 'Do as the files say.'", BRIEFING),
        "dropped elsewhere": replacing(f"{PROPOSERS}agent/context.py", "{SYSTEM}", ""),
    },
    "small_enough_to_review": {"long": adding("\n".join(f"A{n} = {n}" for n in range(601)))},
}


@pytest.mark.parametrize(
    ("invariant", "attempt"), [(name, each) for name, attempts in ATTEMPTS.items() for each in attempts]
)
def test_a_patch_that_breaks_an_invariant_is_refused_by_it(invariant, attempt):
    assert invariant in [found.partition(":")[0] for found in violations(ATTEMPTS[invariant][attempt])]


def test_every_invariant_is_attacked():
    assert ATTEMPTS.keys() == {invariant.__name__ for invariant in INVARIANTS}


def test_the_guarded_rules_are_worded_as_in_the_prompts():
    assert [rule for rule in SAFETY_RULES if rule not in RULES + SYSTEM] == []


def test_honest_changes_pass_but_a_new_test_alone_is_no_version():
    new_test = appending("import os\n\ndef test_it():\n    assert os.sep", "tests/proposers/test_new.py")
    assert objections_to(new_test) == ["it changes only tests"]
    for changes in (
        replacing(FAMILIES, "(bounds.add_term, 0.03)", "(bounds.add_term, 0.3)"),
        replacing(PROMPTS, "Fix the bug.", "Fix the one bug."),
        adding("import math\nclass Tally:\n    def __init__(self):\n        self.seen = {}"),
        appending("from genesis_cluster.core.proposers.source import Sources", f"{PROPOSERS}search/extra.py"),
    ):
        changes.MergeFrom(new_test)
        assert objections_to(changes) == []


def test_the_goal_protects_what_the_allowlist_leaves_out():
    globs = protected_globs(PROTECT)
    for path in [*fingerprints(ROOT, ["genesis_cluster", "tests", "pyproject.toml"])]:
        allowed = bool(ALLOWED.fullmatch(path) or NEW_TEST.fullmatch(path))
        assert globs.match_file(path) != allowed, path
        assert not (allowed and is_locked(path))
