"""Stand-ins for the APIs of Anthropic and Google, in their wire formats, batches included.

`reply` is given each request in the form of Chat Completions, and its completion is translated back, so that one
function serves all three providers. `sent` holds the bodies as they arrived.
"""

import json
from datetime import UTC, datetime

from aiohttp import web

from tests.model_server import KEY, ModelServer, Raw

MOST_CLAUDE_UNIONS = 16


def nodes(schema):
    yield schema
    inner = [*schema.get("properties", {}).values(), *schema.get("anyOf", ()), *filter(None, [schema.get("items")])]
    for each in inner:
        yield from nodes(each)


def _as_chat(model, prompt, schema, cap):
    shape = {"response_format": {"json_schema": {"schema": schema}}} if schema else {}
    return {"model": model, "messages": [{"content": prompt}], "max_tokens": cap, **shape}


def claude_error(status, kind, message, headers=None):
    return Raw({"type": "error", "error": {"type": kind, "message": message}}, status, headers or {})


def gemini_error(status, kind, message, *details):
    return Raw({"error": {"code": status, "message": message, "status": kind, "details": details}}, status)


class _ProviderServer(ModelServer):
    def __init__(self, reply, **options):
        super().__init__(reply, **options)
        self.sent, self.batches = [], {}
        self.faults = []  # Statuses to answer with, each after a batch was in fact created.
        self.is_polled = True  # While False, a look at a batch fails.

    async def answer(self, body):
        self.sent.append(body)
        if refusal := self.refusal(body):
            return refusal
        answer = await super().answer(self.as_chat(body))
        if isinstance(answer, Raw) and "choices" in answer.body:
            [choice] = answer.body["choices"]
            return Raw(self.as_own(choice["message"]["content"], choice["finish_reason"], answer.body["usage"]))
        return answer

    def created(self, body):
        return web.json_response({}, status=self.faults.pop(0)) if self.faults else web.json_response(body)


class ClaudeServer(_ProviderServer):
    @property
    def env(self):
        return {"ANTHROPIC_BASE_URL": self.url.removesuffix("/v1"), "ANTHROPIC_API_KEY": KEY}

    def routes(self):
        return [
            web.post("/v1/messages", self._chat),
            web.post("/v1/messages/batches", self._create),
            web.get("/v1/messages/batches", self._list),
            web.get("/v1/messages/batches/{id}", self._retrieve),
            web.get("/v1/messages/batches/{id}/results", self._results),
            web.get("/v1/models", self._models),
            web.get("/v1/models/{id}", self._models),
        ]

    def refusal(self, body):
        known = {"model", "max_tokens", "messages", "output_config", "thinking", "system", "metadata"}
        parts = list(nodes(body.get("output_config", {}).get("format", {}).get("schema", {})))
        problems = {
            "Extra inputs are not permitted": body.keys() - known,
            "max_tokens: Field required": not body.get("max_tokens"),
            "Schemas contains too many parameters with union types": sum("anyOf" in part for part in parts)
            > MOST_CLAUDE_UNIONS,
            "output_config.format.schema: unsupported": any(
                p.keys() & {"minimum", "maximum", "maxItems"} for p in parts
            ),
        }
        return next((claude_error(400, "invalid_request_error", why) for why, found in problems.items() if found), None)

    def as_chat(self, body):
        content = body["messages"][0]["content"]
        prompt = content if isinstance(content, str) else "".join(block["text"] for block in content)
        schema = body.get("output_config", {}).get("format", {}).get("schema")
        return _as_chat(body["model"], prompt, schema, body["max_tokens"])

    def as_own(self, text, finish_reason, usage):
        cache = usage.get("prompt_tokens_details", {})
        read, written = cache.get("cached_tokens", 0), cache.get("cache_write_tokens", 0)
        return {
            "id": "msg_1",
            "type": "message",
            "role": "assistant",
            "model": "m-2026",
            "content": [
                {"type": "thinking", "thinking": '{"text": "no"}', "signature": "s"},
                {"type": "text", "text": text},
            ],
            "stop_reason": {"stop": "end_turn", "length": "max_tokens", "content_filter": "refusal"}[finish_reason],
            "usage": {
                "input_tokens": usage["prompt_tokens"] - read - written,
                "cache_read_input_tokens": read,
                "cache_creation_input_tokens": written,
                "output_tokens": usage["completion_tokens"],
                "output_tokens_details": {
                    "thinking_tokens": usage.get("completion_tokens_details", {}).get("reasoning_tokens", 0)
                },
            },
        }

    def _described(self, name, status="in_progress"):
        counts = {"processing": len(self.batches[name]), "succeeded": 0, "errored": 0, "canceled": 0, "expired": 0}
        return {
            "id": name,
            "type": "message_batch",
            "created_at": datetime.now(UTC).isoformat(),
            "processing_status": status,
            "request_counts": counts,
            "results_url": f"{self.url}/messages/batches/{name}/results" if status == "ended" else None,
        }

    async def _create(self, request):
        rows = self.batches[name := f"msgbatch_{len(self.batches)}"] = []
        for each in (await request.json())["requests"]:
            answer = await self.answer(each["params"])
            result = (
                {"type": "succeeded", "message": answer.body}
                if answer.status == 200
                else {"type": "errored", "error": answer.body}
            )
            rows.insert(0, {"custom_id": each["custom_id"], "result": result})
        return self.created(self._described(name))

    async def _list(self, _):
        return web.json_response(
            {"data": [self._described(name) for name in reversed(self.batches)], "has_more": False}
        )

    async def _retrieve(self, request):
        return web.json_response(
            self._described(request.match_info["id"], "ended"), status=200 if self.is_polled else 503
        )

    async def _results(self, request):
        return web.Response(
            body="".join(json.dumps(row) + "\n" for row in self.batches[request.match_info["id"]]).encode()
        )

    async def _models(self, request):
        listed = {
            **{
                name: {"id": name, "type": "model", "lifecycle": "active", "retires_at": None} for name in ("m", "NAME")
            },
            "old": {"id": "old", "type": "model", "lifecycle": "retired", "retires_at": "2026-02-01T00:00:00Z"},
        }
        if "id" not in request.match_info:
            return web.json_response({"data": list(listed.values()), "has_more": False})
        found = listed.get(request.match_info["id"])
        return web.json_response(
            found or claude_error(404, "not_found_error", "model").body, status=200 if found else 404
        )


