"""A reviewer's thread is a defect unless it reads as praise or is withdrawn. It is fixed when its code changes."""

from collections.abc import Sequence
from typing import Any

from mcr.building.annotation.offline.categories import categorise, severity_of
from mcr.building.annotation.offline.fixes import absent_in
from mcr.building.annotation.offline.wording import asks_for_change, points_back, prose, title_of
from mcr.building.annotation.protocol import Candidate, LinkProposal
from mcr.labels.similarity import similarities
from mcr.labels.threads import comment_id, raises_in, starts_thread, threads_of, threads_raised_in
from mcr.models.caller import Caller
from mcr.records.tasks import PullHistory

_DUPLICATE = 0.75  # This is stricter than a judge, because two comments of one reviewer share much wording.


class OfflineAnnotator:
    """It has no randomness and ignores the order of candidates, so its linking runs always agree."""

    name = "offline"
    _last_linked: tuple[PullHistory, dict[str, LinkProposal]] | None = None

    @property
    def settings(self) -> dict[str, Any]:
        return {}

    @property
    def prompt_hashes(self) -> dict[str, str]:
        return {}

    async def extract(self, history: PullHistory, round: int, caller: Caller) -> list[Candidate]:
        threads = [thread for thread in threads_raised_in(history, round) if raises_in(thread[0], round)]
        inline = [thread for thread in threads if starts_thread(thread[0])]
        # Where there are inline threads, a review's own text only sums them up.
        raising = inline or [thread for thread in threads if thread[0].state == "CHANGES_REQUESTED"]
        comments = [thread[0] for thread in raising if asks_for_change(thread)]
        return [
            Candidate(
                round=round,
                title=title_of(comment),
                description=(comment.body or "").strip(),
                category=category,
                severity=severity_of(category),
                comment_ids=(comment_id(comment),),
            )
            for comment, category in zip(comments, categorise(comments), strict=True)
        ]

    async def link(
        self, history: PullHistory, candidates: Sequence[Candidate], run: int, caller: Caller
    ) -> dict[str, LinkProposal]:
        if not self._last_linked or self._last_linked[0] is not history:  # A further run would say the same.
            self._last_linked = history, _links(history, candidates)
        return self._last_linked[1]


def _links(history: PullHistory, candidates: Sequence[Candidate]) -> dict[str, LinkProposal]:
    inline_last = sorted(threads_of(history), key=lambda thread: starts_thread(thread[0]))  # A review can share its id.
    by_id = {comment_id(thread[0]): thread for thread in inline_last}
    ordered = sorted(candidates, key=lambda candidate: (candidate.round, candidate.comment_ids))
    threads = [by_id[candidate.comment_ids[0]] for candidate in ordered]
    texts = [prose(thread[0]) or thread[0].body or "" for thread in threads]
    alike = similarities(texts, texts)
    links = {}
    for at, (candidate, thread) in enumerate(zip(ordered, threads, strict=True)):
        twin = next((other for other in range(at) if alike[at, other] >= _DUPLICATE), None)
        if at and points_back(thread[0]):
            twin = at - 1
        links[candidate.id] = LinkProposal(
            same_as=None if twin is None else ordered[twin].id,
            absent_in=absent_in(candidate.location, thread, history.rounds[candidate.round - 1 :]),
        )
    return links
