"""A capture, exported by softflowd, collected by pmacct and carried by Kafka, arrives with its totals."""

import random
import re
import struct
import subprocess
import time
from ipaddress import ip_address

from tests.support.broker import free_port
from tests.support.kafka import broker, create_topic, name  # noqa: F401
from tests.support.monitoring import DEPLOY, program, running
from tests.support.worker import Worker

CONVERSATIONS = 60


def ip_packet(src, dst, proto, ports, payload):
    tcp, udp = struct.pack("!IIBBHHH", 1, 1, 5 << 4, 0x18, 8192, 0, 0), struct.pack("!HH", 8 + payload, 0)
    body = struct.pack("!HH", *ports) + (tcp if proto == 6 else udp) + bytes(payload)
    if src.version == 4:
        return struct.pack("!BBHIBBH", 0x45, 0, 20 + len(body), 0, 64, proto, 0) + src.packed + dst.packed + body
    return struct.pack("!IHBB", 6 << 28, len(body), proto, 64) + src.packed + dst.packed + body


def write_capture(path):
    """TCP and UDP over IPv4 and IPv6, each way, for a few minutes. Returns the IP size of every packet."""
    choose, packets, start = random.Random(1), [], int(time.time()) - 1800
    for number in range(CONVERSATIONS):
        client, server = map(ip_address, choose.choice([("192.0.2.1", "198.51.100.7"), ("2001:db8::1", "2001:db8::7")]))
        proto = choose.choice([6, 17])
        directions = (client, server, proto, (40_000 + number, 443)), (server, client, proto, (443, 40_000 + number))
        for turn in range(choose.randrange(2, 20)):
            packets.append((start + 3 * number + turn, ip_packet(*directions[turn % 2], choose.randrange(20, 1400))))
    with path.open("wb") as file:
        file.write(struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 1))
        for second, packet in sorted(packets):
            frame = bytes(12) + (b"\x08\x00" if packet[0] == 0x45 else b"\x86\xdd") + packet
            file.write(struct.pack("<IIII", second, 0, len(frame), len(frame)) + frame)
    return [len(packet) for _, packet in packets]


def test_netflow_arrives_with_the_captures_totals(broker, name, tmp_path):  # noqa: F811
    sizes, port, topic = write_capture(tmp_path / "capture.pcap"), free_port(), f"{name}-flows"
    changes = {
        "nfacctd_port": port,
        "kafka_broker_port": broker.address.rpartition(":")[2],
        "kafka_topic": topic,
        "kafka_refresh_time": 1,
    }
    config = (DEPLOY / "pmacct/nfacctd.conf").read_text()
    for key, value in changes.items():
        config = re.sub(rf"(?m)^{key}:.*", f"{key}: {value}", config)
    (tmp_path / "nfacctd.conf").write_text(config)
    create_topic(broker.address, topic)

    log = tmp_path / "nfacctd.log"
    with (
        running([program("nfacctd"), "-f", tmp_path / "nfacctd.conf"], log),
        Worker(broker.address, name, [topic], {"kafka.idle_after": "3s"}) as worker,
    ):
        worker.wait_for(lambda: "Purging cache - END" in log.read_text(), "the collector and its Kafka plugin")
        export = f"-d -r capture.pcap -a -v 9 -6 -n 127.0.0.1:{port} -c none -p softflowd.pid"
        subprocess.run([program("softflowd"), *export.split()], cwd=tmp_path, check=True, timeout=60)
        worker.wait_for(lambda: worker.metric("streamdet_traffic_packets_total") >= len(sizes), "every packet")
        assert worker.metric("streamdet_records_total", format="pmacct") == 2 * CONVERSATIONS
        assert worker.metric("streamdet_traffic_packets_total") == len(sizes)
        assert worker.metric("streamdet_traffic_bytes_total") == sum(sizes)
