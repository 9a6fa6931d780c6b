import pytest

from streamdet import state
from streamdet.config.loading import load_config
from streamdet.errors import UserError
from streamdet.pipeline import Pipeline, PipelineState, run_in_process
from streamdet.simulation import Attack
from streamdet.slicing.slicer import Slicer
from streamdet.times import MINUTE
from tests.support.detection import background, incidents_of


@pytest.fixture(scope="module")
def pieces():
    return list(background(60, [Attack("syn_flood", 36 * MINUTE, 8 * MINUTE)], step=2 * MINUTE))


@pytest.fixture(scope="module")
def mid_attack(pieces):
    pipeline = Pipeline(load_config())
    assert incidents_of(run_in_process(pipeline, pieces[:21]))
    return state.pack(pipeline.state)


def test_a_twin_restored_after_every_part_reports_the_same(pieces):
    config = load_config()
    original, twin, slicer = Pipeline(config), Pipeline(config), Slicer(config.slicing, "input")
    for piece in pieces:
        slicer.add(piece)
        part = slicer.cut()
        assert list(twin.accept(state.unpack(state.pack(part), type(part)))) == list(original.accept(part))
        twin = Pipeline(config, state.unpack(state.pack(twin.state), PipelineState))
        assert twin.notes == []


@pytest.mark.parametrize(
    ("settings", "relearned", "warm"),
    [
        ({"detection.alert_budget": 2}, None, {"network", "entities", "records"}),
        ({"records_view.kernel": "poly"}, "the records view", {"network", "entities"}),
        ({"detection.timezone": "Asia/Tokyo"}, "the network view", {"entities", "records"}),
        ({"slicing.slice": "2m"}, "every model", set()),
    ],
)
def test_changed_settings_keep_what_is_still_valid(pieces, mid_attack, settings, relearned, warm):
    pipeline = Pipeline(load_config(None, settings), state.unpack(mid_attack, PipelineState))
    assert [relearned in note and next(iter(settings)) in note for note in pipeline.notes] == [True] * bool(relearned)
    reports = list(run_in_process(pipeline, pieces[21:]))
    assert {test.view for test in reports[0].tests if test.score is not None} == warm
    assert [messages[-1].status for messages in incidents_of(reports)] == ["resolved"]


@pytest.mark.parametrize(
    ("damage", "advice"),
    [
        (lambda data: data[:-1], "restore a backup"),
        (lambda data: data[:500] + bytes([data[500] ^ 1]) + data[501:], "restore a backup"),
        (lambda data: data[:10] + b"\x09" + data[11:], "format 9.*upgrade"),
        (lambda data: b"time,src_addr\n" * 9, "not streamdet state"),
    ],
)
def test_unusable_state_is_refused_with_advice(mid_attack, damage, advice):
    with pytest.raises(UserError, match=advice):
        state.unpack(damage(mid_attack), PipelineState)
