"""Finding the answer in a reply: the JSON that fits the schema, with plain slips repaired."""

import json
import re
from collections.abc import Collection
from contextlib import suppress
from typing import Any, NamedTuple, get_origin

from pydantic import BaseModel, ValidationError

from mcr.models.questions import A, Answer, Question, Unavailable, Unusable
from mcr.models.replies import BAD_OUTPUT, NOT_THE_MODELS_FAULT, Reply, valid_json
from mcr.storage.files import explain

_LANDMARK = re.compile(
    r"""<think(?:ing)?>|</think(?:ing)?>|\{(?=\s*(?:["'}]|\w+\s*:|//))|^[ \t]*\[(?=\s*[{\]])""", re.MULTILINE
)
_END_OF_THOUGHT = re.compile(r"</think(?:ing)?>")
_SYNTAX = re.compile(r""""(?:[^"\\]|\\.)*+"?|(?<!\w)'(?:[^'\\]|\\.)*+'?|//[^\n]*|/\*.*?\*/|\.\.\.|[…\[\]{}]""", re.S)
_LEADS_TO_EXAMPLE = re.compile(r"\b(if|would|otherwise|example)\b[^.{}\n]*:\s*(```(json)?\s*)?$", re.IGNORECASE)
_MOST_LANDMARKS = 1000
_MOST_REPAIRS = 20
_LONGEST_REPAIR = 100_000
_DECODER = json.JSONDecoder(strict=False)  # Models put raw line breaks in strings.
_UNFINISHED = {
    "length": "the reply was cut off at the limit on output tokens",
    "content_filter": "the reply was withheld by a content filter",
    BAD_OUTPUT: "the server found that the model's output does not fit the schema",
}


class _FoundJson(NamedTuple):
    value: Any
    stands_alone: bool  # It has its lines to itself, and is neither part of a sentence nor an example.


def read_answer(reply: Reply, question: Question[A]) -> Answer[A]:
    if reason := NOT_THE_MODELS_FAULT.get(reply.finish_reason or ""):
        raise Unavailable(reason.format(read=reply.usage.input_tokens))
    try:
        return Answer(_value(reply, question), reply.usage, reply.served_by, reply.from_store)
    except ValidationError as error:
        raise Unusable(f"the reply does not fit the schema ({explain(error)})", reply.usage, reply.served_by) from None
    except ValueError as error:
        raise Unusable(str(error), reply.usage, reply.served_by) from None
    except (TypeError, AttributeError, RecursionError):  # These come from a lenient validator, or from depth.
        raise Unusable("the reply does not fit the schema", reply.usage, reply.served_by) from None


def _value(reply: Reply, question: Question[A]) -> A:
    if reply.refusal:
        raise ValueError(f"the model refused: {reply.refusal[:200]}")
    if reply.finish_reason in _UNFINISHED:
        raise ValueError(_UNFINISHED[reply.finish_reason])
    names = question.answer_type.model_fields.keys()
    content = inner if isinstance(inner := _unquoted(reply.content), str) else reply.content
    if not (found := _json_in(content, names)):
        raise ValueError(f"the reply holds no JSON object: {reply.content[:80]!r}")
    reshaped = [each._replace(value=_reshaped(each.value, question.answer_type)) for each in reversed(found)]
    # Defaults alone would read as a clean "no findings".
    if not (answers := [each for each in reshaped if isinstance(each.value, dict) and each.value.keys() & names]):
        raise ValueError(f"the reply has none of the schema's keys: {reply.content[:80]!r}")
    # An empty answer inside a sentence is an example, unless the reply holds no other.
    answers = [each for each in answers if each.stands_alone or any(v != [] for v in each.value.values())] or answers
    errors = []
    for each in sorted(answers, key=lambda each: (not each.stands_alone, -len(each.value.keys() & names))):
        try:
            value = question.answer_type.model_validate_json(valid_json(each.value))
        except ValidationError as error:
            errors.append(error)
            continue
        if question.check:
            question.check(value)
        return value
    raise errors[0]


def _reshaped(value: Any, answer_type: type[BaseModel]) -> Any:
    """Takes off a wrapper around the answer, and puts a bare list under the schema's only field."""
    fields = answer_type.model_fields
    lists = [name for name, field in fields.items() if get_origin(field.annotation) in (list, tuple)]
    if isinstance(value, dict) and len(value) == 1 and not value.keys() & fields.keys():
        [inner] = value.values()
        return inner if isinstance(inner, dict) and "error" not in value else value
    if isinstance(value, dict):
        return value | {name: _unquoted(value[name]) for name in lists if name in value}
    if isinstance(value, list) and value and len(fields) == 1:
        return {lists[0]: value} if lists else value
    return value


def _unquoted(value: Any) -> Any:
    """The JSON in a string, where a model has encoded it twice. Anything else stays as it is."""
    with suppress(TypeError, ValueError):
        return _DECODER.decode(value)
    return value


def _json_in(text: str, names: Collection[str]) -> list[_FoundJson]:
    """The objects and lists outside `<think>`. An answer that breaks off cancels those before it, which were drafts."""
    found: list[_FoundJson] = []
    position = repairs = 0
    for _ in range(_MOST_LANDMARKS):
        if not (landmark := _LANDMARK.search(text, position)):
            return found
        position = landmark.end()
        if landmark[0].startswith("</"):  # The server's template opened this thought.
            found = []
        elif landmark[0].startswith("<"):
            if not (end := _END_OF_THOUGHT.search(text, position)):
                return found
            position = end.end()
        else:
            start = position - 1
            try:
                value, position = _DECODER.raw_decode(text, start)
            except json.JSONDecodeError as error:
                repairs += 1
                value, length = _repaired(text[start : start + _LONGEST_REPAIR] if repairs <= _MOST_REPAIRS else "")
                position = max(start + length if length else error.pos, position)
            if value is not None:
                before, after = text[text.rfind("\n", 0, start) + 1 : start], text[position:].partition("\n")[0]
                has_own_lines = not re.sub(r"```(json)?|.*</think(ing)?>", "", before[-99:] + after).strip()
                is_example = bool(found and _LEADS_TO_EXAMPLE.search(text, max(start - 200, 0), start))
                found.append(_FoundJson(value, has_own_lines and not is_example))
            elif (first := re.match(r"\W*(\w*)", text[start : start + 200])) and first[1] in (*names, ""):
                found = []
    return []


def _repaired(text: str) -> tuple[Any, int]:
    """The value that `text` starts with, and its length. It is None unless the model closed all that it opened."""
    closers, comments, is_abridged = [], "", False
    for mark in _SYNTAX.finditer(text):
        if mark[0] in ("[", "{"):
            closers.append("]" if mark[0] == "[" else "}")
        elif mark[0] in ("]", "}") and mark[0] != closers.pop():
            break
        is_abridged |= mark[0] in ("...", "…")
        comments += mark[0] if mark[0].startswith("/") else ""
        if not closers:
            import json_repair

            whole = text[: mark.end()]
            value = json_repair.loads(whole, skip_json_loads=True)
            # The library drops what it cannot place, which could lose a finding.
            lost = _letters(whole) - _letters(comments) > _letters(json.dumps(value, ensure_ascii=False))
            return None if is_abridged or lost or not isinstance(value, dict | list) else value, len(whole)
    return None, 0


def _letters(text: str) -> int:
    return sum(map(str.isalpha, re.sub(r"\\u[0-9a-fA-F]{4}", "", text)))
