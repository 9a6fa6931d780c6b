"""How every Kafka client of the product connects, and what to tell the operator when it cannot."""

import asyncio
import logging
import os
import socket
import ssl
from collections.abc import AsyncIterator, Coroutine, Iterator
from contextlib import asynccontextmanager
from typing import Any

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, errors
from aiokafka.conn import create_conn
from aiokafka.protocol.metadata import MetadataRequest

from streamdet.config.http import split_address
from streamdet.config.kafka import KafkaConfig
from streamdet.config.secret_files import read_secret
from streamdet.errors import UserError
from streamdet.service.kafka.internals import cut_off

PASSING_TROUBLE = (errors.KafkaError, ConnectionError, TimeoutError)  # worth another try, unless `refusal` knows it

_PROBE_MILLISECONDS = 10_000
_CLOSING_SECONDS = 2

log = logging.getLogger(__name__)


class Unreachable(UserError):
    """No broker answers now. Unlike a refused login, that may pass."""


class Connection:
    def __init__(self, config: KafkaConfig) -> None:
        self.config = config
        protocol = "SSL" if config.uses_tls else "PLAINTEXT"
        self.security: dict[str, Any] = {
            "security_protocol": f"SASL_{protocol}" if config.sasl_mechanism else protocol,
            "ssl_context": _tls_context(config) if config.uses_tls else None,
            "sasl_mechanism": config.sasl_mechanism or "PLAIN",
            "sasl_plain_username": config.username,
            "sasl_plain_password": read_secret(config.password, config.password_file),
        }
        self.options = {"bootstrap_servers": config.servers, "client_id": config.name, **self.security}

    @asynccontextmanager
    async def producer(self, **options: Any) -> AsyncIterator[AIOKafkaProducer]:
        producer = AIOKafkaProducer(**self.options, enable_idempotence=True, max_batch_size=1 << 19, **options)
        try:
            await producer.start()
            yield producer
        finally:
            await close_soon(producer, producer.stop())

    @asynccontextmanager
    async def consumer(self, **options: Any) -> AsyncIterator[AIOKafkaConsumer]:
        consumer = AIOKafkaConsumer(
            **self.options,
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            isolation_level="read_committed",
            **options,
        )
        try:
            await consumer.start()
            yield consumer
        finally:
            await close_soon(consumer, consumer.stop())

    async def check(self) -> None:
        """Log in to one broker. The clients themselves only ever say "unable to bootstrap"."""
        causes = []
        for server in self.config.servers:
            try:
                await self._log_in(server)
            except (OSError, errors.KafkaError) as error:
                causes.append(f"{server} ({self._cause(server, error)})")
            else:
                return
        raise Unreachable(f"cannot reach Kafka at {', '.join(causes)}")

    async def wait_until_reachable(self) -> None:
        for pause in pauses():
            try:
                await self.check()
            except Unreachable as error:
                log.warning("%s; trying again in %g s", error, pause)
                await asyncio.sleep(pause)
            else:
                return

    async def _log_in(self, server: str) -> None:
        host, port = split_address(server, "brokers")
        link = await create_conn(host, port, request_timeout_ms=_PROBE_MILLISECONDS, **self.security)
        try:
            await link.send(MetadataRequest([]))
        finally:
            link.close()

    def _cause(self, server: str, error: BaseException) -> str:
        """Raises for what no further attempt would cure."""
        config, cause = self.config, error.__cause__ if isinstance(error.__cause__, ssl.SSLError) else error
        match cause:
            case ssl.SSLCertVerificationError():
                problem = f"the broker's certificate is not trusted ({cause.verify_message}); see `kafka.ca_file`"
            case ssl.SSLError() if "CERTIFICATE" in str(cause) or "UNKNOWN_CA" in str(cause):
                problem = "the broker wants a client certificate that it trusts; see `kafka.cert_file`"
            case errors.SaslAuthenticationFailed():
                problem = f"wrong user name or password for {config.username!r} with {config.sasl_mechanism}"
            case errors.UnsupportedSaslMechanismError() | errors.IllegalSaslStateError():
                problem = f"the broker does not offer SASL {config.sasl_mechanism} on this port"
            case socket.gaierror():
                return "the host name is unknown"
            case TimeoutError():
                return "no answer; does that port expect TLS?" if not config.uses_tls else "no answer"
            case ssl.SSLError() | ConnectionResetError() | errors.KafkaError():
                return "it hung up; check that the TLS and SASL settings are what that port expects"
            case _:
                return os.strerror(code).lower() if (code := getattr(cause, "errno", None)) else "connection failed"
        raise UserError(f"Kafka at {server}: {problem}") from None


def refusal(error: BaseException) -> UserError | None:
    """The message for an answer that only the operator can change."""
    detail = " ".join(map(str, error.args))
    match error:
        case errors.TopicAuthorizationFailedError():
            return UserError(f"Kafka denies access to a topic {detail}; docs/operations.md lists the permissions")
        case errors.GroupAuthorizationFailedError():
            return UserError(f"Kafka denies access to the group {detail}; docs/operations.md lists the permissions")
        case errors.ClusterAuthorizationFailedError():
            return UserError("Kafka denies this user writing to any topic; docs/operations.md lists the permissions")
        case errors.InvalidSessionTimeoutError():
            return UserError("`kafka.session_timeout` is outside the range that the brokers allow")
        case errors.MessageSizeTooLargeError():
            return UserError("Kafka refuses a message as too large; the topics need `max.message.bytes` of 1 MB")
    return None


def pauses() -> Iterator[float]:
    """Seconds to wait after each failure in a row."""
    pause = 0.5
    while True:
        yield pause
        pause = min(2 * pause, 8)


async def close_soon(client: object, closing: Coroutine[Any, Any, None]) -> None:
    """A polite goodbye needs the broker, which may be gone."""
    goodbye = asyncio.create_task(closing)
    try:
        await asyncio.wait([goodbye], timeout=_CLOSING_SECONDS)
    finally:
        goodbye.cancel()
        cut_off(client)


def _tls_context(config: KafkaConfig) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=config.ca_file)
    except OSError as error:
        raise UserError(f"{config.ca_file}: cannot load PEM certificates: {error.strerror}") from None
    if config.cert_file:
        password = read_secret(config.key_password, config.key_password_file)
        try:
            context.load_cert_chain(config.cert_file, config.key_file, password)
        except OSError as error:
            cause = "not a matching PEM pair, or a wrong `key_password`" if isinstance(error, ssl.SSLError) else None
            raise UserError(f"cannot load {config.cert_file} with its key: {cause or error.strerror}") from None
    return context
