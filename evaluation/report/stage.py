"""The report stage."""

from pathlib import Path

from mcr.datasets.coverage import Coverage
from mcr.datasets.versions import dataset_names
from mcr.display.commands import with_flags
from mcr.display.summary import Summary, paragraphs, plain
from mcr.errors import McrError, require_extra
from mcr.evaluation.report.oracles import OracleAgreement, agreements
from mcr.evaluation.report.page import write_page
from mcr.evaluation.report.results import Reported
from mcr.evaluation.report.sections import Overview
from mcr.evaluation.report.sheet_files import write_csv, write_parquet
from mcr.evaluation.report.spreadsheets import sheets
from mcr.evaluation.scoring.ranking import Ranking
from mcr.evaluation.scoring.settings import ScoringSettings
from mcr.settings.oracles import OracleChoice
from mcr.settings.scoring import ReportSettings
from mcr.storage.files import write_text


class PageSettings(ScoringSettings, ReportSettings, OracleChoice):
    pass


class ReportSummary(Summary):
    report: Path
    files: tuple[Path, ...]  # These are all the files written, with the page first.
    dataset: str | None
    covers: Coverage
    unscored: int
    oracle_agreement: tuple[OracleAgreement, ...]

    def markdown(self) -> str:
        return paragraphs(
            "\n".join(plain(f"Wrote {path}") for path in self.files),
            f"Reviews not scored against the answer key: {self.unscored}. The report says why."
            if self.unscored
            else None,
        )


def _place(settings: PageSettings) -> dict[str, object]:
    """The flags that lead a command to this workspace and dataset. The folder is named as briefly as it can be."""
    folder, here = settings.dir.resolve(), Path.cwd().resolve()
    folder = folder.relative_to(here) if folder.is_relative_to(here) else settings.dir
    is_needed = "@" in (settings.dataset or "") or len(dataset_names(settings.workspace)) > 1
    return {"dataset": settings.dataset if is_needed else None, "dir": None if folder == PageSettings().dir else folder}


def report(
    settings: PageSettings, output: Path | None = None, others: dict[str, Ranking] | None = None
) -> ReportSummary:
    page = output or settings.dir / "report.html"
    if page.suffix.lower() not in (".html", ".htm"):
        raise McrError(f"--output {page}: name an .html file; --markdown and --csv write their files beside it")
    if settings.parquet:
        require_extra("tables", "--parquet", "pyarrow")
    reported = Reported.read(settings, settings.oracle, others)
    flags = _place(settings) if others is None else {}  # A release is read elsewhere, so its report names no folder.

    def completed(text: str) -> str:
        return with_flags(text, **flags)

    overview, rankings = Overview.of(reported).reworded(completed), list(reported.rankings.values())
    write_page(page, reported, overview, completed)
    written = [page]
    if settings.markdown:
        written.append(page.with_suffix(".md"))
        write_text(written[-1], overview.markdown())
    for suffix, write, is_wanted in (("csv", write_csv, settings.csv), ("parquet", write_parquet, settings.parquet)):
        for name, sheet in sheets(reported).items() if is_wanted else ():
            written.append(page.with_name(f"{page.stem}{'' if name == 'runs' else f'-{name}'}.{suffix}"))
            write(written[-1], sheet)
    return ReportSummary(
        report=page,
        files=written,
        dataset=overview.dataset,
        covers=rankings[0].coverage,
        unscored=sum(run.unscored for run in reported.scores.runs) if reported.scores else 0,
        oracle_agreement=agreements(rankings),
    )
