import copy

import numpy as np
import pytest

from streamdet import codec
from streamdet.alerts.silences import Silence
from streamdet.config import Config, DetectionConfig, RecordsViewConfig
from streamdet.detect.plan import limits_for
from streamdet.detect.records import RecordsView
from streamdet.ingest.records import Records
from streamdet.pipeline import Pipeline, run_in_process
from streamdet.simulation import Attack, Scenario, Simulation
from streamdet.times import MINUTE, Duration
from tests.support.slices import (
    TRAINED,
    added,
    context,
    findings_of,
    odd_packets,
    slice_with,
    start_of,
    summary_of,
    trained_view,
    worm,
)


def surprises(verdict):
    return [reading.surprise for reading in verdict.readings]


def test_each_test_keeps_within_its_budget_on_stationary_traffic():
    simulation, view, settings = Simulation(Scenario(flows_per_minute=600, seed=9)), RecordsView(), context()
    pool = simulation.between(start_of(0), start_of(600)).batches[0].rows
    shuffled = np.array_split(np.random.default_rng(0).permutation(len(pool)), 800)
    verdicts = []
    for minute, rows in enumerate(shuffled):
        records = pool.take(rows)
        records.start += start_of(minute) - records.end
        records.end[:] = start_of(minute)
        verdicts.append(view.step(summary_of(records, start_of(minute)), settings))
    scores = np.array([surprises(verdict) for verdict in verdicts[25:]])
    assert [finding.summary for verdict in verdicts for finding in findings_of(verdict)] == []
    assert ((scores > 1).mean(axis=0) < 0.15).all()
    assert ((scores > 2).mean(axis=0) < 0.025).all()


def test_through_the_pipeline_a_worm_and_odd_packets_each_raise_one_incident():
    attacks = Attack("rare_traffic", 35 * MINUTE, MINUTE, 20), Attack("worm", 45 * MINUTE, flows_per_minute=150)
    simulation = Simulation(Scenario(duration=55 * MINUTE, attacks=attacks))
    alerts = [alert for report in run_in_process(Pipeline(Config()), simulation) for alert in report.alerts]
    odd, spreading = ({a.id: a for a in alerts if a.subject.value in t.subjects} for t in simulation.truth)
    (odd,), (spreading,) = odd.values(), spreading.values()
    assert "error_variance" in odd.evidence["tests"]
    assert "SYN+PSH+FIN+URG" in str(odd.evidence)
    assert "structure" in spreading.evidence["tests"]
    assert simulation.truth[1].subjects[0] in spreading.summary


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_a_twin_restored_in_the_middle_of_an_attack_decides_the_same(kernel):
    view, settings = RecordsView(), context(Config(records_view=RecordsViewConfig(kernel=kernel)))
    slices = [slice_with(m, *([worm(m), odd_packets(m)] if 34 <= m < 40 else [])) for m in range(65)]
    for summary in slices[:36]:
        view.step(summary, settings)
    twin = codec.decode(codec.encode(view), RecordsView)
    for summary in slices[36:]:
        ours, theirs = view.step(summary, settings), twin.step(summary, settings)
        assert (surprises(ours), ours.fit) == (surprises(theirs), theirs.fit)
    assert codec.encode(view) == codec.encode(twin)


def test_state_is_bounded_when_every_record_has_a_new_shape():
    view, rng = RecordsView(), np.random.default_rng(0)
    for minute in range(32):
        columns = {"dst_port": (1, 1024), "flags": (0, 64), "packets": (1, 100), "bytes": (40, 100_000)}
        noise = added(minute, 5000, **{name: rng.integers(*limits, 5000) for name, limits in columns.items()})
        view.step(summary_of(noise, start_of(minute)), context())
    assert len(view.normal.seen) == 32_768
    assert len(codec.encode(view)) < 6_000_000


def test_there_is_no_verdict_during_warm_up():
    view = RecordsView()
    judged = [surprises(view.step(slice_with(minute), context())) != [None] * 3 for minute in range(27)]
    assert judged == [False] * 25 + [True] * 2


@pytest.mark.parametrize("records", [Records.zeros(0), added(TRAINED, 99)], ids=["empty", "tiny"])
def test_small_slices_are_neither_judged_nor_learned(records):
    view = trained_view()
    before = codec.encode(view)
    assert surprises(view.step(summary_of(records, start_of(TRAINED)), context())) == [None] * 3
    assert codec.encode(view) == before


def test_a_stream_of_one_shape_is_quiet_until_another_appears():
    view = RecordsView()
    for minute in range(TRAINED):
        assert not findings_of(view.step(summary_of(added(minute, 200), start_of(minute)), context()))
    mixed = Records.concatenate([added(TRAINED, 200), worm(TRAINED)])
    findings = findings_of(view.step(summary_of(mixed, start_of(TRAINED)), context()))
    assert {finding.subject.value for finding in findings} == {"tcp/5555"}


@pytest.mark.parametrize("fields", [{"learn": False}, {"partial": True}])
def test_some_slices_are_judged_but_not_learned(fields):
    view = trained_view()
    before = copy.deepcopy(view)
    for minute in range(TRAINED, TRAINED + 25):
        assert findings_of(view.step(slice_with(minute, odd_packets(minute)), context(**fields)))
    assert codec.encode((view.normal, view.error_variance)) == codec.encode((before.normal, before.error_variance))


@pytest.mark.parametrize("scope", [{"port": "tcp/5555"}, {"prefix": "198.18.0.0/15"}])
def test_traffic_under_a_do_not_learn_silence_never_becomes_normal(scope):
    view, config = trained_view(), Config(detection=DetectionConfig(accept_after=Duration(5 * MINUTE)))
    for minute in range(TRAINED, TRAINED + 20):
        view.step(slice_with(minute, worm(minute)), context(config, silences=[Silence(learn=False, **scope)]))
    assert findings_of(view.step(slice_with(TRAINED + 20, worm(TRAINED + 20)), context(config)), "structure")


def test_the_fit_describes_the_leading_components():
    fit = trained_view().step(slice_with(TRAINED), context()).fit
    assert fit.spectrum == sorted(fit.spectrum, reverse=True)
    assert 0.95 < sum(fit.spectrum) <= 1.001
    assert len(fit.drift) == len(fit.pairing) == len(fit.labels) == fit.rank
    assert (fit.pairing[0], fit.drift[0] < 10) == (0, True)
    assert any("udp/53" in label for label in fit.labels)


def test_a_clock_that_goes_back_does_not_put_off_acceptance():
    view, settings = trained_view(), context(Config(detection=DetectionConfig(accept_after=Duration(5 * MINUTE))))
    found = []
    for minute in range(TRAINED, TRAINED + 12):
        summary = slice_with(minute, worm(minute), odd_packets(minute))
        summary.start -= 1000 * MINUTE * (minute > TRAINED + 1)
        found.append(bool(findings_of(view.step(summary, settings))))
    assert found == [True] * 8 + [False] * 4


def test_the_first_morning_of_a_small_network_is_no_change():
    """People arrive, so the steady traffic of machines becomes a small share of the whole."""
    length, evening = 5 * MINUTE, start_of(13 * 60)
    simulation, view = Simulation(Scenario(flows_per_minute=100, hosts=200, seed=3)), RecordsView()
    settings = context()
    settings.limits = limits_for(False, 1.0, length)
    for start in range(evening, evening + 170 * length, length):
        summary = summary_of(simulation.between(start, start + length).batches[0].rows, start, length)
        assert not findings_of(view.step(summary, settings), "structure")
