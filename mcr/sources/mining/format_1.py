"""Taking over the labels that mcr 0.1.0 mined. It stored them only as a dataset and a file of candidates."""

from collections.abc import Callable
from pathlib import Path

from mcr.datasets.dataset import Dataset
from mcr.labels.corrections.corrections import Corrections
from mcr.labels.store import chosen_model
from mcr.models.replies import Reply
from mcr.records.tasks import Defect
from mcr.sources.mining.annotators import OFFLINE, STAGE, MinedLabel, label_store, subject_of
from mcr.sources.mining.outcomes import DUPLICATE, KEPT, FixCandidate, Opinion
from mcr.storage.files import read_records
from mcr.storage.workspace import Workspace

_ANNOTATORS_OUTCOMES = {KEPT, DUPLICATE, "not_a_defect", "not_in_commit", "not_visible", "fails_check"}


def adopt_labels(
    workspace: Workspace, candidates_file: Path, last: Dataset | None, model_now: dict[str, object] | None
) -> None:
    """Call it before the file is written again. Where nothing was published, the replies tell who was asked."""
    found = read_records(candidates_file, FixCandidate) if candidates_file.exists() else ()
    if not (candidates := [each for each in found if not each.annotator and each.outcome in _ANNOTATORS_OUTCOMES]):
        return
    if last:
        made = last.manifest.provenance
        model, prompt_hashes = None if made.annotator == OFFLINE else chosen_model(made.settings), made.prompt_hashes
    elif model_now and any(map(_is_from(model_now), workspace.table("replies", Reply).values())):
        model, prompt_hashes = model_now, {}
    else:
        return
    store, defects = label_store(workspace, model, redo=False), _defects(workspace, last) if last else {}
    for candidate in candidates:
        subject = subject_of(candidate.fix_sha, candidate.head_sha or "", candidate.location or "")
        defect = defects.get((candidate.fix_sha, candidate.head_sha))
        if store.get(subject) is None and (defect or candidate.outcome != KEPT):
            opinion = _opinion(defect, candidate.detail) if defect else None
            label = MinedLabel(outcome=candidate.outcome, detail=candidate.detail, opinion=opinion)
            store.adopt(subject, label.replace(prompt_hashes=prompt_hashes))


def _is_from(model: dict[str, object]) -> Callable[[Reply], bool]:
    return lambda reply: (reply.stage, reply.model) == (STAGE, model["model"])


def _defects(workspace: Workspace, dataset: Dataset) -> dict[tuple[str | None, str | None], Defect]:
    """Returns the defects as the annotator left them, by their fix and their commit."""
    corrections = Corrections(workspace, dataset.name)
    rows = (row for pull in (() if dataset.damage else dataset.pulls()) for row in corrections.uncorrected(pull))
    return {(defect.fix_sha, row.head_sha): defect for row in rows for defect in row.ground_truth.defects}


def _opinion(defect: Defect, reasoning: str | None) -> Opinion:
    labels = defect.model_dump(include={"title", "description", "taxonomy", "severity"})
    return Opinion(
        reasoning=reasoning or "", real_defect=True, present_in_commit=True, visible_in_review=True, **labels
    )
