"""The live page: `/`, and what it loads from under `/page/`. Every route only reads."""

import gzip
from collections.abc import Callable
from functools import cache
from ipaddress import ip_address

from aiohttp import web
from aiohttp.typedefs import Handler

from streamdet.page.document import CHART_LIBRARY, chart_library, render, to_json
from streamdet.page.history import History

_HEADERS = {"X-Content-Type-Options": "nosniff", "Referrer-Policy": "no-referrer", "Cache-Control": "no-store"}


def add_routes(app: web.Application, history: History) -> None:
    answers: dict[str, Callable[[web.Request], web.Response]] = {
        "/": _page,
        f"/page/{CHART_LIBRARY}": _library,
        "/page/overview": lambda request: _json(history.overview()),
        "/page/stream": lambda request: _json(history.stream(request.query.get("key", ""))),
        "/page/incident": lambda request: _json(history.incident(request.query.get("id", ""))),
    }
    for path, answer in answers.items():
        app.router.add_get(path, _guarded(answer))


def _guarded(answer: Callable[[web.Request], web.Response]) -> Handler:
    async def handle(request: web.Request) -> web.Response:
        if _rebound(request):
            raise web.HTTPForbidden(text="On loopback, open this page as localhost or by its address.\n")
        response = answer(request)
        for name, value in _HEADERS.items():
            response.headers.setdefault(name, value)
        return response

    return handle


def _rebound(request: web.Request) -> bool:
    """Any web site can point its own name at 127.0.0.1, and have the operator's browser read a page served there."""
    local = request.get_extra_info("sockname")
    if not isinstance(local, tuple) or not ip_address(local[0]).is_loopback:
        return False
    try:
        if request.url.host != "localhost":
            ip_address(request.url.host or "")
    except ValueError:
        return True
    return False


def _page(_: web.Request) -> web.Response:
    document = render("detection", None)
    headers = {"Content-Security-Policy": f"{document.policy}; frame-ancestors 'none'"}
    return web.Response(text=document.html, content_type="text/html", headers=headers)


def _library(request: web.Request) -> web.Response:
    headers = {"Cache-Control": "max-age=86400", "Vary": "Accept-Encoding"}
    if "gzip" not in request.headers.get("Accept-Encoding", ""):
        return web.Response(body=chart_library(), content_type="text/javascript", headers=headers)
    headers["Content-Encoding"] = "gzip"
    return web.Response(body=_compressed_library(), content_type="text/javascript", headers=headers)


@cache
def _compressed_library() -> bytes:
    return gzip.compress(chart_library(), compresslevel=1)


def _json(data: object) -> web.Response:
    return web.Response(body=to_json(data), content_type="application/json")
