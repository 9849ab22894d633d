from pydantic import Field

from mcr.settings.base import Section, Texts
from mcr.settings.parts import PartName


class JudgeSettings(Section):
    judge: PartName[Texts] = Field(
        (), description="Who matches findings to defects: PROVIDER/NAME or offline. Repeatable."
    )
