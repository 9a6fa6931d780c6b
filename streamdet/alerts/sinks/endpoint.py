"""One HTTP address that takes JSON. Its URL and headers may be secret, so no message repeats them."""

import logging
import os
import ssl
from typing import Literal
from urllib.parse import urlsplit

import aiohttp

from streamdet.config.secret_files import read_secret
from streamdet.config.sinks import EndpointConfig
from streamdet.errors import UserError
from streamdet.times import SECOND

Outcome = Literal["accepted", "rejected", "failed"]

_BAD_CONTENT = (400, 413, 422)  # the same body would never pass; any other status may be cured

log = logging.getLogger(__name__)


class Endpoint:
    def __init__(self, name: str, url: str, config: EndpointConfig) -> None:
        self._name = name
        self._url = url
        self._timeout = aiohttp.ClientTimeout(total=config.timeout / SECOND)
        self._headers = {"Content-Type": "application/json", "User-Agent": "streamdet"}
        if authorization := read_secret(config.authorization, config.authorization_file):
            if not (authorization.isascii() and authorization.isprintable()):
                raise UserError(f"{name}: the authorization must be one line of ASCII, such as `Bearer TOKEN`")
            if "@" in urlsplit(url).netloc:
                raise UserError(f"{name}: give a password in the URL or an authorization, not both")
            self._headers["Authorization"] = authorization
        try:
            self._tls = ssl.create_default_context(cafile=config.ca_file)
        except OSError as error:
            raise UserError(f"{config.ca_file}: cannot load certificates: {error.strerror}") from None
        self._problem: str | None = None

    async def post(self, body: bytes) -> Outcome:
        try:
            # Requests are rare, so each has its own connection. A redirect is not followed: it would drop the body.
            async with aiohttp.request(
                "POST",
                self._url,
                data=body,
                headers=self._headers,
                timeout=self._timeout,
                allow_redirects=False,
                ssl=self._tls,
            ) as response:
                status = response.status
        except (aiohttp.ClientError, OSError, ValueError) as error:
            self._report(f"{_cause(error)}; retrying")
            return "failed"
        if 200 <= status < 300:
            self._report(None)
            return "accepted"
        if status in _BAD_CONTENT:
            self._report(f"HTTP status {status}; the refused alert remains in the alerts topic")
            return "rejected"
        self._report(f"HTTP status {status}; retrying")
        return "failed"

    def _report(self, problem: str | None) -> None:
        """Only changes are logged, so an outage of days is two lines."""
        if problem != self._problem:
            log.warning("%s: %s", self._name, problem or "delivering again")
        self._problem = problem


def _cause(error: Exception) -> str:
    if isinstance(error, TimeoutError):
        return "no answer in time"
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        return "its certificate is not trusted for that name (see `ca_file`)"
    if isinstance(error, aiohttp.ClientConnectorDNSError):
        return "its host name is unknown"
    if isinstance(error, aiohttp.ClientSSLError):
        return "the TLS handshake failed"
    return os.strerror(error.errno) if isinstance(error, OSError) and error.errno else type(error).__name__
