"""A question as a Chat Completions request, under the key that its reply is stored by."""

import json
import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from pydantic import BaseModel

from mcr.models.models import Model
from mcr.models.questions import Question
from mcr.models.tokens import BYTES, count_tokens
from mcr.records.hashing import digest

_KEPT_KEYWORDS = ("type", "description", "enum", "minimum", "maximum", "minItems", "maxItems")


@dataclass(frozen=True)
class Request:
    key: str
    stage: str
    model: Model
    body: dict[str, Any]

    def input_tokens(self, tokenizer: str = BYTES) -> int:
        """An estimate: the schema is billed as input too."""
        parts = (self.body["messages"][0]["content"], json.dumps(self.body.get("response_format", "")))
        return sum(count_tokens(part, tokenizer) for part in parts)


def build_request(model: Model, question: Question[Any]) -> Request:
    answer_type: type = question.answer_type
    schema = strict_schema(answer_type)
    prompt, shape = question.prompt, {}
    if model.response_format == "json_schema":
        named = {
            "name": re.sub(r"[^A-Za-z0-9]", "_", answer_type.__name__)[:64],
            "strict": True,
            "schema": schema,
        }
        shape = {"response_format": {"type": "json_schema", "json_schema": named}}
    else:
        prompt += f"\n\nAnswer with one JSON object that follows this JSON Schema:\n{json.dumps(schema)}"
        if model.response_format == "json_object":
            shape = {"response_format": {"type": "json_object"}}
    body = {"model": model.name, "messages": [{"role": "user", "content": prompt}], **shape, **model.params}
    return Request(digest(model.base_url, model.api_version, body, question.repeat), question.stage, model, body)


@lru_cache(maxsize=128)
def strict_schema(answer_type: type[BaseModel]) -> dict[str, Any]:
    """Within what OpenAI's strict mode takes. The client's own converter keeps defaults, and is slow to import."""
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
