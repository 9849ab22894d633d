"""The dataset card: what a version holds, how it was made, and whose work it is."""

from collections import Counter, defaultdict
from collections.abc import Mapping

from mcr.datasets.dataset import Dataset
from mcr.datasets.manifest import Manifest
from mcr.display.summary import paragraphs, plain, table
from mcr.records.labels import CATEGORY_NAMES
from mcr.records.tasks import DatasetRow

CARD = "README.md"
_SIZES = ("Pull requests", "Tasks", "Defects", "Disputed", "Known false")
_LABELS = ("State", "Category", "Severity", "Source", "Rounds in a pull request")
_OFFLINE_AGREEMENT = "Runs of `offline` follow the same rules, so their agreement says nothing of the labels."


def _counted(rounds: list[DatasetRow]) -> dict[str, list[str | None]]:
    """What one pull request adds under each heading."""
    keys, language = [row.ground_truth for row in rounds], rounds[0].language
    defects = {defect.defect_id: defect for key in keys for defect in key.defects}.values()
    return {
        "Pull requests": [language],
        "Tasks": [language] * len(rounds),
        "Defects": [language] * len(defects),
        "Disputed": [language] * len({defect.defect_id for key in keys for defect in key.disputed}),
        "Known false": [language] * len({defect.defect_id for key in keys for defect in key.known_false}),
        "State": [defect.state for key in keys for defect in key.defects],
        "Category": [CATEGORY_NAMES.get(defect.taxonomy or "", defect.taxonomy) for defect in defects],
        "Severity": [defect.severity for defect in defects],
        "Source": [defect.source or "review" for defect in defects],
        "Rounds in a pull request": [str(len(rounds))],
        "Repository": [rounds[0].repo],
        "Caveat": [caveat for row in rounds for caveat in row.caveats],
    }


def card(dataset: Dataset, tallies: Mapping[str, Mapping[str, int]], introduction: str = "") -> str:
    """`tallies` count the corrections of each kind, under the heading that they get."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for rounds in dataset.pulls():
        for heading, values in _counted(rounds).items():
            counts[heading].update(value or "not given" for value in values)
    made = dataset.manifest.provenance
    sizes = [(name, *(counts[size][name] for size in _SIZES)) for name in sorted(counts["Tasks"])]
    licenses = made.details.get("licenses") or {}
    repos = [(repo, count, licenses.get(repo) or "not recorded") for repo, count in counts["Repository"].items()]
    agreement = _shares("Defects", made.details.get("agreement") or {})
    return paragraphs(
        f"# {dataset.label}",
        introduction,
        _provenance(dataset.manifest),
        "## Size",
        table(["Language", *_SIZES], [*sizes, ("all", *(counts[size].total() for size in _SIZES))]),
        "## Labels",
        "States are counted in every task that lists the defect; the other labels once for each defect.",
        *(_shares(heading, counts[heading]) for heading in _LABELS),
        _section("Funnel", ["Step", "Pull requests"], made.details.get("funnel")),
        _section("Candidate defects", ["Outcome", "Count"], made.details.get("candidates")),
        agreement and f"## Agreement between the linking runs\n\n{agreement}",
        _OFFLINE_AGREEMENT if agreement and made.offline else None,
        *(_section(heading, ["Outcome", "Count"], counts) for heading, counts in tallies.items()),
        _section("What the source did not record", ["Caveat", "Tasks"], counts["Caveat"]),
        "## Repositories and licences",
        "The code and comments are their authors' work, under each repository's licence.",
        table(["Repository", "Pull requests", "Licence"], sorted(repos)),
    )


def _provenance(manifest: Manifest) -> str:
    made = manifest.provenance
    methods = {"offline": "rules and word statistics, with no language model"}
    annotators = made.annotator.split(", ") if made.annotator else []
    changes = f"{len(manifest.added)} added, {len(manifest.changed)} changed, {len(manifest.removed)} removed"
    facts = {
        "Draft": "work was missing, and the run that finishes it replaces this version" if manifest.draft else None,
        "Published": str(manifest.published or ""),
        "Changed since by removals": ", ".join(manifest.removals),
        "Origin": made.origin,
        "Annotator": ", ".join(f"{name} ({methods.get(name, 'model-labelled')})" for name in annotators),
        "Served as": ", ".join(made.served_by),
        "Hash": manifest.hash,
        "Pull requests since the version before": changes if manifest.version > 1 else None,
        "Prompts": ", ".join(f"{name} {value}" for name, value in made.prompt_hashes.items()),
        "Settings": ", ".join(f"{name}={value}" for name, value in made.settings.items()),
        "Made with": f"mcr {made.tool_version}",
    }
    return "\n".join(f"- {name}: {plain(value)}" for name, value in facts.items() if value)


def _section(heading: str, columns: list[str], counts: Mapping[str, int] | None) -> str | None:
    return f"## {heading}\n\n{table(columns, counts.items())}" if counts else None


def _shares(heading: str, counts: Mapping[str, int]) -> str | None:
    total = sum(counts.values())
    shares = ((name, count, f"{count / total:.1%}") for name, count in Counter(counts).most_common())
    return table([heading, "Count", "Share"], shares) if total else None
