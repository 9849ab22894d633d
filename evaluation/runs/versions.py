"""Reviewers, judges and runs, and how the versions of one are told apart and named.

A run's name is its reviewer's, followed by what sets it apart: `bot@own` for its history, `bot@v1` once a later
version has taken the name, `bot@x3` beside a run of the same version with another number of repeats, and
`bot@SNAPSHOT` for the answers of a model that its server has since replaced.
"""

from collections.abc import Iterable, Sequence
from itertools import count
from typing import Any, NamedTuple, Self, get_args

from pydantic import Field

from mcr import __version__
from mcr.records.base import Record
from mcr.records.hashing import digest
from mcr.records.tasks import History
from mcr.settings.selection import Selection
from mcr.storage.workspace import UNSANDBOXED


def hash_prompt(template_hash: str | None, own_prompt: Iterable[str | None]) -> str:
    return digest(template_hash, *own_prompt)[:16]


def split_history(name: str) -> tuple[str, History | None]:
    """Reads `bot@own`."""
    rest, _, last = name.strip().rpartition("@")
    return next(((rest, history) for history in get_args(History) if rest and history == last.lower()), (name, None))


def with_history(name: str, history: History) -> str:
    return name if history == "people" else f"{name}@{history}"


class Identity(Record):
    """One version of a reviewer or a judge: all that shapes its answers."""

    name: str
    model: str | None = None
    prompt_hash: str | None = None  # This hashes our templates and the user's own text together.
    template_hash: str | None = None  # This hashes our templates alone.
    own_prompt: tuple[str | None, ...] | None = Field(None, exclude=True)  # This is the user's text, where it is known.
    settings: dict[str, Any] = {}
    watched: dict[str, str] = {}  # These are hashes of the files, programs and variables that it depends on.
    unsandboxed: bool = False
    # The store sets this and the fields below.
    version: str | None = None
    stored_fingerprint: str | None = None
    served_by: tuple[str, ...] = ()  # These exact models have answered for it, the newest last.
    attempt: int = 0  # It began anew this many times, because its server had moved to another model.
    former_names: tuple[str, ...] = ()  # A reviewer of such a name still finds this version's reviews.
    released: bool = False  # It came with a release, and nobody here has chosen it yet.
    migrated: bool = False  # An earlier release stored it, and recorded less of what shapes its answers.

    @property
    def fingerprint(self) -> str:
        """The fingerprint stands for this version in an address. Once it is stored, nothing changes it."""
        watched = [self.watched] if self.watched else []
        return self.stored_fingerprint or digest(self.name, self.model, self.prompt_hash, self.settings, *watched)

    def matching_version(self, stored: Sequence[Self], *, redo: bool) -> Self:
        """Returns the first stored version that equals this one, or else this one as a new version.

        A change to our own templates makes no new version unless the user asks to `redo`. The version that is given
        back then has another `prompt_hash` than this one: its answers are valid, but no new ones may join them.
        """
        if self.version and (self.attempt or any(self.fingerprint == each.fingerprint for each in stored)):
            return self
        for each in stored:
            if self._is_version(each) and not (redo and each.prompt_hash != self.prompt_hash):
                return each.replace(
                    settings=self.settings,
                    watched=self.watched,
                    unsandboxed=each.unsandboxed or self.unsandboxed,
                    stored_fingerprint=each.fingerprint,
                    migrated=False,
                    released=False,
                )
        return self.replace(version=self._next_label(stored), stored_fingerprint=self.fingerprint)

    def under_former_name(self, renamed: Sequence[Self], stored: Sequence[Self], *, redo: bool) -> Self:
        """Works like `matching_version`, but a renamed version lends its reviews to a new one that has its former
        name.
        """
        found = self.matching_version(stored, redo=redo)
        if any(found.version == each.version for each in stored):
            return found
        lent = self.matching_version([each for each in renamed if self.name in each.former_names], redo=redo)
        return lent.replace(name=self.name, version=found.version, former_names=()) if lent.former_names else found

    def on_newest_snapshot(self, stored: Sequence[Self]) -> Self:
        """The next version, to which no reply that an earlier snapshot gave belongs."""
        attempt = 1 + max(each.attempt for each in stored)
        return self.replace(
            version=self._next_label(stored),
            stored_fingerprint=digest(self.fingerprint, attempt),
            served_by=self.served_by[-1:],
            attempt=attempt,
        )

    def _next_label(self, stored: Sequence[Self]) -> str:
        own = str(self.settings.get("version", ""))  # A function's author names its versions.
        taken = {each.version for each in stored}
        label = f"v{own}" if own.isdecimal() else own
        if not label or label in taken:
            label = next(f"v{number}" for number in count(len(taken) + 1) if f"v{number}" not in taken)
        return label

    def _is_version(self, stored: Self) -> bool:
        """A setting that is new since `stored` was written counts only once it is in use."""
        names = stored.settings.keys() | (() if stored.migrated else (n for n, value in self.settings.items() if value))
        return (
            self.model == stored.model
            and all(self.settings.get(name) == stored.settings.get(name) for name in names)
            and (stored.migrated or self.watched == stored.watched)
            and self._has_own_prompt_of(stored)
        )

    def _has_own_prompt_of(self, stored: Self) -> bool:
        if self.prompt_hash == stored.prompt_hash or self.own_prompt == ():
            return True
        return self.own_prompt is not None and hash_prompt(stored.template_hash, self.own_prompt) == stored.prompt_hash


