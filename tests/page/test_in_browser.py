"""The page in a real browser. Every visit also checks for console errors and outside requests."""

from contextlib import ExitStack

import numpy as np
import pytest
from playwright.sync_api import expect

from streamdet.cli.main import main
from streamdet.detect.findings import Fit
from streamdet.page.history import History
from streamdet.page.report import write_detection_report
from streamdet.page.server import serving
from tests.support.browser import PHONE, chromium, visit
from tests.support.reports import alert, slice_report

MARKUP = '</script><a href="#x">%{x} &amp; $1$</a><img src=x>'
EVIDENCE = {
    "observed": {"bits_per_second": 840e6, "flows_per_second": 38.5},
    "expected": {"bits_per_second": 1.2e6, "flows_per_second": 0},
    "top_peers": [{"address": "198.51.100.9", "share": 0.42}],
    "examples": [{"time": "2025-03-17T00:40:01.5Z", "src_port": 50123, "bytes": 46800}],
    "capture_filter": "dst host 192.0.2.7 and udp src port 123",
    "never_heard_of": {"depth": {"angles": [1.5, None], "sure": True}, "pairs": [["a", 1]], "none": []},
}

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as instance:
        yield instance


def two_incidents():
    history = History()
    for minute in range(60):
        warm = minute >= 10
        history.add(
            slice_report(minute, 9e8 if minute == 40 else 1e6, 1.0 if warm else None, missing=minute in (15, 16))
        )
    history.add_alert(alert("scan", 0, "open", 20, "203.0.113.5", kind="port_scan"))
    history.add_alert(alert("scan", 1, "resolved", 20, "203.0.113.5", kind="port_scan", evidence={}))
    history.add_alert(alert("ntp", 0, "open", 40, kind="amplification", severity="critical", evidence=EVIDENCE))
    history.add_alert(alert("minor", 0, "open", 50, severity="info"))
    return history


def report_url(history, folder):
    write_detection_report(history, folder / "report.html")
    return (folder / "report.html").as_uri()


def drawn(page, chart, trace):
    script = "(node, name) => node.data.find((trace) => trace.name === name).y"
    return page.locator(f"#{chart}").evaluate(script, trace)


def time_ranges(page):
    return page.evaluate(
        "['traffic', 'scores', 'matching'].map((id) => document.getElementById(id).layout.xaxis.range)"
    )


def test_a_report_shows_the_charts_and_each_incident_with_its_evidence(browser, tmp_path):
    with visit(browser, report_url(two_incidents(), tmp_path)) as page:
        detail = page.locator("#incident")
        expect(detail.locator("h3")).to_have_text("Amplification: 192.0.2.7")
        for text in "840 Mbit/s", "1.2 Mbit/s", "700", "198.51.100.9", "42%", "50123", "46,800", "udp src port 123":
            expect(detail).to_contain_text(text)
        detail.get_by_text("More evidence").click()
        expect(detail.locator("section", has_text="Never heard of")).to_contain_text("Angles1.5, \N{EN DASH}Sureyes")

        observed = drawn(page, "traffic", "Observed")
        assert (observed[15], max(filter(None, observed))) == (None, 9e8)  # a break where the feed was silent
        assert set(drawn(page, "traffic", "Expected")) == {1e6, None}
        expect(page.locator("#spectrum-caption")).to_contain_text("2 components, with 90%")
        expect(page.locator("#matching image")).to_be_visible()
        page.get_by_role("button", name="Network: residual").click()
        expect(page.locator("#scores")).to_contain_text("Network: residual")

        page.locator("#traffic").scroll_into_view_if_needed()
        page.locator("#traffic .scatterlayer .point").last.click(force=True)
        expect(detail.locator("h3")).to_have_text("Port scan: 203.0.113.5")
        expect(detail.locator("section", has_text="History").locator("li")).to_have_count(2)

        expect(page.locator(".row")).to_have_count(2)
        page.get_by_label("Include info").check()
        expect(page.locator(".row")).to_have_count(3)
        page.get_by_label("Filter incidents").fill("113.5 scan")
        expect(page.locator(".row")).to_have_count(1)


def test_keyboard_zoom_local_time_and_theme(browser, tmp_path):
    url = report_url(two_incidents(), tmp_path)
    with visit(browser, f"{url}#scan", timezone_id="Asia/Kolkata", color_scheme="dark") as page:
        expect(page.locator("#incident h3")).to_contain_text("Port scan")
        page.locator(".row").last.press("ArrowUp")
        expect(page.locator("#incident h3")).to_contain_text("Amplification")
        expect(page.locator(".row").first).to_be_focused()

        page.get_by_role("button", name="Show in the charts").press("Enter")
        expect(page.get_by_role("button", name="Reset zoom")).to_be_visible()
        assert [start[:16] for start, _ in time_ranges(page)] == ["2025-03-17 00:28"] * 3
        page.get_by_role("button", name="Local time").press("Enter")
        expect(page.locator("#incident")).to_contain_text("Started 2025-03-17 06:10:00 local time")
        assert time_ranges(page)[0][0].startswith("2025-03-17 05:58")

        box = page.locator("#traffic .nsewdrag").bounding_box()
        page.mouse.move(box["x"] + box["width"] * 0.52, box["y"] + box["height"] / 2)
        page.mouse.down()
        page.mouse.move(box["x"] + box["width"] * 0.9, box["y"] + box["height"] / 2, steps=3)
        page.mouse.up()
        page.wait_for_function("() => document.getElementById('scores').layout.xaxis.range[0].includes(' 06:14')")

        expect(page.locator("body")).to_have_css("background-color", "rgb(13, 17, 23)")
        page.get_by_role("button", name="Light").press("Enter")
        expect(page.locator("body")).to_have_css("background-color", "rgb(243, 245, 248)")


