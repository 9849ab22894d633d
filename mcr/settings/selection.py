from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from mcr.changes.languages import language_code
from mcr.settings.base import AnyCase, Day, Section, Words
from mcr.settings.trust import Harmless


def _codes(names: tuple[str, ...]) -> tuple[str, ...]:
    """A name that gives no code stays as typed, for the error to quote."""
    return tuple(dict.fromkeys(language_code(name, otherwise=name) for name in names))


Languages = Annotated[Words, AfterValidator(_codes)]


class Selection(Section):
    """Which of a dataset's pull requests a command covers."""

    language: Harmless[Languages] = Field(
        (), description="Cover only this language, such as python, ts or go. Repeatable."
    )
    pr: Words = Field(
        (), description="Cover only this pull request, given as OWNER/NAME#NUMBER, its URL or its number. Repeatable."
    )
    task: Words = Field((), description="Cover only the round with this task id. Repeatable.")
    limit: int | None = Field(None, gt=0, description="Cover only a sample of this many pull requests.")
    seed: int = Field(0, description="Choose the sample with this seed. The same seed gives the same sample.")
    split: Harmless[Annotated[Literal["dev", "held-out"] | None, AnyCase]] = Field(
        None, description="Cover only this part of the dataset. Tune on dev, and report on held-out."
    )
    split_by: Harmless[Annotated[Literal["pr", "repo", "date"], AnyCase]] = Field(
        "pr", description="Split the dataset by pull request, by repository or by date."
    )
    split_seed: int = Field(0, description="Draw the split with this seed.")
    split_date: Day = Field(None, description="In a split by date, hold out pull requests from this day on.")
    held_out_share: float = Field(0.3, gt=0, lt=1, description="Hold out this share in a split by pr or repo.")

    @model_validator(mode="after")
    def _has_split_date(self) -> Self:
        if self.split_by == "date" and self.split_date is None:
            raise ValueError("a split by date needs --split-date")
        if self.pr and self.task:
            raise ValueError("--pr and --task each choose the cases; give one of the two")
        return self

    def has_task(self, task_id: str) -> bool:
        """The task's pull request must be one that is chosen."""
        return not self.task or task_id in self.task

    @property
    def selection(self) -> "Selection":
        """This section alone, where it is part of a stage's settings."""
        return Selection(**{name: getattr(self, name) for name in Selection.model_fields})
