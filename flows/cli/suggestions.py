"""Making each command in a message work as printed, by adding the flags that say where the user is working."""

import logging
import os
import re
from collections.abc import Mapping
from typing import Any, Self

import click

from mcr.datasets.versions import dataset_names
from mcr.display.commands import QUOTED_COMMAND, with_flags
from mcr.display.summary import Summary
from mcr.storage.workspace import Workspace

_CARRIED = ("judge", "dataset", "dir", "config")
_NAME_A_NEW_DATASET = ("import", "mine")


class Suggestions(logging.Formatter):
    """It also formats the log, whose lines suggest commands too."""

    def __init__(self, commands: click.Group, given: Mapping[str, Any]) -> None:
        """A variable is spelt out too, since it may have been set for this one command."""
        super().__init__()
        self._commands = commands
        self._given = {name: given.get(name) or os.environ.get(f"MCR_{name.upper()}") or None for name in _CARRIED}

    def after(self, summary: Summary, workspace: Workspace) -> Self:
        """What follows is about the dataset that the command made or used, which may be newer than the one given."""
        # A pipeline's summary holds that of its main stage.
        stage = vars(summary)["stages"][summary.main] if hasattr(summary, "main") else summary
        made, given = getattr(stage, "dataset", None), self._given["dataset"]
        if isinstance(made, str) and ("@" in given if given else len(dataset_names(workspace)) > 1):
            self._given["dataset"] = made if given else made.partition("@")[0]
        return self

    def format(self, record: logging.LogRecord) -> str:
        return self.completed(super().format(record))

    def completed(self, text: str) -> str:
        return QUOTED_COMMAND.sub(self._completed, text)

    def _completed(self, found: re.Match[str]) -> str:
        words: list[str] = found[1].split()
        command: click.Command | None = self._commands
        for word in words[1:3]:
            command = command.commands.get(word) if isinstance(command, click.Group) else command
        if not command:
            return found[0]
        taken = {each.name for each in command.get_params(click.Context(command))}
        taken -= {"dataset"} if words[1] in _NAME_A_NEW_DATASET else set()
        return with_flags(found[0], **{name: value for name, value in self._given.items() if name in taken})
