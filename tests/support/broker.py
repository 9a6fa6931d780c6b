"""A one-node Apache Kafka on loopback, for tests, benchmarks and `scripts/broker`. Needs only the standard library."""

import argparse
import base64
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

VERSION = "4.1.2"
ROOT = Path(__file__).resolve().parents[2]
JARS = ROOT / ".cache" / f"kafka-{VERSION}"

POM = f"""<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>streamdet</groupId><artifactId>broker</artifactId><version>1</version>
  <dependencies>
    <dependency><groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId><version>{VERSION}</version></dependency>
    <dependency><groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.36</version></dependency>
  </dependencies>
</project>"""

JAVA = (
    "java",
    "-Xmx512m",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-Djava.net.preferIPv4Stack=true",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info",
    "-cp",
    f"{JARS}/*",
)

ONE_NODE = {
    "process.roles": "broker,controller",
    "node.id": 1,
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    "offsets.topic.replication.factor": 1,
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "transaction.state.log.num.partitions": 1,
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1000,
    "log.cleaner.dedupe.buffer.size": 4 << 20,
    "log.index.size.max.bytes": 1 << 20,
}


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def obtain_kafka():
    """Installs Java and Maven if need be, and has Maven fetch the broker once."""
    if subprocess.run([ROOT / "scripts" / "install-programs", "java", *([] if JARS.is_dir() else ["mvn"])]).returncode:
        raise SystemExit("Apache Kafka needs the programs named above")
    if JARS.is_dir():
        return
    print(f"Fetching Apache Kafka {VERSION} with Maven", file=sys.stderr)
    JARS.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=JARS.parent) as folder:
        Path(folder, "pom.xml").write_text(POM)
        goal = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies"
        command = ["mvn", "-q", "-B", goal, "-DincludeScope=runtime", "-DoutputDirectory=jars"]
        if subprocess.run(command, cwd=folder).returncode:
            raise SystemExit(f"Maven could not fetch org.apache.kafka:kafka_2.13:{VERSION}; its messages are above")
        Path(folder, "jars").rename(JARS)


class Broker:
    """A context manager. `secured` names further listeners, such as SASL_SSL; `addresses` has each one's address."""

    def __init__(self, port=None, secured=(), properties=None, format_options=()):
        self.addresses = {name: f"127.0.0.1:{free_port()}" for name in ("CONTROLLER", *secured)}
        self.address = self.addresses["PLAINTEXT"] = f"127.0.0.1:{port or free_port()}"
        self._properties = properties or {}
        self._format_options = format_options
        self._process = None

    def __enter__(self):
        obtain_kafka()
        self._folder = Path(tempfile.mkdtemp(prefix="streamdet-kafka-"))
        self._settings = self._folder / "server.properties"
        try:
            self._format()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.stop(signal.SIGKILL)
        shutil.rmtree(self._folder)

    def _format(self):
        properties = {
            **ONE_NODE,
            "log.dirs": self._folder / "data",
            "controller.quorum.voters": f"1@{self.addresses['CONTROLLER']}",
            "listeners": ",".join(f"{name}://{address}" for name, address in self.addresses.items()),
            **self._properties,
        }
        self._settings.write_text("".join(f"{key}={value}\n" for key, value in properties.items()))
        cluster = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        command = [*JAVA, "kafka.tools.StorageTool", "format", f"--cluster-id={cluster}", "-c", self._settings]
        done = subprocess.run([*command, *self._format_options], capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"Kafka could not format its storage:\n{done.stdout}{done.stderr}")

    def start(self):
        log = self._folder / "broker.log"
        with log.open("w") as output:
            self._process = subprocess.Popen([*JAVA, "kafka.Kafka", self._settings], stdout=output, stderr=output)
        deadline = time.monotonic() + 300
        while "Kafka Server started" not in log.read_text():
            if self._process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"Kafka did not start on {self.address}:\n{log.read_text()[-3000:]}")
            time.sleep(0.1)

    def stop(self, how=signal.SIGTERM):
        """Keeps the data, so that `start` brings the same broker back."""
        if self._process:
            self._process.send_signal(how)
            self._process.wait()


def main():
    parser = argparse.ArgumentParser(prog="scripts/broker", description="Runs Apache Kafka on loopback until Ctrl-C.")
    parser.add_argument("--port", type=int, default=9092, help="default: 9092")
    port = parser.parse_args().port
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        raise SystemExit(f"127.0.0.1:{port} is in use; name another with --port") from None
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with Broker(port) as broker:
            print(
                f"Apache Kafka {VERSION} is ready on {broker.address}. Ctrl-C stops it and deletes its data.",
                flush=True,
            )
            signal.pause()
    except KeyboardInterrupt:
        pass
    except RuntimeError as error:
        raise SystemExit(error) from None


if __name__ == "__main__":
    main()
