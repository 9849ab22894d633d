"""What `mcr status` shows."""

from pathlib import Path

from mcr.display.summary import Summary, paragraphs, plain, table
from mcr.records.base import Record


class Step(Record):
    what: str
    command: str | None = None  # This is None where the workspace does not record enough to spell the command out.


class PullCounts(Record):
    crawled: int = 0
    kept: int | None = None  # This is None until they are filtered.


class HeldDataset(Record):
    dataset: str
    origin: str
    annotator: str | None
    pull_requests: int
    tasks: int
    draft: bool


class HeldRun(Record):
    """Each repeat of a task counts as a task."""

    dataset: str
    reviewer: str
    tasks: int
    failed: int
    unreviewed: int
    unjudged: int  # This is counted for the judge that has come furthest with the run.
    cost: float | None


class Paid(Record):
    stage: str
    model: str
    calls: int
    input_tokens: int
    output_tokens: int
    cost: float  # This is in US dollars, for the calls that have a price.
    unpriced_calls: int


class Status(Summary):
    dir: Path
    pull_requests: PullCounts
    datasets: tuple[HeldDataset, ...]
    runs: tuple[HeldRun, ...]
    releases: tuple[str, ...]
    spend: tuple[Paid, ...]
    cost: float
    unpriced_calls: int
    unfinished: tuple[Step, ...]
    next: Step

    def markdown(self) -> str:
        holdings = paragraphs(self._pulls(), self._datasets(), self._runs(), self._releases(), self._spend())
        steps = "\n".join(f"- {_sentence(step)}" for step in self.unfinished)
        is_listed = self.next in self.unfinished
        return paragraphs(
            f"Workspace {plain(str(self.dir))}" if holdings else f"{plain(str(self.dir))} holds no work yet.",
            holdings,
            f"Unfinished:\n{steps}" if steps else holdings and "Nothing is unfinished.",
            None if is_listed else plain(self.next.what),
            self.next.command and f"Next: `{self.next.command}`",
        )

    def _pulls(self) -> str | None:
        crawled, kept = self.pull_requests.crawled, self.pull_requests.kept
        filtered = "not yet filtered" if kept is None else f"{kept} kept by the filters"
        return f"Pull requests: {crawled} stored, {filtered}." if crawled else None

    def _datasets(self) -> str | None:
        rows = [
            (each.dataset + " (draft)" * each.draft, each.origin, each.annotator, each.pull_requests, each.tasks)
            for each in self.datasets
        ]
        return table(["Dataset", "Origin", "Labelled by", "PRs", "Tasks"], rows) if rows else None

    def _runs(self) -> str | None:
        rows = [
            (run.reviewer, run.dataset, run.tasks, run.failed, run.unreviewed, run.unjudged, run.cost)
            for run in self.runs
        ]
        headers = ["Run", "Dataset", "Tasks", "Failed", "Not reviewed", "Not judged", "Cost ($)"]
        return table(headers, rows) if rows else None

    def _releases(self) -> str | None:
        return f"Releases: {plain(', '.join(self.releases))}." if self.releases else None

    def _spend(self) -> str | None:
        if not self.spend:
            note = " A run's cost is what its reviews report." * any(run.cost for run in self.runs)
            return (
                f"mcr has paid for no model call here.{note}" if self.datasets or self.pull_requests.crawled else None
            )
        rows = [
            (row.stage, row.model, row.calls, row.input_tokens, row.output_tokens, cost)
            for row in self.spend
            for cost in [row.cost if row.unpriced_calls < row.calls else None]
        ]
        priced = sum(row.calls for row in self.spend) - self.unpriced_calls
        sentences = [f"The {priced} stored model calls with a price cost ${self.cost:,.{2 if self.cost >= 1 else 4}f}."]
        unknown = [f"Calls of unknown cost, for lack of a price or a count of tokens: {self.unpriced_calls}."]
        return paragraphs(
            table(["Stage", "Model", "Calls", "Input tokens", "Output tokens", "Cost ($)"], rows),
            " ".join(sentences * bool(priced) + unknown * bool(self.unpriced_calls)),
        )


def _sentence(step: Step) -> str:
    return plain(step.what) + (f" Run `{step.command}`" if step.command else "")
