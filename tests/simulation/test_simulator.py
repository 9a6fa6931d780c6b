from dataclasses import fields, replace
from datetime import UTC, datetime
from ipaddress import ip_network

import numpy as np
import pytest

from streamdet.ingest.records import ROLE_REPLY, ROLE_REQUEST, ROLE_UNANSWERED, ROLE_UNKNOWN, Records
from streamdet.network import TCP, UDP, unpack_address, within
from streamdet.simulation import KINDS, Attack, Scenario, Simulation
from streamdet.times import DAY, HOUR, MINUTE, from_datetime

SHORT = Scenario(duration=10 * MINUTE, flows_per_minute=1_000, hosts=200, step=MINUTE)
UNROUTED = [
    "10.0.0.0/8",
    "192.0.2.0/24",
    "198.18.0.0/15",
    "198.51.100.0/24",
    "203.0.113.0/24",
    "240.0.0.0/4",
    "2001:db8::/32",
]


def same(a, b):
    return all(np.array_equal(getattr(a, column.name), getattr(b, column.name)) for column in fields(Records))


def involving(records, subject):
    if subject[:3] in ("tcp", "udp"):
        proto, port = TCP if subject[:3] == "tcp" else UDP, int(subject[4:])
        return (records.proto == proto) & ((records.src_port == port) | (records.dst_port == port))
    return within(records.src, ip_network(subject)) | within(records.dst, ip_network(subject))


def test_the_seed_decides_the_traffic():
    simulation = Simulation(SHORT)
    assert same(simulation.records(), simulation.records())
    assert same(simulation.records(), Simulation(SHORT).records())
    assert not same(simulation.records(), Simulation(replace(SHORT, seed=2)).records())


def test_records_are_well_formed_in_order_and_name_no_real_host():
    scenario = replace(SHORT, attacks=tuple(Attack(kind, at=MINUTE) for kind in KINDS))
    records = Simulation(scenario).records()
    assert (np.diff(records.end) >= 0).all()
    assert scenario.start <= records.end[0] and records.end[-1] < scenario.start + scenario.duration
    assert ((records.end - MINUTE <= records.start) & (records.start <= records.end)).all()
    assert ((28 * records.packets <= records.bytes) & (records.bytes <= 1500 * records.packets)).all()
    assert records.packets.min() == 1
    for addresses in records.src, records.dst:
        assert np.any([within(addresses, ip_network(network)) for network in UNROUTED], axis=0).all()
    assert {unpack_address(*address).version for address in records.src[:1000]} == {4, 6}


def test_only_two_way_records_say_who_opened():
    assert set(Simulation(SHORT).records().role) == {ROLE_UNKNOWN}
    roles = np.bincount(Simulation(replace(SHORT, two_way=True)).records().role)
    assert roles[ROLE_REQUEST] == roles[ROLE_REPLY] > 5 * roles[ROLE_UNANSWERED] > 0


def test_sizes_and_activity_have_heavy_tails():
    records = Simulation(SHORT).records()
    assert np.sort(records.bytes)[-len(records) // 20 :].sum() > records.bytes.sum() / 2
    activity = np.unique(records.src[within(records.src, ip_network("10.0.0.0/8")), 1], return_counts=True)[1]
    assert activity.max() > 5 * np.median(activity)


@pytest.mark.parametrize("kind", KINDS)
def test_an_attack_changes_only_its_subjects_traffic_and_only_while_it_lasts(kind):
    simulation = Simulation(replace(SHORT, attacks=(Attack(kind, at=3 * MINUTE + 7, duration=4 * MINUTE),)))
    (truth,), attacked, quiet = simulation.truth, simulation.records(), Simulation(SHORT).records()

    def touched(records):
        return involving(records, truth.subjects[0]) & (truth.start <= records.end) & (records.end < truth.end)

    assert same(attacked.take(~touched(attacked)), quiet.take(~touched(quiet)))
    if kind == "outage":
        assert touched(attacked).sum() == 0 and touched(quiet).sum() > 100
    else:
        assert 0.9 * 1600 < len(attacked) - len(quiet) < 2.2 * 1600  # answers at most double it


def test_an_unknown_attack_is_refused():
    with pytest.raises(ValueError, match="syn_flood"):
        Simulation(Scenario(attacks=(Attack("smurf", at=0),)))


def test_the_rhythm_is_daily_and_weekly_and_follows_daylight_saving():
    monday = from_datetime(datetime(2025, 3, 24, tzinfo=UTC))  # Prague's clocks go forward on the 30th
    scenario = Scenario(duration=14 * DAY, flows_per_minute=30, hosts=60, start=monday, timezone="Europe/Prague")
    hourly = np.bincount((Simulation(scenario).records().end - monday) // HOUR).reshape(2, 7, 24)
    assert hourly.mean() / 60 == pytest.approx(30, rel=0.1)
    winter, summer = hourly[:, :5].mean(axis=1)
    assert winter[10] > 3 * winter[2]
    assert winter[10] > 1.8 * hourly[0, 5:, 10].mean()
    assert min(range(-3, 4), key=lambda hours: np.abs(np.roll(summer, hours) - winter).sum()) == 1
