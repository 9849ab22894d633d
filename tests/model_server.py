"""An OpenAI-compatible server on loopback."""

import asyncio
import inspect
import json
import threading
import time
from dataclasses import dataclass, field

from aiohttp import web

KEY = "sk-test-0123456789abcdefghij"
RESET = object()  # as a reply: drop the connection
STALL = object()  # never answer
CUT = object()  # send half of the body


@dataclass
class Raw:
    """As a reply: a whole HTTP response, in place of the content."""

    body: dict | str
    status: int = 200
    headers: dict = field(default_factory=dict)


def error(status, message="something went wrong", headers=None, **fields):
    return Raw(
        {"error": {"message": message, "type": "error", "param": None, "code": None} | fields}, status, headers or {}
    )


def completion(content, finish_reason="stop", usage=None, refusal=None):
    """As a reply: content with a chosen finish reason or usage."""
    message = {"role": "assistant", "content": content, "refusal": refusal}
    choice = {"index": 0, "message": message, "finish_reason": finish_reason}
    usage = {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120} if usage is None else usage
    return Raw(
        {"id": "c", "object": "chat.completion", "created": 0, "model": "m", "choices": [choice], "usage": usage}
    )


def prompt_of(body):
    content = body["messages"][-1]["content"]
    return content if isinstance(content, str) else "".join(block["text"] for block in content)


class ModelServer:
    """`reply(request_body)`, plain or async, gives the content (text or JSON), a `Raw`, RESET, STALL or CUT."""

    models = ()  # The entries of its list of models. Without any, it has no list.

    def __init__(self, reply, latency=0.0, record=True):
        self.reply, self.latency, self._record = reply, latency, record
        self.requests, self.arrivals, self.headers, self.paths = [], [], [], []
        self.count = self.in_flight = self.most_in_flight = 0

    @property
    def env(self):
        return {"OPENAI_BASE_URL": self.url, "OPENAI_API_KEY": KEY, "MCR_TOKENIZER": "bytes"}

    @property
    def prompts(self):
        return [prompt_of(body) for body in self.requests]

    def routes(self):
        return [
            web.post("/{prefix:.*}chat/completions", self._chat),
            web.post("/v1/responses", self._chat),
            web.get("/v1/models", self._models),
        ]

    async def _models(self, _):
        return web.json_response({"data": self.models}) if self.models else web.Response(status=404)

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _start(self):
        app = web.Application(client_max_size=2**28)
        app.add_routes(self.routes())
        self._runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.05)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=1024).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}/v1"

    async def answer(self, body):
        self.count += 1
        if self._record:
            self.requests.append(body)
        answer = self.reply(body)
        answer = await answer if inspect.isawaitable(answer) else answer
        if isinstance(answer, Raw) or answer in (RESET, STALL, CUT):
            return answer
        content = answer if isinstance(answer, str) else json.dumps(answer)
        read, written = len(prompt_of(body)) // 4 + 1, len(content) // 4 + 1
        usage = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
        return completion(content, usage=usage)

    async def _chat(self, request):
        body = await request.json()
        if self._record:
            self.arrivals.append(time.monotonic())
            self.headers.append(request.headers)
            self.paths.append(request.path_qs)
        self.in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            answer = await self.answer(body)
            await asyncio.sleep(3600 if answer is STALL else self.latency)
        finally:
            self.in_flight -= 1
        if isinstance(answer, Raw):
            text = answer.body if isinstance(answer.body, str) else json.dumps(answer.body)
            return web.json_response(text=text, status=answer.status, headers=answer.headers)
        if answer is CUT:
            request.transport.write(b'HTTP/1.1 200 OK\r\nContent-Length: 200\r\n\r\n{"choices": [{"mess')
        request.transport.abort()
        return web.Response()
