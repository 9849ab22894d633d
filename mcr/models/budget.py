"""Fitting a prompt into a token budget, and recording what had to go."""

from collections import Counter
from collections.abc import Callable, Sequence

from mcr.errors import McrError
from mcr.models.tokens import BYTES, fits
from mcr.settings.reviewing import DEFAULT_TOKENIZER, PromptSettings

_PRECISION = 64  # Coming closer than this many characters is not worth another count.


class Cutter:
    """Templates pass each text that may be shortened through `cut(text, "its kind")`."""

    def __init__(self, caps: dict[str, int]) -> None:
        self._caps = caps
        self.longest: Counter[str] = Counter()
        self.removed: Counter[str] = Counter()

    def __call__(self, text: str | None, kind: str, keep_end: bool = False) -> str:
        text = text or ""
        self.longest[kind] = max(self.longest[kind], len(text))
        cap = self._caps.get(kind, len(text))
        notice = f"[{len(text) - cap} characters cut]"
        if len(text) <= cap + len(notice):
            return text
        self.removed[kind] += len(text) - cap
        return f"{notice}\n{text[len(text) - cap :]}" if keep_end else f"{text[:cap]}\n{notice}"


def _fits(prompt: str, settings: PromptSettings) -> bool:
    """Bytes / 3 is above the default encoding's count, so that encoding is needed only for the longest prompts."""
    budget, tokenizer = settings.max_prompt_tokens, settings.tokenizer
    if tokenizer != DEFAULT_TOKENIZER:
        return fits(prompt, budget, tokenizer)
    return fits(prompt, budget, BYTES) or fits(prompt, budget, tokenizer)


def fit(render: Callable[[Cutter], str], kinds: Sequence[str], settings: PromptSettings) -> tuple[str, dict[str, int]]:
    """The prompt, and the characters cut of each kind. `kinds` are in the order in which they are given up."""
    caps: dict[str, int] = {}

    def attempt() -> tuple[str, Cutter, bool]:
        prompt = render(cutter := Cutter(caps))
        return prompt, cutter, _fits(prompt, settings)

    prompt, cutter, fitted = attempt()
    for kind in kinds:
        if fitted:
            break
        enough, too_much = 0, cutter.longest[kind]
        caps[kind] = 0
        prompt, cutter, fitted = attempt()
        while fitted and too_much - enough > _PRECISION:
            caps[kind] = middle = (enough + too_much) // 2
            longer, longer_cutter, still_fits = attempt()
            if still_fits:
                prompt, cutter, enough = longer, longer_cutter, middle
            else:
                too_much = middle
    if not fitted:
        raise McrError(f"{settings.max_prompt_tokens} tokens do not hold the instructions; raise --max-prompt-tokens")
    return prompt, dict(cutter.removed)
