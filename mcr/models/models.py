"""A model at a server, as the settings describe it."""

import os
from typing import Any
from urllib.parse import urlsplit

from mcr.errors import McrError
from mcr.records.base import Record
from mcr.settings.calls import CallSettings, Endpoint, ResponseFormat, Role

PREFIX = "openai/"
OPENAI_URL = "https://api.openai.com/v1"


class Model(Record):
    """Holds no key, so it can be logged, stored and sent to another machine."""

    name: str  # as the server knows it, without `openai/`
    base_url: str
    api_key_env: str | None = None
    api_version: str | None = None
    response_format: ResponseFormat = "json_schema"
    params: dict[str, Any] = {}
    requests_per_minute: float | None = None
    tokens_per_minute: float | None = None

    @property
    def shaping(self) -> dict[str, Any]:
        """All that shapes its replies."""
        return {
            "model": self.name,
            "base_url": self.base_url,
            "api_version": self.api_version,
            "response_format": self.response_format,
            "params": self.params,
        }

    @property
    def max_output_tokens(self) -> int | None:
        return self.params.get("max_completion_tokens") or self.params.get("max_tokens")

    def __str__(self) -> str:
        return f"{self.name} at {self.base_url}"


def resolve_model(settings: CallSettings, role: Role, spec: str, endpoint: Endpoint | None = None) -> Model:
    """`endpoint` wins over the role's table, which wins over the environment."""
    name = spec.removeprefix(PREFIX).strip()
    if not spec.startswith(PREFIX) or not name:
        raise McrError(f"unknown {role} {spec!r}; a model at any OpenAI-compatible server is written openai/NAME")
    usual_url = _checked_url(os.environ.get("OPENAI_BASE_URL") or OPENAI_URL, "OPENAI_BASE_URL")
    chosen: dict[str, Any] = {"base_url": usual_url, "api_key_env": "OPENAI_API_KEY", "params": {}}
    chosen |= {"requests_per_minute": settings.requests_per_minute, "tokens_per_minute": settings.tokens_per_minute}
    for table in filter(None, (settings.roles.get(role), endpoint)):
        given = table.model_dump(include=set(Endpoint.model_fields), exclude_none=True)
        url = _checked_url(table.base_url, f"the {role}'s base_url") if table.base_url else chosen["base_url"]
        if url != chosen["base_url"]:  # one server's key must not reach another
            chosen |= {"api_key_env": "OPENAI_API_KEY" if url in (usual_url, OPENAI_URL) else None, "api_version": None}
        chosen |= given | {"base_url": url, "params": chosen["params"] | table.params}
    model = Model(name=name, **chosen | {"params": dict(sorted(chosen["params"].items()))})
    if settings.calls_servers:
        api_key(model)
    return model


def api_key(model: Model) -> str | None:
    if not model.api_key_env:
        return None
    key = os.environ.get(model.api_key_env, "").strip()
    if not key:
        raise McrError(
            f"{PREFIX}{model.name} needs a key: set {model.api_key_env} (to anything, if the server has none)"
        )
    if not (key.isascii() and key.isprintable()):
        raise McrError(f"{model.api_key_env} holds characters that no key has; copy the key again")
    return key


def _checked_url(url: str, source: str) -> str:
    """The URL is stored and shown, so it may carry no secret, and a bad one is not repeated."""
    try:
        parts = urlsplit(url.strip())
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid:
        raise McrError(f"{source} must be a URL such as http://localhost:8000/v1")
    if parts.username or parts.password or parts.query:
        raise McrError(f"{source} may hold no password or query; use api_key_env and api_version in mcr.toml")
    return parts.geturl().rstrip("/")
