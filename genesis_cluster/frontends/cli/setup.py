"""`genesis setup`, `genesis export-config` and the help of `genesis stop-hook`."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from genesis_cluster.base.home import Home
from genesis_cluster.errors import InputError
from genesis_cluster.frontends.cli.output import AsJson, notify, print_json, print_table, say

if TYPE_CHECKING:
    from genesis_cluster.frontends.setup.changes import Change

DONE = {"create": "created", "update": "updated", "delete": "deleted"}


def setup(
    clients: Annotated[
        list[str] | None, Argument(metavar="[CLIENT]...", help="Default: all that are installed.")
    ] = None,
    preview: Annotated[bool, Option("--preview", help="Show the changes, and make none.")] = False,
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask.")] = False,
    revert: Annotated[bool, Option("--revert", help="Take Genesis out again.")] = False,
    hooks: Annotated[bool, Option(help="Add the prompt hook and the stop hook.")] = True,
    stop_hook: Annotated[
        bool, Option(help="Add the hook that keeps an agent from stopping on a rejected change.")
    ] = True,
    capture: Annotated[
        bool | None, Option(help="Have the hook store prompts and replies in memory. At first it does not.")
    ] = None,
    listing: Annotated[bool, Option("--list", help="List the clients that Genesis knows.")] = False,
    as_json: AsJson = False,
) -> int:
    """Connect the coding agents on this machine: the stop hook, and MCP."""
    from genesis_cluster.frontends.setup.changes import Setup
    from genesis_cluster.frontends.setup.editors import installed_editors
    from genesis_cluster.frontends.setup.table import EDITORS, editor_named

    named = [editor_named(name) for name in clients or ()]
    if (revert and not hooks) or (capture is not None and (revert or not hooks)):
        raise InputError("bad_usage", "--revert, --no-hooks and --capture do not go together\nGive one.")
    if revert and not stop_hook:
        raise InputError("bad_usage", "--revert and --no-stop-hook do not go together\nGive one.")
    home = Home.from_environment()
    if listing:
        _print_known(home, as_json)
        return 0
    work = Setup(home)
    if revert:
        changes = work.plan_revert(named or list(EDITORS.values()))
    else:
        changes = work.plan(named or installed_editors(), hooks=hooks, capture=capture, stop_hook=stop_hook)
    asks = not (preview or yes or revert) and any(change.is_due for change in changes)
    if asks and not _agrees(changes, as_json):
        say("Nothing was changed.")
        return 1
    if not preview:
        work.apply(changes)
    if as_json:
        print_json({"applied": not preview, "files": [_document(change) for change in changes]})
    else:
        _print_changes(changes, done=not preview)
        say(_conclusion(changes, preview, revert))
    return int(any(change.problem for change in changes))


def export_config(
    client: Annotated[
        str | None, Argument(metavar="[CLIENT]", help="Default: the form that most clients take.")
    ] = None,
    hook: Annotated[bool, Option("--hook", help="Print the hooks' entries instead.")] = False,
    as_json: AsJson = False,
) -> None:
    """Print the entry that connects a client, for pasting into its settings."""
    from genesis_cluster.frontends.setup.editors import hook_snippet, server_snippet
    from genesis_cluster.frontends.setup.launch import Launch
    from genesis_cluster.frontends.setup.table import GENERIC, editor_named

    editor = GENERIC if client in (None, GENERIC.id) else editor_named(client or "")
    file, snippet = (hook_snippet if hook else server_snippet)(editor, Launch.of(Home.from_environment()))
    path = None if editor is GENERIC else str(file)
    if as_json:
        print_json({"client": editor.id, "path": path, "snippet": snippet})
        return
    if path:
        notify(f"Merge this into {path}")
    print(snippet, end="")


def stop_hook(
    client: Annotated[
        str, Option(metavar="NAME", help="Whose protocol: claude-code, codex, cursor or gemini.")
    ] = "claude-code",
) -> int:
    """Judge an agent's turn, and keep it from stopping on a rejected change.

    The agent's program runs this, with its event on stdin. `genesis setup` installs it.
    """
    from genesis_cluster.frontends.cli.stop_hook.command import run

    return run(["--client", client])


def _agrees(changes: Sequence[Change], as_json: bool) -> bool:
    if not as_json:
        _print_changes(changes, done=False)
    if as_json or not all(stream and stream.isatty() for stream in (sys.stdin, sys.stdout)):
        raise InputError(
            "needs_consent",
            "nothing was changed, since Genesis cannot ask here\nAdd --yes, or --preview just to look.",
        )
    try:
        return input("Make these changes? [y/N] ").strip().lower() in ("y", "yes")
    except EOFError:
        return False


def _action(change: Change) -> str:
    if not change.is_due:
        return "skip" if change.problem else "none"
    return "create" if change.before is None else "delete" if change.after is None else "update"


def _lines(change: Change) -> list[str]:
    from genesis_cluster.frontends.setup.preview import changed_lines

    return changed_lines(change.before, change.after) if change.is_due else []


def _document(change: Change) -> dict[str, object]:
    return {
        "path": str(change.path),
        "clients": [editor.id for editor in change.editors],
        "action": _action(change),
        "lines": _lines(change),
        "backup": change.backup and str(change.backup),
        "problem": change.problem or None,
    }


def _print_changes(changes: Sequence[Change], *, done: bool) -> None:
    for change in changes:
        names = ", ".join(editor.name for editor in change.editors) + (
            " (hook)" if not change.servers else ""
        )
        if change.problem:
            problem = change.problem.replace("\n", "\n  ")
            say(f"{names}: left {change.path} alone: {problem}", colour="yellow")
        elif not change.is_due:
            say(f"{names}: nothing to change in {change.path}")
        elif done:
            say(f"{names}: {DONE[_action(change)]} {change.path}", bold=True)
            notes = [each.hooks.note for each in change.hooks.values() if each.hooks and change.next_record]
            for note in filter(None, [change.backup and f"backup: {change.backup}", *notes]):
                say(f"  {note}")
        else:
            say(f"{names}: would {_action(change)} {change.path}", bold=True)
            for line in _lines(change):
                say(f"  {line}", colour="green" if line.startswith("+") else "red")


def _conclusion(changes: Sequence[Change], preview: bool, revert: bool) -> str:
    if not (changes or revert):
        return "No client was found. `genesis setup --list` shows where Genesis looked."
    if preview or not any(change.is_due for change in changes):
        return "Nothing was changed."
    return "Restart the clients for this to take effect." + (
        " `genesis setup --revert` undoes it." if not revert else ""
    )


def _print_known(home: Home, as_json: bool) -> None:
    from genesis_cluster.frontends.setup.editors import known_editors

    known = known_editors(home)
    if as_json:
        print_json({"clients": known})
        return
    rows = [
        (
            each["id"],
            "connected" if each["connected"] else "installed" if each["installed"] else "",
            "prompt, stop" if each["stop_hook"] else "prompt" if each["hook"] else "",
            each["path"],
        )
        for each in known
    ]
    print_table([("CLIENT", "STATE", "HOOKS", "SETTINGS"), *rows])
