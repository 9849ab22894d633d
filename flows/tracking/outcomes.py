"""A stage's result in the few words that fit a state's message, and in tables that fit an artifact's panel."""

import json
import re
from collections import Counter
from typing import Any, NamedTuple

from mcr.display.summary import Summary, plain
from mcr.models.spend import Tally

_LONGEST_MESSAGE = 700
_WIDEST_TABLE = 70  # characters; more than this runs under the side panel in a window of 1280 px
_CELL_PADDING = 4


class StageOutcome(NamedTuple):
    message: str
    warning: str | None  # the stage finished, but with a result that nobody would want
    failure: str | None


def outcome_of(stage: str, summary: Summary) -> StageOutcome:
    """This reads the documented JSON of each stage, so it holds for whichever class gives it."""
    figures, prose = json.loads(summary.to_json()), _prose(summary.markdown())
    message, warning = prose, None
    if stage in ("review", "judge"):
        message = " ".join(
            [*map(_counts, figures["runs"]), paid(Tally.model_validate(figures["spend"]["paid"]))]
        ).strip()
        warning = " ".join(_counts(run) for run in figures["runs"] if run.get("failed"))
    elif stage == "score":
        message = _scores(figures)
        warning = " ".join(f"{run['reviewer']} has no score." for run in figures["runs"] if run["f1"] is None)
    elif stage == "filter" and not figures["kept"]:
        warning = f"Kept none of {figures['pull_requests']} pull requests. The funnel artifact says why."
    elif stage in ("annotate", "mine") and figures.get("tasks") == 0:
        warning = "The dataset has no tasks."
    elif stage == "crawl":
        gone = [repository["repo"] for repository in figures.get("repositories", ()) if repository["gone"]]
        unreadable = len(figures.get("unreadable", ()))
        warning = f"Gone: {', '.join(gone)}." if gone else f"Unreadable files: {unreadable}." if unreadable else None
    message = shortened(message)
    return StageOutcome(message, warning or None, message if summary.exit_status else None)


def shortened(message: str) -> str:
    return message if len(message) <= _LONGEST_MESSAGE else f"{message[:_LONGEST_MESSAGE]}…"


def paid(tally: Tally) -> str:
    cost = "unknown" if tally.cost is None else f"${tally.cost:,.4f}"
    return f"Calls paid for: {tally.calls}, cost {cost}." if tally.calls else ""


def _counts(run: dict[str, Any]) -> str:
    counts = ", ".join(
        f"{run[name]} {name}" for name in ("tasks", "findings", "judged", "failed", "unscored") if run.get(name)
    )
    causes = "".join(f" ({plain(cause).rstrip('.')})" for cause, _ in Counter(run["errors"]).most_common(1))
    return f"{plain(run['reviewer'])}: {counts or 'no tasks'}{causes}."


def _scores(figures: dict[str, Any]) -> str:
    """The F-score that the leaderboard ranks by."""
    is_whole = figures["ranked_by"] == "whole-pr"
    scores = {run["reviewer"]: ((run["whole_pr"] or {}) if is_whole else run).get("f1") for run in figures["runs"]}
    return " ".join(f"{plain(reviewer)}: F1 {f1:.3f}." for reviewer, f1 in scores.items() if f1 is not None)


def _prose(markdown: str) -> str:
    lines = (line.lstrip("-# ").strip() for line in markdown.splitlines() if not line.startswith("|"))
    return " ".join(line if line.endswith((".", ":")) else f"{line}." for line in lines if line)


def with_narrow_tables(markdown: str) -> str:
    """Split each wide table into several, which repeat its first column. Prefect's panel does not scroll sideways."""
    return re.sub(r"(?m)^\|.*(?:\n\|.*)+", lambda table: _split(table[0]), markdown)


def _split(table: str) -> str:
    rows = [re.findall(r"((?:\\.|[^|\\])*)\|", line[1:]) for line in table.splitlines()]
    first, *others = zip(*rows, strict=False)
    parts = [[first]]
    for column in others:
        if len(parts[-1]) > 1 and sum(map(_width, [*parts[-1], column])) > _WIDEST_TABLE:
            parts.append([first])
        parts[-1].append(column)
    return "\n\n".join("\n".join(f"|{'|'.join(row)}|" for row in zip(*part, strict=True)) for part in parts)


def _width(column: tuple[str, ...]) -> int:
    """A heading wraps between its words."""
    heading, _rule, *cells = column
    return max(len(cell.strip()) for cell in ("", *heading.split(), *cells)) + _CELL_PADDING
