"""What the single-round benchmarks share: a pull request by its URL, and remarks that are one text each."""

import re
from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import AfterValidator

from mcr.records.labels import State
from mcr.records.tasks import AnswerKey, DatasetRow, Defect

LONGEST_TITLE = 100
_PULL_URL = re.compile(r"https?://[^/]+/([\w.-]+/[\w.-]+)/pull/(\d{1,9})(?:[/#?].*)?")


def pull_of(url: str) -> tuple[str, int]:
    if not (found := _PULL_URL.fullmatch(url.strip())):
        raise ValueError("expected a URL such as https://github.com/OWNER/NAME/pull/12")
    return found[1], int(found[2])


def _checked(url: str) -> str:
    pull_of(url)
    return url.strip()


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("is empty; give the remark's text or remove it")
    return text


PullUrl = Annotated[str, AfterValidator(_checked)]
Remark = Annotated[str, AfterValidator(_not_blank)]


def headline(text: str) -> str:
    first = text.strip().partition("\n")[0].strip()
    return first if len(first) <= LONGEST_TITLE else f"{first[:LONGEST_TITLE].rsplit(' ', 1)[0]}…"


def entry(text: str, **fields: Any) -> Defect:
    """`single_round` gives it its id. The other benchmark's own fields are kept."""
    if fields.get("severity"):
        fields["severity"] = fields["severity"].strip().capitalize()
    fields |= {"state": State.NEW, "previous_state": State.NOT_PRESENT}
    return Defect.model_validate({"defect_id": "", "title": headline(text), "description": text} | fields)


def single_round(
    repo: str, number: int, defects: Sequence[Defect], known_false: Sequence[Defect] = (), **fields: Any
) -> DatasetRow:
    key = AnswerKey(
        defects=_numbered("DEFECT", defects), defects_count=len(defects), known_false=_numbered("FALSE", known_false)
    )
    task_id = f"{repo.replace('/', '__')}-{number}_round1"
    return DatasetRow.model_validate(
        {"task_id": task_id, "repo": repo, "pr_number": number, "round": 1, "ground_truth": key} | fields
    )


def _numbered(prefix: str, entries: Sequence[Defect]) -> tuple[Defect, ...]:
    return tuple(each.replace(defect_id=f"{prefix}-{number}") for number, each in enumerate(entries, 1))
