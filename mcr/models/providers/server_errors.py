"""What a server's error means: try again, give up on this call, blame the model, or stop the run.

Servers disagree on statuses, so what the body says comes first.
"""

import json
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
from mcr.models.replies import BAD_OUTPUT, Reply


def _words(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


_OUT_OF_OUTPUT = _words("max completion tokens reached", "output limit was reached")
_BAD_OUTPUT = _words(
    "json_validate_failed|tool_use_failed|output_parse_failed|invalid_model_output|model produced invalid",
    r"failed to (generate|validate) (valid )?json|(generated json|model('s)? output) (does not|did not|could not)",
    r"failed to parse (the )?(model('s)? )?output",
)
_FILTERED = _words("content_filter|content_policy_violation|invalid_prompt|blocked by content filtering")
_FLAGGED = _words(
    "moderation|flagged|guardrail|content (policy|management|exists risk|violates)|data_?inspection|inappropriate",
    "safety[_ ](check|system|filter)",
    # To a firewall, code can look like an attack.
    "attention required|you have been blocked|request (was )?blocked|firewall",
)
_MAY_NOT_LIST = _words("scope|permission|route|not allowed")
_BAD_API_KEY = _words(
    r"api[ _-]?key[ _](is )?(not valid|invalid|expired|not found|was reported)",
    r"(invalid|incorrect)[ _](x-)?api[ _-]?key",
    "authentication_?error|unauthenticated",
)
_NO_QUOTA = _words(
    "insufficient[_ ](quota|balance|credits?|funds)|credit[_ ]balance|_(usage|spend)_limit_exceeded|out of credits",
    "billing_(hard_limit|error|not_active)|api usage limits|spend(ing)? (cap|limit)|credits are depleted",
    r"key limit exceeded|budget[_ ](has been )?exceeded",
)
_NO_ACCESS = _words(
    r"(organization|account|project).{0,30}(disabled|deactivated|suspended|on.hold|must be verified)",
    "location is not supported|unsupported_country|enable billing|arrearage|in good standing",
)
_NO_MODEL = _words(
    "(invalid|unknown) model|not a valid model|model_not_found|decommissioned",
    r"model\b.{0,80}(does not exist|not found|no longer (available|supported)|been (deprecated|retired|shut down))",
)
_OVERFLOW = _words(
    "context_length_exceeded|exceed_context_size_error|string_above_max_length|context (length|size|window|limit)",
    "(prompt|input) is too long|maximum (number of tokens|prompt length)",
)
_HIGH_CAP = _words(
    r"max_?(completion_|output_?)?tokens\W.{0,80}(too large|at most|less than|range|> ?\d|exceed)",
    r"[1-9]\d* in the (completion|output)",
)
_RATE_LIMITED = _words("rate.?limit|too many requests|resource_exhausted")
_PASSING = _words("overloaded|temporarily|try again (later|in)|at capacity|(is|still) loading|loading model|timed out")


class QuotaExhausted(McrError):
    exit_status = WORK_MISSING


class Transient(Unavailable):
    """An error that is worth another attempt."""


class Unreachable(Transient):
    """The server as a whole seems to be away."""


class ReplyLost(Unreachable):
    """The request arrived but its reply did not, so it may be billed."""


class Stalled(Transient):
    """Nothing came within the time limit: a slow model, a server that hangs, or a dead connection."""


class Throttled(Transient):
    def __init__(self, reason: str, seconds: float | None = None) -> None:
        super().__init__(reason)
        self.seconds = seconds


class PromptRejected(Unavailable):
    """A fault of this one prompt, which says nothing of the server's health or of the model."""


class CapTooHigh(Unavailable):
    """The model cannot write as many tokens as the request allows."""


class ErrorAsReply(Exception):
    """The error is the model's own doing, so it stands as the model's reply."""

    def __init__(self, reply: Reply) -> None:
        self.reply = reply


def classify(model: Model, status: int, body: Any, headers: Mapping[str, str], api_key: str | None) -> Exception:
    error = _innermost(body)
    if status == 200 and re.fullmatch(r"[45]\d\d", code := str(error.get("code") or error.get("status"))):
        status = int(code)
    message = str(error.get("message") or error.get("code") or "no message")
    said = f"{model} answered {status}: {redact(message, api_key)}"
    complaint, wait = _complaint(error), _wait(headers, error)
    return (
        _of_the_model(status, complaint, said)
        or _of_the_account(model, status, complaint, said, wait, str(error.get("details")))
        or _of_the_request(model, status, complaint, said)
        or _passing(status, complaint, said, wait)
        or Unavailable(said)
    )


def blames_account(status: int, body: Any) -> bool:
    """Does the refusal of a list of models show that calls would fail too? A restricted API key can still call."""
    complaint = _complaint(_innermost(body))
    if any(words.search(complaint) for words in (_BAD_API_KEY, _NO_QUOTA, _NO_ACCESS)):
        return True
    return status == 401 and not _MAY_NOT_LIST.search(complaint)


def _complaint(error: dict[str, Any]) -> str:
    """Other fields can quote the prompt or the reply, whose words must decide nothing."""
    return " ".join(str(error.get(name) or "") for name in ("code", "type", "status", "param", "message"))[:1000]


def _passed_on(error: dict[str, Any]) -> Any:
    """OpenRouter says only "Provider returned error", and gives the maker's own body as text beside that."""
    with suppress(KeyError, TypeError, ValueError, RecursionError):
        return json.loads(error["metadata"]["raw"]) if error["code"] == 400 else None
    return None


def _innermost(body: Any) -> dict[str, Any]:
    while True:
        if isinstance(body, list) and body:
            body = body[0]
        elif isinstance(body, dict) and isinstance(body.get("error"), dict | list):
            body = body["error"]
        elif isinstance(body, dict) and (inner := _passed_on(body)):
            body = {"code": body["code"]} | _innermost(inner)
        elif isinstance(body, dict):
            return body | {"message": next(filter(None, map(body.get, ("message", "error", "detail", "msg"))), None)}
        else:
            return {"message": body}


def _of_the_model(status: int, complaint: str, said: str) -> Exception | None:
    if _OUT_OF_OUTPUT.search(complaint):
        return ErrorAsReply(Reply(finish_reason="length"))
    if _BAD_OUTPUT.search(complaint):
        return ErrorAsReply(Reply(finish_reason=BAD_OUTPUT))
    if status != 403 and _FILTERED.search(complaint):  # The model's own maker refuses on its behalf.
        return ErrorAsReply(Reply(refusal=said))
    return None


def _of_the_account(
    model: Model, status: int, complaint: str, said: str, wait: float | None, details: str
) -> Exception | None:
    if status == 402 and wait is not None:
        return Throttled(said, wait)
    if status == 402 or _NO_QUOTA.search(complaint) or (status == 429 and "PerDay" in details):
        return QuotaExhausted(f"the quota is exhausted. {said}. Finished work is kept; add credit and run again")
    if _NO_ACCESS.search(complaint):
        return McrError(f"the account was refused. {said}")
    is_about_more = any(words.search(complaint) for words in (_FLAGGED, _FILTERED, _RATE_LIMITED, _NO_MODEL))
    if status == 401 or _BAD_API_KEY.search(complaint) or (status == 403 and not is_about_more):
        advice = f"Check {model.api_key_env}" if model.api_key_env else "Name its variable as api_key_env in mcr.toml"
        return McrError(f"the key was refused. {said}. {advice}")
    return None


def _of_the_request(model: Model, status: int, complaint: str, said: str) -> Exception | None:
    if status == 429:  # A request above the whole minute's allowance can never pass.
        return PromptRejected(said) if "request too large" in complaint.lower() else None
    if _HIGH_CAP.search(complaint) and not model.max_output_tokens:
        return CapTooHigh(said)
    if status == 413 or _OVERFLOW.search(complaint):
        return overflow(said)
    if status >= 500:
        return None
    if _FLAGGED.search(complaint) or _FILTERED.search(complaint):
        return PromptRejected(said)
    if status in (404, 405, 410) or _NO_MODEL.search(complaint):
        ending = ", which usually ends in /v1" if model.provider == "openai" else ""
        return McrError(f"{said}. Check the model's name and the base URL{ending}")
    if status in (200, 408, 409):
        return None
    if re.search(r"response_format|json_?schema|output_config\.format|output format", complaint, re.IGNORECASE):
        return McrError(f'{said}. Set response_format = "json_object" or "text" under [roles.ROLE] in mcr.toml')
    for name in model.params:
        if re.search(r"thinking|effort" if name == "reasoning_effort" else rf"\b{re.escape(name)}\b", complaint, re.I):
            return McrError(f"{said}. Change {name} in the params of mcr.toml")
    return None


def overflow(said: str) -> Overflow:
    return Overflow(f"the prompt overflows the model's context; lower --max-prompt-tokens. {said}")


def _passing(status: int, complaint: str, said: str, wait: float | None) -> Exception | None:
    # The back-off covers a short wait, and holds up no other call.
    if status == 429 or _RATE_LIMITED.search(complaint) or (wait or 0) >= 1:
        return Throttled(said, wait)
    if status in (502, 503, 529):
        return Unreachable(said)
    if status >= 498 or status in (200, 408, 409, 425) or _PASSING.search(complaint):
        return Transient(said)
    return None


def redact(text: str, api_key: str | None) -> str:
    """One short line, without the API key or the masked form in which servers echo it."""
    if api_key:
        text = re.sub(re.escape(api_key) if len(api_key) >= 8 else rf"\b{re.escape(api_key)}\b", "[key]", text)
    words = ("[key]" if "***" in word else word for word in text[:2000].split())
    return "".join(filter(str.isprintable, " ".join(words)))[:300].rstrip(".")


def _wait(headers: Mapping[str, str], error: dict[str, Any]) -> float | None:
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError):
        return parsedate_to_datetime(headers["retry-after"]).timestamp() - time()
    # This is how Google gives the delay.
    delay = re.search(r"'retryDelay': '(\d+(?:\.\d+)?)s'", str(error.get("details")))
    return float(delay[1]) if delay else None
