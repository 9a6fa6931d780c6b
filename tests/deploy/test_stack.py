"""The commands of docker-compose.yml, with real Kafka, Prometheus and Alertmanager on loopback."""

import json
import math
import os
import re
import signal
import subprocess
import sys
import time
import uuid
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path
from urllib.parse import urlencode

import jsonschema
import numpy as np
import pytest
import yaml

from tests.support.broker import free_port
from tests.support.kafka import broker, create_topic, produce, wait_for  # noqa: F401
from tests.support.monitoring import DEPLOY, ROOT, Alertmanager, Receiver, fetch, program, running
from tests.support.worker import environment, published


class Stack(ExitStack):
    """Alertmanager is down until a test starts it."""

    def __init__(self, services, brokers, folder):
        super().__init__()
        self.services, self.brokers, self.folder = services, brokers, folder
        self.name = f"t{uuid.uuid4().hex[:8]}"
        self.topic = f"{self.name}-input"
        self.listen, self.prometheus = f"127.0.0.1:{free_port()}", f"127.0.0.1:{free_port()}"
        self.receiver = self.enter_context(Receiver())
        self.alertmanager = Alertmanager(folder, self.receiver)

    def start(self, service, command=None, ready_url=None):
        addresses = {
            "kafka:19092": self.brokers,
            "0.0.0.0:9464": self.listen,
            "http://alertmanager:9093": self.alertmanager.url,
        }
        variables = environment(
            {
                "kafka.name": self.name,
                "kafka.topics": self.topic,
                "kafka.checkpoint_interval": "1s",
                "kafka.session_timeout": "6s",
                "sinks.max_age": "40m",
                "sinks.alertmanager.min_firing": "2s",
                "sinks.webhook.url": f"{self.receiver.url}/webhook",
            }
        )
        variables |= {key: addresses[value] for key, value in self.services[service]["environment"].items()}
        variables["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{variables['PATH']}"
        command = command or self.services[service]["command"]
        log = self.folder / f"{service}.log"
        return self.enter_context(running(command, log, ready_url, env=variables, cwd=ROOT / "config"))

    def start_worker(self):
        self.worker = self.start("streamdet", ready_url=f"http://{self.listen}/readyz")

    def start_prometheus(self):
        config = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())
        config["global"]["scrape_interval"] = "500ms"
        config["rule_files"] = [str(DEPLOY / "prometheus" / name) for name in config["rule_files"]]
        config["scrape_configs"][0]["static_configs"] = [{"targets": [self.listen]}]
        del config["alerting"]
        (self.folder / "prometheus.yml").write_text(yaml.safe_dump(config))
        command = [program("prometheus"), "--config.file=prometheus.yml", "--storage.tsdb.path=data"]
        command.append(f"--web.listen-address={self.prometheus}")
        ready_url = f"http://{self.prometheus}/-/ready"
        self.enter_context(running(command, self.folder / "prometheus.log", ready_url, cwd=self.folder))

    def query(self, expression):
        answer = fetch(f"http://{self.prometheus}/api/v1/query?{urlencode({'query': expression})}")
        assert answer, f"Prometheus refused {expression}"
        return [float(series["value"][1]) for series in json.loads(answer)["data"]["result"]]

    def wait_for(self, condition, what, seconds=300):
        def checked():
            assert self.worker.poll() is None, (self.folder / "streamdet.log").read_text()
            return condition()

        return wait_for(checked, what, seconds)

    def alerts(self):
        return published(self.brokers, f"{self.name}.alerts")


def count_windows():
    """The last hour of three links."""
    start, volumes = int(time.time()) // 60 * 60 - 3600, np.random.default_rng(1).poisson(1000, (60, 3)).tolist()
    for minute, counts in enumerate(volumes):
        window = {"time": start + 60 * minute, "stream": "links", "counts": dict(zip("abc", counts, strict=True))}
        yield json.dumps(window).encode()


