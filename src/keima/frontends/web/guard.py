"""Middleware that refuses requests from other sites, and requests that are too large."""

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MOST_BYTES = 4 << 20

_OWN_NAMES = ("127.0.0.1", "localhost")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; form-action 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


class Guard:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        refusal = _refusal(Headers(scope=scope), scope["path"]) if scope["type"] == "http" else None
        app = JSONResponse({"error": refusal[1]}, refusal[0]) if refusal else self._app
        await app(scope, receive, send_with_headers)


def _refusal(headers: Headers, path: str) -> tuple[int, str] | None:
    """Return the status code and message with which to refuse a request, or None to allow it.

    The check of the Host header stops DNS rebinding, where a site points its own name at this
    machine.
    """
    host = headers.get("host", "")
    is_foreign = headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
    if (
        host.partition(":")[0] not in _OWN_NAMES
        or headers.get("origin", f"http://{host}") != f"http://{host}"
        or (is_foreign and path != "/")  # a link may lead to the page
    ):
        return 403, "Only this server's own page may ask it."
    if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > MOST_BYTES:
        return (
            413,
            f"A file or a request can have {MOST_BYTES >> 20} MB, and must state its length.",
        )
    return None