def test_on_a_phone_nothing_overflows_and_a_tap_leads_to_the_evidence(browser, tmp_path):
    with visit(browser, report_url(two_incidents(), tmp_path), PHONE, has_touch=True) as page:
        expect(page.locator("#incident")).to_contain_text("840 Mbit/s")
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
        page.locator(".row").last.tap()
        expect(page.locator("#incident")).to_be_focused()
        expect(page.locator("#incident h3")).to_be_in_viewport()


def test_names_from_the_data_stay_text(browser, tmp_path):
    history, fit = History(MARKUP), Fit([1.0], 1, [1.0], [-1], [MARKUP])
    for minute in range(3):
        history.add(slice_report(minute, stream=MARKUP, observed={f"counter:{MARKUP}": 1.0}, fits={"network": fit}))
    evidence = {MARKUP: MARKUP, "rows": [{MARKUP: MARKUP, "constructor": 1}, {"__proto__": 2}]}
    history.add_alert(alert(MARKUP, minute=1, subject=MARKUP, stream=MARKUP, summary=MARKUP, evidence=evidence))
    with visit(browser, report_url(history, tmp_path)) as page:
        for place in "#title", "#tiles", ".row", "#incident h3", "#incident .summary", "#incident thead", "#components":
            expect(page.locator(place).first).to_contain_text(MARKUP)
        for chart, point in ("#traffic", ".scatterlayer .point"), ("#spectrum", ".point"):
            page.locator(f"{chart} {point}").last.hover(force=True)
            expect(page.locator(f"{chart} .hovertext")).to_contain_text(MARKUP)
        expect(page.locator("a, img")).to_have_count(0)


def test_the_live_page_follows_the_run_from_nothing_and_says_when_it_loses_it(browser):
    history = History()
    server = ExitStack()
    url = server.enter_context(serving(history, "127.0.0.1", 0))
    with visit(browser, url, tolerated=["net::ERR_"]) as page:
        with server:
            expect(page.locator("#traffic")).to_have_text("Waiting for the first slice to close.")
            history.add(slice_report(0, score=None, warm_up=0.4, fits={}, expected={}))
            expect(page.locator("#tiles")).to_contain_text("Warming up: 40%")

            history.add(slice_report(1, 9e8, alerts=[alert(minute=1, evidence=EVIDENCE)]))
            history.add(slice_report(1, 7.0, stream="branch"))
            history.add_alert(alert("elsewhere", stream="on another worker", subject="192.0.2.99"))
            expect(page.locator("#incident")).to_contain_text("840 Mbit/s")
            expect(page.locator(".row").last).to_contain_text("on another worker")
            expect(page).to_have_title("(2) streamdet")
            assert drawn(page, "traffic", "Observed") == [1e6, 9e8]
            page.get_by_label("Stream").select_option("Traffic: branch")
            expect(page.locator("#tiles")).to_contain_text("7 bit/s")

            page.locator(".row").first.focus()
            history.add_alert(alert("a", 1, "resolved", minute=1))
            expect(page.locator(".row", has_text="lasted 2 min")).to_be_focused()
        expect(page.locator("#connection")).to_have_text("Connection lost")


def test_a_worker_without_a_detector_still_shows_the_incidents(browser):
    history = History()
    history.add_alert(alert(evidence=EVIDENCE))
    with serving(history, "127.0.0.1", 0) as url, visit(browser, url) as page:
        expect(page.locator("#incident")).to_contain_text("840 Mbit/s")
        expect(page.locator("#traffic")).to_contain_text("Charts are on the worker that runs")


@pytest.mark.parametrize(("method", "chart"), [("pca", "#spectrum"), ("kmeans", "#k")])
def test_an_analysis_report_names_the_strange_row(browser, tmp_path, method, chart):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(200, 2)) @ rng.normal(size=(2, 6)) + rng.normal(0, 0.05, (200, 6))
    table, training, report = tmp_path / "table.csv", tmp_path / "training.csv", tmp_path / "report.html"
    np.savetxt(training, rows, delimiter=",", header="<b>a</b>,b,c,d,e,f", comments="")
    rows[41, 0] += 30
    np.savetxt(table, rows, delimiter=",", header="<b>a</b>,b,c,d,e,f", comments="")
    assert main(["analyze", str(table), "--train", str(training), "--method", method, "--report", str(report)]) == 0
    with visit(browser, report.as_uri()) as page:
        expect(page.locator("#top td").first).to_have_text("42")
        expect(page.locator("#columns")).to_contain_text("<b>a</b>")
        expect(page.locator(f"{chart} .point").first).to_be_attached()
        if method == "pca":
            expect(page.locator("#loadings")).to_contain_text("<b>a</b>")
        expect(page.locator("#projection .gl-container canvas")).to_be_attached()
        page.get_by_role("button", name="x\N{EN DASH}z").click()
        expect(page.locator("#projection .scatterlayer .point")).to_have_count(200)
