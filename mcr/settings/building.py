from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from mcr.settings.base import AnyCase, Section, Words
from mcr.settings.parts import PartName
from mcr.settings.trust import Harmless, HarmlessInProject


class SavedSourceSettings(Section):
    from_: HarmlessInProject[Path | None] = Field(
        None, description="A folder of saved pull requests, read in place of GitHub."
    )


class FilterSettings(Section):
    require_merged: Harmless[bool] = Field(True, description="Keep merged pull requests only.")
    require_code: Harmless[bool] = Field(
        True, description="Keep only those that change code in a programming language."
    )
    max_lines: int = Field(400, gt=0, description="Most changed lines in the final diff.")
    max_initial_commits: int = Field(10, gt=0, description="Most commits at the first review.")
    require_reviewer: Harmless[bool] = Field(True, description="Keep only those that a person reviewed.")
    require_revision: Harmless[bool] = Field(True, description="Keep only those that were revised after a review.")
    bots: Harmless[Words] = Field((), description="A further account to treat as a bot. Repeatable.")
    undated_text: Annotated[Literal["withhold", "show"] | None, AnyCase] = Field(
        None,
        description="Saved text that cannot be dated is withheld. With show, you vouch for it.",
    )


class AnnotationSettings(Section):
    annotator: PartName[str | None] = Field(None, description="Who labels defects: PROVIDER/NAME or offline.")
    linking_runs: int = Field(3, gt=0, le=15, description="Independent runs that link defects across rounds.")
    vote: Harmless[Annotated[Literal["unanimous", "majority", "drop-task"], AnyCase]] = Field(
        "unanimous", description="Keep a defect if all runs agree, if most do, or drop any task with a dispute."
    )
