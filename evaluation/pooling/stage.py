"""The grow stage: gather, merge, validate, publish. Each step is stored, so a repeat does only what is left."""

from collections import Counter
from collections.abc import Iterator
from functools import partial

from mcr.datasets.coverage import Coverage
from mcr.datasets.dataset import Dataset
from mcr.datasets.versions import open_dataset
from mcr.display.summary import WORK_MISSING, Summary, paragraphs, plain, table
from mcr.errors import McrError
from mcr.evaluation.checkouts.source import CodeSource
from mcr.evaluation.judges.choice import JudgingSettings
from mcr.evaluation.judges.evidence import code_source
from mcr.evaluation.judges.offline import OFFLINE
from mcr.evaluation.pooling import merging, validating
from mcr.evaluation.pooling.gathering import UNJUDGED, Gatherer
from mcr.evaluation.reviewers import run_name
from mcr.evaluation.runs.findings import non_baseline_runs
from mcr.evaluation.runs.results import Results
from mcr.labels.corrections.corrections import Corrections, publish_corrections
from mcr.labels.corrections.tracks import tracks_of
from mcr.models.models import Model, resolve_model
from mcr.models.session import Calls
from mcr.models.spend import Spend
from mcr.records.tasks import DatasetRow
from mcr.settings.building import AnnotationSettings
from mcr.settings.reviewing import PromptSettings

_OFFLINE_NOTE = "offline merges by words and places, and cannot tell whether a defect is real."


class GrowSettings(JudgingSettings, AnnotationSettings, PromptSettings):
    """What the grow stage reads."""


class GrowSummary(Summary):
    dataset: str
    covers: Coverage
    grown_from: str | None  # This is None where no version was made.
    annotator: str
    reviewers: tuple[str, ...]
    findings: dict[str, int]  # This counts the findings by outcome.
    problems: dict[str, int]  # This counts the whole pool by status.
    awaiting_audit: int
    errors: dict[str, int]  # This counts the calls that gave no answer.
    spend: Spend

    @property
    def exit_status(self) -> int:
        return WORK_MISSING if self.errors or self.findings.get(UNJUDGED) else 0

    def markdown(self) -> str:
        errors = Counter(self.errors).most_common(5)
        waiting = 0 if self.errors else self.awaiting_audit
        grown = (
            f"{self.grown_from} grew into {self.dataset}. `mcr judge` compares only the new defects; "
            "`mcr score --without-own` leaves out what a reviewer alone gave."
        )
        return paragraphs(
            table(["Findings", "Count"], self.findings.items()) if self.findings else "The reviewers found nothing.",
            table(["Pooled problems", "Count"], self.problems.items()) if self.problems else None,
            grown if self.grown_from else f"{self.dataset} is unchanged.",
            self.covers.sentence,
            _OFFLINE_NOTE if self.annotator == OFFLINE else None,
            "Matters of taste stay out; --count-taste adds them." if "taste" in self.problems else None,
            f"Waiting for a person in `mcr audit`: {waiting}." if waiting else None,
            "Run `mcr judge`, and then this again, for those not judged." if UNJUDGED in self.findings else None,
            "\n".join(f"- {count} left for the next run: {plain(error)}" for error, count in errors),
            self.spend.markdown(),
        )


class _Growth:
    def __init__(self, settings: GrowSettings, dataset: Dataset, model: Model | None) -> None:
        self.settings, self.model, self.pulls = settings, model, partial(dataset.pulls, settings.selection)
        self.corrections, results = Corrections(settings.workspace, dataset.name), Results(settings.workspace, dataset)
        if not (runs := non_baseline_runs(results, [run_name(spec) for spec in settings.reviewer])):
            raise McrError(
                f"no reviewer but baselines has run on {dataset.label}; run `mcr evaluate --reviewer NAME --judge NAME`"
            )
        if not (judges := results.chosen_judges(settings.judge)):
            raise McrError(f"nothing has judged the reviews of {dataset.label} yet; run `mcr judge --judge NAME`")
        self.gatherer = Gatherer(results, runs, judges)
        self.source = code_source(settings, dataset) if model else CodeSource()

    def survey(self, rows: list[DatasetRow]) -> tuple[merging.Merging, Counter[str]]:
        """What there is to merge, and each finding's outcome. A finding that was merged before only earns credit."""
        pool = self.corrections.pool.of(rows[0].pr)
        reports, outcomes = self.gatherer.reports(rows, {finding_id for entry in pool for finding_id in entry.findings})
        pool = [
            merging.credited(each, [reports.pop(finding_id) for finding_id in each.findings if finding_id in reports])
            for each in pool
        ]
        tracks = tracks_of(self.corrections.uncorrected(rows)) | tracks_of(rows)
        defects = [track.first for track in tracks.values() if track.first.source != "pool"]
        return merging.Merging(rows, defects, pool, list(reports.values()), self.model), outcomes

    def merge_and_validate(self, calls: Calls) -> Iterator[merging.Progress]:
        yield from calls.map(merging.merge, self._mergings(), label=merging.STAGE)
        if self.model:
            yield from calls.map(validating.validate, self._validations(self.model), label=validating.STAGE)
        if self.settings.count_taste:
            yield from self._matters_of_taste()

    def _mergings(self) -> Iterator[merging.Merging]:
        return (job for job, _ in map(self.survey, self.pulls()) if job.reports or job.pool)

    def _validations(self, model: Model) -> Iterator[validating.RoundValidation]:
        validator = validating.Validator(model, self.source, self.settings.max_prompt_tokens)
        for rows in self.pulls():
            yield from validator.jobs(rows, self.corrections.awaiting(rows[0].pr))

    def _matters_of_taste(self) -> Iterator[merging.Progress]:
        """The validator has said all that the answer key needs, so accepting matters of taste takes no call."""
        for rows in self.pulls():
            pool = self.corrections.pool.of(rows[0].pr)
            yield merging.Progress([entry.replace(status="accepted") for entry in pool if entry.status == "taste"])


def grow_answer_key(settings: GrowSettings, calls: Calls) -> GrowSummary:
    if not settings.annotator:
        raise McrError("choose who validates with --annotator: PROVIDER/NAME, or offline to queue all for `mcr audit`")
    model = None if settings.annotator == OFFLINE else resolve_model(settings, "annotator", settings.annotator)
    workspace, dataset = settings.workspace, open_dataset(settings.workspace, settings.dataset)
    if (newest := open_dataset(workspace, dataset.name)).label != dataset.label:
        raise McrError(f"only the latest version can grow; use --dataset {newest.label}")
    growth, errors = _Growth(settings, dataset, model), Counter[str]()
    with workspace.lock("grow"):
        outcomes = sum((growth.survey(rows)[1] for rows in growth.pulls()), Counter[str]())
        for entries, error in growth.merge_and_validate(calls):
            errors.update([error] if error else [])
            for entry in entries:
                growth.corrections.pool.save(entry)
        grown = publish_corrections(workspace, dataset.name)
    return GrowSummary(
        dataset=grown.label,
        covers=dataset.coverage(settings.selection),
        grown_from=dataset.label if grown.manifest.hash != dataset.manifest.hash else None,
        annotator=settings.annotator,
        reviewers=tuple(run.name for run in growth.gatherer.runs),
        findings=outcomes,
        problems=growth.corrections.pool.tally(),
        awaiting_audit=sum(len(growth.corrections.awaiting(pr)) for pr in dataset.chosen(settings.selection)),
        errors=errors,
        spend=calls.spend(merging.STAGE, validating.STAGE),
    )
