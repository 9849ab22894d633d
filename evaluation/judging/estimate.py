"""A dry run stores no reviews, so the judge's calls on those that do not exist yet can only be estimated."""

from collections.abc import Iterable, Sequence

from mcr.calls.session import Calls
from mcr.calls.tokens import BYTES, count_tokens
from mcr.evaluation.judging.model import STAGE, ModelJudge, shown
from mcr.evaluation.judging.protocol import Judge
from mcr.evaluation.results import Results, Run
from mcr.evaluation.reviewers import KINDS, build_reviewer, run_name
from mcr.evaluation.reviewers.protocol import Lookup
from mcr.prompts import render
from mcr.records.reviews import Review
from mcr.records.tasks import DatasetRow
from mcr.settings import Settings

TYPICAL_REVIEW_TOKENS = 400
TYPICAL_MATCH_TOKENS = 50


def planned_runs(settings: Settings, results: Results) -> list[Run]:
    """The reviewers as they would run now: one that was changed has none of its stored reviews."""
    runs = []
    for name in dict.fromkeys(map(run_name, settings.reviewer)):
        if name not in settings.reviewers and not name.startswith(tuple(KINDS)):  # it was imported
            runs += results.runs([name])
            continue
        reviewer = build_reviewer(name, settings, results.dataset)
        run = Run(reviewer=reviewer.identity, repeats=settings.repeats)
        runs.append(run.replace(repeats=1, reads_key=reviewer.reads_key) if isinstance(reviewer, Lookup) else run)
    return runs


def expect_unreviewed(
    reviews: Iterable[tuple[Run, DatasetRow, Review | None]], judges: Sequence[Judge], calls: Calls
) -> None:
    count = input_tokens = output_tokens = 0
    for run, row, review in reviews:
        if not review and run.name != "baseline:silent" and (entries := row.ground_truth.entries()):
            prompt = render("judge", defects=[shown(entry) for entry in entries], findings=[])
            count += 1
            input_tokens += count_tokens(prompt, BYTES) + TYPICAL_REVIEW_TOKENS
            output_tokens += len(entries) * TYPICAL_MATCH_TOKENS
    for judge in judges:
        if isinstance(judge, ModelJudge):
            calls.expect(STAGE, judge.model, calls=count, input_tokens=input_tokens, output_tokens=output_tokens)
