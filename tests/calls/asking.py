"""Asking a list of prompts through `Calls`, as a stage would."""

from dataclasses import dataclass
from functools import partial

from pydantic import BaseModel

from mcr.models.models import resolve_model
from mcr.models.questions import CallError, Question
from mcr.models.session import Calls
from mcr.models.spend import Spend
from mcr.settings import Settings
from tests.model_server import completion, prompt_of

DOLLAR_A_TOKEN = {"m": {"input": 0, "output": 1e6}}


class Echo(BaseModel):
    text: str


def echo(body):
    return {"text": prompt_of(body)}


def writing(tokens):
    """A model that writes this many tokens, or `tokens(prompt)`, unless the request's limit cuts it off."""

    def reply(body):
        wanted = tokens(prompt_of(body)) if callable(tokens) else tokens
        written = min(wanted, body.get("max_tokens") or body.get("max_completion_tokens") or wanted)
        usage = {"prompt_tokens": 1, "completion_tokens": written}
        return completion('{"text": ""}', "stop" if written == wanted else "length", usage)

    return reply


async def ask(model, options, prompt, caller):
    try:
        return prompt, (await caller.ask(model, Question("ask", prompt, Echo, **options))).value.text
    except CallError as error:
        return prompt, error


async def ask_twice(model, options, prompt, caller):
    """The second question needs the first answer."""
    _, first = await ask(model, options, prompt, caller)
    return prompt, first if isinstance(first, CallError) else (await ask(model, options, f"{first}!", caller))[1]


@dataclass
class AskedRun:
    results: list
    spend: Spend

    @property
    def answers(self):
        return dict(self.results)

    @property
    def errors(self):
        return {prompt: result for prompt, result in self.results if isinstance(result, CallError)}


def run(prompts, model="m", question=None, job=ask, opener=Calls, provider="openai", **given):
    settings = Settings(tokenizer=given.pop("tokenizer", "bytes"), **given)
    job = partial(job, resolve_model(settings, "judge", f"{provider}/{model}"), question or {})
    with opener(settings) as calls:
        return AskedRun(list(calls.map(job, prompts, label="ask")), calls.spend())


def numbered(count):
    return [f"p{number}" for number in range(count)]
