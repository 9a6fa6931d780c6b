"""Feeds one sink from the alerts topic. Each has its own consumer group, so a dead one delays nothing else."""

from aiokafka import TopicPartition

from streamdet.alerts.sinks import Sink
from streamdet.service.kafka.internals import Fetch
from streamdet.service.kafka.member import Member
from streamdet.service.worker import Worker


class DeliveryRole(Member):
    def __init__(self, worker: Worker, sink: Sink) -> None:
        super().__init__(worker.connection, sink.name, f"{worker.topics.name}.sink.{sink.name}")
        self._topic, self._sink = worker.topics.alerts, sink
        self._history_ends: dict[TopicPartition, int] = {}  # of the partitions whose past is still being read
        self._committed: dict[int, int] = {}

    async def session(self) -> None:
        await self.consume([self._topic])

    async def adopt(self, partitions: set[TopicPartition]) -> None:
        commits = await self.cluster.committed(self.group, partitions)
        beginnings, ends = await self.cluster.beginnings(partitions), await self.cluster.ends(partitions)
        self._history_ends = {key: end for key, end in ends.items() if end > beginnings[key]}
        self._committed = {key.partition: commit.offset for key, commit in commits.items()}
        self._sink.assign({key.partition: self._committed.get(key.partition) for key in partitions})
        for key in partitions:
            self.consumer.seek(key, beginnings[key])  # what was delivered before tells it which incidents are open

    async def handle(self, fetches: dict[TopicPartition, Fetch]) -> None:
        sink = self._sink
        for key, fetch in fetches.items():
            for record in fetch.records():
                sink.offer(key.partition, record.offset, record.timestamp * 1_000_000, record.value)
            if fetch.end >= self._history_ends.get(key, 0):
                self._history_ends.pop(key, None)
        if sink.full or not self._history_ends:
            await sink.flush()
        (self.consumer.pause if sink.full else self.consumer.resume)(*self.consumer.assignment())
        if (positions := sink.positions()) and positions != self._committed:
            await self.consumer.commit({TopicPartition(self._topic, key): at for key, at in positions.items()})
            self._committed = positions

    def discard(self) -> None:
        self._sink.assign({})
