"""The HTTP side: sign-in, quotas, the request log, and answers that a test scripts."""

import json
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Self
from urllib.parse import parse_qsl, urlsplit

import graphql

from . import rest, schema
from .rest import Response, refusal
from .schema import Json, QueryError
from .world import World

TOKEN = "stand-in-token"
_WINDOWS = {"core": 3600, "graphql": 3600, "search": 60}


@dataclass
class ReceivedRequest:
    path: str
    parameters: dict[str, str]
    headers: dict[str, str]
    payload: Json
    points: int = 0  # for a GraphQL query

    @property
    def kind(self) -> str:
        """A query's operation name, or `compare`, `contributors`, `search` or `app`."""
        named = (word for word in ("compare", "contributors", "search", "app") if word in self.path.split("/"))
        return self.payload.get("operationName") or next(named, "other")


@dataclass
class _Quota:
    used: int = 0
    reset: int = 0


@dataclass
class App:
    """A GitHub App. Its JSON Web Tokens are checked against `public_key`."""

    public_key: str
    installations: list[int] = field(default_factory=lambda: [1])
    token_seconds: int = 3600


class StandIn(World):
    """Serves the saved pull requests under `folder`. `enterprise` puts the API where Enterprise Server has it."""

    def __init__(self, folder: Path | str | None = None, *, enterprise: bool = False) -> None:
        super().__init__()
        schema.github_schema()
        self.requests: list[ReceivedRequest] = []
        self.limits = {"core": 5000, "graphql": 5000, "search": 30}
        self.clock: Callable[[], float] = time.time
        self.intercept: Callable[[ReceivedRequest], Response | None] = lambda request: None
        self.app: App | None = None
        self._tokens = {TOKEN}
        self._quotas = {resource: _Quota() for resource in _WINDOWS}
        self._rest_path, self._graphql_path = ("/api/v3", "/api/graphql") if enterprise else ("", "/graphql")
        self._lock = threading.RLock()
        for path in sorted(Path(folder).glob("*/[0-9]*.json")) if folder else ():
            self.add(json.loads(path.read_bytes()))

    def __enter__(self) -> Self:
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), type("Handler", (_Handler,), {"stand_in": self}))
        self.url = f"http://127.0.0.1:{self._server.server_port}{self._rest_path}"
        self.env = {"GITHUB_API_URL": self.url, "GITHUB_TOKEN": TOKEN}
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def add(self, saved: Json) -> None:
        with self._lock:
            super().add(saved)

    def script(self, kind: str, *responses: Response) -> None:
        """Give these answers to the next requests of that kind."""
        waiting = list(responses)
        self.intercept = lambda request: waiting.pop(0) if waiting and request.kind == kind else None

    def respond(self, request: ReceivedRequest) -> Response:
        with self._lock:
            self.requests.append(request)
            if scripted := self.intercept(request):
                return scripted
            token = request.headers.get("authorization", "").rpartition(" ")[2]
            if request.path.startswith(f"{self._rest_path}/app/"):
                return self._as_app(request, token)
            if token not in self._tokens:
                return refusal(401, "Bad credentials")
            if request.path == self._graphql_path:
                return self._graphql(request)
            if not request.path.startswith(f"{self._rest_path}/"):
                return refusal(404, "Not Found")
            path, accept = request.path.removeprefix(self._rest_path), request.headers.get("accept", "")
            resource = "search" if path.startswith("/search/") else "core"
            if not self._spend(resource, 1):
                return self._with_quota(resource, refusal(403, "API rate limit exceeded for user ID 1."))
            return self._with_quota(resource, rest.answer(self, self.url, path, request.parameters, accept))

    def _graphql(self, request: ReceivedRequest) -> Response:
        document, errors = schema.checked(request.payload["query"])
        if errors:
            return Response(
                200, {"errors": [{"message": it.message, "extensions": {"code": "invalid"}} for it in errors]}
            )
        operation, variables = request.payload.get("operationName"), request.payload.get("variables") or {}
        try:
            request.points = schema.points(document, operation, variables)
            if not self._spend("graphql", request.points):
                raise QueryError("RATE_LIMITED", "API rate limit exceeded for user ID 1.")
        except QueryError as problem:
            return self._with_quota(
                "graphql", Response(200, {"errors": [{"type": problem.kind, "message": str(problem)}]})
            )
        result = graphql.execute_sync(
            schema.github_schema(),
            document,
            self.query_root(),
            variable_values=variables,
            operation_name=operation,
            field_resolver=schema.resolve,
        )
        found = [
            {"type": getattr(error.original_error, "kind", "INTERNAL"), "path": error.path, "message": error.message}
            for error in result.errors or ()
        ]
        return self._with_quota("graphql", Response(200, {"data": result.data} | ({"errors": found} if found else {})))

    def _spend(self, resource: str, cost: int) -> bool:
        quota = self._quotas[resource]
        if self.clock() >= quota.reset:
            quota.used, quota.reset = 0, int(self.clock()) + _WINDOWS[resource]
        allowed = quota.used < self.limits[resource]
        quota.used = min(quota.used + cost, self.limits[resource])
        return allowed

    def _with_quota(self, resource: str, response: Response) -> Response:
        quota, limit = self._quotas[resource], self.limits[resource]
        figures = {"limit": limit, "remaining": limit - quota.used, **vars(quota), "resource": resource}
        response.headers |= {f"x-ratelimit-{name}": str(value) for name, value in figures.items()}
        return response

    def _as_app(self, request: ReceivedRequest, web_token: str) -> Response:
        import jwt

        try:
            jwt.decode(web_token, self.app.public_key if self.app else "", ["RS256"], options={"verify_iat": False})
        except jwt.PyJWTError:
            return refusal(401, "A JSON web token could not be decoded")
        assert self.app
        if request.path.endswith("/installations"):
            return Response(200, [{"id": each} for each in self.app.installations])
        if int(request.path.split("/")[-2]) not in self.app.installations:
            return refusal(404, "Not Found")
        self._tokens.add(token := f"installation-token-{len(self._tokens)}")
        expiry = datetime.fromtimestamp(time.time() + self.app.token_seconds, UTC)
        return Response(201, {"token": token, "expires_at": f"{expiry:%Y-%m-%dT%H:%M:%SZ}"})


class _Handler(BaseHTTPRequestHandler):
    stand_in: StandIn
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        url, content = urlsplit(self.path), self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = ReceivedRequest(url.path, dict(parse_qsl(url.query)), headers, json.loads(content or b"{}") or {})
        response = self.stand_in.respond(request)
        body = response.body
        if not isinstance(body, bytes):  # a lone surrogate stands for a byte that is not UTF-8
            body = json.dumps(body, ensure_ascii=False).encode(errors="surrogateescape")
        self.send_response_only(response.status)
        usual = {
            "content-type": "application/json; charset=utf-8",
            "date": formatdate(self.stand_in.clock(), usegmt=True),
        }
        for name, value in (usual | response.headers | {"content-length": str(len(body))}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET

    def log_message(self, format: str, *args: Any) -> None:
        pass
