"""Reading a review comment without a language model."""

import re
import textwrap

from mcr.changes.diffs import patch_lines
from mcr.labels.threads import REVIEWER, Thread
from mcr.records.tasks import Event

_SUGGESTION = re.compile(r"```suggestion[^\n]*\n(.*?)```", re.DOTALL)
_NOT_PROSE = re.compile(r"```.*?```|^>[^\n]*|https?://\S+", re.DOTALL | re.MULTILINE)
_PRAISE = re.compile(
    r"\b(thanks?|nice|great|good (catch|idea|point|call|find)|cool|neat|lgtm|looks (good|fine|right)|makes sense|"
    r"love|awesome|agreed?|fine by me|i like (it|this|that|how)|improvement|reasonable|"
    r"for the record|fyi|note to (my)?self)\b|[👍🎉❤]|:\+1:"
)
_REQUEST = re.compile(
    r"\?|\b(but|however|though|should|could|would|can|please|needs?|must|maybe|perhaps|instead|rather|prefer|"
    r"consider|suggest|nit|missing|wrong|let's|better|why|not|no|\w+n't|add|remove|use|rename|move)\b"
)
_RETRACTION = re.compile(
    r"\b(never ?mind|nvm|my (bad|mistake)|i (misread|missed|was wrong|stand corrected)|ignore (me|this|that|my)|"
    r"(let's |can |just )?(leave|keep) (it|this|that) (as|like|then)|(fine|ok|okay|good) (as (it )?is|then))\b"
)
_OUT_OF_SCOPE = re.compile(r"not part of this|out of scope|separate (discussion|issue)|in a follow[- ]?up|for later")
_DONE = re.compile(r"\b(done|fixed|added|changed|updated|removed|renamed|moved|addressed|applied)\b")
_PROMISE = re.compile(
    r"\bgood (catch|point|idea|call)|\byou('re| are) right|^\W*(ok|okay|sure|oops|thanks?)\W*$|"
    r"(\bwill|'ll) (do|fix|add|change|update|remove|rename|move|adjust|implement)\b"
)
_PUT_OFF = re.compile(
    r"(separate|another|later|future) (pr|pull request)|follow(\w*| it)[- ]?up|out of scope|for later"
)
_NEGATED = re.compile(r"(\bnot|n['\u2019]t|\bnever)( (be|been|yet))* \w+")
_DEFENCE = re.compile(r"on purpose|intentional|deliberate|by design")
_INSISTENCE = re.compile(r"\b(still|please|should|needs? to|must|(could|can) (you|we)|not (yet )?(fixed|addressed))\b")
_POINTER = re.compile(r"^\W*(and |also )?(same|ditto|likewise|idem|as above|see above|again|here,? too|here)\b")
_MOST_WORDS_IN_A_POINTER = 8


def prose(event: Event) -> str:
    return " ".join(_NOT_PROSE.sub(" ", event.body or "").split())


def suggested_edit(event: Event) -> tuple[str, str] | None:
    """The commented lines, and what a `suggestion` block puts in their place."""
    found = _SUGGESTION.search(event.body or "")
    return ("\n".join(commented_lines(event)), found[1].replace("\r", "").rstrip("\n")) if found else None


def commented_lines(event: Event) -> list[str]:
    count = (event.line_end or 0) - (event.line_start or 0) + 1
    return [line.text for line in patch_lines(event.diff_hunk) if line.kind != "-"][-max(count, 1) :]


def asks_for_change(thread: Thread) -> bool:
    if suggested_edit(thread[0]):
        return True
    first = prose(thread[0]).lower()
    last_word = next((prose(event).lower() for event in reversed(thread[1:]) if event.author_role == REVIEWER), "")
    only_praise = _PRAISE.search(first) and not _REQUEST.search(first)
    return not (only_praise or _OUT_OF_SCOPE.search(first) or _RETRACTION.search(last_word))


def _answers(thread: Thread) -> list[tuple[int, str]]:
    """Returns the author's replies with their rounds, without the parts that deny something."""
    replies = (event for event in thread if event.author_role != REVIEWER)
    return [(event.round_id, _NEGATED.sub("", prose(event).lower())) for event in replies]


def _says_done(answer: str) -> bool:
    return bool(_DONE.search(answer)) and not (_PUT_OFF.search(answer) or _DEFENCE.search(answer))


def round_said_done(thread: Thread) -> int | None:
    return max((round for round, text in _answers(thread) if _says_done(text)), default=None)


def round_last_asked(thread: Thread) -> int:
    """A reviewer who comes back to insist has found the problem still there."""
    remarks = ((event.round_id, prose(event).lower()) for event in thread if event.author_role == REVIEWER)
    insisting = (round for round, text in remarks if _INSISTENCE.search(text) and not _PRAISE.search(text))
    return max(insisting, default=thread[0].round_id)


def is_put_off(thread: Thread) -> bool:
    return any(_PUT_OFF.search(text) for _, text in _answers(thread))


def is_debated(thread: Thread) -> bool:
    """Did the author answer, without ever giving in?"""
    answers = [text for _, text in _answers(thread)]
    return bool(answers) and not any(_says_done(text) or _PROMISE.search(text) for text in answers)


def mentions_tests(event: Event) -> bool:
    return bool(re.search(r"\btest(s|ed|ing)?\b", prose(event).lower()))


def points_back(event: Event) -> bool:
    """Is it only "same here"?"""
    text = prose(event).lower()
    return bool(_POINTER.search(text)) and len(text.split()) <= _MOST_WORDS_IN_A_POINTER


def title_of(event: Event) -> str:
    text = re.split(r"(?<=[.?!])\s+(?=[A-Z])", prose(event))[0]
    if not text and (edit := suggested_edit(event)):
        text = f"Replace `{edit[0]}` with `{edit[1]}`" if edit[1] else f"Remove `{edit[0]}`"
    return textwrap.shorten(text or event.body or "", 120, placeholder="...")
