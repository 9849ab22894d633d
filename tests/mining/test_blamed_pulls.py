import logging

import pytest

from mcr.errors import McrError
from mcr.records.pulls import Commit, PullRequest
from mcr.settings import Settings
from mcr.sources.mining.blamed_pulls import blamed_filter
from tests.mining.conftest import LAST, MENDED


def land(repo, number, way, steps, recorded=True):
    """Merge a pull request of these (message, files) steps, as GitHub's three buttons do."""
    repo.git("checkout", "-b", f"pr{number}")
    commits = [Commit(sha=repo.commit(*step), message=step[0], committed_at=0) for step in steps]
    repo.git("checkout", "main")
    repo.commit("Meanwhile", {f"other{number}.py": "x = 1\n"})
    if way == "merge":
        repo.git("merge", f"pr{number}", "-m", f"Merge pull request #{number} from a/b")
    elif way == "squash":
        repo.git("merge", "--squash", f"pr{number}")
        repo.commit(f"Lists (#{number})")
    else:
        repo.git("cherry-pick", *(commit.sha for commit in commits))
    return PullRequest(
        repo="acme/shop",
        number=number,
        merged=True,
        merged_at=int(repo.git("log", "-1", "--format=%ct")),
        merge_commit_sha=repo.head if recorded else None,
        head_sha=commits[-1].sha,
        changed_lines=6,
        commits=commits,
    )


@pytest.mark.parametrize("recorded", [True, False])
@pytest.mark.parametrize("way", ["merge", "squash", "rebase"])
def test_only_a_pull_request_that_a_later_fix_blames_is_dropped(repo, way, recorded):
    faulty = land(repo, 1, way, [("Last", {"a.py": LAST}), ("Name", {"name.py": "n = 1\n"})], recorded)
    mended_in_review = land(repo, 2, way, [("Again", {"b.py": LAST}), ("Fix it", {"b.py": MENDED})], recorded)
    repo.commit("Fix IndexError", {"a.py": MENDED})
    is_blamed = blamed_filter(Settings(), lambda _: repo.path)
    assert (is_blamed(faulty), is_blamed(mended_in_review)) == (True, False)


def test_a_missing_repository_is_refused_and_a_stale_one_is_reported(repo, caplog):
    pull = PullRequest(repo="acme/shop", number=9, merged=True, head_sha="f" * 40, changed_lines=1)
    with pytest.raises(McrError, match="history of acme/shop"):
        blamed_filter(Settings(), lambda _: None)(pull)
    logger = logging.getLogger("mcr.sources.mining.blamed_pulls")
    logger.addHandler(caplog.handler)  # the command line stops mcr's notices from reaching the root logger
    assert not blamed_filter(Settings(), lambda _: repo.path)(pull)
    logger.removeHandler(caplog.handler)
    assert "acme/shop#9 is kept unchecked" in caplog.text
