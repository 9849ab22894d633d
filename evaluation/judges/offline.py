"""A judge that compares words and places. It needs no model, and understands no code."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Self

from mcr.evaluation.judges.own_words import NEAR_LINES, TaskText, cached_task_text, file_of, is_long_list
from mcr.evaluation.judges.places import overlaps, pointed_findings
from mcr.evaluation.judges.protocol import Offered, SamePairs, wording
from mcr.evaluation.runs.results import Identity
from mcr.labels.rule_wording import is_worded_by_rules
from mcr.labels.similarity import SAME_PROBLEM, similarities, terms_of
from mcr.records.reviews import Finding, Link, Match
from mcr.records.tasks import Defect, Location, Task

OFFLINE = "offline"
OFFLINE_NOTE = (
    "The offline judge is for trying things out. It compares words and places, and no model read these findings: "
    "publish only a model judge's figures."
)
EARLIER_METHOD_NOTE = (
    "These verdicts are by an earlier method of the offline judge, which takes pasted code for a finding. "
    "`mcr judge --judge offline --redo` judges again, at no cost."
)
REASON = "offline: alike in words and place."
PLACE_REASON = "offline: on the lines that a later fix changed."
# Raise it with any change to the scores, here or in mcr.labels.similarity, so that verdicts are never mixed.
METHOD = 2
SAME_AS_EARLIER = 0.5  # A wrong link joins two problems into one, so a link needs more than a match does.
TERMS_OF_A_LIST = 4  # A long list shares a few terms with any defect, so it must share more.
SAME_LINES, OTHER_FILE = 0.75, 1.4  # A similarity is raised to these powers, so it stays between 0 and 1.


@dataclass(frozen=True)
class OfflineJudge:
    closest: float = SAME_PROBLEM  # The finding that is closest to an entry must score this much.
    # Any other finding must score this, since a review's remarks on the same code share many words.
    further: float = 0.6
    method: int = METHOD  # Method 1 counted all of a finding's words as its own. Its stored versions go on that way.
    diffs: tuple[str, ...] = ()
    description: str = ""

    def on(self, task: Task) -> Self:
        """Gives the judge a task's text, which it needs to recognise a quotation."""
        diffs = tuple(dict.fromkeys([task.whole_diff, task.code_diff.diff or ""]))
        return replace(self, diffs=diffs, description=f"{task.pr_title or ''}\n{task.pr_description or ''}")

    @property
    def identity(self) -> Identity:
        settings = {"method": self.method, "closest": self.closest, "further": self.further}
        return Identity(name=OFFLINE, settings=settings)

    async def match(
        self, findings: Sequence[Finding], offered: Sequence[Offered], earlier: Sequence[Finding], caller: object
    ) -> SamePairs:
        entries = [each.entry for each in offered]
        task = cached_task_text(self.diffs, self.description)
        rows = scores(findings, entries) if self.method == 1 else claim_scores(findings, entries, task)
        matches = [
            Match(finding=place, defect=entry.content_hash, confidence=round(row[place], 4), reason=REASON)
            for entry, row in zip(entries, rows, strict=True)
            for place in self.chosen(row)
        ]
        if self.method > 1:
            matched = {match.defect for match in matches}
            left = [entry for entry in entries if entry.content_hash not in matched and is_worded_by_rules(entry)]
            matches += self._by_place(findings, left, task) if left else []
        return SamePairs(matches, list(self._links(findings, earlier)))

    def _by_place(self, findings: Sequence[Finding], entries: Sequence[Defect], task: TaskText) -> list[Match]:
        pointed = pointed_findings(findings, task)
        return [
            Match(finding=at, defect=entry.content_hash, confidence=self.closest, reason=PLACE_REASON)
            for entry in entries
            for at in [at for at in pointed if overlaps(findings[at].location, entry.location)][:1]
        ]

    def _links(self, findings: Sequence[Finding], earlier: Sequence[Finding]) -> Iterator[Link]:
        """Findings in different files are never linked: a linter says the same words about many places."""
        files = [file_of(finding.location) for finding in findings]
        by_file = defaultdict(list)
        for before in earlier:
            by_file[file_of(before.location)].append(before)
        for file, of_file in by_file.items():
            places = [place for place, own in enumerate(files) if own == file or not (own and file)]
            rows = scores([findings[place] for place in places], of_file) if places else []
            for before, row in zip(of_file, rows, strict=False):
                for at in (at for at in self.chosen(row) if row[at] >= SAME_AS_EARLIER):
                    yield Link(finding=places[at], earlier=before.content_hash, confidence=round(row[at], 4))

    def chosen(self, row: Sequence[float]) -> list[int]:
        """The places of the findings that match, given each one's score against one entry."""
        needed = max(self.closest, min(max(row), self.further))
        return [place for place, score in enumerate(row) if score >= needed]


def offline_notes(judges: Iterable[Identity]) -> list[str]:
    """Returns the notes that must be shown beside any figure of these judges."""
    methods = [judge.settings.get("method", METHOD) for judge in judges if judge.name == OFFLINE]
    return [OFFLINE_NOTE] * bool(methods) + [EARLIER_METHOD_NOTE] * any(method < METHOD for method in methods)


def build(name: str, settings: object) -> OfflineJudge:
    return OfflineJudge()


def scores(findings: Sequence[Finding], entries: Sequence[Defect | Finding]) -> list[list[float]]:
    """Returns a row for each entry.

    No row depends on another, so an answer key that grew is judged as a whole one would be.
    """
    alike = similarities([wording(entry) for entry in entries], [wording(finding) for finding in findings]).tolist()
    return [
        [score ** _power(entry.location, finding.location) for finding, score in zip(findings, row, strict=True)]
        for entry, row in zip(entries, alike, strict=True)
    ]


def claim_scores(findings: Sequence[Finding], entries: Sequence[Defect], task: TaskText) -> list[list[float]]:
    """Works like `scores`, but gives 0 to a finding that only quotes, names or guesses at what an entry is about."""
    own = [each.replace(title="", description=task.own_words(wording(each))) for each in findings]
    claimed = cache(lambda at: task.claimed(own[at].description, own[at].location))

    def score(at: int, entry: Defect, alike: float) -> float:
        if wording(findings[at]) == wording(entry):
            return 1
        if entry.description.strip() and findings[at].description.split() == entry.description.split():
            # The finding is the comment itself, so it counts even if it is nothing but code.
            return scores([findings[at]], [entry])[0][0]
        needed = TERMS_OF_A_LIST if is_long_list(own[at].description) else 1
        return alike if len(claimed(at) & terms_of(wording(entry))) >= needed else 0

    return [
        [score(at, entry, alike) for at, alike in enumerate(row)]
        for entry, row in zip(entries, scores(own, entries), strict=True)
    ]


def _power(one: Location | None, other: Location | None) -> float:
    """A place strengthens or weakens the words, but never decides alone: one line can hold several problems."""
    if not (one and one.file and other and other.file):
        return 1
    if file_of(one) != file_of(other):
        return OTHER_FILE
    gaps = (max(start - last, first - end) for start, end in one.spans() for first, last in other.spans())
    return SAME_LINES if any(gap <= NEAR_LINES for gap in gaps) else 1
