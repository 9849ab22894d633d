"""A model at a server, as the settings describe it."""

import os
from typing import Any
from urllib.parse import urlsplit

from mcr import registry
from mcr.errors import McrError
from mcr.records.base import Record
from mcr.settings.calls import CallSettings, Endpoint, ResponseFormat, Role

OUTPUT_LIMITS = ("max_completion_tokens", "max_tokens", "max_output_tokens", "maxOutputTokens")
_FIRST_PROVIDER = "openai"  # What was stored before there were others names no provider.


class Model(Record):
    """Holds no API key, so it can be logged, stored and sent to another machine."""

    name: str  # This is the name as the server knows it, without the provider.
    provider: str = _FIRST_PROVIDER
    base_url: str
    api_key_env: str | None = None
    api_version: str | None = None
    response_format: ResponseFormat = "json_schema"
    params: dict[str, Any] = {}
    unlisted: bool = False
    requests_per_minute: float | None = None
    tokens_per_minute: float | None = None

    @property
    def spec(self) -> str:
        """Returns the model's name as a user writes it."""
        return f"{self.provider}/{self.name}"

    @property
    def other_provider(self) -> dict[str, str]:
        """Returns the provider's part in a hash.

        It is empty for the first provider, so that what is stored keeps its address.
        """
        return {} if self.provider == _FIRST_PROVIDER else {"provider": self.provider}

    @property
    def reply_settings(self) -> dict[str, Any]:
        """The settings that its replies depend on. Stored runs and labels hold them under these names."""
        return {
            "model": self.name,
            "base_url": self.base_url,
            "api_version": self.api_version,
            "response_format": self.response_format,
            "params": self.params,
        } | self.other_provider

    @property
    def max_output_tokens(self) -> int | None:
        return next(filter(None, map(self.params.get, OUTPUT_LIMITS)), None)

    def __str__(self) -> str:
        return f"{self.name} at {self.base_url}"


def model_forms() -> list[str]:
    return [f"{provider}/NAME" for provider in registry.names("provider")]


def is_model(spec: str) -> bool:
    provider, slash, _ = spec.partition("/")
    return bool(slash) and provider.lower() in registry.names("provider")


def resolve_model(settings: CallSettings, role: Role, spec: str, endpoint: Endpoint | None = None) -> Model:
    """`endpoint` wins over the role's table, which wins over the environment."""
    prefix, _, name = map(str.strip, spec.partition("/"))
    if not (is_model(spec) and name):
        forms = ", ".join(model_forms())
        raise McrError(f"unknown {role} {spec!r}; a model is one of {forms} (openai/ for any compatible server)")
    provider = registry.load("provider", prefix)
    usual_url = _checked_url(os.environ.get(provider.URL_VARIABLE) or provider.URL, provider.URL_VARIABLE)
    chosen: dict[str, Any] = {"base_url": usual_url, "api_key_env": provider.API_KEY_VARIABLE, "params": {}}
    chosen |= {"requests_per_minute": settings.requests_per_minute, "tokens_per_minute": settings.tokens_per_minute}
    for table in filter(None, (settings.roles.get(role), endpoint)):
        given = table.model_dump(include=set(Endpoint.model_fields), exclude_none=True)
        url = _checked_url(table.base_url, f"the {role}'s base_url") if table.base_url else chosen["base_url"]
        if url != chosen["base_url"]:  # One server's API key must not reach another.
            chosen |= {
                "api_key_env": provider.API_KEY_VARIABLE if url in (usual_url, provider.URL) else None,
                "api_version": None,
            }
        chosen |= given | {"base_url": url, "params": chosen["params"] | table.params}
    model = Model(name=name, provider=prefix.lower(), **chosen | {"params": dict(sorted(chosen["params"].items()))})
    if settings.calls_servers:
        api_key(model)
    return model


def api_key(model: Model) -> str | None:
    if not model.api_key_env:
        return None
    value = os.environ.get(model.api_key_env, "").strip()
    if not value:
        raise McrError(f"{model.spec} needs a key: set {model.api_key_env} (to anything, if the server has none)")
    if not (value.isascii() and value.isprintable()):
        raise McrError(f"{model.api_key_env} holds characters that no key has; copy the key again")
    return value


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
