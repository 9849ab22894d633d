"""Finding the answer in a reply."""

import json
import re
from typing import Any

from pydantic import ValidationError

from mcr.models.questions import A, Answer, Question, Unusable
from mcr.models.replies import TIME_LIMIT, Reply, valid_json
from mcr.storage.files import explain

_LANDMARK = re.compile(r'<think(?:ing)?>|</think(?:ing)?>|\{(?=\s*["}])|^[ \t]*\[(?=\s*[{\]])', re.MULTILINE)
_END_OF_THOUGHT = re.compile(r"</think(?:ing)?>")
_MOST_LANDMARKS = 1000
_DECODER = json.JSONDecoder(strict=False)  # models put raw line breaks in strings
_UNFINISHED = {
    "length": "the reply was cut off at the limit on output tokens",
    "content_filter": "the reply was withheld by a content filter",
    TIME_LIMIT: "the model ran past its time limit",
}


def read_answer(reply: Reply, question: Question[A]) -> Answer[A]:
    try:
        return Answer(_value(reply, question), reply.usage)
    except ValidationError as error:
        raise Unusable(f"the reply does not fit the schema ({explain(error)})", reply.usage) from None
    except ValueError as error:
        raise Unusable(str(error), reply.usage) from None
    except (TypeError, AttributeError, RecursionError):  # from a lenient validator, or from depth
        raise Unusable("the reply does not fit the schema", reply.usage) from None


def _value(reply: Reply, question: Question[A]) -> A:
    if reply.refusal:
        raise ValueError(f"the model refused: {reply.refusal[:200]}")
    if reply.finish_reason in _UNFINISHED:
        raise ValueError(_UNFINISHED[reply.finish_reason])
    found = last_json(reply.content)
    if found is None:
        raise ValueError(f"the reply holds no JSON object: {reply.content[:80]!r}")
    value = question.answer_type.model_validate_json(valid_json(found))
    if not value.model_fields_set:  # defaults alone would read as a clean "no findings"
        raise ValueError(f"the reply has none of the schema's keys: {reply.content[:80]!r}")
    if question.check:
        question.check(value)
    return value


def last_json(text: str) -> Any:
    """The last object or list outside `<think>`, or None if that one is broken. Tags inside a string are text."""
    found, position = None, 0
    for _ in range(_MOST_LANDMARKS):
        if not (landmark := _LANDMARK.search(text, position)):
            return found
        position = landmark.end()
        if landmark[0].startswith("</"):  # the server's template opened this thought
            found = None
        elif landmark[0].startswith("<"):
            if not (end := _END_OF_THOUGHT.search(text, position)):
                return found
            position = end.end()
        else:
            try:
                found, position = _DECODER.raw_decode(text, position - 1)
            except json.JSONDecodeError as error:
                found, position = None, max(error.pos, position)
    return None
