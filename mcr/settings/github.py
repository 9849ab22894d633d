from mcr.settings.base import Section


class SelectSettings(Section):
    pass


class CrawlSettings(Section):
    pass
