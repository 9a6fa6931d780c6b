import asyncio
from types import SimpleNamespace

from aiokafka import TopicPartition

from streamdet import codec
from streamdet.service.kafka.chunks import CHUNK_BYTES, Assembler, send_chunked


def chunks_of(data):
    chunks = []

    async def send(topic, value, partition):
        chunks.append(value)
        return asyncio.sleep(0, SimpleNamespace(offset=0))

    asyncio.run(send_chunked(SimpleNamespace(send=send), TopicPartition("t", 0), data))
    return chunks


def record(value, offset=0, minute=0):
    return SimpleNamespace(value=value, offset=offset, timestamp=minute * 60_000)


def test_interleaved_messages_come_out_whole_even_across_a_checkpoint():
    first, second = b"a" * (2 * CHUNK_BYTES + 1), b"b" * (2 * CHUNK_BYTES)
    (a0, a1, a2), (b0, b1) = chunks_of(first), chunks_of(second)
    assembler, messages = Assembler(), []
    for offset, chunk in enumerate([a0, b0, a1, b1, a2]):
        messages.append(assembler.add(record(chunk, offset)))
        assembler = codec.decode(codec.encode(assembler), Assembler)

    assert messages == [None, None, None, (1, second), (0, first)]


def test_half_a_message_is_never_delivered_and_is_forgotten_in_time():
    head, _ = chunks_of(bytes(CHUNK_BYTES + 1))
    _, tail = chunks_of(bytes(CHUNK_BYTES + 1))
    assembler = Assembler()

    assert [assembler.add(record(chunk)) for chunk in (head, tail)] == [None, None]
    assert assembler.add(record(chunks_of(b"x")[0], minute=11)) == (0, b"x")
    assert assembler.unfinished == {}