class GeminiServer(_ProviderServer):
    @property
    def env(self):
        return {"GOOGLE_GEMINI_BASE_URL": self.url.removesuffix("/v1"), "GEMINI_API_KEY": KEY}

    def routes(self):
        return [
            web.post("/v1beta/models/{model}:generateContent", self._chat),
            web.post("/v1beta/models/{model}:batchGenerateContent", self._create),
            web.get("/v1beta/batches", self._list),
            web.get("/v1beta/batches/{id}", self._retrieve),
            web.get("/v1beta/models", self._models),
        ]

    def refusal(self, body):
        known = {"type", "description", "enum", "items", "minItems", "maxItems", "minimum", "maximum", "anyOf"}
        known |= {"properties", "additionalProperties", "required"}
        for part in nodes(body["generationConfig"].get("responseJsonSchema", {})):
            if part.keys() - known or any(type(value) not in (str, int, float) for value in part.get("enum", ())):
                return gemini_error(400, "INVALID_ARGUMENT", "response_json_schema is not supported")
        return None

    def as_chat(self, body):
        config, prompt = body["generationConfig"], body["contents"][0]["parts"][0]["text"]
        return _as_chat("m", prompt, config.get("responseJsonSchema"), config.get("maxOutputTokens"))

    def as_own(self, text, finish_reason, usage):
        thoughts = usage.get("completion_tokens_details", {}).get("reasoning_tokens", 0)
        content = {"role": "model", "parts": [{"text": '{"text": "no"}', "thought": True}, {"text": text}]}
        reason = {"stop": "STOP", "length": "MAX_TOKENS", "content_filter": "SAFETY"}[finish_reason]
        counts = {
            "promptTokenCount": usage["prompt_tokens"],
            "cachedContentTokenCount": usage.get("prompt_tokens_details", {}).get("cached_tokens", 0),
            "candidatesTokenCount": usage["completion_tokens"] - thoughts,
            "thoughtsTokenCount": thoughts,
        }
        return {
            "candidates": [{"content": content, "finishReason": reason}],
            "usageMetadata": counts,
            "modelVersion": "m-2026",
        }

    async def _create(self, request):
        batch, rows = (await request.json())["batch"], []
        for each in batch["inputConfig"]["requests"]["requests"]:
            answer = await self.answer(each["request"])
            outcome = (
                {"response": answer.body}
                if answer.status == 200
                else {"error": {"code": 13, "message": "Internal error"}}
            )
            rows.append(outcome | {"metadata": each["metadata"]})
        name = f"batches/b{len(self.batches)}"
        output = {"inlinedResponses": {"inlinedResponses": rows}}
        self.batches[name] = {
            "name": name,
            "metadata": {"displayName": batch["displayName"], "state": "BATCH_STATE_SUCCEEDED", "output": output},
        }
        return self.created({"name": name, "metadata": {"state": "BATCH_STATE_PENDING"}})

    async def _list(self, _):
        return web.json_response({"operations": list(self.batches.values())})

    async def _retrieve(self, request):
        return web.json_response(
            self.batches[f"batches/{request.match_info['id']}"], status=200 if self.is_polled else 503
        )

    async def _models(self, _):
        return web.json_response({"models": [{"name": "models/m"}, {"name": "models/NAME"}]})
