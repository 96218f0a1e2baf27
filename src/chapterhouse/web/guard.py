"""Who may ask, and what a page may do. Every request passes here first."""

import secrets

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self';"
        " form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-DNS-Prefetch-Control": "off",
    "Cache-Control": "no-store",
}


class Guard:
    """The token opens the reader, and then lives in a cookie.

    A browser sends that cookie from every port of this host. So a write also needs `form_key`, which only our pages
    have.
    """

    def __init__(self, app: ASGIApp, port: int, token: str, form_key: str) -> None:
        self._app = app
        self._hosts = {f"{name}:{port}".removesuffix(":80") for name in ("127.0.0.1", "localhost")}
        self._cookie = f"chapters-{port}"
        self._token = token
        self._form_key = form_key

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        refusal = self._refusal(request)

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
                if not refusal and "token" in request.query_params:
                    headers.append("Set-Cookie", f"{self._cookie}={self._token}; Path=/; HttpOnly; SameSite=Strict")
            await send(message)

        await (PlainTextResponse(refusal + "\n", 403) if refusal else self._app)(scope, receive, with_headers)

    def _refusal(self, request: Request) -> str:
        host = request.headers.get("host", "").lower()
        if host not in self._hosts:
            return "This reader answers only at the address that `chapters ui` printed."
        if not _same(request.query_params.get("token") or request.cookies.get(self._cookie, ""), self._token):
            return "This reader needs its token, which is new in each run. Open the address that `chapters ui` printed."
        if request.method not in ("GET", "HEAD"):
            is_ours = request.headers.get("origin", f"http://{host}") == f"http://{host}"
            if not (is_ours and _same(request.query_params.get("key", ""), self._form_key)):
                return "Only the reader's own pages may change anything. Reload the page and try again."
        return ""


def _same(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), secret.encode())
