"""What a reviewer asks a team to read, and how much of it is of use."""

from mcr.evaluation.oracles.human.grading import CONTROL, CONTROL_FINDING, FINDING
from mcr.evaluation.scoring.measures import Ratio, rows
from mcr.evaluation.scoring.samples import Count, Sample, Share, ratio
from mcr.records.base import Record

HITS = rows(FINDING, "hit", "valid")
_FLAGGED = Ratio("Share flagged", rows(CONTROL, "flagged"), rows(CONTROL))


class Noise(Record):
    findings: Count
    # These findings match no defect, or one that is known to be false. Duplicates are counted apart.
    false_alarms: Count
    known_false: Count
    duplicates: Count
    disputed: Count
    findings_per_pr: float | None
    false_alarms_per_pr: float | None
    signal_to_noise: float | None  # This is the number of hits for each false alarm or duplicate.
    findings_per_hit: float | None


class Controls(Record):
    """On commits with no known defect, which are outside every other rate."""

    flagged: Share  # This is the share of tasks with any finding.
    findings: Count


def noise(sample: Sample) -> Noise:
    def total(*kinds: str) -> float:
        return sample.total(rows(FINDING, *kinds))

    findings, hits, false_alarms = total(), sample.total(HITS), total("unmatched", "known false")
    pulls = len({task.pr for task in sample.tasks if not task.control})
    return Noise(
        findings=findings,
        false_alarms=false_alarms,
        known_false=total("known false"),
        duplicates=total("duplicate"),
        disputed=total("disputed"),
        findings_per_pr=ratio(findings, pulls),
        false_alarms_per_pr=ratio(false_alarms, pulls),
        signal_to_noise=ratio(hits, false_alarms + total("duplicate")),
        findings_per_hit=ratio(findings, hits),
    )


def controls(sample: Sample) -> Controls | None:
    flagged = sample.share(_FLAGGED)
    return Controls(flagged=flagged, findings=sample.total(rows(CONTROL_FINDING))) if flagged.of else None
