"""Does an annotator notice a fix that is undone? Real pull requests hardly ever have one, so this plants them.

    python -m benchmarks.reopened LABELS PULLS --annotator PROVIDER/NAME [--dir WORKSPACE]

Each of the smallest labelled pull requests gets one more push, which returns to its first head. So every defect of
round 1 that was fixed is reopened. A workspace that `mcr calibrate annotator` has used pays only for the linking.
"""

import argparse
from datetime import timedelta
from pathlib import Path

from mcr.building.annotation.agreement import thread_pairs
from mcr.building.annotation.annotators import Annotations, AnnotatorSettings
from mcr.building.annotation.answer_keys import labelled_rows
from mcr.building.annotation.stage import voted
from mcr.building.filters.rules import whole_history
from mcr.changes.diffs import format_diff, parse_diff
from mcr.changes.interdiff import own_change
from mcr.models.session import Calls
from mcr.records.tasks import AnswerKey, CodeDiff, PullHistory
from mcr.records.thread_labels import ThreadLabel
from mcr.settings import Settings
from mcr.sources.saved.stage import numbered_pulls
from mcr.storage.files import read_records


def with_undoing_push(history: PullHistory) -> PullHistory:
    first, last = history.rounds[0], history.rounds[-1]
    back = own_change(parse_diff(last.whole_diff), parse_diff(first.whole_diff))
    added = first.replace(
        round=last.round + 1,
        reviewed=False,
        pushed_at=last.pushed_at and last.pushed_at + timedelta(hours=1),
        code_diff=CodeDiff(commits=(), diff=format_diff(back, official=True)),
        ground_truth=AnswerKey(defects=()),
    )
    return history.replace(rounds=(*history.rounds, added))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("labels", type=Path)
    parser.add_argument("pulls", type=Path)
    parser.add_argument("--annotator", required=True)
    parser.add_argument("--limit", type=int, default=12)
    for name in ("--dir", "--write-requests", "--read-answers"):
        parser.add_argument(name, type=Path)
    options = parser.parse_args()
    given = ("annotator", "dir", "write_requests", "read_answers")
    settings = Settings(linking_runs=1, **{name: value for name in given if (value := getattr(options, name))})
    fixed = [label for label in read_records(options.labels, ThreadLabel) if label.fixed_in]
    names = {label.pr for label in fixed}
    pulls = (pull for pull in numbered_pulls(options.pulls, {pr.split("#")[1] for pr in names}) if pull.pr_id in names)
    histories = [history for pull in pulls if (history := whole_history(pull, ()))]
    histories.sort(key=lambda history: sum(len(row.code_diff.diff or "") for row in history.rounds))
    planted = list(map(with_undoing_push, histories[: options.limit]))
    annotations = Annotations(AnnotatorSettings.of(settings))
    with Calls(settings) as calls:
        annotations.complete(lambda: planted, calls)
    found = []
    for history in planted:
        if annotation := annotations.of(history.pr):
            rows = list(labelled_rows(history, annotation, voted(annotation, settings)))
            pairs = thread_pairs(history, rows, [label for label in fixed if label.pr == history.pr])
            found += [bool(pair.annotated.reopened) for pair in pairs if pair.round == 1]
    print(f"Reopened: {sum(found)} of {len(found)} threads. Unanswered pull requests: {len(annotations.failures)}.")


if __name__ == "__main__":
    main()
