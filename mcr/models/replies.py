"""A reply as it is stored, whatever the provider."""

import json
from typing import Any

from pydantic import Field

from mcr.records.base import Record
from mcr.records.reviews import Usage

# These finish reasons are our own.
BAD_OUTPUT, CAPPED, PROMPT_CUT, ERASED = "bad_output", "capped", "prompt_cut", "erased"
# Such a reply is paid for and stored, but its task is unscored, and the next command asks again.
NOT_THE_MODELS_FAULT = {
    CAPPED: "the reply was cut off by mcr's own limit on output tokens. Run again, with a higher --max-cost if any",
    PROMPT_CUT: "the server read only {read} tokens of the prompt. Raise its context length (for Ollama, "
    "OLLAMA_CONTEXT_LENGTH), or lower --max-prompt-tokens",
    ERASED: "the reply was erased when a pull request was removed",
    "time_limit": "the model ran past its time limit",  # Earlier releases stored these.
}


class Reply(Record):
    """A reply is stored raw, so that a better reader needs no new call."""

    content: str = ""
    refusal: str | None = None
    finish_reason: str | None = None
    usage: Usage = Usage()
    metered: bool = False  # Did the server say what it used?
    id: str | None = None
    served_by: str | None = None  # This is the exact version, where the server names one.
    stage: str = ""
    model: str = ""
    # This is what bytes / 3 gave for its input, so that estimates can learn the model's tokenizer.
    estimated_input: int = 0
    from_store: bool = Field(False, exclude=True)  # An earlier command paid for it.

    def under(self, output_cap: int | None) -> "Reply":
        """Marks the reply as CAPPED if our own limit cut it off, and not a lower one of the model's."""
        if not output_cap or self.finish_reason != "length" or 0 < self.usage.output_tokens < 0.9 * output_cap:
            return self
        return self.replace(finish_reason=CAPPED)


def valid_text(text: str) -> str:
    return text.encode(errors="replace").decode()


def valid_json(value: Any) -> bytes:
    """A model can write half of a surrogate pair, which pydantic would refuse."""
    return json.dumps(value, ensure_ascii=False).encode(errors="replace")
