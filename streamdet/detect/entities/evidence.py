"""What an alert shows of a culprit's traffic."""

from ipaddress import ip_network
from typing import Any

import numpy as np

from streamdet.alerts.describe import FILTER_PROTOCOLS, example_record, subject_filter
from streamdet.detect.entities.attribution import Culprit
from streamdet.detect.entities.traffic import (
    DESTINATION,
    DESTINATION_PREFIX,
    SERVICE,
    SOURCE,
    SOURCE_PREFIX,
    IndexedTraffic,
)
from streamdet.network import SYN, TCP, within
from streamdet.slicing import keys

_TOP = 5
_EXAMPLES = 3


def traffic_evidence(culprit: Culprit, traffic: IndexedTraffic, subject_facet: int) -> dict[str, Any]:
    core = culprit.core
    receives = subject_facet in (DESTINATION, DESTINATION_PREFIX)

    def top(facet: int, label: str) -> list[dict[str, Any]]:
        leaders = traffic.ranking(facet, core, culprit.weights, _TOP)
        return [{label: traffic.subject(facet, each.record).value, "share": round(each.share, 3)} for each in leaders]

    evidence = {"top_peers": top(SOURCE if receives else DESTINATION, "address"), "top_ports": top(SERVICE, "port")}
    if subject_facet not in (SOURCE, DESTINATION):
        evidence["top_hosts"] = top(DESTINATION if receives else SOURCE, "address")
    examples = [example_record(traffic.sample.records, row) for row in core[:_EXAMPLES]]
    return evidence | {"examples": examples, "capture_filter": _capture_filter(culprit, traffic)}


def direction(culprit: Culprit, traffic: IndexedTraffic, subject_facet: int, own_networks: tuple[str, ...]) -> str:
    """Relative to the operator's networks where they are declared, and otherwise to the subject."""
    if not own_networks:
        return "inbound" if subject_facet in (DESTINATION, DESTINATION_PREFIX) else "outbound"
    networks = [ip_network(network, strict=False) for network in own_networks]
    sent, received = (
        np.any([within(side[culprit.core], network) for network in networks], axis=0).mean() > 0.5
        for side in (traffic.sample.records.src, traffic.sample.records.dst)
    )
    return ("internal" if received else "outbound") if sent else ("inbound" if received else "transit")


def _capture_filter(culprit: Culprit, traffic: IndexedTraffic) -> str:
    """In the syntax of tcpdump and Wireshark's capture filters."""
    records, record, terms = traffic.sample.records, int(culprit.core[0]), []
    for side, host, prefix in ("src", SOURCE, SOURCE_PREFIX), ("dst", DESTINATION, DESTINATION_PREFIX):
        if facets := [facet for facet in (host, prefix) if facet in culprit.fixed]:
            terms.append(f"{side} {subject_filter(traffic.subject(facets[0], record))}")
    proto, port = int(records.proto[record]), int(traffic.sample.service_port[record])
    if proto and (records.proto[culprit.core] == proto).all():
        side = "src" if keys.FROM_SERVICE[traffic.classes[record]] else "dst"
        protocol = FILTER_PROTOCOLS.get(proto, f"proto {proto}")
        terms.append(f"{protocol} {side} port {port}" if port and SERVICE in culprit.fixed else protocol)
    ipv4 = not records.src[culprit.core, 0].any()  # libpcap cannot index into TCP over IPv6
    if proto == TCP and ipv4 and (records.flags[culprit.core] == SYN).all():
        terms.append("tcp[tcpflags] & (tcp-syn|tcp-ack) == tcp-syn")
    return " and ".join(terms)
