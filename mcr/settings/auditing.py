from mcr.settings.base import Section


class AuditSettings(Section):
    pass
