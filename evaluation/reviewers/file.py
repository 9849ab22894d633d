"""`file:PATH`: responses that were made elsewhere, as a file of MCR-Bench response rows or a folder of them."""

import logging
import re
from functools import cache
from pathlib import Path

from pydantic_core import to_json

from mcr.datasets.dataset import Dataset
from mcr.errors import McrError
from mcr.evaluation.reviewers.protocol import LookupReviewer, ReviewerSettings
from mcr.evaluation.runs.responses import ResponseRow
from mcr.evaluation.runs.results import Case, Identity, Results, Run
from mcr.records.hashing import digest
from mcr.records.listed_fields import listed_fields
from mcr.records.reviews import Review
from mcr.records.tasks import DatasetRow
from mcr.storage.files import read_numbered

log = logging.getLogger(__name__)

_LEFT_OUT = Review(status="failed", reason="the responses leave this task out")
_SUFFIXES = (".jsonl", ".ndjson", ".json")
_REPEAT = re.compile(r"\.repeat\d+\.", re.IGNORECASE)  # `mcr review --repeats` names its files this way.


def build(name: str, argument: str, settings: ReviewerSettings, dataset: Dataset) -> LookupReviewer:
    source = Path(argument).expanduser()
    paths = _files_in(source) if source.is_dir() else [source]
    if not paths:
        raise McrError(f"{source} holds no <lang>_responses.jsonl file")
    output = settings.workspace.responses_folder(name)
    if any(output.resolve() in path.resolve().parents for path in paths):
        raise McrError(f"{name} would write over its own responses in {output}; move them, or rename the reviewer")
    reviews, places = _read(paths)
    if not reviews:
        raise McrError(f"{source} holds no responses; for a reviewer that says nothing, use baseline:silent")
    strays = places.keys() - dataset.leaking.keys() - {row.task_id for row in dataset.rows()}
    if example := min(strays, default=None):
        problem = f"{places[example]}: task {example!r} is not in {dataset.label}"
        if len(strays) == len(places):
            raise McrError(f"{problem}, nor is any other; are these responses for another dataset?")
        log.warning("%s; %d such responses are left out.", problem, len(strays))

    identity = Identity(name=name, settings={"responses_hash": _hash_responses(reviews)})
    results = Results(settings.workspace, dataset)
    earlier = cache(lambda: _continued_run(results, Run(reviewer=identity, history=settings.history), reviews))

    def answer(row: DatasetRow) -> Review:
        if row.task_id in reviews:
            return Review.model_validate_json(reviews[row.task_id])
        stored = results.review(run, Case(row)) if (run := earlier()) else None
        return stored if stored and stored.status != "unscored" else _LEFT_OUT

    return LookupReviewer(identity, answer)


def _hash_responses(reviews: dict[str, str]) -> str:
    """Only listed fields are hashed, so that a new field of a review does not make an unchanged file a new version."""
    read = ((task_id, Review.model_validate_json(reviews[task_id])) for task_id in sorted(reviews))
    return digest([(task_id, to_json(listed_fields(review)).decode()) for task_id, review in read])


def _files_in(folder: Path) -> list[Path]:
    """Responses are known by their name in any letter case, or else by their first row."""
    visible = (path for path in sorted(folder.rglob("*")) if path.is_file() and not path.name.startswith("."))
    files = [path for path in visible if path.suffix.lower() in _SUFFIXES and not _REPEAT.search(path.name)]
    responses = [path for path in files if path.name.lower().endswith("responses.jsonl") or _starts_as_one(path)]
    return responses or [path for path in files if path.suffix.lower() == ".jsonl"]


def _starts_as_one(path: Path) -> bool:
    try:
        return any(read_numbered(path, ResponseRow))
    except McrError:
        return False


def _continued_run(results: Results, run: Run, reviews: dict[str, str]) -> Run | None:
    """Returns the path's earlier run, if the responses answer further tasks and contradict none of its answers.

    The tasks that they leave out then keep those answers.
    """
    runs = results.series(run.series_name).runs
    earlier = next((each for each in reversed(runs) if each.reviewer.settings != run.reviewer.settings), None)
    if not earlier:
        return None
    adds = False
    for row in (row for row in results.dataset.rows() if row.task_id in reviews):
        stored = results.review(earlier, Case(row))
        if not stored or stored.status != "ok":
            adds = True
        elif stored.findings != Review.model_validate_json(reviews[row.task_id]).findings:
            return None
    return earlier if adds else None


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
