"""From shapes back to the real records behind them, and from those to a finding."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from streamdet.alerts.describe import example_record, rates, subject_filter
from streamdet.alerts.message import Subject
from streamdet.arrays import U64, Floats, Ints, Mask
from streamdet.detect.coordinates import Coordinates
from streamdet.detect.findings import Finding
from streamdet.detect.records.space import look_up
from streamdet.detect.regions import Region, region_evidence
from streamdet.ingest.records import ROLE_PACKET, Records
from streamdet.network import flag_names, protocol_name, service_name, unpack_address
from streamdet.slicing.keys import FROM_SERVICE
from streamdet.slicing.shapes import unpack_shapes
from streamdet.slicing.summary import TrafficSummary

_EXAMPLES = 5
_MOST = 0.6  # the share of the records that makes a host or port stand out


@dataclass(eq=False)
class Traffic:
    """Some of a slice's records: rows of its sample, and the example of each shape that the sample lacks."""

    summary: TrafficSummary
    records: Records
    rows: Ints  # in the sample; -1 for an example
    shape: U64
    port: Ints  # the exact service port
    count: Floats  # of the slice's records that each stands for

    @classmethod
    def of(cls, summary: TrafficSummary, chosen: Ints) -> Self:
        """The records of the shapes at these ascending places in `summary.shapes`."""
        shapes, sample = summary.shapes, summary.sample
        keys = shapes.key[chosen]
        place = look_up(keys, np.arange(1.0, len(keys) + 1), sample.shape).astype(np.int64) - 1
        rows = np.flatnonzero(place >= 0)
        estimate = np.bincount(place[rows], 1 / sample.chance[rows], len(keys))
        lacking = chosen[estimate == 0]
        examples = shapes.example.take(lacking)
        from_service = unpack_shapes(shapes.key[lacking]).from_service
        per_row = shapes.count[chosen][place[rows]] / estimate[place[rows]] / sample.chance[rows]
        return cls(
            summary,
            Records.concatenate([sample.records.take(rows), examples]),
            np.concatenate([rows, np.full(len(lacking), -1)]),
            np.concatenate([sample.shape[rows], shapes.key[lacking]]),
            np.concatenate(
                [sample.service_port[rows], np.where(from_service, examples.src_port, examples.dst_port)]
            ).astype(np.int64),
            np.concatenate([per_row, shapes.count[lacking]]),
        )

    def take(self, which: Mask) -> "Traffic":
        columns = self.rows[which], self.shape[which], self.port[which], self.count[which]
        return Traffic(self.summary, self.records.take(which), *columns)

    @property
    def total(self) -> int:
        return round(float(self.count.sum()))

    @property
    def share(self) -> float:
        """Of all the slice's records."""
        return float(self.count.sum() / self.summary.shapes.count.sum())

    def coordinates(self) -> Coordinates:
        return Coordinates(unpack_shapes(self.shape), self.port)

    def sample_mask(self) -> Mask:
        mask = np.zeros(len(self.summary.sample.shape), np.bool_)
        mask[self.rows[self.rows >= 0]] = True
        return mask

    def outside(self, regions: Sequence[Region]) -> "Traffic":
        """Without the records in these regions, unless that leaves none."""
        left = np.ones(len(self.rows), np.bool_)
        for region in regions:
            left &= ~region.holds(self.coordinates())
        return self.take(left) if left.any() else self

    def on_main_port(self) -> "Traffic":
        """Only the records on the port that stands out; all of them if none does."""
        main = self._main(self._services()) if self.port.any() else None
        return self if main is None else self.take(main)

    def main_port(self) -> Subject | None:
        main = self._main(self._services())
        if main is None or not self.port[row := int(main.argmax())]:
            return None
        return Subject("port", service_name(self.records.proto[row], self.port[row]))

    def main_hosts(self) -> tuple[Subject | None, Subject | None]:
        """The sender and the receiver of most of it."""
        return self._main_host(self.records.src), self._main_host(self.records.dst)

    def senders(self) -> int:
        """In the sample, so a lower bound."""
        return len(np.unique(_folded(self.records.src)))

    def amount(self) -> str:
        """`20 packets` or `1 flow`."""
        unit = "packet" if (self.records.role == ROLE_PACKET).all() else "flow"
        return f"{self.total:,} {unit}{'s' * (self.total != 1)}"

    def words(self) -> str:
        """Its commonest shape, as `tcp/445, SYN only, 60 bytes`."""
        keys, member = np.unique(self.shape, return_inverse=True)
        alike = np.flatnonzero(member == np.bincount(member, self.count, len(keys)).argmax())
        records, row = self.records, alike[np.argsort(self.records.bytes[alike], kind="stable")[len(alike) // 2]]
        proto, flags, packets = int(records.proto[row]), int(records.flags[row]), int(records.packets[row])
        port = self.main_port()
        service = port.value if port else protocol_name(proto) + (" on various ports" if self.port.any() else "")
        words = [f"from {service}" if FROM_SERVICE[unpack_shapes(keys[member[[row]]]).traffic_class[0]] else service]
        if flags:
            words.append(flag_names(flags) + (" only" if flags.bit_count() == 1 else ""))
        if records.bytes[row]:
            size = f"{records.bytes[row] // max(packets, 1):,} bytes"
            words.append(f"{packets:,} packets of {size}" if packets > 1 else size)
        return ", ".join(words)

    def evidence(self) -> dict[str, Any]:
        records, summary = self.records, self.summary
        each = self.count / np.maximum(records.flows, 1)
        spread = np.unique(np.linspace(0, len(records) - 1, _EXAMPLES).astype(np.int64))
        return {
            "records": self.total,
            "observed": rates(self.total, float(each @ records.packets), float(each @ records.bytes), summary.length),
            "examples": [example_record(records, row) for row in spread],
            "capture_filter": self._capture_filter(),
        } | region_evidence("records", summary.stream, *self.coordinates().ball())

    def _capture_filter(self) -> str:
        sides = zip(("src", "dst"), self.main_hosts(), strict=True)
        terms = [f"{side} {subject_filter(host)}" for side, host in sides if host]
        if port := self.main_port():
            terms.append(subject_filter(port))
        elif (proto := self.records.proto)[0] and (proto == proto[0]).all():
            terms.append(f"proto {proto[0]}")
        return " and ".join(terms)

    def _services(self) -> Ints:
        return self.records.proto.astype(np.int64) << 16 | self.port

    def _main(self, values: Ints) -> Mask | None:
        _, member = np.unique(values, return_inverse=True)
        totals = np.bincount(member, self.count)
        return np.asarray(member == totals.argmax()) if totals.max() >= _MOST * totals.sum() else None

    def _main_host(self, addresses: U64) -> Subject | None:
        main = self._main(_folded(addresses))
        return None if main is None else Subject("host", str(unpack_address(*addresses[main.argmax()])))


def rare_finding(traffic: Traffic, test: str, surprise: float, context: str) -> Finding:
    sender, receiver = traffic.main_hosts()
    parties = [party for party in (sender, receiver, traffic.main_port()) if party]
    route = (f" from {sender.value}" if sender else "") + (f" to {receiver.value}" if receiver else "")
    return Finding(
        view="records",
        test=test,
        surprise=surprise,
        kind="rare_traffic",
        subject=parties[0] if parties else Subject("stream", traffic.summary.stream),
        summary=f"{traffic.amount()}{route} {'is' if traffic.total == 1 else 'are'} {context}: {traffic.words()}",
        evidence=traffic.evidence() | {"expected": rates(0, 0, 0, traffic.summary.length)},
        traffic=traffic.sample_mask(),
        parties=parties[1:],
        size=traffic.total,
    )


def _folded(addresses: U64) -> Ints:
    return (addresses[:, 0] * np.uint64(0x9E3779B97F4A7C15) + addresses[:, 1]).view(np.int64)
