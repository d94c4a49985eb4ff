"""Carries out the model's requests. One that raises has changed nothing, and can be made again."""

from collections.abc import Callable

from genesis_cluster.base.token_counts import estimate_tokens
from genesis_cluster.core.ports import ProposerRuns
from genesis_cluster.core.proposers.agent import tools
from genesis_cluster.core.proposers.agent.browsing import excerpt, grep, listing
from genesis_cluster.core.proposers.agent.plans import Planning
from genesis_cluster.core.proposers.agent.working_copy import WorkingCopy, normalised
from genesis_cluster.core.proposers.rewrite.replies import Unusable
from genesis_cluster.stored.agent_pb2 import AgentMemo

LONGEST_RUN_SECONDS = 300
NOTE_TOKENS = 300
"""For all notes together."""


class Toolbox:
    def __init__(
        self, memo: AgentMemo, copy: WorkingCopy, runs: ProposerRuns, report: Callable[[str], None]
    ) -> None:
        self._memo = memo
        self._copy = copy
        self._runs = runs
        self._report = report
        self._planning = Planning(memo.plan, copy, runs, report)

    def use(self, request: tools.Request, tokens: int) -> str:
        """Raises Unusable with the reason for a refusal."""
        copy = self._copy
        match request:
            case tools.List(path=path):
                return listing(copy.files, normalised(path), tokens)
            case tools.Read(path=path, start=start, end=end):
                return excerpt(copy.document(normalised(path)), start, end, tokens)
            case tools.Grep(pattern=pattern, path=path):
                return grep(copy.files, pattern, normalised(path), tokens)
            case tools.Edit(path=path, search=search, replace=replace):
                return self._edit(normalised(path), search, replace, tokens)
            case tools.Create(path=path, content=content):
                copy.create(normalised(path), content)
                return self._changed("created", normalised(path))
            case tools.Revert(path=path):
                copy.revert(normalised(path))
                return self._changed("reverted", normalised(path))
            case tools.Run(command=command, seconds=seconds):
                return self._run(command, min(max(seconds, 1), LONGEST_RUN_SECONDS))
            case tools.Note(text=text):
                return self._note(text.strip())
            case tools.Plan(steps=steps):
                return self._planning.adopt(steps)
            case tools.Done():
                return self._planning.finish_step()
        raise TypeError(request)

    def _edit(self, path: str, search: str, replace: str, tokens: int) -> str:
        edit = self._copy.edit(path, search, replace)
        line = self._copy.files[path].count(b"\n", 0, edit.start) + 1
        document = self._copy.document(path)
        start = min(line, len(document.lines)) - 2
        shown = excerpt(document, start, line + edit.replacement.count(b"\n") + 2, tokens // 3)
        return f"{self._changed('edited', path)}\n{shown}"

    def _changed(self, verb: str, path: str) -> str:
        self._memo.untried = bool(self._memo.changed)
        self._report(f"{verb} {path}")
        # Only a warning, because the next edit may complete this one.
        error = self._copy.syntax_error(path) if path in self._memo.changed else ""
        return f"{verb.capitalize()} {path}." + (f" It does not parse now: {error}" if error else "")

    def _run(self, command: str, seconds: int) -> str:
        ended = self._runs.run(self._copy.edits(), command, seconds)
        outcome = f"stopped at its limit on {ended.exceeded}" if ended.exceeded else f"exit code {ended.code}"
        self._report(f"ran {command[:80]}: {outcome}")
        return f"{outcome}\n{ended.output}"

    def _note(self, text: str) -> str:
        notes = self._memo.notes
        if text not in notes:
            if estimate_tokens("\n".join([*notes, text])) > NOTE_TOKENS:
                raise Unusable("That does not fit in what is left of your notes, and was not kept.")
            notes.append(text)
        return "Noted."
