"""The dataset card: what a version holds, how it was made, and whose work it is."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from mcr.audit.decisions import Decisions
from mcr.audit.pool import Pool
from mcr.datasets.dataset import Dataset
from mcr.datasets.versions import BUILT, versions
from mcr.files import write_text
from mcr.records.labels import Category
from mcr.records.tasks import DatasetRow
from mcr.summary import paragraphs, plain, table
from mcr.workspace import Workspace

CARD = "README.md"
_SIZES = ("Pull requests", "Tasks", "Defects", "Disputed", "Known false")
_CATEGORIES = {category.value: f"{category} {category.name.replace('_', ' ').lower()}" for category in Category}
_NOT_GIVEN = "not given"


@dataclass
class _Tally:
    sizes: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))  # by language
    labels: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))  # by heading
    repos: Counter[str] = field(default_factory=Counter)
    caveats: Counter[str] = field(default_factory=Counter)

    def add(self, rounds: list[DatasetRow]) -> None:
        """A defect counts once, however many rounds list it; its states count in each."""
        keys = [row.ground_truth for row in rounds]
        defects = {defect.defect_id: defect for key in keys for defect in key.defects}.values()
        disputed = {defect.defect_id for key in keys for defect in key.disputed}
        known_false = {defect.defect_id for key in keys for defect in key.known_false}
        sizes = (1, len(rounds), len(defects), len(disputed), len(known_false))
        self.sizes[rounds[0].language].update(dict(zip(_SIZES, sizes, strict=True)))
        self.labels["State"].update(defect.state for key in keys for defect in key.defects)
        categories = (defect.taxonomy or _NOT_GIVEN for defect in defects)
        self.labels["Category"].update(_CATEGORIES.get(category, category) for category in categories)
        self.labels["Severity"].update(defect.severity or _NOT_GIVEN for defect in defects)
        self.labels["Source"].update(defect.source or "review" for defect in defects)
        self.labels["Rounds in a pull request"][str(len(rounds))] += 1
        self.repos[rounds[0].repo or _NOT_GIVEN] += 1
        self.caveats.update(caveat for row in rounds for caveat in row.caveats)


def write_card(workspace: Workspace, dataset: Dataset) -> Path:
    """Write the card beside the version's rows, and beside their copy in `dataset/` if they have one."""
    text = _card(workspace, dataset) + "\n"
    write_text(dataset.folder / CARD, text)
    if dataset.name == BUILT and dataset.manifest.version == versions(workspace, BUILT)[-1]:
        write_text(workspace.datasets / CARD, text)
    return dataset.folder / CARD


def _card(workspace: Workspace, dataset: Dataset) -> str:
    tally = _Tally()
    for rounds in dataset.pulls():
        tally.add(rounds)
    details = dataset.manifest.provenance.details
    sizes = [*sorted(tally.sizes.items()), ("all", sum(tally.sizes.values(), Counter[str]()))]
    agreement = _shares("Defects", details.get("agreement"))
    if agreement and dataset.manifest.provenance.offline:
        agreement += "\n\nRuns of `offline` follow the same rules, so their agreement says nothing of the labels."
    licenses = details.get("licenses") or {}
    repos = [(repo, count, licenses.get(repo) or "not recorded") for repo, count in sorted(tally.repos.items())]
    return paragraphs(
        f"# {dataset.label}",
        _provenance(dataset),
        "## Size",
        table(["Language", *_SIZES], [(name, *(counts[size] for size in _SIZES)) for name, counts in sizes]),
        "## Labels",
        "States are counted in every task that lists the defect; the other labels once for each defect.",
        *(_shares(heading, dict(counts.most_common())) for heading, counts in tally.labels.items()),
        _section("Funnel", _counts("Step", "Pull requests", details.get("funnel"))),
        _section("Candidate defects", _counts("Outcome", "Count", details.get("candidates"))),
        _section("Agreement between the linking runs", agreement),
        _section("Audit", _counts("Decision", "Count", Decisions(workspace, dataset.name).tally())),
        _section("Pooled findings", _shares("Problem", Pool(workspace, dataset.name).tally())),
        _section("What the source did not record", _counts("Caveat", "Tasks", tally.caveats)),
        "## Repositories and licences",
        "The code and comments are their authors' work, under each repository's licence.",
        table(["Repository", "Pull requests", "Licence"], repos),
    )


def _provenance(dataset: Dataset) -> str:
    manifest, made = dataset.manifest, dataset.manifest.provenance
    labelled = "rules and word statistics, with no language model" if made.offline else "model-labelled"
    if made.offline and made.annotator != "offline":
        labelled = f"offline is {labelled}; the rest is model-labelled"
    changes = f"{len(manifest.added)} added, {len(manifest.changed)} changed, {len(manifest.removed)} removed"
    facts = {
        "Draft": "work was missing, and the run that finishes it replaces this version" if manifest.draft else None,
        "Origin": made.origin,
        "Annotator": made.annotator and f"{made.annotator} ({labelled})",
        "Hash": manifest.hash,
        "Pull requests since the version before": changes if manifest.version > 1 else None,
        "Prompts": ", ".join(f"{name} {value}" for name, value in made.prompt_hashes.items()),
        "Settings": ", ".join(f"{name}={value}" for name, value in made.settings.items()),
        "Made with": f"mcr {made.tool_version}",
    }
    return "\n".join(f"- {name}: {plain(value)}" for name, value in facts.items() if value)


def _section(heading: str, body: str | None) -> str | None:
    return body and paragraphs(f"## {heading}", body)


def _counts(heading: str, unit: str, counts: Mapping[str, int] | None) -> str | None:
    return table([heading, unit], counts.items()) if counts else None


def _shares(heading: str, counts: Mapping[str, int] | None) -> str | None:
    if not (counts and (total := sum(counts.values()))):
        return None
    return table([heading, "Count", "Share"], [(name, count, f"{count / total:.1%}") for name, count in counts.items()])
