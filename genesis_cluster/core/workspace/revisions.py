"""Which commits a change lies between."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from genesis_cluster.core.workspace.git import query_git, run_git
from genesis_cluster.errors import InputError

_USUAL_DEFAULTS = ("main", "master", "trunk")
_COMMIT_ID = re.compile(r"[0-9a-f]{40,64}")


@dataclass(frozen=True)
class Revision:
    commit: str
    name: str
    """The branch or other ref by which the user knows it."""

    def __str__(self) -> str:
        short = self.commit[:7]
        return short if self.commit.startswith(self.name) else f"{self.name} ({short})"


def in_repository(root: Path) -> bool:
    """A folder that the repository around it ignores is not part of it."""
    inside, _, prefix = query_git(root, "rev-parse", "--is-inside-work-tree", "--show-prefix").partition("\n")
    return inside == "true" and not (prefix.strip() and query_git(root, "check-ignore", "."))


def require_repository(root: Path) -> None:
    if in_repository(root):
        return
    complaint = run_git(root, "rev-parse", "--git-dir").stderr.decode(errors="replace").strip()
    if complaint and "not a git repository" not in complaint:
        raise InputError("no_repo", f"git cannot read {root}\n{complaint[:500]}")
    raise InputError(
        "no_repo",
        f"{root} is not part of a git repository, so there is no base to compare it with\n"
        "Name a repository with --repo, or give the change as a diff with --patch.",
    )


def resolve(root: Path, ref: str) -> Revision:
    if commit := _commit(root, ref):
        return Revision(commit, ref)
    advice = "Name a branch, a tag or a commit; fetch it first if it is a remote's."
    if ".." in ref:
        advice = "Name one commit with --base, and the other with --head."
    raise InputError("bad_revision", f"{ref[:200]!r} names no commit in {root}\n{advice}")


def find_base(root: Path, base: str | None, head: Revision | None) -> Revision:
    """The merge base of `base`, or else the default branch, and `head`, or else the working tree."""
    tips = [head.commit] if head else _parents_of_working_tree(root)
    if base is not None:
        named = resolve(root, base)
        return _merge_base(root, named.name, [named.commit], tips)
    name, commits = default_branch(root)
    on_it = query_git(root, "symbolic-ref", "--quiet", "HEAD").strip() == f"refs/heads/{name}"
    if not head and (on_it or not commits):
        return Revision(tips[0], "HEAD")
    if not commits:
        raise InputError("bad_revision", f"found no default branch in {root}\nName the base with --base.")
    return _merge_base(root, name, commits, tips)


def default_branch(root: Path) -> tuple[str, list[str]]:
    """Its name, and its tips here and on the remotes, since any of them may be behind the others."""
    remotes = sorted(query_git(root, "remote").split(), key=lambda remote: remote != "origin")
    announced = [
        query_git(root, "symbolic-ref", "--quiet", f"refs/remotes/{remote}/HEAD")
        .strip()
        .removeprefix(f"refs/remotes/{remote}/")
        for remote in remotes
    ]
    configured = query_git(root, "config", "init.defaultBranch").strip()
    for name in filter(None, (*announced, configured, *_USUAL_DEFAULTS)):
        # Any other remote may be a contributor's fork, whose default branch holds the change itself.
        shared = dict.fromkeys(("origin", "upstream", *remotes[:1]))
        refs = [f"refs/heads/{name}", *(f"refs/remotes/{remote}/{name}" for remote in shared)]
        if commits := [commit for ref in refs if (commit := _commit(root, ref))]:
            return name, commits
    return "", []


def nearest_tag(root: Path, commit: str) -> str:
    tag = query_git(root, "describe", "--tags", "--abbrev=0", commit).strip()
    return os.fsencode(tag).decode(errors="replace")


def _commit(root: Path, ref: str) -> str:
    if not ref or not ref.isprintable() or ref.startswith("-"):
        return ""
    # In two steps, because a suffix would become part of a ref such as ":/subject".
    for suffix in ("", "^{commit}"):
        ref = query_git(root, "rev-parse", "--verify", "--quiet", ref + suffix).strip()
        if not _COMMIT_ID.fullmatch(ref):
            return ""
    return ref


def _parents_of_working_tree(root: Path) -> list[str]:
    """HEAD, and what is being merged into it."""
    if not (head := _commit(root, "HEAD")):
        raise InputError(
            "no_commits",
            f"{root} has no commit yet, so there is no base to compare it with\n"
            "Commit the code as it was before the change, or give the change as a diff with --patch.",
        )
    return [head, *filter(None, [_commit(root, "MERGE_HEAD")])]


def _merge_base(root: Path, name: str, commits: list[str], tips: list[str]) -> Revision:
    found = [base for tip in tips for base in query_git(root, "merge-base", tip, *commits).split()]
    if found:
        newest = query_git(root, "merge-base", "--independent", *found).split()
        return Revision((newest or found)[0], name)
    if query_git(root, "rev-parse", "--is-shallow-repository").strip() == "true":
        raise InputError(
            "no_merge_base",
            f"this shallow clone does not reach the commit where the change left {name}\n"
            "Run `git fetch --unshallow`, or name a commit that it has with --base.",
        )
    raise InputError(
        "no_merge_base", f"the change shares no history with {name}\nName one of its ancestors with --base."
    )
