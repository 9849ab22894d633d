"""What the tests oracle is given, and where it notes the fixer that it last ran with."""

from mcr.evaluation.runs.results import Identity
from mcr.evaluation.scoring.settings import ScoringSettings
from mcr.settings.building import AnnotationSettings
from mcr.settings.calls import CallSettings
from mcr.settings.commands import CommandSettings
from mcr.settings.oracles import OracleSettings
from mcr.settings.redo import RedoSettings
from mcr.storage.store import Table
from mcr.storage.workspace import Workspace


class TestsSettings(ScoringSettings, OracleSettings, CommandSettings, AnnotationSettings, CallSettings, RedoSettings):
    pass


def fixers_table(workspace: Workspace) -> Table[Identity]:
    return workspace.table("oracle_test_fixers", Identity)
