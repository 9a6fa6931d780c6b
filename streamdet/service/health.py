"""Notices work that keeps arriving without any result."""

import time
from collections.abc import Iterable

from streamdet.config import Config
from streamdet.service.kafka.member import Role
from streamdet.times import Duration


class Watchdog:
    """Silence is healthy here: a restart would not cure it, and it is a `feed` incident of its own."""

    def __init__(self, config: Config) -> None:
        slicing = config.slicing
        self._limit = 2 * (config.kafka.feed_timeout + slicing.traffic_slice + slicing.flow_spread) + (
            slicing.lateness or 0
        )
        self._waiting: dict[str, tuple[int, int]] = {}  # by task: the first and last arrival since its last result

    def arrived(self, task: str) -> None:
        now = time.monotonic_ns()
        first, last = self._waiting.get(task, (now, now))
        self._waiting[task] = (now if now - last > self._limit else first, now)

    def progressed(self, task: str) -> None:
        self._waiting.pop(task, None)

    def complaints(self, roles: Iterable[Role]) -> list[str]:
        now = time.monotonic_ns()
        stuck = [role.title for role in roles if now - (role.busy_since or now) > self._limit]
        return [f"{title}: stuck for over {Duration(self._limit)}" for title in stuck] + [
            f"{task}: records have been arriving for over {Duration(self._limit)} and no slice is being scored"
            for task, (first, last) in self._waiting.items()
            if last - first > self._limit > now - last
        ]
