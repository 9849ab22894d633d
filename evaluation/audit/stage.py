"""`mcr audit`: serve the page until the labeller stops it."""

import getpass
import logging
import secrets
import socket
from pathlib import Path
from tempfile import TemporaryDirectory

from aiohttp import web

from mcr.datasets.versions import open_dataset
from mcr.errors import McrError
from mcr.evaluation.audit.desk import Desk
from mcr.evaluation.audit.server import audit_app
from mcr.evaluation.audit.standing import AuditSummary, audit_standing
from mcr.settings import Settings

log = logging.getLogger(__name__)


def serve_audit(settings: Settings, port: int = 0) -> AuditSummary:
    dataset = open_dataset(settings.workspace, settings.dataset)
    labeller, token = settings.labeller or getpass.getuser().lower(), secrets.token_urlsafe(24)
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise McrError(f"cannot listen on port {port} ({error.strerror}); leave --port out for a free one") from None
    with listener, TemporaryDirectory(prefix="mcr-audit-") as scratch:
        app = audit_app(Desk(settings, dataset, labeller, Path(scratch)), token)
        # The token goes in the fragment, which a browser sends to no server.
        address = f"http://127.0.0.1:{listener.getsockname()[1]}/#{token}"
        notice = (
            f"Auditing {dataset.label} as {labeller}. Each decision is stored at once; Ctrl-C ends.\n\n  {address}\n"
        )
        web.run_app(app, sock=listener, print=lambda _: log.info(notice), access_log=None, shutdown_timeout=1)
    return audit_standing(settings.workspace, dataset.name)
