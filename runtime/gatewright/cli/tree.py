"""Build the parser from the catalogue of commands."""

from collections.abc import Callable
from functools import wraps
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from gatewright.cli.catalogue import COMMANDS_BY_HEADING, CommandGroup
from gatewright.cli.helps import PlainCommand
from gatewright.commands.output import output
from gatewright.commands.result import CommandResult

_COMMANDS = {
    name: entry for commands in COMMANDS_BY_HEADING.values() for name, entry in commands.items()
}
# The functions of these commands end in `_`, since the names are Python's own.
_RESERVED_NAMES = ("import", "list")


class _GroupWithHeadings(TyperGroup):
    """The top of the tree, whose help lists the commands under their headings."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(len(name) for name in _COMMANDS)
        for heading, names in COMMANDS_BY_HEADING.items():
            rows = [(name.ljust(width), self.commands[name].help) for name in names]
            with formatter.section(heading):
                formatter.write_dl(rows)


def command_tree(wanted: str | None = None) -> typer.Typer:
    """Return the parser.

    If `wanted` names a command, the parser has only that one, since each slows the start.
    """
    app = _new_group("Pull-request checks for LLM agents.", _GroupWithHeadings)
    app.info.epilog = "Exit codes: 0 done, 1 bad input, 2 not measured, 3 a check failed."
    app.callback()(_global_options)

    names = [wanted] if wanted in _COMMANDS else list(_COMMANDS)
    for name in names:
        entry = _COMMANDS[name]
        if isinstance(entry, CommandGroup):
            _add_group(app, name, entry)
        else:
            _add_command(app, name, entry)
    return app


def _new_group(help: str, cls: type[TyperGroup] = TyperGroup) -> typer.Typer:
    return typer.Typer(
        help=help,
        cls=cls,
        # Plain help starts in half the time.
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        no_args_is_help=True,
        context_settings={"help_option_names": ["-h", "--help"]},
    )


def _add_group(app: typer.Typer, name: str, entry: CommandGroup) -> None:
    group = _new_group(entry.help)
    app.add_typer(group, name=name)
    for command in entry.commands:
        _add_command(group, command, entry.module)


def _add_command(group: typer.Typer, name: str, module: str) -> None:
    function_name = name.replace("-", "_")
    if name in _RESERVED_NAMES:
        function_name += "_"
    function = getattr(import_module(f"gatewright.features.{module}"), function_name)
    group.command(name, cls=PlainCommand)(_printing_its_result(function))


def _printing_its_result(command: Callable[..., CommandResult]) -> Callable[..., int]:
    """Wrap a command so that its result is printed in the form that its options ask for."""

    @wraps(command)
    def run(**options: Any) -> int:
        output.choose(options.get("json", False), options.get("format", "text"))
        result = command(**options)
        output.finish(result)
        return result.exit_code

    return run


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"gatewright {version('gatewright')}")
        raise typer.Exit


def _global_options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Declare the options that come before any command."""
