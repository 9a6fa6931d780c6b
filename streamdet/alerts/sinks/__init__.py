"""Delivery of the alerts topic to Alertmanager and a webhook. Nothing here knows how the topic is read."""

from streamdet.alerts.sinks.alertmanager import AlertmanagerSink
from streamdet.alerts.sinks.sink import Sink
from streamdet.alerts.sinks.webhook import WebhookSink
from streamdet.config.sinks import SinksConfig

__all__ = ["Sink", "build_sinks"]


def build_sinks(config: SinksConfig, deployment: str) -> list[Sink]:
    """The sinks that are switched on. Reads their secret files, and opens no connection."""
    sinks: list[Sink] = []
    if config.alertmanager.urls:
        sinks.append(AlertmanagerSink(config.alertmanager, config.max_age, deployment))
    if config.webhook.url or config.webhook.url_file:
        sinks.append(WebhookSink(config.webhook, config.max_age))
    return sinks
