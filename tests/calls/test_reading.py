import json
from contextlib import suppress
from enum import StrEnum
from typing import Literal

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, Field

from mcr.models.providers.chat_format import Completion
from mcr.models.questions import Question, Unusable
from mcr.models.reading import read_answer
from mcr.models.replies import Reply
from mcr.models.requests import strict_schema


class MatchAnswer(BaseModel):
    match: bool = False
    reason: str = ""


def read(content, **question):
    return read_answer(Reply(content=content), Question("judge", "", MatchAnswer, **question)).value


@pytest.mark.parametrize(
    "content",
    [
        '<think>maybe {"match": true}</think>{"match": false}',
        'maybe {"match": true}</think>\n{"match": false}',
        '{"match": true} On second thought: {"match": false}',
        'Here is `if (x) { y(); }`:\n```json\n{"match": false}\n```\nIt returns int[].',
        '{"match": false}<think>or {"match": true}',
        '{"match": false, "reason": "two\nlines and half a pair \\ud83d"}',
    ],
)
def test_case_12_the_last_object_outside_a_thought_counts(content):
    assert read(content).model_dump(exclude_unset=True)["match"] is False


@given(st.lists(st.sampled_from(["<think>", "</think>", "```", "{", '"', '{"match": false}', "\n", "é"])).map("".join))
def test_case_12_a_string_stays_intact(reason):
    answer = json.dumps({"match": True, "reason": reason})
    for content in (answer, f"<think>{{</think>```json\n{answer}\n```"):
        assert read(content) == MatchAnswer(match=True, reason=reason)


@pytest.mark.parametrize(
    "content",
    [
        "",
        "GRID: C",
        "{}",
        '{"error": "overloaded"}',
        '{"match": "perhaps"}',
        '<think>maybe {"match": true}',
        'maybe {"match": true}</think>No.',
        '{"match": true} Rather: {"match": fal',
        '{"result": {"match": true}, "reason": "cut o',
        pytest.param('{"a":' * 100_000, id="deep"),
        pytest.param('{"a" ' * 100_000, id="many"),
    ],
)
def test_nonsense_is_never_an_answer_made_of_defaults(content):
    with pytest.raises(Unusable):
        read(content)


class Notes(BaseModel):
    notes: list[MatchAnswer]


NOTE = '{"notes": [{"reason": "it is"}]}'


def read_notes(content):
    return [note.reason for note in read_answer(Reply(content=content), Question("review", "", Notes)).value.notes]


@pytest.mark.parametrize(
    "content",
    [
        NOTE + " An empty result would be {}.",
        NOTE + ' An empty result would be {"notes": []}.',
        NOTE + '\nThe form was {"notes": [{"reason": "why"}]}, and the config is\n{"debug": true}',
        NOTE + "\nAs in `{a: 1`.",
        '{"notes": [{"reason": "it is",},],}',
        "{'notes': [{'reason': 'it is', 'match': True}]}",
        '{notes: [{reason: "it is" // that\'s all\n}]}',
        '{"notes": [{"match": true "reason": "it is"}]}',
        '[{"reason": "it is"}]',
        '{"Notes": ' + NOTE + "}",
        NOTE + '\nIf there were none:\n```json\n{"notes": []}\n```',
        json.dumps(NOTE),
        json.dumps({"notes": '[{"reason": "it is"}]'}),
    ],
)
def test_the_json_that_fits_is_chosen_and_plain_slips_are_repaired(content):
    assert read_notes(content) == ["it is"]


@pytest.mark.parametrize(
    "content",
    [
        '{"notes": [...]}',
        '{"notes": [{"reason": "a"}, ...]}',
        '{"notes": [{"reason": "a"}}',
        '{"notes": "many"}\nNone would be {"notes": []}.',
        *(("{'notes': [{'reason': 'a}]}'}, {'reason': 'b'},]}")[:end] for end in range(1, 49, 3)),
        *(NOTE[:end] for end in range(len(NOTE) - 4, len(NOTE))),
    ],
)
def test_a_cut_off_or_abridged_answer_is_never_made_whole(content):
    with pytest.raises(Unusable):
        read_notes(content)


PIECES = [
    "<think>",
    "</think>",
    "```",
    "{",
    "}",
    "[",
    "]",
    '"',
    ":",
    ",",
    "\\",
    "\n",
    '"match"',
    "true",
    "1e999",
    "\ud83d",
]


@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_any_text_is_an_answer_that_it_holds_or_unusable(content):
    with suppress(Unusable):
        assert read(content).model_fields_set == {"match"} and '"match"' in content


ANY_JSON = st.recursive(
    st.none() | st.integers() | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["prompt_tokens", "prompt_tokens_details", "cached_tokens"]), inner)
    ),
    max_leaves=4,
)


@given(st.dictionaries(st.sampled_from(["id", "model", "usage"]), ANY_JSON))
def test_odd_or_missing_bookkeeping_loses_no_reply(bookkeeping):
    reply = Completion.model_validate(bookkeeping | {"choices": [{"message": {"content": "kept"}}]}).reply()
    assert (reply.content, reply.metered) == ("kept", False)


def test_a_check_can_refuse_an_answer():
    def check(answer):
        raise ValueError(f"no such reason as {answer.reason}")

    with pytest.raises(Unusable, match="no such reason as x"):
        read('{"reason": "x"}', check=check)


def test_the_schema_is_strict_even_where_the_type_is_lenient():
    class Colour(StrEnum):
        RED = "red"

    class Item(BaseModel):
        title: str = "none"
        default: Colour = Field(Colour.RED, description="Its colour.")
        kind: Literal["item"] = "item"

    class Items(BaseModel):
        items: tuple[Item, ...] = ()
        best: Item | None = None

    schema = strict_schema(Items)
    item = {"title": "t", "default": "red", "kind": "item"}
    accepts = jsonschema.Draft202012Validator(schema).is_valid
    assert accepts({"items": [item], "best": None})
    assert not accepts({"items": [item]})
    assert not accepts({"items": [item | {"more": 1}], "best": None})
    assert not accepts({"items": [], "best": item | {"kind": "other"}})
    colour = schema["properties"]["items"]["items"]["properties"]["default"]
    assert colour == {"type": "string", "description": "Its colour.", "enum": ["red"]}
