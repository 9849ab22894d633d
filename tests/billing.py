"""Stand-ins that answer each review, and bill its input by a provider's documented cache rules.

A token is four bytes unless `token_bytes` says otherwise. The schema is billed, and cached, as the start of the prompt.
What a request caches can be read only once that request is answered, and lapses if it is not used.
"""

import asyncio
import json
import time
from collections import Counter
from os.path import commonprefix

from aiohttp import web

from tests.model_server import ModelServer, completion, prompt_of
from tests.provider_servers import ClaudeServer, GeminiServer

READ_PRICE, WRITE_PRICE = 0.1, 1.25  # of the plain input price
FINDING = {
    "defect_id": "DEFECT-1",
    "title": "A value is used before it is checked",
    "description": "The new branch reads the value before the check for None, so an empty input raises an error.",
    "state_transition": {"previous_state": "NotPresent", "current_state": "New", "transition_reason": "First seen."},
    "location": {"file": "a.py", "lines": "1"},
}


class _Billing:
    least_tokens, lifetime, token_bytes = 1024, 300, 4

    def __init__(self, reply=lambda _: {"defects": [FINDING] * 3}, latency=0.0, record=True):
        super().__init__(self._reply, record=record)
        self._content, self._seconds = reply, latency
        self.tokens, self.answered_at = Counter(), []
        self._cache, self._unread = {}, {}

    @property
    def cost(self):
        """In plain input tokens."""
        read, written = self.tokens["read"], self.tokens["written"]
        return self.tokens["input"] - read - written + READ_PRICE * read + WRITE_PRICE * written

    @property
    def unread_tokens(self):
        """Those that were paid to be cached, and that no request read."""
        return sum(self._unread.values())

    async def _models(self, _):
        return web.Response(status=404)  # With no list of models, any name is taken.

    def count_tokens(self, text):
        return int(len(text.encode()) / self.token_bytes)

    async def _reply(self, body):
        schema = json.dumps(body.get("response_format", ""))
        total = self.count_tokens(schema + prompt_of(body))
        self._cache = {key: used for key, used in self._cache.items() if used > time.monotonic() - self.lifetime}
        read, written, entries = self.use_cache(schema, body)
        self.tokens.update(input=total, read=read, written=written)
        await asyncio.sleep(self._seconds)
        self.answered_at.append(time.monotonic())
        self._cache |= dict.fromkeys(entries, time.monotonic())
        details = {"cached_tokens": read, "cache_write_tokens": written}
        usage = {"prompt_tokens": total, "completion_tokens": 200, "prompt_tokens_details": details}
        return completion(json.dumps(self._content(body)), usage=usage)

    def at_breakpoints(self, schema, blocks, mark, route=None):
        """An entry is found only at a breakpoint, and only if the blocks before it are the same."""
        assert sum(mark in block for block in blocks) <= 4
        texts = [schema, *(block["text"] for block in blocks)]
        prefixes = [texts[: at + 2] for at, block in enumerate(blocks) if mark in block]
        sizes = {hash((route, *prefix)): self.count_tokens("".join(prefix)) for prefix in prefixes}
        sizes = {entry: size for entry, size in sizes.items() if size >= self.least_tokens}
        found = [entry for entry in sizes if entry in self._cache]
        read = sizes[found[-1]] if found else 0
        written = max(sizes.values(), default=0) - read
        for entry in found:
            self._unread.pop(entry, None)
        if written:
            self._unread[list(sizes)[-1]] = written
        return read, written, sizes

    def by_itself(self, schema, body, step=1):
        """The longest start that it shares with a recent prompt is read, and nothing is charged for writing."""
        text = schema + prompt_of(body)
        start = text[: int(self.least_tokens * self.token_bytes * 0.9)]
        alike = (earlier for earlier in self._cache if earlier.startswith(start))
        shared = (commonprefix([text, earlier]) for earlier in alike)  # noqa: RUF071
        read = max(map(self.count_tokens, shared), default=0) // step * step
        return read * (read >= self.least_tokens), 0, [text]


def _blocks(body):
    content = body["messages"][0]["content"]
    return [{"text": content}] if isinstance(content, str) else content


class BillingOpenAI(_Billing, ModelServer):
    """From GPT-5.6 on. Unless the mode is explicit, the end of the prompt is a breakpoint too."""

    model, lifetime = "openai/gpt-6-luna", 1800

    def use_cache(self, schema, body):
        *blocks, last = _blocks(body)
        if body.get("prompt_cache_options", {}).get("mode") != "explicit":
            last = last | {"prompt_cache_breakpoint": {}}
        return self.at_breakpoints(schema, [*blocks, last], "prompt_cache_breakpoint", body.get("prompt_cache_key"))


class BillingOlderOpenAI(_Billing, ModelServer):
    model = "openai/gpt-5.4"

    def use_cache(self, schema, body):
        return self.by_itself(schema, body, step=128)


class BillingClaude(_Billing, ClaudeServer):
    model = "anthropic/claude-sonnet-5"

    def as_chat(self, body):
        return super().as_chat(body) | {"messages": body["messages"]}

    def use_cache(self, schema, body):
        return self.at_breakpoints(schema, _blocks(body), "cache_control")


class BillingHaiku(BillingClaude):
    model, least_tokens = "anthropic/claude-haiku-4-5", 4096


class BillingGemini(_Billing, GeminiServer):
    """Google does not promise a hit. Here every prefix that may be cached is."""

    model, least_tokens = "google/gemini-3.8-flash", 4096

    def use_cache(self, schema, body):
        return self.by_itself(schema, body)


BILLING_SERVERS = (BillingOpenAI, BillingOlderOpenAI, BillingClaude, BillingHaiku, BillingGemini)
