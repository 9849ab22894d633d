from pydantic import Field

from mcr.settings.base import Section


class RedoSettings(Section):
    redo: bool = Field(False, description="Ask again for finished work, with today's prompts. It is paid for again.")
