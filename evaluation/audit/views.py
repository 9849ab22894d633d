"""What the page is sent. Fields are named one by one, so that no reviewer's name can slip into it."""

from typing import Any

from mcr.audit.decisions import Decision
from mcr.audit.threads import Thread, cited, threads_of
from mcr.audit.tracks import Track
from mcr.diffs import parse_diff, patch_lines
from mcr.evaluation.audit.claims import Claim
from mcr.evaluation.audit.desk import Desk, merge_targets
from mcr.evaluation.audit.dossier import Dossier
from mcr.records.labels import Category, Severity
from mcr.records.reviews import Finding
from mcr.records.tasks import DatasetRow, Defect, Event, Location

View = dict[str, Any]


def sitting_view(desk: Desk) -> View:
    return {
        "dataset": desk.dataset.label,
        "offline": desk.dataset.manifest.provenance.annotator == "offline",
        "labeller": desk.labeller,
        "settles": desk.settles,
        "categories": {category: category.name.replace("_", " ").capitalize() for category in Category},
        "severities": list(Severity),
        "queue": desk.queue(),
    }


def code_view(dossier: Dossier) -> View:
    """The part that no decision changes."""
    rows = dossier.papers.rows
    fixes = [event for row in rows for event in row.ground_truth.discussion if event.event_type == "commit"]
    return {
        "title": rows[-1].pr_title,
        "description": rows[-1].pr_description,
        "rounds": [_round(row) for row in rows],
        "threads": [_thread(number, thread) for number, thread in threads_of(rows).items()],
        "fixes": [
            {"sha": fix.commit_sha, "message": fix.commit_message or fix.body, "files": _files(fix.patch)}
            for fix in fixes
        ],
    }


def labels_view(dossier: Dossier) -> View:
    return {
        "items": dossier.items(),
        "subjects": {name: _subject(dossier, name) for name in dossier.subjects},
        "claims": {name: _claim(dossier, claim) for name, claim in dossier.claims.items()},
        "targets": merge_targets(dossier),
    }


def _files(diff: str | None) -> list[View]:
    return [
        {"path": file.path, "was": file.previous_path, "lines": patch_lines(file.patch)} for file in parse_diff(diff)
    ]


def _round(row: DatasetRow) -> View:
    return {
        "number": row.round,
        "head": row.head_sha,
        "messages": [commit.message for commit in row.code_diff.commits],
        "whole": _files(row.cumulative_diff or row.code_diff.diff),
        "pushed": _files(row.code_diff.diff),
    }


def _comment(event: Event) -> View:
    return {"author": event.author, "role": event.author_role, "body": event.body or event.state or ""}


def _thread(number: int, thread: Thread) -> View:
    comments = [_comment(event) for event in thread.events]
    return {"id": str(number), "round": thread.round, "file": thread.events[0].file_path, "comments": comments}


def _place(location: Location | None) -> View:
    location = location or Location()
    return {"file": location.file or "", "lines": location.lines if location.spans() else "", "spans": location.spans()}


def _wording(claim: Defect | Finding) -> View:
    return {"title": claim.title, "description": claim.description, "place": _place(claim.location)}


def _track(dossier: Dossier, track: Track) -> View:
    rows, first = dossier.papers.rows, track.first
    entries = (track.fitted(rows) or Track.of(first, rows, [True] * len(rows))).rounds.values()
    return _wording(first) | {
        "taxonomy": first.taxonomy or "",
        "severity": first.severity or "",
        "fix": first.fix_sha,
        "threads": [str(number) for number in cited(threads_of(rows), track.evidence)],
        "rounds": [entry and {"state": entry.state, "place": _place(entry.location)} for entry in entries],
    }


def _decision(dossier: Dossier, decision: Decision) -> View:
    track = decision.track and _track(dossier, decision.track)
    return {"labeller": decision.labeller, "outcome": decision.outcome, "into": decision.into, "track": track}


def _subject(dossier: Dossier, name: str) -> View:
    subject, own = dossier.subjects[name], dossier.own(name)
    return {
        "note": subject.note,
        "doubts": dossier.papers.doubts.get(name, []),
        "track": _track(dossier, own.track if own and own.track else subject.track),
        "into": own and own.into,
        "others": [_decision(dossier, decision) for decision in dossier.others(name)],
    }


def _claim(dossier: Dossier, claim: Claim) -> View:
    entries = []
    for entry in claim.entries:
        key, own = entry.content_key, dossier.own(claim.subject(entry))
        votes = [
            {"who": each.judge, "same": key in each.matches, "why": each.matches.get(key)} for each in claim.opinions
        ]
        same = own.outcome == "accept" if own else any(vote["same"] for vote in votes)
        votes += [
            {"who": each.labeller, "same": each.outcome == "accept"} for each in dossier.others(claim.subject(entry))
        ]
        entries.append(_wording(entry) | {"same": same, "votes": votes})
    return _wording(claim.finding) | {"at": claim.at, "entries": entries}
