"""A second broker, with TLS, SASL and an authorizer."""

import asyncio
import subprocess

import pytest
from aiokafka import AIOKafkaClient
from aiokafka.protocol.admin import CreateAclsRequest

from tests.support.broker import Broker
from tests.support.deployment import served_through, write_lines
from tests.support.kafka import consume, create_topic
from tests.support.worker import Worker, streamdet

PASSWORD = "correct-horse-7"
TOPIC, GROUP = 2, 3
READ, WRITE, DELETE = 3, 4, 6
LITERAL, PREFIXED, ALLOW = 3, 4, 3


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keys")

    def make(name, *options):
        command = [
            "openssl",
            "req",
            "-x509",
            "-newkey",
            "ec",
            "-pkeyopt",
            "ec_paramgen_curve:P-256",
            "-nodes",
            "-days",
            "2",
        ]
        files = ["-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.pem"]
        subprocess.run([*command, *files, *options], cwd=folder, check=True, capture_output=True)

    for authority in "ca", "stranger":
        make(authority, "-addext", "keyUsage=critical,keyCertSign")
    signed = ["-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"]
    make("broker", *signed, "-addext", "subjectAltName=IP:127.0.0.1")
    make("client", *signed)
    (folder / "store.pem").write_text((folder / "broker.key").read_text() + (folder / "broker.pem").read_text())
    (folder / "password").write_text(PASSWORD + "\n")
    return folder


@pytest.fixture(scope="module")
def secured(keys):
    login, listener = "org.apache.kafka.common.security", "listener.name.sasl_ssl"
    properties = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": keys / "store.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": keys / "ca.pem",
        "listener.name.ssl.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
        f"{listener}.plain.sasl.jaas.config": f'{login}.plain.PlainLoginModule required user_admin="{PASSWORD}";',
        f"{listener}.scram-sha-512.sasl.jaas.config": f"{login}.scram.ScramLoginModule required;",
        "listener.security.protocol.map": "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_SSL:SASL_SSL",
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS;User:admin;User:CN=client",
    }
    scram = ["--add-scram", f"SCRAM-SHA-512=[name=limited,password={PASSWORD}]"]
    with Broker(secured=["SSL", "SASL_SSL"], properties=properties, format_options=scram) as broker:
        yield broker


def login(keys, user="limited", mechanism="SCRAM-SHA-512"):
    settings = {"sasl_mechanism": mechanism, "username": user, "password": PASSWORD, "ca_file": keys / "ca.pem"}
    return {f"kafka.{key}": value for key, value in settings.items()}


def allow(address, *grants):
    async def run():
        client = AIOKafkaClient(bootstrap_servers=address)
        await client.bootstrap()
        for kind, resource, pattern, operation in grants:
            request = CreateAclsRequest(kind, resource, pattern, "User:limited", "*", operation, ALLOW)
            assert (await client.send(client.get_random_node(), request)).creation_responses[0][0] == 0
        await client.close()

    asyncio.run(run())


def test_sasl_ssl_with_the_documented_permissions_only(secured, keys, name, hour, hour_detected, tmp_path):
    address, topic = secured.addresses["SASL_SSL"], f"{name}-flows"
    allow(
        secured.address,
        (TOPIC, topic, LITERAL, READ),
        (TOPIC, f"{name}.", PREFIXED, READ),
        (TOPIC, f"{name}.", PREFIXED, WRITE),
        (TOPIC, f"{name}.checkpoints", LITERAL, DELETE),
        (GROUP, f"{name}.", PREFIXED, READ),
    )
    with Worker(address, name, [topic], login(keys)) as worker:
        assert worker.process.wait(300) == 1
        assert f"topic {name}.alerts is missing or hidden, and Kafka refuses to create it" in worker.log()

    for own in "alerts", "dead-letters", "slices", "summaries", "checkpoints":
        create_topic(secured.address, f"{name}.{own}", partitions=2)
    flows = write_lines(tmp_path / "flows.ndjson", hour)
    streamdet("replay", flows, "--brokers", address, "--topic", topic, settings=login(keys, "admin", "PLAIN"))
    settings = login(keys) | {"kafka.password_file": keys / "password", "kafka.checkpoint_interval": "1s"}
    del settings["kafka.password"]
    with Worker(address, name, [topic], settings, ["--verbose"]) as worker:
        assert served_through(worker, secured.address, name, hour_detected) == hour_detected
        ids = {alert_id for alert_id, _ in hour_detected.alerts}
        worker.wait_for(lambda: all(each in worker.get("/page/overview") for each in ids), "the page")
        shown = worker.get("/metrics") + worker.get("/") + worker.get("/page/overview")
        assert worker.stop() == 0
        assert PASSWORD not in shown + worker.log()
        assert "cannot delete" not in worker.log()


def test_mutual_tls(secured, keys, name, hour, tmp_path):
    address, flows = secured.addresses["SSL"], write_lines(tmp_path / "flows.ndjson", hour[:100])
    settings = {"kafka.ca_file": keys / "ca.pem"}
    refused = streamdet("replay", flows, "--brokers", address, "--topic", name, settings=settings, check=False)
    assert "client certificate" in refused.stderr

    settings |= {"kafka.cert_file": keys / "client.pem", "kafka.key_file": keys / "client.key"}
    streamdet("replay", flows, "--brokers", address, "--topic", name, settings=settings)
    assert len(consume(secured.address, name)) == 100
    with Worker(address, name, [name], settings) as worker:
        worker.wait_for(lambda: worker.metric("streamdet_records_total") == 100)


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("password", "wrong-horse", "wrong user name or password for 'limited'"),
        ("ca_file", "{keys}/stranger.pem", "the broker's certificate is not trusted"),
        ("sasl_mechanism", "SCRAM-SHA-256", "does not offer SASL SCRAM-SHA-256"),
    ],
)
def test_a_refused_login_says_why(secured, keys, name, key, value, message):
    settings = login(keys) | {f"kafka.{key}": value.format(keys=keys)}
    with Worker(secured.addresses["SASL_SSL"], name, settings=settings) as worker:
        assert worker.process.wait(300) == 1
        assert message in worker.log().splitlines()[-1]
        assert "horse" not in worker.log()
        assert "Traceback" not in worker.log()
