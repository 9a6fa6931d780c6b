import pytest

from streamdet.config.loading import load_config
from streamdet.errors import UserError
from streamdet.times import MINUTE, SECOND, Duration


@pytest.fixture
def load(tmp_path):
    def write_and_load(text, **overrides):
        (tmp_path / "settings.toml").write_text(text, encoding="utf-8")
        return load_config(tmp_path / "settings.toml", overrides)

    return write_and_load


def test_the_environment_beats_the_file_and_options_beat_both(load, monkeypatch):
    monkeypatch.setenv("STREAMDET_SLICING__SLICE", "2m")
    monkeypatch.setenv("STREAMDET_DETECTION__ALERT_BUDGET", "3")
    monkeypatch.setenv("STREAMDET_DETECTION__OWN_NETWORKS", "10.0.0.0/8, 2001:db8::/32")
    config = load(
        '\ufeff[slicing]\nslice = "5m"\nlateness = 90\n[detection]\nalert_budget = 2', **{"slicing.slice": "1s"}
    )
    assert (config.slicing.slice, config.slicing.lateness, config.detection.alert_budget) == (SECOND, 90 * SECOND, 3)
    assert config.detection.own_networks == ("10.0.0.0/8", "2001:db8::/32")


def test_a_variable_with_one_underscore_is_not_ignored(load, monkeypatch):
    monkeypatch.setenv("STREAMDET_KAFKA_BROKERS", "kafka:9092")
    with pytest.raises(UserError, match="STREAMDET_KAFKA__BROKERS"):
        load("")


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("[detection]\nalert_buget = 1", "unknown key `alert_buget` in `detection`"),
        ("[detektion]", "unknown key `detektion`"),
        ("[detection]\nalert_budget = -1", "detection.alert_budget"),
        ("[detection]\nalert_budget = nan", "detection.alert_budget"),
        ('[detection]\ntimezone = "Prague"', "timezone"),
        ('[detection]\nown_networks = ["10/8"]', "own_networks"),
        ('[slicing]\nslice = "soon"', "slicing.slice"),
        ("[slicing]\nslice = 0", "slice"),
        ("[slicing]\nslice = 60s", "line 2"),
    ],
)
def test_a_mistake_is_refused_by_name(load, text, named):
    with pytest.raises(UserError, match=named):
        load(text)


@pytest.mark.parametrize(
    ("text", "nanoseconds"),
    [("90", 90 * SECOND), ("1h30m", 90 * MINUTE), ("500ms", SECOND // 2), ("5 min", 5 * MINUTE)],
)
def test_durations_read_and_print_back(text, nanoseconds):
    assert Duration.parse(text) == Duration.parse(str(Duration(nanoseconds))) == nanoseconds
