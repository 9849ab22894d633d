"""What the page is sent. Fields are named one by one, so that no reviewer's name can slip into it."""

from collections.abc import Iterator
from typing import Any

from mcr.changes.diffs import parse_diff, patch_lines
from mcr.display.commands import suggested
from mcr.evaluation.audit.findings import why_no_findings
from mcr.evaluation.audit.pairs import FindingPair
from mcr.evaluation.audit.pull import PullAudit
from mcr.evaluation.audit.session import AuditSession
from mcr.evaluation.audit.status import AuditSummary
from mcr.evaluation.judges.protocol import wording
from mcr.labels.corrections.decisions import Decision, merged_into
from mcr.labels.corrections.tracks import Track
from mcr.labels.similarity import likeness
from mcr.labels.threads import Thread, cited, threads_by_id
from mcr.records.hashing import digest
from mcr.records.labels import VISIBILITY_NAMES, Category, Severity
from mcr.records.reviews import Finding
from mcr.records.tasks import DatasetRow, Defect, Location

View = dict[str, Any]


def session_view(session: AuditSession) -> View:
    return {
        "dataset": session.dataset.label,
        "offline": session.dataset.manifest.provenance.offline,
        "labeller": session.labeller,
        "settles": session.settings.settle,
        "categories": {category: category.name.replace("_", " ").capitalize() for category in Category},
        "severities": list(Severity),
        "visibilities": VISIBILITY_NAMES,
        "queue": session.queue(),
        "whyNoFindings": why_no_findings(session.results),
    }


def status_view(session: AuditSession, status: AuditSummary) -> View:
    """Whether a decision leaves something to publish depends on what the other labellers said."""
    command = suggested("audit", "--status", dataset=session.dataset.name, dir=session.settings.workspace.root)
    return dict(status) | {"command": command} | ({"unpublished": None} if status.withheld else {})


def code_view(pull: PullAudit) -> View:
    """Returns the part of the view that no decision changes."""
    rows = pull.rows
    fixes = [event for row in rows for event in row.ground_truth.discussion if event.event_type == "commit"]
    return {
        "title": rows[-1].pr_title,
        "description": rows[-1].pr_description,
        "rounds": [_round(row) for row in rows],
        "threads": [_thread(number, thread) for number, thread in threads_by_id(rows).items()],
        "fixes": [
            {"sha": fix.commit_sha, "message": fix.commit_message or fix.body, "files": _files(fix.patch)}
            for fix in fixes
        ],
    }


def labels_view(pull: PullAudit) -> View:
    return {
        "roundsHash": digest([row.task_id for row in pull.rows]),
        "items": pull.items,
        "subjects": {name: _subject(pull, name) for name in pull.subjects},
        "findings": {name: _finding(pull, name) for name in pull.findings},
        "targets": pull.merge_targets(),
    }


def step_view(pull: PullAudit, name: str) -> View:
    return {"pr": pull.pr, "name": name} | labels_view(pull)


def _files(diff: str | None) -> list[View]:
    return [
        {"path": file.path, "was": file.previous_path, "lines": patch_lines(file.patch)} for file in parse_diff(diff)
    ]


def _round(row: DatasetRow) -> View:
    return {
        "number": row.round,
        "head": row.head_sha,
        "messages": [commit.message for commit in row.code_diff.commits],
        "whole": _files(row.whole_diff),
        "pushed": _files(row.code_diff.diff),
    }


def _thread(number: int, thread: Thread) -> View:
    comments = [{"author": e.author, "role": e.author_role, "body": e.body or e.state or ""} for e in thread]
    return {"id": str(number), "round": thread[0].round_id, "file": thread[0].file_path, "comments": comments}


def _place(location: Location | None) -> View:
    location = location or Location()
    return {"file": location.file or "", "lines": location.lines if location.spans() else "", "spans": location.spans()}


def _wording(claim: Defect | Finding) -> View:
    return {"title": claim.title, "description": claim.description, "place": _place(claim.location)}


