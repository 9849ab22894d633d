"""Martian's offline benchmark: golden comments, and under `results/` each judge's findings and verdicts."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from pydantic import Field, RootModel

from mcr.changes.languages import language_code
from mcr.errors import McrError, unknown
from mcr.evaluation.formats.files import find_files
from mcr.evaluation.formats.single_round import PullUrl, Remark, entry, headline, pull_of, single_round
from mcr.evaluation.judges.protocol import INFERRED
from mcr.evaluation.runs.results import Case, Identity, Results, Run
from mcr.labels.similarity import similarities
from mcr.records.base import Record
from mcr.records.reviews import Finding, Match, Review, Verdict
from mcr.records.tasks import DatasetRow
from mcr.storage.files import read_json, read_text
from mcr.storage.workspace import Workspace

EVALUATIONS = "evaluations.json"


class _MartianComment(Record):
    comment: Remark
    severity: str | None = None


class _MartianPull(Record):
    url: PullUrl
    pr_title: str | None = ""
    az_comment: str | None = None
    comments: list[_MartianComment]


class _Derived(Record):
    language: str | None = None


class _Labels(Record):
    derived: _Derived = _Derived()


class _MartianFinding(Record):
    text: str


class _Missed(Record):
    golden_comment: str


class _Found(_Missed):
    matched_candidate: str
    confidence: float = Field(1, ge=0, le=1)
    reasoning: str = ""


class _Unmatched(Record):
    candidate: str


class _ToolVerdicts(Record):
    """One tool on one pull request."""

    skipped: bool = False
    true_positives: list[_Found] = []
    false_positives: list[_Unmatched] = []
    false_negatives: list[_Missed] = []
    errors_count: int = 0


def _golden_files(path: Path) -> list[Path]:
    return find_files(path, "golden_comments/*.json", "offline/golden_comments/*.json", "*.json")


def _results_folder(path: Path) -> Path:
    return _golden_files(path)[0].resolve().parent.parent / "results"


def read_rows(path: Path, _: Workspace | None = None) -> list[DatasetRow]:
    labels_file = _results_folder(path) / "pr_labels.json"
    labels = read_json(labels_file, RootModel[dict[str, _Labels]]).root if labels_file.exists() else {}
    rows: dict[tuple[str, int], DatasetRow] = {}
    for file in _golden_files(path):
        for pull in read_json(file, RootModel[list[_MartianPull]]).root:
            if (pull_id := pull_of(pull.url)) in rows:
                raise McrError(f"{_place(file, pull.url)}: {pull.url} appears twice")
            rows[pull_id] = single_round(
                *pull_id,
                [entry(each.comment, severity=each.severity) for each in pull.comments],
                language=language_code(labels.get(pull.url, _Labels()).derived.language or ""),
                pr_title=pull.pr_title,
                caveats=(pull.az_comment,) if pull.az_comment else (),
            )
    return [rows[pull_id] for pull_id in sorted(rows)]


def _place(file: Path, url: str) -> str:
    before_it = read_text(file).rpartition(f'"{url}"')[0]
    return f"{file}:{len(before_it.splitlines()) or 1}"


@dataclass(frozen=True)
class Recorded:
    """What one judge made of every tool."""

    judge: Identity
    by_tool: dict[str, list[tuple[DatasetRow, Review, Verdict]]]

    def store(self, results: Results) -> None:
        results.save_judge(self.judge)
        for tool, cells in self.by_tool.items():
            run = results.save_run(Run(reviewer=Identity(name=tool, settings={"extracted_by": self.judge.name})))
            for row, review, verdict in cells:
                results.add_review(run, Case(row), review)
                results.save_verdict(results.verdict_address(self.judge, row.task_id, review), verdict)


def read_verdicts(path: Path, judge: str) -> Recorded:
    folders = {file.parent.name: file.parent for file in sorted(_results_folder(path).glob(f"*/{EVALUATIONS}"))}
    if not (folder := folders.get(Path(judge).name)):
        raise McrError(f"{_results_folder(path)}: {unknown('judge', judge, folders)}")
    evaluations = read_json(folder / EVALUATIONS, RootModel[dict[PullUrl, dict[str, _ToolVerdicts]]]).root
    candidates = read_json(folder / "candidates.json", RootModel[dict[PullUrl, dict[str, list[_MartianFinding]]]]).root
    rows = {(row.repo, row.pr_number): row for row in read_rows(path)}
    by_tool = defaultdict(list)
    for url, tools in evaluations.items():
        if not (row := rows.get(pull_of(url))):
            continue
        for tool, evaluation in tools.items():
            texts = _texts([candidate.text for candidate in candidates.get(url, {}).get(tool, [])], evaluation)
            review = Review(findings=tuple(Finding(title=headline(text), description=text) for text in texts))
            by_tool[tool].append((row, review, _verdict(row, texts, evaluation)))
    return Recorded(Identity(name=folder.name, settings={"recorded": "martian"}), dict(sorted(by_tool.items())))


def _texts(candidates: list[str], evaluation: _ToolVerdicts) -> list[str]:
    """Where nothing was extracted the judge saw the raw comments, which survive only in its verdicts."""
    named = [found.matched_candidate for found in evaluation.true_positives]
    named += [unmatched.candidate for unmatched in evaluation.false_positives]
    return candidates + [text for text in dict.fromkeys(named) if text not in candidates]


def _verdict(row: DatasetRow, texts: list[str], evaluation: _ToolVerdicts) -> Verdict:
    if evaluation.skipped or evaluation.errors_count:
        return Verdict(error="the recorded judge skipped this review, or failed on it")
    hashes = {defect.description: defect.content_hash for defect in row.ground_truth.defects}
    # A golden comment that was edited since is not among the judged, which leaves its task unscored.
    judged = [each.golden_comment for each in (*evaluation.true_positives, *evaluation.false_negatives)]
    return Verdict(
        judged=tuple(hashes[golden] for golden in judged if golden in hashes),
        matches=tuple(
            Match(finding=place, defect=hashes[pair.golden_comment], confidence=pair.confidence, reason=pair.reasoning)
            for pair in (*evaluation.true_positives, *_displaced(texts, evaluation))
            for place, text in enumerate(texts)
            if text == pair.matched_candidate and pair.golden_comment in hashes
        ),
    )


def _displaced(texts: list[str], evaluation: _ToolVerdicts) -> list[_Found]:
    """A finding that is listed as neither true nor false did match a golden comment, until a surer finding took its
    place.
    """
    found = evaluation.true_positives
    listed = {each.matched_candidate for each in found} | {each.candidate for each in evaluation.false_positives}
    if not found or not (displaced := [text for text in dict.fromkeys(texts) if text not in listed]):
        return []
    closest = similarities(displaced, [each.golden_comment for each in found]).argmax(axis=1)
    confidence = min(each.confidence for each in found) / 2
    return [
        found[place].replace(matched_candidate=text, confidence=confidence, reasoning=INFERRED)
        for text, place in zip(displaced, closest.tolist(), strict=True)
    ]
