"""The worker's HTTP side: the page, `/metrics`, `/healthz` and `/readyz`."""

import logging
import os
from collections.abc import Sequence

from aiohttp import web
from mode import Service

from streamdet.errors import UserError
from streamdet.page.history import History
from streamdet.page.routes import add_routes
from streamdet.service.kafka.member import Role
from streamdet.service.metrics import CONTENT_TYPE
from streamdet.service.worker import Worker

log = logging.getLogger(__name__)


class WebServer(Service):
    def __init__(self, worker: Worker, roles: Sequence[Role], history: History) -> None:
        super().__init__()
        self._worker, self._roles = worker, roles
        history.trouble = lambda: "" if all(role.ready for role in roles) else "Waiting for Kafka"
        app = web.Application()
        add_routes(app, history)
        app.router.add_get("/metrics", self._metrics)
        app.router.add_get("/healthz", self._health)
        app.router.add_get("/readyz", self._readiness)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)

    async def on_start(self) -> None:
        http = self._worker.config.http
        await self._runner.setup()
        try:
            await web.TCPSite(self._runner, *http.address).start()
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
            raise UserError(f"cannot listen on {http.listen}: {cause}; give each worker its own --listen") from None
        host, port = http.listen.rpartition(":")[0], self._runner.addresses[0][1]
        log.info("the page and metrics are at http://%s:%d/", host, port)

    async def on_stop(self) -> None:
        await self._runner.cleanup()

    async def _metrics(self, _: web.Request) -> web.Response:
        self._worker.metrics.set_healthy(not self._worker.watchdog.complaints(self._roles))
        return web.Response(body=self._worker.metrics.render(), headers={"Content-Type": CONTENT_TYPE})

    async def _health(self, _: web.Request) -> web.Response:
        return _verdict(self._worker.watchdog.complaints(self._roles))

    async def _readiness(self, _: web.Request) -> web.Response:
        return _verdict([f"{role.title}: waiting for Kafka" for role in self._roles if not role.ready])


def _verdict(complaints: list[str]) -> web.Response:
    return web.Response(status=503 if complaints else 200, text="\n".join(complaints or ["ok"]) + "\n")
