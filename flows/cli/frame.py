"""What all commands share: flags made from settings, `--json`, and exit statuses.

Only click is imported until a command is chosen, which keeps `mcr --help` quick.
"""

import atexit
import gc
import json
import logging
import sys
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from functools import cached_property
from typing import TYPE_CHECKING, NoReturn

import click

from mcr import __version__
from mcr.errors import McrError
from mcr.flows.cli.help import HELP_ALL, write_commands, write_flags

if TYPE_CHECKING:
    from mcr.display.summary import Summary

Action = Callable[..., "Summary"]

_RESUME = "Finished work is kept; run the same command again."
_FURTHER_HELP = "`mcr COMMAND --help` shows the common flags and an example; --help-all shows every flag."


class _Commands(click.Group):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        write_commands(self.commands, formatter)
        click.Command.format_options(self, ctx, formatter)


@click.group(
    cls=_Commands,
    epilog=_FURTHER_HELP,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(__version__, prog_name="mcr")
def cli() -> None:
    """Turn pull requests into a multi-round code review benchmark, and score AI reviewers on it.

    Start with `mcr demo`. At any point, `mcr status` says what to run next.
    """
    # Imports and records make many objects and few cycles, so searching for cycles is much of a short command.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


class _Command(click.Command):
    def __init__(
        self, path: str, action: Action, flags: str, role: str | None, own: Sequence[click.Parameter], reads_files: bool
    ) -> None:
        super().__init__(path.split()[-1], params=list(own), help=action.__doc__)
        self._path = path
        self._action, self._flag_names, self._role, self._reads_files = action, flags.split(), role, reads_files

    @cached_property
    def _flags(self) -> list[click.Parameter]:
        from mcr.flows.cli.flags import setting_flags

        as_json = click.Option(["--json", "as_json"], is_flag=True, help="Print one JSON object and nothing else.")
        return [*setting_flags([*self._flag_names, "dir", "config"], self._role), as_json]

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        *own, help_flag = super().get_params(ctx)
        return [*own, *self._flags, help_flag, HELP_ALL]

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        write_flags(self._path, ctx, formatter)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """A flag whose value is optional leaves the next word alone where an argument needs it."""
        try:
            return super().parse_args(ctx, list(args))
        except click.MissingParameter:
            optional = {each.opts[0] for each in self.params if getattr(each, "flag_value", None) == ""}
            return super().parse_args(ctx, [f"{word}=" if word in optional else word for word in args])

    def invoke(self, ctx: click.Context) -> None:
        import sqlite3

        from mcr.display.summary import WORK_MISSING
        from mcr.display.terminal import for_output
        from mcr.flows.cli.effects import refuse_idle_flags
        from mcr.flows.cli.flags import settings_from_flags
        from mcr.flows.cli.suggestions import Suggestions

        flags = dict(ctx.params)
        as_json = flags.pop("as_json")
        own = {parameter.name: flags.pop(parameter.name) for parameter in self.params if parameter.name}
        suggestions = Suggestions(cli, flags)
        _log_to_stderr(suggestions)
        try:
            with redirect_stdout(sys.stderr):
                settings = settings_from_flags(flags, self._role, self._reads_files)
                refuse_idle_flags(str(self.name), settings, flags | own)
                # It may be from before workspaces had a .gitignore. Only `status` promises to write nothing.
                if settings.workspace.exists and self.name != "status":
                    settings.workspace.hide_from_git()
                summary = self._action(settings, **own)
        except McrError as error:
            _fail(suggestions.completed(str(error)), error.exit_status, as_json)
        except (FileNotFoundError, IsADirectoryError, NotADirectoryError, FileExistsError, PermissionError) as error:
            _fail(f"{error.filename}: {error.strerror}", McrError.exit_status, as_json)
        except OSError as error:
            cause = f"{error.filename}: {error.strerror}" if error.filename else error
            _fail(f"{cause}. {_RESUME}", WORK_MISSING, as_json)
        except sqlite3.OperationalError as error:
            advice = " Check that the disk has room." if "disk" in str(error) else ""
            _fail(f"the workspace's store.sqlite: {error}.{advice} {_RESUME}", WORK_MISSING, as_json)
        except sqlite3.DatabaseError as error:
            advice = "move it away, and `mcr score` restores it from copies/store.db"
            _fail(f"the workspace's store.sqlite is damaged ({error}); {advice}", McrError.exit_status, as_json)
        except KeyboardInterrupt:
            _fail(f"interrupted. {_RESUME}", WORK_MISSING, as_json)
        if as_json:
            click.echo(summary.to_json())
        else:
            click.echo(for_output(suggestions.after(summary, settings.workspace).completed(summary.markdown())))
        ctx.exit(summary.exit_status)


def _log_to_stderr(formatter: logging.Formatter) -> None:
    logger = logging.getLogger("mcr")
    logger.handlers, logger.propagate = [logging.StreamHandler()], False
    logger.handlers[0].setFormatter(formatter)
    logger.setLevel(logging.INFO)


def _fail(message: str, status: int, as_json: bool) -> NoReturn:
    click.echo(f"Error: {message}", err=True)
    if as_json:
        click.echo(json.dumps({"error": message}))
    sys.exit(status)


def command(
    name: str,
    flags: str = "",
    *own: click.Parameter,
    role: str | None = None,
    group: click.Group = cli,
    reads_files: bool = True,
) -> Callable[[Action], Action]:
    """Register `action(settings, **own)`.

    `flags` names settings and whole sections, as in "dataset Selection". `role` is what `--model` stands for.
    Without `reads_files`, the settings come from flags and variables alone.
    """

    def register(action: Action) -> Action:
        path = name if group is cli else f"{group.name} {name}"
        group.add_command(_Command(path, action, flags, role, own, reads_files))
        return action

    return register
