"""Naming the flow behind an anomaly on links."""

import pytest

from streamdet.detect.network.routes import load_routing
from streamdet.errors import UserError
from streamdet.times import MINUTE
from tests.support.counts import detect, read_table, steady
from tests.support.detection import incidents_of

ROUTING = "link,A-B,A-C,B-D\nc0,1,1,0\nc1,0,1,0.5\nc2,0,1,0\nc3,0,0,0.5\nunused,1,0,0\n"


def first_alert(tmp_path, change):
    (path := tmp_path / "routing.csv").write_text(ROUTING)
    values = steady(160, noise=0.01)
    values[150, : len(change)] += change
    [[alert, *_]] = incidents_of(detect(values, settings={"network_view.routing_matrix": str(path)}))
    return alert


@pytest.mark.parametrize(
    ("change", "flow", "size"), [([300], "A-B", 300), ([-200, -200, -200], "A-C", -200), ([0, 150, 0, 150], "B-D", 300)]
)
def test_the_flow_and_its_size_are_named(tmp_path, change, flow, size):
    alert = first_alert(tmp_path, change)
    assert (alert.evidence["flow"]["name"], alert.evidence["flow"]["size"]) == (flow, pytest.approx(size, rel=0.1))
    assert f"the flow {flow}" in alert.summary


@pytest.mark.parametrize("change", [[0, 0, 1500], [0, 0, 0, 0, 1500]])
def test_no_flow_is_named_where_none_explains_it(tmp_path, change):
    assert "flow" not in first_alert(tmp_path, change).evidence


def test_on_abilenes_links(shared):
    folder = shared / "data/abilene"
    (names, links), (flows, routing) = read_table(folder / "links.csv"), read_table(folder / "routing.csv")
    spikes = {550: "ATLA-SNVA", 650: "STTL-WASH", 750: "HSTN-CHIN", 850: "NYCM-DNVR"}
    for row, flow in spikes.items():
        links[row] += 400e6 * routing[:, flows.index(flow)]
    reports = detect(links, names, 10 * MINUTE, settings={"network_view.routing_matrix": str(folder / "routing.csv")})
    named = [reports[row].alerts[0].evidence["flow"] for row in spikes]
    assert [flow["name"] for flow in named] == list(spikes.values())
    assert [flow["size"] for flow in named] == pytest.approx([400e6] * 4, rel=0.1)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("link,A-B\nc0,1\nc1,2\n", "line 3: '2' is not a share"),
        ("link,A-B\nc0,1\nc0,0\n", "line 3: the link 'c0' is listed twice"),
        ("link,A-B,A-C\nc0,1,0\nc1,0,1\nc2,1\n", "line 4: has 2 cells"),
        ("1,0\n0,1\n", "needs a header"),
    ],
)
def test_a_bad_matrix_is_refused(tmp_path, text, complaint):
    (path := tmp_path / "routing.csv").write_text(text)
    with pytest.raises(UserError, match=complaint):
        load_routing(str(path))
