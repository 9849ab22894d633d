"""What a server's error means: try again, give up on this call, or stop the run."""

import re
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from time import time
from typing import Any

from mcr.display.summary import WORK_MISSING
from mcr.errors import McrError
from mcr.models.models import Model
from mcr.models.questions import Overflow, Unavailable

_NO_QUOTA = re.compile(r"insufficient_quota|credit_balance_exhausted|_(usage|spend)_limit_exceeded|billing_hard_limit")
_OVERFLOW_CODES = {"context_length_exceeded", "exceed_context_size_error", "string_above_max_length"}
# Many servers have no code for it.
_OVERFLOW_WORDS = re.compile(r"context (length|size|window)|(prompt|input) is too long|maximum number of tokens", re.I)
_FILTER_CODES = {"content_filter", "content_policy_violation", "invalid_prompt"}


class QuotaExhausted(McrError):
    exit_status = WORK_MISSING


class Transient(Unavailable):
    """Worth another attempt."""


class Unreachable(Transient):
    """The server as a whole seems to be away."""


class Stalled(Transient):
    """Nothing came within the time limit: a slow model, or a dead connection."""


class Throttled(Transient):
    def __init__(self, reason: str, seconds: float | None = None) -> None:
        super().__init__(reason)
        self.seconds = seconds


class Filtered(Unavailable):
    """The provider will not show the prompt to the model, which counts as a refusal."""


def classify(model: Model, status: int, body: Any, headers: Mapping[str, str], key: str | None) -> Exception:
    error = body.get("error", body) if isinstance(body, dict) else body
    error = error if isinstance(error, dict) else {"message": error}
    codes = {str(error.get("code")), str(error.get("type"))}
    message = str(error.get("message") or error.get("detail") or error.get("code") or "no message")
    said = f"{model} answered {status}: {redact(message, key)}"
    if status == 402 or any(map(_NO_QUOTA.search, codes)):
        return QuotaExhausted(f"the quota is exhausted. {said}. Finished work is kept; add credit and run again")
    if status in (401, 403):
        advice = f"Check {model.api_key_env}" if model.api_key_env else "Name its variable as api_key_env in mcr.toml"
        return McrError(f"the key was refused. {said}. {advice}")
    if status == 429:  # a request above the whole minute's allowance can never pass
        return Unavailable(said) if "request too large" in message.lower() else Throttled(said, _wait(headers))
    if status == 413 or codes & _OVERFLOW_CODES or _OVERFLOW_WORDS.search(message):
        return Overflow(f"the prompt overflows the model's context; lower --max-prompt-tokens. {said}")
    if codes & _FILTER_CODES:
        return Filtered(said)
    if status >= 500 and (_wait(headers) or 0) >= 1:  # the back-off covers a shorter wait, and holds up no other call
        return Throttled(said, _wait(headers))
    if status >= 500 or status in (200, 408, 409):
        return Unreachable(said) if status in (502, 503) else Transient(said)
    return _misconfiguration(model, status, f"{error.get('param')} {message}", said) or Unavailable(said)


def _misconfiguration(model: Model, status: int, complaint: str, said: str) -> McrError | None:
    """An error that every call would meet."""
    if status in (404, 405) or re.search(r"(invalid|unknown) model|not a valid model", complaint, re.I):
        return McrError(f"{said}. Check the model's name and the base URL, which usually ends in /v1")
    if re.search("response_format|json_schema", complaint):
        return McrError(f'{said}. Set response_format = "json_object" or "text" under [roles.ROLE] in mcr.toml')
    if named := [name for name in model.params if re.search(rf"\b{re.escape(name)}\b", complaint)]:
        return McrError(f"{said}. Change {named[0]} in the params of mcr.toml")
    return None


def redact(text: str, key: str | None) -> str:
    """One short line, without the key or the masked form in which servers echo it."""
    if key:
        text = re.sub(re.escape(key) if len(key) >= 8 else rf"\b{re.escape(key)}\b", "[key]", text)
    words = ("[key]" if "***" in word else word for word in text[:2000].split())
    return "".join(filter(str.isprintable, " ".join(words)))[:300].rstrip(".")


def _wait(headers: Mapping[str, str]) -> float | None:
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError):
        return parsedate_to_datetime(headers["retry-after"]).timestamp() - time()
    return None
