"""The command line. Each module of `commands` registers its own, and imports what is heavy only when it runs."""

import importlib
import pkgutil

import click

from mcr.flows.cli import commands
from mcr.flows.cli.frame import cli


def all_commands() -> click.Group:
    for module in pkgutil.iter_modules(commands.__path__):
        importlib.import_module(f"{commands.__name__}.{module.name}")
    return cli


def main() -> None:
    all_commands()(prog_name="mcr")
