from mcr.settings.base import Section


class MiningSettings(Section):
    pass


class BlameFilterSettings(Section):
    pass
