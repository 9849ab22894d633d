"""The report stage."""

from pathlib import Path

from mcr.display.summary import Summary, paragraphs, plain
from mcr.errors import McrError
from mcr.evaluation.oracles.human.grades import read_grades
from mcr.evaluation.oracles.human.scores import compute
from mcr.evaluation.report.oracles import OracleAgreement, agreements, other_rankings
from mcr.evaluation.report.page import write_page
from mcr.evaluation.report.sections import as_markdown, sections
from mcr.evaluation.report.spreadsheets import write_spreadsheets
from mcr.evaluation.runs.results import Results
from mcr.evaluation.scoring.ranking import Ranking
from mcr.evaluation.scoring.settings import ScoringSettings
from mcr.settings.oracles import OracleChoice
from mcr.settings.scoring import ReportSettings
from mcr.storage.files import write_text


class PageSettings(ScoringSettings, ReportSettings, OracleChoice):
    pass


class ReportSummary(Summary):
    report: Path
    files: tuple[Path, ...]  # all that were written, the page first
    dataset: str
    unscored: int
    oracle_agreement: tuple[OracleAgreement, ...]

    def markdown(self) -> str:
        return paragraphs(
            "\n".join(plain(f"Wrote {path}") for path in self.files),
            f"Reviews not scored against the answer key: {self.unscored}. The report says why."
            if self.unscored
            else None,
        )


def report(settings: PageSettings, output: Path | None = None) -> ReportSummary:
    page = output or settings.dir / "report.html"
    if page.suffix.lower() not in (".html", ".htm"):
        raise McrError(f"--output {page}: name an .html file; --markdown and --csv write their files beside it")
    grades = read_grades(_for_answer_key(settings))
    scores, (ranking, _, _) = compute(grades)
    standings = [Ranking(grades.ranked_table()), *other_rankings(settings, settings.oracle)]
    parts = sections(scores, standings)
    write_page(page, scores, parts, ranking, grades)
    written = [page]
    if settings.markdown:
        written.append(page.with_suffix(".md"))
        write_text(written[-1], as_markdown(scores, parts))
    if settings.csv:
        written += write_spreadsheets(page, scores, ranking, grades)
    return ReportSummary(
        report=page,
        files=written,
        dataset=scores.dataset,
        unscored=sum(run.unscored for run in scores.runs),
        oracle_agreement=agreements(standings),
    )


def _for_answer_key(settings: PageSettings) -> PageSettings:
    """After another oracle's run, `judge` names that oracle's judge, which may never have seen the answer key."""
    if settings.oracle == "human":
        return settings
    stored = [judge.name for judge in Results.open(settings).judges()]
    return settings.replace(judge=tuple(name for name in settings.judge if name in stored) or tuple(stored))
