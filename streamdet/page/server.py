"""The live page on a thread of its own, for a command that has no event loop."""

import asyncio
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Thread

from aiohttp import web

from streamdet.page.history import History
from streamdet.page.routes import add_routes


@contextmanager
def serving(history: History, host: str, port: int) -> Iterator[str]:
    """Yields the page's address. Port 0 takes any free one."""
    ipv6 = ":" in host
    listener = socket.create_server((host, port), family=socket.AF_INET6 if ipv6 else socket.AF_INET)
    app = web.Application()
    add_routes(app, history)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    loop = asyncio.new_event_loop()
    thread = Thread(target=loop.run_forever, name="page", daemon=True)
    thread.start()
    try:
        asyncio.run_coroutine_threadsafe(runner.setup(), loop).result()
        asyncio.run_coroutine_threadsafe(web.SockSite(runner, listener).start(), loop).result()
        shown = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        yield f"http://{f'[{shown}]' if ipv6 else shown}:{listener.getsockname()[1]}/"
    finally:
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
