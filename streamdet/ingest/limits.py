"""The most that the readers accept. Input past a limit is skipped and counted."""

from streamdet.times import DAY

MAX_MESSAGE_BYTES = 4 << 20  # one Kafka message, JSON record, line or captured packet
MAX_NESTING = 32
MAX_COUNTERS = 50_000  # in one count window
MAX_STREAMS = 1_000
MAX_EXPORTERS = 1_000  # listed by name in the tally; records of further ones are still read
MAX_NAME_LENGTH = 200  # of a stream, an exporter or a counter

MAX_PACKETS = 1 << 40  # of one record, with sampling applied
MAX_BYTES = 1 << 46
MAX_FLOWS = 1 << 32
MAX_COUNT = 1e30
MAX_DURATION = 366 * DAY
MAX_TIME = 84_006 * DAY  # the year 2200
