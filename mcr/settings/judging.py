from pydantic import Field

from mcr.settings.base import Section, Texts
from mcr.settings.parts import PartName


class JudgeSettings(Section):
    judge: PartName[Texts] = Field(
        (),
        description="Match findings to defects with this model (PROVIDER/NAME), or for free with `offline`. "
        "Repeatable.",
    )
