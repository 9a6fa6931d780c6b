"""What to simulate, and what is known of it afterwards."""

from dataclasses import dataclass
from datetime import UTC, datetime

from streamdet.times import HOUR, MINUTE, from_datetime

MONDAY_MORNING = from_datetime(datetime(2025, 3, 17, 9, tzinfo=UTC))  # Europe moves its clocks 13 days later


@dataclass(frozen=True)
class Attack:
    kind: str  # one of attacks.KINDS, which are also the alert kinds that describe them
    at: int  # counted from the scenario's start
    duration: int = 5 * MINUTE
    flows_per_minute: float = 400  # answers come on top; an outage has no rate


@dataclass(frozen=True)
class Scenario:
    duration: int = HOUR
    flows_per_minute: float = 2_000  # one-way records of ordinary traffic, averaged over a week
    hosts: int = 1_000  # half of them own clients, half elsewhere
    attacks: tuple[Attack, ...] = ()
    seed: int = 1
    start: int = MONDAY_MORNING
    timezone: str = "UTC"  # where the people behind the traffic live
    stream: str = "default"
    two_way: bool = False  # records say who opened the conversation, as Argus and Zeek do and NetFlow does not
    step: int | None = None  # the time that one batch covers; by default whatever holds about 50,000 records


@dataclass(frozen=True)
class Truth:
    kind: str
    start: int
    end: int
    subjects: tuple[str, ...]  # alert subjects that lead an operator to the attack, the most telling first
