"""How `genesis --help` groups and orders the commands."""

from typing import Any

from typer.core import TyperGroup

PANELS = {
    "Start here": "solve apply verify dashboard doctor",
    "Goals": "goals show watch cancel undo consent",
    "Memory": "memory chat chats run log",
    "Your editor and agents": "setup export-config mcp gateway",
    "Learning": "learn dream learning schemas experiment evolve peer",
    "Autonomy": "watch-repo approvals approve deny trust audit act rollback channels tools mind self",
    "This instance": "up down status token models backup restore",
}
PANEL_OF = {name: panel for panel, names in PANELS.items() for name in names.split()}


class Panels(TyperGroup):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        order = list(PANEL_OF)
        self.commands = {name: self.commands[name] for name in sorted(self.commands, key=order.index)}
        for name, command in self.commands.items():
            command.rich_help_panel = PANEL_OF[name]  # type: ignore[attr-defined]
