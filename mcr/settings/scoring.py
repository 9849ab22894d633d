from mcr.settings.base import Section


class ScoreSettings(Section):
    pass


class ReportSettings(Section):
    pass
