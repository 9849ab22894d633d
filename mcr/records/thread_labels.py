from mcr.records.base import Record
from mcr.records.labels import Category, Severity, Visibility


class ThreadLabel(Record):
    """The truth about one review thread. A field that was left out is not known, which differs from null."""

    pr: str
    thread: int  # This is the id of its first comment.
    defect: bool | None = None
    summary: str | None = None
    summary_2: str | None = None  # This is an independent second wording.
    same_as: int | None = None  # This is an earlier thread on the same problem.
    fixed_in: str | None = None  # This is the first head that mends it, perhaps abbreviated, or null if none does.
    back_in: str | None = None  # This is the first head that has it again after that, or null if none does.
    taxonomy: Category | None = None
    severity: Severity | None = None
    visibility: Visibility | None = None
