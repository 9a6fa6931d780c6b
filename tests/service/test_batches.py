"""aiokafka's writer and reader are the oracle."""

import random

import pytest
from aiokafka import errors
from aiokafka.record import MemoryRecords
from aiokafka.record.default_records import DefaultRecordBatchBuilder

from streamdet.service.kafka.batches import split_batch, values_of


def random_batch(rng, first_offset, compression):
    builder = DefaultRecordBatchBuilder(2, compression, False, -1, -1, -1, 1 << 24)
    for delta in sorted(rng.sample(range(300), rng.randint(1, 40))):  # with gaps, as after compaction
        key, value = (rng.choice([None, b"", b"ab" * rng.randrange(9000), rng.randbytes(9)]) for _ in range(2))
        builder.append(delta, rng.randrange(1 << 41), key, value, rng.choice([[], [], [("trace", b"x")]]))
    return first_offset.to_bytes(8) + builder.build()[8:]


def found_in(batches, start=0, end=1 << 62):
    return [
        (offset, values.buffer.raw[begin : stop + 1])
        for values in values_of(batches, start, end)
        for offset, begin, stop in zip(values.offsets, values.begins, values.ends, strict=True)
    ]


@pytest.mark.parametrize("compression", range(5))
def test_values_are_those_that_aiokafka_reads(compression):
    rng = random.Random(compression)
    batches = [random_batch(rng, 300 * number, compression) for number in range(60)]
    records = [record for batch in batches for record in MemoryRecords(batch).next_batch()]
    expected = [(record.offset, (record.value or b"") + b"\0") for record in records if 100 <= record.offset < 17_900]
    assert found_in(list(map(memoryview, batches)), 100, 17_900) == expected


def test_a_damaged_batch_fails_its_checksum():
    good = random_batch(random.Random(0), 0, 0)
    first, rest = split_batch(memoryview(good + good[:-1] + bytes([good[-1] ^ 1])))
    assert first == good
    with pytest.raises(errors.CorruptRecordException):
        split_batch(rest)


def test_no_damage_to_the_records_leads_out_of_the_batch():
    rng, refused = random.Random(1), 0
    for _ in range(300):
        batch = bytearray(random_batch(rng, 0, 0))
        batch[rng.randrange(61, min(len(batch), 80))] = rng.randrange(256)
        try:
            (values,) = values_of([memoryview(batch)], -(1 << 62), 1 << 62)
            assert ((values.begins >= 0) & (values.begins <= values.ends) & (values.ends < values.buffer.size)).all()
        except errors.CorruptRecordException:
            refused += 1
    assert 0 < refused < 300
