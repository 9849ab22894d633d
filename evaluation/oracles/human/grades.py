"""Stored reviews and verdicts as outcomes. A failure of ours or of the judge leaves a task out."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, groupby
from typing import NamedTuple

from mcr.display.commands import suggested
from mcr.display.progress import progress
from mcr.evaluation.judges.offline import OFFLINE
from mcr.evaluation.judges.protocol import is_recorded
from mcr.evaluation.oracles.human import whole_pr
from mcr.evaluation.oracles.human.grading import DEFECT, FINDING, UNRULED, Grade, Targets, grade
from mcr.evaluation.oracles.human.problems import JudgedReview
from mcr.evaluation.oracles.human.provenance import caveats
from mcr.evaluation.oracles.human.rules import RULES, UNMATCHED, Rule
from mcr.evaluation.reviewers import run_name
from mcr.evaluation.reviewers.baselines import last_round_threads
from mcr.evaluation.runs.results import Case, Identity, PairLabel, Results, Run, corrected, unjudged
from mcr.evaluation.runs.snapshots import by_snapshot, named_runs, pulls_of, with_served_models
from mcr.evaluation.scoring.outcome_table import Expense, OutcomeTable, RunOutcomes, Scope, ScoredReview, TaskInfo
from mcr.evaluation.scoring.settings import ScoringSettings
from mcr.labels.lives import EarlierPlaces, WholeKey
from mcr.records.labels import State
from mcr.records.reviews import Finding, Match, Review, Verdict
from mcr.records.tasks import DatasetRow

PARROT = "baseline:parrot"
WHOLE_PR = "whole-pr"
NOT_REVIEWED = "not reviewed; `mcr status` says what to run"
NOT_JUDGED = "not judged against this answer key; run `mcr judge`"
NO_JUDGE = "not judged, as no judge has run; run `mcr judge --judge offline`, or name a model"
NOT_RULED = "no ruling on findings that match nothing; run `mcr judge --rule reviewbench --judge PROVIDER/NAME`"
THRESHOLDS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 1)
_NO_VERDICT = Verdict()


class Attempt(NamedTuple):
    """One repeat of one task. It has a grade or else a reason to be unscored."""

    review: Review
    verdict: Verdict
    grade: Grade | None = None
    unscored: str | None = None

    def scored(self) -> ScoredReview:
        assert self.grade
        return ScoredReview(list(self.grade.rows()), self.review.status == "failed", Expense.of(self.review.usage))

    def above(self, threshold: float) -> "Attempt":
        """It is graded anew, since a duplicate may take the place of a hit that is left out."""
        assert self.grade
        review, verdict = _above(threshold, self.review, self.verdict)
        return Attempt(review, verdict, grade(self.grade.targets, review, verdict))


def _above(threshold: float, review: Review, verdict: Verdict) -> tuple[Review, Verdict]:
    """Returns the review and verdict as if the findings with a lower confidence had never been given."""
    kept = [at for at, one in enumerate(review.findings) if one.confidence is None or one.confidence >= threshold]
    places = {before: now for now, before in enumerate(kept)}
    renumbered = {
        name: tuple(one.replace(finding=places[one.finding]) for one in getattr(verdict, name) if one.finding in places)
        for name in ("matches", "links", "rulings")
    }
    return review.replace(findings=tuple(review.findings[at] for at in kept)), verdict.replace(**renumbered)


def _confidences(attempts: Iterable[Attempt]) -> list[float]:
    return [one.confidence for attempt in attempts for one in attempt.review.findings if one.confidence is not None]


class GradedRun:
    """One run under one judge."""

    def __init__(self, run: Run, judge: Identity | None) -> None:
        self.run, self.judge = run, judge
        self.notes: dict[str, set[str]] = {}  # For each task id, this is what its reviews noted.
        self.failures: Counter[str] = Counter()
        self._outcomes = RunOutcomes.of(run, judge)
        self._whole = RunOutcomes.of(run, judge)
        self.gives_confidence = False
        # Each threshold holds only the tasks that it changes. The first mapping is round by round, and the second is
        # over whole pull requests.
        self._above = [{each: RunOutcomes.of(run, judge) for each in THRESHOLDS} for _ in range(2)]
        self._has_rulings = self._lacks_verdicts = False
        self._has_round_verdicts = self._lacks_whole_verdicts = False

    def add(self, task_id: str, attempts: Sequence[Attempt]) -> None:
        if notes := {note for attempt in attempts for note in attempt.review.notes}:
            self.notes[task_id] = notes
        if reason := next((attempt.unscored for attempt in attempts if attempt.unscored), None):
            self._outcomes.leave_out(task_id, reason, reviewed=any(one.unscored != NOT_REVIEWED for one in attempts))
            self._lacks_verdicts |= any(attempt.unscored and attempt.review.status == "ok" for attempt in attempts)
            return
        self._outcomes.add(task_id, [attempt.scored() for attempt in attempts])
        self._add_above(
            attempts,
            lambda into, least: into.add(task_id, [one.above(least).scored() for one in attempts]),
            whole=False,
        )
        self._has_rulings |= any(attempt.verdict.rulings for attempt in attempts)
        failed = [attempt.review for attempt in attempts if attempt.review.status == "failed"]
        self.failures.update(review.reason or "no reason given" for review in failed[:1])

    def add_pull(
        self,
        key: WholeKey,
        rounds: Sequence[Sequence[Attempt]],
        labels: Sequence[Sequence[PairLabel]],
        without_own: bool,
    ) -> None:
        """`rounds` holds the repeats of each round, and `labels` the corrections that apply to it."""
        attempts = list(chain(*rounds))
        repeats = [
            [
                JudgedReview(attempt.review, corrected(attempt.verdict, attempt.review, of_round))
                for attempt, of_round in zip(repeat, labels, strict=True)
            ]
            for repeat in zip(*rounds, strict=True)
        ]
        self._has_round_verdicts |= any(one.verdict.judged and one.verdict.compared is None for one in attempts)
        reason = next((attempt.unscored for attempt in attempts if attempt.unscored), None)
        if not reason and any(whole_pr.lacks_verdicts(key, repeat) for repeat in repeats):
            self._lacks_whole_verdicts = True
            reason = _why_no_verdict(next((one.verdict for one in attempts if one.verdict.error), _NO_VERDICT))
        if not reason:
            without = self.run.name if without_own else None
            whole_pr.add_pull(self._whole, key, repeats, without)

            def add_above(into: RunOutcomes, least: float) -> None:
                kept = [[JudgedReview(*_above(least, one.review, one.verdict)) for one in each] for each in repeats]
                whole_pr.add_pull(into, key, kept, without)

            self._add_above(attempts, add_above, whole=True)
            return
        for row in key.rows:
            self._whole.leave_out(row.task_id, reason, reviewed=self._outcomes.reviewed(row.task_id))

    def _add_above(
        self, attempts: Sequence[Attempt], add: Callable[[RunOutcomes, float], None], *, whole: bool
    ) -> None:
        """Thresholds that leave out the same findings share one grading."""
        confidences = _confidences(attempts)
        self.gives_confidence |= bool(confidences)
        for left_out, alike in groupby(
            THRESHOLDS if confidences else (), lambda least: sum(one < least for one in confidences)
        ):
            if left_out:
                thresholds, graded = list(alike), RunOutcomes(self.run.name, history=self.run.history)
                add(graded, thresholds[0])
                for threshold in thresholds:
                    self._above[whole][threshold].scored |= graded.scored

    def above_thresholds(self, *, whole: bool) -> dict[float, RunOutcomes]:
        return self._above[whole]

    @property
    def is_judged_by_round(self) -> bool:
        """If so, its verdicts are of single rounds.

        The few pull requests that need no more would not be a fair sample.
        """
        return self._has_round_verdicts and self._lacks_whole_verdicts

    def whole_outcomes(self) -> RunOutcomes:
        return replace(self._whole, apart=self.outcomes(RULES["micro"]).apart)

    def was_asked(self, task_id: str) -> bool:
        return task_id in self._outcomes.scored or task_id in self._outcomes.unscored

    def outcomes(self, rule: Rule) -> RunOutcomes:
        outcomes = self._outcomes
        if self._lacks_verdicts and not any(
            {FINDING, DEFECT} <= {row.subject for row in review.rows} for review in chain(*outcomes.scored.values())
        ):
            reason = "this judge has given it no verdict, so its figures are of its empty reviews alone"
            outcomes = replace(outcomes, apart=reason)
        if not rule.needs_rulings:
            return outcomes
        unruled = [
            task
            for task, repeats in outcomes.scored.items()
            if any(UNRULED in row.marks for review in repeats for row in review.rows)
        ]
        # If no ruling was ever asked for, only the flawless tasks could be scored, which would flatter the run.
        left_out = dict.fromkeys(outcomes.scored if unruled and not self._has_rulings else unruled, NOT_RULED)
        scored = {task: repeats for task, repeats in outcomes.scored.items() if task not in left_out}
        return replace(outcomes, scored=scored, unscored=outcomes.unscored | left_out)


def _and_retry(cause: str, advice: str) -> str:
    return f"{cause.rstrip('. ')}; {advice}"


def _why_no_verdict(verdict: Verdict) -> str:
    return _and_retry(f"no verdict: {verdict.error}", "`mcr judge` tries again") if verdict.error else NOT_JUDGED


class Grader:
    """Grades runs on one row."""

    def __init__(self, results: Results, row: DatasetRow, settings: ScoringSettings) -> None:
        self._results, self._case, self._settings = results, Case(row), settings
        self.labels: list[PairLabel] = list(results.pair_labels(row.task_id))
        self._unjudged: dict[tuple[str, ...], set[str]] = {}  # Most verdicts on a row have judged the same entries.
        self.targets = Targets.of(row.ground_truth)

    def attempts(self, run: Run, judge: Identity | None) -> list[Attempt]:
        return [self._attempt(run, judge, repeat) for repeat in range(run.repeats)]

    def _attempt(self, run: Run, judge: Identity | None, repeat: int) -> Attempt:
        row = self._case.row
        review = self._results.review(run, self._case, repeat)
        if review is None:
            return Attempt(Review(status="unscored"), _NO_VERDICT, unscored=NOT_REVIEWED)
        if review.status == "unscored":
            reason = _and_retry(
                review.reason or "the reviewer could not be asked", "`mcr status` says how to try again"
            )
            return Attempt(review, _NO_VERDICT, unscored=reason)
        verdict = _NO_VERDICT
        if review.status == "ok" and review.findings:
            verdict = self._results.verdict(judge, row.task_id, review) if judge else verdict
            if verdict.judged not in self._unjudged:
                self._unjudged[verdict.judged] = unjudged(row, review, verdict)
            if self._unjudged[verdict.judged]:
                return Attempt(review, verdict, unscored=_why_no_verdict(verdict) if judge else NO_JUDGE)
            verdict = corrected(verdict, review, self.labels)
        if verdict.rulings:
            rulings = verdict.rulings_on(row.change_hash, count_taste=self._settings.count_taste)
            verdict = verdict.replace(rulings=rulings if self._settings.rule == "reviewbench" else ())
        targets = Targets.of(row.ground_truth, without=run.name) if self._settings.without_own else self.targets
        return Attempt(review, verdict, grade(targets, review, verdict))


@dataclass
class Grades:
    results: Results
    settings: ScoringSettings
    by_judge: list[list[GradedRun]]  # The first judge's runs give the headline figures.
    parrots: list[GradedRun]  # These are for comparison. The stored run comes before the one worked out from evidence.
    tasks: list[TaskInfo] = field(default_factory=list)
    # Each of these reviewers gave a pooled defect that no other did.
    sole_contributors: set[str] = field(default_factory=set)
    earlier_places: dict[str, EarlierPlaces] = field(default_factory=dict)  # The report reads these, by pull request.

    @property
    def runs(self) -> list[GradedRun]:
        return self.by_judge[0]

    @property
    def judges(self) -> list[Identity]:
        return [first.judge for first, *_ in self.by_judge if first.judge]

    def table(self, runs: Sequence[GradedRun] = (), rule: Rule | None = None) -> OutcomeTable:
        """Returns the round-by-round table.

        By default it is of the first judge's runs, under the rule that the settings name.
        """
        dataset, rule = self.results.dataset, rule or RULES[self.settings.round_rule]
        measures = rule.measures(self.settings.beta)
        mined = dataset.manifest.provenance.origin == "mined"
        key = "the bugs that later commits fixed" if mined else "the defects raised in review"
        return OutcomeTable(
            oracle="later fix" if mined else "human review",
            meaning=f"{measures['f_beta'].label} against {key}.",
            measures=measures,
            counts=rule.counts,
            found=rule.found,
            unmatched=UNMATCHED,
            achieved=rule.achieved,
            rule=self.settings.round_rule,
            tasks=self.tasks,
            runs=[graded.outcomes(rule) for graded in runs or self.runs],
            scope=Scope.of(self.settings, dataset),
            dataset=dataset.label,
            dataset_hash=dataset.manifest.hash,
            offline=dataset.manifest.provenance.offline or any(judge.name == OFFLINE for judge in self.judges),
            caveats=list(caveats(dataset.manifest, self.judges, self.settings)),
        )

    def whole_table(self, runs: Sequence[GradedRun] = ()) -> OutcomeTable | None:
        """Returns the table over whole pull requests, or None where the verdicts do not allow one."""
        if any(graded.is_judged_by_round for graded in runs or self.runs):
            return None
        measures = whole_pr.measures(self.settings.beta)
        return replace(
            self.table(runs),
            meaning=whole_pr.MEANING,
            measures=measures,
            comments=measures["comments_per_pr"],
            counts=whole_pr.COUNTS,
            found=whole_pr.FOUND,
            unmatched=whole_pr.UNMATCHED,
            achieved=whole_pr.achieved,
            rule=WHOLE_PR,
            by_pull=True,
            runs=[graded.whole_outcomes() for graded in runs or self.runs],
        )

    def ranked_table(self, runs: Sequence[GradedRun] = ()) -> OutcomeTable:
        """Returns the table that ranks and comparisons go by."""
        if self.settings.rule != WHOLE_PR:
            return self.table(runs)
        if whole := self.whole_table(runs):
            return whole
        pooled = self.table(runs, RULES["micro"])
        advice = f"{self.why_no_whole_table(runs)} Until then, reviewers are ranked by pooled {pooled.headline.label}."
        return replace(pooled, rule="micro", caveats=[*pooled.caveats, advice])

    def why_no_whole_table(self, runs: Sequence[GradedRun] = ()) -> str:
        judge = (runs or self.runs)[0].judge or Identity(name=OFFLINE)
        name = OFFLINE if is_recorded(judge) else re.sub(r"@v\d+$", "", judge.name)
        again = suggested("judge", judge=name, redo=bool(judge.model) or None)
        return (
            f"{judge.name} judged each round on its own, so there is no score over whole pull requests. "
            f"To get one, run {again}."
        )


def _labels_by_round(key: WholeKey, graders: Sequence[Grader]) -> Iterator[list[PairLabel]]:
    """A correction is about a defect, so it holds in all its rounds. A round's own come last, and so prevail."""
    given = [
        (life, label)
        for at, grader in enumerate(graders)
        for label in grader.labels
        for life in key.lives_by_hash[at].get(label.defect.content_hash, ())
    ]
    for at, grader in enumerate(graders):
        yield [*(label.replace(defect=life.entries[at]) for life, label in given), *grader.labels]


