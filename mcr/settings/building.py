from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from mcr.settings.base import AnyCase, Section, Words
from mcr.settings.parts import PartName
from mcr.settings.trust import Harmless, HarmlessInProject


class SavedSourceSettings(Section):
    from_: HarmlessInProject[Path | None] = Field(
        None, description="Read saved pull requests from this folder in place of GitHub."
    )


class FilterSettings(Section):
    require_merged: Harmless[bool] = Field(True, description="Keep merged pull requests only.")
    require_code: Harmless[bool] = Field(
        True, description="Keep only pull requests that change code in a programming language."
    )
    max_lines: int = Field(400, gt=0, description="Drop pull requests whose final diff changes more lines than this.")
    max_initial_commits: int = Field(
        10, gt=0, description="Drop pull requests with more commits than this at their first review."
    )
    require_reviewer: Harmless[bool] = Field(True, description="Keep only pull requests that a person reviewed.")
    require_revision: Harmless[bool] = Field(
        True, description="Keep only pull requests that were revised after a review."
    )
    bots: Harmless[Words] = Field((), description="Treat this account as a bot too. Repeatable.")
    undated_text: Annotated[Literal["withhold", "show"] | None, AnyCase] = Field(
        None,
        description="Withhold saved text that may have been edited later, or show it if you know that it was not.",
    )


class AnnotationSettings(Section):
    annotator: PartName[str | None] = Field(
        None, description="Label defects with this model, given as PROVIDER/NAME, or with the free rules of `offline`."
    )
    linking_runs: int = Field(
        3, gt=0, le=15, description="Ask this many times, independently, which defects are the same across rounds."
    )
    vote: Harmless[Annotated[Literal["unanimous", "majority", "drop-task"], AnyCase]] = Field(
        "unanimous", description="Keep a defect if all runs agree, if most do, or drop any task with a dispute."
    )
