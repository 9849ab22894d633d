"""Making a dataset version from what was corrected or pooled."""

from mcr.audit.corrections import apply_corrections
from mcr.datasets.card import write_card
from mcr.datasets.dataset import Dataset
from mcr.datasets.versions import open_dataset, publish
from mcr.workspace import Workspace


def publish_corrections(workspace: Workspace, dataset_name: str) -> Dataset:
    """Correct the latest version, whichever one was audited. If that changes nothing, it stays the latest."""
    with workspace.lock("publish"):
        last = open_dataset(workspace, dataset_name)
        made = last.manifest.provenance
        made = made.replace(details=made.details | {"corrected_from": last.label})
        rows = apply_corrections(workspace, dataset_name, last.rows())
        dataset = publish(workspace, dataset_name, rows, made, draft=last.manifest.draft)
        write_card(workspace, dataset)
    return dataset
