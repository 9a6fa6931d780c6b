import pytest
from aiokafka.record.default_records import DefaultRecordBatchBuilder

from streamdet.service.kafka.internals import _Batches


def batch_of(value, compression):
    builder = DefaultRecordBatchBuilder(2, compression, False, -1, -1, -1, 1 << 20)
    builder.append(0, 0, None, value, [])
    return builder.build()


@pytest.mark.parametrize("compression", [0, 1])
def test_only_the_damaged_batch_fails_its_checksum(compression):
    parts = [batch_of(b"flow %d" % number * 50, compression) for number in range(3)]
    parts[1][-5] ^= 1
    batches, verdicts = _Batches(b"".join(parts)), []
    while batches.has_next():
        batch = batches.next_batch()
        verdicts.append((batches.is_intact(batch), batch.validate_crc()))
    assert verdicts == [(True, True), (False, False), (True, True)]
