"""A reviewer's findings on one pull request as problems, and what each problem and defect came to. All of it is pure.

A round is named by its place among the rows.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from mcr.changes.places import points_at_change
from mcr.evaluation.oracles.human.matching import assign
from mcr.labels.lives import Life, WholeKey
from mcr.records.labels import State
from mcr.records.reviews import Finding, Review, Verdict

CLEARLY_SURER = 0.25  # A model judge's "high" is this much surer than its "low", but not than its "medium".

ProblemOutcome = Literal[
    "caught",  # It caught a defect.
    "duplicate",  # Another problem caught its defect.
    "too soon",  # Its defect was not in the code yet.
    "stale",  # Its defect had been fixed.
    "unconfirmed",
    "false alarm",
    "echo",
    "disputed",
    "unreviewed",  # It matches nothing, and no person reviewed the head on which it was first raised.
    "never raised",  # Its findings all say Resolved.
]


class PostedComment(NamedTuple):
    """The circumstances of a comment that a bot really posted."""

    after: frozenset[int]  # These comments by people were there already.
    on_earlier_head: bool  # It was made between two rounds, and counts with the later.


class JudgedReview(NamedTuple):
    review: Review
    verdict: Verdict
    posted: Sequence[PostedComment] = ()  # For a bot, there is one of these for each finding.


class Mention(NamedTuple):
    """A finding, with what it comes to against the answer key."""

    at: int
    place: int  # This is the finding's index in its review.
    finding: Finding
    content_hash: str
    about: frozenset[Life]  # It matches these entries best.
    catchable: dict[Life, float]  # It raises these defects in time, each with the judge's confidence.
    is_echo: bool
    is_stale: bool
    is_ruled_wrong: bool
    on_reviewed_head: bool


@dataclass(eq=False)
class Problem:
    """A chain of findings that say the same thing."""

    mentions: list[Mention] = field(default_factory=list)
    outcome: ProblemOutcome = "never raised"
    caught: Life | None = None
    is_late: bool = False

    @property
    def raises(self) -> list[Mention]:
        return [mention for mention in self.mentions if mention.finding.raises]

    def is_comment(self, mention: Mention) -> bool:
        return mention.finding.raises and (mention is self.raises[0] or mention.finding.state in (None, State.NEW))

    def is_repeat(self, mention: Mention) -> bool:
        return self.is_comment(mention) and mention.at > self.raises[0].at


class DefectOutcome(NamedTuple):
    life: Life
    problem: Problem | None = None  # This problem caught the defect.
    caught_at: int | None = None
    called_fixed: frozenset[int] = frozenset()  # The reviewer calls it Resolved in these rounds.

    @property
    def is_early(self) -> bool:
        return self.life.could_be_early and self.caught_at is not None and self.caught_at < self.life.raised

    @property
    def fix(self) -> int | None:
        """The round that fixed it after it was caught."""
        return next((at for at in self.life.fixes if self.caught_at is not None and at > self.caught_at), None)

    @property
    def rounds_left_in(self) -> list[int]:
        """The rounds after its catch in which it was still in the code."""
        return sorted(at for at in self.life.in_code if self.caught_at is not None and at > self.caught_at)


class PullOutcome(NamedTuple):
    problems: list[Problem]
    defects: list[DefectOutcome]


def follow_problems(
    key: WholeKey, rounds: Sequence[JudgedReview], *, saw_people: bool, without: str | None = None
) -> PullOutcome:
    """If `without` names a reviewer, the answer key is as if that reviewer's findings had never been pooled."""
    lives = [life for life in key.lives if set(life.first.contributors) != {without}]
    problems: list[Problem] = []
    for at, judged in enumerate(rounds):
        mentions, verdict = list(_mentions(key, set(lives), at, judged, saw_people)), judged.verdict
        for mention, problem in zip(mentions, _continued(mentions, verdict, problems), strict=True):
            if not problem:
                problems.append(problem := Problem())
            problem.mentions.append(mention)
    targets = [life for life in lives if life.listed_in == "defects" and life.in_code]
    catchers = _catchers(problems, targets)
    for life, problem in catchers.items():
        problem.caught = life
    for problem in problems:
        if raises := problem.raises:
            problem.outcome, problem.is_late = _outcome(problem, key), _is_late(raises[0], key)
    return PullOutcome(problems, [_defect_outcome(life, catchers.get(life), problems) for life in targets])


def _mentions(key: WholeKey, lives: set[Life], at: int, judged: JudgedReview, saw_people: bool) -> Iterator[Mention]:
    matched: dict[int, dict[Life, float]] = defaultdict(dict)
    for match in judged.verdict.matches:
        for life in lives.intersection(key.lives_by_hash[at].get(match.defect, ())):
            known = matched[match.finding]
            known[life] = max(known.get(life, 0), min(match.confidence, 1))
    wrong = {ruling.finding for ruling in judged.verdict.rulings if not ruling.valid}
    for place, finding in enumerate(judged.review.findings if judged.review.status == "ok" else ()):
        matches, posted = matched[place], judged.posted[place] if judged.posted else None
        fit = {life: (confidence, *_fit(finding, life, at)) for life, confidence in matches.items()}
        about = frozenset(life for life in fit if fit[life] == max(fit.values()))
        raised = {life for life in matches if finding.raises and life.listed_in == "defects"}
        shown = {
            life for life in raised if (life.cited & posted.after if posted else saw_people and at in life.discussed)
        }
        is_between = bool(posted and posted.on_earlier_head)
        fixed = {life for life in raised if life.is_fixed(at) and not (is_between and at in life.fixes)}
        yield Mention(
            at=at,
            place=place,
            finding=finding,
            content_hash=finding.content_hash,
            about=about,
            catchable=_catchable(matches, about, {life for life in raised - shown if at in life.in_code}),
            is_echo=bool(about & shown),
            is_stale=bool(about) and about <= fixed,
            is_ruled_wrong=place in wrong,
            on_reviewed_head=key.rows[at].reviewed and not is_between,
        )


