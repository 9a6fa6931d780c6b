"""Stream names as Prometheus and Alertmanager labels."""

import hashlib
import re

_LONGEST = 64
_ADDRESS = re.compile(r"\d{1,3}([._-]\d{1,3}){3}|:[0-9a-f]{0,4}:", re.IGNORECASE)


def stream_label(stream: str) -> str:
    """The name itself, unless it holds an address or is unwieldy: then a pseudonym, the same in every process."""
    if 0 < len(stream) <= _LONGEST and stream.isprintable() and not _ADDRESS.search(stream):
        return stream
    return "stream-" + hashlib.sha256(stream.encode(errors="replace")).hexdigest()[:12]
