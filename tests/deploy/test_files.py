"""What can be checked of the deployment files without a container engine or a cluster."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import yaml

from streamdet.cli import run
from streamdet.cli.main import main
from tests.support.broker import JAVA, obtain_kafka
from tests.support.monitoring import DEPLOY, ROOT, program


def succeeds(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def test_prometheus_accepts_its_configuration_and_the_rules_pass_their_tests():
    succeeds(program("promtool"), "check", "config", DEPLOY / "prometheus/prometheus.yml")
    succeeds(program("promtool"), "test", "rules", DEPLOY / "prometheus/rules.test.yml")


def test_every_rule_has_a_test():
    rules = re.findall(r"alert: (\w+)", (DEPLOY / "prometheus/rules.yml").read_text())
    assert set(re.findall(r"alertname: (\w+)", (DEPLOY / "prometheus/rules.test.yml").read_text())) == set(rules)


def test_images_are_pinned_and_ports_are_on_loopback(services):
    for name, service in services.items():
        assert "build" in service or re.search(r":v?\d+\.\d+\.\d+$", service["image"]), name
        assert "build" in service or "healthcheck" in service, name  # streamdet's is in its image
        assert all("127.0.0.1" in str(port) for port in service.get("ports", [])), name


def test_every_mounted_and_copied_path_exists():
    mounted = re.findall(r"- \./(\S+?):", (ROOT / "docker-compose.yml").read_text())
    copies = re.findall(r"(?m)^COPY ([^-].*) \S+$", (DEPLOY / "docker/Dockerfile").read_text())
    admitted = re.findall(r"(?m)^!(.*)", (ROOT / ".dockerignore").read_text())
    copied = [path for copy in copies for path in copy.split()]
    assert mounted and copied
    assert [path for path in mounted + copied if not (ROOT / path).exists()] == []
    assert all(path.startswith(tuple(admitted)) for path in copied)


def test_kafka_accepts_its_settings(services, tmp_path):
    variables = services["kafka"]["environment"] | {"KAFKA_LOG_DIRS": tmp_path / "data"}
    settings = {key[6:].lower().replace("_", "."): value for key, value in variables.items() if key[:6] == "KAFKA_"}
    (tmp_path / "server.properties").write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
    obtain_kafka()
    arguments = ["format", "--cluster-id", variables["CLUSTER_ID"], "--config", tmp_path / "server.properties"]
    succeeds(*JAVA, "kafka.tools.StorageTool", *arguments)


def test_kubernetes_and_systemd_start_a_valid_command(monkeypatch):
    deployment = next(yaml.safe_load_all((DEPLOY / "kubernetes/streamdet.yaml").read_text()))
    [container] = deployment["spec"]["template"]["spec"]["containers"]
    unit_command = re.search(r"ExecStart=(.*)", (DEPLOY / "systemd/streamdet.service").read_text())[1]
    started = []
    monkeypatch.setattr(run, "run", lambda args: started.append(Path(args.config).name))
    for command in container["args"], shlex.split(unit_command):
        main(command[1:])
    assert started == ["streamdet.toml", "streamdet.toml"]


def test_the_image_build_reaches_every_compiled_loop():
    """A failure names a loop that a container would compile at every start: give fill_cache.py an input for it."""
    unreached = """
import gc, runpy, sys
from streamdet.jit import _Compiled
runpy.run_path(sys.argv[1], run_name="__main__")
loops = [loop for loop in gc.get_objects() if isinstance(loop, _Compiled)]
print(*(loop._function.__qualname__ for loop in loops if loop._dispatcher is None and "inline" not in loop._options))
"""
    assert succeeds(sys.executable, "-c", unreached, DEPLOY / "docker/fill_cache.py").stdout.split() == []
