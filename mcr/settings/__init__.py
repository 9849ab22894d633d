"""Every setting has one name: `--max-lines` as a flag, `MCR_MAX_LINES` as a variable, `max_lines` in mcr.toml."""

from pathlib import Path
from typing import Any, Self

from pydantic import Field, ValidationError, model_validator

from mcr.errors import BadField
from mcr.settings.auditing import AuditSettings
from mcr.settings.building import AnnotationSettings, FilterSettings, SavedSourceSettings
from mcr.settings.calls import CallSettings
from mcr.settings.commands import CommandSettings
from mcr.settings.github import CrawlSettings, SelectSettings
from mcr.settings.judging import JudgeSettings
from mcr.settings.mining import BlameFilterSettings, MiningSettings
from mcr.settings.oracles import OracleSettings
from mcr.settings.redo import RedoSettings
from mcr.settings.reviewing import PromptSettings, ReviewSettings
from mcr.settings.scoring import RaceSettings, ReportSettings, ScoreSettings
from mcr.settings.selection import Selection
from mcr.settings.serving import ServeSettings
from mcr.settings.workspace import DatasetSettings
from mcr.storage.files import explain


class Settings(
    Selection,
    SavedSourceSettings,
    SelectSettings,
    CrawlSettings,
    FilterSettings,
    BlameFilterSettings,
    AnnotationSettings,
    MiningSettings,
    PromptSettings,
    ReviewSettings,
    CommandSettings,
    JudgeSettings,
    ScoreSettings,
    RaceSettings,
    ReportSettings,
    OracleSettings,
    AuditSettings,
    CallSettings,
    RedoSettings,
    ServeSettings,
    DatasetSettings,
):
    """All the settings, as the command line and the Python API give them. A stage takes only its own."""

    config: Path | None = Field(None, description="Read settings from this file in place of mcr.toml.")

    def replace(self, **changes: Any) -> Self:
        """The changes are read and checked as flags are."""
        try:
            changed = self.model_validate({name: getattr(self, name) for name in self.model_fields_set} | changes)
        except ValidationError as error:
            raise BadField(explain(error)) from None
        return self.model_copy(update={name: getattr(changed, name) for name in changed.model_fields_set})

    @model_validator(mode="after")
    def _splits_as_meant(self) -> Self:
        """Selection cannot check this, because the stored runs hold selections too."""
        if self.split_date and "split_by" not in self.model_fields_set:
            raise ValueError("--split-date has no effect without --split-by date")
        return self
