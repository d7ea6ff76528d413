"""Keep the app to its own pages on this computer."""

import re

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost)(:\d{1,5})?", re.IGNORECASE)

# Charts use Vega's expression interpreter, so no page needs `eval`.
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; style-src-attr 'unsafe-inline'; img-src 'self' data:; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
HEADERS = {
    "content-security-policy": POLICY,
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
}


def refusal(headers: Headers) -> str | None:
    """Say why a request is not one of the app's own, or give None if it is."""
    host = headers.get("host", "")
    if not LOOPBACK.fullmatch(host):
        return "ogive answers only at 127.0.0.1 or localhost. Open the address that it printed."
    foreign_origin = headers.get("origin", f"http://{host}").lower() != f"http://{host}".lower()
    # Another site may link to a page, but not load one behind the user's back.
    foreign_site = headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
    if foreign_origin or (foreign_site and headers.get("sec-fetch-dest") != "document"):
        return "ogive answers only its own pages."
    return None


class Guard:
    """Refuse requests for a foreign host or from a foreign origin, and confine what pages may load."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)

        async def send_confined(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        reason = refusal(Headers(scope=scope))
        answer = PlainTextResponse(reason, status_code=403) if reason else self.app
        return await answer(scope, receive, send_confined)
