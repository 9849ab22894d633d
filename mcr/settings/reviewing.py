from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, Field, InstanceOf
from pydantic.json_schema import SkipJsonSchema

from mcr.records.tasks import History
from mcr.settings.base import AnyCase, Section, Texts
from mcr.settings.calls import Endpoint
from mcr.settings.parts import PartName, own_name
from mcr.settings.trust import Harmless, HarmlessInProject

DEFAULT_TOKENIZER = "o200k_base"


class NamedReviewer(Endpoint):
    """A `[reviewers.NAME]` table of mcr.toml."""

    model: PartName[str]  # This is any reviewer, such as PROVIDER/NAME or command:CMD.
    prompt: HarmlessInProject[Path | None] = None  # This Jinja template takes the place of ours.
    instructions: Harmless[str | None] = None  # These are added to our prompt.
    max_prompt_tokens: int | None = Field(None, gt=0)
    context: Harmless[bool | None] = None
    history: Harmless[Annotated[History | None, AnyCase]] = None


class PromptSettings(Section):
    max_prompt_tokens: int = Field(
        60_000, gt=0, description="Cut each prompt to this many tokens. What is cut is recorded."
    )
    tokenizer: Harmless[str] = Field(
        DEFAULT_TOKENIZER,
        description="Count tokens with this tiktoken encoding. `bytes` counts one for every three bytes.",
    )

    def prompt_budget(self) -> "PromptSettings":
        """This section alone, out of all the settings."""
        return PromptSettings(max_prompt_tokens=self.max_prompt_tokens, tokenizer=self.tokenizer)

    def without_download(self) -> "PromptSettings":
        """Returns settings for work that calls no model. They fetch no encoding unless the user named one."""
        budget = self.prompt_budget()
        return budget if "tokenizer" in self.model_fields_set else budget.replace(tokenizer="bytes")


@dataclass(frozen=True)
class PassedFunction:
    """A reviewer that a Python program hands over. No flag, variable or file can give one."""

    function: Callable[..., Any]
    version: str | None = None


class ReviewSettings(Section):
    reviewer: PartName[Texts] = Field(
        (),
        description="Name a reviewer: a model (PROVIDER/NAME), file:PATH, command:CMD, python:MODULE:FUNCTION, "
        "baseline:silent, baseline:parrot, baseline:answer-key, or a name from mcr.toml. Repeatable.",
    )
    history: Harmless[Annotated[History, AnyCase]] = Field(
        "people",
        description="Choose what a reviewer sees of earlier rounds: people's comments, its own findings, or nothing.",
    )
    repeats: int = Field(1, gt=0, le=100, description="Review each task this many times.")
    retry_failed: Harmless[bool] = Field(False, description="Ask again where a reviewer failed.")
    reviewers: dict[Annotated[str, AfterValidator(own_name)], NamedReviewer] = {}
    # Each function is under its reviewer's name.
    functions: SkipJsonSchema[dict[str, InstanceOf[PassedFunction]]] = Field({}, exclude=True)
