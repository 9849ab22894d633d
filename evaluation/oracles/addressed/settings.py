"""What the addressed oracle is given, and where it notes the judges that it has run with."""

from mcr.evaluation.runs.results import Identity
from mcr.evaluation.scoring.settings import ScoringSettings
from mcr.settings.calls import CallSettings
from mcr.settings.redo import RedoSettings
from mcr.settings.workspace import WorkspaceSettings
from mcr.storage.store import Table


class AddressedSettings(ScoringSettings, CallSettings, RedoSettings):
    pass


def judges_table(settings: WorkspaceSettings) -> Table[Identity]:
    return settings.workspace.table("addressed_judges", Identity)
