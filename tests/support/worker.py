"""Real `streamdet` processes against a test's own broker."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import urllib.error
import urllib.request
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from tests.support.broker import free_port
from tests.support.kafka import consume, wait_for

STREAMDET = (sys.executable, "-m", "streamdet")


def environment(settings):
    """Settings by dotted key, as the variables that give them."""
    return os.environ | {f"STREAMDET_{key.upper().replace('.', '__')}": str(value) for key, value in settings.items()}


def streamdet(*arguments, settings=None, check=True):
    """Run a command to its end."""
    command = [*STREAMDET, *map(str, arguments)]
    done = subprocess.run(command, env=environment(settings or {}), capture_output=True, text=True, timeout=600)
    assert not (check and done.returncode), done.stderr
    return done


def published(address, topic):
    """A topic's JSON messages."""
    return [json.loads(message.value) for message in consume(address, topic)]


class Worker:
    """One `streamdet run`, started at once. As a context manager, it is killed on leaving."""

    def __init__(self, address, name, topics=(), settings=None, arguments=()):
        self.listen = f"127.0.0.1:{free_port()}"
        self._folder = tempfile.TemporaryDirectory()
        self._log = Path(self._folder.name, "log")
        command = [*STREAMDET, "run", "--brokers", address, "--name", name, "--listen", self.listen]
        command += [*(f"--topic={topic}" for topic in topics), *map(str, arguments)]
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                command, env=environment(settings or {}), stdout=log, stderr=log, cwd=self._folder.name
            )

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        self.stop(signal.SIGKILL)
        if failure:
            print(self.log()[-6000:])
        self._folder.cleanup()

    def stop(self, how=signal.SIGTERM):
        """Returns the exit status."""
        self.process.send_signal(how)
        return self.process.wait(120)

    def log(self):
        return self._log.read_text()

    def files(self):
        """What it has written to its working folder."""
        return [path for path in Path(self._folder.name).iterdir() if path != self._log]

    def request(self, path):
        """The status and body, or (None, "") while it does not answer."""
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with opener.open(f"http://{self.listen}{path}", timeout=60) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()
        except OSError:
            return None, ""

    def get(self, path):
        return self.request(path)[1]

    def metric(self, name, **labels):
        """The sum of the samples that have these labels."""
        samples = [
            sample for family in text_string_to_metric_families(self.get("/metrics")) for sample in family.samples
        ]
        return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())

    def wait_for(self, condition, what="the condition", seconds=300):
        """Fails at once if the worker exits."""

        def checked():
            assert self.process.poll() is None, f"the worker exited:\n{self.log()[-4000:]}"
            return condition()

        return wait_for(checked, what, seconds)

    def wait_until_ready(self):
        self.wait_for(lambda: self.request("/readyz")[0] == 200, "readiness")
        return self
