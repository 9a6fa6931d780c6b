"""The real output of several collectors for two captures, against totals taken with other tools."""

import base64
import json
from collections import Counter

from tests.support.inputs import decode, flows_of, read_paths, records_of

CAPTURES = {"call": (1251, 175_592), "web": (126, 22_896)}
DIFFERENT = {
    "argus/call.binetflow": (1251, 193_106),  # frame bytes, of the IP rows
    "argus/web.binetflow": (126, 24_660),
    "goflow2/call.v2.nf9-sampled10.ndjson": (1260, 163_430),  # the stated rate applies
    "goflow2/call.v2.sflow-sampled4.ndjson": (1288, 217_624),
}


def read_sample(path):
    if "kafka-values" in path.name:
        return decode([base64.b64decode(line) for line in path.read_bytes().splitlines()])
    if "kafka-messages" in path.name:
        return decode([json.loads(line)["value"].encode() for line in path.read_bytes().splitlines()])
    return read_paths([path])


def test_every_sample_gives_its_totals(shared):
    folder = shared / "formats"
    expected = {
        name: (t["packets"], t["bytes"]) for name, t in json.loads((folder / "totals.json").read_text()).items()
    }
    for path in (*folder.glob("tshark/*"), *folder.glob("pcap/*.pcap")):
        expected[f"{path.parent.name}/{path.name}"] = CAPTURES[path.name.split(".")[0]]
    expected |= DIFFERENT
    found = {name: records_of(read_sample(folder / name)) for name in expected}
    assert {name: (rows.packets.sum(), rows.bytes.sum()) for name, rows in found.items()} == expected


def test_every_sample_is_read_without_a_skip(shared):
    kinds = ("argus", "aws-vpc", "filebeat", "goflow2", "nfdump", "pmacct", "suricata", "tshark", "zeek")
    paths = [path for kind in kinds for path in (shared / "formats" / kind).iterdir()]
    tallies = {path.name: read_sample(path).tally for path in paths}
    assert len(tallies) > 60
    assert [name for name, tally in tallies.items() if tally.skipped or not tally.accepted] == []


def test_the_tools_agree_on_the_packets_of_every_conversation(shared):
    def conversations(name):
        packets = Counter()
        for f in flows_of(read_sample(shared / "formats" / name)):
            packets[f.src, f.dst, f.proto, f.src_port, f.dst_port] += f.packets
        return packets

    for capture, names in {
        "call": ("goflow2/call.v1.ipfix.kafka-values.b64", "nfdump/call.1.7.8.csv", "tshark/call.fields.tsv"),
        "web": ("zeek/web.conn.log", "argus/web.binetflow", "pmacct/web.nfacctd.flows.ndjson", "nfdump/web.1.7.1.csv"),
    }.items():
        for name in names:
            assert conversations(name) == conversations(f"pcap/{capture}.pcap"), name


def test_local_stamps_take_the_configured_zone(shared):
    folder = shared / "formats" / "nfdump"
    berlin = read_paths([folder / "call.1.7.1.tz-berlin.csv"], timezone="Europe/Berlin")
    assert flows_of(berlin) == flows_of(read_paths([folder / "call.1.7.1.csv"]))
