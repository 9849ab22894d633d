"""Which split and which dates an output covers, so that a figure is never quoted without them."""

from collections.abc import Iterable, Mapping
from datetime import date
from typing import Self

from mcr.datasets.manifest import PullEntry
from mcr.settings.selection import Selection


class Coverage(Selection):
    """A selection, and what it came to. A pull request's date is that of its first push."""

    pull_requests: int = 0
    first_date: date | None = None
    last_date: date | None = None

    @classmethod
    def over(cls, pulls: Iterable[str], entries: Mapping[str, PullEntry], selection: Selection) -> Self:
        names = set(pulls)
        dates = [day for pr in names if pr in entries and (day := entries[pr].first_push)]
        span = {"first_date": min(dates, default=None), "last_date": max(dates, default=None)}
        return cls(**dict(selection.selection), pull_requests=len(names), **span)

    @property
    def label(self) -> str:
        """The label is short enough for the corner of a table."""
        dates = f"{self.first_date} to {self.last_date}" if self.first_date else "undated"
        return f"{self.split or 'both splits'}, {dates}"

    @property
    def division(self) -> str:
        if self.split_by == "date":
            return f"by date, held out from {self.split_date}"
        return f"by {self.split_by}, with seed {self.split_seed} and a held-out share of {self.held_out_share:g}"

    @property
    def sentence(self) -> str:
        parts = [f"the {self.split} split ({self.division})" if self.split else "both splits"]
        parts += [f"in {', '.join(self.language)}"] if self.language else []
        parts += [f"only {', '.join(self.pr + self.task)}"] if self.pr or self.task else []
        parts += [f"a sample of up to {self.limit} with seed {self.seed}"] if self.limit else []
        pulls = f"{self.pull_requests} pull request{'s' * (self.pull_requests != 1)}"
        dates = f"first pushed from {self.first_date} to {self.last_date}" if self.first_date else "with no date"
        return f"Covers {', '.join(parts)}: {pulls}{f' {dates}' if self.pull_requests else ''}."
