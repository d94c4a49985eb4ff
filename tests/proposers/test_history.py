"""From a real repository's history to suspect lines and reversals."""

import pickle
from contextlib import closing
from dataclasses import replace

import pytest

from genesis_cluster.base.home import Home
from genesis_cluster.client.local.admitting import admit_goal
from genesis_cluster.client.upload import freeze, with_history
from genesis_cluster.config import Settings
from genesis_cluster.core.planning import records
from genesis_cluster.core.planning.masked_project import MaskedProject
from genesis_cluster.core.ports import Problem
from genesis_cluster.core.proposers.candidates import spliced
from genesis_cluster.core.proposers.history.recency import recency
from genesis_cluster.core.proposers.history.reversals import reversals
from genesis_cluster.core.proposers.tree_search.locating import places
from genesis_cluster.core.workspace import git_log
from genesis_cluster.core.workspace.history import read_history
from genesis_cluster.core.workspace.project_secrets import ProjectSecrets
from genesis_cluster.core.workspace.trees import Tree
from genesis_cluster.internal import testing_pb2 as pb
from genesis_cluster.v1.goal_pb2 import GoalSpec, State
from genesis_cluster.v1.memory_pb2 import Repository
from genesis_cluster.v1.workspace_pb2 import Environment, History
from tests.instance import write
from tests.repositories import git

PRICES = """\
def net(price, rate):
    check(price)
    tax = price * rate
    return price + tax


def label(name):
    name = name.strip()
    return name.title()
"""


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    monkeypatch.setattr(git_log, "MOST_SECONDS", 60)


def commit(root, files):
    write(root, files)
    if not (root / ".git").exists():
        git(root, "init", "-b", "main")
    git(root, "add", "-A")
    git(root, "commit", "-m", "More")


def problem_in(root, frozen=()):
    tree = Tree.of_folder(root)
    history = read_history(tree, Environment(root=str(root)), (".py", ".js", ".rs"))
    acceptance = pb.Acceptance(frozen_paths=frozen)
    return Problem("", dict(tree.files), acceptance, pb.TestReport(), 0, history=history)


def taken_back(problem, path, lines=range(1, 100)):
    """Each step, by the text that it leaves."""
    steps = reversals(problem, {(path, line): 1 for line in lines})
    return {spliced(problem.files[path], step.edits).decode(): step for step in steps}


def test_changes_are_placed_on_the_present_lines_through_renames(tmp_path):
    commit(tmp_path, {"old name.py": PRICES})
    commit(tmp_path, {"old name.py": (broken := PRICES.replace("+ tax", "- tax"))})
    git(tmp_path, "mv", "old name.py", "prix é.py")
    commit(tmp_path, {})
    write(tmp_path, {"prix é.py": "import math\n" + broken, "new.py": "a = 1\n"})
    problem = pickle.loads(pickle.dumps(problem_in(tmp_path)))

    assert recency(problem) == {("new.py", 1): 1, ("prix é.py", 1): 1, ("prix é.py", 5): 0.86**2}
    ((text, step),) = taken_back(problem, "prix é.py", [5]).items()
    assert text == "import math\n" + PRICES
    name = problem.history.revisions[-1].commit[:7]
    assert step.summary == f"take back the change at prix é.py:5 of commit {name}"


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("    check(price)\n", ""),
        ("    check(price)\n", "    # check(price)\n"),
        ("* rate\n", "* rate\n    tax = 0\n"),
        ("title()\n", "lower()"),
    ],
)
def test_a_small_uncommitted_change_is_taken_back_first(tmp_path, ending, old, new):
    commit(tmp_path, {"a.py": PRICES})
    git(tmp_path, "config", "core.autocrlf", str(ending == "\r\n"))
    write(tmp_path, {"a.py": PRICES.replace(old, new).replace("\n", ending).encode()})
    index = (tmp_path / ".git/index").read_bytes()

    ((text, step),) = taken_back(problem_in(tmp_path), "a.py").items()

    assert text.rstrip() == PRICES.replace("\n", ending).rstrip()
    assert step.likelihood == 1 and step.summary.startswith("take back the uncommitted change at a.py:")
    assert (tmp_path / ".git/index").read_bytes() == index


def test_one_line_goes_before_its_hunk_and_that_before_the_function_and_the_file(tmp_path):
    commit(tmp_path, {"a.py": PRICES})
    labelled = PRICES.replace("title", "upper")
    defaulted = labelled.replace("rate):", "rate=0):")
    rounded = defaulted.replace("price * rate", "round(price * rate)")
    write(tmp_path, {"a.py": rounded.replace("+ tax", "- tax")})

    assert list(taken_back(problem_in(tmp_path), "a.py", [4]))[:1] == [rounded]
    order = list(taken_back(problem_in(tmp_path), "a.py", [3, 4]))
    assert order[2:] == [defaulted, labelled, PRICES]


def test_new_work_frozen_files_and_stale_history_are_left_alone(tmp_path):
    commit(tmp_path, {"a.py": PRICES})
    write(tmp_path, {"a.py": PRICES + "".join(f"x{n} = {n}\n" for n in range(50))})
    assert not taken_back(problem_in(tmp_path), "a.py")
    assert 0 < recency(problem_in(tmp_path))["a.py", 20] < 0.7

    write(tmp_path, {"a.py": PRICES.replace("+ tax", "- tax")})
    problem = problem_in(tmp_path)
    assert taken_back(problem, "a.py") and not taken_back(problem, "a.py", [9])
    assert not taken_back(problem_in(tmp_path, frozen=["a.py"]), "a.py")
    assert not recency(replace(problem, files={"a.py": b"\n" + problem.files["a.py"]}))


