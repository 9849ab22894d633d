from pathlib import Path

from pydantic import Field

from mcr.settings.base import Section
from mcr.storage.workspace import Workspace


class WorkspaceSettings(Section):
    dir: Path = Field(Path("mcr-work"), description="The workspace.")

    @property
    def workspace(self) -> Workspace:
        return Workspace(self.dir)


class DatasetSettings(WorkspaceSettings):
    dataset: str | None = Field(None, description="NAME or NAME@VERSION, where the workspace holds several.")
