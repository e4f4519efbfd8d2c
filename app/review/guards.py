"""Who may talk to the server: its own page, on this machine."""

from urllib.parse import urlsplit

from flask import Response, abort, request

LOOPBACK = "127.0.0.1"
_OWN_HOSTS = (LOOPBACK, "localhost")  # on any port, since a tunnel may change it
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; base-uri 'none'; form-action 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def refuse_other_sites() -> None:
    """A site that points its own name at this machine shows in Host, and any other in what the browser adds."""
    if (
        urlsplit(f"//{request.host}").hostname not in _OWN_HOSTS
        or request.headers.get("Origin", f"http://{request.host}") != f"http://{request.host}"
        or request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin")
    ):
        abort(403, "Other sites' pages are refused. Paste the address that toonfit review printed into the browser.")


def confine(response: Response) -> Response:
    response.headers.update(_HEADERS)
    return response
