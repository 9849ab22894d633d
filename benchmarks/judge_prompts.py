"""The matching, ruling, validating and merging prompts against labels.

    python -m benchmarks.judge_prompts match|rule|validate|merge DATA --dir WORKSPACE --model PROVIDER/NAME

`rule` and `validate` take those of AACR-Bench's pull requests whose commits a
`--local-repo OWNER/NAME=PATH` has, and ask about their valid and invalid comments together. `merge` takes Martian's
findings: two are the same problem if their judge matched both to one golden comment. `match` takes the defects of
a workspace built offline from `pull-requests/`, which keep the reviewers' own words, and gives as findings the
summaries in `thread-labels.jsonl`, with their files but no lines.
"""

import argparse
import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, combinations
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mcr.datasets.dataset import Dataset, seeded_fraction
from mcr.datasets.versions import open_dataset
from mcr.evaluation.checkouts.source import CodeSource, CodeUnavailable
from mcr.evaluation.formats import aacr, martian
from mcr.evaluation.intervals import Array, Estimate, divide
from mcr.evaluation.judges.agreement import Confusion
from mcr.evaluation.judges.model import ModelJudge
from mcr.evaluation.judges.protocol import INFERRED, Offered
from mcr.evaluation.judges.rulings import Referee
from mcr.evaluation.pooling import merging, validating
from mcr.evaluation.pooling.gathering import Report
from mcr.labels.corrections.edits import proposed
from mcr.labels.corrections.pool import Pooled
from mcr.labels.lives import WholeKey
from mcr.models.caller import Caller
from mcr.models.models import Model, resolve_model
from mcr.models.questions import CallError
from mcr.models.session import Calls
from mcr.programs.git import git
from mcr.records.reviews import Finding
from mcr.records.tasks import DatasetRow, Defect, Location
from mcr.records.thread_labels import ThreadLabel
from mcr.settings.loading import load_settings
from mcr.storage.files import read_records

HELD_OUT_SHARE = 0.65
MARTIAN_JUDGE = "anthropic_claude-opus-4-5-20251101"
MAX_TOKENS = 100_000


class Asked(NamedTuple):
    row: DatasetRow
    model: Model
    source: CodeSource
    diff_alone: bool

    @property
    def comments(self) -> list[Defect]:
        """In an order that tells nothing of their labels."""
        return sorted(self.row.ground_truth.entries(), key=lambda entry: entry.content_hash)

    def seen(self) -> tuple[DatasetRow, CodeSource]:
        if not self.diff_alone:
            return self.row, self.source
        _, base, head = found = self.source.commits(self.row) or (Path(), None, "")
        return self.row.replace(cumulative_diff=git(found[0], "diff-tree", "-p", "-M", str(base), head)), CodeSource()


Classes = tuple[Asked, list[str]]  # the class of each comment; none where the model gave no answer


async def rule(asked: Asked, caller: Caller) -> Classes:
    findings = [Finding(description=each.description, location=each.location) for each in asked.comments]
    row, source = asked.seen()
    try:
        rulings = await Referee(asked.model, row.task(), source).rule_on(range(len(findings)), findings, caller)
    except CallError:
        return asked, []
    return asked, ["accepted" if each.valid else "taste" if each.taste else "rejected" for each in rulings]


async def validate(asked: Asked, caller: Caller) -> Classes:
    row, source = asked.seen()
    claims = [each.replace(defect_id=str(place), source="pool") for place, each in enumerate(asked.comments)]
    entries = [Pooled(pr=row.pr, track=proposed(each, [row], 0), findings=(), status="queued") for each in claims]
    classes = {}
    for job in validating.Validator(asked.model, source, MAX_TOKENS).jobs([row], entries):
        classes |= {entry.defect_id: entry.status for entry in (await validating.validate(job, caller)).pool}
    return asked, [classes[each.defect_id] for each in claims] if len(classes) == len(claims) else []


def balanced_accuracy(counts: Array) -> Array:
    tp, fp, fn, tn = np.moveaxis(counts, -1, 0)
    return (divide(tp, tp + fn) + divide(tn, tn + fp)) / 2


def against_engineers(answered: list[Classes]) -> dict[str, Any]:
    labelled = [
        [(entry in asked.row.ground_truth.defects, said) for entry, said in zip(asked.comments, classes, strict=True)]
        for asked, classes in answered
        if classes
    ]
    figures: dict[str, Any] = {"prs": len(labelled), "unanswered": len(answered) - len(labelled)}
    for name, is_valid in (("valid", True), ("invalid", False)):
        figures[name] = Counter(said for pull in labelled for label, said in pull if label == is_valid)
    for name, accepted in (("defects alone", {"accepted"}), ("with taste", {"accepted", "taste"})) if labelled else ():
        cells = [Counter((said in accepted, label) for label, said in pull) for pull in labelled]
        counts = np.array([[one[1, 1], one[1, 0], one[0, 1], one[0, 0]] for one in cells], dtype=float)
        interval = Estimate.of(balanced_accuracy, counts, counts.sum(-1)).interval()
        figures[name] = {"balanced_accuracy": float(balanced_accuracy(counts.sum(0))), "interval": interval}
    return figures


def with_commits(rows: list[DatasetRow], source: CodeSource, least_invalid: int) -> Iterator[DatasetRow]:
    for row in rows:
        with suppress(CodeUnavailable):
            if len(row.ground_truth.known_false) >= least_invalid and source.commits(row):
                yield row


Goldens = dict[str, set[str]]  # by a finding's content hash, the golden comments that it matched


def martian_pools(folder: Path, model: Model | None) -> Iterator[tuple[merging.Merging, Goldens]]:
    """One call's worth of each pull request's findings: those with a label, and then others among which they hide."""
    findings: dict[str, dict[str, Finding]] = defaultdict(dict)
    goldens: Goldens = defaultdict(set)
    rows = {}
    for cells in martian.read_verdicts(folder, MARTIAN_JUDGE).by_tool.values():
        for row, review, verdict in cells:
            rows[row.pr] = row
            findings[row.pr] |= {finding.content_hash: finding for finding in review.findings}
            for match in (match for match in verdict.matches if match.reason != INFERRED):
                goldens[review.findings[match.finding].content_hash].add(match.defect)
    for pr, row in sorted(rows.items()):
        taken = sorted(findings[pr], key=lambda named: (named not in goldens, named))[: merging.FINDINGS_IN_A_CALL]
        reports = [Report(findings[pr][named], 0, set()) for named in sorted(taken)]
        labels = {named: goldens[named] for named in taken if len(goldens.get(named, ())) == 1}
        yield merging.Merging([row], [], [], reports, model), labels


def against_martian(pools: list[tuple[merging.Merging, Goldens]], calls: Calls) -> dict[str, Any]:
    labels, pairs, unanswered = {job.rows[0].pr: goldens for job, goldens in pools}, Confusion(), 0
    for pool, error in calls.map(merging.merge, [job for job, _ in pools if job.reports], label=merging.STAGE):
        unanswered += bool(error)
        group = {named: entry.defect_id for entry in pool for named in entry.findings}
        goldens = {} if error else labels[pool[0].pr]
        for one, other in combinations(goldens, 2):
            pairs.add(pool[0].pr, group[one] == group[other], goldens[one] == goldens[other])
    return {"prs": len(pools) - unanswered, "unanswered": unanswered, **pairs.agreement().model_dump()}


class Threads(NamedTuple):
    """One pull request's labelled defects. Two are the same problem if they have the same first thread."""

    pr: str
    judge: ModelJudge
    offered: list[tuple[int, Offered]]
    findings: list[tuple[int, Finding]]


def labelled_threads(data: Path, dataset: Dataset, judge: ModelJudge, with_code: bool) -> Iterator[Threads]:
    labels = {each.thread: each for each in read_records(data / "thread-labels.jsonl", ThreadLabel) if each.summary}
    for key in map(WholeKey, dataset.pulls()):
        threads = Threads(key.rows[0].pr, judge, [], [])
        for life in key.lives:
            if label := labels.get(min(life.cited, default=0)):
                first, place = label.same_as or label.thread, life.first.location
                threads.offered.append((first, Offered(life.first, key.code_under(life, life.raised) * with_code)))
                place = place and Location(file=place.file)
                threads.findings.append((first, Finding(description=label.summary or "", location=place)))
        if threads.findings:
            yield threads._replace(findings=sorted(threads.findings, key=lambda each: each[1].content_hash))


async def match(threads: Threads, caller: Caller) -> list[tuple[str, bool, bool]]:
    findings, offered = [each for _, each in threads.findings], [each for _, each in threads.offered]
    try:
        same = {(one.finding, one.defect) for one in (await threads.judge.match(findings, offered, [], caller)).matches}
    except CallError:
        return []
    return [
        (threads.pr, (place, each.entry.content_hash) in same, problem == other)
        for place, (problem, _) in enumerate(threads.findings)
        for other, each in threads.offered
    ]


def against_threads(answered: list[list[tuple[str, bool, bool]]]) -> dict[str, Any]:
    pairs = Confusion()
    for pair in chain(*answered):
        pairs.add(*pair)
    return {"prs": sum(map(bool, answered)), "unanswered": answered.count([]), **pairs.agreement().model_dump()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt", choices=["match", "rule", "validate", "merge"])
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", required=True, help="For merge, it may be offline.")
    parser.add_argument("--split", choices=["dev", "held-out"], default="held-out", help="match takes both.")
    parser.add_argument("--local-repo", action="append", default=[])
    parser.add_argument(
        "--least-invalid", type=int, default=3, help="Leave out pull requests with fewer such comments."
    )
    parser.add_argument("--less", action="store_true", help="match shows no code; the others only the diff.")
    for flag in ("--dir", "--write-requests", "--read-answers"):
        parser.add_argument(flag, type=Path, required=flag == "--dir")
    given = parser.parse_args()
    names = ("dir", "local_repo", "write_requests", "read_answers")
    settings = load_settings(**{name: getattr(given, name) for name in names if getattr(given, name)})
    model = None if given.model == "offline" else resolve_model(settings, "judge", given.model)

    def is_chosen(row: DatasetRow) -> bool:
        return (seeded_fraction("split", 0, row.pr) < HELD_OUT_SHARE) == (given.split == "held-out")

    with Calls(settings) as calls:
        if given.prompt == "merge":
            pools = [pool for pool in martian_pools(given.data / "martian", model) if is_chosen(pool[0].rows[0])]
            figures = against_martian(pools, calls)
        elif model and given.prompt == "match":
            dataset, judge = open_dataset(settings.workspace), ModelJudge(given.model, model)
            threads = labelled_threads(given.data, dataset, judge, not given.less)
            figures = against_threads(list(calls.map(match, threads, label=given.prompt)))
        elif model:
            source, rows = CodeSource.of(settings, None), list(filter(is_chosen, aacr.read_rows(given.data / "aacr")))
            asked = [Asked(row, model, source, given.less) for row in with_commits(rows, source, given.least_invalid)]
            answered = calls.map(rule if given.prompt == "rule" else validate, asked, label=given.prompt)
            figures = against_engineers(list(answered))
        else:
            parser.error(f"{given.prompt} needs a model")
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
