import subprocess

import pytest
import yaml

from tests.support.monitoring import ROOT, program


@pytest.fixture(scope="session")
def services():
    """The services of docker-compose.yml, as Compose itself reads them."""
    has_plugin = subprocess.run("docker compose version", shell=True, capture_output=True).returncode == 0
    compose = ["docker", "compose"] if has_plugin else [program("docker-compose")]
    done = subprocess.run([*compose, "--profile", "demo", "config"], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return yaml.safe_load(done.stdout)["services"]
