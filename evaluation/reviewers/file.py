"""`file:PATH`: responses that were made elsewhere, as a file of MCR-Bench response rows or a folder of them."""

import logging
from pathlib import Path
from typing import Any

from mcr.datasets.dataset import Dataset
from mcr.errors import McrError
from mcr.evaluation.reviewers.protocol import Lookup, ReviewerSettings
from mcr.evaluation.runs.responses import ResponseRow
from mcr.evaluation.runs.results import Identity
from mcr.records.hashing import digest
from mcr.records.reviews import Review
from mcr.records.tasks import DatasetRow
from mcr.storage.files import read_numbered

log = logging.getLogger(__name__)

_HASHED: dict[str, Any] = dict.fromkeys(("status", "reason", "usage", "notes"), True) | {
    "findings": {"__all__": {"title", "description", "state", "previous_state", "location", "reason"}}
}
_LEFT_OUT = Review(status="failed", reason="the responses leave this task out").to_json()


def build(name: str, argument: str, settings: ReviewerSettings, dataset: Dataset) -> Lookup:
    source = Path(argument).expanduser()
    paths = [source]
    if source.is_dir():
        paths = sorted(path for path in source.rglob("*") if path.suffix.lower() == ".jsonl")
        paths = [path for path in paths if path.stem.lower().endswith("_responses")] or paths
    if not paths:
        raise McrError(f"{source} holds no <lang>_responses.jsonl file")
    output = settings.workspace.responses_folder(name)
    if any(output.resolve() in path.resolve().parents for path in paths):
        raise McrError(f"{name} would write over its own responses in {output}; move them, or rename the reviewer")
    reviews, places = _read(paths)
    if not reviews:
        log.warning("%s holds no responses, so every task has failed.", source)
    strays = places.keys() - dataset.leaking.keys() - {row.task_id for row in dataset.rows()}
    if example := min(strays, default=None):
        problem = f"{places[example]}: task {example!r} is not in {dataset.label}"
        if len(strays) == len(places):
            raise McrError(f"{problem}, nor is any other; are these responses for another dataset?")
        log.warning("%s; %d such responses are left out.", problem, len(strays))

    def answer(row: DatasetRow) -> Review:
        return Review.model_validate_json(reviews.get(row.task_id, _LEFT_OUT))

    return Lookup(_identity(name, reviews), answer)


def _identity(name: str, reviews: dict[str, str]) -> Identity:
    """The hash is of listed fields, so that a new field of a review leaves a stored run as it is."""
    hashed, ratings = [], []
    for task_id, text in sorted(reviews.items()):
        review = Review.model_validate_json(text)
        hashed.append((task_id, review.model_dump_json(include=_HASHED)))
        ratings += [(each.rule, each.severity, each.confidence) for each in review.findings]
    is_rated = any(each != (None, None, None) for each in ratings)
    watched = {"ratings": digest(ratings)} if is_rated else {}
    return Identity(name=name, settings={"responses_hash": digest(hashed)}, watched=watched)


def _read(paths: list[Path]) -> tuple[dict[str, str], dict[str, str]]:
    """Each task's review, as JSON since that is compact, and the line that it came from."""
    reviews: dict[str, str] = {}
    places: dict[str, str] = {}
    stateless = []
    for path in paths:
        for line, response in read_numbered(path, ResponseRow):
            task_id, review = response.task_id.strip(), response.review()
            if reviews.setdefault(task_id, review.to_json()) != review.to_json():
                raise McrError(f"{path}:{line}: task {task_id!r} has another response at {places[task_id]}; keep one")
            places.setdefault(task_id, f"{path}:{line}")
            stateless += [places[task_id] for finding in review.findings if finding.state is None]
    if stateless:
        log.warning(
            "%s: %d findings have no known state. They count, with a wrong state.", stateless[0], len(stateless)
        )
    return reviews, places
