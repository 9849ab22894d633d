"""Reading a workspace's state. Nothing is written, migrated or restored, and no lock is waited for."""

from collections.abc import Iterator

from mcr.building.filters.stage import FilterFunnel
from mcr.datasets.dataset import Dataset
from mcr.datasets.manifest import Manifest
from mcr.datasets.versions import BUILT, dataset_names, locate, read_manifest, version_folder, versions
from mcr.errors import McrError
from mcr.evaluation.runs.progress import progress_of
from mcr.evaluation.runs.results import Identity, Results
from mcr.flows.status.steps import AGAIN, BY_FILES, RemainingSteps
from mcr.flows.status.summary import HeldDataset, HeldRun, Paid, PullCounts, Status, Step
from mcr.models.replies import Reply
from mcr.settings import Settings
from mcr.storage.backup import Backup
from mcr.storage.files import read_json
from mcr.storage.workspace import Workspace

_ORACLE_TABLES = {"addressed": "addressed_judges", "tests": "oracle_test_fixers"}


def status(settings: Settings) -> Status:
    if settings.dir.is_file():
        raise McrError(f"{settings.dir} is a file; give --dir the workspace's folder")
    with settings.workspace.read_only() as workspace:
        return _Reading(settings, workspace).status()


class _Reading:
    def __init__(self, settings: Settings, workspace: Workspace) -> None:
        self._settings, self._workspace, self._names = settings, workspace, dataset_names(workspace)
        self._funnel = read_json(workspace.funnel_file, FilterFunnel) if workspace.funnel_file.exists() else None
        self._steps = RemainingSteps(settings, workspace, self._funnel)
        self._oracles = [
            name for name, table in _ORACLE_TABLES.items() if any(workspace.table(table, Identity).values())
        ]
        self._runs: list[HeldRun] = []
        self._scoring: Step | None = None

    def status(self) -> Status:
        workspace, steps, wanted = self._workspace, self._steps, self._settings.dataset if self._names else None
        chosen = [locate(workspace, wanted)] if wanted else [(n, versions(workspace, n)[-1]) for n in self._names]
        manifests = [read_manifest(workspace, *each) for each in chosen]
        stored = {(path.parent.name, path.stem) for path in workspace.pull_files()}
        unfinished = []
        if not wanted or chosen[0] == (BUILT, max(versions(workspace, BUILT), default=0)):
            built = next((each for each in manifests if each.name == BUILT), None)
            unfinished += [*steps.crawling(), *steps.filtering(stored), *steps.annotating(built)]
            unfinished += steps.hand_edits(built, self._flag_for(built)) if built else ()
        unfinished += [step for manifest in manifests for step in self._read_dataset(manifest)]
        if manifests and Backup(workspace).is_needed():
            what = "store.sqlite is lost or emptied, and waits to be restored from its copy."
            unfinished.insert(0, Step(what=what, command=steps.command("runs", self._flag_for(manifests[0]))))
        unfinished = [*steps.batches(), *unfinished]  # Batches come first, because a provider deletes old ones.
        spend = _spend(workspace)
        return Status(
            dir=workspace.root,
            pull_requests=PullCounts(crawled=len(stored), kept=self._funnel.kept if self._funnel else None),
            datasets=map(_described, manifests),
            runs=self._runs,
            releases=sorted(path.stem for path in workspace.releases.glob("*.zip")),
            spend=spend,
            cost=round(sum(row.cost for row in spend), 10),
            unpriced_calls=sum(row.unpriced_calls for row in spend),
            unfinished=unfinished,
            next=next((step for step in unfinished if step.command), None) or self._next(manifests, unfinished),
        )

    def _flag_for(self, manifest: Manifest) -> str | None:
        return self._settings.dataset or (manifest.name if len(self._names) > 1 else None)

    def _read_dataset(self, manifest: Manifest) -> Iterator[Step]:
        """Records the dataset's runs, and yields the steps that they still need."""
        steps, flag = self._steps, self._flag_for(manifest)
        folder = version_folder(self._workspace, manifest.name, manifest.version)
        results = Results(self._workspace, Dataset(folder, manifest))
        if manifest.draft and manifest.name != BUILT:
            yield Step(what=f"{manifest.label} is a draft, because work was missing. {AGAIN}")
        if not (runs := results.runs()):
            return
        judges, waiting = results.judge_versions(), dict[str | None, dict[str, int]]()
        try:
            counted = progress_of(results, runs, judges)
        except (McrError, FileNotFoundError):
            yield Step(what=f"A file of {manifest.label} is damaged.", command=steps.command("check", flag))
            return
        for each in counted:
            judge = min(reversed(judges), key=lambda judge: each.unjudged[judge.fingerprint], default=None)
            unjudged = each.unjudged[judge.fingerprint] if judge else each.with_findings
            held = HeldRun(
                dataset=manifest.label,
                reviewer=each.run.name,
                tasks=each.statuses.total(),
                failed=each.statuses["failed"],
                unreviewed=each.statuses["unscored"],
                unjudged=unjudged,
                cost=each.cost,
            )
            self._runs.append(held)
            yield from steps.reviewing(each, manifest, flag)
            if unjudged and (judges or not self._oracles):  # Another oracle needs no verdicts against the answer key.
                waiting.setdefault(judge.name if judge else None, {})[each.run.name] = unjudged
        named = {judge.name: judge for judge in judges}
        for name, counts in waiting.items():
            step = steps.judging(counts, named[name] if name else None, flag)
            by_files = any(name in each.awaits_answer_files for each in counted)
            yield Step(what=f"{step.what} {BY_FILES}") if by_files else step
        fullest = min(judges, key=lambda judge: sum(each.unjudged[judge.fingerprint] for each in counted), default=None)
        command = steps.command(
            "report",
            flag,
            judge=fullest.name if fullest and len(named) > 1 else None,
            oracle=self._oracles[0] if self._oracles and not judges else None,
        )
        self._scoring = self._scoring or Step(what="The report shows the scores. It calls no model.", command=command)

    def _next(self, manifests: list[Manifest], unfinished: list[Step]) -> Step:
        command = self._steps.command
        if unfinished:
            return unfinished[0]
        if self._scoring:
            return self._scoring
        if usable := next((each for each in manifests if each.pulls), None):
            reviewer, judge = self._settings.reviewer or "baseline:parrot", self._settings.judge or "offline"
            return Step(
                what="Nothing has been reviewed yet. To score a model, name it as --reviewer PROVIDER/NAME.",
                command=command("evaluate", self._flag_for(usable), reviewer=reviewer, judge=judge),
            )
        if self._funnel:
            return Step(
                what=f"The filters kept nothing, and {self._workspace.rejected_file} says why.",
                command="mcr filter --help",
            )
        return Step(
            what="To build a dataset, run `mcr build --repo OWNER/NAME --annotator PROVIDER/NAME`. "
            "The demo shows the whole job first, with no key or network.",
            command=command("demo"),
        )


def _described(manifest: Manifest) -> HeldDataset:
    return HeldDataset(
        dataset=manifest.label,
        origin=manifest.provenance.origin,
        annotator=manifest.provenance.annotator,
        pull_requests=len(manifest.pulls),
        tasks=sum(entry.tasks for entry in manifest.pulls.values()),
        draft=manifest.draft,
    )


def _spend(workspace: Workspace) -> list[Paid]:
    summed = ("usage.input_tokens", "usage.output_tokens", "usage.cost")
    return [
        Paid(
            stage=stage or "",
            model=model or "",
            calls=calls,
            input_tokens=read,
            output_tokens=written,
            cost=round(cost, 10),
            unpriced_calls=calls - priced,
        )
        for stage, model, calls, read, _, written, _, cost, priced in workspace.table("replies", Reply).totals(
            ("stage", "model"), summed
        )
    ]
