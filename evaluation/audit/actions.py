"""Turns a labeller's action into the decisions to withdraw and to add. Nothing is stored here."""

from datetime import UTC, datetime
from typing import Any, Literal

from mcr.errors import McrError
from mcr.evaluation.audit.pull import PullAudit
from mcr.evaluation.audit.steps import AuditStep
from mcr.labels.corrections.decisions import ADDED, Decision
from mcr.labels.corrections.edits import DefectEdit
from mcr.labels.corrections.tracks import Track
from mcr.labels.threads import cited, threads_by_id
from mcr.records.base import Record
from mcr.records.hashing import digest
from mcr.records.labels import State
from mcr.records.tasks import Defect


class AuditAction(Record):
    pr: str
    name: str = ""  # This names the item. An addition has no name yet.
    verb: Literal["accept", "reject", "merge", "add", "adopt", "withdraw", "reopen"]
    edit: DefectEdit = DefectEdit()
    into: str | None = None
    adopt: int = 0  # This is the index of another labeller's decision.
    matches: tuple[str, ...] = ()  # These are the ids of the defects that a finding describes.
    confirmed: bool = False  # The labeller has seen the warning.


class NeedsConfirming(McrError):
    """The action changes more than the item that is shown."""


def step_of(pull: PullAudit, action: AuditAction) -> AuditStep:
    name = ADDED + digest(action.edit)[:8] if action.verb == "add" else action.name
    if action.verb != "add" and name not in pull.subjects and name not in pull.findings:
        raise McrError(f"{action.pr} has no {name}; reload the page")
    subjects = pull.subjects_behind(name)
    if action.verb in ("withdraw", "reopen"):
        gone = pull.settlements(*subjects) if action.verb == "reopen" else list(filter(None, map(pull.own, subjects)))
        if not gone:
            raise McrError("nobody has settled this" if action.verb == "reopen" else "you have not decided on this")
        return AuditStep(pr=pull.pr, name=name, before=tuple(gone), after=())
    after = _rulings(pull, action) if name in pull.findings else [_decision(pull, name, action)]
    if after[0].outcome == "reject" and not action.confirmed:
        _warn_of_duplicates(pull, name)
    before = filter(None, (pull.own(each.subject) for each in after))
    return AuditStep(pr=pull.pr, name=name, before=tuple(before), after=tuple(after))


def _author(pull: PullAudit) -> dict[str, Any]:
    return {"pr": pull.pr, "labeller": pull.labeller, "settles": pull.settles, "made_at": datetime.now(UTC)}


def _decision(pull: PullAudit, name: str, action: AuditAction) -> Decision:
    rows, others = pull.rows, pull.others(name)
    if action.verb == "adopt":
        if not 0 <= action.adopt < len(others):
            raise McrError("there is no such answer to adopt")
        return others[action.adopt].replace(**_author(pull))
    if action.verb == "merge" and action.into not in set(pull.merge_targets()) - {name}:
        raise McrError("merge it into another defect, one that is neither rejected nor merged")
    if action.verb == "add":
        blank = Track.of(Defect(defect_id=name, state=State.NEW, source="audit"), rows, [True] * len(rows))
        track, edited = action.edit.applied(blank, rows, is_new=True), True
    elif action.verb == "accept":
        subject = pull.subjects[name]
        track = action.edit.applied(pull.track(name), rows, is_new=subject.origin in ("thread", "queued", "added"))
        if action.edit.visibility is not None:
            is_cleared = subject.origin != "added" and subject.track.first.visibility and not action.edit.visibility
            track = track.replace(visibility_cleared=bool(is_cleared))
        edited = track != subject.track or (subject.origin == "added" and bool(pull.own(name)))
    else:  # It keeps the labeller's words, in case they accept it after all.
        track, edited = pull.track(name), False
    return Decision(
        **_author(pull),
        subject=name,
        outcome="accept" if action.verb == "add" else action.verb,
        track=track,
        edited=edited,
        into=action.into if action.verb == "merge" else None,
        threads=cited(threads_by_id(rows), track.evidence),
    )


def _rulings(pull: PullAudit, action: AuditAction) -> list[Decision]:
    """Each pair is decided on its own, so the decisions hold when the answer key gains or loses a defect."""
    pairs = pull.findings[action.name]
    if action.verb not in ("accept", "reject"):
        raise McrError("a finding can only be matched with defects")
    if unknown := set(action.matches) - {pair.life.defect_id for pair in pairs}:
        raise McrError(f"{pull.pr} has no {min(unknown)}; reload the page")
    return [
        Decision(**_author(pull), subject=subject, outcome="accept" if is_same else "reject")
        for pair in pairs
        for is_same in [pair.life.defect_id in action.matches]
        for subject in pair.subjects
    ]


def _warn_of_duplicates(pull: PullAudit, name: str) -> None:
    duplicates = [f"“{pull.track(each).first.title}”" for each in pull.duplicates(name) if each in pull.subjects]
    if duplicates:
        raise NeedsConfirming(
            f"What was merged into this defect leaves the answer key with it: {', '.join(duplicates)}."
        )
