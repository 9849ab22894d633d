"""The few plain sentences that open every account of scores: who is best, what it achieved and what it costs."""

from collections.abc import Sequence

from mcr.evaluation.scoring.costs import cost
from mcr.evaluation.scoring.ranking import Ranking, is_baseline
from mcr.evaluation.scoring.samples import Sample
from mcr.evaluation.scoring.tables import dollars, fixed, whole

_PARROT = "baseline:parrot"
_MOST_NAMES = 3
_FAR_FEWER = 2 / 3  # This is a share of the best reviewer's comments.


def opening(ranking: Ranking) -> str:
    """A baseline is never called the best, since nobody would run one."""
    if ranked := _reviewers(ranking.ranked):
        return f"{_who_is_best(ranking, ranked)} {_achieved(ranked[0])} {_price(ranked[0])}"
    if apart := [each for each in _reviewers(ranking.samples) if ranking.values[each.name] is not None]:
        first = f"No reviewer is ranked; the notes say why. On its own tasks, {apart[0].name} has"
        return f"{first} {_figure(ranking, apart[0])}. {_achieved(apart[0])}"
    if ranking.samples and not _reviewers(ranking.samples):
        return "Only baselines have run, so there is no reviewer to choose yet. Add one with --reviewer."
    return "No reviewer has a score yet; the notes say why."


def _reviewers(samples: Sequence[Sample]) -> list[Sample]:
    return [each for each in samples if not is_baseline(each.run)]


def _figure(ranking: Ranking, sample: Sample) -> str:
    first, *others = ranking.table.headline.label.split(" ")
    label = " ".join([first[0].lower() + first[1:] if first[1:2].islower() else first, *others])
    return f"{label} {fixed(ranking.values[sample.name])}"


def _who_is_best(ranking: Ranking, ranked: Sequence[Sample]) -> str:
    best, *others = ranked
    figure, tied = _figure(ranking, best), ranking.standing(best.name).tied_with
    level = [each.name for each in others if ranking.values[each.name] == ranking.values[best.name]]
    close = [each.name for each in others if each.name in tied]
    if not others:
        verdict = f"{best.name} is the only reviewer ranked, with {figure}"
    elif level:
        verdict = f"{best.name} shares first place with {_listed(level)}, at {figure}"
    elif close:
        verdict = f"{best.name} is best, with {figure}, but its lead over {_listed(close)} is within noise"
    else:
        second = f"{others[0].name} ({fixed(ranking.values[others[0].name])})"
        verdict = f"{best.name} is best, with {figure}, and its lead over {second} is beyond noise"
    verdict += _on_comments(ranking, best.name, level, close)
    parrot, own = ranking.standing(_PARROT).rank, ranking.standing(best.name).rank
    if parrot and own and parrot <= own:
        verdict += "; the parrot, which reads no code, does at least as well"
    return f"{verdict}."


def _on_comments(ranking: Ranking, best: str, level: Sequence[str], close: Sequence[str]) -> str:
    """A repeat costs nothing in the figure that ranks. So where that cannot decide, the comments are named."""
    if (own := ranking.comments[best]) is None:
        return ""
    known = {name: count for name, count in ranking.comments.items() if count is not None}
    most, loudest = max(((known[name], name) for name in level if name in known), default=(own, best))
    fewest, quietest = min(((known[name], name) for name in close if name in known), default=(own, best))
    if most > own:
        return (
            f"; equal figures are ordered by fewer comments, and it makes {fixed(own, 2)} a pull request "
            f"against {fixed(most, 2)} for {loudest}"
        )
    if fewest < own * _FAR_FEWER:
        return f"; {quietest} makes far fewer comments, {fixed(fewest, 2)} a pull request against {fixed(own, 2)}"
    return ""


def _listed(names: Sequence[str]) -> str:
    if len(names) > _MOST_NAMES:
        names = [*names[: _MOST_NAMES - 1], f"{len(names) - _MOST_NAMES + 1} others"]
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else names[0]


def _achieved(sample: Sample) -> str:
    if sample.table.achieved:
        return sample.table.achieved(sample)
    share = sample.share(sample.table.headline)
    return f"That rests on a count of {whole(share.count)} in {whole(share.of)}."


def _price(sample: Sample) -> str:
    spent = cost(sample)
    if spent.free:
        return "It reported no model cost."
    if spent.per_pr is None:
        return "What it costs a pull request is not known."
    scope = "" if sample.table.by_pull else ", in the rounds that are scored"
    return f"It costs {dollars(spent.per_pr)} a pull request{scope}."
