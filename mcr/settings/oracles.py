from mcr.settings.base import Section


class OracleSettings(Section):
    pass
