"""Fields that hold one of a few words: protocols, TCP flags and states. Each distinct text is read once."""

import re
from collections.abc import Callable

from streamdet.ingest.codes import LOST, MALFORMED, NOT_A_FLOW, NOT_IP
from streamdet.ingest.records import ROLE_PACKET, ROLE_REPLY, ROLE_REQUEST, ROLE_UNANSWERED, ROLE_UNKNOWN
from streamdet.network import ACK, FIN, ICMP, ICMP6, PSH, RST, SCTP, SYN, TCP, UDP, URG

WordReader = Callable[[str], int]

ROLES = {
    "flow": ROLE_UNKNOWN,
    "request": ROLE_REQUEST,
    "unanswered": ROLE_UNANSWERED,
    "reply": ROLE_REPLY,
    "packet": ROLE_PACKET,
}

_PROTOCOLS = {
    "ip": 0,
    "hopopt": 0,
    "icmp": ICMP,
    "igmp": 2,
    "ipip": 4,
    "ipv4": 4,
    "tcp": TCP,
    "egp": 8,
    "udp": UDP,
    "dccp": 33,
    "ipv6": 41,
    "ipv6-route": 43,
    "ipv6-frag": 44,
    "rsvp": 46,
    "gre": 47,
    "esp": 50,
    "ah": 51,
    "eigrp": 88,
    "pim": 103,
    "vrrp": 112,
    "l2tp": 115,
    "sctp": SCTP,
    "udplite": 136,
    "ospf": 89,
    "ospfigp": 89,
    **dict.fromkeys(("icmp6", "icmpv6", "ipv6-icmp"), ICMP6),
    **dict.fromkeys(("rtp", "rtcp", "udt"), UDP),  # Argus names what it finds inside UDP
    **dict.fromkeys(("arp", "rarp", "llc", "ipx/spx", "isis", "lldp", "loop"), NOT_IP),
    "man": NOT_A_FLOW,
}
_LETTERS = {"F": FIN, "S": SYN, "R": RST, "P": PSH, "A": ACK, "U": URG, "E": 64, "C": 128}
_FLAG_NAME = "FIN|SYN|RST|PSH|ACK|URG|ECE|CWR"
_HISTORY = {
    "S": SYN,
    "H": SYN | ACK,
    "A": ACK,
    "D": PSH | ACK,
    "F": FIN | ACK,
    "R": RST,
    "I": FIN | RST,
    "Q": SYN | FIN,
}
# The shortest history that leads to each of Zeek's connection states.
_STATES = {
    "S0": "S",
    "S1": "ShA",
    "SF": "ShAFf",
    "REJ": "Sr",
    "S2": "ShAF",
    "S3": "ShAf",
    "RSTO": "ShAR",
    "RSTR": "ShAr",
    "RSTOS0": "SR",
    "RSTRH": "hr",
    "SH": "SF",
    "SHR": "hf",
}


def protocol(text: str) -> int:
    if number := re.fullmatch(r"([0-9]{1,3})(\.0*)?", text):
        return int(number[1]) if int(number[1]) <= 255 else MALFORMED
    return _PROTOCOLS.get(text.lower(), MALFORMED)


def any_protocol(text: str) -> int:
    """Collectors have names for many rare protocols. These give 0, for unknown, as does Zeek's 65535."""
    number = protocol(text)
    return 0 if number == MALFORMED and re.fullmatch(r"65535|\d?[A-Za-z][\w /+.-]*", text) else number


def flags(text: str) -> int:
    """A number, `0x12`, `...AP.S.` or names such as `SYN|ACK`."""
    text = text.upper()
    if number := re.fullmatch(r"([0-9]{1,5})(\.0*)?", text):
        return int(number[1]) & 0xFF
    if text.startswith("0X"):
        return hex_flags(text[2:])
    letters = re.sub(_FLAG_NAME, lambda name: name[0][0], text)
    return _letter_flags(letters) if re.fullmatch(r'[FSRPAUEC.\s,|+"\[\]]+', letters) else MALFORMED


def hex_flags(text: str) -> int:
    return int(text, 16) & 0xFF if re.fullmatch(r"[0-9a-fA-F]{1,8}", text) else MALFORMED


def _letter_flags(text: str, letters: dict[str, int] = _LETTERS) -> int:
    bits = 0
    for letter in set(text):
        bits |= letters.get(letter, 0)
    return bits


def argus_state(text: str) -> int:
    """`S_RA` gives the flags of both sides, the answering one in the high byte. A word such as `CON` gives none."""
    sent, separator, answered = text.partition("_")
    return _letter_flags(sent) | _letter_flags(answered) << 8 if separator else 0


def zeek_history(text: str) -> int:
    """Capitals are the opening side."""
    return _letter_flags(text, _HISTORY) | _letter_flags(text.swapcase(), _HISTORY) << 8


def zeek_state(text: str) -> int:
    return zeek_history(_STATES.get(text, ""))


def role(text: str) -> int:
    """A column of this name may well be the user's own, so any other word says nothing."""
    return ROLES.get(text, ROLE_UNKNOWN)


def aws_status(text: str) -> int:
    return {"NODATA": NOT_A_FLOW, "SKIPDATA": LOST}.get(text, 0)


def only(wanted: str) -> WordReader:
    """For a field that says what kind of event a message is."""
    return lambda text: 0 if text.lower() == wanted else NOT_A_FLOW


def goflow_role(text: str) -> int:
    return ROLE_PACKET if text in ("SFLOW_5", "1") else ROLE_UNKNOWN
