from pathlib import Path

from pydantic import Field

from mcr.settings.base import Section
from mcr.settings.trust import Harmless, HarmlessInProject
from mcr.storage.workspace import Workspace


class WorkspaceSettings(Section):
    dir: HarmlessInProject[Path] = Field(
        Path("mcr-work"), description="Use this folder as the workspace, where all work is kept."
    )

    @property
    def workspace(self) -> Workspace:
        return Workspace(self.dir)


class DatasetSettings(WorkspaceSettings):
    dataset: Harmless[str | None] = Field(
        None, description="Use this dataset, given as NAME or NAME@VERSION. With only one, leave it out."
    )
