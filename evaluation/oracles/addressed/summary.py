"""What `mcr evaluate --oracle addressed` shows."""

from collections import Counter

from pydantic import Field

from mcr.display.summary import WORK_MISSING, paragraphs
from mcr.evaluation.oracles.human.whole_pr import WholePr
from mcr.evaluation.scoring.leaderboard import Leaderboard, OracleRun
from mcr.evaluation.scoring.samples import Share
from mcr.models.spend import Spend

_LEFT_OUT = {
    "last_round": "made on a pull request's last head",
    "reported_resolved": "reported as resolved",
    "patch_withheld": "on a file whose patch GitHub withheld",
    "not_merged": "on a pull request that was not merged",
    "diff_gone": "on a head whose diff the crawl does not hold (`mcr crawl --bot-reviews` fetches them)",
}


class AddressedRun(OracleRun):
    is_bot: bool
    left_out: dict[str, int]  # This counts the findings that are left out, by cause.
    whole_pr: WholePr | None = None  # A bot has these figures for those of its pull requests that have an answer key.


class AddressedSummary(Leaderboard):
    runs: tuple[AddressedRun, ...]
    floor: Share  # This is the rate of one changed line picked at random, on every head that anyone reviewed.
    findings_file: str
    spend: Spend
    bots_need_redo: bool = Field(False, exclude=True)

    @property
    def exit_status(self) -> int:
        return (
            WORK_MISSING
            if any(run.whole_pr and run.whole_pr.unscored_prs for run in self.runs)
            else super().exit_status
        )

    def markdown(self) -> str:
        spend = None if self.offline else self.spend.markdown()
        return paragraphs(super().markdown(), f"Each finding's outcome: {self.findings_file}", spend)

    def notes(self) -> list[str]:
        left_out = sum((Counter(run.left_out) for run in self.runs), Counter[str]())
        causes = [f"{count} findings left out: {_LEFT_OUT[cause]}." for cause, count in left_out.most_common()]
        if self.bots_need_redo:
            causes.append("The bots have no score over whole pull requests yet. Add --redo to pay for one.")
        if unscored := sum(run.whole_pr.unscored_prs for run in self.runs if run.whole_pr):
            causes.append(f"Pull requests on which a bot has no verdict: {unscored}. The same command asks again.")
        return causes + super().notes()
