"""The findings that bots left on crawled pull requests."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from mcr.building.filters.rules import main_language
from mcr.building.rounds.bots import is_bot, summons_bot
from mcr.building.rounds.events import commented_lines, patch_at
from mcr.building.rounds.heads import by_author
from mcr.building.rounds.pushes import Pushes
from mcr.datasets.dataset import choose
from mcr.datasets.manifest import PullEntry
from mcr.display.progress import progress
from mcr.evaluation.scoring.settings import ScoringSettings
from mcr.records.pulls import InlineComment, PullRequest
from mcr.records.reviews import Finding
from mcr.records.tasks import Location
from mcr.storage.files import read_json

_HIDDEN = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
# Some bots edit their own verdict into a comment, which would tell the judge the answer.
_AFTERWORD = re.compile(
    r"^[^\w\n]*(?:(?:addressed|resolved|fixed) in (?:commits? )?\W?[0-9a-f]{7}|confirmed as addressed\b).*$",
    re.IGNORECASE | re.MULTILINE,
)
_SUMMARY = re.compile(
    r"[\W_]*(?:(?:pr|pull request|code|review) )*(?:summary|overview|walkthrough)(?: of changes| by \w+)?"
    r"[ *_]*(?::|\n|$)|[\W_]*actionable comments posted",
    re.IGNORECASE,
)
_CHATTER = re.compile(
    r"[\W_]*(?:lgtm|looks? (?:good|great|fine)|(?:nice|good|great|excellent|clean)\b|well done|thanks|thank you"
    r"|no (?:\w+ )?(?:issues|problems|concerns|comments)|review(?:ing| in progress| completed?| skipped)\W*$)",
    re.IGNORECASE,
)
_OBJECTION = re.compile(
    r"\b(?:but|however|though|although|except|consider|should|could|must|needs?|please|suggest\w*|instead|missing)\b"
    r"|\bto have\b|\bclean[ -]up\b|\?",
    re.IGNORECASE,
)


class BotComment(NamedTuple):
    bot: str
    head: str | None
    written_at: datetime
    finding: Finding


def bot_comments(pull: PullRequest, named: Collection[str]) -> Iterator[BotComment]:
    """The oldest comes first. Only a thread's first comment counts, since a reply is no finding."""
    pushes = Pushes(pull)
    comments = {comment.id: comment for comment in pull.inline_comments}
    for comment in sorted(comments.values(), key=lambda comment: (comment.created_at, comment.id)):
        in_time = pull.merged_at is None or comment.created_at < pull.merged_at
        is_review = in_time and not comment.reply_to and is_bot(comment.author, named) and not by_author(pull, comment)
        if is_review and (text := _request(comment, named)):
            head = pushes.head_of(comment)
            start, end = commented_lines(comment, patch_at(pull, head, comment.path)) or (None, None)
            finding = Finding(description=text, location=Location.at(comment.path, start, end))
            yield BotComment(comment.author.login or "ghost", head, comment.created_at, finding)


def bot_findings(pull: PullRequest, named: Collection[str]) -> dict[str | None, dict[str, list[Finding]]]:
    """Groups the findings by the head that they were made on, and then by bot."""
    found: dict[str | None, dict[str, list[Finding]]] = defaultdict(lambda: defaultdict(list))
    for comment in bot_comments(pull, named):
        found[comment.head][comment.bot].append(comment.finding)
    return found


def _request(comment: InlineComment, named: Collection[str]) -> str | None:
    """The comment as first written, unless it is a summary or chatter."""
    text = _AFTERWORD.sub("", _HIDDEN.sub("", comment.body_at(comment.created_at) or comment.body)).strip()
    asks_nothing = (_CHATTER.match(text) and not _OBJECTION.search(text)) or not re.search(r"\w", text)
    return None if asks_nothing or _SUMMARY.match(text) or summons_bot(text, named) else text


def reviewed_by_bots(settings: ScoringSettings) -> list[Path]:
    """The files of the selected pull requests that hold a bot's finding, whether or not they passed the filters."""
    files, entries = {}, {}
    for path in progress(settings.workspace.pull_files(), "bot reviews"):
        pull = read_json(path, PullRequest)
        if bot_findings(pull, settings.bots):
            began = pull.commits[0].committed_at if pull.commits else pull.created_at
            files[pull.pr_id] = path
            entries[pull.pr_id] = PullEntry(
                hash="", language=main_language(pull) or "unknown", tasks=0, first_push=began.date() if began else None
            )
    return [files[pr] for pr in sorted(choose(entries, settings.selection))]
