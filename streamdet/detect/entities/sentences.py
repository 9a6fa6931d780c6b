"""The one sentence that a person woken at night reads."""

from typing import Any

from streamdet.alerts.describe import quantity, with_prefix
from streamdet.alerts.message import Subject
from streamdet.detect.entities.kinds import Pattern
from streamdet.detect.entities.traffic import DESTINATION, DESTINATION_PREFIX, SOURCE, SOURCE_PREFIX
from streamdet.network import protocol_name, service_name
from streamdet.slicing import keys

_SENTENCES = {
    "syn_flood": "{target} receives {rate} of unfinished TCP handshakes{on} from {origin}",
    "flood": "{target} receives {rate}{on} from {origin}",
    "amplification": "{target} receives {rate} of replies{on} from {origin}",
    "carpet_bombing": "{target} receives {rate}{on} from {origin}",
    "host_scan": "{origin} probes {target}{on} at {rate}",
    "port_scan": "{origin} probes {services} {protocol} ports of {target} at {rate}",
    "worm": "{origin} are probing {target}{on} at {rate}, as a spreading worm does",
    "spam": "{origin} tries to deliver mail to {target} at {rate}",
    "brute_force": "{origin} opens short sessions to {target}{on} at {rate}, as password guessing does",
    "exfiltration": "{origin} uploads {rate} to {target}{on}",
}
_OTHERWISE = "{origin} sends {rate} to {target}{on}"
_PLURAL = {" probes ": " probe ", " opens ": " open ", " sends ": " send ", " uploads ": " upload ", " tries ": " try "}
_BY_VOLUME = ("amplification", "carpet_bombing", "exfiltration", "heavy_transfer", "flood")


def sentence(kind: str, pattern: Pattern, parties: dict[int, Subject], rate: str, usual: str) -> str:
    target = _party(parties, DESTINATION, DESTINATION_PREFIX, pattern.destinations, "addresses")
    origin = _party(parties, SOURCE, SOURCE_PREFIX, pattern.sources, "hosts" if kind == "worm" else "sources")
    template = _SENTENCES.get(kind, _OTHERWISE)
    if SOURCE not in parties and pattern.sources > 1:
        for singular, plural in _PLURAL.items():
            template = template.replace(singular, plural)
    if DESTINATION not in parties and pattern.destinations > 1:
        template = template.replace(" receives ", " receive ")
    protocol = protocol_name(pattern.proto)
    on = (
        f" on {service_name(pattern.proto, pattern.port)}"
        if pattern.port
        else f" over {protocol}" * bool(pattern.proto)
    )
    values = {"target": target, "origin": origin, "on": on, "protocol": protocol, "services": f"{pattern.services:,}"}
    return f"{template.format(rate=rate, **values)}; {usual}"


def telling_unit(kind: str, pattern: Pattern) -> str:
    """The rate in which this kind of traffic stands out."""
    if kind in _BY_VOLUME and pattern.bytes > 200 * pattern.packets:
        return "bits_per_second"
    many_packets = pattern.packets > 100 * pattern.flows or pattern.traffic_class == keys.UDP_REQUEST
    return "packets_per_second" if many_packets and pattern.bytes else "flows_per_second"


def usual_rate(evidence: dict[str, Any], unit: str) -> str:
    if evidence["expected"]["flows_per_second"] > 1e-4 or evidence["expected"][unit] >= 1:
        return f"{both_rates(evidence, unit)[1]} is usual"
    return "usually there is none"


def both_rates(evidence: dict[str, Any], unit: str) -> list[str]:
    """The observed and the expected one, over the same span of time."""
    values = evidence["observed"][unit], evidence["expected"][unit]
    if unit == "bits_per_second":
        return [with_prefix(value, "bit/s") for value in values]
    seconds, span = (1, "s") if max(values) >= 10 else (60, "min")
    return [f"{quantity(seconds * value)} {unit.partition('_')[0]}/{span}" for value in values]


def _party(parties: dict[int, Subject], host: int, prefix: int, count: int, noun: str) -> str:
    if host in parties:
        return parties[host].value
    return f"{count:,} {noun}" + (f" in {parties[prefix].value}" if prefix in parties else "")