def _catchable(matches: dict[Life, float], about: frozenset[Life], in_time: set[Life]) -> dict[Life, float]:
    """A finding that is plainly about something else does not catch a defect that it only resembles."""
    if all(life.listed_in == "known_false" for life in about):
        return {}
    least = 0 if about & in_time else max(matches.values()) - CLEARLY_SURER
    return {life: confidence for life, confidence in matches.items() if life in in_time and confidence >= least}


def _fit(finding: Finding, life: Life, at: int) -> tuple[bool, bool, bool]:
    """Ranks defects that read alike. A real one comes first, then one at the same place, then a timely one."""
    is_timely = at in (life.in_code if finding.raises else life.fixes)
    return (
        life.listed_in != "known_false",
        bool(finding.location and finding.location.overlaps(life.entries[at].location)),
        is_timely,
    )


def _continued(mentions: Sequence[Mention], verdict: Verdict, problems: Sequence[Problem]) -> list[Problem | None]:
    """The earlier problem that each finding of one round goes on with. Findings share one only as a last resort."""
    linked: dict[int, dict[str, float]] = defaultdict(dict)
    for link in verdict.links:
        linked[link.finding][link.earlier] = link.confidence
    earlier = [(before, problem) for problem in problems for before in problem.raises]
    options = [
        (likeness, mention, before, problem)
        for mention in mentions
        for before, problem in earlier
        if (likeness := _likeness(mention, before, linked[mention.place].get(before.content_hash, 0)))
    ]
    options.sort(key=lambda option: (option[0], option[1].content_hash, option[2].content_hash), reverse=True)
    chosen: dict[int, Problem] = {}
    taken: set[Problem] = set()
    for may_share in (False, True):
        for _, mention, _, problem in options:
            if mention.place not in chosen and (may_share or problem not in taken):
                chosen[mention.place] = problem
                taken.add(problem)
    return [chosen.get(mention.place) for mention in mentions]


def _likeness(mention: Mention, before: Mention, linked: float) -> tuple[bool, bool, float] | None:
    """Findings about one defect are one problem, and findings about different defects are not, however alike."""
    is_copy, same_defect = mention.content_hash == before.content_hash, not mention.about.isdisjoint(before.about)
    if is_copy or same_defect or (linked and not (mention.about and before.about)):
        return is_copy, same_defect, linked
    return None


def _catches(problem: Problem) -> Iterator[tuple[Mention, Life]]:
    return ((mention, life) for mention in problem.mentions for life in mention.catchable)


def _catchers(problems: Sequence[Problem], targets: Sequence[Life]) -> dict[Life, Problem]:
    """Problems and defects are matched one to one."""
    places = {life: place for place, life in enumerate(targets)}
    edges: dict[tuple[int, int], float] = defaultdict(float)
    for number, problem in enumerate(problems):
        for mention, life in _catches(problem):
            weight = 0.999 * mention.catchable[life] + 0.001 * (life in mention.about)
            edges[number, places[life]] = max(edges[number, places[life]], weight)
    pairs = assign(
        edges,
        lambda number: "".join(mention.content_hash for mention in problems[number].mentions),
        lambda place: targets[place].first.content_hash + targets[place].defect_id,
    )
    return {targets[place]: problems[number] for place, number in pairs.items()}


def _outcome(problem: Problem, key: WholeKey) -> ProblemOutcome:
    first = problem.raises[0]
    lists = {life.listed_in for mention in problem.raises for life in mention.about}
    cases: dict[ProblemOutcome, object] = {
        "caught": problem.caught,
        "echo": first.is_echo,
        "duplicate": any(life in mention.about for mention, life in _catches(problem)),
        "disputed": "disputed" in lists,
        "stale": first.is_stale,
        "too soon": any(life.listed_in == "defects" and first.at < life.entered for life in first.about),
        "false alarm": "known_false" in lists or key.rows[first.at].ground_truth.control,
        "unreviewed": not first.on_reviewed_head,
    }
    unmatched: ProblemOutcome = "false alarm" if first.is_ruled_wrong else "unconfirmed"
    return next((outcome for outcome, holds in cases.items() if holds), unmatched)


def _is_late(first: Mention, key: WholeKey) -> bool:
    """Where a round's own change was not recorded, nothing shows that a finding is late."""
    row = key.rows[first.at]
    is_known = first.at > 0 and bool(row.code_diff.diff or row.cumulative_diff)
    return is_known and not first.is_echo and not points_at_change(first.finding.location, row.code_diff.diff)


def _defect_outcome(life: Life, catcher: Problem | None, problems: Sequence[Problem]) -> DefectOutcome:
    if not catcher:
        return DefectOutcome(life)
    said = [each for problem in problems for each in problem.mentions if life in each.about or problem is catcher]
    # A review that calls one part of a defect Resolved and another Open reports a partial fix.
    left_open = {mention.at for mention in said if mention.finding.state == State.OPEN}
    called_fixed = frozenset(mention.at for mention in said if not mention.finding.raises) - left_open
    caught_at = min(mention.at for mention, caught in _catches(catcher) if caught is life)
    return DefectOutcome(life, catcher, caught_at, called_fixed)
