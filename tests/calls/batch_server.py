"""The model server, with OpenAI's Files and Batch APIs."""

import json

from aiohttp import web

from tests.model_server import ModelServer, Raw, error

EXPIRED = error(0, code="batch_expired")  # as a reply: the batch ends before it reaches this request


class BatchServer(ModelServer):
    models = ({"id": "m", "shutdown_date": None}, {"id": "gpt-6-luna"}, {"id": "old", "shutdown_date": "2026-02-01"})

    def __init__(self, reply):
        super().__init__(reply)
        self.files, self.batches = {}, {}
        self.ending = "completed"  # the status that a batch takes when it is next looked at
        self.faults = []  # statuses to answer with, each after a batch was in fact created
        self.on_poll = None
        self.cut_once = set()  # the handlers whose next body ends early
        self.listing = None  # a `Raw`, in place of the list of batches

    def routes(self):
        routes = [
            web.post("/v1/files", self._upload),
            web.get("/v1/files/{id}/content", self._content),
            web.post("/v1/batches", self._create),
            web.get("/v1/batches", self._list),
            web.get("/v1/batches/{id}", self._retrieve),
        ]
        return [*super().routes(), *(web.route(each.method, each.path, self._cutting(each.handler)) for each in routes)]

    def _cutting(self, handler):
        async def handle(request):
            response = await handler(request)
            if handler.__name__ in self.cut_once:
                self.cut_once.remove(handler.__name__)
                return web.Response(body=response.body[:9])
            return response

        return handle

    @property
    def sizes(self):
        return [len(self.files[batch["input_file_id"]].splitlines()) for batch in self.batches.values()]

    def _store(self, content):
        self.files[name := f"file-{len(self.files)}"] = content
        return name

    async def _upload(self, request):
        form = await request.post()
        assert form["purpose"] == "batch"
        with form["file"].file as file:
            return web.json_response({"id": self._store(file.read()), "object": "file", "created_at": 1})

    async def _content(self, request):
        return web.Response(body=self.files[request.match_info["id"]])

    async def _create(self, request):
        name = f"batch_{len(self.batches)}"
        self.batches[name] = await request.json() | {"id": name, "status": "validating", "created_at": 1}
        if self.faults:
            return web.json_response(error(0).body, status=self.faults.pop(0))
        return web.json_response(self.batches[name])

    async def _list(self, _):
        listing = self.listing or Raw({"object": "list", "data": list(self.batches.values())[::-1], "has_more": False})
        return web.json_response(listing.body, status=listing.status)

    async def _retrieve(self, request):
        batch = self.batches[request.match_info["id"]]
        if self.on_poll and (status := self.on_poll()):
            return web.json_response(error(0).body, status=status)
        if batch["status"] == "validating":
            batch["status"] = "in_progress"
        elif batch["status"] == "in_progress":
            batch["status"] = self.ending
            if self.ending == "failed":
                batch["errors"] = {"data": [{"code": "token_limit_exceeded", "message": "Enqueued limit reached"}]}
            elif self.ending == "completed":
                await self._work(batch)
        return web.json_response(batch)

    async def _work(self, batch):
        rows = {"output_file_id": [], "error_file_id": []}
        for request in map(json.loads, self.files[batch["input_file_id"]].splitlines()[::-1]):
            assert (request["method"], request["url"]) == ("POST", batch["endpoint"])
            row = {"id": "batch_req", "custom_id": request["custom_id"], "response": None, "error": None}
            answer = await self.answer(request["body"])
            if answer.status == 0:
                batch["status"], row["error"] = "expired", answer.body["error"]
            else:
                row["response"] = {"status_code": answer.status, "request_id": "req", "body": answer.body}
            rows["output_file_id" if answer.status == 200 else "error_file_id"].append(json.dumps(row) + "\n")
        batch |= {name: self._store("".join(lines).encode()) for name, lines in rows.items() if lines}
