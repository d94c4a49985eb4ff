"""Starting goals, following them, and using their patches."""

import re
from collections.abc import Iterable
from dataclasses import asdict
from functools import partial
from os.path import expanduser, isabs

from genesis_cluster.errors import InputError
from genesis_cluster.frontends.cli.formats.summary import abridge, findings_of, lines_of
from genesis_cluster.frontends.cli.output import document_of
from genesis_cluster.frontends.dashboard.calls import Area, Document, changes
from genesis_cluster.frontends.dashboard.history import Brief, brief_of
from genesis_cluster.frontends.dashboard.paging import PAGE, Cursor, page_of
from genesis_cluster.frontends.dashboard.working_tree import state_of_patch
from genesis_cluster.v1.goal_pb2 import Finding, Goal

JOURNAL_LINES = 200
FINDINGS_PER_CHECK = 5
PLANNED = re.compile(r"plan: (\d+)\. (.*)", re.DOTALL)
CHECKED = re.compile(r"step (\d+) (verified|failed): ")


class Goals(Area):
    def page(self, after: Cursor = "", standing: str = "", text: str = "") -> Document:
        words = text.casefold().split()

        def wanted(goal: Brief) -> bool:
            about = f"{goal.id} {goal.repo} {goal.asked_by} {goal.title}".casefold()
            return standing in ("", goal.standing) and all(word in about for word in words)

        if words or standing:
            goals, following = page_of(lambda token: (self.context.history.all(), ""), after, wanted)
        else:
            goals, following = page_of(partial(self.context.history.page, PAGE), after)
        return {"goals": goals, "next": following}

    def repos(self) -> list[str]:
        """Where the next goal is likely to be, likeliest first."""
        known = [self.context.repo, *(goal.repo for goal in self.context.history.page()[0])]
        return list(filter(None, dict.fromkeys(known)))

    def one(self, id: str) -> Document:
        goal = self.client.show(id)
        journal = self.client.journal(goal.id)
        return {
            **result_of(goal),
            "patch_state": state_of_patch(self.client, goal),
            "steps": steps_of(note for line in journal for note in line.notes),
            "events": sorted({line.event for line in journal}),
            "journal": journal[-JOURNAL_LINES:],
            "earlier_lines": max(0, len(journal) - JOURNAL_LINES),
        }

    @changes
    def start(self, repo: str, description: str = "", test: str = "", targets: str = "") -> Document:
        self.context.reread_settings()
        goal = self.client.solve(
            description, repo=_whole_path(repo), test=test.strip() or None, targets=_one_a_line(targets)
        )
        return {"id": goal.id}

    @changes
    def verify(
        self, repo: str, base: str = "", head: str = "", test: str = "", targets: str = "", allow: str = ""
    ) -> Document:
        if "\0" in base + head:
            raise InputError("bad_request", "a branch's name cannot hold a null character\nCorrect it.")
        self.context.reread_settings()
        goal = self.client.verify(
            None,
            repo=_whole_path(repo),
            test=test.strip() or None,
            base=base.strip() or None,
            head=head.strip() or None,
            targets=_one_a_line(targets),
            allow=allow.replace(",", " ").split(),
        )
        return {"id": goal.id}

    @changes
    def cancel(self, id: str) -> None:
        self.client.cancel(id)

    @changes
    def apply(self, id: str) -> None:
        self.client.apply(id)

    @changes
    def undo(self, id: str) -> None:
        self.client.undo(id)


def result_of(goal: Goal) -> Document:
    """The goal, with each thing that was said of it in one place: a reason, a finding or a further one."""
    said = findings_of(goal)
    shown, further = abridge([finding for finding in said if finding.check], FINDINGS_PER_CHECK)
    return {
        **document_of(goal),
        **asdict(brief_of(goal)),
        "reasons": [finding.message for finding in said if not finding.check],
        "findings": [_finding(finding) for finding in shown],
        "further_findings": [_finding(finding) for finding in further],
    }


def _finding(finding: Finding) -> Document:
    message, *detail = lines_of(finding)
    return document_of(finding) | {"message": message, "detail": detail}


def _whole_path(typed: str) -> str:
    repo = typed.strip()
    if "\0" in repo or not isabs(expanduser(repo)):
        raise InputError("no_repo", f"{repo[:200]!r} is not a whole path\nBegin it with / or ~.")
    return repo


def _one_a_line(text: str) -> list[str]:
    """A test's id may hold spaces and commas."""
    return [line.strip() for line in text.splitlines() if line.strip()]


def steps_of(notes: Iterable[str]) -> list[Document]:
    """The agent's plan as it now stands. A new plan replaces all from its first step on."""
    steps: list[Document] = []
    for note in notes:
        if planned := PLANNED.match(note):
            steps[int(planned[1]) - 1 :] = [{"text": planned[2], "standing": "open"}]
        elif (checked := CHECKED.match(note)) and 0 < int(checked[1]) <= len(steps):
            steps[int(checked[1]) - 1]["standing"] = checked[2]
    return steps
