import re

from pydantic import Field

from mcr.settings.base import Section, Texts
from mcr.settings.trust import Harmless


class FixSettings(Section):
    """What counts as a fix, for `mine` and for the filter alike."""

    max_fix_lines: int = Field(100, gt=0, description="Most changed lines of source in a fix that is blamed.")
    fix_pattern: Harmless[re.Pattern[str] | None] = Field(
        None, description="A regular expression for further fix messages."
    )
    skip_path: Harmless[Texts] = Field(
        (), description="Never blame files that match this glob, such as 'gen/*'. Repeatable."
    )


class MiningSettings(Section):
    controls: float = Field(0.5, ge=0, le=10, description="Control commits for each commit with a bug.")


class BlameFilterSettings(FixSettings):
    drop_blamed: Harmless[bool] = Field(
        False, description="Drop pull requests that a later fix blames. Needs their repository."
    )
