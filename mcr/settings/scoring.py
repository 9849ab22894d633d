from typing import Annotated, Literal

from pydantic import Field

from mcr.settings.base import AnyCase, Day, Section
from mcr.settings.trust import Harmless

RuleName = Literal["whole-pr", "mcr-bench", "micro", "martian", "reviewbench"]


class ScoreSettings(Section):
    rule: Harmless[Annotated[RuleName, AnyCase]] = Field(
        "whole-pr",
        description="Rank by the score over each whole pull request, or by a rule that counts round by round.",
    )
    beta: float = Field(
        1,
        ge=0.01,
        le=100,
        description="Weigh recall against precision in the score. Above 1 favours recall, and below 1 precision.",
    )
    without_own: Harmless[bool] = Field(
        False, description="Score each reviewer without the pooled defects that it alone gave."
    )
    count_taste: Harmless[bool] = Field(
        False, description="Count a true remark on naming, style or structure as valid, though it is no defect."
    )
    cut_off: Day = Field(None, description="Also score before and after this day, such as a model's training cut-off.")
    prs_per_day: float = Field(50, gt=0, description="Work out a day's cost for this many pull requests a day.")

    @property
    def round_rule(self) -> str:
        """The rule of the round-by-round figures, which stand beside those over a whole pull request."""
        return "mcr-bench" if self.rule == "whole-pr" else self.rule


class RaceSettings(Section):
    until_decided: Harmless[bool] = Field(
        False, description="Review a few pull requests at a time, and stop once the best reviewer is known."
    )
    margin: float = Field(
        0.02, ge=0, description="With --until-decided, treat a gap in score below this as too small to matter."
    )


class ReportSettings(Section):
    markdown: Harmless[bool] = Field(False, description="Also write the report as Markdown.")
    csv: Harmless[bool] = Field(False, description="Also write the runs, tasks, findings and defects as CSV files.")
    parquet: Harmless[bool] = Field(False, description="Also write the same tables as Parquet files.")
