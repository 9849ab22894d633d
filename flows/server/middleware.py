"""What stands in front of Prefect's app. Prefect itself asks for the password, on websockets too."""

import asyncio

from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose
from tenacity import AsyncRetrying, retry_if_result, stop_after_delay, wait_random_exponential

from mcr.flows.server.access import SIGN_IN_PATH
from mcr.programs.loopback import is_local

_HEADERS = [(b"content-security-policy", b"frame-ancestors 'none'"), (b"x-content-type-options", b"nosniff")]
_SECONDS_TO_RETRY = 30

# The UI keeps its password in this origin's storage. A cookie would also go to every other port of this machine.
_SIGN_IN_PAGE = """<!doctype html><title>Signing in</title><script>
if (location.hash) localStorage.setItem("prefect-password", btoa(decodeURIComponent(location.hash.slice(1))));
location.replace("/");
</script>"""


def guarded(app: ASGIApp) -> ASGIApp:

    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS]
            await send(message)

        answer = app
        if scope["type"] != "lifespan" and not is_local(Headers(scope=scope)):
            refusal = JSONResponse({"detail": "only the Prefect UI, on this machine, may ask"}, 403)
            answer = refusal if scope["type"] == "http" else WebSocketClose()
        elif scope["type"] == "http" and scope["path"] == SIGN_IN_PATH:
            answer = HTMLResponse(_SIGN_IN_PAGE)
        await answer(scope, receive, send_with_headers)

    return guard


def retrying_while_busy(app: ASGIApp) -> ASGIApp:
    """Prefect rolls back and answers 503 when two writes to SQLite meet. Its UI does not try again."""

    async def retry(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["method"] == "GET":
            return await app(scope, receive, send)
        body = await Request(scope, receive).body()
        attempts = AsyncRetrying(
            retry=retry_if_result(_is_busy),
            wait=wait_random_exponential(0.05, max=1),
            stop=stop_after_delay(_SECONDS_TO_RETRY),
            retry_error_callback=lambda state: state.outcome and state.outcome.result(),
        )
        answer: list[Message] = await attempts(_answer, app, scope, body)
        for message in answer:
            await send(message)
        return None

    return retry


def _is_busy(answer: list[Message]) -> bool:
    return bool(answer) and answer[0]["status"] == 503


async def _answer(app: ASGIApp, scope: Scope, body: bytes) -> list[Message]:
    request, answer = asyncio.Queue[Message](), list[Message]()
    request.put_nowait({"type": "http.request", "body": body})

    async def keep(message: Message) -> None:
        answer.append(message)

    try:
        await app(dict(scope), request.get, keep)
    except Exception:
        if not answer:  # Prefect raises an error again after it has logged and answered it.
            raise
    return answer
