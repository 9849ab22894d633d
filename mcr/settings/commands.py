from mcr.settings.base import Section


class CommandSettings(Section):
    pass