def test_tests_inside_a_source_file_are_not_taken_back(tmp_path):
    code = "fn f() -> u8 {\n    1\n}\n"
    code += "#[cfg(test)]\nmod tests {\n    #[test]\n    fn t() { assert_eq!(f(), 5); }\n}\n"
    commit(tmp_path, {"lib.rs": code})
    write(tmp_path, {"lib.rs": code.replace("1", "2").replace("5", "6")})
    assert list(taken_back(problem_in(tmp_path), "lib.rs")) == [code.replace("5", "6")]


def test_a_changed_statement_is_the_first_suspect_in_other_languages(tmp_path):
    code = "function f(a) {\n  let b = a;\n  if (a) {\n    b = g(\n      1);\n  }\n  return b;\n}\n"
    commit(tmp_path, {"f.js": code})
    write(tmp_path, {"f.js": code.replace("1", "2")})
    failing = pb.TestResult(id="f.test.js::t", coverage={"f.js": pb.Lines(numbers=[2, 3, 4, 7])})
    acceptance, survey = pb.Acceptance(targets=[failing.id]), pb.TestReport(tests=[failing])

    first, *others = places(replace(problem_in(tmp_path), acceptance=acceptance, survey=survey))

    assert first.line == 4 and {place.score for place in others} == {first.score / 2}


def test_no_removed_secret_is_kept_and_no_model_sees_the_rest(tmp_path):
    code = 'password = "tr0ub4dor-and-3"\n{0}connect("plain-moved-word")\n{0}limit = 1\n'.format("pass\n" * 4)
    commit(tmp_path, {"a.py": code, ".gitignore": ".env\n"})
    cleaned = code.replace('"tr0ub4dor-and-3"', "ask()").replace('"plain-moved-word"', "ask()")
    commit(tmp_path, {"a.py": cleaned.replace("= 1", "= 2"), ".env": "DB_PASSWORD=plain-moved-word\n"})
    problem = problem_in(tmp_path)

    assert [list(hunk.old) for hunk in problem.history.revisions[0].hunks] == [[b"limit = 1"]]
    masked = MaskedProject(problem.files, ProjectSecrets(Tree.of_folder(tmp_path), Environment()), b"key")
    assert not masked.problem(problem).history.ByteSize()


def test_only_first_parents_of_head_are_read_whatever_the_users_settings(tmp_path):
    commit(tmp_path, {"sub/a.py": PRICES, "b.py": "b = 1\n"})
    for branch, word in (("unmerged", "upper"), ("merged", "lower")):
        git(tmp_path, "switch", "-c", branch, "main")
        commit(tmp_path, {"sub/a.py": PRICES.replace("title", "draft")})
        commit(tmp_path, {"sub/a.py": PRICES.replace("title", word), "b.py": "b = 2\n"})
    git(tmp_path, "switch", "main")
    git(tmp_path, "merge", "--no-ff", "merged", "-m", "Merge")
    for setting in ("diff.noprefix true", "color.ui always", "diff.context 9", "log.decorate full"):
        git(tmp_path, "config", *setting.split())

    (revision,) = problem_in(tmp_path / "sub").history.revisions

    assert [(h.path, h.line, list(h.old)) for h in revision.hunks] == [
        ("a.py", 9, [b"    return name.title()"])
    ]


def test_a_repository_with_little_to_read_gives_no_history(tmp_path, monkeypatch):
    root = write(tmp_path / "full", {"a.py": PRICES, "b.js": b"\0one"})
    assert not problem_in(root).history.revisions
    git(root, "init")
    assert not problem_in(root).history.revisions
    commit(root, {})
    commit(root, {"a.py": PRICES.replace("title", "upper"), "b.js": b"\0two"})
    assert set(problem_in(root).history.digests) == {"a.py"}

    git(tmp_path, "clone", "--depth=1", root.as_uri(), "shallow")
    assert not problem_in(tmp_path / "shallow").history.revisions
    monkeypatch.setattr(git_log, "MOST_BYTES", 100)
    assert not problem_in(root).history.revisions


def test_a_goal_keeps_its_history_for_as_long_as_its_snapshot(tmp_path, monkeypatch):
    root, home = tmp_path / "repo", Home(tmp_path / "home")
    commit(root, {"a.py": PRICES})
    write(root, {"a.py": PRICES.replace("title", "upper")})
    upload, spec = freeze(home, Settings(), root, "true", None), GoalSpec()
    assert not with_history(replace(upload, settings=Settings(git_history=False))).history
    upload = with_history(upload)
    upload.describe_in(spec)

    with closing(records.Records(home)) as kept:
        state, _ = admit_goal(home, kept, spec, upload, Repository(), 1)
        kept.collect_garbage()
        assert list(kept.load(History, state.spec.history).digests) == ["a.py"]

        state.goal.state = State.STATE_DONE
        monkeypatch.setattr(kept.goals, "newest_first", lambda: [state])
        monkeypatch.setattr(records, "SNAPSHOT_SECONDS", -60)
        kept.collect_garbage()
        assert kept.blobs.missing([spec.history])
