"""The fields of a record that a stored address is made of.

They are listed, so that a record can gain a field and all finished work is still found. Never change or reorder
these lists: each stored address was made from them.
"""

from pydantic import BaseModel

from mcr.records.hashing import digest
from mcr.records.reviews import Finding, Review, Usage
from mcr.records.tasks import AnswerKey, CodeDiff, CommitSummary, DatasetRow, Defect, Event, Location, Task

_TASK = (
    "task_id repo pr_number round language head_sha base_sha pr_title pr_description linked_issues "
    "events_up_to_round code_diff cumulative_diff"
)
_LISTS: dict[type, str] = {
    Task: _TASK,
    DatasetRow: f"{_TASK} schema_version reviewed pushed_at caveats annotator ground_truth",
    AnswerKey: "defects defects_count disputed known_false discussion control",
    Event: "event_id round_id event_type author author_role created_at body commit_sha commit_message patch parent_sha "
    "sequence comment_id in_reply_to file_path line_start line_end diff_hunk review_id state",
    CodeDiff: "commits diff",
    CommitSummary: "sha message",
    Defect: "defect_id title description taxonomy severity state previous_state location comment_ids source "
    "contributors fix_sha",
    Location: "file lines",
    Review: "status findings reason usage notes",
    Finding: "title description state previous_state location reason",
    Usage: "input_tokens cached_tokens output_tokens reasoning_tokens cost seconds",
}
_FIELDS = {record: names.split() for record, names in _LISTS.items()}


def listed_fields(value: object) -> object:
    """Fields that no record declares count too: an imported row brought them, and a command can read them."""
    if type(value) is tuple:
        return [listed_fields(each) for each in value]
    if (names := _FIELDS.get(type(value))) and isinstance(value, BaseModel):
        return {name: listed_fields(getattr(value, name)) for name in names} | (value.model_extra or {})
    return value


def hash_task(task: Task) -> str:
    """The language is hashed as first published, so that correcting it asks for no new review."""
    return digest(listed_fields(task.replace(language=task.first_language) if task.first_language else task))
