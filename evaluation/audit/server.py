"""The page's server. It is for one browser on this machine, and any other site in that browser is a stranger."""

import hmac
import sqlite3
from collections.abc import Callable
from importlib.resources import files
from pathlib import PurePosixPath

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import ValidationError
from pydantic_core import to_json

from mcr.errors import McrError
from mcr.evaluation.audit.desk import Action, Desk
from mcr.evaluation.audit.standing import audit_standing
from mcr.evaluation.audit.views import code_view, labels_view, sitting_view
from mcr.files import explain

TOKEN_HEADER = "X-Audit-Token"
_HOSTS = ("127.0.0.1", "localhost")
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def audit_app(desk: Desk, token: str) -> web.Application:
    def api(answer: Callable[[web.Request, bytes], object]) -> Handler:
        async def handle(request: web.Request) -> web.Response:
            if not hmac.compare_digest(request.headers.get(TOKEN_HEADER, "").encode(errors="replace"), token.encode()):
                return _refusal(403, "open the whole address that `mcr audit` printed; it changes with each run")
            return _json(answer(request, await request.read()))

        return handle

    app = web.Application(middlewares=[_guard])
    app.on_response_prepare.append(_add_headers)
    app.add_routes(
        [
            web.get("/api/sitting", api(lambda *_: sitting_view(desk))),
            web.get("/api/code", api(lambda request, _: code_view(desk.dossier(request.query.get("pr", ""))))),
            web.get("/api/labels", api(lambda request, _: labels_view(desk.dossier(request.query.get("pr", ""))))),
            web.get("/api/standing", api(lambda *_: audit_standing(desk.workspace, desk.dataset.name))),
            web.post("/api/decide", api(lambda _, body: labels_view(desk.act(Action.model_validate_json(body))))),
            web.post("/api/publish", api(lambda *_: audit_standing(desk.workspace, desk.dataset.name, publish=True))),
            *_page_routes(),
        ]
    )
    return app


def _page_routes() -> list[web.RouteDef]:
    """The page's own files hold no data, so they need no token."""

    def route(name: str, content: bytes) -> web.RouteDef:
        async def handle(_: web.Request) -> web.Response:
            return web.Response(body=content, content_type=_TYPES[PurePosixPath(name).suffix], charset="utf-8")

        return web.get("/" + name.removesuffix("index.html"), handle)

    page = files("mcr.evaluation.audit.page").iterdir()
    return [route(file.name, file.read_bytes()) for file in page if file.name.endswith(tuple(_TYPES))]


@web.middleware
async def _guard(request: web.Request, handler: Handler) -> web.StreamResponse:
    """A site that points its own name at loopback fails on Host. Any port will do, for the sake of `ssh -L`."""
    host = request.headers.get("Host", "")
    if host.rsplit(":", 1)[0] not in _HOSTS or request.headers.get("Origin") not in (None, f"http://{host}"):
        return _refusal(403, "only the audit page, on this machine, may ask")
    try:
        return await handler(request)
    except ValidationError as error:
        return _refusal(400, explain(error))
    except McrError as error:
        return _refusal(400, str(error))
    except (OSError, sqlite3.Error) as error:
        return _refusal(500, f"the workspace could not be written or read: {error}")


async def _add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)


def _json(value: object, status: int = 200) -> web.Response:
    return web.Response(body=to_json(value), status=status, content_type="application/json")


def _refusal(status: int, message: str) -> web.Response:
    return _json({"error": message}, status)
