"""`catsdk bank`: the group. Each command's module is imported only when it is needed."""

from pkgutil import resolve_name

import click

COMMANDS = {
    "import": "bank_edit:import_",
    "list": "bank_view:list_",
    "show": "bank_view:show",
    "add": "bank_edit:add",
    "edit": "bank_edit:edit",
    "retire": "bank_edit:retire",
    "check": "bank_view:check",
    "diff": "bank_view:diff",
    "history": "bank_view:history",
    "export": "bank_view:export",
    "report": "bank_report:command",
    "link": "bank_link:command",
}


class BankGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return resolve_name(f"catsdk.cli.{COMMANDS[cmd_name]}") if cmd_name in COMMANDS else None


@click.group(cls=BankGroup)
def command() -> None:
    """Keep item banks. BANK is a file, or a stored NAME or NAME@VERSION."""
