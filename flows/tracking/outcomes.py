"""A stage's result in the few words that fit a state's message, and in tables that fit an artifact's panel."""

import json
from collections import Counter
from typing import Any, NamedTuple

from mcr.display.summary import Summary, plain
from mcr.display.terminal import with_narrow_tables
from mcr.models.spend import Tally

_LONGEST_MESSAGE = 700
_WIDEST_TABLE = 70  # A table of more characters runs under the side panel in a window of 1280 px.
_CELL_PADDING = 4


class StageOutcome(NamedTuple):
    message: str
    warning: str | None  # The stage finished, but with a result that nobody would want.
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
        message = plain(figures["opening"])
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


def _prose(markdown: str) -> str:
    lines = (line.lstrip("-# ").strip() for line in markdown.splitlines() if not line.startswith("|"))
    return " ".join(line if line.endswith((".", ":")) else f"{line}." for line in lines if line)


def for_panel(markdown: str) -> str:
    """Prefect's panel does not scroll sideways."""
    return with_narrow_tables(markdown, _WIDEST_TABLE, _CELL_PADDING)
