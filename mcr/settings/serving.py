from mcr.settings.base import Section


class ServeSettings(Section):
    pass
