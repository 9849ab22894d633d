"""What `mcr evaluate --oracle addressed` shows."""

from collections import Counter

from mcr.display.summary import paragraphs
from mcr.evaluation.scoring.leaderboard import Leaderboard, OracleRun
from mcr.evaluation.scoring.samples import Share
from mcr.models.spend import Spend

_LEFT_OUT = {
    "last_round": "made on a pull request's last head",
    "reported_resolved": "reported as resolved",
    "not_merged": "on a pull request that was not merged",
    "diff_gone": "on a head whose diff the crawl does not hold (`mcr crawl --bot-reviews` fetches them)",
}


class AddressedRun(OracleRun):
    is_bot: bool
    left_out: dict[str, int]  # findings that are not counted, by cause


class AddressedSummary(Leaderboard):
    runs: tuple[AddressedRun, ...]
    floor: Share  # of one changed line picked at random, on every head that anyone reviewed
    findings_file: str
    spend: Spend

    def markdown(self) -> str:
        spend = None if self.offline else self.spend.markdown()
        return paragraphs(super().markdown(), f"Each finding's outcome: {self.findings_file}", spend)

    def notes(self) -> list[str]:
        left_out = sum((Counter(run.left_out) for run in self.runs), Counter[str]())
        causes = [f"{count} findings left out: {_LEFT_OUT[cause]}." for cause, count in left_out.most_common()]
        return causes + super().notes()
