import csv
import json
import os
import pty
import re
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import islice

import pytest
from playwright.sync_api import expect

from streamdet.config import Config
from streamdet.simulation.tour import Tour
from tests.support.browser import chromium, visit

DEMO = [sys.executable, "-m", "streamdet", "demo"]


@contextmanager
def running(*options, stdout=subprocess.PIPE):
    with subprocess.Popen([*DEMO, *options], stdout=stdout, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def test_piped_it_names_every_attack_and_exits(tmp_path):
    scores, report = tmp_path / "scores.csv", tmp_path / "report.html"
    done = subprocess.run([*DEMO, "--scores", scores, "--report", report], capture_output=True, text=True, check=True)
    assert "simulated" in done.stderr
    alerts = [alert for alert in map(json.loads, done.stdout.splitlines()) if alert["severity"] != "info"]
    tour = Tour(Config(), seed=1)
    slices = len(list(tour.opening()))
    for truth in tour.simulation.truth:
        assert any(a["kind"] == truth.kind and a["subject"]["value"] in truth.subjects for a in alerts), truth
    assert len(list(csv.DictReader(scores.read_text().splitlines()))) >= slices
    page = report.read_text(encoding="utf-8")
    assert all(alert["id"] in page for alert in alerts)


def test_on_a_terminal_it_serves_the_page_until_interrupted(monkeypatch):
    controller, terminal = pty.openpty()
    with socket.create_server(("127.0.0.1", 0)) as taken:  # as if the service were running
        monkeypatch.setenv("STREAMDET_HTTP__LISTEN", f"127.0.0.1:{taken.getsockname()[1]}")
        with os.fdopen(controller) as screen, ThreadPoolExecutor() as reader, running(stdout=terminal) as demo:
            os.close(terminal)
            assert any("syn_flood" in line for line in screen)
            reader.submit(screen.read)  # a full terminal would stop the demo
            url = next(found[0] for line in demo.stderr if (found := re.search(r"http://\S+", line)))
            with chromium() as browser, visit(browser, url) as page:
                page.locator(".row", has_text="SYN flood").first.click()
                expect(page.locator("#incident")).to_contain_text("dst host 192.0.2.", timeout=30_000)
                expect(page.locator("#notice")).to_contain_text("simulated")
            demo.send_signal(signal.SIGINT)
            assert demo.wait(60) == 0


def test_emit_prints_a_backlog_that_runs_into_the_present():
    with running("--emit", "--slice", "1s") as demo:
        started = time.time()
        times = (json.loads(line)["time"] for line in islice(demo.stdout, 0, None, 100))
        assert next(times) < started - 60
        assert next(each for each in times if each > started + 3) <= time.time()


@pytest.mark.parametrize(
    ("options", "message"),
    [(["--emit", "--scores", "s.csv"], "--emit"), (["--seed", "-1"], "--seed"), (["--listen", "nowhere"], "HOST:PORT")],
)
def test_bad_options_get_one_line(options, message):
    done = subprocess.run([*DEMO, *options], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert message in done.stderr


def test_a_port_that_was_asked_for_is_not_swapped():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = subprocess.run(
            [*DEMO, "--listen", f"127.0.0.1:{taken.getsockname()[1]}"], capture_output=True, text=True
        )
    assert done.returncode == 1 and "cannot listen on 127.0.0.1" in done.stderr
