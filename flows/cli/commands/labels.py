"""Commands that look after a dataset's answer key."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from mcr.flows.cli.frame import command

if TYPE_CHECKING:
    from mcr.display.summary import Summary
    from mcr.settings import Settings


@command("check", "dataset language", click.Argument(["path"], required=False, type=click.Path(path_type=Path)))
def check(settings: "Settings", path: Path | None) -> "Summary":
    """Validate a dataset, or the rows in the file or folder PATH. Exits 1 on an error."""
    from mcr.evaluation.runs.lost_store import lost_reviews
    from mcr.labels.checks.stage import CheckSettings, check_dataset

    return check_dataset(CheckSettings.of(settings), path, () if path else lost_reviews(settings.workspace))


@command(
    "audit",
    "dataset Selection AuditSettings",
    # This is not the `port` setting, which belongs to `mcr serve`, since both may run at once.
    click.Option(["--port"], type=click.IntRange(0, 65535), default=0, help="Use this port, not a free one."),
    click.Option(["--status"], is_flag=True, help="Open no page; count the decisions and give kappa."),
    click.Option(["--publish"], is_flag=True, help="Open no page; make a version with the settled corrections."),
)
def audit(settings: "Settings", port: int, status: bool, publish: bool) -> "Summary":
    """Correct defects and verdicts on a local web page."""
    if status or publish:
        from mcr.evaluation.audit.status import audit_status

        return audit_status(settings.workspace, settings.dataset, publish=publish)
    from mcr.evaluation.audit.server import serve_audit
    from mcr.evaluation.audit.session import AuditPageSettings

    return serve_audit(AuditPageSettings.of(settings), port)


@command(
    "grow",
    "dataset Selection reviewer judge annotator count_taste local_repo clone clone_url max_prompt_tokens CallSettings",
    role="annotator",
)
def grow(settings: "Settings") -> "Summary":
    """Add real defects that only AI reviewers found to the answer key."""
    from mcr.evaluation.pooling.stage import GrowSettings, grow_answer_key
    from mcr.flows.pipelines.calling import with_calls

    return with_calls(settings, lambda given, calls: grow_answer_key(GrowSettings.of(given), calls))
