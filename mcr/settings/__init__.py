"""Every setting has one name: `--max-lines` as a flag, `MCR_MAX_LINES` as a variable, `max_lines` in mcr.toml."""

from pathlib import Path

from pydantic import Field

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
from mcr.settings.scoring import ReportSettings, ScoreSettings
from mcr.settings.selection import Selection
from mcr.settings.serving import ServeSettings
from mcr.settings.workspace import DatasetSettings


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
    ReportSettings,
    OracleSettings,
    AuditSettings,
    CallSettings,
    RedoSettings,
    ServeSettings,
    DatasetSettings,
):
    """All the settings, as the command line and the Python API give them. A stage takes only its own."""

    config: Path | None = Field(None, description="A settings file to read in place of mcr.toml.")
