"""What is unfinished, each with the command that finishes it.

A command repeats the settings that the workspace records, since other settings would start new work and pay for it.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from mcr import registry
from mcr.building.filters.stage import FilterFunnel
from mcr.datasets.dataset import choose
from mcr.datasets.manifest import Manifest, file_hash, row_files
from mcr.datasets.versions import MANIFEST
from mcr.display.commands import command_line
from mcr.evaluation.runs.progress import RunProgress
from mcr.evaluation.runs.versions import Identity, Run
from mcr.flows.status.summary import Step
from mcr.models.providers.interface import Submission
from mcr.models.replies import Reply
from mcr.records.pulls import Rejection
from mcr.settings import Settings
from mcr.settings.building import AnnotationSettings, FilterSettings
from mcr.settings.parts import kind_of
from mcr.settings.reviewing import PromptSettings
from mcr.settings.selection import Selection
from mcr.storage.files import folder_name, read_records, read_text
from mcr.storage.masking import MASK
from mcr.storage.workspace import Workspace

AGAIN = "Run the command that started it again."
BY_FILES = "Its requests were written to files. Answer them, and run that command again with --read-answers."
_ANNOTATION_STAGES = ("extract", "link")
_OFFLINE = "`offline` is free and rough; for figures to publish, name a model as PROVIDER/NAME."


class RemainingSteps:
    def __init__(self, settings: Settings, workspace: Workspace, funnel: FilterFunnel | None) -> None:
        self._settings, self._workspace, self._funnel = settings, workspace, funnel
        self._in_force = settings.model_dump(mode="json")
        self._batches = list(workspace.table("batches", Submission).values())
        # This holds a command for each stage and model.
        self._collecting: dict[tuple[str, str | None], str | None] = {}

    def command(self, name: str, dataset: str | None = None, **flags: object) -> str:
        place = self._settings.dir if "dir" in self._settings.model_fields_set else None
        return command_line(name, **flags, dataset=dataset, dir=place, config=self._settings.config)

    def _differing(self, recorded: Mapping[str, Any], *names: str) -> dict[str, Any]:
        """Returns the recorded settings that a command would not have without a flag."""
        return {name: recorded[name] for name in names if recorded.get(name) not in (None, self._in_force[name])}

    def _calling(self, stages: Sequence[str], model: str | None, name: str, **flags: Any) -> str:
        """Only a command with --batch collects a batch. Without it, the same calls would be paid for twice."""
        waits = any(each.stage in stages and each.model.name == model for each in self._batches)
        command = self.command(name, **flags, batch=waits or None)
        for stage in stages:
            self._collecting.setdefault((stage, model), command)
        return command

    def batches(self) -> Iterator[Step]:
        """Ask for these last, once the commands that collect them are known."""
        waiting = Counter[tuple[str, str]]()
        for each in self._batches:
            waiting[each.stage, each.model.name] += len(each.keys)
        for (stage, model), count in sorted(waiting.items()):
            command = self._collecting.get((stage, model))
            what = f"Requests to {model} ({stage}) that wait in a batch: {count}."
            yield Step(what=what if command else f"{what} {AGAIN}", command=command)

    def _filters(self) -> dict[str, Any]:
        return self._differing(self._funnel.settings, *FilterSettings.model_fields) if self._funnel else {}

    def crawling(self) -> Iterator[Step]:
        markers = sorted(self._workspace.crawled.glob("*.unfinished"))
        folders = [
            read_text(path).strip() for path in markers if path.name.startswith("saved-") and "__" not in path.name
        ]
        for folder in folders:
            yield Step(what=f"{folder} is only partly read.", command=self.command("crawl", from_=folder))
        if repos := [name for name in self._workspace.unfinished_crawls() if name not in folders]:
            from mcr.sources.github.scanning import crawled_repositories  # It imports the HTTP client.

            names, known = {name.lower() for name in repos}, crawled_repositories(self._workspace).values()
            begun = (each for each in known if {each.name.lower(), each.current_name.lower()} & names)
            scope = next((each.scope.model_dump(mode="json") for each in begun), {})
            command = self.command("crawl", repo=repos, **self._differing(scope, *scope), **self._filters())
            yield Step(what=f"Repositories that are not fully crawled: {len(repos)}.", command=command)

    def filtering(self, stored: set[tuple[str, str]]) -> Iterator[Step]:
        """`stored` has the folder and number of each crawled pull request."""
        files = self._workspace.crawled.glob("*/skipped.jsonl")
        skipped = (each.pr.rpartition("#") for path in files for each in read_records(path, Rejection))
        count = len(stored | {(folder_name(repo), number) for repo, _, number in skipped})
        waiting = count - (self._funnel.pull_requests if self._funnel else 0)
        if stored and (waiting > 0 or (self._funnel and self._funnel.unfinished_crawls)):
            what = f"Pull requests not yet filtered: {waiting}." if waiting > 0 else "The filters saw part of a crawl."
            if self._funnel and self._funnel.settings.get("drop_blamed") and not self._settings.drop_blamed:
                yield Step(what=f"{what} Filter again with --drop-blamed and the flags that give the repository.")
            else:
                yield Step(what=what, command=self.command("filter", **self._filters()))

    def annotating(self, built: Manifest | None) -> Iterator[Step]:
        kept, details = self._funnel.kept if self._funnel else 0, built.provenance.details if built else {}
        is_behind = kept > details.get("funnel", {}).get("kept", 0)
        waiting = max(len(details.get("not_annotated", ())), (kept - len(built.pulls if built else ())) * is_behind)
        batch = next((each for each in self._batches if each.stage in _ANNOTATION_STAGES), None)
        if not kept or not (waiting or batch or (built and built.draft)):
            return
        what = f"Pull requests not yet annotated: {waiting}." if waiting else "The built dataset is not final."
        annotator = batch.model.spec if batch else (built and built.provenance.annotator) or self._settings.annotator
        if annotator and ", " in annotator:
            yield Step(what=f"{what} Its languages have different annotators. {AGAIN}")
        elif not annotator and (asked := self._asked_model()):
            yield Step(what=f"{what} {asked} has labelled some. {AGAIN}")
        else:
            names = (*AnnotationSettings.model_fields, *PromptSettings.model_fields)
            flags = self._differing(built.provenance.settings if built else {}, *names)
            flags = {"annotator": annotator or "offline"} | flags
            command = self._calling(_ANNOTATION_STAGES, batch.model.name if batch else None, "annotate", **flags)
            yield Step(what=what if annotator else f"{what} {_OFFLINE}", command=command)

    def _asked_model(self) -> str | None:
        totals = self._workspace.table("replies", Reply).totals(("stage", "model"), ())
        return next((model for stage, model, _ in totals if stage in _ANNOTATION_STAGES), None)

    def hand_edits(self, built: Manifest, dataset: str | None) -> Iterator[Step]:
        """Only a file that is newer than the manifest beside it is hashed."""
        folder = self._workspace.datasets
        written = (folder / MANIFEST).stat().st_mtime if (folder / MANIFEST).exists() else 0
        for path in row_files(folder):
            if path.stat().st_mtime > written and file_hash(path) != built.files.get(path.stem):
                what = f"{path} was edited; the edits become a version when the dataset is next used."
                yield Step(what=what, command=self.command("check", dataset))

    def reviewing(self, progress: RunProgress, manifest: Manifest, dataset: str | None) -> Iterator[Step]:
        run = progress.run
        if not progress.unreviewed_pulls or run.superseded:
            return
        what = f"Tasks that {run.name} has not reviewed: {progress.statuses['unscored']}."
        if kind_of(run.reviewer.name) == "file":
            what += " Add their responses to its file first."
        if "review" in progress.awaits_answer_files:  # Any command that we could spell out would call the model.
            yield Step(what=f"{what} {BY_FILES}")
            return
        if not self._can_repeat(run):
            yield Step(what=f"{what} {AGAIN}")
            return
        scope = next(each for each in run.scopes if choose(manifest.pulls, each) & progress.unreviewed_pulls)
        recorded = scope.model_dump(mode="json") | {"history": run.history, "repeats": run.repeats}
        flags = self._differing(recorded, *Selection.model_fields, "history", "repeats")
        if run.reviewer.name not in self._settings.reviewers:
            flags |= self._differing(run.reviewer.settings, *PromptSettings.model_fields)
        flags |= self._differing(run.reviewer.settings, "pass_env", "all_lines")
        command = self._calling(
            ["review"], run.reviewer.model, "review", dataset=dataset, reviewer=run.reviewer.name, **flags
        )
        yield Step(what=what, command=command)

    def _can_repeat(self, run: Run) -> bool:
        """A run does not record where its code came from, nor a secret in its command."""
        name, shaping = run.reviewer.name, run.reviewer.settings
        if name in self._settings.reviewers:
            return True
        needs_more = shaping.get("context") or shaping.get("wrapper") or shaping.get("code", "none") != "none"
        return kind_of(name) in registry.names("reviewer") and MASK not in name and not needs_more

    def judging(self, waiting: Mapping[str, int], judge: Identity | None, dataset: str | None) -> Step:
        """`waiting` has the number of reviews that this judge lacks, by run."""
        what = f"Reviews not yet judged: {sum(waiting.values())}."
        names = [judge.name] if judge else list(self._settings.judge)
        flags: dict[str, Any] = {"judge": names or "offline", "reviewer": list(waiting), "dataset": dataset}
        command = self._calling(["judge"], judge.model if judge else None, "judge", **flags)
        return Step(what=what if names else f"{what} {_OFFLINE}", command=command)
