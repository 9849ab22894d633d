"""A question as it is put to one model, whatever the provider."""

import json
import re
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Any

from pydantic import BaseModel

from mcr.models.models import Model
from mcr.models.questions import Question
from mcr.models.tokens import BYTES, count_tokens, most_tokens
from mcr.records.hashing import digest

_MOST_BREAKPOINTS = 4  # OpenAI and Anthropic take this many in one request.
_KEPT_KEYWORDS = ("type", "description", "enum", "minimum", "maximum", "minItems", "maxItems")


@dataclass(frozen=True)
class Request:
    stage: str
    model: Model
    prompt: str
    schema_name: str
    schema: dict[str, Any]
    repeat: int = 0
    # This and the fields below are no part of the address.
    cache_ends: tuple[int, ...] = ()
    repeated: int = 0
    output_cap: int | None = None  # This is our own limit on output tokens, in place of the user's or of none.
    least_output: int = 0  # This is set where our limit cut an earlier reply off.
    subject: str | None = None  # This is the pull request or task that it is about.

    @cached_property
    def address(self) -> str:
        """Where its reply is stored. A change to what is hashed here would make every user pay again."""
        model = self.model
        return digest(model.base_url, model.api_version, self.chat_body(), self.repeat, *model.other_provider.values())

    def chat_body(self) -> dict[str, Any]:
        """Returns the request in the form of Chat Completions, which addresses and request files use for every
        provider.
        """
        model, shape = self.model, dict[str, Any]()
        if model.response_format == "json_schema":
            named = {"name": self.schema_name, "strict": True, "schema": self.schema}
            shape = {"response_format": {"type": "json_schema", "json_schema": named}}
        elif model.response_format == "json_object":
            shape = {"response_format": {"type": "json_object"}}
        return {"model": model.name, "messages": [{"role": "user", "content": self.prompt}], **shape, **model.params}

    def text_blocks(self, breakpoint: dict[str, Any]) -> list[dict[str, Any]]:
        """The prompt in blocks, which stay the same as it grows. The last prefixes to cache get the `breakpoint`."""
        edges, marked = pairwise((0, *self.cache_ends, len(self.prompt))), self.cache_ends[-_MOST_BREAKPOINTS:]
        return [
            {"type": "text", "text": self.prompt[start:end]} | (breakpoint if end in marked else {})
            for start, end in edges
            if self.prompt[start:end]
        ]

    def input_tokens(self, tokenizer: str = BYTES, end: int | None = None) -> int:
        """Estimates the tokens of the whole input, or of the prefix up to `end`.

        Providers put the schema before the prompt.
        """
        prompt, schema = self._billed_texts()
        return count_tokens(prompt[:end], tokenizer) + count_tokens(schema, tokenizer)

    @cached_property
    def most_input_tokens(self) -> int:
        return sum(map(most_tokens, self._billed_texts()))

    def _billed_texts(self) -> tuple[str, str]:
        return self.prompt, json.dumps(self.chat_body().get("response_format", ""))


def build_request(model: Model, question: Question[Any]) -> Request:
    answer_type: type[BaseModel] = question.answer_type
    prompt, schema = question.prompt, strict_schema(answer_type)
    if model.response_format != "json_schema":
        prompt += f"\n\nAnswer with one JSON object that follows this JSON Schema:\n{json.dumps(schema)}"
    name = re.sub(r"[^A-Za-z0-9]", "_", answer_type.model_config.get("title") or answer_type.__name__)[:64]
    cache_ends = sorted({end for end in question.cache_ends if 0 < end <= len(prompt)})
    return Request(question.stage, model, prompt, name, schema, question.repeat, tuple(cache_ends), question.repeated)


@lru_cache(maxsize=128)
def strict_schema(answer_type: type[BaseModel]) -> dict[str, Any]:
    """Keeps the schema within what OpenAI's strict mode takes.

    The client's own converter keeps defaults, and is slow to import.
    """
    schema = answer_type.model_json_schema()
    return _strict(schema, schema.get("$defs", {}))


def _strict(node: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    """References are written out, since local servers differ on them. So an answer type cannot be recursive."""
    if "$ref" in node:
        node = definitions[node["$ref"].rpartition("/")[2]] | node
    strict = {keyword: node[keyword] for keyword in _KEPT_KEYWORDS if keyword in node}
    if "const" in node:
        strict["enum"] = [node["const"]]
    if options := node.get("anyOf") or node.get("oneOf"):
        strict["anyOf"] = [_strict(option, definitions) for option in options]
    if node.get("type") == "array":
        strict["items"] = _strict(node.get("items") or {"anyOf": node["prefixItems"]}, definitions)
    if node.get("type") == "object":
        properties = {name: _strict(value, definitions) for name, value in node["properties"].items()}
        strict |= {"properties": properties, "required": list(properties), "additionalProperties": False}
    return strict
