"""The command line: it parses, calls and prints. Heavy imports wait until a command needs them."""

import sys
import warnings

import typer

from regimebench.cli import describing, reporting, running
from regimebench.cli.options import REFUSED
from regimebench.contract import UsageError

app = typer.Typer(
    help="Does a learned model have the system's real dynamics?",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

app.command("list")(describing.list_everything)
for command in (
    describing.explain,
    *(running.check, running.run, running.tune, running.export, running.generate),
    *(reporting.leaderboard, reporting.compare, reporting.reproduce),
    *(reporting.submit, reporting.verify),
):
    app.command()(command)


def main() -> None:
    """Run the command line, with refusals and warnings as plain messages."""
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    try:
        app()
    except UsageError as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(REFUSED)
