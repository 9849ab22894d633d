"""What stands in front of Prefect's app. Prefect itself asks for the password, on websockets too."""

import asyncio
import re

from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose
from tenacity import AsyncRetrying, retry_if_result, stop_after_delay, wait_random_exponential

from mcr.flows.server.access import SIGN_IN_PATH
from mcr.programs.loopback import is_local

_HEADERS = [(b"content-security-policy", b"frame-ancestors 'none'"), (b"x-content-type-options", b"nosniff")]
_SECONDS_TO_RETRY = 30
_CHECKS_PARAMETERS = re.compile(r"/ui/schemas/validate$|/deployments/[\w-]+(/create_flow_run)?$")
_JSON_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')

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


def refusing_plainly(app: ASGIApp, advice: str) -> ASGIApp:
    """Prefect refuses a credential by quoting it beside the whole schema rule. This leaves only the rule's advice."""

    def reworded(string: re.Match[str]) -> str:
        is_refusal = "should not be valid under" in string[0] and advice in string[0]
        return f'"{advice}"' if is_refusal else string[0]

    async def refuse(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["method"] == "GET" or not _CHECKS_PARAMETERS.search(scope["path"]):
            return await app(scope, receive, send)
        del MutableHeaders(scope=scope)["accept-encoding"]  # A compressed answer could not be read.
        start, *parts = await _answer(app, scope, await Request(scope, receive).body())
        body = _JSON_STRING.sub(reworded, b"".join(part.get("body", b"") for part in parts).decode()).encode()
        if body:
            MutableHeaders(scope=start)["content-length"] = str(len(body))
        await send(start)
        return await send({"type": "http.response.body", "body": body})

    return refuse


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
