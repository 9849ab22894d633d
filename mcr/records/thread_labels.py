from mcr.records.base import Record
from mcr.records.labels import Category, Severity, Visibility


class ThreadLabel(Record):
    """The truth about one review thread. A key that was left out is not known, which differs from null."""

    pr: str
    thread: int  # its first comment's id
    defect: bool | None = None
    summary: str | None = None
    summary_2: str | None = None  # an independent second wording
    same_as: int | None = None  # an earlier thread on the same problem
    fixed_in: str | None = None  # the first head that mends it, perhaps abbreviated; null if none does
    back_in: str | None = None  # the first head that has it again after that; null if none does
    taxonomy: Category | None = None
    severity: Severity | None = None
    visibility: Visibility | None = None
