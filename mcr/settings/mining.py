import re

from pydantic import Field

from mcr.settings.base import Section, Texts
from mcr.settings.trust import Harmless


class FixSettings(Section):
    """What counts as a fix, for `mine` and for the filter alike."""

    max_fix_lines: int = Field(100, gt=0, description="Pass over fixes that change more lines of source than this.")
    fix_pattern: Harmless[re.Pattern[str] | None] = Field(
        None, description="Also take a commit for a fix if its message matches this regular expression."
    )
    skip_path: Harmless[Texts] = Field(
        (), description="Never blame files that match this glob, such as 'gen/*'. Repeatable."
    )


class MiningSettings(Section):
    controls: float = Field(
        0.5, ge=0, le=10, description="Add this many commits with no known bug for each commit with one."
    )


class BlameFilterSettings(FixSettings):
    drop_blamed: Harmless[bool] = Field(
        False, description="Drop pull requests whose lines a later bug fix changed. This needs their git repository."
    )
