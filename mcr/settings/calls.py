import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, JsonValue, field_validator, model_validator

from mcr.settings.base import Section, setting_name
from mcr.settings.trust import Harmless, HarmlessIf, HarmlessInProject

Role = Literal["annotator", "reviewer", "judge", "fixer"]
_AnySpelling = BeforeValidator(lambda value: setting_name(value) if isinstance(value, str) else value)
ResponseFormat = Annotated[Literal["json_schema", "json_object", "text"], _AnySpelling]


def _is_no_address(value: JsonValue) -> bool:
    """Some servers take a parameter that sends the request on to a host that it names."""
    return not isinstance(value, str) or not re.search(r"[\w\]][.:]\w|//", value)


def _dask_cluster(typed: str) -> str:
    if typed.strip().lower() == "local":
        return "local"
    if not re.search(r"://.|.:\d+$", typed):
        raise ValueError("give `local`, or a scheduler's address such as tcp://HOST:8786")
    return typed


class Endpoint(Section):
    """Where and how a model is called: a `[roles.NAME]` table of mcr.toml."""

    base_url: str | None = None
    api_key_env: str | None = None  # This is the variable's name, never the API key itself.
    api_version: str | None = None  # Azure OpenAI's dated API needs this.
    response_format: Harmless[ResponseFormat | None] = None
    unlisted: Harmless[bool | None] = None  # The server takes the name, although its list of models lacks it.
    params: Annotated[dict[str, JsonValue], HarmlessIf(_is_no_address)] = {}
    requests_per_minute: float | None = Field(None, gt=0)
    tokens_per_minute: float | None = Field(None, gt=0)

    @field_validator("api_key_env")
    @classmethod
    def _is_a_name(cls, name: str | None) -> str | None:
        if name and not name.isidentifier():
            raise ValueError("give the name of the variable that holds the key, not the key")
        return name

    @field_validator("params")
    @classmethod
    def _are_free(cls, params: dict[str, Any]) -> dict[str, Any]:
        if taken := sorted(params.keys() & {"model", "messages", "stream", "response_format", "n"}):
            raise ValueError(f"{taken[0]!r} is set by mcr and cannot be a parameter")
        for name in params.keys() & {"max_completion_tokens", "max_tokens"}:
            if type(params[name]) is not int or params[name] < 1:
                raise ValueError(f"{name} must be a positive whole number")
        return params


class Price(Section):
    """US dollars for a million tokens: a `[prices."MODEL"]` table of mcr.toml."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)
    cached_input: float | None = Field(None, ge=0)
    cache_write: float | None = Field(None, ge=0)


class CallSettings(Section):
    concurrency: int = Field(16, gt=0, le=4096, description="Make at most this many calls at once.")
    requests_per_minute: float | None = Field(
        None, gt=0, description="Send each model at most this many requests a minute."
    )
    tokens_per_minute: float | None = Field(
        None, gt=0, description="Send each model at most this many tokens a minute."
    )
    time_limit: float | None = Field(
        None, gt=0, description="Wait this many seconds for an answer. A model gets 600 by default."
    )
    dry_run: Harmless[bool] = Field(
        False, description="Estimate the calls, tokens and cost that remain, and call no model."
    )
    max_cost: float | None = Field(
        None, ge=0, description="Stop before this command pays more than this many US dollars."
    )
    batch: Harmless[bool] = Field(
        False, description="Use the provider's Batch API, which costs half and answers within 24 hours."
    )
    batch_tokens: int | None = Field(
        None, gt=0, description="Queue at most this many input tokens in batches for each model."
    )
    write_requests: HarmlessInProject[Path | None] = Field(
        None, description="Call no model; write the requests to this folder."
    )
    read_answers: Path | None = Field(None, description="Call no model; read answers from this file or folder.")
    dask: Annotated[str, AfterValidator(_dask_cluster)] | None = Field(
        None, description="Make the calls on a Dask cluster. Give its scheduler's address, or `local`."
    )
    ca_bundle: Path | None = Field(
        None,
        description="Trust the certificate authorities in this PEM file, for GitHub, git, models and the tokenizer.",
    )
    roles: dict[Annotated[Role, _AnySpelling], Endpoint] = {}
    prices: dict[str, Price] = {}

    @property
    def calls_servers(self) -> bool:
        return not (self.dry_run or self.write_requests or self.read_answers)

    @model_validator(mode="after")
    def _has_one_route(self) -> Self:
        if self.batch and (self.write_requests or self.read_answers):
            raise ValueError("--batch sends requests itself; leave it out with --write-requests and --read-answers")
        return self
