"""Commits a patch to a new branch. The working tree, the index and HEAD stay, and no hook or filter runs."""

import os
import tempfile
from pathlib import Path

from genesis_cluster.core.workspace.git import has_filter, query_git, run_git
from genesis_cluster.core.workspace.git_objects import read_attributes
from genesis_cluster.errors import Conflict, EnvironmentFault, InputError
from genesis_cluster.faculties.trust.effectors.effector import Effector, Place, Receipt
from genesis_cluster.v1.goal_pb2 import Goal
from genesis_cluster.v1.trust_pb2 import Realm, Risk
from genesis_cluster.v1.workspace_pb2 import FileMode, FileState

MODES = {
    FileMode.FILE_MODE_REGULAR: "100644",
    FileMode.FILE_MODE_EXECUTABLE: "100755",
    FileMode.FILE_MODE_SYMLINK: "120000",
}
AUTHOR = {"NAME": "Genesis", "EMAIL": "genesis@localhost"}


class CommitPatch(Effector):
    """Commit a goal's patch to a new branch, by default genesis/GOAL, on top of `base`."""

    name, realm, risk = "commit_patch", Realm.REALM_GIT, Risk.RISK_LOW
    goal: str
    branch: str = ""
    base: str = "HEAD"

    def summary(self) -> str:
        return f"commit the patch of goal {self.goal} to {self.branch or 'a new branch'}"

    def check(self, place: Place) -> None:
        goal, changes = place.patch_of(self.goal)
        repo, ref = Path(goal.repo), self._ref(goal)
        if "\0" in ref + self.base or query_git(repo, "check-ref-format", "--normalize", ref).strip() != ref:
            raise InputError("bad_usage", f"{self.branch[:80]!r} cannot be a branch\nChoose another name.")
        if not (base := _commit(repo, self.base)):
            raise InputError("no_repo", f"{repo} has no commit {self.base[:80]!r}\nName one with base.")
        if _commit(repo, ref):
            raise Conflict("conflict", f"{ref} exists\nChoose another name with branch.")
        # Without its filter, a file that is meant to be encrypted would be committed in the clear.
        for path, attributes in read_attributes(
            repo, [each.path for each in changes.after], "filter"
        ).items():
            if (program := attributes.get("filter")) and has_filter(repo, program):
                raise Conflict(
                    "conflict",
                    f"{path} needs the filter {program}, which Genesis does not run\n"
                    "Apply the patch, and commit it yourself.",
                )
        if moved := [each.path for each in changes.before if not _holds(repo, base, each)]:
            raise Conflict(
                "conflict",
                f"{', '.join(moved)} in {self.base} is not what the goal worked on\nCommit your work first.",
            )

    def perform(self, place: Place) -> Receipt:
        goal, changes = place.patch_of(self.goal)
        repo, ref = Path(goal.repo), self._ref(goal)
        base, prefix = _commit(repo, self.base), query_git(repo, "rev-parse", "--show-prefix").rstrip("\n")
        entries = [
            f"0 {'0' * len(base)}" if each.absent else f"{MODES[each.mode]} {_blob(repo, each, '-w')}"
            for each in changes.after
        ]
        listing = "".join(
            f"{e}\t{prefix}{each.path}\0" for e, each in zip(entries, changes.after, strict=True)
        )
        with tempfile.TemporaryDirectory() as folder:
            index = f"{folder}/index"
            _git(repo, "read-tree", base, index=index)
            _git(repo, "update-index", "-z", "--index-info", index=index, feed=os.fsencode(listing))
            tree = _git(repo, "write-tree", index=index)
        commit = _git(repo, "commit-tree", "--no-gpg-sign", "-p", base, tree, feed=_message(goal).encode())
        _git(repo, "update-ref", ref, commit, "")
        result = f"committed {commit[:12]} to {ref.removeprefix('refs/heads/')}"
        return {"repo": str(repo), "ref": ref, "commit": commit, "result": result}

    def verify(self, place: Place, receipt: Receipt) -> bool:
        _, changes = place.patch_of(self.goal)
        return all(_holds(Path(receipt["repo"]), receipt["ref"], each) for each in changes.after)

    def roll_back(self, place: Place, receipt: Receipt) -> None:
        repo, ref = Path(receipt["repo"]), receipt["ref"]
        checked_out = f"branch {ref}" in query_git(repo, "worktree", "list", "--porcelain").splitlines()
        if checked_out or _commit(repo, ref) not in (receipt["commit"], ""):
            raise Conflict("conflict", f"{ref} is checked out, or has moved on\nDelete it by hand.")
        if _commit(repo, ref):
            _git(repo, "update-ref", "-d", ref, receipt["commit"])

    def _ref(self, goal: Goal) -> str:
        return f"refs/heads/{self.branch or f'genesis/{goal.id}'}"


def _message(goal: Goal) -> str:
    fixed = goal.evidence.fixed
    subject = " ".join(goal.description.split()) or (f"Make {fixed[0]} pass" if fixed else "Apply a patch")
    tests = "".join(f"- {name}\n" for name in fixed[:20])
    return f"{subject[:72]}\n\nGenesis goal {goal.id}. Tests that now pass: {len(fixed)}.\n{tests}"


def _commit(repo: Path, name: str) -> str:
    return query_git(repo, "rev-parse", "--verify", "-q", "--end-of-options", f"{name}^{{commit}}").strip()


def _holds(repo: Path, commit: str, state: FileState) -> bool:
    found = query_git(repo, "rev-parse", "--verify", "-q", f"{commit}:./{state.path}").strip()
    return found == ("" if state.absent else _blob(repo, state))


def _blob(repo: Path, state: FileState, *options: str) -> str:
    """With its path, so that git converts line endings as `git add` would."""
    path = "--no-filters" if state.mode == FileMode.FILE_MODE_SYMLINK else f"--path={state.path}"
    return _git(repo, "hash-object", "--stdin", path, *options, feed=state.content)


def _git(repo: Path, *arguments: str, index: str = "", feed: bytes = b"") -> str:
    variables = {f"GIT_{role}_{key}": AUTHOR[key] for role in ("AUTHOR", "COMMITTER") for key in AUTHOR}
    variables |= {"GIT_INDEX_FILE": index} if index else {}
    done = run_git(repo, *arguments, feed=feed, variables=variables)
    if done.returncode:
        problem = done.stderr.decode(errors="replace").strip()
        raise EnvironmentFault("git_failed", f"git {arguments[0]} failed: {problem:.300}\nCheck {repo}.")
    return done.stdout.decode().strip()
