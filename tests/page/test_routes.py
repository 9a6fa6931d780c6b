import gzip
import json
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import pytest

from streamdet.page.document import chart_library
from streamdet.page.history import History
from streamdet.page.server import serving
from tests.support.reports import alert, slice_report

fetch = build_opener(ProxyHandler({})).open


@pytest.fixture(scope="module")
def url():
    history = History()
    history.add(slice_report(0, alerts=[alert()]))
    with serving(history, "127.0.0.1", 0) as address:
        yield address


def status(url, **options):
    try:
        return fetch(Request(url, **options)).status
    except HTTPError as error:
        return error.code


def test_the_policy_allows_no_outside_source_and_no_unlisted_code(url):
    policy = fetch(url).headers["Content-Security-Policy"]
    sources = {source for directive in policy.split(";") for source in directive.split()[1:]}
    assert {source for source in sources if not source.startswith("'sha256-")} == {"'none'", "'self'", "data:"}
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy


def test_data_is_served_by_name(url):
    assert json.load(fetch(f"{url}page/stream?key=traffic:default"))["score"]["value"] == [1]
    assert json.load(fetch(f"{url}page/incident?id=a"))["evidence"]["tests"] == ["residual"]
    assert json.load(fetch(f"{url}page/incident?id=other")) is None


def test_the_chart_library_is_compressed_for_those_who_accept_it(url):
    assert fetch(f"{url}page/plotly.min.js").read() == chart_library()
    answer = fetch(Request(f"{url}page/plotly.min.js", headers={"Accept-Encoding": "gzip"}))
    assert gzip.decompress(answer.read()) == chart_library()


@pytest.mark.parametrize("method", ["POST", "PUT", "DELETE"])
def test_nothing_can_be_changed(url, method):
    assert status(f"{url}page/incident?id=a", method=method) == 405


@pytest.mark.parametrize(
    ("host", "expected"), [("localhost:9464", 200), ("[::1]:80", 200), ("127.0.0.1", 200), ("site.example", 403)]
)
def test_on_loopback_the_page_answers_only_to_local_names(url, host, expected):
    assert status(f"{url}page/overview", headers={"Host": host}) == expected