def _track(pull: PullAudit, track: Track) -> View:
    rows, first = pull.rows, track.first
    entries = (track.fitted(rows) or Track.of(first, rows, [True] * len(rows))).rounds.values()
    return _wording(first) | {
        "taxonomy": first.taxonomy or "",
        "severity": first.severity or "",
        "visibility": first.visibility or "",
        "fix": first.fix_sha,
        "threads": [str(number) for number in cited(threads_by_id(rows), track.evidence)],
        "rounds": [entry and {"state": entry.state, "place": _place(entry.location)} for entry in entries],
    }


def _decision(pull: PullAudit, decision: Decision) -> View:
    track = decision.track and _track(pull, decision.track)
    return {"labeller": decision.labeller, "outcome": decision.outcome, "into": decision.into, "track": track}


def _warnings(pull: PullAudit, name: str) -> Iterator[str]:
    """Why this labeller's decision does not do what it says."""
    if pull.is_overruled(name):
        yield "It was edited by hand in dataset/ after you decided. The hand edit holds until you decide again."
    target = merged_into(name, pull.known.settled)
    if target != name and target not in pull.merge_targets():
        if target in pull.known.settled:
            yield "The defect that it was merged into is rejected, so neither is in the answer key."
        else:
            yield "The defect that it was merged into is not in the answer key, so the merge has no effect."


def _subject(pull: PullAudit, name: str) -> View:
    subject, own = pull.subjects[name], pull.own(name)
    return {
        "note": subject.note,
        "doubts": [*_warnings(pull, name), *pull.data.doubts.get(name, [])],
        "track": _track(pull, pull.track(name)),
        "into": own and own.into,
        "others": [_decision(pull, decision) for decision in pull.others(name)],
        "settlements": [_decision(pull, decision) for decision in pull.settlements(name)],
    }


def _finding(pull: PullAudit, name: str) -> View:
    """The likeliest defects come first."""
    finding, pairs = pull.data.findings[name].finding, pull.findings[name]
    text = wording(finding)
    pairs = sorted(pairs, key=lambda pair: (True not in pair.votes, -likeness(text, wording(pair.entry))))
    return _wording(finding) | {
        "at": pairs[0].at,
        "state": finding.state,
        "entries": [_pair(pull, pair) for pair in pairs],
        "settlers": sorted({each.labeller for each in pull.settlements(*pull.subjects_behind(name))}),
    }


def _pair(pull: PullAudit, pair: FindingPair) -> View:
    # That a judge never saw one of the annotator's defects would tell of another labeller's rejection.
    is_annotated = (
        pull.subjects[pair.life.defect_id].origin == "defects" if pair.life.defect_id in pull.subjects else True
    )
    votes = [
        {"who": judge, "same": same if is_annotated or pair.was_compared(judge) else None, "why": why}
        for judge in pair.judged.matches
        for same, why in [pair.vote(judge)]
    ]
    people = pull.others(pair.subjects[0]) if pull.settles else pull.settlements(pair.subjects[0])
    votes += [{"who": each.labeller, "same": each.outcome == "accept"} for each in people]
    own = pull.own_ruling(pair)
    return _wording(pair.entry) | {
        "id": pair.life.defect_id,
        "when": _when(pair, pull.rows),
        "same": True in pair.votes if own is None else own,
        "votes": votes,
    }


def _when(pair: FindingPair, rows: list[DatasetRow]) -> str:
    """Describes how the defect relates to the finding's round, where that round's answer key does not list it as
    present.
    """
    life, at = pair.life, pair.at
    if at < life.raised:
        lines = "was already here" if at in life.in_code else "came later"
        return f"Raised in round {rows[life.raised].round}; its code {lines}"
    fixes = [fix for fix in life.fixes if fix <= at]
    return f"Fixed in round {rows[fixes[-1]].round}" if fixes and life.is_fixed(at) else ""