def read_grades(settings: ScoringSettings) -> Grades:
    """Grade all the chosen runs under each judge, in one pass over the dataset."""
    results = Results.open(settings)
    runs = named_runs(results, map(run_name, settings.reviewer)) or results.chosen_runs()
    named = results.chosen_judges(settings.judge, runs, settings.selection)
    judges: Sequence[Identity | None] = with_served_models(results, named) or [None]
    return grade_runs(results, settings, by_snapshot(results, runs), judges, results.dataset.chosen(settings.selection))


def grade_runs(
    results: Results, settings: ScoringSettings, runs: Sequence[Run], judges: Sequence[Identity | None], pulls: set[str]
) -> Grades:
    if settings.task and settings.rule == WHOLE_PR:  # Single rounds have no score over a whole pull request.
        settings = settings.replace(rule="micro")
    dataset = results.dataset
    by_judge = [[GradedRun(run, judge) for run in runs] for judge in judges]
    unlisted = [
        GradedRun(run, judges[0])
        for run in results.runs()
        if run.name == PARROT and run.name not in {each.name for each in runs}
    ]
    stored_parrot = [graded for graded in by_judge[0] + unlisted if graded.run.name == PARROT]
    from_evidence = GradedRun(Run(reviewer=Identity(name=PARROT)), judge=None)
    grades = Grades(results, settings, by_judge, [*stored_parrot, from_evidence])
    covering = [(graded, pulls_of(results, graded.run)) for graded in chain(*by_judge, unlisted)]
    leaking = set(dataset.leaking.values())
    for rounds in progress(dataset.pulls_of(pulls), "score", len(pulls)):
        key, graders = WholeKey(rounds), [Grader(results, row, settings) for row in rounds]
        grades.earlier_places[rounds[0].pr] = key.earlier_places
        is_whole = rounds[0].pr not in leaking and all(settings.has_task(row.task_id) for row in rounds)
        labels = list(_labels_by_round(key, graders))
        for graded in (graded for graded, covered in covering if rounds[0].pr in covered):
            attempts = [grader.attempts(graded.run, graded.judge) for grader in graders]
            for row, of_round in zip(rounds, attempts, strict=True):
                if graded.run.has(row.task_id) and settings.has_task(row.task_id):
                    graded.add(row.task_id, of_round)
            if is_whole and not graded.is_judged_by_round and all(graded.run.has(row.task_id) for row in rounds):
                graded.add_pull(key, attempts, labels, settings.without_own)
        for row, grader in zip(rounds, graders, strict=True):
            if not settings.has_task(row.task_id):
                continue
            grades.tasks.append(TaskInfo.of(row))
            contributors = (set(defect.contributors) for defect in row.ground_truth.defects)
            grades.sole_contributors.update(*(names for names in contributors if len(names) == 1))
            if attempt := _parrot_from_evidence(row, grader.targets):
                from_evidence.add(row.task_id, [attempt])
        if is_whole:  # The parrot raises nothing, so over a whole pull request it is the same as silence.
            from_evidence.add_pull(key, [[Attempt(Review(), _NO_VERDICT)]] * len(rounds), labels, settings.without_own)
    return grades


def _parrot_from_evidence(row: DatasetRow, targets: Targets) -> Attempt | None:
    """Grades the parrot with no judge, since a thread matches the defects that cite it.

    Returns None where the carried-over defects cite nothing.
    """
    carried = [defect for defect in row.ground_truth.defects if defect.state != State.NEW and not defect.source]
    if carried and not any(defect.comment_ids for defect in carried):
        return None
    threads = last_round_threads(row)
    review = Review(findings=tuple(Finding(title=thread.event_id, state=State.RESOLVED) for thread in threads))
    matches = [
        Match(finding=place, defect=entry.content_hash)
        for place, thread in enumerate(threads)
        for entry in row.ground_truth.entries()
        if thread.comment_id in {str(comment) for comment in entry.comment_ids}
    ]
    verdict = Verdict(matches=tuple(matches))
    return Attempt(review, verdict, grade(targets, review, verdict))