class RunPart(NamedTuple):
    """What one snapshot answered."""

    pulls: frozenset[str]
    tasks: frozenset[str]


class Run(Record):
    """One version of a reviewer, under one history, on one dataset."""

    reviewer: Identity
    history: History = "people"
    repeats: int = 1
    scopes: tuple[Selection, ...] = (Selection(),)  # It was run on each of these selections.
    reads_key: bool = False
    tool_version: str = __version__
    # These two depend on the other runs of its reviewer, so they are set when it is read.
    superseded: bool = False  # A later version has taken its reviewer's name.
    extra: bool = False  # Its version has an earlier run, with another number of repeats.
    # This and the next field are set for scoring, which takes each snapshot of a model apart.
    served_by: str | None = None
    names_snapshot: bool = Field(False, exclude=True)
    part: RunPart | None = Field(None, exclude=True)
    unasked: frozenset[str] = Field(frozenset(), exclude=True)  # `--task` passed over these rounds.

    @property
    def answers(self) -> tuple[str, History, int]:
        """Runs that are equal in this have the same reviews of any task."""
        return self.reviewer.fingerprint, self.history, self.repeats

    def has(self, task_id: str) -> bool:
        """Returns False where another snapshot answered the task, or where it was never asked."""
        return task_id not in self.unasked and (self.part is None or task_id in self.part.tasks)

    @property
    def series_name(self) -> str:
        """What all the versions of its reviewer share under its history."""
        return with_history(self.reviewer.name, self.history)

    @property
    def name(self) -> str:
        snapshot = f"@{self.served_by}" * self.names_snapshot
        return (
            self.spelt(version=self.superseded, repeats=self.extra) + snapshot + UNSANDBOXED * self.reviewer.unsandboxed
        )

    def spelt(self, *, version: bool, repeats: bool) -> str:
        return self.series_name + f"@{self.reviewer.version}" * version + f"@x{self.repeats}" * repeats

    @property
    def is_control(self) -> bool:
        """Says whether the run is a floor or a ceiling, and so no contender."""
        return self.reads_key or self.reviewer.name == "baseline:silent"

    def same_version(self, other: "Run") -> bool:
        return self.reviewer.version == other.reviewer.version

    def same_run(self, other: "Run") -> bool:
        return self.same_version(other) and self.repeats == other.repeats


class RunSeries(Record):
    """Every run of one reviewer under one history, on one dataset."""

    runs: tuple[Run, ...] = ()  # The run that ran last is at the end.
    # This is what each version of the dataset shows, so that work on one version changes no figure of another.
    listed: dict[int, tuple[Run, ...]] = {}

    def listed_on(self, dataset_version: int) -> list[Run]:
        """A version of the dataset that nothing ran on shows the runs of the one before it."""
        if not self.listed:
            return []
        nearest = max((each for each in self.listed if each <= dataset_version), default=min(self.listed))
        runs = self.listed[nearest]
        return _named(runs if nearest == dataset_version else [run for run in runs if run.same_version(runs[-1])])

    def all_on(self, dataset_version: int) -> list[Run]:
        """The listed runs, and then those that can only be asked for by name."""
        listed = self.listed_on(dataset_version)
        others = [run for run in self.runs if not any(map(run.same_run, listed))]
        return _named([*listed, *others], listed[-1]) if listed else []


def _named(runs: Sequence[Run], latest: Run | None = None) -> list[Run]:
    return [
        run.replace(superseded=not run.same_version(latest or runs[-1]), extra=any(map(run.same_version, runs[:place])))
        for place, run in enumerate(runs)
    ]


class JudgeSeries(Record):
    """Every version of one judge, on one dataset."""

    versions: tuple[Identity, ...] = ()  # The version that ran last is at the end.