@pytest.fixture(scope="module")
def stack(services, broker, tmp_path_factory):  # noqa: F811
    """Once the demo's opening has been scored."""
    with Stack(services, broker.address, tmp_path_factory.mktemp("stack")) as stack:
        create_topic(broker.address, stack.topic)
        stack.start_prometheus()
        stack.start_worker()
        stack.wait_for(lambda: stack.query("streamdet_healthy"), "the first scrape")
        *shell, pipeline = services["demo"]["command"]
        stack.start("demo", [*shell, f"{pipeline} --topic {stack.topic}"])
        produce(broker.address, stack.topic, [*count_windows(), b"{unreadable", b""])
        caught_up = 'time() - streamdet_slice_end_timestamp_seconds{stream="default"} < 240'
        stack.wait_for(lambda: stack.query(caught_up), "the demo's opening")
        yield stack


def test_promtool_accepts_the_live_metrics(stack):
    metrics = fetch(f"http://{stack.listen}/metrics")
    done = subprocess.run([program("promtool"), "check", "metrics"], input=metrics, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert not re.search(r'"[^"]*(\d+\.\d+\.\d+\.\d+|::)[^"]*"', metrics)


def test_every_query_of_the_dashboard_and_the_manual_returns_data(stack):
    dashboard = json.loads((DEPLOY / "grafana/dashboards/streamdet.json").read_text())
    queries = [target["expr"] for panel in dashboard["panels"] for target in panel.get("targets", [])]
    queries += re.findall(r"label_values\((\w+)", json.dumps(dashboard["templating"]))
    queries += re.findall(r"```promql\n(.*?)```", (ROOT / "docs/metrics.md").read_text(), re.DOTALL)
    assert len(queries) > 30
    for query in queries:
        filled = query.replace("$stream", ".*").replace("$__rate_interval", "10m")
        stack.wait_for(lambda filled=filled: any(map(math.isfinite, stack.query(filled))), query, seconds=60)


def test_the_images_health_check_passes(stack):
    command = json.loads(re.search(r"    CMD (.*)", (DEPLOY / "docker/Dockerfile").read_text())[1])
    port = stack.listen.rpartition(":")[2]
    assert subprocess.run([sys.executable, *(word.replace("9464", port) for word in command[1:])]).returncode == 0


def test_real_alerts_fit_the_schema(stack):
    schema = json.loads((ROOT / "streamdet/alerts/alert.schema.json").read_text())
    alerts = stack.alerts()
    assert {"open", "resolved"} <= {alert["status"] for alert in alerts}
    for alert in alerts:
        jsonschema.validate(alert, schema)


def test_the_manuals_subscriber_prints_incidents(stack):
    source = re.search(r"```python\n(.*?)```", (ROOT / "docs/sinks.md").read_text(), re.DOTALL)[1]
    assert len(source.splitlines()) <= 10
    log, first = stack.folder / "subscriber.log", stack.alerts()[0]
    with running([sys.executable, "-c", source, stack.brokers, f"{stack.name}.alerts"], log):
        stack.wait_for(lambda: repr(first["summary"]) in log.read_text(), "the subscriber", seconds=60)


def test_incidents_outlast_a_dead_alertmanager_and_a_restart_then_fire_and_resolve(stack):
    def incidents(alerts):
        return {alert["id"] for alert in alerts}

    def notified(status):
        alerts = [
            alert for path in ("/warnings", "/pager") for b in stack.receiver.bodies(path) for alert in b["alerts"]
        ]
        return {alert["labels"]["incident"] for alert in alerts if alert["status"] == status}

    resolved = [alert for alert in stack.alerts() if alert["severity"] != "info" and alert["status"] == "resolved"]
    backlog = incidents(alert for alert in resolved if _minutes_ago(alert["time"]) > 45)
    ended = incidents(alert for alert in resolved if _minutes_ago(alert["time"]) < 35)
    assert backlog and ended

    stack.wait_for(lambda: ended <= incidents(stack.receiver.bodies("/webhook")), "the webhook")
    assert stack.query('streamdet_sink_requests_total{sink="alertmanager", outcome="failed"} > 0')
    stack.worker.send_signal(signal.SIGTERM)
    assert stack.worker.wait() == 0
    with stack.alertmanager.running():
        stack.start_worker()
        stack.wait_for(lambda: ended <= notified("firing") & notified("resolved"), "notifications")
    assert backlog.isdisjoint(notified("firing") | incidents(stack.receiver.bodies("/webhook")))
    posted = [(alert["id"], alert["sequence"]) for alert in stack.receiver.bodies("/webhook")]
    assert len(posted) == len(set(posted))


def _minutes_ago(text):
    return (time.time() - datetime.fromisoformat(text).timestamp()) / 60
