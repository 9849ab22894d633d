"""Prefect's server as a thread of `mcr serve`, so that it can never outlive the command and keep its port."""

import logging
import os
import socket
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from mcr.errors import McrError
from mcr.flows.server.access import ServerAccess

LOOPBACK = "127.0.0.1"


def server_variables(access: ServerAccess) -> dict[str, str]:
    """Prefect reads its settings on import, so these must be in the environment before then."""
    return access.variables | {
        "PREFECT_SERVER_API_AUTH_STRING": access.password,
        "PREFECT_SERVER_CORS_ALLOWED_ORIGINS": access.url,
        "PREFECT_UI_API_URL": "/api",
    }


def listen(port: int) -> socket.socket:
    try:
        return socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise McrError(f"cannot listen on port {port} ({error.strerror}); choose another with --port") from None


def check_database(path: Path) -> None:
    """Prefect would go on trying a database that it cannot use, and never say which file is at fault."""
    path.parent.mkdir(parents=True, exist_ok=True)
    files = [file for file in (path.parent, path, Path(f"{path}-wal"), Path(f"{path}-shm")) if file.exists()]
    for file in files:
        if not os.access(file, os.R_OK | os.W_OK):
            raise McrError(f"{file} cannot be written; make it writable for this user")
    try:
        with closing(sqlite3.connect(path)) as database:
            [fault] = database.execute("PRAGMA quick_check(1)").fetchone()
    except sqlite3.DatabaseError as error:
        fault = str(error)
    if fault != "ok":
        raise McrError(
            f"{path} cannot be used ({' '.join(fault.split())}). Delete it, and any {path.name}-wal beside it. "
            "It holds only the history of runs; datasets, reviews and scores are kept elsewhere."
        )


@contextmanager
def hosted(listener: socket.socket, log_file: Path, credential_advice: str) -> Iterator[None]:
    import uvicorn
    from prefect.server.api.server import create_app

    from mcr.flows.server.middleware import guarded, refusing_plainly, retrying_while_busy

    app = guarded(refusing_plainly(retrying_while_busy(create_app(final=True)), credential_advice))
    log_file.parent.mkdir(parents=True, exist_ok=True)
    to_file = logging.FileHandler(log_file, "w", encoding="utf-8")
    to_file.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(name)s: %(message)s"))
    for logger in map(logging.getLogger, ("prefect.server", "uvicorn", "docket")):
        logger.handlers, logger.propagate = [to_file], False
    config = uvicorn.Config(
        app, log_config=None, access_log=False, proxy_headers=False, lifespan="on", timeout_graceful_shutdown=2
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=[[listener]], name="prefect-server", daemon=True)
    thread.start()
    try:
        while not server.started:
            if not thread.is_alive():
                raise McrError(f"Prefect's server did not start; see {log_file}")
            time.sleep(0.05)
        yield
    finally:
        server.should_exit = True
        thread.join(timeout=15)
