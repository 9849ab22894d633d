"""What the page is sent. Fields are named one by one, so that no reviewer's name can slip into it."""

from typing import Any

from mcr.changes.diffs import parse_diff, patch_lines
from mcr.evaluation.audit.findings import JudgedFinding
from mcr.evaluation.audit.pull import PullAudit
from mcr.evaluation.audit.session import Session
from mcr.labels.corrections.decisions import Decision
from mcr.labels.corrections.tracks import Track
from mcr.labels.threads import Thread, cited, threads_by_id
from mcr.records.labels import Category, Severity
from mcr.records.reviews import Finding
from mcr.records.tasks import DatasetRow, Defect, Location

View = dict[str, Any]


def session_view(session: Session) -> View:
    return {
        "dataset": session.dataset.label,
        "offline": session.dataset.manifest.provenance.offline,
        "labeller": session.labeller,
        "settles": session.settings.settle,
        "categories": {category: category.name.replace("_", " ").capitalize() for category in Category},
        "severities": list(Severity),
        "queue": session.queue(),
    }


def code_view(pull: PullAudit) -> View:
    """The part that no decision changes."""
    rows = pull.data.rows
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
        "items": pull.items(),
        "subjects": {name: _subject(pull, name) for name in pull.subjects},
        "findings": {name: _finding(pull, judged) for name, judged in pull.data.findings.items()},
        "targets": pull.merge_targets(),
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
    rows, first = pull.data.rows, track.first
    entries = (track.fitted(rows) or Track.of(first, rows, [True] * len(rows))).rounds.values()
    return _wording(first) | {
        "taxonomy": first.taxonomy or "",
        "severity": first.severity or "",
        "fix": first.fix_sha,
        "threads": [str(number) for number in cited(threads_by_id(rows), track.evidence)],
        "rounds": [entry and {"state": entry.state, "place": _place(entry.location)} for entry in entries],
    }


def _decision(pull: PullAudit, decision: Decision) -> View:
    track = decision.track and _track(pull, decision.track)
    return {"labeller": decision.labeller, "outcome": decision.outcome, "into": decision.into, "track": track}


def _subject(pull: PullAudit, name: str) -> View:
    subject, own = pull.subjects[name], pull.own(name)
    return {
        "note": subject.note,
        "doubts": pull.data.doubts.get(name, []),
        "track": _track(pull, pull.track(name)),
        "into": own and own.into,
        "others": [_decision(pull, decision) for decision in pull.others(name)],
    }


def _finding(pull: PullAudit, judged: JudgedFinding) -> View:
    entries = []
    for entry in judged.entries:
        key, own = entry.content_hash, pull.own(judged.subject(entry))
        votes = [{"who": judge, "same": key in said, "why": said.get(key)} for judge, said in judged.matches.items()]
        same = own.outcome == "accept" if own else any(vote["same"] for vote in votes)
        votes += [
            {"who": each.labeller, "same": each.outcome == "accept"} for each in pull.others(judged.subject(entry))
        ]
        entries.append(_wording(entry) | {"same": same, "votes": votes})
    return _wording(judged.finding) | {"at": judged.at, "entries": entries}
