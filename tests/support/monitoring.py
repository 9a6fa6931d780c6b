"""Real monitoring programs on loopback, and a receiver for webhooks."""

import json
import os
import shutil
import signal
import subprocess
import threading
import urllib.request
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import yaml

from tests.support.broker import ROOT, free_port
from tests.support.kafka import wait_for

DEPLOY = ROOT / "deploy"


def program(*names):
    """The path of the first of these that is installed. Its absence fails CI, and skips the test elsewhere."""
    for name in names:
        if path := shutil.which(name) or shutil.which(name, path="/usr/sbin"):
            return path
    return (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{names[0]} is not installed")


def fetch(url):
    """The body, or None while the server is not ready."""
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=30) as response:
            return response.read().decode()
    except OSError:
        return None


@contextmanager
def running(command, log, ready_url=None, **options):
    with log.open("a") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, start_new_session=True, **options)
    try:
        if ready_url:
            wait_for(lambda: process.poll() is not None or fetch(ready_url), ready_url)
            assert process.poll() is None, log.read_text()
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)  # its children too
        process.wait()


class Alertmanager:
    """Runs the shipped configuration, sped up, with each receiver posting to its own path of `receiver`."""

    def __init__(self, folder, receiver):
        self.url = f"http://127.0.0.1:{free_port()}"
        self._folder = folder / f"alertmanager-{self.url.rpartition(':')[2]}"
        self._folder.mkdir()
        config = yaml.safe_load((DEPLOY / "alertmanager/alertmanager.yml").read_text())
        config["route"] |= {"group_wait": "100ms", "group_interval": "200ms"}
        for each in config["receivers"]:
            each["webhook_configs"] = [{"url": f"{receiver.url}/{each['name']}"}]
        (self._folder / "config.yml").write_text(yaml.safe_dump(config))

    def running(self):
        command = [
            program("prometheus-alertmanager", "alertmanager"),
            f"--config.file={self._folder / 'config.yml'}",
            f"--storage.path={self._folder}",
            f"--web.listen-address={self.url.removeprefix('http://')}",
            "--cluster.listen-address=",
        ]
        return running(command, self._folder / "log", f"{self.url}/-/ready")

    def firing(self):
        return json.loads(fetch(f"{self.url}/api/v2/alerts"))


class Receiver(ThreadingHTTPServer):
    """Answers posts with `status`, or hangs while that is None. Keeps those it accepted."""

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.status = 200
        self.posts = []  # path, headers, parsed body
        self.closed = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.closed.set()
        self.shutdown()
        self.server_close()

    def bodies(self, path=None):
        return [body for posted_to, _, body in self.posts if path in (None, posted_to)]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if (status := self.server.status) is None:
            self.server.closed.wait()
            return
        if status == 200:
            self.server.posts.append((self.path, self.headers, body))
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass
