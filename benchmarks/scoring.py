"""Time `mcr score` and `mcr report` on made-up data the size of MCR-Bench.

python -m benchmarks.scoring [--json]
"""

import argparse
import json
import random
import shutil
import tempfile
import time
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

from benchmarks import processes
from mcr.changes.languages import MCR_BENCH_LANGUAGES
from mcr.datasets.manifest import Provenance
from mcr.datasets.versions import publish
from mcr.evaluation.judges.protocol import raised_in
from mcr.evaluation.runs.results import Case, Identity, Results, Run
from mcr.labels.lives import WholeKey
from mcr.records.labels import Category, Severity, State
from mcr.records.reviews import Finding, Match, Review, Usage, Verdict
from mcr.records.tasks import AnswerKey, CodeDiff, DatasetRow, Defect, Event, Location
from mcr.storage.workspace import Workspace

ROUNDS = (2, 2, 3, 3, 4, 4, 5, 6, 8)
# Chance to find a new defect, unconfirmed findings a review, dollars a review.
REVIEWERS = {
    "made-up/agent": (0.62, 1.4, 0.42),
    "made-up/large": (0.50, 1.0, 0.09),
    "made-up/terse": (0.30, 0.3, 0.03),
    "made-up/medium": (0.42, 1.6, 0.02),
    "made-up/eager": (0.55, 4.0, 0.05),
    "made-up/small": (0.22, 2.2, 0.003),
    "made-up/linter": (0.10, 1.2, 0.0),
}
WORDS = "cache value index retry buffer token limit empty stale guard parse close order bound count lock".split()  # noqa: SIM905


def words(chance: random.Random, count: int) -> str:
    return " ".join(chance.choices(WORDS, k=count))


def made_up_diff(chance: random.Random, lines: int) -> str:
    body = "".join(f"{chance.choice(' ++-')}    {words(chance, 7)}\n" for _ in range(lines))
    return f"diff --git a/app.py b/app.py\n@@ -1,{lines} +1,{lines} @@\n{body}"


def new_defect(chance: random.Random, number: int) -> Defect:
    return Defect(
        defect_id=f"DEFECT-{number}",
        title=words(chance, 6),
        description=words(chance, 40),
        taxonomy=chance.choice(list(Category)),
        severity=chance.choice(list(Severity)),
        state=State.NEW,
        location=Location.at("app.py", chance.randint(1, 60)),
        comment_ids=(number,),
    )


def made_up_pull(chance: random.Random, number: int, rounds: int) -> Iterator[DatasetRow]:
    language, title = chance.choice(MCR_BENCH_LANGUAGES), words(chance, 5)
    defects: list[Defect] = []
    events: list[Event] = []
    for this in range(1, rounds + 1):
        unresolved = [defect for defect in defects if defect.state != State.RESOLVED]
        defects = [one.replace(state=State.RESOLVED if chance.random() < 0.72 else State.OPEN) for one in unresolved]
        new = [
            new_defect(chance, 10 * this + place) for place in range(chance.choice((0, 1, 1, 2, 3)) * (this < rounds))
        ]
        defects += new
        yield DatasetRow(
            task_id=f"made-up__app-{number}_round{this}",
            repo="made-up/app",
            pr_number=number,
            round=this,
            language=language,
            pr_title=title,
            pr_description=words(chance, 120),
            events_up_to_round=tuple(events),
            code_diff=CodeDiff(diff=made_up_diff(chance, 60)),
            cumulative_diff=made_up_diff(chance, 200),
            ground_truth=AnswerKey(defects=tuple(defects)),
        )
        for comment in [str(defect.comment_ids[0]) for defect in new] + [str(10 * this + 9)]:
            about = {"event_id": comment, "comment_id": comment, "round_id": this, "author_role": "reviewer"}
            said = {"body": words(chance, 40), "diff_hunk": words(chance, 150), "file_path": "app.py"}
            events.append(Event.model_validate(about | said | {"event_type": "review_comment"}))


def made_up_rows(chance: random.Random, tasks: int) -> Iterator[DatasetRow]:
    number = 0
    while rounds := min(chance.choice(ROUNDS), tasks):
        number, tasks = number + 1, tasks - rounds
        yield from made_up_pull(chance, number, rounds)


def made_up_review(chance: random.Random, row: DatasetRow, reviewer: str) -> tuple[Review, Verdict]:
    skill, noise, price = REVIEWERS[reviewer]
    defects = row.ground_truth.defects
    found = [one for one in defects if chance.random() < (skill if one.state == State.NEW else min(1.7 * skill, 0.9))]
    found += found[:1] * (chance.random() < 0.1)
    states = [defect.state if chance.random() < 0.55 + skill / 2 else State.OPEN for defect in found]
    states += [State.NEW] * round(chance.expovariate(1 / noise))
    findings = [Finding(title=words(chance, 6), description=words(chance, 45), state=state) for state in states]
    matches = [
        Match(finding=place, defect=defect.content_hash, confidence=0.9, reason=words(chance, 15))
        for place, defect in enumerate(found)
    ]
    effort = chance.lognormvariate(0, 0.5)
    review = Review(findings=tuple(findings), usage=Usage(cost=price * effort, seconds=(1 + 200 * price) * effort))
    return review, Verdict(matches=tuple(matches))


def fill(workspace: Workspace, tasks: int) -> None:
    chance, judge = random.Random(0), Identity(name="made-up")
    dataset = publish(workspace, "made-up", made_up_rows(chance, tasks), Provenance(origin="made up"))
    results = Results(workspace, dataset)
    results.save_judge(judge)
    runs = [results.save_run(Run(reviewer=Identity(name=name))) for name in REVIEWERS]
    for key in map(WholeKey, dataset.pulls()):
        earlier: dict[str, list[Review]] = {run.name: [] for run in runs}
        for case, entries in zip(map(Case, key.rows), key.lives_by_hash, strict=True):
            for run in runs:
                review, verdict = made_up_review(chance, case.row, run.name)
                verdict = verdict.replace(judged=tuple(entries), compared=tuple(raised_in(earlier[run.name])))
                earlier[run.name].append(review)
                results.add_review(run, case, review)
                results.save_verdict(results.verdict_address(judge, case.row.task_id, review), verdict)


def timed(command: str, folder: Path) -> dict[str, float]:
    measured = processes.measure([*processes.MCR, command, "--dir", folder.resolve()], {})
    return {f"{command}_{name}": value for name, value in measured._asdict().items()}


def in_browser(report: Path, chromium: str) -> dict[str, float]:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page(offline=True)
        times = [time.perf_counter()]
        page.goto(report.resolve().as_uri())
        for link, shown in ("#leaderboard td a", "#explorer form"), ("#explorer tbody a", ".diff .added"):
            times.append(time.perf_counter())
            page.locator(link).first.click()
            page.wait_for_selector(shown)
        times.append(time.perf_counter())
    steps = "open_page_seconds", "list_tasks_seconds", "open_pull_seconds"
    return {step: round(end - start, 2) for step, (start, end) in zip(steps, pairwise(times), strict=True)}


def measure(folder: Path, tasks: int) -> dict[str, Any]:
    fill(Workspace(folder), tasks)
    figures = {"tasks": tasks, "reviewers": len(REVIEWERS), **timed("score", folder), **timed("report", folder)}
    figures["dataset_mb"] = round(sum(path.stat().st_size for path in folder.glob("dataset/*/*/*.jsonl")) / 2**20)
    figures["report_mb"] = round((folder / "report.html").stat().st_size / 2**20, 1)
    chromium = shutil.which("chromium")
    return figures | (in_browser(folder / "report.html", chromium) if chromium else {})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=2269)
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="leave the workspace here")
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        figures = measure(arguments.keep or Path(scratch), arguments.tasks)
    print(json.dumps(figures) if arguments.json else "\n".join(f"{name}: {value}" for name, value in figures.items()))


if __name__ == "__main__":
    main()
