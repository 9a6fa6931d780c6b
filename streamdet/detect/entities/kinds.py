"""Names what the statistics found. No rule here decides whether something is anomalous."""

from dataclasses import dataclass

import numpy as np

from streamdet.detect.entities.attribution import Culprit
from streamdet.detect.entities.traffic import (
    DESTINATION,
    DESTINATION_PREFIX,
    SERVICE,
    SOURCE,
    SOURCE_PREFIX,
    IndexedTraffic,
)
from streamdet.network import SYN, TCP, UDP
from streamdet.slicing import keys

_SMTP = 25
_MANY = 8
_BULK_FLOW = 30_000  # bytes
_SMALL_PACKET = 200


@dataclass
class Pattern:
    """The outline of a culprit's traffic."""

    traffic_class: int
    proto: int
    port: int  # 0 where no one port dominates
    fixed: set[int]
    sources: int
    destinations: int
    services: int
    flows: float
    packets: float
    bytes: float
    packets_back: float
    bytes_back: float
    syn: bool

    @classmethod
    def of(cls, culprit: Culprit, traffic: IndexedTraffic) -> "Pattern":
        core, records = culprit.core, traffic.sample.records
        record = core[0]
        from_target = np.isin(traffic.facets[SOURCE], traffic.facets[DESTINATION, core])
        back = traffic.between_same_hosts(core) & from_target & (records.proto == records.proto[record])
        back[core] = False
        _, packets, size = traffic.volume[core].sum(axis=0)
        _, packets_back, bytes_back = traffic.volume[back].sum(axis=0)
        flags = records.flags[core]
        return cls(
            traffic_class=int(traffic.classes[record]),
            proto=int(records.proto[record]),
            port=int(traffic.sample.service_port[record]) if SERVICE in culprit.fixed else 0,
            fixed=set(culprit.fixed),
            sources=traffic.distinct(SOURCE, core),
            destinations=traffic.distinct(DESTINATION, core),
            services=traffic.distinct(SERVICE, core),
            flows=float(traffic.occurrences[core].sum()),
            packets=packets,
            bytes=size,
            packets_back=packets_back,
            bytes_back=bytes_back,
            syn=bool(np.mean((flags & SYN > 0) | (flags == 0)) > 0.5),
        )

    @property
    def answered(self) -> bool:
        return self.packets_back > 0.2 * self.packets

    @property
    def bulk(self) -> bool:
        return max(self.bytes, self.bytes_back) > _BULK_FLOW * self.flows


def name(pattern: Pattern) -> tuple[str, int]:
    """The kind, and the facet that is its subject."""
    p = pattern
    if p.traffic_class in (keys.TCP_REPLY, keys.UDP_REPLY, keys.UDP_REFLECTED):
        return _name_replies(p)
    if DESTINATION in p.fixed:
        return _name_one_target(p)
    if SOURCE in p.fixed:
        return _name_one_source(p)
    if _ordinary(p):
        return "surge", _narrowest(p)
    repeat_senders = p.flows >= 1.5 * p.sources or p.sources < _MANY
    if DESTINATION_PREFIX in p.fixed and not (repeat_senders and _probing(p)):
        return "carpet_bombing", DESTINATION_PREFIX
    if not _probing(p):
        return "carpet_bombing", _narrowest(p)
    if DESTINATION_PREFIX in p.fixed or SERVICE not in p.fixed:
        return "host_scan", SOURCE_PREFIX if SOURCE_PREFIX in p.fixed else _narrowest(p)
    return "worm", SERVICE


def _name_replies(p: Pattern) -> tuple[str, int]:
    asked_for = p.packets_back > 0.05 * p.packets if p.traffic_class == keys.TCP_REPLY else p.answered
    if asked_for and not (p.traffic_class == keys.UDP_REFLECTED and SOURCE in p.fixed and p.bytes > 10 * p.bytes_back):
        subject = DESTINATION if DESTINATION in p.fixed else SOURCE if SOURCE in p.fixed else _narrowest(p)
        return "heavy_transfer" if p.bulk else "surge", subject
    reflected = p.proto == UDP and p.port > 0 and p.bytes > _SMALL_PACKET * p.packets
    if DESTINATION in p.fixed:
        if SOURCE in p.fixed and p.proto == TCP and p.bulk:
            return "heavy_transfer", DESTINATION
        return "amplification" if reflected else "flood", DESTINATION
    if SOURCE in p.fixed:  # an abused reflector, or a scan from a low port
        return "amplification" if reflected else "host_scan" if p.proto == UDP else "surge", SOURCE
    return "carpet_bombing" if p.proto == UDP or DESTINATION_PREFIX in p.fixed else "surge", _narrowest(p)


def _name_one_target(p: Pattern) -> tuple[str, int]:
    few_sources = SOURCE in p.fixed or p.sources < _MANY
    actor = SOURCE if SOURCE in p.fixed else DESTINATION
    if few_sources and not p.port and p.services >= _MANY and _probing(p) and not p.bulk:
        return "port_scan", actor
    if p.traffic_class == keys.TCP_PROBE:
        return "syn_flood" if p.syn else "flood", DESTINATION
    if few_sources and (transfer := _name_transfer(p)):
        return transfer, actor
    return "brute_force" if p.traffic_class == keys.TCP_LOGIN else "flood", DESTINATION


def _name_one_source(p: Pattern) -> tuple[str, int]:
    if p.proto == TCP and p.port == _SMTP:
        return "spam", SOURCE
    if transfer := _name_transfer(p):
        return transfer, SOURCE
    if p.traffic_class == keys.TCP_LOGIN:
        return "brute_force", SOURCE
    if _ordinary(p):
        return "surge", SOURCE
    if not _probing(p):
        return "flood", SOURCE
    return "port_scan" if not p.port and p.services > 3 * p.destinations else "host_scan", SOURCE


def _name_transfer(p: Pattern) -> str | None:
    many_logins = p.traffic_class == keys.TCP_LOGIN and p.flows >= _MANY
    if p.traffic_class == keys.TCP_UPLOAD or (p.bulk and _ordinary(p) and not many_logins):
        return (
            "exfiltration" if p.bytes > 2 * p.bytes_back and p.bytes > _SMALL_PACKET * p.packets else "heavy_transfer"
        )
    return None


def _ordinary(p: Pattern) -> bool:
    connected = p.traffic_class in (keys.TCP_REQUEST, keys.TCP_LOGIN, keys.TCP_UPLOAD)
    return connected or (p.traffic_class == keys.UDP_REQUEST and p.answered)


def _probing(p: Pattern) -> bool:
    return p.bytes <= _SMALL_PACKET * p.packets and p.packets <= 40 * max(p.flows, 1)


def _narrowest(p: Pattern) -> int:
    return next(facet for facet in (DESTINATION_PREFIX, SERVICE, SOURCE_PREFIX) if facet in p.fixed)
