"""When each commit reached a pull request, and which was its head at a given time."""

from datetime import UTC, datetime

from mcr.records.pulls import Comment, Commit, InlineComment, PullRequest, SubmittedReview

DAWN = datetime.min.replace(tzinfo=UTC)


class Pushes:
    """GitHub dates force pushes only. For the rest the commit's own time stands in, which is never too late."""

    def __init__(self, pull: PullRequest) -> None:
        self._pull = pull
        self._forced = sorted(pull.force_pushes, key=lambda push: push.at)
        self.commits = {commit.sha: commit for commit in (*pull.displaced_commits, *pull.commits)}
        self._parents = {commit.sha: commit.parents for commit in pull.displaced_commits} | {
            commit.sha: commit.parents or tuple(earlier.sha for earlier in pull.commits[max(at - 1, 0) : at])
            for at, commit in enumerate(pull.commits)
        }
        self._arrivals = {commit.sha: commit.committed_at for commit in pull.displaced_commits}
        for commit in pull.commits:  # None arrives before its parents, whatever its clock said.
            of_parents = [self._arrivals.get(parent, DAWN) for parent in self._parents[commit.sha]]
            self._arrivals[commit.sha] = max([commit.committed_at, *of_parents])
        self._arrivals |= {push.after: push.at for push in reversed(self._forced) if push.after}

    def arrival(self, sha: str) -> datetime | None:
        return self._arrivals.get(sha)

    def last_force_push(self, time: datetime) -> datetime:
        return max((push.at for push in self._forced if push.at <= time), default=DAWN)

    def gone_at(self, sha: str) -> datetime | None:
        """The latest force push that can have taken away a commit that the pull request no longer has."""
        named = [push for push in self._forced if push.before == sha]
        return (named or self._forced)[-1].at if self._forced and sha != self._pull.head_sha else None

    def ancestry(self, sha: str) -> list[Commit]:
        """The pull request's commits that a head is made of, oldest first."""
        found, waiting = set(), [sha]
        while waiting:
            if (current := waiting.pop()) not in found:
                found.add(current)
                waiting += self._parents.get(current, ())
        displaced = sorted(self._pull.displaced_commits, key=lambda commit: commit.committed_at)
        ordered = {commit.sha: commit for commit in (*self._pull.commits, *displaced) if commit.sha in found}
        return list(ordered.values())

    def only_merges(self, earlier: str, later: str) -> bool:
        """Is the later head the earlier one and merge commits, with no commit of the author's own?"""
        had, has = ({commit.sha for commit in self.ancestry(sha)} for sha in (earlier, later))
        return earlier in has and all(len(self._parents[sha]) > 1 for sha in has - had)

    def head_of(self, comment: Comment) -> str | None:
        """The head that a comment was written on. A force push can re-point it to a head that came later."""
        claimed = comment.commit_sha if isinstance(comment, InlineComment | SubmittedReview) else None
        return claimed if claimed and not self._repointed(comment, claimed) else self._head_at(comment.created_at)

    def _repointed(self, comment: Comment, sha: str) -> bool:
        if self._arrivals.get(sha, DAWN) <= comment.created_at:
            return False
        # With no force push since, an inline comment that is older than its commit shows only a wrong clock.
        return isinstance(comment, SubmittedReview) or any(push.at > comment.created_at for push in self._forced)

    def _head_at(self, time: datetime) -> str | None:
        since = self.last_force_push(time)
        following = next((push for push in self._forced if push.at > time), None)
        if following and following.before and self._arrivals.get(following.before, DAWN) <= time:
            return following.before
        seen = [(push.at, push.after) for push in self._forced if push.after and push.at == since]
        if not following or following.before:
            lineage = self.ancestry(following.before if following and following.before else self._pull.head_sha)
            seen += [(self._arrivals[commit.sha], commit.sha) for commit in lineage]
        witnessed = [
            (comment.created_at, sha)
            for comment in self._pull.inline_comments
            if (sha := comment.commit_sha) and not comment.reply_to and not self._repointed(comment, sha)
            if since <= comment.created_at and (not following or comment.created_at < following.at)
        ]
        seen += [(self._arrivals.get(sha, at), sha) for at, sha in witnessed]
        earlier = sorted((sighting for sighting in seen if sighting[0] <= time), key=lambda sighting: sighting[0])
        return earlier[-1][1] if earlier else min(witnessed, default=(time, None))[1]
