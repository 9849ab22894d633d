"""What a reply from GitHub means: an answer, a wait, a retry or a refusal."""

import json
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from functools import cached_property
from typing import Any

from mcr.display.summary import plain
from mcr.errors import McrError

Json = dict[str, Any]

_SURROGATE = re.compile("[\ud800-\udfff]")
_LIMIT_WORDING = re.compile("rate limit|abuse detection|retry your request again later|wait a few minutes", re.I)
_ABOUT_ONE_NODE = ("NOT_FOUND", "FORBIDDEN", "SERVICE_UNAVAILABLE")  # With these errors, the rest of the answer stands.


class GitHubError(Exception):
    """Stops the work on one pull request or repository."""


class Refused(GitHubError):
    """Asking again would change nothing."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Failed(GitHubError):
    """GitHub timed out or broke. A smaller or later request may work."""


class GitHubUnreachable(GitHubError):
    """Nothing else can be asked for now, either."""


class Limited(GitHubUnreachable):
    """`seconds` is None where GitHub does not say how long to wait."""

    def __init__(self, message: str, seconds: float | None) -> None:
        super().__init__(message)
        self.seconds = seconds


@dataclass(frozen=True)
class GitHubReply:
    status: int
    headers: Mapping[str, str]  # The names are in lower case.
    content: bytes

    @cached_property
    def body(self) -> Any:
        """Returns None unless the body is JSON."""
        try:
            return json.loads(self.content.decode(errors="surrogateescape"), object_hook=_storable)
        except ValueError:
            return None

    @property
    def errors(self) -> list[Json]:
        """Returns the errors of a GraphQL answer."""
        errors = self.body.get("errors") if self.status == 200 and isinstance(self.body, dict) else None
        listed = errors if isinstance(errors, list) else [errors] if errors else []
        return [each if isinstance(each, dict) else {"message": each} for each in listed]

    @property
    def message(self) -> str:
        source = self.errors[0] if self.errors else self.body if isinstance(self.body, dict) else {}
        return plain(str(source.get("message", "no reason given"))[:300])

    @property
    def seconds_to_reset(self) -> float | None:
        """Returns None unless the quota is spent. It goes by GitHub's clock, as ours may be wrong."""
        if self.headers.get("x-ratelimit-remaining") != "0":
            return None
        try:
            now = parsedate_to_datetime(self.headers["date"]).timestamp() if "date" in self.headers else time.time()
            return max(float(self.headers["x-ratelimit-reset"]) - now, 0) + 1
        except (KeyError, ValueError):
            return None

    def check(self) -> None:
        """Raise unless this is an answer."""
        if self._is_limit():
            told = self.headers.get("retry-after", "")
            raise Limited(self.message, int(told) if told.isdigit() else self.seconds_to_reset)
        if self.status == 401:
            raise McrError(f"GitHub refused the sign-in ({self.message}); check GITHUB_TOKEN, which may have expired")
        if self.status == 200 and self.body is None:
            raise Failed("the answer is not JSON; if that lasts, check --github-url")
        if self.status >= 500 or (self.status == 422 and "temporarily" in self.message):
            raise Failed(f"HTTP {self.status}: {self.message}")
        if self.status >= 300:
            raise Refused(self.status, f"HTTP {self.status}: {self.message}")
        for error in self.errors:
            if "extensions" in error and "type" not in error and "data" not in self.body:
                raise Refused(400, f"this GitHub's schema does not fit the query: {self.message}")
            if error.get("type") == "INSUFFICIENT_SCOPES":
                raise Refused(403, self.message)
            if error.get("type") not in _ABOUT_ONE_NODE:
                raise Failed(plain(str(error.get("message"))[:300]))

    def _is_limit(self) -> bool:
        if any(error.get("type") in ("RATE_LIMITED", "RATE_LIMIT") for error in self.errors):
            return True
        worded = bool(_LIMIT_WORDING.search(self.message))
        if self.status == 429 or (self.status >= 400 and "retry-after" in self.headers):
            return True
        if self.status == 403:
            return worded or self.seconds_to_reset is not None
        return worded and bool(self.errors)


def _storable(fields: Json) -> Json:
    """Bytes that are not UTF-8 make a patch unreadable. In other text they are replaced."""
    for name, value in fields.items():
        if isinstance(value, str) and not value.isascii() and _SURROGATE.search(value):
            fields[name] = None if name == "patch" else _SURROGATE.sub("\ufffd", value)
    return fields
