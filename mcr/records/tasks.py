"""A task, and the dataset row that adds its answer key. A row is a superset of MCR-Bench's."""

import re
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, Field
from pydantic.json_schema import SkipJsonSchema

from mcr.records.base import FORMAT_VERSION, FormatVersion, Public, Sparse, Time
from mcr.records.hashing import digest, text_digest
from mcr.records.labels import Category, Severity, State, Visibility

History = Literal["people", "own", "none"]  # A history says what a task shows of earlier rounds.


class _Official(Sparse, Public):
    """Keeps unknown fields too, for the sake of imported rows."""

    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True)


class Event(_Official):
    event_id: str
    round_id: int
    event_type: str  # This is commit, review_comment, review_action or issue_comment.
    author: str | None = None
    author_role: str | None = None
    created_at: str | None = None
    body: str | None = None
    commit_sha: str | None = None
    commit_message: str | None = None
    patch: str | None = None
    parent_sha: str | None = None
    sequence: int | None = None
    comment_id: str | None = None
    in_reply_to: str | None = None
    file_path: str | None = None
    line_start: int | None = None
    line_end: int | None = None
    diff_hunk: str | None = None
    review_id: str | None = None
    state: str | None = None

    @property
    def github_id(self) -> str | None:
        """What `Defect.comment_ids` calls a comment or a review."""
        return self.comment_id or self.review_id


class CommitSummary(_Official):
    sha: str
    message: str | None = None


class CodeDiff(_Official):
    commits: tuple[CommitSummary, ...] = ()
    diff: str | None = ""  # This is the round's own change.


_SPAN = re.compile(r"(\d{1,9})(?:\s*[-\u2013:]\s*L?(\d{1,9}))?")


class Location(_Official):
    file: str | None = None
    lines: str | None = None  # Examples are "86", "58-84", "314, 356" and "unknown".

    @classmethod
    def at(cls, file: str | None, start: int | None, end: int | None = None) -> "Location":
        numbers = sorted({number for number in (start, end) if number})
        return cls(file=file, lines="-".join(map(str, numbers)) or "unknown")

    def overlaps(self, other: "Location | None") -> bool:
        if not (other and self.file == other.file):
            return False
        return any(start <= last and first <= end for start, end in self.spans() for first, last in other.spans())

    def spans(self) -> list[tuple[int, int]]:
        """The inclusive ranges that `lines` names."""
        pairs = [(int(start), int(end or start)) for start, end in _SPAN.findall(self.lines or "")]
        return [(min(pair), max(pair)) for pair in pairs]

    def __str__(self) -> str:
        file = self.file or "unknown file"
        return f"{file}:{self.lines}" if _SPAN.search(self.lines or "") else file


def _known_or_as_given(labels: type[Category | Severity | Visibility]) -> BeforeValidator:
    """Other benchmarks bring labels of their own, which are kept."""

    def spell(value: Any) -> Any:
        try:
            return labels(value).value
        except ValueError:
            return value

    return BeforeValidator(spell)


class Defect(_Official):
    defect_id: str
    title: str = ""
    description: str = ""
    taxonomy: Annotated[str | None, _known_or_as_given(Category)] = None
    severity: Annotated[str | None, _known_or_as_given(Severity)] = None
    # An unknown one is never written, so that a row without it keeps its bytes and its hash.
    visibility: Annotated[str | None, _known_or_as_given(Visibility)] = Field(
        default=None, exclude_if=lambda it: it is None
    )
    state: State
    previous_state: State | None = None
    location: Location | None = None
    comment_ids: tuple[int, ...] = ()
    source: str | None = None  # This is "fix", "audit" or "pool", where the source is not a review comment.
    contributors: tuple[str, ...] = ()  # It was pooled from these reviewers' findings.
    fix_sha: str | None = None

    @property
    def content_hash(self) -> str:
        """Stands for this wording and place in a verdict. Across rounds, a defect is known by its `defect_id`."""
        return text_digest(self.title, self.description, str(self.location or ""))


class AnswerKey(_Official):
    defects: tuple[Defect, ...]
    defects_count: int | None = None
    disputed: tuple[Defect, ...] = ()  # The linking runs disagreed on these.
    known_false: tuple[Defect, ...] = ()
    discussion: tuple[Event, ...] = ()  # These are the round's own comments, which are the evidence.
    control: bool = False  # A control is a commit with no known defect.

    def with_defects(self, defects: tuple[Defect, ...]) -> "AnswerKey":
        return self.replace(defects=defects, defects_count=len(defects))

    def entries(self) -> tuple[Defect, ...]:
        """All that findings are matched against."""
        return self.defects + self.disputed + self.known_false


class EarlierFinding(Sparse):
    """What the reviewer itself reported in an earlier round of this pull request."""

    round: int
    title: str = ""
    description: str = ""
    state: State | None = None
    location: Location | None = None  # The location is at that round's head.


class Task(_Official):
    """One round as a reviewer sees it: only what existed when its head was pushed."""

    task_id: str
    repo: str | None = None
    pr_number: int | None = None
    round: int = 1
    language: Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9-]*$")] = "unknown"
    first_language: str | None = None  # This is the language as first published, where a later version corrected it.
    head_sha: str | None = None
    base_sha: str | None = None
    pr_title: str | None = ""
    pr_description: str | None = ""
    linked_issues: Any = ()  # Ours have a number, title, description and comments. The official shape is not published.
    events_up_to_round: tuple[Event, ...] = ()
    code_diff: CodeDiff = CodeDiff()
    cumulative_diff: str | None = None  # This is base...head, as git writes it.
    # A run sets these two for its reviewer, so no dataset holds them.
    history: SkipJsonSchema[History] = "people"
    earlier_findings: SkipJsonSchema[tuple[EarlierFinding, ...]] = ()

    @property
    def pr(self) -> str:
        if self.repo and self.pr_number is not None:
            return f"{self.repo}#{self.pr_number}"
        return re.sub(r"_round\d+$", "", self.task_id)

    @property
    def whole_diff(self) -> str:
        """The change under review. An imported task may have only its round's own, or none."""
        return self.cumulative_diff or self.code_diff.diff or ""

    @property
    def change_hash(self) -> str:
        """A hash of all that a judge sees of it."""
        return digest(self.pr_title, self.pr_description, self.whole_diff)


class DatasetRow(Task):
    schema_version: FormatVersion = FORMAT_VERSION
    reviewed: bool = True
    pushed_at: Time | None = None
    caveats: tuple[str, ...] = ()  # These say what the source did not record.
    annotator: str | None = None
    ground_truth: AnswerKey

    def task(self) -> Task:
        """The row without its answer key, or anything else that tells of the future."""
        return Task.model_construct(**{name: getattr(self, name) for name in Task.model_fields})

    def with_answer_key(self, key: AnswerKey) -> "DatasetRow":
        return self.replace(ground_truth=key)


class PullHistory(Sparse):
    """A pull request that passed the filters. Its rounds hold their discussion, but no defects yet."""

    format_version: FormatVersion = FORMAT_VERSION
    pr: str
    repo: str
    pr_number: int
    language: str
    license: str | None = None
    rounds: tuple[DatasetRow, ...]
