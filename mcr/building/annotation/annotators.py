"""Choosing an annotator, and running it on the pull requests that it has yet to see."""

from collections.abc import Callable, Iterable
from functools import partial

from mcr import registry
from mcr.building.annotation.format_1 import Format1Annotations
from mcr.building.annotation.model import ModelAnnotator
from mcr.building.annotation.pipeline import Annotation, Unfinished, annotate_pull, pull_fingerprint
from mcr.building.annotation.protocol import Annotator
from mcr.errors import McrError
from mcr.labels.store import AttemptCaller, LabelStore
from mcr.models.caller import Caller
from mcr.models.models import resolve_model
from mcr.models.session import Calls
from mcr.records.tasks import PullHistory
from mcr.settings.building import AnnotationSettings
from mcr.settings.calls import CallSettings
from mcr.settings.redo import RedoSettings
from mcr.settings.reviewing import PromptSettings
from mcr.settings.selection import Selection
from mcr.settings.workspace import WorkspaceSettings


class AnnotatorSettings(WorkspaceSettings, Selection, AnnotationSettings, PromptSettings, CallSettings, RedoSettings):
    pass


def choose_annotator(settings: AnnotatorSettings) -> Annotator:
    if not (name := settings.annotator):
        raise McrError(
            "choose who labels the defects: --annotator PROVIDER/NAME, or --annotator offline for heuristics"
        )
    if name.lower() in registry.names("annotator"):
        annotator: Annotator = registry.load("annotator", name)()
        return annotator
    return ModelAnnotator(name, resolve_model(settings, "annotator", name), settings.prompt_budget())


class Annotations:
    """The chosen annotator's work. A refresh labels only the pull requests that are new or changed."""

    def __init__(self, settings: AnnotatorSettings) -> None:
        self.annotator = annotator = choose_annotator(settings)
        self._runs, workspace = settings.linking_runs, settings.workspace
        chosen = annotator.name, annotator.settings, self._runs
        self._store = LabelStore(workspace, "pull_labels", Annotation, chosen, annotator.prompt_hashes, settings.redo)
        self._format_1 = Format1Annotations(workspace, annotator, self._runs)
        self._subjects: dict[str, str] = {}
        self.failures: dict[str, Unfinished] = {}
        self.annotated_now = 0

    def of(self, pr: str) -> Annotation | None:
        return self._store.get(self._subjects[pr])

    def complete(self, histories: Callable[[], Iterable[PullHistory]], calls: Calls) -> list[str]:
        """Annotate what is due. Returns the names of all the pull requests."""
        due = {history.pr for history in histories() if self._is_due(history)}
        pending = (history for history in histories() if history.pr in due) if due else ()
        job = partial(_annotate, self.annotator, self._runs, self._store.attempt)
        for history, result in calls.map(job, pending, label="annotate", total=len(due)):
            if isinstance(result, Unfinished):
                self.failures[history.pr] = result
            else:
                self._store.put(self._subjects[history.pr], result)
                self.annotated_now += 1
        if not self.failures:
            self._store.finish()
        return list(self._subjects)

    def _is_due(self, history: PullHistory) -> bool:
        self._subjects[history.pr] = subject = f"{history.pr}/{pull_fingerprint(history.rounds)}"
        if self._store.get(subject) is None and (annotation := self._format_1.of(history)):
            self._store.adopt(subject, annotation)
        return self._store.is_due(subject)


async def _annotate(
    annotator: Annotator, runs: int, attempt: int, history: PullHistory, caller: Caller
) -> tuple[PullHistory, Annotation | Unfinished]:
    asking = AttemptCaller(caller, attempt)
    try:
        annotation = await annotate_pull(annotator, history, runs, asking)
        return history, annotation.replace(served_by=tuple(sorted(asking.served_by)))
    except Unfinished as error:
        return history, error.with_traceback(None)
