"""The page's server. It answers one browser on this machine, and no other site in that browser."""

import getpass
import hmac
import logging
import secrets
import socket
import sqlite3
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import ValidationError
from pydantic_core import to_json

from mcr.datasets.versions import open_dataset
from mcr.errors import McrError
from mcr.evaluation.audit.actions import AuditAction, NeedsConfirming
from mcr.evaluation.audit.session import AuditPageSettings, AuditSession
from mcr.evaluation.audit.status import AuditSummary, audit_status
from mcr.evaluation.audit.views import code_view, labels_view, session_view, status_view, step_view
from mcr.labels.corrections.edits import EditRefused
from mcr.programs.loopback import is_local
from mcr.records.base import Record
from mcr.storage.backup import Backup
from mcr.storage.files import explain

TOKEN_HEADER = "X-Audit-Token"
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}

log = logging.getLogger(__name__)


class _Turn(Record):
    # This is the pull request and the item's name. None means the item of the last step.
    item: tuple[str, str] | None = None


def serve_audit(settings: AuditPageSettings, port: int = 0) -> AuditSummary:
    """Serves the page until the labeller stops it."""
    dataset = open_dataset(settings.workspace, settings.dataset)
    (backup := Backup(settings.workspace)).restore()
    labeller, token = settings.labeller or _login(), secrets.token_urlsafe(24)
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise McrError(f"cannot listen on port {port} ({error.strerror}); leave --port out for a free one") from None
    with listener, TemporaryDirectory(prefix="mcr-audit-") as scratch:
        session = AuditSession(settings, dataset, labeller, Path(scratch))
        app = audit_app(session, token)
        # The token goes in the fragment, which a browser sends to no server.
        address = f"http://127.0.0.1:{listener.getsockname()[1]}/#{token}"
        notice = f"Auditing {dataset.label} as {labeller}. Each decision is stored at once; Ctrl-C ends.\n\n  {address}"
        web.run_app(app, sock=listener, print=lambda _: log.info(notice), access_log=None, shutdown_timeout=1)
    backup.save()
    return _status(session)


def _status(session: AuditSession, *, publish: bool = False) -> AuditSummary:
    labeller = None if session.settings.settle else session.labeller
    return audit_status(session.settings.workspace, session.dataset.name, publish=publish, labeller=labeller)


def _login() -> str:
    try:
        return getpass.getuser().lower()
    except (KeyError, OSError):  # In a container, the user may have no name.
        raise McrError("this account has no name; give --labeller NAME") from None


def audit_app(session: AuditSession, token: str) -> web.Application:
    def undo(_: web.Request, body: bytes) -> object:
        return step_view(*session.turn(_Turn.model_validate_json(body).item, redo=False))

    def api(answer: Callable[[web.Request, bytes], object]) -> Handler:
        async def handle(request: web.Request) -> web.Response:
            if not hmac.compare_digest(request.headers.get(TOKEN_HEADER, "").encode(errors="replace"), token.encode()):
                return _refusal(403, "open the whole address that the audit printed; it changes with each run")
            return web.json_response(body=to_json(answer(request, await request.read())))

        return handle

    app = web.Application(middlewares=[_guard])
    app.on_response_prepare.append(_add_headers)
    app.add_routes(
        [
            web.get("/api/session", api(lambda *_: session_view(session))),
            web.get("/api/code", api(lambda request, _: code_view(session.pull(request.query.get("pr", ""))))),
            web.get("/api/labels", api(lambda request, _: labels_view(session.pull(request.query.get("pr", ""))))),
            web.get("/api/status", api(lambda *_: status_view(session, _status(session)))),
            web.post(
                "/api/decide", api(lambda _, body: step_view(*session.act(AuditAction.model_validate_json(body))))
            ),
            web.post("/api/undo", api(undo)),
            web.post("/api/redo", api(lambda *_: step_view(*session.turn(None, redo=True)))),
            web.post("/api/publish", api(lambda *_: status_view(session, _status(session, publish=True)))),
            web.get(r"/{name:([a-z]+\.(js|css))?}", _page),
        ]
    )
    return app


async def _page(request: web.Request) -> web.FileResponse:
    """The page's own files hold no data, so they need no token."""
    return web.FileResponse(Path(__file__).with_name("page") / (request.match_info["name"] or "index.html"))


@web.middleware
async def _guard(request: web.Request, handler: Handler) -> web.StreamResponse:
    if not is_local(request.headers):
        return _refusal(403, "only the audit page, on this machine, may ask")
    try:
        return await handler(request)
    except ValidationError as error:
        return _refusal(400, explain(error))
    except EditRefused as error:
        return _refusal(400, str(error), fields=error.fields)
    except NeedsConfirming as error:
        return _refusal(409, str(error), confirm=True)
    except McrError as error:
        return _refusal(400, str(error))
    except (OSError, sqlite3.Error) as error:
        return _refusal(500, f"the workspace could not be written or read: {error}")


async def _add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)


def _refusal(status: int, message: str, **details: object) -> web.Response:
    return web.json_response({"error": message} | details, status=status)
