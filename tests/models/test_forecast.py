import numpy as np
import pytest

from streamdet.models import Forecaster
from streamdet.times import HOUR, MINUTE
from tests.support.counts import MONDAY, detect, read_table


def forecasts(rows, length):
    forecaster, values = Forecaster.new(rows.shape[1]), []
    for index, row in enumerate(rows):
        forecast = forecaster.predict(MONDAY + index * length)
        forecaster.learn(forecast, row)
        values.append(forecast.value)
    return np.array(values)


def rms(errors):
    return np.sqrt(np.mean(errors**2))


def test_forecasts_beat_the_last_value_on_abilene(shared):
    names, week = read_table(shared / "data/abilene/od.csv")
    last_value = (week[1:] - week[:-1])[143:]
    assert rms((forecasts(week, 10 * MINUTE) - week)[144:]) < 0.97 * rms(last_value)
    # Those that the detector exports, which decline to follow anomalies.
    reports = detect(week, names, 10 * MINUTE)[144:]
    exported = np.array([[report.expected[f"counter:{name}"] for name in names[:100]] for report in reports])
    assert np.abs(exported - week[144:, :100]).mean() < np.abs(last_value[:, :100]).mean()


def test_each_column_gets_the_forecast_that_suits_it():
    rng, hours = np.random.default_rng(0), np.arange(6 * 7 * 24)
    office = (hours % 24 >= 8) & (hours % 24 < 17)
    walk = 500 + np.cumsum(rng.normal(size=len(hours)))
    truth = np.column_stack([np.full(len(hours), 100), 100 + 50 * office, 100 + 50 * office * (hours // 24 % 7 < 5)])
    rows = np.column_stack([truth + rng.normal(size=truth.shape), walk])
    errors = (forecasts(rows, HOUR) - rows)[-7 * 24 :]
    # No forecast can do better than 1, the noise.
    assert [rms(column) for column in errors.T] == pytest.approx([1.15] * 4, abs=0.3)


def test_missing_values_teach_nothing():
    rows = np.full((100, 2), 50.0)
    rows[:10, 0] = rows[40:90, 1] = np.nan
    assert forecasts(rows, MINUTE)[11:] == pytest.approx(50)
