"""Choosing an annotator, and running it on the pull requests that it has yet to see."""

from collections.abc import Callable, Iterable
from functools import partial

from mcr import __version__
from mcr.building.annotation.llm import ModelAnnotator
from mcr.building.annotation.offline.annotator import OfflineAnnotator
from mcr.building.annotation.pipeline import Annotation, Unfinished, annotate_pull
from mcr.building.annotation.protocol import Annotator
from mcr.errors import McrError
from mcr.models.caller import Caller
from mcr.models.models import resolve_model
from mcr.models.session import Calls
from mcr.records.hashing import digest
from mcr.records.tasks import PullHistory
from mcr.settings import Settings


def choose_annotator(settings: Settings) -> Annotator:
    if not settings.annotator:
        raise McrError("choose who labels the defects: --annotator openai/NAME, or --annotator offline for heuristics")
    if settings.annotator.lower() == OfflineAnnotator.name:
        return OfflineAnnotator()
    model = resolve_model(settings, "annotator", settings.annotator)
    return ModelAnnotator(settings.annotator, model, settings.prompt_budget())


class Annotations:
    """Stored under a hash of the annotator and the rounds, so a refresh labels only what is new or changed."""

    def __init__(self, settings: Settings) -> None:
        self.annotator = choose_annotator(settings)
        self._settings = settings
        self._fingerprint = digest(self.annotator.fingerprint, settings.linking_runs, __version__)
        self._stored = settings.workspace.table("annotations", Annotation)
        self._keys: dict[str, str] = {}
        self.failures: dict[str, Unfinished] = {}
        self.annotated_now = 0

    def of(self, pr: str) -> Annotation | None:
        return self._stored.get(self._keys[pr])

    def complete(self, histories: Callable[[], Iterable[PullHistory]], calls: Calls) -> list[str]:
        """Annotate what is missing. Gives the keys of all the pull requests."""
        self._keys = {history.pr: digest(self._fingerprint, history.rounds) for history in histories()}
        missing = {pr for pr in self._keys if self.of(pr) is None}
        pending = (history for history in histories() if history.pr in missing) if missing else ()
        job = partial(_annotate, self.annotator, self._settings.linking_runs)
        for history, result in calls.map(job, pending, label="annotate", total=len(missing)):
            if isinstance(result, Unfinished):
                self.failures[history.pr] = result
            else:
                self._stored.put(self._keys[history.pr], result)
                self.annotated_now += 1
        return list(self._keys)


async def _annotate(
    annotator: Annotator, runs: int, history: PullHistory, caller: Caller
) -> tuple[PullHistory, Annotation | Unfinished]:
    try:
        return history, await annotate_pull(annotator, history, runs, caller)
    except Unfinished as error:
        return history, error.with_traceback(None)
