"""Services that fall silent together are one outage."""

from collections.abc import Sequence

from streamdet.arrays import U64
from streamdet.detect.entities.attribution import MAX_CULPRITS, Flag
from streamdet.detect.entities.measures import SHORTFALL
from streamdet.detect.entities.traffic import subject_of
from streamdet.slicing import keys

_HOSTS_FOR_A_PREFIX = 3


def group_outages(flags: Sequence[Flag], row_keys: U64) -> list[list[Flag]]:
    """Each list begins with the flag that names the outage."""
    by_type: dict[int, dict[str, list[Flag]]] = {keys.HOST: {}, keys.PREFIX: {}, keys.PORT: {}}
    for flag in (flag for flag in flags if flag.measure == SHORTFALL):
        name = subject_of(flag.entity_type, *row_keys[flag.row, :2]).value
        by_type[flag.entity_type].setdefault(name, []).append(flag)
    hosts_in: dict[str, list[list[Flag]]] = {prefix: [] for prefix in by_type[keys.PREFIX]}
    for host in by_type[keys.HOST].values():
        hosts_in.setdefault(subject_of(keys.PREFIX, *row_keys[host[0].row, :2]).value, []).append(host)

    outages = []
    for prefix, hosts in hosts_in.items():
        whole = by_type[keys.PREFIX].get(prefix, [])
        if whole and not 0 < len(hosts) < _HOSTS_FOR_A_PREFIX:
            outages.append([*whole, *(flag for host in hosts for flag in host)])
        else:
            outages += [[*hosts[0], *whole], *hosts[1:]]
    for port in by_type[keys.PORT].values():
        cause = next((outage for outage in outages if outage[0].traffic_class == port[0].traffic_class), None)
        if cause is None:
            outages.append(port)
        else:
            cause += port
    return outages[:MAX_CULPRITS]
