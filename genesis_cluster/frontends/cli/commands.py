"""Every command by name, as `genesis --help` groups them. A command's module is imported when it is used."""

import os
from contextlib import suppress
from importlib import import_module
from typing import Any, NamedTuple

import typer
from typer.core import TyperCommand, TyperGroup

from genesis_cluster.base.faculty_registry import faculty_of_command, require
from genesis_cluster.errors import InputError


class Entry(NamedTuple):
    source: str
    """`module:name` in this package, of a function or a `Typer`."""
    summary: str
    """The first paragraph of its own help."""
    takes_command: bool = False
    """In `run make -j2`, the options are make's."""


SECTIONS = {
    "Start here": {
        "verify": Entry("solve_and_verify:verify", "Judge a change: the working tree, a branch or a patch."),
        "solve": Entry("solve_and_verify:solve", "Find a patch that makes the failing tests pass."),
        "show": Entry("goals:show", "Show a goal's verdict, findings, evidence and patch."),
        "apply": Entry("goals:apply", "Write a goal's patch to its repository."),
        "undo": Entry("goals:undo", "Take an applied patch back."),
        "setup": Entry("setup:setup", "Connect the coding agents on this machine: the stop hook, and MCP."),
        "doctor": Entry("node:doctor", "Check that this machine can run Genesis."),
    },
    "Goals and projects": {
        "goals": Entry("goals:goals", "List goals, newest first."),
        "watch": Entry("goals:watch", "Wait for a goal's result. Ctrl-C stops watching, not the goal."),
        "cancel": Entry("goals:cancel", "Stop a goal."),
        "dashboard": Entry(
            "dashboard:dashboard",
            "Serve a live page of goals, memory, learning and settings, in the background.",
        ),
        "consent": Entry("consent:consent", "Let a project's settings reach outside its repository."),
    },
    "Editors and agents": {
        "stop-hook": Entry(
            "setup:stop_hook", "Judge an agent's turn, and keep it from stopping on a rejected change."
        ),
        "mcp": Entry("mcp:mcp", "Serve memory, solving and verifying to other agents, over MCP on stdio."),
        "export-config": Entry(
            "setup:export_config", "Print the entry that connects a client, for pasting into its settings."
        ),
    },
    "This installation": {
        "models": Entry("models:app", "List, download and choose models."),
        "up": Entry("node:up", "Start the node, and keep it running until `down`."),
        "down": Entry("node:down", "Stop the node. Unfinished goals and watches resume when it next starts."),
        "status": Entry("node:status", "Show whether the node runs, where, and with which actors."),
        "token": Entry("tokens:app", "Print the bearer token for gRPC clients, or manage a team's tokens."),
        "backup": Entry("backup:backup", "Write an encrypted archive of this instance, even while it runs."),
        "restore": Entry("backup:restore", "Bring an archive back, in a GENESIS_HOME that has no data."),
    },
    "Memory (optional)": {
        "memory": Entry("memory:app", "Remember and recall, by project."),
        "chat": Entry(
            "chat.talking:chat", "Ask about the project, record decisions and start goals, in words."
        ),
        "chats": Entry("chat.history:app", "List, read or delete conversations."),
        "run": Entry(
            "running:run",
            "Run a command, keep all its output, and show the ten lines that matter.",
            takes_command=True,
        ),
        "log": Entry("running:log", "Show the output that `run` or a verdict kept."),
        "gateway": Entry(
            "gateway:app",
            "Serve OpenAI's and Anthropic's protocols, with memory, compaction and receipts.",
        ),
    },
    "Learning (optional)": {
        "learn": Entry("learning:learn", "Turn a repository's small fix commits into schemas."),
        "schemas": Entry("schemas:app", "Fixes that were generalised, and are tried first where they match."),
        "learning": Entry(
            "learning:learning", "Show what has been learned, and how well expectations have held."
        ),
        "dream": Entry(
            "learning:dream", "Tidy memory and draw conclusions from past goals, as an idle node does."
        ),
        "experiment": Entry(
            "experiments:app", "Try strategies on fixed tasks, with equal budgets, and compare them."
        ),
        "evolve": Entry(
            "evolution:app", "Mutate prompts and search parameters, and keep what proves better."
        ),
        "peer": Entry(
            "peers:app", "Pair with other instances, share memories and schemas, and lend them work."
        ),
    },
    "Working unattended (optional)": {
        "watch-repo": Entry(
            "mind:watch_repo", "Test each new commit in the background, and repair those that break a test."
        ),
        "approvals": Entry("actions:approvals", "List the actions that wait for you."),
        "approve": Entry(
            "actions:approve", "Let a waiting action go ahead. A waiting goal's id will do, too."
        ),
        "deny": Entry("actions:deny", "Refuse a waiting action."),
        "trust": Entry("trust:app", "Show or change what Genesis may do without asking."),
        "audit": Entry("actions:audit", "List what Genesis asked to do, who decided, and what came of it."),
        "act": Entry(
            "actions:act",
            "Write a file, commit a patch, post to GitHub or notify; with checks and an audit entry.",
        ),
        "rollback": Entry("actions:rollback", "Take an action back."),
        "channels": Entry(
            "channels:app", "Be notified by Telegram, email or webhook; take goals from Telegram and mail."
        ),
        "tools": Entry(
            "tools:app", "The agent's further tools: MCP servers, the web, forged tools and skills."
        ),
        "mind": Entry(
            "mind:app", "Show what Genesis attends to between requests, and what each gauge has changed."
        ),
        "self": Entry(
            "itself:app",
            "Ask about Genesis's code or your project's; check Genesis, or have it improve itself.",
        ),
    },
}
COMMANDS = {name: entry for entries in SECTIONS.values() for name, entry in entries.items()}
NAME_WIDTH = max(map(len, COMMANDS))
EXAMPLES = {
    "genesis verify": "Judge your branch and uncommitted edits.",
    "genesis solve --model none": "Look for a small fix, and print it with an ID.",
    "genesis apply ID": "Write that fix to your files.",
    "genesis solve --help": "List a command's options.",
}


