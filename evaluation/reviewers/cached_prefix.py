"""Where the prompts of one pull request's rounds ask a provider to read and write its cache."""

from bisect import bisect_left
from dataclasses import dataclass, replace
from typing import Any

from mcr.models.questions import A, Question

# A prefix ends only where a block does, so that its end tells a model nothing about what the next round changes.
_BLOCK_END = "</untrusted>\n"


@dataclass
class CachedPrefix:
    """The last prompt that was sent, and the ends of its prefixes that are cached."""

    _prompt: str = ""
    _ends: tuple[int, ...] = ()

    def marked(self, question: Question[A], next_prompt: str) -> Question[A]:
        """Marks the question to read from the cache what it shares with the last prompt, and to cache only what the
        next will read.
        """
        repeated, shared = _shared_length(question.prompt, self._prompt), _shared_length(question.prompt, next_prompt)
        ends = [end for end in self._ends if end <= repeated]
        before, block_end, _ = question.prompt[:shared].rpartition(_BLOCK_END)
        if (end := len(before + block_end)) > max(ends, default=0):
            ends.append(end)
        return replace(question, cache_ends=tuple(ends), repeated=repeated)

    def note_sent(self, question: Question[Any]) -> None:
        self._prompt, self._ends = question.prompt, question.cache_ends


def _shared_length(one: str, other: str) -> int:
    return bisect_left(range(1, len(one) + 1), True, key=lambda length: not other.startswith(one[:length]))
