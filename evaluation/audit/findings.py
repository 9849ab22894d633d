"""Stored findings with what the judges made of them, each distinct one once."""

from collections.abc import Iterator

from mcr.display.commands import suggested
from mcr.evaluation.runs.findings import non_baseline_runs, reviews_of
from mcr.evaluation.runs.results import Results
from mcr.labels.corrections.decisions import PAIR
from mcr.labels.lives import WholeKey
from mcr.records.base import Record
from mcr.records.hashing import digest
from mcr.records.reviews import Finding


class JudgedFinding(Record):
    """A finding in one task. It does not say who wrote it."""

    task_id: str
    finding: Finding
    published: dict[str, str]  # For each defect id, this is the content hash of its entry in the audited version.
    # For each judge, this maps the content hash of each matched entry to the reason.
    matches: dict[str, dict[str, str]]
    judged: dict[str, set[str]]  # For each judge, these are the content hashes of all the entries that it compared.

    @property
    def name(self) -> str:
        return "FINDING-" + digest(self.task_id, self.finding.content_hash)[:12]

    def subject(self, defect_id: str = "") -> str:
        """A ruling is filed by the defect's id, so it holds when the defect is reworded."""
        return f"{PAIR}{self.name}/{defect_id}"


def judged_findings(results: Results, key: WholeKey) -> Iterator[JudgedFinding]:
    """Findings come by round and then in hash order, so that one reviewer's findings do not stand together."""
    runs, judges = non_baseline_runs(results), results.judges()
    for at, row in enumerate(key.rows):
        found: dict[str, JudgedFinding] = {}
        for _, review in reviews_of(results, runs, row):
            published = {life.defect_id: life.entries[at].content_hash for life in key.lives}
            for judge in judges:
                verdict = results.verdict(judge, row.task_id, review)
                for place, finding in enumerate(review.findings if verdict.judged or not published else ()):
                    new = JudgedFinding(
                        task_id=row.task_id, finding=finding, published=published, matches={}, judged={}
                    )
                    known = found.setdefault(new.name, new)
                    matches = {match.defect: match.reason for match in verdict.matches if match.finding == place}
                    known.matches.setdefault(judge.name, {}).update(matches)
                    known.judged.setdefault(judge.name, set()).update(verdict.judged)
        yield from (found[name] for name in sorted(found))


def why_no_findings(results: Results) -> str:
    place = {"dataset": results.dataset.name, "dir": results.workspace.root}  # The page shows these as they are.
    evaluate = suggested("evaluate", reviewer="NAME", judge="NAME", **place)
    if not results.runs():
        return f"Nothing has reviewed this dataset yet. Run {evaluate}, then start the audit again."
    if not non_baseline_runs(results):
        return (
            "Only baselines have run, and they just repeat the threads or the answer key. "
            f"Run {evaluate} with a reviewer of your own, then start the audit again."
        )
    if not results.judges():
        judge = suggested("judge", judge="NAME", **place)
        return f"No judge has seen the reviews yet. Run {judge}, then start the audit again."
    return "These pull requests have no judged finding that could be compared with a defect."
