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

    language: Harmless[Languages] = Field((), description="Only this language, such as python, ts or go. Repeatable.")
    pr: Words = Field((), description="Only this pull request: OWNER/NAME#NUMBER, its URL or its number. Repeatable.")
    task: Words = Field((), description="Only this round of a pull request, by its task id. Repeatable.")
    limit: int | None = Field(None, gt=0, description="Only a sample of this many pull requests.")
    seed: int = Field(0, description="Seed of the sample that --limit takes.")
    split: Harmless[Annotated[Literal["dev", "held-out"] | None, AnyCase]] = Field(None, description="Only this part.")
    split_by: Harmless[Annotated[Literal["pr", "repo", "date"], AnyCase]] = Field(
        "pr", description="What the split divides."
    )
    split_seed: int = Field(0, description="Seed of the split.")
    split_date: Day = Field(None, description="In a split by date, the first day that is held out.")
    held_out_share: float = Field(0.3, gt=0, lt=1, description="In a split by pr or repo, the share held out.")

    @model_validator(mode="after")
    def _has_split_date(self) -> Self:
        if self.split_by == "date" and self.split_date is None:
            raise ValueError("a split by date needs --split-date")
        if self.pr and self.task:
            raise ValueError("--pr and --task each choose the cases; give one of the two")
        return self

    def has_task(self, task_id: str) -> bool:
        """Of a pull request that is chosen."""
        return not self.task or task_id in self.task

    @property
    def selection(self) -> "Selection":
        """This section alone, where it is part of a stage's settings."""
        return Selection(**{name: getattr(self, name) for name in Selection.model_fields})