class Commands(TyperGroup):
    """It lists summaries, and loads the one command that is named."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.commands = {name: TyperCommand(name, help=entry.summary) for name, entry in COMMANDS.items()}

    def format_options(self, ctx: Any, formatter: Any) -> None:
        """All of the help below the description. Typer would put the options first."""
        first, *others = (
            (heading, [(name.ljust(NAME_WIDTH), entry.summary) for name, entry in entries.items()])
            for heading, entries in SECTIONS.items()
        )
        examples = ("For example, in a repository with tests", list(EXAMPLES.items()))
        options = ("Options", [row for each in self.get_params(ctx) if (row := each.get_help_record(ctx))])
        for heading, rows in (first, examples, *others, options):
            with formatter.section(heading):
                formatter.write_dl(rows)

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if faculty := faculty_of_command(args):
            require(faculty, _switched_off())
        if args[0] in COMMANDS:
            self.load(args[0])
        return super().resolve_command(ctx, args)

    def load(self, name: str) -> None:
        # Rich's help puts <bool> after a flag, as if it took a value.
        entry, holder = COMMANDS[name], typer.Typer(rich_markup_mode=None)
        module, attribute = entry.source.split(":")
        source = getattr(import_module(f"{__package__}.{module}"), attribute)
        if isinstance(source, typer.Typer):
            holder.add_typer(source, name=name)
        else:
            settings = {"allow_interspersed_args": not entry.takes_command}
            holder.command(name, context_settings=settings)(source)
        self.commands[name] = typer.main.get_group(holder).commands[name]


def _switched_off() -> list[str]:
    """Settings are slow to load, and `run` needs no other. Bad ones are left for the command to report."""
    from genesis_cluster.base.home import Home

    with suppress(InputError, OSError):
        home = Home.from_environment()
        if "GENESIS_WITHOUT" in map(str.upper, os.environ) or b"without" in home.config.read_bytes().lower():
            from genesis_cluster.config import load_settings

            return load_settings(home).without
    return []
