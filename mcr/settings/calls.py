from typing import Any, Literal

from pydantic import Field

from mcr.settings.base import Section

Role = Literal["annotator", "reviewer", "judge", "fixer"]


class Endpoint(Section):
    """Where and how a model is called: a `[roles.NAME]` table of mcr.toml."""

    base_url: str | None = None
    api_key_env: str | None = None  # the variable's name, never the key
    params: dict[str, Any] = {}


class CallSettings(Section):
    concurrency: int = Field(16, gt=0, description="Calls in flight at once.")
    dry_run: bool = Field(False, description="Give the calls, tokens and cost that remain, and call no model.")
    roles: dict[Role, Endpoint] = {}
