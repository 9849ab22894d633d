"""The report stage."""

from pathlib import Path

from mcr.datasets.coverage import Coverage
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


def report(
    settings: PageSettings, output: Path | None = None, others: dict[str, Ranking] | None = None
) -> ReportSummary:
    page = output or settings.dir / "report.html"
    if page.suffix.lower() not in (".html", ".htm"):
        raise McrError(f"--output {page}: name an .html file; --markdown and --csv write their files beside it")
    if settings.parquet:
        require_extra("tables", "--parquet", "pyarrow")
    reported = Reported.read(settings, settings.oracle, others)
    overview, rankings = Overview.of(reported), list(reported.rankings.values())
    write_page(page, reported, overview)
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
