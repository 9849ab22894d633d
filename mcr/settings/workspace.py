from pathlib import Path

from pydantic import Field

from mcr.settings.base import Section
from mcr.settings.trust import Harmless, HarmlessInProject
from mcr.storage.workspace import Workspace


class WorkspaceSettings(Section):
    dir: HarmlessInProject[Path] = Field(Path("mcr-work"), description="The workspace.")

    @property
    def workspace(self) -> Workspace:
        return Workspace(self.dir)


class DatasetSettings(WorkspaceSettings):
    dataset: Harmless[str | None] = Field(None, description="NAME or NAME@VERSION, where the workspace holds several.")
