"""Commands that plainly wait for a person, and what to run instead."""

import re
from collections.abc import Sequence
from pathlib import PurePath

from genesis_cluster.errors import InputError

_NO_OPTION = r"(?!.* (?:{})(?:[ =]|$))"
# Matched against the program's name and its arguments, joined by spaces.
INTERACTIVE = {
    r"(?:vim?|nvim|nano|emacs)(?= |$)(?!.* (?:--batch|--headless|-es|--version|--help))": "Use sed.",
    r"(?:less|more)(?: |$)": "Use cat.",
    r"(?:htop|btop|top(?!.* -\w*b))(?: |$)": "Use ps, or top -b -n 1.",
    r"watch ": "Run the command once.",
    r"(?:python[\d.]*|ipython|node|irb|ghci|lua|R|(?:ba|z|da|fi)?sh)(?: -i\b(?!.* -c)|$)": "Name a script.",
    r"(?:psql|mysql|sqlite3|redis-cli|mongosh|gdb|tmux|screen|ssh [^ ]+)$": "Give it something to run.",
    r"git (?:add|checkout|reset|restore|stash|commit)(?: [\w./]+)* (?:-p|--patch)\b": "Name whole files.",
    r"git (?:add|rebase|clean) (?:.* )?(?:-i|--interactive)\b": "Leave out -i.",
    r"git commit(?= |$)"
    + _NO_OPTION.format(r"-\w*[mFC].*|--(?:message|file|no-edit|fixup|dry-run|help)"): "Add -m.",
    r"(?:docker|podman|kubectl) (?:compose )?(?:run|exec) (?:.* )?-(?:it|ti)\b": "Leave out -it.",
    r"(?:npm|yarn) init$": "Add -y.",
    r"pytest (?:.* )?--(?:pdb|trace)(?: |$)": "Leave out the debugger.",
}


def commands_in(script: str) -> list[list[str]]:
    """Roughly, and apart from those that read from a pipe or write to one."""
    unquoted = re.sub(r"([\"']).*?\1", "_", script)
    return [part.split() for part in re.split(r"&&|\|\||;", unquoted) if part.strip() and "|" not in part]


def refuse_interactive(command: Sequence[str]) -> None:
    line = " ".join([PurePath(command[0]).name, *command[1:]])[:4096]
    for pattern, advice in INTERACTIVE.items():
        if re.match(pattern, line, re.DOTALL):
            raise InputError(
                "interactive_command", f"`{line[:60]}` is interactive, and would get no terminal\n{advice}"
            )
