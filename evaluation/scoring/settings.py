"""What every oracle is given to build its outcome table from."""

from mcr.settings.building import FilterSettings
from mcr.settings.judging import JudgeSettings
from mcr.settings.reviewing import ReviewSettings
from mcr.settings.scoring import ScoreSettings
from mcr.settings.selection import Selection
from mcr.settings.workspace import DatasetSettings


class ScoringSettings(DatasetSettings, Selection, ReviewSettings, JudgeSettings, ScoreSettings, FilterSettings):
    """Of the filters, only `bots` is read: it names further accounts whose comments are a bot's review."""
