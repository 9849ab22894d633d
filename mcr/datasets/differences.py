"""Which pull requests and labels differ between two versions of a dataset."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import date
from typing import Literal

from mcr.datasets.dataset import Dataset
from mcr.datasets.versions import locate, open_dataset, open_version, versions
from mcr.display.summary import Summary, paragraphs, plain, table
from mcr.errors import McrError
from mcr.records.base import Record
from mcr.records.hashing import digest
from mcr.settings.workspace import DatasetSettings
from mcr.storage.workspace import Workspace

MOST_SHOWN = 20
_ASPECTS = {
    "title": "wording",
    "description": "wording",
    "taxonomy": "category",
    "severity": "severity",
    "location": "location",
    "state": "states",
    "comment_ids": "evidence",
}


class LabelChange(Record):
    pr: str
    defect_id: str
    title: str
    change: Literal["added", "changed", "removed"]
    aspects: tuple[str, ...] = ()  # These aspects of it changed.


class VersionChanges(Summary):
    before: str
    after: str
    before_date: date | None
    after_date: date | None
    added: tuple[str, ...]  # These are pull requests.
    changed: tuple[str, ...]
    removed: tuple[str, ...]
    labels: tuple[LabelChange, ...]

    def markdown(self) -> str:
        pulls = {"added": self.added, "changed": self.changed, "removed": self.removed}
        counts = [
            ("Pull requests", *map(len, pulls.values())),
            ("Labels", *(sum(label.change == change for label in self.labels) for change in pulls)),
        ]
        # The labels of a pull request that was added or removed are not reported separately.
        changed = set(self.changed)
        relabelled = [label for label in self.labels if label.pr in changed]
        rows = [
            (label.pr, label.defect_id, f"{label.change} {', '.join(label.aspects)}", label.title[:60])
            for label in relabelled[:MOST_SHOWN]
        ]
        return paragraphs(
            plain(f"From {dated(self.before, self.before_date)} to {dated(self.after, self.after_date)}:"),
            table(["", "Added", "Changed", "Removed"], counts),
            "\n".join(plain(f"- {change.title()}: {some_of(names)}") for change, names in pulls.items() if names),
            table(["Pull request", "Label", "Change", "Title"], rows) if rows else None,
            f"{len(relabelled) - len(rows)} more labels changed; --json lists all."
            if relabelled[len(rows) :]
            else None,
        )


def dated(label: str, day: date | None) -> str:
    return f"{label} ({day})" if day else label


def some_of(names: Collection[str]) -> str:
    rest = len(names) - MOST_SHOWN
    return ", ".join(list(names)[:MOST_SHOWN]) + (f" and {rest} more" if rest > 0 else "")


def differences(before: Dataset, after: Dataset) -> VersionChanges:
    """Only the pull requests whose hashes differ are read."""
    moved = after.manifest.since(before.manifest)
    old = _labels(before, {*moved.changed, *moved.removed})
    new = _labels(after, {*moved.changed, *moved.added})
    return VersionChanges(
        before=before.label,
        after=after.label,
        before_date=before.manifest.published,
        after_date=after.manifest.published,
        added=moved.added,
        changed=moved.changed,
        removed=moved.removed,
        labels=tuple(_label_changes(old, new)),
    )


# By pull request and id, this holds the title and each aspect's hash.
_Labels = dict[tuple[str, str], tuple[str, dict[str, str]]]


def _labels(dataset: Dataset, pulls: set[str]) -> _Labels:
    labels: _Labels = {}
    for row in dataset.rows_of(pulls):
        key = row.ground_truth
        for standing, defects in enumerate((key.defects, key.disputed, key.known_false)):
            for defect in defects:
                _, hashes = labels.setdefault((row.pr, defect.defect_id), (defect.title, defaultdict(str)))
                hashes["standing"] = str(standing)
                for field, aspect in _ASPECTS.items():
                    # Adding or removing a round changes the states, but not a wording that all rounds share.
                    value = getattr(defect, field)
                    if aspect == "states":
                        hashes[aspect] = digest(hashes[aspect], row.round, value)
                    elif (part := digest(field, value)) not in hashes[aspect]:
                        hashes[aspect] += part
    return labels


def _label_changes(old: _Labels, new: _Labels) -> Iterator[LabelChange]:
    for (pr, defect_id), (title, hashes) in (old | new).items():
        if (pr, defect_id) not in old or (pr, defect_id) not in new:
            yield LabelChange(
                pr=pr, defect_id=defect_id, title=title, change="added" if (pr, defect_id) in new else "removed"
            )
        elif aspects := [aspect for aspect, value in hashes.items() if old[pr, defect_id][1][aspect] != value]:
            yield LabelChange(pr=pr, defect_id=defect_id, title=title, change="changed", aspects=aspects)


def since_version_before(workspace: Workspace, dataset: Dataset) -> VersionChanges | None:
    """Returns None for a first version, and where the one before is too damaged to compare."""
    earlier = [number for number in versions(workspace, dataset.name) if number < dataset.manifest.version]
    before = open_version(workspace, dataset.name, earlier[-1]) if earlier else None
    return differences(before, dataset) if before and not before.damage else None


def compare_versions(settings: DatasetSettings, before: str | None, after: str | None) -> VersionChanges:
    """Each is `NAME@VERSION` or a number. By default they are the chosen version and the one before it."""

    def find(wanted: str) -> Dataset:
        if wanted.lower().lstrip("@v").isdecimal():
            wanted = f"{locate(settings.workspace, settings.dataset)[0]}@{wanted.lstrip('@')}"
        return open_version(settings.workspace, *locate(settings.workspace, wanted))

    later = find(after) if after else open_dataset(settings.workspace, settings.dataset)
    if changes := differences(find(before), later) if before else since_version_before(settings.workspace, later):
        return changes
    raise McrError(f"{later.label} has no version before it to compare with")
