"""What the roles of one worker share."""

from dataclasses import dataclass

from streamdet.config import Config
from streamdet.service.health import Watchdog
from streamdet.service.kafka.connection import Connection
from streamdet.service.metrics import Metrics
from streamdet.service.topics import Topics


@dataclass
class Worker:
    config: Config
    connection: Connection
    topics: Topics
    metrics: Metrics
    watchdog: Watchdog
