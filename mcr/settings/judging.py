from pydantic import Field

from mcr.settings.base import Section, Texts


class JudgeSettings(Section):
    judge: Texts = Field((), description="Who matches findings to defects: openai/NAME or offline. Repeatable.")
